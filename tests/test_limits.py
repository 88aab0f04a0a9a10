"""Input past a limit is refused. The benchmarks measure the time and the memory that takes."""

import gzip
import zipfile

import numpy as np
import pytest

import jaxsaxs as jx

ATOM = "ATOM      1  {:<3} GLY A{:4}    {:8.3f}   0.000   0.000\n"


def packed(path, block, times):
    """Gzip members may follow one another, so a large file is quick to make."""
    path.write_bytes(times * gzip.compress(block.encode()))
    return path


def test_too_many_heavy_atoms(tmp_path):
    block = "".join(ATOM.format(name, n, n) for n in range(5000) for name in ("N", "CA", "C", "O"))
    with pytest.raises(jx.InputError, match="limit of 200,000 heavy atoms"):
        jx.read_ensemble(packed(tmp_path / "large.pdb.gz", block, 11))


def test_too_many_atoms_announced(tmp_path):
    (path := tmp_path / "large.gro").write_text("title\n999999999\n")
    with pytest.raises(jx.InputError, match="limit of 5,000,000 atoms"):
        jx.read_ensemble(path)


def test_too_many_conformers_unless_they_are_thinned(data):
    coil = data / "ensembles/coil"
    files = {"files": 2501 * [coil / "Hst5.xtc"], "top": coil / "Hst5_top.pdb"}
    with pytest.raises(jx.InputError, match="limit of 5,000,000 conformers"):
        jx.read_ensemble(**files)
    assert jx.read_ensemble(**files, stride=2).n_conformers == 2_501_000


@pytest.mark.parametrize(
    ("name", "block", "read", "message"),
    [
        ("a.pdb.gz", "REMARK".ljust(999) + "\n", jx.read_ensemble, "200 times its size"),
        ("a.pdb.gz", "x" * 1000, jx.read_ensemble, "a line is over the limit"),
        ("a.cif.gz", " " * 1000, jx.read_ensemble, "200 times its size"),
        ("a.dat.gz", "0.1 2 3 " * 125, jx.read_curve, "limit of 50 MB"),
        ("a.dat.gz", "1\n" * 500, jx.read_weights, "limit of 5,000,000 conformers"),
    ],
    ids=["remarks", "one line", "mmCIF", "curve", "weights"],
)
def test_a_small_file_that_unpacks_to_ten_gigabytes(tmp_path, name, block, read, message):
    with pytest.raises(jx.InputError, match=message):
        read(packed(tmp_path / name, 1000 * block, 10_000))


def test_a_zip_or_an_array_that_announces_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "w.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("w.dat", "1\n")
        archive.filelist[0].file_size = 10**12
    with pytest.raises(jx.InputError, match="limit of 4,000 MB"):
        jx.read_weights(tmp_path / "w.zip")
    np.lib.format.open_memmap(tmp_path / "w.npy", "w+", "i1", (6_000_000,))
    with pytest.raises(jx.InputError, match="limit of 5,000,000 conformers"):
        jx.read_weights(tmp_path / "w.npy")
