"""Reading chunked input twice, and refusing it unless the second reading gives the same rows.

The first reading, the survey, checks and counts the rows and draws a sample. The second is part of
the graph that uses them, so Dask repeats it, and its check, if a worker is lost.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
import xxhash

from .._base import inputs
from .._base.row_errors import renumbered
from .._base.types import Array
from ..metrics import Metric
from . import blocks, indexes
from .blocks import Lengths, Sample
from .graph import Graph, Key, call
from .indexes import IndexDigest

Convert = Callable[[Any], Array]  # checks a block and makes it an array


class Survey(NamedTuple):
    """What the first reading of an input found."""

    data: Any
    name: str
    convert: Convert
    lengths: Lengths
    checksums: Sequence[int]
    index_digest: IndexDigest | None
    sample: Sample

    def read(self, graph: Graph) -> list[Key]:
        """Add the tasks that read each block again."""
        keys = graph.include(self.data)
        return _reads(graph, keys, self.name, self.convert, self.lengths, self.checksums)


class _BlockReport(NamedTuple):
    length: int
    checksum: int
    index_digest: IndexDigest | None
    sample: Array
    sampled_rows: Array


def coordinates(metric: Metric, name: str, block: Any) -> Array:
    """A block as floats that the metric accepts."""
    rows = np.ascontiguousarray(inputs.reals(block, name))
    inputs.check_coordinates(rows, name)
    if metric.bends:
        metric.embed(rows, name)
    return rows


def checksum(block: Array) -> int:
    """A hash of the entries and their order."""
    if block.dtype.hasobject:
        return xxhash.xxh3_64_intdigest(ascii(block.tolist()).encode())
    return xxhash.xxh3_64_intdigest(block.ravel().view(np.uint8).data)


def survey(data: Any, name: str, convert: Convert, weight: float = math.inf) -> Survey:
    """Read an input once: refuse its first bad row, count its rows, and draw one in `weight`."""
    graph, chunked = Graph(), blocks.lazy(data)
    keys = _reports(graph, graph.include(chunked), convert, weight)
    reports = graph.compute(keys, here=not dask.is_dask_collection(data))
    lengths = _lengths(reports)
    _, checksums, digests, points, rows = zip(*reports, strict=True)
    numbered = [start + part for start, part in zip(blocks.starts_of(lengths), rows, strict=True)]
    sample = Sample(np.concatenate(points), np.concatenate(numbered), weight)
    return Survey(
        chunked, name, convert, lengths, checksums, indexes.joined(digests, lengths), sample
    )


def survey_beside(
    data: Any, name: str, convert: Convert, count: int, index: IndexDigest | None, noun: str
) -> Survey:
    """Survey an input that must have an entry for each of `count` rows with this `index`."""
    found = survey(data, name, convert)
    if sum(found.lengths) != count:
        raise ValueError(f"{name} has {sum(found.lengths)} entries for {count} {noun}")
    indexes.refuse_reordered(index, found.index_digest, f"{name} and the {noun}")
    return found


def read_once(graph: Graph, array: Any, name: str, convert: Convert) -> list[Key]:
    """Add the tasks that check and convert a Dask array of known chunks, without a survey."""
    keys, lengths = graph.include(blocks.lazy(array)), array.chunks[0]
    # Blocks are checked in any order, so one task waits for all and names the first bad row.
    gate = graph.step("vet", [(_lengths, _reports(graph, keys, convert, math.inf))])
    return _reads(graph, keys, name, convert, lengths, [None] * len(keys), *gate)


def _reads(
    graph: Graph,
    keys: list[Key],
    name: str,
    convert: Convert,
    lengths: Lengths,
    checksums: Sequence[int | None],
    *after: Key,
) -> list[Key]:
    expected = zip(keys, blocks.starts_of(lengths), lengths, checksums, strict=True)
    calls = ((call(_read, name, convert, *block), key, *after) for key, *block in expected)
    return graph.step("read", calls)


def _reports(graph: Graph, keys: list[Key], convert: Convert, weight: float) -> list[Key]:
    calls = ((call(_report, convert, weight, at), key) for at, key in enumerate(keys))
    return graph.step("survey", calls)


def _report(
    convert: Convert, weight: float, seed: int, block: Any
) -> _BlockReport | inputs.BadRowError:
    try:
        array = convert(block)
    except inputs.BadRowError as error:
        return type(error)(*error.args)  # raised later, when the block's first row is known
    rng = np.random.default_rng(seed)
    count = min(int(len(array) / weight + rng.random()), len(array))
    rows = np.sort(rng.choice(len(array), count, replace=False))
    return _BlockReport(len(array), checksum(array), indexes.digest(block), array[rows], rows)


def _lengths(reports: list[_BlockReport | inputs.BadRowError]) -> Lengths:
    lengths: list[int] = []
    for report in reports:
        if isinstance(report, inputs.BadRowError):
            with renumbered(sum(lengths)):
                raise report
        lengths.append(report.length)
    return tuple(lengths)


def _read(
    name: str, convert: Convert, start: int, length: int, expected: int | None, block: Any, *_: Any
) -> Array:
    if len(block) != length:
        raise _changed(name, start, f"has {len(block)} rows, not {length}")
    with renumbered(start):
        array = convert(block)
    if expected is not None and checksum(array) != expected:
        raise _changed(name, start, "has other rows than before, or another order")
    return array


def _changed(name: str, start: int, problem: str) -> ValueError:
    return ValueError(
        f"{name}: the chunk at row {start} {problem}; it must be the same each time that it is "
        "computed, so call persist() on the whole array or frame first, or write it to files"
    )
