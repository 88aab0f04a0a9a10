"""Fit twelve measured curves from their sequences, and calibrate the consensus solvent on them."""

import tempfile

import numpy as np
from scipy.interpolate import make_lsq_spline

import jaxsaxs as jx
from experiments.reference_data import config_of, curve_and_pool, print_row

INNER_KNOTS = 20


def noise_floor(curve: jx.Curve) -> float:
    """χ² of a cubic spline over its degrees of freedom. Its knots are at quantiles of q."""
    q = np.asarray(curve.q)
    knots = np.pad(np.quantile(q, np.linspace(0, 1, INNER_KNOTS + 2)), 3, mode="edge")
    spline = make_lsq_spline(q, curve.intensity, knots, w=1 / curve.sigma)
    return float(
        np.sum(((spline(q) - curve.intensity) / curve.sigma) ** 2) / (len(q) - len(spline.c))
    )


def main() -> None:
    scans = {}
    print_row(
        "Protein", "Floor", "χ² prior", "χ²", "χ²/floor", "θ", "φ_eff", "Rg", "c, δρ", "Flagged"
    )
    for name, options in config_of(__file__).items():
        with tempfile.TemporaryDirectory() as folder:
            curve, pool = curve_and_pool(name, folder, **options)
            result = jx.refine(curve, pool)
        floor = noise_floor(result.curve)
        print_row(
            *(name, floor, result.chi2_prior, result.chi2, f"{result.chi2 / floor:.2f}"),
            *(result.theta, f"{result.phi_eff:.2f}", f"{result.rg_prior:.1f} → {result.rg:.1f}"),
            f"{result.radius_scale:g}, {result.contrast:g}",
            "yes" if any("cannot describe" in note for note in result.warnings) else "",
        )
        # The same trust in every prior, so that the maps of γ can be compared.
        theta = 80 * result.noise.level
        scans[name] = jx.scan_solvent(result.profiles, result.curve, theta=theta)

    print("\nConsensus of all:", jx.consensus_solvent(list(scans.values())), "\n")
    print_row("Left out", "Consensus of the rest", "Own best", "Rise in γ", "Change in Rg")
    for name, scan in scans.items():
        rest = jx.consensus_solvent([other for other in scans.values() if other is not scan])
        cell = list(scan.radius_scales).index(rest[0]), list(scan.contrasts).index(rest[1])
        own = scan.lowest_gamma()
        print_row(
            *(name, f"{rest[0]:g}, {rest[1]:g}"),
            f"{scan.radius_scales[own[0]]:g}, {scan.contrasts[own[1]]:g}",
            f"{scan.fits.gamma[cell] - scan.fits.gamma[own]:.2f}",
            f"{scan.rg[cell] - scan.rg[own]:+.1f}",
        )


if __name__ == "__main__":
    main()
