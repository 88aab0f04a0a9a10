"""Work on all cores, for functions that release the interpreter lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import numba
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Output = TypeVar("Output")

# Called with the name of a step, the work done and the work in all.
Progress: TypeAlias = Callable[[str, int, int], None]


def no_progress(step: str, done: int, total: int) -> None:
    """The default `Progress`: say nothing."""


def usable_cores() -> int:
    return numba.config.NUMBA_NUM_THREADS


def map_on_cores(
    function: Callable[[Item], Output], items: Iterable[Item], threads: int | None = None
) -> Iterator[Output]:
    """Like `map`, but in threads. Only a few items are drawn ahead, so a stream stays one."""
    threads = threads or usable_cores()
    running: deque[Future[Output]] = deque()
    pool = ThreadPoolExecutor(threads)
    # Each thread already has a core, and BLAS's own threads would fight over them.
    with threadpool_limits(1, user_api="blas"):
        try:
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
