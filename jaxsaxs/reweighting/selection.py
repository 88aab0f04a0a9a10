"""From a pool's profiles to one θ and one solvent cell."""

from typing import Any, Literal, NamedTuple

from jaxsaxs.curves.curve import Curve
from jaxsaxs.errors import InputError
from jaxsaxs.parallel import Progress, no_progress
from jaxsaxs.reweighting.evidence import most_probable_cell, scan_at_best_theta, typical_theta
from jaxsaxs.reweighting.grid import SolventGrid
from jaxsaxs.reweighting.noise import Noise, estimate_noise
from jaxsaxs.reweighting.scan import Cell, SolventScan, scan_grid
from jaxsaxs.reweighting.target import check_theta
from jaxsaxs.scattering.partials import Solvent
from jaxsaxs.scattering.profiles import Profiles


class Selection(NamedTuple):
    scan: SolventScan  # at the chosen θ
    cell: Cell
    noise: Noise


def check_rules(theta: float | str, select: str) -> None:
    if isinstance(theta, str) and theta != "auto":
        raise InputError(f"theta must be a number or auto, not {theta!r}.")
    if not isinstance(theta, str):
        check_theta(theta)
    if select not in ("auto", "gamma"):
        raise InputError(f"There is no rule {select!r} for the solvent. Use auto or gamma.")


def select_fit(
    profiles: Profiles,
    curve: Curve,
    consensus: Solvent,
    *,
    theta: float | Literal["auto"] = "auto",
    select: Literal["auto", "gamma"] = "auto",
    progress: Progress = no_progress,
    **grid_options: Any,
) -> Selection:
    """Scan and choose. `grid_options` are those of `scan_solvent`."""
    check_rules(theta, select)
    noise = estimate_noise(profiles, curve, consensus)
    if theta == "auto":
        grid = SolventGrid(profiles, curve, theta=typical_theta(noise), **grid_options)
        scan = scan_at_best_theta(grid, noise, consensus, progress)
    else:
        scan = scan_grid(SolventGrid(profiles, curve, theta=theta, **grid_options), theta, progress)
    cell = scan.lowest_gamma() if select == "gamma" else most_probable_cell(scan, noise, consensus)
    return Selection(scan, cell, noise)
