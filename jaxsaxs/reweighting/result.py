"""Weights, and how well they fit."""

from typing import Literal, TypeAlias

import equinox as eqx
from jaxtyping import Bool, Float, Int

from jaxsaxs.arrays import AnyArray, array_module
from jaxsaxs.curves.curve import Curve
from jaxsaxs.reweighting.solver import SMALLEST_SCALE

FitKind: TypeAlias = Literal["none", "scale", "scale+offset"]


class CurveFit(eqx.Module):
    """An average profile, scaled and shifted onto the data."""

    intensity: Float[AnyArray, "*cell q"]
    scale: Float[AnyArray, "*cell"]
    offset: Float[AnyArray, "*cell"]
    chi2: Float[AnyArray, "*cell"]  # over the number of points


def fit_average(average: Float[AnyArray, "*cell q"], curve: Curve, kind: FitKind) -> CurveFit:
    """Least squares with weights 1/σ², and a scale that stays positive."""
    xp = array_module(average, curve)
    precision = curve.sigma**-2 / xp.sum(curve.sigma**-2)
    data = xp.broadcast_to(curve.intensity, average.shape)
    scale = xp.ones(average.shape[:-1])
    average_level, data_level = (
        (x @ precision) * (kind == "scale+offset") for x in (average, data)
    )
    if kind != "none":
        shape, target = average - average_level[..., None], data - data_level[..., None]
        size = shape**2 @ precision
        floor = SMALLEST_SCALE * xp.sqrt(target**2 @ precision / size)
        scale = xp.maximum((shape * target) @ precision / size, floor)
    offset = data_level - scale * average_level
    intensity = scale[..., None] * average + offset[..., None]
    chi2 = (intensity - data) ** 2 @ curve.sigma**-2 / len(precision)
    return CurveFit(intensity, scale, offset, chi2)


class Reweighting(eqx.Module):
    """Maximum-entropy weights; trust them only if `converged`. A scan has one for each cell."""

    weights: Float[AnyArray, "*cell conformer"]
    entropy: Float[AnyArray, "*cell"]  # S = −Σ w ln(w/w0)
    theta: Float[AnyArray, "*cell"]
    prior: CurveFit
    refined: CurveFit
    converged: Bool[AnyArray, "*cell"]
    steps: Int[AnyArray, "*cell"]

    @property
    def chi2(self) -> Float[AnyArray, "*cell"]:
        return self.refined.chi2

    @property
    def chi2_prior(self) -> Float[AnyArray, "*cell"]:
        return self.prior.chi2

    @property
    def scale(self) -> Float[AnyArray, "*cell"]:
        return self.refined.scale

    @property
    def offset(self) -> Float[AnyArray, "*cell"]:
        return self.refined.offset

    @property
    def phi_eff(self) -> Float[AnyArray, "*cell"]:
        """The effective fraction of the prior that is kept, exp(S)."""
        return array_module(self).exp(self.entropy)

    @property
    def gamma(self) -> Float[AnyArray, "*cell"]:
        """ln(χ²/φ_eff), by which Pesce and Lindorff-Larsen (2021) choose the solvent."""
        xp = array_module(self)
        return xp.log(xp.maximum(self.chi2, 1e-30)) - self.entropy

    @property
    def objective(self) -> Float[AnyArray, "*cell"]:
        """L = m χ²/2 − θ S, for m points."""
        return self.refined.intensity.shape[-1] * self.chi2 / 2 - self.theta * self.entropy

    @property
    def effective_size(self) -> Float[AnyArray, "*cell"]:
        """Kish's effective number of conformers."""
        return 1 / (self.weights**2).sum(axis=-1)
