"""Looking up values by index. They stay in the blocks in which they came."""

from typing import Any, NamedTuple

import dask
import numpy as np

from .._base import payloads
from .._base.row_errors import renumbered
from .._base.types import MISSING, Array
from .._learn import ballots
from .._learn.predictions import raised
from ..results import Neighbors
from . import blocks, reading
from .atlas import group
from .blocks import Lengths
from .exchange import Mail
from .graph import Graph, Key, call
from .rounds import AnswerTasks, Questions, ask


class StoredValues(NamedTuple):
    """The labels, on the workers."""

    blocks: Any  # a persisted Dask array
    lengths: Lengths
    dtype: np.dtype[Any]


def store(values: Any, points: reading.Survey) -> StoredValues:
    """Check the labels of surveyed points, and keep them."""
    count = sum(points.lengths)
    if not dask.is_dask_collection(values):
        values = payloads.as_values(values, count)
    if values.ndim != 1:
        raise ValueError(f"values must be one label for each point, not {blocks.shape(values)[1:]}")
    if not dask.is_dask_collection(values):
        chunked = blocks.lazy(values)
        return StoredValues(chunked.persist(), chunked.chunks[0], values.dtype)
    surveyed = reading.survey_beside(
        values, "values", _as_labels, count, points.index_digest, "points"
    )
    graph = Graph()
    stored = graph.persist(surveyed.read(graph))
    graph = Graph()
    lengths = graph.compute(graph.map("length", len, graph.include(stored)))  # raises any refusal
    return StoredValues(stored, tuple(lengths), _as_labels(values._meta).dtype)


def _as_labels(block: Any) -> Array:
    return payloads.as_values(block, len(block))


def look_up(
    graph: Graph,
    stored: list[Key],
    lengths: Lengths,
    indices: list[Key],
    expected: Array,
    size: float,
) -> list[Key]:
    """For each block of indices, replies of (places, entries) for those that are not `MISSING`.

    `stored` are blocks with a `take` method. `expected` is a sample of the indices, and `size` is
    the share of one task's work that each of those stands for.
    """
    starts = np.array(blocks.starts_of(lengths))
    loads = size * np.bincount(_blocks_of(starts, expected), minlength=len(starts))
    answerers = AnswerTasks.for_loads(loads, len(indices))
    return ask(graph, stored, answerers, call(_ask, starts), _answer, indices)


def _blocks_of(starts: Array, indices: Array) -> Array:
    return starts.searchsorted(indices, side="right") - 1


def _ask(starts: Array, indices: Array) -> Questions:
    wanted = indices[indices != MISSING]
    groups = group(_blocks_of(starts, wanted), len(starts))
    return {block: (at, wanted[at] - starts[block]) for block, at in groups.items()}


def _answer(values: Array, mail: Mail) -> Mail:
    return Mail(
        parcel.reply(parcel.contents[0], values.take(parcel.contents[1])) for parcel in mail.parcels
    )


def arranged(like: Array, replies: Mail) -> Array:
    """The entries that `look_up` found for one block, in the order of its indices."""
    parts = replies.column(1)
    values = np.empty(sum(map(len, parts)), payloads.common_dtype(parts or [like]))
    for _, _, (at, part) in replies.parcels:
        values[at] = payloads.converted(part, values.dtype)
    return values


def vote(
    weights: str,
    power: float,
    fills: list[Any],
    like: Array,
    start: int,
    found: Neighbors,
    replies: Mail,
) -> Array:
    """The labels of a block of queries. `fills` holds the fill, if one was given."""
    voters = ballots.Ballots.of(raised(found, power) if weights == "distance" else found, weights)
    labels = ballots.encoded(arranged(like, replies))
    with renumbered(start, only="x"):
        winners = ballots.winners(voters, labels, fills[0] if fills else ballots.NO_FILL)
    return payloads.converted(winners, payloads.common_dtype([like, winners]))
