"""The time of all fits beside a loop of NumPy's least squares, and the command's peak memory."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from experiments.benchmarks.workloads import seconds
from experiments.pka.common import synthetic
from experiments.reference_data import print_row
from jaxsaxs import pka


def benchmark(config: dict[str, Any], out: Path) -> None:
    # First, since a child's peak starts from its parent's size.
    print_row("Values", "Seconds", "Peak GB")
    for values in config["memory_values"]:
        print_row(values, *_command_cost(values))

    features, shifts, _ = synthetic("default", config["values"], noise=0.2)
    first, *later = (
        seconds(lambda: pka.fit_all(features, shifts)) for _ in range(1 + config["repeats"])
    )
    scaled, theirs = features / np.linalg.norm(features, axis=0), []
    models = [row[row < len(pka.TERMS)] for row in pka.all_columns()]

    def loop() -> None:
        for columns in models:
            terms = scaled[:, columns]
            theirs.append(np.linalg.norm(shifts - terms @ np.linalg.lstsq(terms, shifts)[0]))

    peer, ours = seconds(loop), median(later)
    apart = np.abs(pka.fit_all(features, shifts).rmsd - theirs / np.sqrt(len(shifts))).max()
    print_row("First call, s", "Later, s", "lstsq, s", "Ratio", "Largest difference in RMSD")
    print_row(first, ours, peer, round(peer / ours), float(apart))


def _command_cost(values: int) -> tuple[float, float]:
    line = [sys.executable, "-m", "jaxsaxs", "pka", "search", "--values", str(values)]
    process, usage = subprocess.Popen(line, stdout=subprocess.DEVNULL), []
    elapsed = seconds(lambda: usage.extend(os.wait4(process.pid, 0)))
    if usage[1]:
        raise RuntimeError(f"pka search failed on {values} values")
    return elapsed, usage[2].ru_maxrss * 1024 / 1e9
