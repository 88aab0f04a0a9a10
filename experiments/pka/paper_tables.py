"""The paper's Tables 1 to 5, each over many synthetic sets, with Figures 1 and 2."""

import itertools
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from experiments.pka.common import COLOURS, panels, save, synthetic
from experiments.reference_data import print_row
from jaxsaxs import pka

PERFECT = 0.005  # an RMSD that the paper would print as 0.00


def null_models(config: dict[str, Any], out: Path) -> None:
    print_row("Set", "Paper", "Null RMSD", f"95% of sets of {config['sample']}")
    for name, paper in config["paper"].items():
        squares = pka.simulate(name, config["values"]).shifts.reshape(-1, config["sample"]) ** 2
        low, high = np.percentile(np.sqrt(squares.mean(axis=1)), [2.5, 97.5])
        print_row(name, paper, float(np.sqrt(squares.mean())), f"{low:.2f} to {high:.2f}")


def _walk_ends(fits: pka.AllFits, steps: int, seeds: range) -> list[pka.Choice]:
    options = {"method": "monte-carlo", "criterion": "rmsd", "steps": steps}
    return [pka.select(fits, **options, seed=seed) for seed in seeds]


def monte_carlo(config: dict[str, Any], out: Path) -> None:
    print_row("Values", "Steps", "Median RMSD", "RMSD 0.00", "Exactly Eq. 1", "Realism at 0.00")
    title, walks = "Ends of Monte Carlo searches on synthetic values", config["walks"]
    both = panels(len(config["values"]), title, sharey=True, sharex=True)
    for values, axes in zip(config["values"], both, strict=True):
        sets = [synthetic("default", values, seed=seed)[:2] for seed in range(config["sets"])]
        all_fits = list(itertools.starmap(pka.fit_all, sets))
        for steps, colour in zip(config["steps"], COLOURS[::3], strict=False):
            ends = [
                (fits.rmsd[pka.index_of(model)], 100 * pka.realism(bits), model == pka.TRUE_MODEL)
                for at, fits in enumerate(all_fits)
                for model, bits, _ in _walk_ends(fits, steps, range(at * walks, (at + 1) * walks))
            ]
            rmsd, realism, is_exact = np.transpose(ends)
            perfect = realism[rmsd < PERFECT]
            shares = (f"{share:.1%}" for share in (len(perfect) / len(ends), is_exact.mean()))
            span = f"{perfect.min():.0f} to {perfect.max():.0f}%"
            print_row(values, steps, f"{np.median(rmsd):.2f}", *shares, span)
            axes.plot(realism, rmsd, ".", color=colour, alpha=0.5, label=f"{steps} steps")
        axes.set(title=f"{values} values", xlabel="Realism (% of bits)")
    both[0].set_ylabel("RMSD")
    save(both[-1], out / "figure1_realism.png")


def greedy(config: dict[str, Any], out: Path) -> None:
    print_row("Set", "Values", "Null", "Training", "Test", "Exactly Eq. 1", "Commonest model")
    test = synthetic("default", config["test_values"], seed=config["seeds"])[:2]
    for name, values in itertools.product(config["sets"], config["values"]):
        found = [
            pka.search(*synthetic(name, values, seed=seed), method="greedy", criterion="rmsd")
            for seed in range(config["seeds"])
        ]
        medians = np.median([(x.rmsd_null, x.rmsd, x.rmsd_on(*test)) for x in found], axis=0)
        counts = Counter(x.model for x in found)
        ((commonest, count),) = counts.most_common(1)
        example = next(x for x in found if x.model == commonest)
        equation = f"{commonest.equation(example.coefficients)} ({count})"
        print_row(name, values, *(f"{x:.2f}" for x in medians), counts[pka.TRUE_MODEL], equation)
    count_alone = pka.Model([pka.Term("near", 1, 0, 0)])
    rmsd = pka.fit(count_alone, *synthetic("B", max(config["values"]))[:2]).rmsd
    print(f"Set B with {count_alone.names[0]} alone: RMSD {rmsd:.2f}")


def noise(config: dict[str, Any], out: Path) -> None:
    print_row(
        *("pKa noise", "Distance noise", "Eq. 1", "Lowest", "Models below Eq. 1"),
        *("Walks' ends", "Their RMSD_path", "With a barrier", "Eq. 6", "Its RMSD_path"),
    )
    axes = panels(1, "All models, on synthetic values with noise")
    for (pka_noise, distance_noise), colour in zip(config["noises"], COLOURS, strict=True):
        levels = {"noise": pka_noise, "distance_noise": distance_noise}
        fits = pka.fit_all(*synthetic("default", config["values"], **levels)[:2])
        ends = _walk_ends(fits, config["steps"], range(config["walks"]))
        rmsd = np.array([fits.rmsd[pka.index_of(end.model)] for end in ends])
        paths = np.array([pka.rmsd_path(fits, end.bits) for end in ends])
        models = pka.TRUE_MODEL, pka.decode(config["eq6"])
        true, eq6 = (fits.rmsd[pka.index_of(model)] for model in models)
        cells = [true, fits.rmsd.min(), int(np.sum(fits.rmsd < true - 1e-6))]
        cells += [np.median(rmsd), np.median(paths)]
        cells += [int(np.sum(paths > np.maximum(rmsd, true) + PERFECT))]
        cells += [eq6, pka.rmsd_path(fits, config["eq6"])]
        print_row(*levels.values(), *(x if isinstance(x, int) else f"{x:.3f}" for x in cells))
        label = f"{distance_noise} Å" if distance_noise else f"{pka_noise} pKa units"
        axes.plot(np.arange(len(fits.rmsd)) + 1, np.sort(fits.rmsd), color=colour, label=label)
    axes.set(xscale="log", xlabel="Rank of the model", ylabel="RMSD", ylim=(-0.05, 2.4))
    save(axes, out / "figure2_noise.png")
