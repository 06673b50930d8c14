"""Looking up values by index. They stay in the order of their rows, and are never shuffled."""

from typing import Any, NamedTuple, cast

import numpy as np

from .._base import inputs, payloads
from .._base.types import MISSING, Array
from .._learn import learning
from ..results import Neighbors
from . import blocks
from .atlas import group
from .blocks import Lengths
from .exchange import Mail
from .graph import Graph, Key, call
from .rounds import Desks, Questions, ask


def look_up(
    graph: Graph,
    stored: list[Key],
    lengths: Lengths,
    indices: list[Key],
    expected: Array,
    size: float,
) -> list[Key]:
    """For each block of indices, replies of (places, entries) for those that are not `MISSING`.

    `stored` are blocks with a `take` method. `expected` is a sample of the indices, each of which
    stands for `size` tasks' worth.
    """
    starts = np.array(blocks.starts_of(lengths))
    loads = size * np.bincount(_blocks_of(starts, expected), minlength=len(starts))
    desks = Desks.for_loads(loads, len(indices))
    return ask(graph, stored, desks, call(_ask, starts), _answer, indices)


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


def _arrange(like: Array, replies: Mail) -> Array:
    parts = replies.column(1)
    values = np.empty(sum(map(len, parts)), payloads.common_dtype(parts or [like]))
    for _, _, (at, part) in replies.parcels:
        values[at] = part
    return values


class _Voters(NamedTuple):
    """What `learning.classify` needs of a snapshot, when only the neighbours' labels are here."""

    labels: Array
    size: int = MISSING

    def values(self, indices: Array) -> Array:
        return self.labels


def vote(
    weights: str, fills: list[Any], like: Array, start: int, found: Neighbors, replies: Mail
) -> Array:
    """The labels of a block of queries. `fills` holds the fill, if one was given."""
    fill = fills[0] if fills else learning.NO_FILL
    voters = cast(Any, _Voters(_arrange(like, replies)))
    try:
        winners = learning.classify(voters, found, weights, fill)
    except inputs.BadRowError as error:
        with blocks.rows_from(start if error.name == "x" else 0):
            raise
    return payloads.converted(winners, payloads.common_dtype([like, winners]))
