"""Refuse frames that cannot be the whole molecule that the topology describes."""

import numpy as np
from jaxtyping import Float
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from jaxsaxs.errors import InputError
from jaxsaxs.structures.topology import Topology

# Lengths in Å.
_LONGEST_BOND = 5.0  # far above a strained bond, and far below a box
_MEAN_BOND = (1.2, 1.8)
_CONTACT = 6.0
_MAKE_WHOLE = "Make molecules whole first, for example with `gmx trjconv -pbc cluster`."


def check_geometry(
    positions: Float[np.ndarray, "frame atom 3"],
    topology: Topology,
    *,
    periodic: bool,
    source: str,
    first_frame: int,
) -> None:
    def refuse(frame: int | np.intp, cause: str) -> InputError:
        return InputError(f"{source}, frame {first_frame + frame}: {cause}")

    if not np.isfinite(positions).all():
        frame, atom, _ = np.argwhere(~np.isfinite(positions))[0]
        raise refuse(
            frame, f"{topology.labels[atom]} has NaN or infinite coordinates. Remove the frame."
        )

    first, second = (positions.take(atoms, axis=1) for atoms in topology.bonds.T)
    bonds = first - second
    lengths = np.sqrt(np.einsum("fbx,fbx->fb", bonds, bonds))
    if (broken := lengths > _LONGEST_BOND).any():
        frame, bond = np.argwhere(broken)[0]
        atoms = " and ".join(str(topology.labels[atom]) for atom in topology.bonds[bond])
        raise refuse(
            frame,
            f"{atoms} are {lengths[frame, bond]:.0f} Å apart, so the chain is split across a "
            f"periodic box or the topology does not match. {_MAKE_WHOLE}",
        )
    means = lengths.mean(axis=1)
    if (odd := np.flatnonzero((means < _MEAN_BOND[0]) | (means > _MEAN_BOND[1]))).size:
        raise refuse(
            odd[0],
            f"bonds average {means[odd[0]]:.2f} Å instead of about 1.4 Å. The topology does not "
            "match, or the coordinates are in the wrong unit.",
        )

    if periodic and topology.fragments[-1] > 0:
        for frame, conformer in enumerate(positions):
            if not _fragments_touch(conformer, topology):
                raise refuse(
                    frame,
                    "the chains do not touch, so one may be in another image of the periodic box. "
                    + _MAKE_WHOLE,
                )


def _fragments_touch(positions: Float[np.ndarray, "atom 3"], topology: Topology) -> bool:
    first, second = topology.fragments[
        KDTree(positions).query_pairs(_CONTACT, output_type="ndarray").T
    ]
    size = topology.fragments[-1] + 1
    contacts = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return connected_components(contacts, directed=False)[0] == 1
