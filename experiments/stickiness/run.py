"""The stickiness λ of each amino acid in CALVADOS 2, fitted to SAXS curves.

A pool from the old λ stands for any λ nearby, with Boltzmann factors as its prior weights.
New pools then show whether the gain is real.
"""

import tempfile
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

import jaxsaxs as jx
from experiments.reference_data import DATA, config_of, print_row

LETTERS = "ACDEFGHIKLMNPQRSTVWY"


def shifted(prior: jx.Calvados, shifts: Any) -> jx.Calvados:
    places = np.array([LETTERS.index(letter) for letter in prior.sequence])
    return eqx.tree_at(lambda p: p.stickiness, prior, prior.stickiness + shifts[places])


class Protein(eqx.Module):
    prior: jx.Calvados
    curve: jx.Curve
    intensity: np.ndarray
    slopes: np.ndarray  # of each conformer's energy in kT, which is linear in each λ

    def __init__(self, name: str, prior: jx.Calvados, conformers: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            pool = jx.simulate(prior, folder, conformers=conformers)
            curve = jx.read_curve(DATA / f"curves/{name}.dat", expected_rg=pool.rough_rg())
            positions = pool.positions
        self.prior, self.curve = prior, curve.between(0, 0.3)
        profiles = jx.compute_profiles(jx.ShellModel(pool.composition, [0.3]), positions)
        self.intensity = profiles.intensity(self.curve.q, **jx.ShellModel.consensus._asdict())
        slope = jax.grad(lambda shifts, beads: shifted(prior, shifts).energy(beads.T))
        self.slopes = np.array(
            jx.map_conformers(lambda x: slope(jnp.zeros(20), x), positions), float
        )

    def chi2(self, shifts: np.ndarray) -> float:
        mean = softmax(-self.slopes @ shifts) @ self.intensity
        return float(jx.fit_curve(mean, self.curve).chi2)


@jax.jit
@jax.value_and_grad
def misfit(shifts: jax.Array, pool: Protein, theta: float) -> jax.Array:
    weights = jax.nn.softmax(-pool.slopes @ shifts)
    return jx.reweight(pool.intensity, pool.curve, theta=theta, prior_weights=weights).objective


def run(proteins: dict[str, dict], conformers: int, theta: float, spread: float) -> dict[str, list]:
    pools = {}
    for name, conditions in proteins.items():
        sequence = jx.read_sequence(DATA / f"curves/{name}.fasta")
        pools[name] = Protein(name, jx.make_prior("calvados2", sequence, **conditions), conformers)

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        values, slopes = zip(*(misfit(spread * z, x, theta) for x in pools.values()), strict=True)
        return sum(values) + z @ z / 2, spread * sum(slopes) + z

    with jax.enable_x64(True):
        shifts = spread * minimize(loss, np.zeros(20), jac=True, method="L-BFGS-B", tol=1e-6).x

    print("Changes of λ:", *(f"{x} {y:+.3f}" for x, y in zip(LETTERS, shifts, strict=True)))
    print_row("Protein", "χ² before", "foreseen", "in a new pool")
    found = {}
    for name, old in pools.items():
        new = Protein(name, shifted(old.prior, shifts), conformers)
        found[name] = [old.chi2(0 * shifts), old.chi2(shifts), new.chi2(0 * shifts)]
        print_row(name, *found[name])
    return found


if __name__ == "__main__":
    run(**config_of(__file__))
