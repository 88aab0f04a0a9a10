"""Figures of a result."""

from matplotlib.figure import Figure

from jaxsaxs.workflows.refinement import Refinement

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
_DATA, _PRIOR, _REFINED = "0.6", "#E69F00", "#0072B2"


def plot_fit(result: Refinement) -> Figure:
    """The curve with the fits before and after reweighting, above their residuals."""
    curve, fit = result.curve, result.fit
    figure = Figure(figsize=(6.4, 5.2))
    top, bottom = figure.subplots(
        2,
        sharex=True,
        height_ratios=(3, 1.2),
        gridspec_kw={"left": 0.13, "right": 0.97, "bottom": 0.1, "top": 0.97, "hspace": 0.06},
    )
    top.vlines(
        curve.q, curve.intensity - curve.sigma, curve.intensity + curve.sigma, color="0.87", lw=0.6
    )
    top.plot(
        curve.q,
        curve.intensity,
        ".",
        color=_DATA,
        ms=2.5,
        label="Synthetic data" if curve.synthetic else "Data",
    )
    for name, colour, style, one in (
        ("Prior", _PRIOR, "--", fit.prior),
        ("Refined", _REFINED, "-", fit.refined),
    ):
        label = f"{name}, χ² = {one.chi2:.3f}"
        top.plot(curve.q, one.intensity, style, color=colour, lw=1.5, label=label)
        residuals = (curve.intensity - one.intensity) / curve.sigma
        bottom.plot(curve.q, residuals, ".", color=colour, ms=2.5)

    # Noise near zero would stretch a logarithmic axis over many empty decades.
    positive = fit.refined.intensity[fit.refined.intensity > 0]
    if positive.size:
        top.set_yscale("log")
        top.set_ylim(max(positive.min(), positive.max() / 1e5) / 5, positive.max() * 2)
    top.set_ylabel("I(q)")
    top.legend(frameon=False, loc="upper right", markerscale=2)
    bottom.axhline(0, color="black", lw=0.8)
    bottom.set(xlabel="q (1/Å)", ylabel="(I − fit)/σ", xlim=(0, None))
    return figure
