"""What a model's size does to its RMSD and its realism, and when each criterion finds Eq. 1."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from experiments.pka.common import COLOURS, panels, save, synthetic
from experiments.reference_data import print_row
from jaxsaxs import pka


def sizes(config: dict[str, Any], out: Path) -> None:
    """Realism is that of each model's most favourable spelling."""
    fits = pka.fit_all(*synthetic("default", config["values"], noise=config["noise"])[:2])
    print_row("Coefficients", "Lowest RMSD", "Its realism", "Missing terms", "Extra terms")
    rows = []
    for size in np.unique(fits.rank):
        best = int(np.argmin(np.where(fits.rank == size, fits.rmsd, np.inf)))
        model = pka.model_at(best)
        rows.append((size, fits.rmsd[best], 100 * pka.realism(pka.encode(model))))
        _, missing, extra = pka.recovery(model)
        cells = f"{fits.rmsd[best]:.4f}", f"{rows[-1][2]:.0f}%"
        print_row(size, *cells, len(missing.terms), len(extra.terms))
    counts, *curves = np.transpose(rows)
    both = panels(
        2, f"The best model of each size, on synthetic values with noise {config['noise']}"
    )
    for axes, curve, label in zip(both, curves, ("RMSD", "Realism (% of bits)"), strict=True):
        axes.plot(counts, curve, "o-", color=COLOURS[3])
        axes.axvline(len(pka.TRUE_MODEL.terms), color="0.6", ls=":", label="The size of Eq. 1")
        axes.set(xlabel="Coefficients", ylabel=label, xticks=counts[::2])
    save(both[0], out / "sizes.png")


def recovery(config: dict[str, Any], out: Path) -> None:
    counts, noises, criteria = config["values"], config["noises"], config["criteria"]
    found = np.zeros((len(criteria), len(noises), len(counts)), int)
    for (row, noise), (column, values) in itertools.product(enumerate(noises), enumerate(counts)):
        for seed in range(config["seeds"]):
            fits = pka.fit_all(*synthetic("default", values, noise=noise, seed=seed))
            chosen = (pka.select(fits, criterion=criterion).model for criterion in criteria)
            found[:, row, column] += [model == pka.TRUE_MODEL for model in chosen]
    print_row("Criterion", "Noise", *counts)
    row_of = panels(len(criteria), "Synthetic sets in which a search returns Eq. 1", sharey=True)
    for criterion, table, axes in zip(criteria, found, row_of, strict=True):
        for noise, cells, colour in zip(noises, table, COLOURS[1:], strict=False):
            print_row(criterion, noise, *cells)
            shares = 100 * cells / config["seeds"]
            axes.plot(counts, shares, "o-", color=colour, label=f"Noise {noise}")
        axes.set(title=criterion, xscale="log", xlabel="Values", ylim=(-4, 104))
    row_of[0].set_ylabel("%")
    save(row_of[0], out / "recovery.png")


def f_curve(config: dict[str, Any], out: Path) -> None:
    rmsd, values = config["rmsd"], config["values"]
    counts = np.arange(2, config["most_coefficients"] + 1)
    axes = panels(1, f"To beat one coefficient at RMSD {rmsd:.2f}, on {values} values")
    print_row("Level", "The fall in RMSD that 10 coefficients need")
    for level, colour in zip((0.05, 0.01), COLOURS[::3], strict=True):
        needed = pka.required_rmsd(rmsd, 1, counts, values, level=level)
        axes.plot(counts, needed, color=colour, label=f"At the {level:.0%} level")
        print_row(level, float(rmsd - needed[counts == 10][0]))
    axes.set(xlabel="Coefficients", ylabel="RMSD needed")
    save(axes, out / "figure4_f_test.png")
