"""From the names of clusters, which are rows, to numbers from 0 in the same order.

There may be as many clusters as points, so each is numbered by the block that has its row.
"""

import numpy as np

from .._base import inputs
from .._base.types import Array
from ..results import offsets_of
from . import values
from .blocks import Lengths, starts_of
from .exchange import Mail
from .graph import Graph, Key, call

NOISE = -1  # as a name and as a number


def numbered(graph: Graph, lengths: Lengths, names: list[Key]) -> list[Key]:
    """For blocks of names, in which the row that names a cluster is itself a member."""
    blocks = zip(starts_of(lengths), names, strict=True)
    ranks = graph.step("rank", ((call(_ranks, start), key) for start, key in blocks))
    (before,) = graph.step("before", [(_before, graph.map("total", _total, ranks))])
    shifted = ((call(_numbers, block), key, before) for block, key in enumerate(ranks))
    numbers, distinct = graph.step("number", shifted), graph.map("distinct", _distinct, names)
    replies = values.look_up(graph, numbers, lengths, distinct, np.empty(0, np.int64), 0.0)
    return graph.map("labels", _labels, names, distinct, replies)


def _ranks(start: int, names: Array) -> Array:
    """For each row of a block, how many of the block's rows up to it name a cluster."""
    return np.cumsum(names == np.arange(start, start + len(names)))


def _total(ranks: Array) -> int:
    return int(ranks.max(initial=0))


def _before(totals: list[int]) -> Array:
    return offsets_of(np.array(totals))


def _numbers(block: int, ranks: Array, before: Array) -> Array:
    return ranks + (before[block] - 1)


def _distinct(names: Array) -> Array:
    return inputs.distinct(names[names != NOISE])


def _labels(names: Array, distinct: Array, replies: Mail) -> Array:
    numbers = np.full(1 + len(distinct), NOISE)
    for _, _, (at, found) in replies.parcels:
        numbers[1 + at] = found
    return numbers[distinct.searchsorted(names, side="right")]
