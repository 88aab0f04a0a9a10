import gzip
import re

import mdtraj
import numpy as np
import pytest
from periodictable import fasta

import jaxsaxs as jx


@pytest.fixture(scope="module")
def hst5(data):
    coil = data / "ensembles/coil"
    return mdtraj.load(coil / "Hst5.xtc", top=coil / "Hst5_top.pdb")[:6]


@pytest.fixture
def top(data):
    return data / "ensembles/coil/Hst5_top.pdb"


@pytest.fixture
def edited(top, tmp_path):
    """Opens Hst5's structure after a change to its text."""

    def open_edited(change):
        path = tmp_path / f"edited{len(list(tmp_path.iterdir()))}.pdb"
        path.write_text(change(top.read_text()))
        return jx.read_ensemble(path)

    return open_edited


@pytest.mark.parametrize("suffix", ["xtc", "trr", "dcd", "nc", "pdb", "pdb.gz", "gro"])
@pytest.mark.filterwarnings("ignore:.*netCDF4")
def test_every_format_gives_the_same_angstroms(hst5, top, tmp_path, suffix):
    hst5.save(str(path := tmp_path / f"frames.{suffix}"))
    ensemble = jx.read_ensemble([path, path], top=top)
    np.testing.assert_allclose(ensemble.positions, np.tile(10 * hst5.xyz, (2, 1, 1)), atol=0.011)
    assert list(ensemble.origins())[5:7] == [(path, 5), (path, 0)]


def test_mmcif_agrees_with_pdb(data):
    cif, pdb = (jx.read_ensemble(data / f"folded/6lyz.{suffix}") for suffix in ("cif", "pdb"))
    assert cif.composition.atoms == pdb.composition.atoms
    assert pdb.topology.dropped == {"water": 101}
    np.testing.assert_allclose(cif.positions, pdb.positions, atol=1e-3)


def test_electrons_match_the_formula(data, pool):
    sequence = "".join((data / "curves/Hst5.fasta").read_text().splitlines()[1:])
    formula = fasta.Sequence("Hst5", sequence).natural_formula
    heavy = sum(atom.number * count for atom, count in formula.atoms.items() if atom.number > 1)
    hydrogens = sum(group.hydrogens for group in pool("Hst5").composition.atoms)
    assert pool("Hst5").composition.electrons - hydrogens == heavy
    # C133 H195 N51 O33 when neutral; then seven Lys and Arg, Asp and Glu, and the two termini.
    assert hydrogens == 195 + 7 - 2 + 1 - 1


def test_lysozyme_has_its_formula_with_four_disulfides(pool):
    # C613 H959 N193 O185 S10 when reduced; then 17 Lys and Arg, 9 Asp and Glu, and the termini.
    hydrogens = sum(group.hydrogens for group in pool("6lyz").composition.atoms)
    assert hydrogens == 959 - 8 + 17 - 9 + 1 - 1


@pytest.mark.parametrize(
    "name", ["odd/aSyn_allatom.pdb", "odd/Hst5_allatom.gro", "drkN/drkN_top.pdb"]
)
def test_hydrogens_in_the_file_are_each_counted_once(data, name):
    path = data / "ensembles" / name
    atoms = mdtraj.load(path).topology.atoms
    assert jx.read_ensemble(path).composition.electrons == sum(a.element.number for a in atoms)


def test_rg_is_weighted_by_mass_about_the_centre_of_mass(data):
    path = data / "ensembles/odd/aSyn_allatom.pdb"
    ensemble, explicit = jx.read_ensemble(path), mdtraj.load(path)
    masses = [atom.element.mass for atom in explicit.topology.atoms]
    expected = np.sqrt(np.trace(np.cov(10 * explicit.xyz[0].T, aweights=masses, bias=True)))
    found = jx.radius_of_gyration(ensemble.positions, ensemble.composition)
    assert found == pytest.approx([expected], abs=0.01)


def left_aligned(text):
    return re.sub(r"(?m)^(ATOM.{8}) (...)(.{38}).*$", r"\1\2 \3", text)


