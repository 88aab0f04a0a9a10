"""One job in several processes, on `jax.distributed`.

Every process runs the whole program. At each costly step it works on its own share of the items,
and then all exchange what they found, so all go on from the same numbers.
"""

import contextlib
import functools
import hashlib
import io
import itertools
import os
import re
import socket
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import UInt8

from jaxsaxs.devices import mesh_of
from jaxsaxs.errors import ClusterError, ConvergenceError, InputError
from jaxsaxs.parallel import map_on_cores, usable_cores

Item = TypeVar("Item")
Output = TypeVar("Output")

# Where Open MPI, MPICH and SLURM put the number of processes, and this one's.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_RELAYED = {kind.__name__: kind for kind in (InputError, ConvergenceError)}
# Messages travel in pieces of two sizes, since each size is a compilation.
_HEAD, _PIECE = 1 << 12, 1 << 22
_MOST_IN_A_ROUND = 256
_SECONDS_TO_LEAVE = 20


class _Place(NamedTuple):
    number: int = 0
    processes: int = 1
    cores: int = 1  # of all processes


_place = _Place()


@contextlib.contextmanager
def cluster(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    *,
    job: str = "",
) -> Iterator[bool]:
    """Within this, the processes of a job share out conformers, solvent cells and chains.

    It yields whether this is the first process, which is the one to write results. All must make
    the same calls, and enter it once, before JAX computes anything. Under SLURM or MPI the
    arguments are found, and with one process it does nothing. `coordinator` is the first
    process's "host:port". Processes whose texts for `job` differ refuse to work together.
    """
    launcher = next((pair for pair in _LAUNCHERS if set(pair) <= os.environ.keys()), None)
    if launcher:
        found = [int(os.environ[name]) for name in launcher]
        processes = found[0] if processes is None else processes
        process_id = found[1] if process_id is None else process_id
    if processes == 1 or (coordinator, processes, process_id) == (None, None, None):
        yield True
        return
    _join(coordinator, processes, process_id, has_launcher=bool(launcher))
    global _place
    _place = _Place(jax.process_index(), jax.process_count())
    try:
        with _in_step():
            text = f"{version('jaxsaxs')} {job}".encode(errors="replace")
            greetings = _exchange("the start", [hashlib.sha256(text).hexdigest(), usable_cores()])
            if len({str(digest) for digest, _ in greetings}) > 1:
                raise InputError(
                    "The processes were given different commands, folders or versions of jaxsaxs. "
                    "To run separate jobs side by side, put --processes 1 before the command."
                )
            _place = _place._replace(cores=sum(int(cores) for _, cores in greetings))
            yield is_first()
            _exchange("the end", [])
    finally:
        _place = _Place()


def _join(
    coordinator: str | None, processes: int | None, process_id: int | None, *, has_launcher: bool
) -> None:
    if processes is None or process_id is None or not 0 <= process_id < processes:
        raise InputError(
            "Several processes need their number (--processes), and each its own --process-id, "
            "counted from 0."
        )
    if coordinator is not None:
        _check_address(coordinator, is_own=process_id == 0)
    # Else JAX would keep a scheduler's kill for itself.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method=None if has_launcher else "deactivate",
            shutdown_timeout_seconds=_SECONDS_TO_LEAVE,
            coordinator_bind_address=coordinator,  # by default it listens on every interface
        )
    except ValueError as error:
        raise InputError(
            f"The processes cannot be joined ({_one_line(error)}). Give --coordinator, with the "
            "first process's host and a free port."
        ) from error


def _check_address(coordinator: str, *, is_own: bool) -> None:
    address = re.fullmatch(r"(?:\[([\w:]+)\]|([\w.-]+)):(\d{1,5})", coordinator)
    if not address or not 0 < int(address[3]) < 65536:
        raise InputError(f"The coordinator must be like node1:12345, not {coordinator!r}.")
    if is_own:  # JAX crashes if it cannot listen there
        family = socket.AF_INET6 if address[1] else socket.AF_INET
        try:
            socket.create_server((address[1] or address[2], int(address[3])), family=family).close()
        except OSError as error:
            raise InputError(
                f"Process 0 cannot listen at {coordinator} ({_one_line(error)}). The coordinator "
                "must be its own host, with a free port."
            ) from error


@contextlib.contextmanager
def _in_step() -> Iterator[None]:
    """Leaves together with the others. After an error they await a message, so are told of it."""
    try:
        yield
    except ClusterError:
        raise
    except Exception as error:
        if not isinstance(error.__cause__, ClusterError):
            _all_messages([type(error).__name__, str(error)])
        jax.distributed.shutdown()
        raise
    jax.distributed.shutdown()


