"""What a molecule is made of, as X-rays see it: heavy atoms that carry their hydrogens."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import equinox as eqx
import numpy as np
import periodictable
from jaxtyping import Float, Int

from jaxsaxs.arrays import AnyArray, array_module
from jaxsaxs.errors import InputError

WATER_DENSITY = 0.334  # e/Å³
# Displaced volumes in Å³ (Fraser, MacRae and Suzuki 1978).
_VOLUMES = {"H": 5.15, "C": 16.44, "N": 2.49, "O": 9.13, "S": 19.86}


class Group(NamedTuple):
    """A heavy atom with its hydrogens, such as CH2."""

    element: str
    hydrogens: int

    @property
    def electrons(self) -> int:
        return periodictable.elements.symbol(self.element).number + self.hydrogens

    @property
    def mass(self) -> float:
        heavy = periodictable.elements.symbol(self.element).mass
        return heavy + self.hydrogens * periodictable.H.mass

    @property
    def volume(self) -> float:
        """Volume of displaced solvent, in Å³."""
        return _VOLUMES[self.element] + self.hydrogens * _VOLUMES["H"]

    @property
    def radius(self) -> float:
        """Radius of a sphere of that volume, in Å."""
        return (3 * self.volume / (4 * math.pi)) ** (1 / 3)


class Composition(eqx.Module):
    """The scatterers of a molecule, in the order of its coordinates."""

    group_index: Int[np.ndarray, " atom"]
    groups: tuple[Group, ...] = eqx.field(static=True)
    n_residues: int = eqx.field(static=True)
    n_termini: tuple[int, ...] = eqx.field(static=True)  # each chain's first nitrogen

    def __init__(
        self, atoms: Sequence[Group], *, n_residues: int, n_termini: Sequence[int] = ()
    ) -> None:
        self.groups = tuple(sorted(set(atoms)))
        self.group_index = np.array([self.groups.index(atom) for atom in atoms], dtype=np.int32)
        self.n_residues = n_residues
        self.n_termini = tuple(n_termini)

    @property
    def atoms(self) -> list[Group]:
        return [self.groups[index] for index in self.group_index]

    @property
    def n_atoms(self) -> int:
        return len(self.group_index)

    @property
    def electrons(self) -> int:
        return int(self._per_atom("electrons").sum())

    @property
    def masses(self) -> Float[AnyArray, " atom"]:
        return self._per_atom("mass")

    @property
    def radii(self) -> Float[AnyArray, " atom"]:
        return self._per_atom("radius")

    @property
    def contrasts(self) -> Float[AnyArray, " atom"]:
        """Electron densities less that of water, in e/Å³."""
        return self._per_atom("electrons") / self._per_atom("volume") - WATER_DENSITY

    def _per_atom(self, name: str) -> Float[AnyArray, " atom"]:
        xp = array_module(self)
        return xp.asarray([getattr(group, name) for group in self.groups])[self.group_index]


def radius_of_gyration(
    positions: Float[AnyArray, "*conformer atom 3"],
    composition: Composition,
    *,
    weighting: Literal["mass", "contrast"] = "mass",
) -> Float[AnyArray, "*conformer"]:
    """Radius of gyration in Å, with hydrogens counted on their heavy atoms.

    Atoms count by mass or, as Pesce and Lindorff-Larsen (2021) also try, by the square of their
    electron density's excess over water's.
    """
    if weighting not in ("mass", "contrast"):
        raise InputError(f'The weighting must be "mass" or "contrast", not {weighting!r}.')
    xp = array_module(positions, composition)
    shares = composition.masses if weighting == "mass" else composition.contrasts**2
    shares = shares / shares.sum()
    offsets = positions - (shares @ positions)[..., None, :]
    return xp.sqrt((shares @ offsets**2).sum(axis=-1))
