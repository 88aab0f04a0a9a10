"""Derivatives of the optimal weights, from the conditions that hold at the optimum.

With w ∝ w0 exp(−ν·sF), they are s⟨F⟩ − d = θν, and ν·⟨F⟩ = 0 for a scale s that is fitted. The
solver's own steps are not differentiated, so the cost is one more linear solve.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsaxs.reweighting.objective import Pool, Scalar
from jaxsaxs.reweighting.solver import solve_jointly
from jaxsaxs.reweighting.target import ReducedTarget, Weights

_LARGEST_EXPONENT = 300.0  # only a conformer without prior weight can exceed zero


@eqx.filter_jit
def solve_differentiably(
    target: ReducedTarget, profiles: Float[Array, "k conformer"], theta: Scalar
) -> Weights:
    """`target.solve` for the joint minimum of one curve."""
    members, count = target.layout.members, len(target.data)
    fixed_profiles, prior, data, fixed_theta = jax.lax.stop_gradient(
        (profiles, target.prior, jnp.asarray(target.data), theta)
    )
    pool = Pool(fixed_profiles, jnp.log(prior))
    found = solve_jointly(pool, data, target.layout, fixed_theta, target.solver)

    def at(unknowns: Array) -> tuple[Array, Array, Scalar]:
        """The weights, the scaled mean and the entropy, for ν and the change in ln s."""
        scales = found.scales * jnp.exp(unknowns[count:] @ members)
        logits = -(unknowns[:count] * scales) @ (profiles - pool.mean[:, None])
        logits -= jax.lax.stop_gradient(jnp.max(logits, where=prior > 0, initial=-jnp.inf))
        # Without the logarithm of the prior, a weight of zero has a finite derivative.
        weights = target.prior * jnp.exp(jnp.minimum(logits, _LARGEST_EXPONENT))
        total = weights.sum()
        weights /= total
        return weights, scales * (profiles @ weights), jnp.log(total) - weights @ logits

    def conditions(unknowns: Array) -> Array:
        multipliers, mean = unknowns[:count], at(unknowns)[1]
        return jnp.append(mean - target.data - theta * multipliers, members @ (multipliers * mean))

    optimum = jax.lax.custom_root(
        conditions,
        jnp.append(found.multipliers / found.scales, jnp.zeros(len(members))),
        solve=lambda _, known: known,
        tangent_solve=lambda linear, right: jnp.linalg.solve(jax.jacfwd(linear)(right), right),
    )
    weights, _, entropy = at(optimum)
    return Weights(weights, jnp.minimum(entropy, 0), found.converged, found.steps, found.scales)
