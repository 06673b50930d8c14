"""Running kernels on several threads.

Numba's own `parallel=True` aborts under concurrent callers or kills forked children, depending
on its back end. So kernels release the GIL and run on a plain pool, in steps short enough that
the caller, who works too, soon hears a Ctrl-C.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 1024


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="nearwood")


_pool: ThreadPoolExecutor
_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)  # a child inherits the pool but not its threads


def count(workers: int | None) -> int:
    """The number of threads that a checked `workers` argument asks for."""
    if workers is None:
        return int(numba.config.NUMBA_NUM_THREADS)
    if workers == -1:
        return int(numba.config.NUMBA_DEFAULT_NUM_THREADS)
    return min(workers, MAX_WORKERS)


def each(function: Callable[[Item], Result], items: Sequence[Item], workers: int) -> list[Result]:
    """`[function(item) for item in items]`, on up to `workers` threads."""
    if workers == 1 or len(items) < 2:
        return [function(item) for item in items]
    results: dict[int, Result] = {}

    def step(at: int, _: int) -> int:
        results[at] = function(items[at])
        return at + 1

    spread(step, 0, len(items), 1, workers)
    return [results[at] for at in range(len(items))]


def spread(
    step: Callable[[int, int], int], start: int, stop: int, piece: int, workers: int
) -> None:
    """Work through a range in pieces. `step(start, stop)` does some and returns where it got to."""
    starts = range(start, stop, piece)
    pieces = iter(starts)
    errors: list[BaseException] = []

    def work() -> None:
        for at in pieces:
            end = min(at + piece, stop)
            while at < end and not errors:
                at = step(at, end)
            if errors:
                return

    def help_out(busy: "threading.Lock") -> None:
        with busy:
            try:
                work()
            except BaseException as error:
                errors.append(error)

    # The caller waits on these locks, not on futures: `submit` can fail and still run its job.
    # A helper that only starts after that finds nothing left to do.
    helpers = [threading.Lock() for _ in range(min(workers, len(starts)) - 1)]
    try:
        with contextlib.suppress(RuntimeError):  # no new threads at exit, or past a limit
            for busy in helpers:
                _pool.submit(help_out, busy)
        work()
        _wait_for(helpers)
    except BaseException as error:
        errors.append(error)
        _wait_for(helpers)
        raise
    if errors:
        raise errors[0]


def _wait_for(helpers: "list[threading.Lock]") -> None:
    for busy in helpers:
        with busy:
            pass
