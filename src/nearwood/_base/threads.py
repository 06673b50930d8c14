"""Running kernels on several threads.

Numba's own `parallel=True` aborts under concurrent callers or kills forked children, depending
on its back end. So kernels release the GIL and run on a plain pool, in steps short enough that
the caller, who works too, soon hears a Ctrl-C.
"""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 1024


def _start_in_this_process() -> None:
    """Also in a forked child, which inherits the pool but not its threads."""
    global _pool, process_id
    process_id = os.getpid()
    _pool = ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="nearwood")


_pool: ThreadPoolExecutor
process_id: int  # asking the system each time would take longer than an insert
_start_in_this_process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_in_this_process)


class _EveryCore(int):
    """The number of cores in sight, which `spread` lowers to a container's CPU quota.

    Finding the quota takes an import, for which a job on one thread should not wait.
    """


_EVERY_CORE = _EveryCore(numba.config.NUMBA_DEFAULT_NUM_THREADS)
_DEFAULT = numba.config.NUMBA_NUM_THREADS if "NUMBA_NUM_THREADS" in os.environ else _EVERY_CORE


def count(workers: int | None) -> int:
    """The most threads that a checked `workers` argument asks for. Pass it on unchanged."""
    if workers is None:
        return _DEFAULT
    return _EVERY_CORE if workers == -1 else min(workers, MAX_WORKERS)


@functools.cache
def _cores_within_quota() -> int:
    import proclimits

    return math.ceil(proclimits.get_cpu_limit() or _EVERY_CORE)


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
    if workers == 1 or stop - start <= piece:
        for at in range(start, stop, piece):
            end = min(at + piece, stop)
            while at < end:
                at = step(at, end)
        return
    starts = range(start, stop, piece)
    pieces, taking = iter(starts), threading.Lock()
    has_failed = False
    errors: list[BaseException] = []

    def take() -> int | None:
        with taking:  # without the GIL, two threads could get the same piece
            return None if has_failed else next(pieces, None)

    def work() -> None:
        while (at := take()) is not None:
            end = min(at + piece, stop)
            while at < end and not has_failed:
                at = step(at, end)

    def help_out(busy: "threading.Lock") -> None:
        nonlocal has_failed
        with busy:
            try:
                work()
            except BaseException as error:
                errors.append(error)
                has_failed = True

    # The caller waits on these locks, not on futures: `submit` can fail and still run its job.
    # A helper that only starts after that finds nothing left to do.
    helpers = [threading.Lock() for _ in range(min(workers, len(starts)) - 1)]
    try:
        with contextlib.suppress(RuntimeError):  # no new threads at exit, or past a limit
            if helpers and isinstance(workers, _EveryCore):
                del helpers[_cores_within_quota() - 1 :]
            for busy in helpers:
                _pool.submit(help_out, busy)
        work()
        _wait_for(helpers)
        if errors:
            raise errors[0]
    except BaseException:
        has_failed = True
        _wait_for(helpers)
        errors.clear()  # their tracebacks lead back here: that cycle would keep the job's arrays
        raise


def _wait_for(helpers: "list[threading.Lock]") -> None:
    for busy in helpers:
        with busy:
            pass
