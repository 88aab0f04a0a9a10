"""Table 1 of Pesce and Lindorff-Larsen (2021), with its θ and its rule, from sequences.

A number on the command line passes over that many runs.
"""

import sys
import tempfile

import jaxsaxs as jx
from experiments.reference_data import config_of, curve_and_pool, print_row

if __name__ == "__main__":
    print_row("Protein", "Pool", "θ", "c", "δρ", "χ² prior", "χ²", "φ_eff", "Rg")
    for run in config_of(__file__)["run"][int(sys.argv[1]) if sys.argv[1:] else 0 :]:
        with tempfile.TemporaryDirectory() as folder:
            curve, pool = curve_and_pool(run["protein"], folder, **run["pool"])
            result = jx.refine(curve, pool, theta=run["theta"], select="gamma")
        print_row(
            *(run["protein"], run["pool"], run["theta"], f"{result.radius_scale:g}"),
            *(f"{result.contrast:g}", result.chi2_prior, result.chi2, result.phi_eff),
            f"{result.rg_prior:.1f} → {result.rg:.1f}",
        )
