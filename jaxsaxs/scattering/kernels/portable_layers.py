"""Hydration sites in plain JAX, by the rules in `quadrature`, differentiable in the atoms."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsaxs.scattering.kernels.quadrature import (
    CELL,
    CELL_OFFSET,
    DOT_SOFTNESS,
    DOTS,
    EDGE_WIDTH,
    KEY_BITS,
    PROBE_RADIUS,
    VOXEL,
    VOXELS,
)
from jaxsaxs.scattering.layers import ExposedAtoms, UniformLayer

_NO_CELL = np.iinfo(np.int32).max
_KEY_SHIFTS = KEY_BITS * np.arange(3, dtype=np.int32)
# The neighbours that cover the most of an atom's sphere. Those after them add nothing to it.
_NEIGHBOURS = 64


def safe_sqrt(squared: Array) -> Array:
    """A square root whose slope at zero is zero, not infinite."""
    positive = squared > 0
    return jnp.where(positive, jnp.sqrt(jnp.where(positive, squared, 1)), 0)


def _smooth_step(u: Array) -> Array:
    t = jnp.clip(u + 0.5, 0, 1)
    return t * t * (3 - 2 * t)


def _voxel_centres(keys: Int[Array, " cell"], like: Array) -> Float[Array, "cell voxel 3"]:
    indices = keys[:, None] >> _KEY_SHIFTS[None] & (1 << KEY_BITS) - 1
    corners = (indices - CELL_OFFSET).astype(like.dtype) * CELL
    return corners[:, None] + jnp.asarray(VOXELS, like.dtype)[None]


def _nearest_atoms(
    atoms: Float[Array, "atom 3"], layer: UniformLayer
) -> tuple[Int[Array, " cell"], Int[Array, "cell voxel"]]:
    """The keys of the cells within reach, and each voxel's nearest atom, or -1 if it has none."""
    reach, span = layer.reach, layer.span
    steps = np.array(list(np.ndindex(span, span, span)), dtype=np.int32)
    cells = jnp.floor((atoms - reach + VOXEL / 2) / CELL).astype(jnp.int32)[None] + steps[:, None]
    gaps = jnp.abs(atoms[None] - (cells + 0.5) * CELL) - (CELL - VOXEL) / 2
    within_reach = jnp.sum(jnp.maximum(gaps, 0) ** 2, axis=-1) < reach**2
    packed = jnp.sum((cells + CELL_OFFSET) << _KEY_SHIFTS[None, None], axis=-1, dtype=jnp.int32)
    touched = jnp.where(within_reach, packed, _NO_CELL)

    keys = jnp.unique(touched, size=layer.most_cells + 1, fill_value=_NO_CELL)
    keys = eqx.error_if(
        keys,
        keys[-1] != _NO_CELL,
        "The hydration layer is larger than that of a straightened chain. Are the atoms bonded?",
    )
    slots = jnp.searchsorted(keys, touched)

    # One cell for each atom at a time, so that memory stays small.
    def squared_distances(slot: Int[Array, " atom"]) -> Float[Array, "atom voxel"]:
        return jnp.sum((_voxel_centres(keys[slot], atoms) - atoms[:, None]) ** 2, axis=-1)

    def lower(least: Array, slot: Array) -> tuple[Array, None]:
        return least.at[slot].min(squared_distances(slot)), None

    def name(nearest: Array, slot: Array) -> tuple[Array, None]:
        # The two passes may round differently.
        is_nearest = squared_distances(slot) <= least[slot] * (1 + 16 * jnp.finfo(least.dtype).eps)
        numbers = jnp.arange(len(atoms), dtype=jnp.int32)[:, None]
        return nearest.at[slot].max(jnp.where(is_nearest, numbers, -1)), None

    shape = (len(keys), len(VOXELS))
    least, _ = jax.lax.scan(lower, jnp.full(shape, reach**2, atoms.dtype), slots)
    nearest, _ = jax.lax.scan(name, jnp.full(shape, -1, jnp.int32), slots)
    return keys[:-1], nearest[:-1]


def uniform_layer(
    atoms: Float[Array, "atom 3"], layer: UniformLayer
) -> tuple[Float[Array, "site 3"], Float[Array, " site"]]:
    """Sites around centred atoms, and their volumes in Å³. Spare ones are empty, at the origin."""
    keys, nearest = _nearest_atoms(jax.lax.stop_gradient(atoms), layer)
    voxels = _voxel_centres(keys, atoms)
    distance = safe_sqrt(jnp.sum((voxels - atoms[nearest]) ** 2, axis=-1))
    occupancy = (
        (nearest >= 0)
        * _smooth_step((distance - layer.inner_edge) / EDGE_WIDTH)
        * _smooth_step((layer.outer_edge - distance) / EDGE_WIDTH)
    )
    totals = occupancy.sum(axis=1)
    # A floor keeps the centroid of an all but empty cell, and its slope, finite.
    shares = (occupancy + 1e-4)[..., None]
    centroids = jnp.sum(shares * voxels, axis=1) / jnp.sum(shares, axis=1)
    return jnp.where(totals[:, None] > 0, centroids, 0), totals * VOXEL**3


def exposed_atoms(
    atoms: Float[Array, "atom 3"], layer: ExposedAtoms
) -> tuple[Float[Array, "site 3"], Float[Array, " site"]]:
    """A site on each atom, weighted by the share of its sphere that lies in no other."""
    radii = jnp.asarray(layer.radii + PROBE_RADIUS, atoms.dtype)

    @jax.checkpoint
    def exposure(sphere: tuple[Array, Array]) -> Array:
        centre, radius = sphere
        offsets = atoms - centre[None]
        squared = jnp.sum(offsets**2, axis=-1)
        distance = jnp.sqrt(jnp.where(squared > 0, squared, 1))
        # The cosine of the half-angle of the cap that each neighbour covers.
        rim = (radius**2 + squared - radii**2) / (2 * radius * distance)
        rim = jnp.where((squared > 0) & (distance < radius + radii), rim, 2)
        order = jax.lax.stop_gradient(-rim).astype(jnp.float32)
        covering = jax.lax.top_k(order, min(_NEIGHBOURS, len(atoms)))[1]
        directions = offsets[covering] / distance[covering, None]
        cosines = jnp.matmul(directions, DOTS, precision="highest")
        return _smooth_step(jnp.min(rim[covering, None] - cosines, axis=0) / DOT_SOFTNESS).mean()

    return atoms, jax.lax.map(exposure, (atoms, radii), batch_size=16)
