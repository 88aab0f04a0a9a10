"""The table of numbers in a text file, told from the text around it."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsaxs.errors import InputError
from jaxsaxs.text_files import read_text

_NUMBER = re.compile(
    r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][+-]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII
)
_COMMENT = re.compile(r"[#!%]")
# Spreadsheets quote fields and typeset the minus sign, and DOS ends a file with Ctrl-Z.
_TYPOGRAPHY = str.maketrans({'"': None, "−": "-", "\x1a": None})


class Table(NamedTuple):
    values: Float[np.ndarray, "row column"]
    line_numbers: list[int]
    header: list[str]


def read_table(path: Path) -> Table:
    """The rows of the commonest width. Nothing but comments may stand between them."""
    lines = read_text(path, max_megabytes=50).split("\n")
    content = {
        number: text
        for number, line in enumerate(lines, start=1)
        if (text := _COMMENT.split(line.translate(_TYPOGRAPHY), maxsplit=1)[0]).strip(" \t,;\xa0")
    }
    # A comma is either the separator or the decimal mark, in the whole file.
    by_point, by_comma = (_numeric_rows(content, decimal_comma) for decimal_comma in (False, True))
    rows = by_comma if len(by_comma) > len(by_point) / 2 else by_point
    if not rows:
        raise InputError(f"{path}: the file holds no rows of numbers.")

    width = int(np.bincount([len(row) for row in rows.values()]).argmax())
    numbers = [number for number, row in rows.items() if len(row) == width]
    for number, text in content.items():
        is_edge = number in (numbers[0] - 1, numbers[-1] + 1) and _resembles_row(text, width)
        if (numbers[0] < number < numbers[-1] or is_edge) and len(rows.get(number, ())) != width:
            raise InputError(
                f"{path}, line {number}: {text.strip()[:60]!r} is not a row of {width} numbers "
                "like those beside it. Correct it, or start it with #."
            )
    values = np.array([rows[number] for number in numbers])
    return Table(values, numbers, lines[: numbers[0] - 1])


def _numeric_rows(content: dict[int, str], decimal_comma: bool) -> dict[int, list[float]]:
    rows = {}
    for number, text in content.items():
        if decimal_comma and "." in text:
            continue
        plain = text.replace(",", ".") if decimal_comma else text
        fields = re.split(r"\s*[,;|]\s*|\s+", plain.strip().strip(",;|").strip())
        if len(fields) > 1 and all(map(_NUMBER.fullmatch, fields)):
            rows[number] = [float(field.lower().replace("d", "e")) for field in fields]
    return rows


def _resembles_row(text: str, width: int) -> bool:
    """Whether a line is more like a damaged row than like a title or a footer."""
    decimal = r"[+-]?\d*[.,]\d+(?:[eEdD][+-]?\d+)?"
    count = len(re.findall(decimal, text))
    starts = re.match(rf"\s*{decimal}(?P<alone>[\s,;]*$)?", text)
    return bool(starts and (starts["alone"] is not None or 2 <= count <= width))
