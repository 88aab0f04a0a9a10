"""Minimise the reweighting objective: optax moves the multipliers, and Newton steps the scale."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from jaxsaxs.reweighting.linear_algebra import principal_axes, solve_positive
from jaxsaxs.reweighting.newton import newton
from jaxsaxs.reweighting.objective import Dual, Moments, Pool, Scalar

# The scale is kept above this share of |d|/|⟨F⟩|. Data that only a negative scale fits end there.
SMALLEST_SCALE = 1e-6
_THETA_STEP = 4.0
_THETA_RUNGS = 32
# The scale moves only while Γ is within this of its minimum, and θ only while the scale, too,
# has little left to gain.
_SETTLED = 0.1
_FIRST_REACH, _REACH_GROWTH = 0.2, 1.3
_NEWTON = newton()


class Solver(eqx.Module):
    """How to find the weights.

    By default weights, scale and offset are minimised jointly. With `rounds`, the published
    iteration runs that many times instead: fit the scale and offset, then reweight with both held.

    `optimizer` is any optax optimiser. It sees the convex dual, in variables that make its Hessian
    at the prior the identity, and is given `value`, `grad`, `value_fn` and `hessian`. A solve has
    converged when L is within `tolerance` × max(1, L) of a minimum.
    """

    optimizer: optax.GradientTransformation = eqx.field(static=True, default=_NEWTON)
    rounds: int | None = eqx.field(static=True, default=None)
    tolerance: float = eqx.field(static=True, default=1e-10)
    max_steps: int = eqx.field(static=True, default=1000)


class Solution(eqx.Module):
    multipliers: Float[Array, " k"]
    converged: Bool[Array, ""]
    steps: Int[Array, ""]


class _Distance(NamedTuple):
    """How far a point is from the minimum, by the quadratic model there."""

    dual_excess: Scalar  # of Γ over its minimum
    scale_step: Scalar  # in ln s
    scale_excess: Scalar  # of L, which that step would remove
    converged: Bool[Array, ""]


class _State(NamedTuple):
    variables: Float[Array, " k"]
    moments: Moments
    scale: Scalar
    theta: Scalar
    last_scale_step: Scalar
    reach: Scalar  # the longest step allowed in ln s
    optimizer: Any
    distance: _Distance
    steps: Int[Array, ""]


def solve_jointly(
    pool: Pool, data: Float[Array, " k"], theta: Scalar, solver: Solver, *, fit_scale: bool
) -> Solution:
    """The minimum over the weights and, if it is fitted, a positive scale."""
    if not fit_scale:
        return _minimise(Dual(pool, data, jnp.ones(()), theta), solver, None)
    natural = jnp.linalg.norm(data) / jnp.linalg.norm(pool.mean)
    scale = jnp.maximum(pool.mean @ data / (pool.mean @ pool.mean), natural / 10)
    return _minimise(Dual(pool, data, scale, theta), solver, SMALLEST_SCALE * natural)


def solve_in_rounds(
    pool: Pool, data: Float[Array, " k"], flat: Float[Array, " k"], theta: Scalar, solver: Solver
) -> Solution:
    """The published iBME iteration. An offset lies along the unit vector `flat`."""

    def one_round(_: int, last: Solution) -> Solution:
        average = pool.mean + pool.moments(last.multipliers).shift
        shape, target = (x - flat * (flat @ x) for x in (average, data))
        floor = SMALLEST_SCALE * jnp.linalg.norm(target) / jnp.linalg.norm(shape)
        scale = jnp.maximum(shape @ target / (shape @ shape), floor)
        offset = flat * (flat @ (data - scale * average))
        new = _minimise(Dual(pool, data - offset, scale, theta), solver, None)
        return Solution(new.multipliers, last.converged & new.converged, last.steps + new.steps)

    start = Solution(jnp.zeros_like(data), jnp.array(True), jnp.array(0))
    return jax.lax.fori_loop(0, solver.rounds, one_round, start)


def _minimise(start: Dual, solver: Solver, least_scale: Scalar | None) -> Solution:
    """Minimise Γ, and move the scale too unless `least_scale` is None.

    A small θ is reached from a large one. Far from the minimum the weights would collapse onto a
    few conformers, where Γ is all but piecewise linear and Newton's method crawls.
    """
    optimizer = optax.with_extra_args_support(solver.optimizer)
    origin = jnp.zeros_like(start.data)
    prior = start.pool.moments(origin)
    variances, axes = principal_axes(prior.covariance)
    to_multipliers = axes / jnp.sqrt(variances + start.stiffness)[None]

    # The lowest rung at which a linear response to the data costs at most one unit of entropy.
    rungs = _THETA_STEP ** jnp.arange(_THETA_RUNGS)
    response = (start.expand(prior)[1] @ axes)[None] / (
        variances[None] + rungs[:, None] * start.stiffness
    )
    first_theta = start.theta * _THETA_STEP ** jnp.sum(response**2 @ variances / 2 > 1)

    def dual_at(scale: Scalar, theta: Scalar) -> Dual:
        return Dual(start.pool, start.data, scale, theta)

    def step(state: _State) -> _State:
        distance = state.distance
        settled = distance.dual_excess < _SETTLED
        cools = (
            settled
            & (state.theta > start.theta)
            & (distance.scale_excess < 3 * _SETTLED * state.theta)
        )
        rescales = settled & (distance.scale_excess > 1e-3 * state.theta * distance.dual_excess)
        # The reach shrinks at a turn by more than it grows between turns, which ends cycles.
        turns = distance.scale_step * state.last_scale_step < 0
        reach = jnp.where(
            turns, jnp.abs(state.last_scale_step) / 2, jnp.minimum(_REACH_GROWTH * state.reach, 1)
        )
        scale_step = jnp.clip(distance.scale_step, -reach, reach)
        scale_step, reach = jnp.where(
            rescales, jnp.array([scale_step, reach]), jnp.array([0, state.reach])
        )
        dual = dual_at(
            state.scale * jnp.exp(scale_step),
            jnp.where(cools, jnp.maximum(state.theta / _THETA_STEP, start.theta), state.theta),
        )

        # What an optimiser has learned of one objective does not hold for the next.
        memory = optax.tree.where(cools | rescales, optimizer.init(origin), state.optimizer)
        value, gradient, hessian = dual.expand(state.moments)
        gradient = gradient @ to_multipliers
        update, memory = optimizer.update(
            gradient,
            memory,
            state.variables,
            value=value,
            grad=gradient,
            # optax's line searches hand every extra argument on to the function.
            value_fn=lambda variables, hessian=None: dual(to_multipliers @ variables),
            hessian=to_multipliers.T @ hessian @ to_multipliers,
        )
        variables = state.variables + update
        moments = start.pool.moments(to_multipliers @ variables)
        return _State(
            variables=variables,
            moments=moments,
            scale=dual.scale,
            theta=dual.theta,
            last_scale_step=jnp.where(
                cools, 0, jnp.where(rescales, scale_step, state.last_scale_step)
            ),
            reach=reach,
            optimizer=memory,
            distance=_measure(dual, moments, least_scale, solver.tolerance),
            steps=state.steps + 1,
        )

    def has_converged(state: _State) -> Bool[Array, ""]:
        return state.distance.converged & (state.theta <= start.theta)

    def goes_on(state: _State) -> Bool[Array, ""]:
        is_sound = jnp.isfinite(state.distance.dual_excess)
        return ~has_converged(state) & is_sound & (state.steps < solver.max_steps)

    zero = jnp.zeros(())
    unmeasured = _Distance(zero + 2 * _SETTLED, zero, zero, jnp.array(False))
    first = _State(
        origin,
        prior,
        start.scale,
        first_theta,
        zero,
        zero + _FIRST_REACH,
        optimizer.init(origin),
        unmeasured,
        jnp.array(0),
    )
    last = jax.lax.while_loop(goes_on, step, first)
    multipliers = last.moments.multipliers
    # Where the solve broke down, the prior is at least a set of weights.
    multipliers = jnp.where(jnp.isfinite(multipliers).all(), multipliers, 0)
    return Solution(multipliers, has_converged(last), last.steps)


def _measure(dual: Dual, at: Moments, least_scale: Scalar | None, tolerance: float) -> _Distance:
    value, gradient, hessian = dual.expand(at)
    average = dual.pool.mean + at.shift
    residual = dual.stiffness * at.multipliers  # over s
    probes = jnp.stack([-gradient, average, average + residual])
    responses = solve_positive(hessian, probes.T).T
    newton_step = responses[0]
    scale_step = scale_excess = jnp.zeros(())
    if least_scale is not None:
        # The slope in s of L minimised over the weights, as Newton's step predicts it, and then
        # its curvature, which the Gauss-Newton part keeps positive.
        slope = (residual + dual.stiffness * newton_step) @ (average - at.covariance @ newton_step)
        _, gauss_newton, full = dual.stiffness * jnp.sum(probes * responses, axis=1)
        curvature = jnp.maximum(full - residual @ (2 * average + residual), gauss_newton / 10)
        scale_step = jnp.maximum(-slope / curvature, jnp.log(least_scale / dual.scale))
        scale_excess = dual.scale**2 * jnp.abs(slope * scale_step) / 2
        # The model holds only while the log-weights change by about one.
        safe = jax.lax.rsqrt(jnp.abs(responses[2] @ at.covariance @ responses[2]))
        scale_step = jnp.clip(scale_step, -safe, safe)

    # At this scale, L exceeds its minimum by at most the duality gap.
    gap = dual.scale**2 * gradient @ gradient / 2
    converged = gap + scale_excess <= tolerance * jnp.maximum(1, -dual.theta * value)
    return _Distance(-gradient @ newton_step / 2, scale_step, scale_excess, converged)
