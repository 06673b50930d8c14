"""Arguments with an entry for each row: radii, masks and keys, in any chunks or in memory."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .._base import inputs, keys
from .._base.types import Array
from .._learn.ballots import joined
from . import blocks, indexes, reading
from .blocks import Lengths
from .graph import Graph, Key, call
from .indexes import IndexDigest
from .reading import Survey

# Checks a block, and gives its entries and what they can be compared with.
_Look = Callable[[Any], tuple[Array, str | None]]


class Rows(NamedTuple):
    """What a column goes beside."""

    noun: str
    shape: tuple[int, ...]
    index_digest: IndexDigest | None
    sampled: Array


class Column(NamedTuple):
    entries: Survey | Array  # an array is flat, or has no axes and serves every row
    sample: Array  # the same, for `Rows.sampled`
    kinds: frozenset[str | None] = frozenset()

    def in_blocks(self, graph: Graph, lengths: Lengths) -> list[Key]:
        if isinstance(self.entries, Survey):
            return _regrouped(graph, self.entries.read(graph), self.entries.lengths, lengths)
        if not self.entries.ndim:
            return graph.constants([self.entries] * len(lengths))
        return graph.constants(np.split(self.entries, blocks.starts_of(lengths)[1:]))


def is_for_each_row(data: Any) -> bool:
    """Whether this is more than one number or key. Nothing is computed."""
    data = getattr(data, "_meta", data)
    return isinstance(data, list | tuple) or np.ndim(data) > 0


def of_distances(data: Any, name: str, rows: Rows) -> Column:
    if _is_lazy(data):
        return _surveyed(data, name, rows, call(_look_at_distances, name))
    flat = inputs.radii(_computed(data), name, rows.shape)
    return held(flat.reshape(()) if len(flat) == 1 else flat, rows)


def of_mask(data: Any, rows: Rows) -> Column:
    if _is_lazy(data):
        return _surveyed(data, "allowed", rows, _look_at_mask)
    indexes.refuse_reordered(
        rows.index_digest, indexes.digest(data), f"allowed and the {rows.noun}"
    )
    return held(inputs.allowed(data, math.prod(rows.shape)).copy(), rows)


def of_keys(
    data: Any, name: str, rows: Rows, check_shape: Callable[[keys.Keys], None], is_ordered: bool
) -> Column:
    if _is_lazy(data):
        return _surveyed(data, name, rows, call(_look_at_keys, name, is_ordered))
    indexes.refuse_reordered(rows.index_digest, indexes.digest(data), f"{name} and the {rows.noun}")
    check_shape(found := keys.of(_computed(data), name, is_ordered))
    found.refuse_missing()
    entries = found.plain()
    return held(entries.flatten() if entries.ndim else entries.copy(), rows, found.kind)


def held(entries: Array, rows: Rows, kind: str | None = None) -> Column:
    return Column(entries, entries_of(entries, rows.sampled), frozenset([kind]))


def entries_of(block: Array, rows: Array) -> Array:
    """Some rows of a column's block."""
    return block[rows] if block.ndim else block


def together(parts: list[Array]) -> Array:
    """One or more blocks of a column as one. Their dtypes may differ, and none is rounded."""
    filled = [part for part in parts if part.size]
    return joined(filled) if len(filled) > 1 and filled[0].ndim else (filled or parts)[0]


def _is_lazy(data: Any) -> bool:
    return dask.is_dask_collection(data) and is_for_each_row(data)


def _computed(data: Any) -> Any:
    return data.compute() if dask.is_dask_collection(data) else data


def _surveyed(data: Any, name: str, rows: Rows, look: _Look) -> Column:
    if isinstance(data, da.Array) and data.ndim > 1:
        try:
            data = da.broadcast_to(data, rows.shape).ravel()
        except ValueError:
            raise ValueError(f"{name} must have the shape {rows.shape}, not {data.shape}") from None
    convert, count = functools.partial(_entries, look), math.prod(rows.shape)
    survey = reading.survey_beside(data, name, convert, count, rows.index_digest, rows.noun)
    graph, starts = Graph(), blocks.starts_of(survey.lengths)
    wanted = np.split(rows.sampled, rows.sampled.searchsorted(starts[1:]))
    each = zip(wanted, starts, graph.include(survey.data), strict=True)
    calls = ((call(_sample, look, own - start), key) for own, start, key in each)
    samples, kinds = zip(*graph.compute(graph.step("sample", calls)), strict=True)
    return Column(survey, together(list(samples)), frozenset(kinds))


def _entries(look: _Look, block: Any) -> Array:
    return look(block)[0]


def _sample(look: _Look, rows: Array, block: Any) -> tuple[Array, str | None]:
    entries, kind = look(block)
    return entries[rows], kind


def _look_at_distances(name: str, block: Any) -> tuple[Array, None]:
    return inputs.radii(block, name, (len(block),)), None


def _look_at_mask(block: Any) -> tuple[Array, None]:
    return inputs.allowed(block, len(block)), None


def _look_at_keys(name: str, is_ordered: bool, block: Any) -> tuple[Array, str | None]:
    found = keys.of(block, name, is_ordered)
    found.refuse_missing()
    return found.plain(), found.kind


def _regrouped(graph: Graph, stored: list[Key], lengths: Lengths, wanted: Lengths) -> list[Key]:
    """Unlike Dask's `rechunk`, this does not force the first block's dtype on the others."""
    if lengths == wanted:
        return stored
    starts, cuts = np.array(blocks.starts_of(lengths)), []
    for start, length in zip(blocks.starts_of(wanted), wanted, strict=True):
        first, last = starts.searchsorted([start, start + max(length - 1, 0)], "right") - 1
        runs = {
            at: slice(max(start - starts[at], 0), start + length - starts[at])
            for at in range(first, last + 1)
        }
        calls = ((operator.itemgetter(run), stored[at]) for at, run in runs.items())
        cuts.append(graph.step(Graph.INSTANT, calls))
    return graph.map("regroup", together, cuts)
