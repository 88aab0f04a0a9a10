"""The main job: profiles, the solvent scan, and the choice of a cell."""

from typing import Literal

import numpy as np
from jaxtyping import Float

from jaxsaxs.curves.curve import Curve
from jaxsaxs.errors import ConvergenceError, InputError
from jaxsaxs.parallel import Progress, no_progress
from jaxsaxs.reweighting.grid import CONTRASTS, RADIUS_SCALES
from jaxsaxs.reweighting.selection import check_rules, select_fit
from jaxsaxs.reweighting.solver import Solver
from jaxsaxs.scattering.models import CHECKED_Q_MAX, HIGHEST_Q, check_solvent_applies, model_named
from jaxsaxs.scattering.profiles import compute_profiles
from jaxsaxs.structures.ensemble import Ensemble
from jaxsaxs.workflows.cautions import curve_cautions, fit_cautions, scan_cautions, solvent_cautions
from jaxsaxs.workflows.refinement import Refinement

_FEWEST_POINTS = 5


def refine(
    curve: Curve,
    ensemble: Ensemble,
    *,
    model: str = "shell",
    theta: float | Literal["auto"] = "auto",
    radius_scale: float | None = None,
    contrast: float | None = None,
    select: Literal["auto", "gamma"] = "auto",
    q_min: float | None = None,
    q_max: float | None = None,
    normalise: bool = False,
    prior_weights: Float[np.ndarray, " conformer"] | None = None,
    solver: Solver | None = None,
    progress: Progress = no_progress,
) -> Refinement:
    """Reweight an ensemble against a curve, scanning the solvent parameters that are not given.

    By default θ and the solvent are those of the highest evidence.
    Limits on q are in 1/Å, and the contrast is in e/nm³. `normalise` scales every profile to the
    same I(0). Raises `ConvergenceError` if no cell gives weights that can be trusted.
    """
    check_rules(theta, select)
    fitted = _points_to_fit(curve, q_min, q_max)
    forward = model_named(model, ensemble.composition, [fitted.q.max()])
    check_solvent_applies(forward, radius_scale, contrast)
    has_solvent = forward.layer is not None
    solver = solver or Solver()

    profiles = compute_profiles(forward, ensemble, progress=progress)
    scan, cell, noise = select_fit(
        profiles,
        fitted,
        forward.consensus,
        theta=theta,
        select=select,
        progress=progress,
        radius_scales=_axis(radius_scale if has_solvent else 1.0, RADIUS_SCALES),
        contrasts=_axis(contrast if has_solvent else 0.0, CONTRASTS),
        normalise=normalise,
        prior_weights=prior_weights,
        solver=solver,
    )
    fit = scan.fit_at(cell)
    if not (fit.converged and np.isfinite(fit.gamma)):
        raise ConvergenceError(
            f"The weights did not converge in {fit.steps} steps. Try a θ above {fit.theta:.3g}."
        )
    if np.ptp(fit.refined.intensity) < 1e-4 * np.ptp(fitted.intensity):
        raise ConvergenceError(
            "No positive scale fits the ensemble to the curve. Check that the curve falls with q."
        )

    prior = np.ones(ensemble.n_conformers) if prior_weights is None else np.asarray(prior_weights)
    prior = prior / prior.sum()
    solvent_notes = tuple(solvent_cautions(scan, cell, noise))
    return Refinement(
        curve=fitted,
        ensemble=ensemble,
        scan=scan,
        fit=fit,
        radius_scale=float(scan.radius_scales[cell[0]]) if has_solvent else None,
        contrast=float(scan.contrasts[cell[1]]) if has_solvent else None,
        solvent_determined=not solvent_notes if scan.rg.size > 1 else None,
        noise=noise,
        profiles=profiles,
        prior_weights=prior,
        settings={
            "model": model,
            "theta": theta,
            "radius_scale": radius_scale,
            "contrast": contrast,
            "select": select,
            "q_min": q_min,
            "q_max": q_max,
            "normalise": normalise,
            "rounds": solver.rounds,
            "max_steps": solver.max_steps,
            "tolerance": solver.tolerance,
        },
        warnings=(
            *ensemble.warnings,
            *curve_cautions(curve, fitted, q_max, float(prior @ profiles.rg)),
            *fit_cautions(fit, noise, profiles.rg),
            *scan_cautions(scan),
            *solvent_notes,
        ),
    )


def _axis(fixed: float | None, scanned: np.ndarray) -> np.ndarray:
    return scanned if fixed is None else np.array([fixed])


def _points_to_fit(curve: Curve, q_min: float | None, q_max: float | None) -> Curve:
    low, high = q_min or 0.0, CHECKED_Q_MAX if q_max is None else q_max
    if not 0 <= low < high <= HIGHEST_Q:
        raise InputError(
            f"The q limits, {low:g} and {high:g}, must rise and lie from 0 to {HIGHEST_Q:g}. "
            "They are in 1/Å, whatever the file's unit."
        )
    fitted = curve.between(low, high)
    if (count := len(np.unique(fitted.q))) < _FEWEST_POINTS:
        source = f"{curve.origin.path}: " if curve.origin else ""
        raise InputError(
            f"{source}{count} points lie between q = {low:g} and {high:g} 1/Å, and a fit needs "
            f"{_FEWEST_POINTS}. Check the q unit and the limits."
        )
    return fitted
