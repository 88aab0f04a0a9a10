"""The test of Antonov et al. (2016): python -m experiments.paaa2.run FOLDER [CONFIG].

A run that is stopped goes on from its checkpoint in FOLDER.
"""

import dataclasses
import sys
import time
import tomllib
from pathlib import Path

import numpy as np

import jaxsaxs as jx
from experiments.paaa2.figures import draw_aligned, draw_distributions, shape_ratio
from experiments.paaa2.reference import HELICES, SEQUENCE, reference_from
from experiments.reference_data import config_of, print_row
from jaxsaxs.cli.summaries import iteration_line


def infer_in_time(core_minutes: float, em: jx.EM, **options: object) -> jx.Inference:
    """One more iteration at a time, for as long as another fits."""
    deadline, count = time.process_time() + 60 * core_minutes, 0
    while True:
        start, wanted = time.process_time(), count + 1
        try:
            result = jx.infer(**options, em=dataclasses.replace(em, max_iterations=wanted))
        except jx.ConvergenceError as error:
            if not (result := error.result):
                raise
        for number, iteration in list(enumerate(result.history))[count:]:
            print(iteration_line(number, iteration), flush=True)
        count = len(result.history)
        is_over = count < wanted or count >= em.max_iterations
        if is_over or 2 * time.process_time() - start > deadline:
            return result


def main(folder: Path, config: dict) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = config.get("reference")
    reference = reference_from(path and Path(path), folder)
    reference.write_first(structure := folder / "first_conformer.pdb")
    domains = {"structure": structure, "rigid": HELICES} if config["hold_helices"] else {}
    start = time.process_time()
    result = infer_in_time(
        config.get("core_minutes", np.inf),
        jx.EM(**config["em"]),
        curve=reference.curve(config["q_max"]),
        prior=jx.make_prior(
            config["prior"], SEQUENCE, temperature=config["temperature"], **domains
        ),
        model=config["model"],
        theta=1.0,
        fit="scale",
        checkpoint=folder / "checkpoint.npz",
    )
    print(f"\n{result.checks[0].finding} {(time.process_time() - start) / 60:.1f} core-minutes.\n")
    jx.write_result(result, folder / "result", overwrite=True)
    jx.save_figures(result, folder, names=["convergence", "fit"], format="png", overwrite=True)

    both, count = result.comparison, len(result.weights)
    names = reference.label, "Prior", "Inferred"
    sizes = reference.ensemble.radii_of_gyration(), both.rg[count:], both.rg[:count]
    backbones = both.profiles.traces.positions
    traces = dict(zip(names, (reference.alphas, backbones[count:], backbones[:count]), strict=True))
    ratios = {name: shape_ratio(own) for name, own in traces.items()}
    draw_distributions(dict(zip(names, sizes, strict=True)), "Rg (Å)", folder / "rg.png")
    draw_distributions(ratios, r"$K_\mathrm{sh}$", folder / "k_sh.png")
    draw_aligned(traces, folder / "aligned.png")
    print_row("Ensemble", "χ²_SAXS", "Rg", "K_sh")
    for name, chi2, rg in zip(names, ("", result.chi2_prior, result.chi2), sizes, strict=True):
        spreads = (f"{x.mean():.2f} ± {x.std():.2f}" for x in (rg, ratios[name]))
        print_row(name, chi2, *spreads)


if __name__ == "__main__":
    changes = tomllib.loads(Path(sys.argv[2]).read_text()) if len(sys.argv) > 2 else {}
    main(Path(sys.argv[1]), config_of(__file__) | changes)
