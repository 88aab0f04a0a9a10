"""The cost of a gradient with its value, against that of the value alone."""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxsaxs as jx
from experiments.benchmarks.workloads import curve_path, repeated, report, seconds


def compare(name: str, function: Callable[[Any], jax.Array], at: np.ndarray, repeats: int) -> None:
    both = [jax.jit(f).lower(at).compile() for f in (function, jax.value_and_grad(function))]
    turns = [
        [seconds(lambda f=f: jax.block_until_ready(f(at))) for f in both] for _ in range(repeats)
    ]
    value, slope = (1e3 * median(times) for times in zip(*turns, strict=True))
    megabytes = both[1].memory_analysis().temp_size_in_bytes / 1e6
    measured = f"{slope:.1f} ms against {value:.1f} ms: {slope / value:.1f}×, in {megabytes:.0f} MB"
    report(f"Gradient of {name}", measured, "4×", slope <= 4 * value)


def gradients(config: dict[str, Any], scratch: Path) -> None:
    repeats = config["repeats"]
    for protein in config["proteins"]:
        pool = repeated(protein, 2000)
        for kind in (jx.ShellModel, jx.FoxsModel, jx.VacuumModel):
            model = kind(pool.composition, np.linspace(0, 0.5, 101))

            def profile(x: jax.Array, model: jx.ShellModel = model) -> jax.Array:
                return jnp.log(model(x).intensity(1.02, 10.0)).sum()

            compare(
                f"a {protein} profile, {kind.__name__}", profile, next(pool.chunks())[0], repeats
            )

    pool = repeated(protein := config["proteins"][0], 2000)
    curve = jx.read_curve(curve_path(protein), expected_rg=pool.rough_rg())
    model = jx.ShellModel(pool.composition, curve.q)
    profiles = jx.compute_profiles(model, pool)

    def from_profiles(intensity: jax.Array) -> jax.Array:
        return jx.reweight(intensity, curve, theta=80.0).weights @ profiles.rg[: len(intensity)]

    def from_positions(positions: jax.Array) -> jax.Array:
        return from_profiles(jx.map_conformers(model, positions).intensity(1.02, 10.0))

    with jax.enable_x64(True):
        intensity = profiles.intensity(curve.q, radius_scale=1.02, contrast=10.0)
        compare(f"a refined Rg, from 2,000 {protein} profiles", from_profiles, intensity, repeats)
        positions = pool.positions[:100].astype(float)
        compare(f"a refined Rg, from 100 {protein} conformers", from_positions, positions, repeats)
