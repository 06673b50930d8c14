"""The door for chunked input: blocks of rows, checked on the workers with global row numbers."""

import contextlib
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .._base import inputs
from .._base.types import Array
from ..metrics import Metric
from .graph import Graph, Key, call

BLOCK_BYTES = 48 * 2**20

Lengths = tuple[int, ...]


class Sample(NamedTuple):
    """Some rows of an input, in order."""

    points: Array
    rows: Array
    weight: float  # how many rows each stands for

    def emptied(self) -> "Sample":
        return Sample(self.points[:0], self.rows[:0], self.weight)


class _Report(NamedTuple):
    length: int
    points: Array
    rows: Array


def starts_of(lengths: Sequence[int]) -> list[int]:
    """The first row of each block."""
    return list(itertools.accumulate(lengths[:-1], initial=0))


@contextlib.contextmanager
def rows_from(start: int) -> Iterator[None]:
    """Make an error about a row of a block speak of its row in the whole."""
    try:
        yield
    except inputs.BadRowError as error:
        raise inputs.BadRowError(error.name, start + error.row, error.problem) from None


def is_frame(data: Any) -> bool:
    """Whether this is a Dask data frame or series."""
    return dask.is_dask_collection(data) and hasattr(data, "map_partitions")


def lazy(array: Any) -> Any:
    """A Dask data frame as it is, and any array as a Dask array in blocks of whole rows."""
    if is_frame(array):
        return array
    whole_rows = dict.fromkeys(range(1, array.ndim), -1)
    if isinstance(array, da.Array):
        return array.rechunk(whole_rows)
    rows = max(1, BLOCK_BYTES // max(array[:1].nbytes, 1))
    return da.from_array(array, {0: rows, **whole_rows}, name=False)


def aligned(data: Any, lengths: Lengths, name: str, of: str) -> da.Array:
    """An array or a series with one entry for each row of another input, in the same blocks."""
    array = lazy(data)
    if is_frame(data):  # its own `to_dask_array` miscounts partitions that Dask has fused
        graph = Graph()
        keys = graph.map("column", np.asarray, graph.include(data))
        array = graph.array(keys, ((math.nan,) * len(keys),), np.asarray(data._meta).dtype)
    if np.isnan(array.shape[0]):
        array = array.copy().compute_chunk_sizes()
    if len(array) != sum(lengths):
        raise ValueError(f"{name} has {len(array)} entries for {sum(lengths)} {of}")
    return array.rechunk({0: lengths})


def checked(metric: Metric, name: str, start: int, block: Any) -> Array:
    """A block as floats that the metric accepts."""
    with rows_from(start):
        rows = inputs.reals(block, name)
        inputs.check_coordinates(rows, name)
        if metric.bends:
            metric.embed(rows, name)
    return rows


def read(
    graph: Graph, keys: list[Key], lengths: Lengths, metric: Metric, name: str, after: list[Key]
) -> list[Key]:
    """Add the tasks that check and convert each block, once those in `after` have passed."""
    runs = zip(starts_of(lengths), lengths, keys, strict=True)
    calls = ((call(_read, metric, name, start, length), key, *after) for start, length, key in runs)
    return graph.step("read", calls)


def _read(metric: Metric, name: str, start: int, length: int, block: Any, *_: Any) -> Array:
    if len(block) != length:
        raise ValueError(
            f"{name}: the chunk at row {start} has {len(block)} rows, not {length}; "
            "it must be the same each time that it is computed"
        )
    return checked(metric, name, start, block)


def refined(lengths: Lengths, most: int) -> Lengths:
    """The lengths when each block is cut into equal parts of at most `most` rows."""
    counts = [max(-(-length // most), 1) for length in lengths]
    return tuple(
        (length + at) // count
        for length, count in zip(lengths, counts, strict=True)
        for at in range(count)
    )


def cut(graph: Graph, keys: list[Key], lengths: Lengths, finer: Lengths) -> list[Key]:
    """Cut blocks to lengths that `refined` gave."""
    if finer == lengths:
        return keys
    calls, block, start = [], 0, 0
    for length in finer:
        calls.append((operator.itemgetter(slice(start, start + length)), keys[block]))
        start += length
        if start == lengths[block]:
            block, start = block + 1, 0
    return graph.step(Graph.INSTANT, calls)


def survey(data: Any, metric: Metric, name: str, weight: float) -> tuple[Lengths, Sample]:
    """Read an input once: refuse its first bad row, count its rows, and draw one in `weight`."""
    graph = Graph()
    reports = _reports(graph, graph.include(lazy(data)), metric, name, weight)
    return _tally(weight, graph.compute(reports, here=not dask.is_dask_collection(data)))


def vet(graph: Graph, keys: list[Key], metric: Metric, name: str) -> list[Key]:
    """Add a task that refuses the first bad row, whichever block is checked first."""
    reports = _reports(graph, keys, metric, name, math.inf)
    return graph.step("vet", [(call(_tally, math.inf), reports)])


def _reports(graph: Graph, keys: list[Key], metric: Metric, name: str, weight: float) -> list[Key]:
    calls = ((call(_report, metric, name, weight, at), key) for at, key in enumerate(keys))
    return graph.step("survey", calls)


def _tally(weight: float, reports: list[_Report | inputs.BadRowError]) -> tuple[Lengths, Sample]:
    start, lengths, points, rows = 0, [], [], []
    for report in reports:
        if isinstance(report, inputs.BadRowError):
            raise inputs.BadRowError(report.name, start + report.row, report.problem)
        lengths.append(report.length)
        points.append(report.points)
        rows.append(start + report.rows)
        start += report.length
    return tuple(lengths), Sample(np.concatenate(points), np.concatenate(rows), weight)


def _report(
    metric: Metric, name: str, weight: float, seed: int, block: Any
) -> _Report | inputs.BadRowError:
    try:
        points = checked(metric, name, 0, block)
    except inputs.BadRowError as error:
        return inputs.BadRowError(*error.args)  # where this block starts is not known yet
    rng = np.random.default_rng(seed)
    count = min(int(len(points) / weight + rng.random()), len(points))
    rows = np.sort(rng.choice(len(points), count, replace=False))
    return _Report(len(points), points[rows], rows)
