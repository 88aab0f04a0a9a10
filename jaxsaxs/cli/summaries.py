"""The few lines that a command prints of its result."""

import numpy as np

from jaxsaxs.structures.composition import radius_of_gyration
from jaxsaxs.structures.ensemble import Ensemble
from jaxsaxs.workflows.demo import Demo
from jaxsaxs.workflows.profile import Intensities
from jaxsaxs.workflows.refinement import Refinement

_UNITS = {"A": "1/Å", "nm": "1/nm"}
_BASES = {"given": "as given", "header": "by its header", "Guinier Rg": "by its Guinier Rg"}


def _table(rows: dict[str, str]) -> str:
    return "\n".join(f"{name:<10}{text}" for name, text in rows.items())


def _ensemble_line(ensemble: Ensemble) -> str:
    composition, dropped = ensemble.composition, ensemble.topology.dropped
    return (
        f"{ensemble.n_conformers} conformer{'s' * (ensemble.n_conformers > 1)}, "
        f"{composition.n_residues} residues, {composition.n_atoms} heavy atoms"
    ) + "".join(f"; left out {count} atoms of {reason}" for reason, count in dropped.items())


def _model_line(model: str, radius_scale: float | None, contrast: float | None) -> str:
    if radius_scale is None:
        return model
    return f"{model}, radius scale {radius_scale:g}, contrast {contrast:g} e/nm³"


def refinement_summary(result: Refinement) -> str:
    curve, scan = result.curve, result.scan
    points = f"{len(curve.q)} points, q from {curve.q.min():.4f} to {curve.q.max():.3f} 1/Å"
    if origin := curve.origin:
        points += f" (the file is in {_UNITS[origin.q_unit]}, {_BASES[origin.q_unit_basis]})"
    model = _model_line(result.settings["model"], result.radius_scale, result.contrast)
    if scan.rg.size > 1:
        rule = "lowest γ" if result.settings["select"] == "gamma" else "highest evidence"
        model += f" ({rule}; {scan.fits.converged.sum()} of {scan.rg.size} cells converged)"
    return _table(
        {
            "Curve": points,
            "Ensemble": _ensemble_line(result.ensemble),
            "Model": model,
            "χ²": f"{result.chi2_prior:.3f} → {result.chi2:.3f}",
            "φ_eff": f"{result.phi_eff:.3f} at θ = {result.theta:.3g}",
            "Rg": f"{result.rg_prior:.1f} → {result.rg:.1f} Å",
        }
    )


def pool_summary(pool: Ensemble) -> str:
    rg = np.concatenate([radius_of_gyration(chunk, pool.composition) for chunk in pool.chunks()])
    sizes = f"{rg.mean():.1f} Å on average, from {rg.min():.1f} to {rg.max():.1f}"
    return _table({"Ensemble": _ensemble_line(pool), "Rg": sizes})


def demo_summary(demo: Demo) -> str:
    result, truth = demo.result, demo.true_solvent
    rows = [
        ("", "Truth", "Prior", "Refined"),
        ("Mean Rg, Å", f"{demo.true_rg:.1f}", f"{result.rg_prior:.1f}", f"{result.rg:.1f}"),
        ("χ²", "about 1", f"{result.chi2_prior:.2f}", f"{result.chi2:.2f}"),
        ("Radius scale", f"{truth.radius_scale:g}", "", f"{result.radius_scale:g}"),
        ("Contrast, e/nm³", f"{truth.contrast:g}", "", f"{result.contrast:g}"),
    ]
    return (
        "A synthetic curve was made from an expanded ensemble of a made-up protein.\n"
        f"A separate pool of {result.ensemble.n_conformers} conformers was refined against it "
        f"(θ = {result.theta:.3g}, φ_eff = {result.phi_eff:.2f}).\n\n"
    ) + "".join("{:<16}{:>9}{:>9}{:>9}\n".format(*row) for row in rows)


def intensities_summary(result: Intensities) -> str:
    return _table(
        {
            "Ensemble": _ensemble_line(result.ensemble),
            "Model": _model_line(result.model, result.radius_scale, result.contrast),
            "q": f"{len(result.q)} points from 0 to {result.q[-1]:g} 1/Å",
            "Rg": f"{result.rg.mean():.1f} Å on average",
        }
    )
