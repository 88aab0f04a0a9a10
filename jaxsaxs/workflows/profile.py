"""The intensity of each conformer at one choice of solvent."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxsaxs.errors import InputError
from jaxsaxs.parallel import Progress, no_progress
from jaxsaxs.scattering.models import CHECKED_Q_MAX, HIGHEST_Q, check_solvent_applies, model_named
from jaxsaxs.scattering.profiles import compute_profiles
from jaxsaxs.structures.ensemble import Ensemble
from jaxsaxs.workflows.cautions import q_range_cautions

_MOST_VALUES = 1_000_000_000


@dataclass(frozen=True, eq=False)
class Intensities:
    ensemble: Ensemble
    q: Float[np.ndarray, " q"]  # 1/Å
    intensity: Float[np.ndarray, "conformer q"]  # electrons²
    rg: Float[np.ndarray, " conformer"]  # Å
    model: str
    radius_scale: float | None  # None in a vacuum
    contrast: float | None  # e/nm³
    warnings: tuple[str, ...]


def profile(
    ensemble: Ensemble,
    *,
    model: str = "shell",
    radius_scale: float | None = None,
    contrast: float | None = None,
    q_max: float = CHECKED_Q_MAX,
    q_points: int = 101,
    progress: Progress = no_progress,
) -> Intensities:
    """Intensities at evenly spaced q from 0, by default at the consensus solvent parameters."""
    most_points = min(20_000, _MOST_VALUES // ensemble.n_conformers)
    if not 2 <= q_points <= most_points:
        raise InputError(f"The number of q points must be from 2 to {most_points:,}.")
    if not 0 < q_max <= HIGHEST_Q:
        raise InputError(f"The highest q must be above 0 and at most {HIGHEST_Q:g}, in 1/Å.")
    forward = model_named(model, ensemble.composition, [q_max])
    check_solvent_applies(forward, radius_scale, contrast)
    radius_scale = forward.consensus.radius_scale if radius_scale is None else radius_scale
    contrast = forward.consensus.contrast if contrast is None else contrast

    q = np.linspace(0, q_max, q_points)
    profiles = compute_profiles(forward, ensemble, progress=progress)
    return Intensities(
        ensemble=ensemble,
        q=q,
        intensity=profiles.intensity(q, radius_scale=radius_scale, contrast=contrast),
        rg=profiles.rg,
        model=model,
        radius_scale=None if forward.layer is None else radius_scale,
        contrast=None if forward.layer is None else contrast,
        warnings=(*ensemble.warnings, *q_range_cautions(q_max)),
    )