SAME = {
    "no elements, left-aligned": left_aligned,
    "CHARMM names": lambda text: text.replace("HIS ", "HSD ").replace(" OXT", " OT2"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "alternates": lambda text: re.sub(r"(?m)^(ATOM.{8} CB ) (.*\n)", r"\1A\2\1B\2", text),
    "solvent": lambda text: text.replace(
        "END",
        "ATOM    218  OH2 TIP3W   1      50.000  50.000  50.000\n"
        "ATOM    219  SOD SOD I   1      55.000  50.000  50.000\nEND",
    ),
}


@pytest.mark.parametrize("kind", SAME)
def test_ways_of_writing_give_the_same_molecule(edited, kind):
    clean, other = edited(str), edited(SAME[kind])
    assert other.composition.atoms == clean.composition.atoms
    np.testing.assert_array_equal(other.positions, clean.positions)


def test_a_protonated_name_adds_its_hydrogen(edited):
    protonated = edited(lambda text: text.replace("HIS ", "HIP "))
    assert protonated.composition.electrons == edited(str).composition.electrons + 7


def second_model(change):
    return lambda text: "".join(
        f"MODEL\n{t.replace('END', 'ENDMDL')}" for t in (text, change(text))
    )


def without(pattern):
    return lambda text: re.sub(rf"(?m)^.*(?:{pattern}).*\n", "", text)


REFUSED = {
    "holds no atoms": lambda text: "",
    "SEP A2 is not one of": lambda text: text.replace("SER A   2", "SEP A   2"),
    "heavy atoms are missing": without(r"^ATOM.{8}(?! CA )"),
    "atoms follow an END": lambda text: 2 * text,
    "frame 1: 211 atoms": second_model(without("SER A   2")),
    "frame 1: atom 9 is labelled CYS": second_model(lambda t: t.replace("SER A   2", "CYS A   2")),
    "ends before its coordinates": lambda text: text[: 81 * 100 + 40],
    "NaN": lambda text: text[:30] + "     nan" + text[38:],
}


@pytest.mark.parametrize("message", REFUSED)
def test_structures_not_understood_are_refused(edited, message):
    with pytest.raises(jx.InputError, match=message):
        edited(REFUSED[message]).rough_rg()


@pytest.mark.parametrize(
    "name",
    [
        "ensembles/odd/GHRfl_GFP_M3.pdb",
        "ensembles/odd/calvados_top.pdb",
        "ensembles/Sic1_CA/top.gro",
        "folded/1XIB_4mer.pdb",
    ],
)
def test_beads_and_metals_are_refused(data, name):
    with pytest.raises(jx.InputError, match=r"all-atom|not one of"):
        jx.read_ensemble(data / name)


def test_missing_residues_are_noted_and_make_no_new_terminus(edited):
    ensemble = edited(without("A  1[01] "))
    assert "residues are missing" in ensemble.topology.warnings[0]
    assert ensemble.composition.n_termini == (0,)


def split(xyz):
    xyz[3, 100:] += 5


def spoil(xyz):
    xyz[3, 7] = np.nan


def shrink(xyz):
    xyz[3] /= 10


@pytest.mark.parametrize(
    ("change", "message"), [(split, "split"), (spoil, "NaN"), (shrink, "unit")]
)
def test_a_bad_frame_is_named(hst5, top, tmp_path, change, message):
    frames = hst5[:]
    change(frames.xyz)
    frames.save(str(path := tmp_path / "frames.trr"))
    with pytest.raises(jx.InputError, match=f"frame 3: .*{message}"):
        jx.read_ensemble(path, top=top).rough_rg()


def test_a_dimer_with_a_chain_in_another_image_is_refused(hst5, tmp_path):
    dimer = hst5[[0, 0]].stack(hst5[[0, 0]], keep_resSeq=True)
    dimer.xyz[:, hst5.n_atoms :] += np.array([[0.4, 0, 0], [12.4, 0, 0]])[:, None]
    dimer.unitcell_lengths, dimer.unitcell_angles = np.full((2, 3), 12), np.full((2, 3), 90)
    dimer.save(str(path := tmp_path / "dimer.gro"))
    ensemble = jx.read_ensemble(path)
    assert len(ensemble.composition.n_termini) == 2
    with pytest.raises(jx.InputError, match="frame 1: the chains do not touch"):
        ensemble.rough_rg()


@pytest.mark.parametrize("suffix", ["xtc", "trr", "dcd", "nc", "gro", "pdb.gz"])
@pytest.mark.parametrize("share", [0, 0.03, 0.72, 0.98])
@pytest.mark.filterwarnings("ignore:.*netCDF4")
def test_a_file_cut_short_is_refused(hst5, top, tmp_path, suffix, share):
    hst5.save(str(path := tmp_path / f"frames.{suffix}"))
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(jx.InputError, match="frames"):
        jx.read_ensemble(path, top=top).rough_rg()


def test_an_endless_line_of_atoms_is_refused_at_the_limit(tmp_path):
    atom = "ATOM      1  CA  GLY A{:4}       0.000   0.000   0.000\n"
    with gzip.open(path := tmp_path / "large.pdb.gz", "wt") as file:
        file.writelines(atom.format(number % 9999) for number in range(200_001))
    with pytest.raises(jx.InputError, match="limit of 200,000"):
        jx.read_ensemble(path)
