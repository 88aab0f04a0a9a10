"""Any structure or trajectory file as a stream of frames, in Å."""

import contextlib
import itertools
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mdtraj
import numpy as np
from jaxtyping import Float

from jaxsaxs.errors import InputError
from jaxsaxs.structures.structure_files import (
    ANGSTROM_PER_NM,
    MODEL_READERS,
    SMALLEST_BOX,
    AtomTable,
    structure_suffix,
)

# Where the box stands among the arrays that mdtraj's reader of each format returns.
_BOX_FIELD = {".xtc": 3, ".trr": 3, ".dcd": 1, ".nc": 2}


class Frames(NamedTuple):
    positions: Float[np.ndarray, "frame atom 3"]
    periodic: bool


def is_structure(path: Path) -> bool:
    """Whether the file names its atoms. If not, it is a trajectory and needs a topology."""
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}.")
    if structure_suffix(path) in MODEL_READERS:
        return True
    if path.suffix.lower() in _BOX_FIELD:
        return False
    known = ", ".join([*MODEL_READERS, *_BOX_FIELD])
    raise InputError(f"{path}: not a known kind of structure or trajectory. Use one of {known}.")


def first_model(path: Path) -> AtomTable:
    for table in _models(path):
        return table
    raise InputError(f"{path}: the file holds no atoms.")


def count_frames(path: Path) -> int:
    if is_structure(path):
        return sum(1 for _ in _models(path))
    with _named_errors(path), mdtraj.open(str(path)) as file:
        count = len(file)
    if path.suffix.lower() == ".dcd" and (announced := _dcd_frames_announced(path)) > count:
        raise InputError(f"{path}: cut short, with {count} frames of the {announced} announced.")
    return count


def _dcd_frames_announced(path: Path) -> int:
    """mdtraj reads a truncated DCD file as if it were whole."""
    header = np.fromfile(path, "<i4", count=3)
    return int(header[2] if header[0] == 84 else header.byteswap()[2])


def read_frames(path: Path, topology: AtomTable, at_once: int) -> Iterator[Frames]:
    """A file's frames, a few at a time. Each must hold the atoms of `topology`."""
    reader = _structure_frames if is_structure(path) else _trajectory_frames
    return reader(path, topology, at_once)


def _models(path: Path) -> Iterator[AtomTable]:
    with _named_errors(path):
        yield from MODEL_READERS[structure_suffix(path)](path)


def _structure_frames(path: Path, topology: AtomTable, at_once: int) -> Iterator[Frames]:
    models = enumerate(_models(path))
    while batch := list(itertools.islice(models, at_once)):
        for frame, table in batch:
            _check_count(f"{path}, frame {frame}", len(table.names), topology)
            for label in ("names", "residue_names"):
                found, expected = (np.strings.strip(getattr(t, label)) for t in (table, topology))
                if (different := np.flatnonzero(found != expected)).size:
                    atom = different[0]
                    raise InputError(
                        f"{path}, frame {frame}: atom {atom + 1} is labelled "
                        f"{found[atom].decode()}, but {expected[atom].decode()} in the topology. "
                        "All frames must hold the same atoms in the same order."
                    )
        tables = [table for _, table in batch]
        yield Frames(np.stack([t.positions for t in tables]), any(t.periodic for t in tables))


def _trajectory_frames(path: Path, topology: AtomTable, at_once: int) -> Iterator[Frames]:
    with _named_errors(path), mdtraj.open(str(path)) as file:
        scale = ANGSTROM_PER_NM if file.distance_unit == "nanometers" else 1.0
        while len((fields := file.read(at_once))[0]):
            _check_count(str(path), fields[0].shape[1], topology)
            box = fields[_BOX_FIELD[path.suffix.lower()]]
            periodic = box is not None and bool(np.max(box) * scale > SMALLEST_BOX)
            yield Frames(np.asarray(fields[0] * scale, dtype=np.float32), periodic)


def _check_count(place: str, n_atoms: int, topology: AtomTable) -> None:
    if n_atoms != len(topology.names):
        raise InputError(
            f"{place}: {n_atoms} atoms, but the topology has {len(topology.names)}. "
            "The topology and every frame must hold the same atoms."
        )


@contextlib.contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        RuntimeError,
        ValueError,
        LookupError,
        TypeError,
        zlib.error,
    ) as error:
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"{path}: cannot be read; it may be cut short, or not what its name says ({cause})."
        ) from error
