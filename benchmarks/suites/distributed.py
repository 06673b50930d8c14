"""`DistributedKDTree` on two one-thread workers: its overhead, its reach and its memory."""

import contextlib
import functools
import logging
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from scipy.spatial import cKDTree

import nearwood
from nearwood.distributed import DistributedKDTree

from .. import data
from ..harness import Case, Options, duration, seconds

K = 10
WORKERS = 2

_CHUNK = 2**21
_ROUNDS = 3


def cases(options: Options) -> Iterator[Case]:
    n, m = (2_000_000, 500_000) if options.quick else (20_000_000, 5_000_000)
    size = f"{data.short(n)} points, {data.short(m)} queries, k={K}"
    yield Case("build and query", size, functools.partial(_overhead, n, m))
    yield Case("pieces visited", size, functools.partial(_visits, n, m))
    if not options.quick:
        yield Case("larger than memory", "6 GiB on two workers of 1.5 GiB", _beyond_memory)


@contextlib.contextmanager
def _cluster(memory_limit: str | None = None) -> Iterator[Client]:
    """Every listener is on loopback, also the scheduler's HTTP port, which is always opened."""
    with (
        tempfile.TemporaryDirectory(prefix="nearwood-") as spill,
        dask.config.set({"temporary-directory": spill}),
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _uniform(count: int, seed: int) -> da.Array:
    rows = math.ceil(count / (WORKERS * math.ceil(count / (WORKERS * _CHUNK))))
    return da.random.default_rng(seed).random((count, 3), chunks=(rows, 3))


def _kept(*arrays: da.Array) -> tuple[Any, ...]:
    """Computed, and left on the workers."""
    persisted = dask.persist(*arrays)
    wait(persisted)
    return persisted


def _overhead(n: int, m: int) -> str:
    """Each side starts with its input in memory and ends with its answer there."""
    with _cluster():
        lazy_points, lazy_x = _kept(_uniform(n, 0), _uniform(m, 1))
        points, x = lazy_points.compute(), lazy_x.compute()
        build_times, size = [], min(n // WORKERS, _CHUNK)  # at full size, the default

        def cluster() -> Any:
            tree, build_time = _timed(lambda: DistributedKDTree(lazy_points, partition_size=size))
            build_times.append(build_time)
            return _kept(*tree.query(lazy_x, K))

        def one_machine() -> Any:
            return nearwood.KDTree(points, workers=WORKERS).query(x, K)

        def scipy() -> Any:
            tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
            return tree.query(x, K, workers=WORKERS)

        expected = one_machine()
        for ours, theirs in zip(cluster(), expected, strict=True):
            assert np.array_equal(ours.compute(), theirs)
        theirs, scipy_time = _timed(scipy)
        assert np.array_equal(theirs[1], expected.indices)
        del ours, theirs, expected
        times = [(seconds(cluster), seconds(one_machine)) for _ in range(_ROUNDS)]
    many, one = np.min(times, axis=0)
    return (
        f"{duration(many)}, of which the build {duration(min(build_times))}: "
        f"{many / one:.2f}× the time of KDTree on two threads ({duration(one)}), "
        f"{many / scipy_time:.2f}× that of SciPy on two ({duration(scipy_time)})"
    )


def _visits(n: int, m: int) -> str:
    with _cluster():
        tree = DistributedKDTree(_uniform(n, 0), partition_size=min(n // 10, _CHUNK))
        mean = tree.count_visits(_uniform(m, 1), K).mean().compute()
    return f"{mean:.3f} of {len(tree.partition_sizes)} for each query"


def _beyond_memory(n: int = 2**28, m: int = 5_000_000) -> str:
    with _cluster("1.5GiB") as client:
        workers = set(client.nthreads())
        points, x = _uniform(n, 0), _uniform(m, 1)
        tree, build_time = _timed(lambda: DistributedKDTree(points))
        found, query_time = _timed(lambda: _kept(*tree.query(x, K)))

        for row, point in enumerate(x[:2].compute()):  # a full scan, for a few of the queries
            gaps = da.sqrt(((points - point) ** 2).sum(axis=1))
            assert np.array_equal(found[1][row].compute(), gaps.argtopk(-K).compute())
        restarts = len(workers - set(client.nthreads()))
    return (
        f"{n:,} points built in {duration(build_time)}, {data.short(m)} queries in "
        f"{duration(query_time)}; {restarts} workers restarted"
    )


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start
