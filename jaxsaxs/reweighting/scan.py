"""Reweight in every cell of a grid of solvent parameters (Pesce and Lindorff-Larsen 2021).

At one radius scale the profiles are a quadratic in the contrast. So each row of the grid needs only
three matrices, which are projected once onto one basis, and its cells are mapped with `vmap`.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from jaxsaxs.arrays import AnyArray
from jaxsaxs.curves.curve import Curve
from jaxsaxs.errors import InputError
from jaxsaxs.parallel import Progress, map_on_cores, no_progress
from jaxsaxs.reweighting.result import Reweighting
from jaxsaxs.reweighting.solver import Solver
from jaxsaxs.reweighting.target import ReducedTarget, Target, Weights
from jaxsaxs.scattering.partials import check_solvent
from jaxsaxs.scattering.profiles import Profiles

RADIUS_SCALES = np.linspace(0.85, 1.10, 11).round(3)
CONTRASTS = (3.34 * np.arange(-8, 22)).round(2)  # e/nm³

_STEP = "Solvent scan"
# Cells under one `vmap` all wait for the slowest, and soon outgrow a processor's cache.
_VALUES_AT_ONCE = 200_000


class SolventScan(eqx.Module):
    """The fit in each cell. Leading axes are the radius scale and the contrast."""

    radius_scales: Float[np.ndarray, " radius"]
    contrasts: Float[np.ndarray, " contrast"]
    fits: Reweighting
    rg: Float[np.ndarray, "radius contrast"]

    def lowest_gamma(self) -> tuple[int, int]:
        """The cell that the published rule chooses, among those that converged if any did."""
        row, column = np.unravel_index(
            np.lexsort((np.ravel(self.fits.gamma), ~np.ravel(self.fits.converged)))[0],
            self.rg.shape,
        )
        return int(row), int(column)

    def fit_at(self, cell: tuple[int, int]) -> Reweighting:
        return jax.tree.map(lambda leaf: leaf[cell], self.fits)


class _Row(NamedTuple):
    """One radius scale. A cell's profiles are `factors` times its `powers` of the `terms`."""

    terms: Float[np.ndarray, "3 conformer node"]
    powers: Float[np.ndarray, "cell 3"]
    factors: Float[np.ndarray, "cell conformer"]

    def averages(
        self, weights: Float[AnyArray, "*#cell conformer"]
    ) -> Float[np.ndarray, "cell node"]:
        return np.einsum("cp,pcn->cn", self.powers, (weights * self.factors) @ self.terms)


def scan_solvent(
    profiles: Profiles,
    curve: Curve,
    *,
    theta: float,
    radius_scales: ArrayLike = RADIUS_SCALES,
    contrasts: ArrayLike = CONTRASTS,
    normalise: bool = False,
    prior_weights: Float[np.ndarray, " conformer"] | None = None,
    solver: Solver | None = None,
    progress: Progress = no_progress,
) -> SolventScan:
    """iBME at one θ for each radius scale and each contrast, in e/nm³.

    `normalise` first divides every profile by its own I(0), as the paper does.
    """
    radii, densities = (np.atleast_1d(np.asarray(x, float)) for x in (radius_scales, contrasts))
    check_solvent(radii, densities)
    n_conformers, n_cells = len(profiles.rg), len(radii) * len(densities)
    if not n_cells:
        raise InputError("The solvent grid is empty.")
    target = Target(
        curve,
        n_conformers,
        theta=theta,
        fit="scale+offset",
        prior_weights=prior_weights,
        solver=solver,
    )
    to_points = profiles.interpolation(curve.q)
    span, to_span = np.linalg.qr(target.whiten(to_points).T)
    powers = densities[:, None] ** np.arange(3)

    def row_at(radius_scale: float) -> _Row:
        terms = np.stack(profiles.at_nodes.contrast_polynomial(radius_scale))
        forward = powers @ terms[:, :, 0] if normalise else np.ones((len(powers), n_conformers))
        # Where a conformer is contrast-matched its I(0) is zero, to within rounding.
        return _Row(terms, powers, 1 / np.maximum(forward, 1e-6 * forward.max(axis=1)[:, None]))

    def directions(radius_scale: float) -> tuple[np.ndarray, int]:
        moments = _second_moments(row_at(radius_scale), to_span, target)
        return target.leading_directions(moments, np.asarray(target.flat) @ span)

    progress(_STEP, 0, n_cells)
    axes, ranks = zip(*map_on_cores(directions, radii), strict=True)
    rank = max(ranks)  # one shape, so one compilation
    at_once = max(1, _VALUES_AT_ONCE // (rank * n_conformers))
    at_once = max(size for size in range(1, at_once + 1) if len(densities) % size == 0)

    def fit_row(index: int) -> Reweighting:
        row, basis = row_at(radii[index]), axes[index][:, :rank]
        terms = (row.terms @ (to_span.T @ basis)).transpose(0, 2, 1)
        with jax.enable_x64(True):
            weights = jax.device_get(
                _solve_row(target.reduce(span @ basis), terms, powers, row.factors, at_once)
            )
        prior, refined = (row.averages(w) @ to_points for w in (target.prior, weights.values))
        return target.score(weights, prior, refined)

    rows = []
    for fits in map_on_cores(fit_row, range(len(radii))):
        rows.append(fits)
        progress(_STEP, len(rows) * len(densities), n_cells)
    fits = jax.tree.map(lambda *leaves: np.stack(leaves), *rows)
    return SolventScan(radii, densities, fits, fits.weights @ profiles.rg)


def _second_moments(
    row: _Row, to_span: Float[np.ndarray, "x node"], target: Target
) -> Float[np.ndarray, "x x"]:
    """The mean of x xᵀ over the row's cells and conformers, with x a scaled, whitened profile."""
    sizes = np.linalg.norm(row.averages(target.prior) @ to_span.T, axis=1)
    gains = (target.typical_scale(sizes)[:, None] * row.factors) ** 2 / row.factors.size
    # A conformer's profiles in all cells are mixtures of its three terms, and three orthogonal
    # mixtures have the same second moments as all of them.
    products = row.powers[:, :, None] * row.powers[:, None, :]
    mixing = (gains.T @ products.reshape(-1, 9)).reshape(-1, 3, 3)
    roots = np.linalg.cholesky(mixing * (1 + 1e-9 * np.eye(3)) + 1e-300 * np.eye(3))
    mixtures = (roots.swapaxes(1, 2) @ row.terms.swapaxes(0, 1)).reshape(-1, to_span.shape[1])
    whitened = mixtures @ to_span.T
    return whitened.T @ whitened


@eqx.filter_jit
def _solve_row(
    target: ReducedTarget,
    terms: Float[AnyArray, "3 k conformer"],
    powers: Float[AnyArray, "cell 3"],
    factors: Float[AnyArray, "cell conformer"],
    at_once: int,
) -> Weights:
    def solve_cell(cell: tuple[Array, Array]) -> Weights:
        power, factor = cell
        # Written out, since XLA's reduction over a leading axis costs more than the whole solve.
        profiles = power[0] * terms[0] + power[1] * terms[1] + power[2] * terms[2]
        return target.solve(profiles * factor[None])

    return jax.lax.map(solve_cell, (powers, factors), batch_size=at_once)
