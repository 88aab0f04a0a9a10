"""The result of `refine`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsaxs.curves.curve import Curve
from jaxsaxs.reweighting.noise import Noise
from jaxsaxs.reweighting.result import Reweighting
from jaxsaxs.reweighting.scan import SolventScan
from jaxsaxs.scattering.profiles import Profiles
from jaxsaxs.structures.ensemble import Ensemble


@dataclass(frozen=True, eq=False, repr=False)
class Refinement:
    """An ensemble refined against a curve. Lengths are in Å, and the contrast in e/nm³."""

    curve: Curve  # the points that were fitted
    ensemble: Ensemble
    scan: SolventScan
    fit: Reweighting  # in the chosen cell
    radius_scale: float | None  # None in a vacuum
    contrast: float | None
    solvent_determined: bool | None  # None if nothing was scanned
    noise: Noise
    profiles: Profiles
    prior_weights: Float[np.ndarray, " conformer"]
    settings: dict[str, Any]
    warnings: tuple[str, ...]

    @property
    def weights(self) -> Float[np.ndarray, " conformer"]:
        return np.asarray(self.fit.weights)

    @property
    def converged(self) -> bool:
        return bool(self.fit.converged)

    @property
    def theta(self) -> float:
        return float(self.fit.theta)

    @property
    def chi2(self) -> float:
        return float(self.fit.chi2)

    @property
    def chi2_prior(self) -> float:
        return float(self.fit.chi2_prior)

    @property
    def phi_eff(self) -> float:
        return float(self.fit.phi_eff)

    @property
    def rg(self) -> float:
        return float(self.weights @ self.profiles.rg)

    @property
    def rg_prior(self) -> float:
        return float(self.prior_weights @ self.profiles.rg)

    def __repr__(self) -> str:
        return f"Refinement(chi2={self.chi2:.3f}, phi_eff={self.phi_eff:.3f}, rg={self.rg:.1f})"
