"""What a reader of a result should be told before trusting it."""

from collections.abc import Iterator

import numpy as np

from jaxsaxs.curves.curve import Curve
from jaxsaxs.curves.q_unit import decays_like
from jaxsaxs.reweighting.result import Reweighting
from jaxsaxs.reweighting.scan import SolventScan
from jaxsaxs.scattering.models import CHECKED_Q_MAX

_POOR_CHI2 = 2.0
_LOW_PHI_EFF = 0.1
_FEW_CONFORMERS = 10
# Cells this close in γ differ by 2 % in χ²/φ_eff, which is less than noise moves χ².
_SIMILAR_GAMMA = 0.02


def curve_cautions(measured: Curve, fitted: Curve, q_max: float | None, rg: float) -> Iterator[str]:
    if measured.origin and measured.origin.n_dropped:
        yield (
            f"{measured.origin.n_dropped} rows of the curve were dropped, for NaN or an error "
            "that is not above zero."
        )
    if q_max is None and measured.q.max() > fitted.q.max():
        yield f"Points beyond q = {CHECKED_Q_MAX} 1/Å, where the models end, were left out."
    yield from q_range_cautions(float(fitted.q.max()))
    if measured.q.min() * rg < 1.3 and not decays_like(measured, rg):
        yield (
            f"At low q the curve does not fall off as for the pool's Rg of {rg:.1f} Å. Check the "
            "q unit, and that the two are of the same molecule."
        )


def q_range_cautions(q_max: float) -> Iterator[str]:
    if q_max > CHECKED_Q_MAX * 1.001:
        yield f"The models' accuracy has been checked only up to q = {CHECKED_Q_MAX} 1/Å."


def fit_cautions(fit: Reweighting) -> Iterator[str]:
    if fit.chi2 > _POOR_CHI2:
        yield f"χ² is {fit.chi2:.3g}: the ensemble does not fit the curve within its errors."
    if fit.phi_eff < _LOW_PHI_EFF:
        yield (
            f"φ_eff is {fit.phi_eff:.2g}: little of the pool is left. Raise θ, or use a pool that "
            "is closer to the data."
        )
    elif fit.effective_size < min(_FEW_CONFORMERS, fit.weights.size / 2):
        yield f"About {fit.effective_size:.0f} conformers hold most of the weight."


def scan_cautions(scan: SolventScan, cell: tuple[int, int]) -> Iterator[str]:
    if failed := int(np.sum(~scan.fits.converged)):
        yield f"{failed} of {scan.rg.size} solvent cells did not converge, and were passed over."
    similar = scan.fits.converged & (scan.fits.gamma <= scan.fits.gamma[cell] + _SIMILAR_GAMMA)
    rows, columns = np.nonzero(similar)
    on_edge = any(n > 1 and at in (0, n - 1) for at, n in zip(cell, similar.shape, strict=True))
    if on_edge or max(np.ptp(rows), np.ptp(columns)) > 2:
        radii, contrasts, rg = scan.radius_scales[rows], scan.contrasts[columns], scan.rg[similar]
        yield (
            "The data do not determine the solvent parameters"
            + (", and the lowest γ is on the grid's edge" if on_edge else "")
            + f". Cells within {_SIMILAR_GAMMA} in γ ({len(rg)}) span radius scales of "
            f"{radii.min():g} to {radii.max():g} and contrasts of {contrasts.min():g} to "
            f"{contrasts.max():g} e/nm³, and give Rg from {rg.min():.1f} to {rg.max():.1f} Å."
        )
