"""The solvent parameters of lowest γ = ln(χ²/φ_eff), by gradient descent and on the grid."""

import tempfile

import jax
import numpy as np
from scipy.optimize import minimize

import jaxsaxs as jx
from experiments.reference_data import config_of, curve_and_pool, print_row

UNITS = np.array([0.05, 20.0])  # so that a step in either parameter matters about as much


def run(name: str, conformers: int, theta: float) -> dict[str, tuple[float, float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        curve, pool = curve_and_pool(name, folder, conformers=conformers)
        profiles = jx.compute_profiles(jx.ShellModel(pool.composition, curve.q), pool)

    @jax.jit
    @jax.value_and_grad
    def gamma(place: jax.Array) -> jax.Array:
        radius_scale, contrast = place * UNITS
        intensity = profiles.intensity(curve.q, radius_scale=radius_scale, contrast=contrast)
        return jx.reweight(intensity, curve, theta=theta).gamma

    scan = jx.scan_solvent(profiles, curve, theta=theta)
    row, column = cell = scan.lowest_gamma()
    found = {"grid": (scan.radius_scales[row], scan.contrasts[column], scan.fit_at(cell).gamma)}
    start = np.array(jx.ShellModel.consensus) / UNITS
    limits = np.array([scan.radius_scales[[0, -1]], scan.contrasts[[0, -1]]]) / UNITS[:, None]
    with jax.enable_x64(True):
        best = minimize(gamma, start, jac=True, method="L-BFGS-B", bounds=limits)
    found["descent"] = (*best.x * UNITS, best.fun)

    print_row("Search", "Solves", "Radius scale", "Contrast", "γ")
    for (search, values), solves in zip(found.items(), (scan.rg.size, best.nfev), strict=True):
        print_row(search, solves, *(f"{value:.4f}" for value in values))
    return found


if __name__ == "__main__":
    run(**config_of(__file__))
