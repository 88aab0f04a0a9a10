"""What is fitted, in the few directions that matter.

Against the error bars a pool of profiles has low rank: a few dozen directions, where the curve has
hundreds of points. The weights are found in those, and χ² is then taken on the whole curve.
"""

import math
from typing import get_args

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsaxs.arrays import AnyArray, array_module, is_traced
from jaxsaxs.curves.curve import Curve
from jaxsaxs.errors import InputError
from jaxsaxs.reweighting.linear_algebra import principal_axes
from jaxsaxs.reweighting.objective import Pool
from jaxsaxs.reweighting.result import FitKind, Reweighting, fit_average
from jaxsaxs.reweighting.solver import Solver, solve_in_rounds, solve_jointly

# Leaving out a direction in which the scaled pool has the mean square a² changes L by about the
# share a²/θ of itself.
_NEGLIGIBLE = 1e-7


class Weights(eqx.Module):
    values: Float[AnyArray, "*cell conformer"]
    entropy: Float[AnyArray, "*cell"]
    converged: Bool[AnyArray, "*cell"]
    steps: Int[AnyArray, "*cell"]


class ReducedTarget(eqx.Module):
    data: Float[AnyArray, " k"]
    flat: Float[AnyArray, " k"]
    prior: Float[AnyArray, " conformer"]
    solver: Solver
    fit_scale: bool = eqx.field(static=True)

    def solve(
        self, profiles: Float[AnyArray, "k conformer"], theta: Float[AnyArray, ""]
    ) -> Weights:
        """The weights for one pool. Pure, for `jit` and `vmap`."""
        data, flat, theta = (jnp.asarray(x) for x in (self.data, self.flat, theta))
        pool = Pool(jnp.asarray(profiles), jnp.log(self.prior))
        if self.solver.rounds is None:
            solution = solve_jointly(pool, data, theta, self.solver, fit_scale=self.fit_scale)
        else:
            solution = solve_in_rounds(pool, data, flat, theta, self.solver)
        log_weights = jax.nn.log_softmax(pool.logits(solution.multipliers))
        weights = jnp.exp(log_weights)
        entropy = -weights @ jnp.where(weights > 0, log_weights - pool.log_prior, 0)
        return Weights(weights, jnp.minimum(entropy, 0), solution.converged, solution.steps)

    def spread(self, profiles: Float[AnyArray, "k conformer"]) -> Float[Array, " k"]:
        """The prior's variances along its principal axes, once scale and offset are set aside."""
        pool = Pool(jnp.asarray(profiles), jnp.log(self.prior))
        flat = jnp.asarray(self.flat)
        shape = pool.mean - flat * (flat @ pool.mean)
        rest = (
            jnp.eye(len(shape)) - jnp.outer(flat, flat) - jnp.outer(shape, shape) / (shape @ shape)
        )
        return principal_axes(rest @ pool.moments(jnp.zeros_like(shape)).covariance @ rest)[0]


def check_theta(theta: float) -> None:
    if not 0 < theta < math.inf:
        raise InputError(f"theta must be a number above zero, not {theta}.")


class Target(eqx.Module):
    """The data, the prior, and the settings of a fit."""

    curve: Curve
    prior: Float[AnyArray, " conformer"]
    solver: Solver
    kind: FitKind = eqx.field(static=True)

    def __init__(
        self,
        curve: Curve,
        n_conformers: int,
        *,
        fit: FitKind,
        prior_weights: AnyArray | None,
        solver: Solver | None,
    ) -> None:
        xp = array_module(prior_weights)
        prior = xp.ones(n_conformers) if prior_weights is None else xp.asarray(prior_weights, float)
        if fit not in get_args(FitKind):
            raise InputError(f"fit must be one of {', '.join(get_args(FitKind))}, not {fit!r}.")
        if prior.shape != (n_conformers,):
            raise InputError(f"There are {prior.size} prior weights for {n_conformers} conformers.")
        if not is_traced(prior) and not (np.all(prior >= 0) and 0 < prior.sum() < np.inf):
            raise InputError("Prior weights must be finite, not negative, and not all zero.")
        self.curve, self.kind, self.solver = curve, fit, solver or Solver()
        self.prior = prior / prior.sum()
        if self.solver.rounds is not None and (self.solver.rounds < 1 or fit == "none"):
            raise InputError(
                "The published iteration needs at least one round, and a scale to fit."
            )
        if not is_traced(curve) and fit != "none":
            level = curve.intensity[:1] if fit == "scale+offset" else 0
            if np.all(curve.intensity == level):
                raise InputError("The curve's intensity is the same throughout: it has no shape.")

    @property
    def flat(self) -> Float[AnyArray, " q"]:
        """The unit vector along which an offset moves the data, or zero if none is fitted."""
        inverse = 1 / self.curve.sigma
        return (self.kind == "scale+offset") * inverse / (inverse @ inverse) ** 0.5

    @property
    def data(self) -> Float[AnyArray, " q"]:
        return self.whiten(self.curve.intensity[None])[0]

    def whiten(self, profiles: Float[AnyArray, "row q"]) -> Float[AnyArray, "row q"]:
        """Divide by the errors. A joint fit is then rid of its offset exactly, by projection."""
        whitened = profiles / self.curve.sigma[None]
        if self.solver.rounds is None:
            whitened -= (whitened @ self.flat)[:, None] * self.flat[None]
        return whitened

    def typical_scale(self, size: Float[np.ndarray, "*cell"]) -> Float[np.ndarray, "*cell"]:
        """What the scale will roughly be, for a whitened mean profile of this length."""
        return np.ones_like(size) if self.kind == "none" else np.linalg.norm(self.data) / size

    def leading_directions(
        self, second_moments: Float[np.ndarray, "x x"], flat: Float[np.ndarray, " x"], theta: float
    ) -> tuple[Float[np.ndarray, "x x"], int]:
        """The axes of a scaled, whitened pool, as columns from the longest, and how many count."""
        if self.solver.rounds is not None:  # its offset is not projected out, so must be spanned
            second_moments = second_moments + np.outer(flat, flat)
        mean_squares, axes = np.linalg.eigh(second_moments)
        rank = np.sum(mean_squares > _NEGLIGIBLE * min(theta, 100.0))
        return axes[:, ::-1], max(1, int(rank))

    def reduce(self, basis: Float[AnyArray, "q k"]) -> ReducedTarget:
        """The same in the coordinates of an orthonormal basis."""
        data, flat = self.data @ basis, self.flat @ basis
        return ReducedTarget(data, flat, self.prior, self.solver, self.kind != "none")

    def score(
        self,
        weights: Weights,
        theta: Float[AnyArray, "*cell"],
        prior_average: Float[AnyArray, "*cell q"],
        average: Float[AnyArray, "*cell q"],
    ) -> Reweighting:
        return Reweighting(
            weights=weights.values,
            entropy=weights.entropy,
            theta=theta,
            prior=fit_average(prior_average, self.curve, self.kind),
            refined=fit_average(average, self.curve, self.kind),
            converged=weights.converged,
            steps=weights.steps,
        )
