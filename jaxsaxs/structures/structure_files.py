"""PDB, GRO and mmCIF files as streams of models, in Å.

The fixed-column formats are sliced here, because mdtraj loads a whole PDB file at once and both
it and gemmi change residue names that carry a protonation state.
"""

import gzip
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import gemmi
import numpy as np
from jaxtyping import Float, Shaped

from jaxsaxs.errors import InputError

ANGSTROM_PER_NM = 10.0
# Programs write a cell of 1 Å where there is none.
SMALLEST_BOX = 2.0


class AtomTable(NamedTuple):
    """Every atom of one model. Labels are the file's own bytes, which may be padded."""

    names: Shaped[np.ndarray, " atom"]
    alternates: Shaped[np.ndarray, " atom"]
    residue_names: Shaped[np.ndarray, " atom"]
    residue_numbers: Shaped[np.ndarray, " atom"]  # with any insertion code
    chains: Shaped[np.ndarray, " atom"]
    positions: Float[np.ndarray, "atom 3"]
    periodic: bool  # whether a simulation box may have split the molecule


def structure_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


class _FixedColumns:
    """Lines of text, from which a range of columns can be cut out of all at once."""

    def __init__(self, lines: list[str], width: int) -> None:
        if len(shortest := min(lines, key=len).rstrip("\n")) < width:
            raise ValueError(f"this line ends before its coordinates do: {shortest!r}")
        encoded = [line.encode("ascii", "replace") for line in lines]
        self._characters = np.array(encoded, dtype=f"S{width}").view(np.uint8).reshape(-1, width)

    def cut(self, start: int, width: int, count: int = 1) -> np.ndarray:
        columns = self._characters[:, start : start + count * width]
        fields = np.ascontiguousarray(columns).view(f"S{width}")
        return fields[:, 0] if count == 1 else fields


def _pdb_table(records: list[str], periodic: bool) -> AtomTable:
    columns = _FixedColumns(records, 54)
    return AtomTable(
        names=columns.cut(12, 4),
        alternates=columns.cut(16, 1),
        residue_names=columns.cut(17, 4),
        residue_numbers=columns.cut(22, 5),
        chains=columns.cut(21, 1),
        positions=columns.cut(30, 8, 3).astype(np.float32),
        periodic=periodic,
    )


def _pdb_models(path: Path) -> Iterator[AtomTable]:
    records: list[str] = []
    periodic = ended = False
    with _open_text(path) as file:
        for number, line in enumerate(file, start=1):
            if line.startswith(("ATOM", "HETATM")):
                if ended:
                    raise InputError(
                        f"{path}, line {number}: atoms follow an END record, as another frame or "
                        "another subunit. Put MODEL and ENDMDL around frames, or remove END "
                        "between subunits."
                    )
                records.append(line)
            elif line.startswith(("MODEL", "END")):
                if line.startswith(("MODEL", "ENDMDL")):
                    ended = False
                elif records:
                    ended = True
                if records:
                    yield _pdb_table(records, periodic)
                records = []
            elif line.startswith("CRYST1"):
                # A crystal's cell is no simulation box; simulations write the space group P 1.
                periodic = float(line[6:15]) > SMALLEST_BOX and line[55:66].strip() in ("", "P 1")
    if records:
        yield _pdb_table(records, periodic)


def _gro_models(path: Path) -> Iterator[AtomTable]:
    with _open_text(path) as file:
        for _title in file:
            if not (count := file.readline().strip()):
                return
            *records, box = itertools.islice(file, int(count) + 1)
            if len(records) < int(count):
                raise ValueError(f"{count} atoms are announced, and {len(records)} follow")
            # The format allows any precision: a field is as wide as its decimal points are apart.
            first_point = records[0].index(".", 20)
            width = records[0].index(".", first_point + 1) - first_point
            columns = _FixedColumns(records, 20 + 3 * width)
            blank = np.full(len(records), b"")
            yield AtomTable(
                names=columns.cut(10, 5),
                alternates=blank,
                residue_names=columns.cut(5, 5),
                residue_numbers=columns.cut(0, 5),
                chains=blank,
                positions=columns.cut(20, width, 3).astype(np.float32) * ANGSTROM_PER_NM,
                periodic=float(box.split()[0]) * ANGSTROM_PER_NM > SMALLEST_BOX,
            )


def _mmcif_models(path: Path) -> Iterator[AtomTable]:
    with _open_text(path) as file:
        structure = gemmi.read_structure_string(file.read(), format=gemmi.CoorFormat.Mmcif)
    for model in structure:
        sites = list(model.all())
        yield AtomTable(
            names=np.array([site.atom.name for site in sites], dtype="S"),
            alternates=np.array([site.atom.altloc for site in sites], dtype="S"),
            residue_names=np.array([site.residue.name for site in sites], dtype="S"),
            residue_numbers=np.array([str(site.residue.seqid) for site in sites], dtype="S"),
            chains=np.array([site.chain.name for site in sites], dtype="S"),
            positions=np.array([site.atom.pos.tolist() for site in sites], dtype=np.float32),
            periodic=False,
        )


MODEL_READERS = {".pdb": _pdb_models, ".gro": _gro_models, ".cif": _mmcif_models}
