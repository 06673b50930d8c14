"""Running kernels on several threads.

Numba's own `parallel=True` aborts under concurrent callers or kills forked children, depending
on its back end. So kernels release the GIL and run on a plain pool, in steps short enough that
the caller, who works too, soon hears a Ctrl-C.
"""

import contextlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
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
    abandoned = False

    def work() -> None:
        nonlocal abandoned
        try:
            for at in pieces:
                end = min(at + piece, stop)
                while at < end:
                    if abandoned:
                        return
                    at = step(at, end)
        except BaseException:
            abandoned = True
            raise

    helpers = []
    try:
        with contextlib.suppress(
            RuntimeError
        ):  # no new threads at exit or past a limit: do without
            for _ in range(min(workers, len(starts)) - 1):
                helpers.append(_pool.submit(work))  # noqa: PERF401
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        abandoned = True
        wait([helper for helper in helpers if not helper.cancel()])
        raise
