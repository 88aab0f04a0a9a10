"""Small text files that people write or export."""

from pathlib import Path

from jaxsaxs.errors import InputError


def read_text(path: Path, *, max_megabytes: int) -> str:
    try:
        if path.stat().st_size > max_megabytes * 10**6:
            raise InputError(f"{path}: the file is over the limit of {max_megabytes} MB.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}.") from error
    if "\0" in text:
        raise InputError(f"{path}: not a plain text file. Save it as UTF-8 text.")
    return text
