"""The heavy atoms of the twenty amino acids, and the names that force fields give them."""

from typing import NamedTuple


class TemplateAtom(NamedTuple):
    """A heavy atom, whose element is the first letter of its name."""

    parent: str | None  # its bonded neighbour on the way to N
    hydrogens: int


# Each entry is parent-name:hydrogens. Lys and Arg are protonated, Asp and Glu bare, His on ND1.
_BACKBONE = "N-CA:1 CA-C:0 C-O:0 C-OXT:0"
_SIDE_CHAINS = {
    "ALA": "CA-CB:3",
    "ARG": "CA-CB:2 CB-CG:2 CG-CD:2 CD-NE:1 NE-CZ:0 CZ-NH1:2 CZ-NH2:2",
    "ASN": "CA-CB:2 CB-CG:0 CG-OD1:0 CG-ND2:2",
    "ASP": "CA-CB:2 CB-CG:0 CG-OD1:0 CG-OD2:0",
    "CYS": "CA-CB:2 CB-SG:1",
    "GLN": "CA-CB:2 CB-CG:2 CG-CD:0 CD-OE1:0 CD-NE2:2",
    "GLU": "CA-CB:2 CB-CG:2 CG-CD:0 CD-OE1:0 CD-OE2:0",
    "GLY": "N-CA:2",
    "HIS": "CA-CB:2 CB-CG:0 CG-ND1:1 CG-CD2:1 ND1-CE1:1 CD2-NE2:0",
    "ILE": "CA-CB:1 CB-CG1:2 CB-CG2:3 CG1-CD1:3",
    "LEU": "CA-CB:2 CB-CG:1 CG-CD1:3 CG-CD2:3",
    "LYS": "CA-CB:2 CB-CG:2 CG-CD:2 CD-CE:2 CE-NZ:3",
    "MET": "CA-CB:2 CB-CG:2 CG-SD:0 SD-CE:3",
    "PHE": "CA-CB:2 CB-CG:0 CG-CD1:1 CG-CD2:1 CD1-CE1:1 CD2-CE2:1 CE1-CZ:1",
    "PRO": "CA-CB:2 CB-CG:2 CG-CD:2",
    "SER": "CA-CB:2 CB-OG:1",
    "THR": "CA-CB:1 CB-OG1:1 CB-CG2:3",
    "TRP": "CA-CB:2 CB-CG:0 CG-CD1:1 CG-CD2:0 CD1-NE1:1 CD2-CE2:0 CD2-CE3:1 CE2-CZ2:1 "
    "CE3-CZ3:1 CZ2-CH2:1",
    "TYR": "CA-CB:2 CB-CG:0 CG-CD1:1 CG-CD2:1 CD1-CE1:1 CD2-CE2:1 CE1-CZ:0 CZ-OH:1",
    "VAL": "CA-CB:1 CB-CG1:3 CB-CG2:3",
}

# Names of protonation states, with the standard residue and the hydrogens that differ from it.
_STATES: dict[str, tuple[str, dict[str, int]]] = {
    "HID HSD HISD HISA": ("HIS", {}),
    "HIE HSE HISE HISB": ("HIS", {"ND1": 0, "NE2": 1}),
    "HIP HSP HISH": ("HIS", {"NE2": 1}),
    "CYX CYM CYS2": ("CYS", {"SG": 0}),
    "CYSH": ("CYS", {}),
    "ASH ASPP ASPH": ("ASP", {"OD2": 1}),
    "GLH GLUP GLUH": ("GLU", {"OE2": 1}),
    "LYN LSN LYSN": ("LYS", {"NZ": 2}),
    "LYSH": ("LYS", {}),
}

_TERMINAL_OXYGENS = {"OT1": "O", "OC1": "O", "O1": "O", "OT2": "OXT", "OC2": "OXT", "O2": "OXT"}

WATERS = frozenset({"HOH", "WAT", "SOL", "TIP", "TIP3", "TIP4", "T3P", "T4P", "SPC"})
BULK_IONS = frozenset({"NA", "NA+", "SOD", "K", "K+", "POT", "CL", "CL-", "CLA"})


def _template(residue: str, changes: dict[str, int]) -> dict[str, TemplateAtom]:
    atoms = {"N": TemplateAtom(None, 0 if residue == "PRO" else 1)}
    for entry in f"{_BACKBONE} {_SIDE_CHAINS[residue]}".split():
        bond, hydrogens = entry.split(":")
        parent, name = bond.split("-")
        atoms[name] = TemplateAtom(parent, changes.get(name, int(hydrogens)))
    return atoms


TEMPLATES = {residue: _template(residue, {}) for residue in _SIDE_CHAINS} | {
    name: _template(*state) for names, state in _STATES.items() for name in names.split()
}
STANDARD_NAMES = {residue: residue for residue in _SIDE_CHAINS} | {
    name: state[0] for names, state in _STATES.items() for name in names.split()
}


def standard_atom_name(residue: str, name: str) -> str:
    """The PDB's name for an atom that CHARMM or GROMACS calls otherwise."""
    if (residue, name) == ("ILE", "CD"):
        return "CD1"
    return _TERMINAL_OXYGENS.get(name, name)
