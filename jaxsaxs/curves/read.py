"""Read a measured curve: three columns of q, intensity and error."""

import os
import re
from pathlib import Path

import numpy as np

from jaxsaxs.curves.curve import Curve, CurveOrigin
from jaxsaxs.curves.q_unit import ANGSTROMS_IN, QUnit, decays_like, stated_unit
from jaxsaxs.curves.text_table import Table, read_table
from jaxsaxs.errors import InputError

MAX_POINTS = 20_000
_NEUTRONS = re.compile(r"(?<![A-Za-z])(?:SANS|[Nn]eutrons?)(?![a-z])")
_ERROR_TITLE = re.compile(r"err|sig|std|σ|^sd$|^di\b", re.IGNORECASE)
_MODEL_TITLE = re.compile(r"fit|calc|model|theo", re.IGNORECASE)


def read_curve(
    file: str | os.PathLike[str], *, q_unit: QUnit | None = None, expected_rg: float | None = None
) -> Curve:
    """Read a text table of q, I and σ, and convert q to 1/Å.

    The unit is `q_unit` ("A" or "nm"), else the one in the header, else the one under which the
    curve's Guinier Rg is near `expected_rg`, in Å. If it stays unclear, that is an `InputError`.
    Rows with NaN, or with an error that is not positive, are dropped and counted.
    """
    path = Path(file)
    if q_unit is not None and q_unit not in ANGSTROMS_IN:
        raise InputError(f'The q unit must be "A" or "nm", not {q_unit!r}.')
    table = read_table(path)
    _check_layout(table, path)
    usable = np.isfinite(table.values).all(axis=1) & (table.values[:, 2] > 0)
    if not usable.any():
        raise InputError(f"{path}: no row has finite values and an error above zero.")
    q, intensity, sigma = table.values[usable].T
    _check_values(q, intensity, sigma, np.array(table.line_numbers)[usable], path)

    order = np.argsort(q, kind="stable")
    in_unit = {
        unit: Curve(q[order] / factor, intensity[order], sigma[order])
        for unit, factor in ANGSTROMS_IN.items()
    }
    unit, basis = (q_unit, "given") if q_unit else _find_unit(in_unit, table, expected_rg, path)
    curve = in_unit[unit]
    origin = CurveOrigin(path, unit, basis, int(np.sum(~usable)))
    return Curve(curve.q, curve.intensity, curve.sigma, origin)


def _check_layout(table: Table, path: Path) -> None:
    n_rows, n_columns = table.values.shape
    if n_columns != 3:
        raise InputError(
            f"{path}, line {table.line_numbers[0]}: the table has {n_columns} columns. "
            "A curve needs exactly three: q, intensity and error."
        )
    if n_rows > MAX_POINTS:
        raise InputError(f"{path}: {n_rows:,} points, over the limit of {MAX_POINTS:,}. Rebin it.")
    if any(map(_NEUTRONS.search, table.header)):
        raise InputError(f"{path}: the header speaks of neutrons, and the models are for X-rays.")
    last_line = next((line for line in reversed(table.header) if line.strip()), "")
    titles = re.split(r"[\s,;]+", last_line.strip("# \t"))
    if len(titles) == 3 and not _ERROR_TITLE.search(titles[2]):
        is_titles = re.match(r"\W*[qs](?![a-z])", titles[0], re.IGNORECASE)
        if is_titles and (_ERROR_TITLE.search(titles[1]) or _MODEL_TITLE.search(titles[2])):
            raise InputError(
                f"{path}: the columns are titled {', '.join(titles)}. They must be q, intensity "
                "and error, in that order."
            )


def _check_values(
    q: np.ndarray, intensity: np.ndarray, sigma: np.ndarray, lines: np.ndarray, path: Path
) -> None:
    """Catch columns that are not what their places say."""
    if q.min() < 0:
        raise InputError(f"{path}, line {lines[q.argmin()]}: q, in the first column, is negative.")
    steps = np.diff(q) * np.sign(np.sum(np.sign(np.diff(q))) + 0.5)
    if (turns := np.flatnonzero(steps < 0)).size:
        raise InputError(
            f"{path}, line {lines[turns[0] + 1]}: q turns back here. The first column must be q, "
            "in order, and the file must hold one curve."
        )
    if len(q) > 2 and q.min() in (0, 1) and np.all(np.abs(steps) == 1):
        raise InputError(f"{path}: the first column counts rows. It must be q.")
    lowest = np.argsort(q)[: max(1, len(q) // 4)]
    if np.median(intensity[lowest] / sigma[lowest]) < 1.5:
        raise InputError(
            f"{path}: at low q the second column does not stand above the third. The columns must "
            "be q, intensity and error, on a linear scale."
        )


def _find_unit(
    in_unit: dict[QUnit, Curve], table: Table, expected_rg: float | None, path: Path
) -> tuple[QUnit, str]:
    stated = stated_unit(table.header)
    fitting = [u for u, curve in in_unit.items() if expected_rg and decays_like(curve, expected_rg)]
    if stated and (stated in fitting or not fitting):
        return stated, "header"
    if len(fitting) == 1 and not stated:
        return fitting[0], "Guinier Rg"
    cause = "the file does not say whether q is in 1/Å or 1/nm"
    if stated:
        cause = f"the header gives q in 1/{stated}, but the curve's Rg suggests 1/{fitting[0]}"
    elif expected_rg:
        cause += f", and the ensemble's Rg of {expected_rg:.1f} Å does not settle it"
    raise InputError(f"{path}: {cause}. Give the unit with --q-unit (q_unit= in Python): A or nm.")
