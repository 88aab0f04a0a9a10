"""The mean Rg of generated pools over 2.54 N^0.522 Å, the law of Bernadó and Blackledge (2009)."""

import numpy as np

import jaxsaxs as jx
from experiments.reference_data import DATA, config_of, print_row


def mean_rg(sequence: str, attraction: float, conformers: int) -> float:
    chain = jx.Chain(sequence)
    runs = jx.CoilSampler(chain, attraction=attraction).draw(conformers)
    positions = np.concatenate([run.positions for run in runs])
    return float(jx.radius_of_gyration(positions, chain.composition).mean())


if __name__ == "__main__":
    config, rng = config_of(__file__), np.random.default_rng(0)
    letters = "".join(jx.read_sequence(DATA / f"curves/{n}.fasta") for n in config["composition"])
    print_row("Residues", *(f"{attraction} kT" for attraction in config["attractions"]))
    for length in config["lengths"]:
        sequences = ["".join(rng.choice(list(letters), length)) for _ in range(config["sequences"])]
        means = (
            np.mean([mean_rg(sequence, attraction, config["conformers"]) for sequence in sequences])
            for attraction in config["attractions"]
        )
        print_row(length, *(f"{mean / (2.54 * length**0.522):.2f}" for mean in means))