def is_first() -> bool:
    return _place.number == 0


def process_count() -> int:
    return _place.processes


def share(count: int) -> range:
    """This process's items. One with none repeats another's, so that it has something to send."""
    own = _due(count, _place.number)
    return own or range(own.start, own.start + 1)


def _due(count: int, number: int) -> range:
    return range(count * number // _place.processes, count * (number + 1) // _place.processes)


def gather(step: str, count: int, found: list[Output]) -> list[Output]:
    """What all processes found for their `share(count)`, in order. Each is a pytree of arrays."""
    if _place.processes == 1:
        return found
    shape, size = jax.tree.structure(found[0]), len(jax.tree.leaves(found[0]))
    return [
        jax.tree.unflatten(shape, leaves[first : first + size])
        for number, leaves in enumerate(_exchange(f"{step} ({count})", jax.tree.leaves(found)))
        if _due(count, number)
        for first in range(0, len(leaves), size)
    ]


def map_shared(
    step: str, function: Callable[[Item], Output], items: Sequence[Item], threads: int | None = None
) -> Iterator[Output]:
    """`map_on_cores` over all processes. It works in rounds, so a stream stays one."""
    if _place.processes == 1:
        yield from map_on_cores(function, items, threads)
        return
    at_once = threads * _place.processes if threads else min(2 * _place.cores, _MOST_IN_A_ROUND)
    for first in range(0, len(items), at_once := max(at_once, _place.processes)):
        some = items[first : first + at_once]
        found = map_on_cores(function, [some[at] for at in share(len(some))], threads)
        yield from gather(step, len(some), list(found))


def _exchange(step: str, arrays: list[Any]) -> list[list[np.ndarray]]:
    """Every process's arrays. Raises what another has raised, or if one is at another step."""
    messages = _all_messages(["", step, *arrays])
    for number, (fault, text, *_) in enumerate(messages):
        if kind := _RELAYED.get(str(fault)):
            raise kind(str(text)) from ClusterError(f"Process {number} raised this.")
        if str(fault):
            raise ClusterError(f"Process {number} failed ({fault}: {_one_line(text)}).")
    if len(steps := sorted({str(text) for _, text, *_ in messages})) > 1:
        raise ClusterError(
            f"The processes are out of step: one is at {steps[0]}, and one at {steps[1]}. They "
            "need the same files and the same kind of device."
        )
    return [message[2:] for message in messages]


def _all_messages(arrays: list[Any]) -> list[list[np.ndarray]]:
    """As NumPy's own format, which unlike a pickle cannot run code."""
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    own = np.frombuffer(stream.getbuffer(), np.uint8)
    counts = np.array([len(own), len(arrays)]).view(np.uint8)
    heads = _all_pieces(np.append(counts, own[: _HEAD - len(counts)]), _HEAD)
    lengths, n_arrays = heads[:, : len(counts)].copy().view(np.int64).T
    streams = [io.BytesIO() for _ in heads]
    starts = range(_HEAD - len(counts), lengths.max(), _PIECE)
    rest = (_all_pieces(own[start : start + _PIECE], _PIECE) for start in starts)
    for pieces in itertools.chain([heads[:, len(counts) :]], rest):
        for received, piece, length in zip(streams, pieces, lengths, strict=True):
            received.write(piece[: max(length - received.tell(), 0)].tobytes())
    messages = []
    for received, count in zip(streams, n_arrays, strict=True):
        with received:
            received.seek(0)
            messages.append([np.load(received, allow_pickle=False) for _ in range(count)])
    return messages


def _all_pieces(own: UInt8[np.ndarray, " byte"], size: int) -> UInt8[np.ndarray, "process size"]:
    split, replicate = _collective()
    row = np.pad(own, (0, size - len(own)))[None]
    try:
        return np.asarray(replicate(jax.make_array_from_process_local_data(split, row)))
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise ClusterError("Another process has stopped, or cannot be reached.") from error


@functools.cache
def _collective() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    """Between hosts' memories, where the results are, even if each has GPUs."""
    hosts = {device.process_index: device for device in jax.devices("cpu")}
    mesh = mesh_of([hosts[number] for number in sorted(hosts)])
    split, whole = (NamedSharding(mesh, PartitionSpec(*x)) for x in (mesh.axis_names, ()))
    return split, jax.jit(lambda rows: rows, out_shardings=whole)


def _one_line(error: object) -> str:
    return " ".join(str(error).split()).rstrip(".")[:160]
