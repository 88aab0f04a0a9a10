"""What a reader of a result should be told before trusting it."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from jaxsaxs.curves.curve import Curve
from jaxsaxs.curves.q_unit import decays_like
from jaxsaxs.reweighting.evidence import surprise
from jaxsaxs.reweighting.noise import Noise
from jaxsaxs.reweighting.result import Reweighting
from jaxsaxs.reweighting.scan import Cell, SolventScan
from jaxsaxs.scattering.models import CHECKED_Q_MAX

_POOR_CHI2 = 2.0
_LOW_PHI_EFF = 0.1
_FEW_CONFORMERS = 10
_EXCESS_CHI2 = 0.15
_SIMILAR_EVIDENCE = 3.0  # the 95 % region of two parameters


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


def fit_cautions(
    fit: Reweighting, noise: Noise, rg: Float[np.ndarray, " conformer"]
) -> Iterator[str]:
    # Noise in the pool's own directions alone can lift χ² this far above the noise level.
    chance = 3 * np.sqrt(2 * noise.n_directions) / len(fit.refined.intensity)
    cannot = f"The pool (Rg {rg.min():.1f} to {rg.max():.1f} Å) cannot describe the curve"
    if fit.phi_eff < _LOW_PHI_EFF:
        yield (
            f"{cannot} at this θ without giving up most of itself: φ_eff is {fit.phi_eff:.2g}. "
            "Do not trust the result; use a pool that is closer to the data."
        )
    elif fit.effective_size < min(_FEW_CONFORMERS, fit.weights.size / 2):
        yield f"About {fit.effective_size:.0f} conformers hold most of the weight."
    if fit.chi2 > noise.level * (1 + max(_EXCESS_CHI2, chance)):
        yield f"{cannot}: χ² is {fit.chi2:.3g}, where noise alone would give {noise.level:.3g}."
    elif fit.chi2 > _POOR_CHI2:
        yield f"χ² is {fit.chi2:.3g}: the fit is poor, or the curve's errors are too small."


def scan_cautions(scan: SolventScan) -> Iterator[str]:
    if failed := int(np.sum(~scan.fits.converged)):
        yield f"{failed} of {scan.rg.size} solvent cells did not converge, and were passed over."


def solvent_cautions(scan: SolventScan, cell: Cell, noise: Noise) -> Iterator[str]:
    """Judged by the data alone, without the prior that the automatic choice leans on."""
    scores = surprise(scan.fits, scan.complexity, noise)
    similar = scores <= scores[cell] + _SIMILAR_EVIDENCE
    rows, columns = np.nonzero(similar)
    best = scan.lowest(scores)
    on_edge = any(
        size > 1 and at in (0, size - 1)
        for place in (cell, best)
        for at, size in zip(place, similar.shape, strict=True)
    )
    if on_edge or max(np.ptp(rows), np.ptp(columns)) > 2:
        radii, contrasts, rg = scan.radius_scales[rows], scan.contrasts[columns], scan.rg[similar]
        yield (
            "The data do not determine the solvent parameters"
            + (", and lean towards the grid's edge" if on_edge else "")
            + f". The cells that fit about as well ({len(rg)}) span radius scales of "
            f"{radii.min():g} to {radii.max():g} and contrasts of {contrasts.min():g} to "
            f"{contrasts.max():g} e/nm³, and give Rg from {rg.min():.1f} to {rg.max():.1f} Å."
        )
