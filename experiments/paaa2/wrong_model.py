"""What a forward model without solvent does to Rg, as the curve reaches further in q.

Beads end at q = 0.3, so the prior here is an all-atom pool with the two helices. On a fixed pool,
BE-SAXS gives the weights of BME at θ = 1, which are found directly.
"""

import tempfile
from pathlib import Path

import jaxsaxs as jx
from experiments.paaa2.reference import SOLVENT, helical_pool, reference_from
from experiments.reference_data import config_of, print_row

MODELS = {
    "foxs, as the data": (jx.FoxsModel, SOLVENT),
    "shell": (jx.ShellModel, jx.ShellModel.consensus._asdict()),
    "vacuum": (jx.VacuumModel, {}),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = config_of(__file__).get("reference")
        reference = reference_from(path and Path(path), Path(folder))
        truth = reference.ensemble.radii_of_gyration().mean()
        pool = helical_pool(Path(folder) / "pool", 10_000, seed=2)
        print(f"{reference.label}: Rg {truth:.2f} Å")
        print_row("Model", "q up to", "Error of Rg, % (χ²_SAXS)", "With the scale frozen")
        for name, (model, solvent) in MODELS.items():
            profiles = jx.compute_profiles(model(pool.composition, [0.5]), pool)
            for q_max in (0.3, 0.5):
                curve = reference.curve(q_max)
                intensity = profiles.intensity(curve.q, **solvent)
                fitted = jx.reweight(intensity, curve, theta=1.0, fit="scale")
                frozen = jx.reweight(fitted.prior.scale * intensity, curve, theta=1.0, fit="none")
                errors = (100 * (x.weights @ profiles.rg / truth - 1) for x in (fitted, frozen))
                cells = zip((fitted, frozen), errors, strict=True)
                print_row(name, q_max, *(f"{x:+.1f} ({fit.chi2:.2g})" for fit, x in cells))
