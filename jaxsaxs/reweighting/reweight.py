"""Reweight one pool of profiles against one curve."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxsaxs.arrays import AnyArray, is_traced
from jaxsaxs.curves.curve import Curve
from jaxsaxs.errors import InputError
from jaxsaxs.reweighting.result import FitKind, Reweighting
from jaxsaxs.reweighting.solver import Solver
from jaxsaxs.reweighting.target import ReducedTarget, Target, check_theta

_solve = eqx.filter_jit(ReducedTarget.solve)


def reweight(
    intensity: Float[AnyArray, "conformer q"],
    curve: Curve,
    *,
    theta: float | Float[AnyArray, ""],
    fit: FitKind = "scale+offset",
    prior_weights: Float[AnyArray, " conformer"] | None = None,
    solver: Solver | None = None,
) -> Reweighting:
    """The weights that minimise m χ²/2 − θ S, for profiles at the curve's q.

    With `fit="none"` this is BME, and otherwise iBME. A plain call runs in float64 and returns
    NumPy arrays. Under `jit` or `vmap` the caller must enable float64.
    """
    traced = is_traced(intensity, curve, theta, prior_weights)
    if traced and jnp.result_type(float) != jnp.float64:
        raise TypeError(
            "Reweighting needs float64. Call the transformed function inside "
            "`with jax.enable_x64(True):`, or set JAX_ENABLE_X64=1."
        )
    profiles = (jnp if traced else np).asarray(intensity, float)
    if profiles.ndim != 2 or profiles.shape[1] != len(curve.q) or not profiles.size:
        raise InputError(
            f"The profiles have the shape {profiles.shape}, but must have one row for each "
            f"conformer and {len(curve.q)} columns, one for each point of the curve."
        )
    if not is_traced(theta):
        check_theta(float(theta))
    theta = (jnp if traced else np).asarray(theta, float)
    target = Target(curve, len(profiles), fit=fit, prior_weights=prior_weights, solver=solver)
    whitened = target.whiten(profiles)
    # The rank is a shape, which a transformation must know before it knows any value.
    basis = (
        np.eye(len(curve.q))
        if traced
        else _leading_basis(np.asarray(whitened), target, float(theta))
    )
    with jax.enable_x64(True):
        weights = _solve(target.reduce(basis), (whitened @ basis).T, theta)
    if not is_traced(weights):
        weights = jax.device_get(weights)
    return target.score(weights, theta, target.prior @ profiles, weights.values @ profiles)


def _leading_basis(
    whitened: Float[np.ndarray, "conformer q"], target: Target, theta: float
) -> Float[np.ndarray, "q k"]:
    if (unusable := np.flatnonzero(~np.isfinite(whitened).all(axis=1))).size:
        raise InputError(f"The profile of conformer {unusable[0]} has NaN or infinite values.")
    if not (size := np.linalg.norm(target.prior @ whitened)):
        raise InputError("The mean profile is flat, so nothing can be fitted with it.")
    rows = whitened * (target.typical_scale(np.array(size)) / np.sqrt(len(whitened)))
    flat = np.asarray(target.flat)
    if len(rows) < len(flat):  # keeps the eigenproblem as small as the pool
        span = np.linalg.qr(np.vstack([rows, flat]).T).Q
        rows, flat = rows @ span, flat @ span
    else:
        span = np.eye(len(flat))
    axes, rank = target.leading_directions(rows.T @ rows, flat, theta)
    return span @ axes[:, :rank]
