"""From a file's atom names to the protein's scatterers, bonds and chains."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from jaxsaxs.errors import InputError
from jaxsaxs.structures.composition import Composition, Group
from jaxsaxs.structures.residues import BULK_IONS, TEMPLATES, WATERS, standard_atom_name
from jaxsaxs.structures.structure_files import AtomTable

MAX_ATOMS = 200_000
_HYDROGEN = re.compile(r"\d?H\w*")
_LONGEST_DISULFIDE = 2.5  # Å
_PEPTIDE_BOND_REACH = 2.5  # Å
# Crystal structures lack a few side chains. Beyond this share the model is not all-atom.
_MOST_MISSING = 0.1


class AtomLabel(NamedTuple):
    atom: str
    residue: str
    chain: str
    number: str

    def __str__(self) -> str:
        return f"{self.atom} of {self.residue} {self.chain}{self.number}"


@dataclass(frozen=True)
class Topology:
    """How the atoms of a file become scatterers. Indices count scatterers, except in `kept`."""

    table: AtomTable
    kept: Int[np.ndarray, " atom"]
    labels: tuple[AtomLabel, ...]
    composition: Composition
    bonds: Int[np.ndarray, "bond 2"]
    fragments: Int[np.ndarray, " atom"]  # which covalently joined piece each atom is in
    dropped: dict[str, int]  # atoms of the file left out, by reason
    warnings: tuple[str, ...]


@dataclass
class _Residue:
    name: str
    number: str
    chain: str
    heavy: dict[str, int] = field(default_factory=dict)  # rows of the table, by atom name
    hydrogens: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} {self.chain}{self.number}"


def interpret_atoms(table: AtomTable, path: Path) -> Topology:
    """Recognise an all-atom protein by its names. Elements are never guessed."""
    dropped: Counter[str] = Counter()
    residues = list(_protein_residues(table, path, dropped))
    warnings = _check_complete(residues, path)
    rows = [row for residue in residues for row in residue.heavy.values()]
    scatterer = {row: index for index, row in enumerate(rows)}
    bridged = _disulfide_sulfurs(residues, table.positions)

    groups: list[Group] = []
    bonds: list[tuple[int, int]] = []
    fragments: list[int] = []
    n_termini: list[int] = []
    fragment = -1
    for previous, residue in zip([None, *residues], residues, strict=False):
        starts_chain = (
            previous is None or previous.chain != residue.chain or "OXT" in previous.heavy
        )
        if previous and not starts_chain and _are_joined(previous, residue, table.positions):
            bonds.append((previous.heavy["C"], residue.heavy["N"]))
        else:
            fragment += 1
            if previous and not starts_chain and _number(residue) > _number(previous):
                warnings.append(f"{path}: residues are missing between {previous} and {residue}.")
            else:
                starts_chain = True
                n_termini.append(scatterer[residue.heavy["N"]])
        hydrogens = _count_hydrogens(residue, table.positions, starts_chain, bridged)
        for name, row in residue.heavy.items():
            groups.append(Group(name[0], hydrogens[name]))
            fragments.append(fragment)
            parent = TEMPLATES[residue.name][name].parent
            if parent and parent in residue.heavy:
                bonds.append((residue.heavy[parent], row))

    return Topology(
        table=table,
        kept=np.array(rows),
        labels=tuple(
            AtomLabel(name, r.name, r.chain, r.number) for r in residues for name in r.heavy
        ),
        composition=Composition(groups, n_residues=len(residues), n_termini=n_termini),
        bonds=np.array([(scatterer[first], scatterer[second]) for first, second in bonds]),
        fragments=np.array(fragments),
        dropped=dict(dropped),
        warnings=tuple(warnings),
    )


def _protein_residues(table: AtomTable, path: Path, dropped: Counter[str]) -> Iterator[_Residue]:
    names, alternates, residue_names, numbers, chains = (
        np.strings.strip(column).astype(str).tolist() for column in table[:5]
    )
    n_heavy = 0
    for key, rows in itertools.groupby(
        range(len(names)), key=lambda row: (residue_names[row], numbers[row], chains[row])
    ):
        residue = _Residue(*key)
        if residue.name in WATERS | BULK_IONS:
            dropped["water" if residue.name in WATERS else "bulk ions"] += len(list(rows))
            continue
        if residue.name not in TEMPLATES:
            raise InputError(
                f"{path}: {residue} is not one of the twenty amino acids, water or a bulk ion, and "
                "other residues are not supported. Remove it if it does not belong to the sample."
            )
        for row in rows:
            name = standard_atom_name(residue.name, names[row])
            if name not in TEMPLATES[residue.name] and not _HYDROGEN.fullmatch(name):
                raise InputError(
                    f"{path}: {residue} has an unknown atom, {name!r}. An all-atom protein is "
                    "needed; bead models and virtual sites are not supported."
                )
            atoms = residue.heavy if name in TEMPLATES[residue.name] else residue.hydrogens
            if name not in atoms:
                atoms[name] = row
            elif alternates[row]:
                dropped["alternate locations"] += 1
            else:
                raise InputError(f"{path}: {residue} has two atoms named {name}. Keep one.")
        if (n_heavy := n_heavy + len(residue.heavy)) > MAX_ATOMS:
            raise InputError(f"{path}: the protein is over the limit of {MAX_ATOMS:,} heavy atoms.")
        yield residue


def _check_complete(residues: list[_Residue], path: Path) -> list[str]:
    if not residues:
        raise InputError(f"{path}: the file holds no protein.")
    missing = [
        f"{name} of {residue}"
        for residue in residues
        for name in TEMPLATES[residue.name]
        if name not in residue.heavy and name != "OXT"
    ]
    present = sum(len(residue.heavy) for residue in residues)
    if len(missing) > _MOST_MISSING * (present + len(missing)):
        raise InputError(
            f"{path}: {len(missing)} of {present + len(missing)} heavy atoms are missing. An "
            "all-atom protein is needed; rebuild bead or backbone models first."
        )
    for residue in residues:
        if not {"N", "CA", "C"} <= residue.heavy.keys():
            raise InputError(f"{path}: {residue} lacks backbone atoms. Rebuild or remove it.")
    if missing:
        return [f"{path}: {len(missing)} heavy atoms are missing, the first being {missing[0]}."]
    return []


def _number(residue: _Residue) -> int:
    digits = re.match(r"-?\d+", residue.number)
    return int(digits[0]) if digits else 0


def _are_joined(
    previous: _Residue, residue: _Residue, positions: Float[np.ndarray, "row 3"]
) -> bool:
    """Numbers count as well as distance, since a periodic box may have parted the two."""
    length = np.linalg.norm(positions[previous.heavy["C"]] - positions[residue.heavy["N"]])
    return _number(residue) - _number(previous) in (0, 1) or bool(length < _PEPTIDE_BOND_REACH)


def _disulfide_sulfurs(residues: list[_Residue], positions: Float[np.ndarray, "row 3"]) -> set[int]:
    rows = [residue.heavy["SG"] for residue in residues if "SG" in residue.heavy]
    pairs = KDTree(positions[rows]).query_pairs(_LONGEST_DISULFIDE)
    return {rows[index] for pair in pairs for index in pair}


def _count_hydrogens(
    residue: _Residue,
    positions: Float[np.ndarray, "row 3"],
    starts_chain: bool,
    bridged: set[int],
) -> dict[str, int]:
    """Carbon's hydrogens come from the template, as united-atom files leave them out.

    Those on N, O and S depend on the protonation state, so they come from the file if it has any.
    """
    counts = {name: TEMPLATES[residue.name][name].hydrogens for name in residue.heavy}
    counts["N"] += 2 * starts_chain
    if residue.heavy.get("SG") in bridged:
        counts["SG"] = 0
    names = list(residue.heavy)
    heavy = positions[list(residue.heavy.values())]
    carriers = Counter(
        names[np.linalg.norm(heavy - positions[row], axis=1).argmin()]
        for row in residue.hydrogens.values()
    )
    if polar := {name: count for name, count in carriers.items() if name[0] != "C"}:
        counts |= {name: polar.get(name, 0) for name in names if name[0] != "C"}
    return counts
