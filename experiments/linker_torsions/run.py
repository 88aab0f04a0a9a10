"""One structure of rigid domains, whose flexible residues' φ and ψ are refined against a curve."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxsaxs as jx
from experiments.reference_data import DATA, config_of, print_row

CLOSEST, CLASH_WIDTH, TURN_WIDTH = 3.0, 0.2, 0.3  # Å, Å and radians


def run(name: str, rigid: str, q_max: float, steps: int, seed: int) -> list[list[float]]:
    sequence = jx.read_sequence(DATA / f"curves/{name}.fasta")
    chain = jx.Chain(sequence, jx.read_domains(DATA / f"curves/{name}.pdb", sequence, rigid))
    first = next(jx.CoilSampler(chain, seed=seed).draw(1))
    rg = jx.radius_of_gyration(first.positions[0], chain.composition)
    curve = jx.read_curve(DATA / f"curves/{name}.dat", expected_rg=rg).between(0, q_max)
    model = jx.ShellModel(chain.composition, curve.q)
    is_apart = np.subtract.outer(chain.residue_of, chain.residue_of) > 1

    def loss(turns: jax.Array) -> tuple[jax.Array, tuple[jax.Array, ...]]:
        # Within a domain, the torsions have no effect.
        positions = chain(jnp.asarray(first.torsions[0]).at[:, :2].add(turns))
        chi2 = jx.fit_curve(model(positions).intensity(*model.consensus), curve).chi2
        distances = jnp.sqrt(jnp.sum((positions[:, None] - positions[None]) ** 2, axis=-1) + 1e-9)
        overlaps = is_apart * jax.nn.relu(CLOSEST - distances)
        restraints = jnp.sum((overlaps / CLASH_WIDTH) ** 2) + jnp.sum((turns / TURN_WIDTH) ** 2)
        rg = jx.radius_of_gyration(positions, chain.composition)
        facts = chi2, rg, overlaps.max(), jnp.degrees(jnp.abs(turns).max())
        return (len(curve.q) * chi2 + restraints) / 2, facts

    optimizer, history = optax.adam(optax.cosine_decay_schedule(0.02, steps)), []
    slope_of = jax.jit(jax.grad(loss, has_aux=True))
    with jax.enable_x64(True):
        turns = jnp.zeros((len(sequence), 2))
        state = optimizer.init(turns)
        for _ in range(steps + 1):
            slope, facts = slope_of(turns)
            update, state = optimizer.update(slope, state)
            turns += update
            history.append(list(map(float, facts)))

    print_row("", "χ²", "Rg, Å", "Deepest overlap, Å", "Largest turn, °")
    print_row("Start", *history[0])
    print_row("End", *history[-1])
    return history


if __name__ == "__main__":
    run(**config_of(__file__))
