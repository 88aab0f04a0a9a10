"""An ensemble on disk: one topology, and frames that are read as they are needed."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsaxs.errors import InputError
from jaxsaxs.structures.composition import Composition, radius_of_gyration
from jaxsaxs.structures.frames import count_frames, first_model, is_structure, read_frames
from jaxsaxs.structures.geometry_checks import check_geometry
from jaxsaxs.structures.topology import Topology, interpret_atoms

MAX_CONFORMERS = 1_000_000


def conformers_at_once(n_atoms: int) -> int:
    """Enough to make the cost of handling a chunk small, and few enough to stay in cache."""
    return max(1, 30_000 // n_atoms)


@dataclass(frozen=True)
class Generation:
    """How a pool was made, if `sample` made it."""

    settings: dict[str, Any]
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """The conformers of one protein, in the order of their files. Made by `read_ensemble`."""

    sources: tuple[Path, ...]
    frame_counts: tuple[int, ...]
    topology_source: Path
    topology: Topology
    generation: Generation | None = None

    @property
    def composition(self) -> Composition:
        return self.topology.composition

    @property
    def n_conformers(self) -> int:
        return sum(self.frame_counts)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.topology.warnings + (self.generation.warnings if self.generation else ())

    @functools.cached_property
    def positions(self) -> Float[np.ndarray, "conformer atom 3"]:
        """All heavy-atom coordinates in Å. This loads the whole ensemble; `chunks` does not."""
        return np.concatenate(list(self.chunks()))

    def chunks(self) -> Iterator[Float[np.ndarray, "conformer atom 3"]]:
        """Checked heavy-atom coordinates in Å, a few conformers at a time."""
        table = self.topology.table
        at_once = conformers_at_once(len(table.names))
        for source, expected in zip(self.sources, self.frame_counts, strict=True):
            done = 0
            for frames in read_frames(source, table, at_once):
                positions = frames.positions.take(self.topology.kept, axis=1)
                check_geometry(
                    positions,
                    self.topology,
                    periodic=frames.periodic,
                    source=str(source),
                    first_frame=done,
                )
                done += len(positions)
                yield positions
            if done != expected:
                raise InputError(
                    f"{source}: {done} frames were read of {expected}. The file is cut short, or "
                    "is still being written."
                )

    def rough_rg(self) -> float:
        """The mean Rg of the first hundred or so conformers, in Å."""
        values: list[float] = []
        for chunk in self.chunks():
            values.extend(radius_of_gyration(chunk, self.composition))
            if len(values) >= 100:
                break
        return float(np.mean(values))

    def origins(self) -> Iterator[tuple[Path, int]]:
        """The file of each conformer, and its frame there, counted from 0."""
        for source, count in zip(self.sources, self.frame_counts, strict=True):
            yield from ((source, frame) for frame in range(count))

    def __repr__(self) -> str:
        return f"Ensemble({self.n_conformers} conformers of {self.composition.n_atoms} heavy atoms)"


def read_ensemble(
    files: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    top: str | os.PathLike[str] | None = None,
) -> Ensemble:
    """Open one or more files of all-atom conformers.

    Trajectories (XTC, TRR, DCD, NetCDF) need `top`, a PDB, GRO or mmCIF file with the same atoms.
    Water and bulk ions are left out. Anything else that is not protein raises `InputError`.
    """
    sources = tuple(map(Path, [files] if isinstance(files, str | os.PathLike) else files))
    if not sources:
        raise InputError("No ensemble was given. Name a trajectory or a structure file.")
    topology_source = sources[0] if top is None else Path(top)
    if not is_structure(topology_source):
        raise InputError(
            f"{topology_source}: a trajectory does not name its atoms. Give a PDB, GRO or mmCIF "
            "file with the same atoms as the topology (--top)."
        )
    table = first_model(topology_source)
    if not np.isfinite(table.positions).all():
        raise InputError(f"{topology_source}, frame 0: some coordinates are NaN or infinite.")
    topology = interpret_atoms(table, topology_source)

    counts = tuple(count_frames(source) for source in sources)
    if 0 in counts:
        raise InputError(f"{sources[counts.index(0)]}: the file holds no frames.")
    if sum(counts) > MAX_CONFORMERS:
        raise InputError(
            f"The ensemble has {sum(counts):,} conformers, and the limit is {MAX_CONFORMERS:,}. "
            "Thin the trajectory first."
        )
    return Ensemble(sources, counts, topology_source, topology)
