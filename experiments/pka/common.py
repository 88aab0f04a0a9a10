"""What the parts of the pKa study share."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsaxs import pka

COLOURS = ("#D55E00", "#E69F00", "#009E73", "#0072B2", "#CC79A7", "0.35")


def synthetic(name: str, values: int, **options: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """Features, shifts and proteins."""
    made = pka.simulate(name, values, **options)
    return pka.features(made.surroundings), made.shifts, made.proteins


def panels(count: int, title: str, **shared: bool) -> Any:
    figure = Figure(figsize=(1.6 + 2.9 * count, 3.5), layout="constrained")
    figure.suptitle(title, fontsize="medium")
    return figure.subplots(1, count, **shared)


def save(axes: Any, path: Path) -> None:
    """`axes` is the panel that gets the legend."""
    axes.legend(frameon=False, fontsize="small")
    axes.figure.savefig(path, dpi=110)
