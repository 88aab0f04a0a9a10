"""A forward model with a hydration contrast for each class of residue.

The contrasts are learned on all proteins but one, and judged on that one beside a single contrast.
"""

import dataclasses
import tempfile
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

import jaxsaxs as jx
from experiments.reference_data import config_of, curve_and_pool, print_row

CLASSES = (
    "ASP GLU",
    "LYS ARG",
    "GLY SER THR ASN GLN HIS",
    "ALA CYS ILE LEU MET PHE PRO TRP TYR VAL",
)
RADIUS_SCALE, CONTRAST = jx.ShellModel.consensus


def class_partials(pool: jx.Ensemble, q: np.ndarray) -> jax.Array:
    """P[conformer, a, b, q], such that I = Σ c_a c_b P_ab for c = (1, each class's contrast)."""
    shell, n_atoms = jx.ShellModel(pool.composition, q), pool.composition.n_atoms
    class_of = jnp.array([[x.residue in c for c in CLASSES].index(True) for x in pool.labels])
    *molecule, layer = shell.net_amplitudes(RADIUS_SCALE, contrast=1.0)
    amplitudes = np.zeros((1 + len(CLASSES), len(molecule) + len(CLASSES), len(q)))
    amplitudes[0, : len(molecule)] = molecule
    amplitudes[1:, len(molecule) :] = np.eye(len(CLASSES))[:, :, None] * layer

    def model(positions: jax.Array) -> jax.Array:
        sites = shell.sites(positions)
        atoms, water = sites.positions[:n_atoms], sites.positions[n_atoms:]
        nearest = jnp.argmin(jnp.sum((water[:, None] - atoms[None]) ** 2, axis=-1), axis=1)
        kinds = sites.kinds.at[n_atoms:].add(class_of[nearest])
        sums = dataclasses.replace(sites, kinds=kinds, n_kinds=amplitudes.shape[1]).debye_sums(q)
        return jnp.einsum("aiq,ijq,bjq->abq", amplitudes, sums, amplitudes, precision="highest")

    return jx.map_conformers(model, pool.positions)


def misfit_of(name: str, conformers: int, theta: float) -> Callable:
    """The protein's objective after reweighting, and its gradient, for the four contrasts."""
    with tempfile.TemporaryDirectory() as folder:
        curve, pool = curve_and_pool(name, folder, conformers=conformers)
        curve = curve.between(0, 0.5)
        partials = class_partials(pool, curve.q)

    @jax.jit
    @jax.value_and_grad
    def misfit(contrasts: jax.Array, partials: jax.Array) -> jax.Array:
        c = jnp.append(1, contrasts)
        return jx.reweight(jnp.einsum("a,b,nabq->nq", c, c, partials), curve, theta=theta).objective

    return lambda contrasts: misfit(contrasts, partials)


def learn(misfits: list[Callable], directions: np.ndarray, spread: float) -> np.ndarray:
    """The best contrasts that differ from the consensus along the rows of `directions`."""

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        contrasts = CONTRAST + spread * z @ directions
        values, slopes = zip(*(misfit(contrasts) for misfit in misfits), strict=True)
        return sum(values) + z @ z / 2, spread * directions @ sum(slopes) + z

    best = minimize(loss, np.zeros(len(directions)), jac=True, method="L-BFGS-B", tol=1e-6)
    return CONTRAST + spread * best.x @ directions


def run(names: list[str], conformers: int, theta: float, spread: float) -> dict[str, list]:
    misfits, found = {name: misfit_of(name, conformers, theta) for name in names}, {}
    print_row("Left out", "One contrast", "L", "Acidic", "Basic", "Polar", "Apolar", "L")
    with jax.enable_x64(True):
        for name, left_out in misfits.items():
            others = [misfit for misfit in misfits.values() if misfit is not left_out]
            one, four = (learn(others, axes, spread) for axes in (np.ones((1, 4)), np.eye(4)))
            found[name] = [one[0], left_out(one)[0], *four, left_out(four)[0]]
            print_row(name, *(f"{value:.1f}" for value in found[name]))
    return found


if __name__ == "__main__":
    run(**config_of(__file__))
