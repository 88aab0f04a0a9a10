"""Partial profiles of a whole ensemble, streamed through the tuned kernel on all cores."""

import functools
import math
from collections.abc import Iterable, Iterator

import equinox as eqx
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxsaxs.errors import InputError
from jaxsaxs.parallel import Progress, map_on_cores, no_progress
from jaxsaxs.scattering.kernels.cpu import CpuKernel
from jaxsaxs.scattering.kernels.quadrature import MAX_EXTENT
from jaxsaxs.scattering.layers import UniformLayer
from jaxsaxs.scattering.models import ForwardModel
from jaxsaxs.scattering.nodes import interpolation_matrix, profile_nodes
from jaxsaxs.scattering.partials import Partials
from jaxsaxs.structures.composition import rg_of_sites
from jaxsaxs.structures.ensemble import Ensemble, conformers_at_once
from jaxsaxs.structures.traces import Traces, trace_points

# The kernel's tables are made for extents on a ladder with this ratio between its rungs.
_RUNG = 1.15


class Profiles(eqx.Module):
    """What is needed of an ensemble's coordinates: partial profiles, and each conformer's Rg."""

    at_nodes: Partials
    rg: Float[np.ndarray, " conformer"]
    traces: Traces | None = None  # if they were computed from files

    def interpolation(self, q: ArrayLike) -> Float[np.ndarray, "node q"]:
        nodes, q = np.asarray(self.at_nodes.q), np.asarray(q, dtype=float)
        if not np.all((q >= 0) & (q <= nodes[-1])):
            raise InputError(f"The profiles hold for q from 0 to {nodes[-1]:g} 1/Å only.")
        return interpolation_matrix(nodes, q)

    def partials(self, q: ArrayLike) -> Partials:
        values = self.at_nodes.values @ self.interpolation(q)
        return Partials(values, np.asarray(q, dtype=float), self.at_nodes.swelling)

    def intensity(
        self, q: ArrayLike, *, radius_scale: float = 1.0, contrast: float = 0.0
    ) -> Float[np.ndarray, "conformer q"]:
        """Intensity in electrons², for a layer contrast in e/nm³."""
        return np.asarray(self.at_nodes.intensity(radius_scale, contrast)) @ self.interpolation(q)


class TunedKernel:
    """A model on the tuned kernel, which keeps its tables from one call to the next."""

    def __init__(self, model: ForwardModel) -> None:
        self._model = model
        self._for_extent = functools.cache(
            lambda extent: CpuKernel(model, profile_nodes(model.q_max, extent), extent)
        )

    def __call__(
        self, conformers: Float[np.ndarray, "conformer atom 3"]
    ) -> tuple[Float[np.ndarray, "conformer site 3"], Partials]:
        """The centred sites, and the partials at as many nodes as these conformers need."""
        sites, extent = _centre(conformers, self._model)
        kernel = self._for_extent(extent)
        return sites, Partials(kernel(sites), kernel.q, self._model.swelling)


def compute_profiles(
    model: ForwardModel,
    conformers: Ensemble | Float[np.ndarray, "conformer atom 3"],
    *,
    progress: Progress = no_progress,
) -> Profiles:
    """Profiles for any q up to the model's highest. Fast, but not differentiable."""
    chunks: Iterable[np.ndarray]
    traces = None
    if isinstance(conformers, Ensemble):
        total = conformers.n_conformers
        points, *labels = trace_points(conformers.topology, total)
        traces = Traces(np.empty((total, len(points), 3), np.float32), *labels)
        chunks = _keeping(conformers.chunks(), points, traces.positions)
    else:
        total, at_once = len(conformers), conformers_at_once(model.composition.n_atoms)
        chunks = (conformers[start : start + at_once] for start in range(0, total, at_once))
    if not total:
        raise InputError("There are no conformers.")

    kernel = TunedKernel(model)

    def compute(chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sites, partials = kernel(chunk)
        rg = rg_of_sites(sites, model.composition)
        return np.asarray(partials.q), np.asarray(partials.values), np.asarray(rg)

    pieces, done = [], 0
    progress("Profiles", 0, total)
    for piece in map_on_cores(compute, chunks):
        pieces.append(piece)
        progress("Profiles", done := done + len(piece[1]), total)

    nodes = max((piece[0] for piece in pieces), key=len)
    to_common = {len(own): own for own, _, _ in pieces}
    to_common = {count: interpolation_matrix(own, nodes) for count, own in to_common.items()}
    values, rg = np.empty((total, 6, len(nodes))), np.empty(total)
    while pieces:  # each piece is freed as it is copied
        own, piece_values, piece_rg = pieces.pop()
        rows = slice(done - len(piece_rg), done)
        values[rows], rg[rows], done = piece_values @ to_common[len(own)], piece_rg, rows.start
    return Profiles(Partials(values, nodes, model.swelling), rg, traces)


def _keeping(
    chunks: Iterable[np.ndarray], points: np.ndarray, kept: np.ndarray
) -> Iterator[np.ndarray]:
    done = 0
    for chunk in chunks:
        kept[done : (done := done + len(chunk))] = chunk[:, points]
        yield chunk


def _centre(chunk: np.ndarray, model: ForwardModel) -> tuple[np.ndarray, float]:
    """The conformers' sites, centred, and a bound on the distance between any two.

    The kernel checks no index, so whatever could take it out of its tables is refused here.
    """
    n_atoms = model.composition.n_atoms
    if np.shape(chunk)[1:] != (n_atoms, 3):
        raise InputError(
            f"The model needs conformers of shape ({n_atoms}, 3), not {chunk.shape[1:]}."
        )
    if not np.all(np.abs(chunk) < 1e8):
        raise InputError("Some coordinates are NaN or infinite. Remove those conformers.")
    sites = np.asarray(model.composition.sites(np.asarray(chunk)))
    centres = np.full(sites.shape[1], 1 / sites.shape[1]) @ sites
    positions = np.ascontiguousarray(sites - centres[:, None], dtype=np.float32)
    radius = math.sqrt(np.einsum("cax,cax->ca", positions, positions).max())
    if radius > MAX_EXTENT / 2:
        raise InputError(
            f"An atom is {radius:.0f} Å from its conformer's centre, and the limit is "
            f"{MAX_EXTENT / 2:.0f} Å."
        )
    reach = model.layer.reach if isinstance(model.layer, UniformLayer) else 1.0
    return positions, _RUNG ** math.ceil(math.log(2 * (radius + reach), _RUNG))
