"""The tasks of a search. None changes its input, so Dask may run any of them twice.

A question is (rows of the block, points, radii or one radius). A reply begins with the same rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base import memory
from .._base.types import Array
from .._internal import lists, routing
from ..results import Neighbors, offsets_of
from .atlas import Atlas, Groups
from .exchange import Mail, Parcel
from .graph import Graph, Key, call
from .pieces import Piece
from .rounds import AnswerTasks, Questions, ask


class SearchSteps(NamedTuple):
    """Blocks of queries with their radii, and the pieces to ask, all in one graph."""

    graph: Graph
    atlas: Atlas
    pieces: list[Key]
    answerers: AnswerTasks
    x: list[Key]
    radii: list[Key]

    def nearest_replies(self, k: int) -> tuple[list[Key], list[Key]]:
        """What the home pieces find, and then what the others within that bound can add."""
        asking, answer = (self.graph, self.pieces, self.answerers), call(_answer_nearest, k)
        first = ask(*asking, call(ask_home, self.atlas), answer, self.x, self.radii)
        return first, ask(*asking, call(_ask_others, self.atlas), answer, self.x, self.radii, first)

    def nearest(self, k: int) -> list[Key]:
        """`Neighbors` for each block."""
        return self.graph.map("merge", call(_merge, k), *self.nearest_replies(k))

    def visits(self, k: int) -> list[Key]:
        """For each block, how many pieces each query asks."""
        return self.graph.map("visits", _visits, *self.nearest_replies(k))

    def counts(self) -> list[Key]:
        asking = (self.graph, self.pieces, self.answerers, call(ask_all, self.atlas))
        replies = ask(*asking, _answer_count, self.x, self.radii)
        return self.graph.map("total", _total, self.x, replies)

    def matches(self) -> list[Key]:
        """For each block, the columns (row of the block, index, distance)."""
        asking = (self.graph, self.pieces, self.answerers, call(ask_all, self.atlas))
        return self.graph.map("list", _list, ask(*asking, _answer_matches, self.x, self.radii))


# Asking


def _radii_of(radii: Array, rows: Array) -> Array:
    return radii[rows] if radii.ndim else radii


def questions(groups: Groups, x: Array, radii: Array) -> Questions:
    x = np.ascontiguousarray(x)
    return {at: (rows, x.take(rows, axis=0), _radii_of(radii, rows)) for at, rows in groups.items()}


def ask_home(atlas: Atlas, x: Array, radii: Array) -> Questions:
    dealt = atlas.cuts.deal(atlas.cuts.homes(atlas.metric.embed(x, "x")), x)
    return {at: (rows, points, _radii_of(radii, rows)) for at, (rows, points) in dealt.items()}


def _ask_others(atlas: Atlas, x: Array, radii: Array, first: Mail) -> Questions:
    bounds, last_rows = np.empty(len(x)), np.empty(len(x), np.int64)
    for _, _, (rows, distances, indices) in first.parcels:
        bounds[rows], last_rows[rows] = distances[:, -1], indices[:, -1]
    np.minimum(bounds, radii, out=bounds)
    embedded = atlas.metric.embed(x, "x")
    groups = atlas.in_reach(embedded, bounds, last_rows, atlas.cuts.homes(embedded))
    return questions(groups, x, bounds)


def ask_all(atlas: Atlas, x: Array, radii: Array) -> Questions:
    return questions(atlas.in_reach(atlas.metric.embed(x, "x"), radii), x, radii)


# Answering. A task searches all its parcels as one batch, since nearby queries share work.


def as_batch(mail: Mail) -> tuple[Array, Array]:
    radii = mail.column(2)
    return np.concatenate(mail.column(1)), np.concatenate(radii) if radii[0].ndim else radii[0]


def runs(mail: Mail) -> Iterator[tuple[Parcel, Array, slice]]:
    """Each parcel, its rows, and where they are in the batch."""
    stop = 0
    for parcel, rows in zip(mail.parcels, mail.column(0), strict=True):
        start, stop = stop, stop + len(rows)
        yield parcel, rows, slice(start, stop)


def _answer_nearest(k: int, piece: Piece, mail: Mail) -> Mail:
    if not mail.parcels:
        return mail
    x, radii = as_batch(mail)
    distances, indices = piece.tree.query(x, k, max_distance=radii)
    indices = piece.global_rows(indices)
    return Mail(
        parcel.reply(rows, distances[run], indices[run]) for parcel, rows, run in runs(mail)
    )


def _answer_count(piece: Piece, mail: Mail) -> Mail:
    if not mail.parcels:
        return mail
    counts = piece.tree.count_radius(*as_batch(mail))
    return Mail(parcel.reply(rows, counts[run]) for parcel, rows, run in runs(mail))


def _answer_matches(piece: Piece, mail: Mail) -> Mail:
    if not mail.parcels:
        return mail
    matches = piece.tree.query_radius(*as_batch(mail), sort=True)
    counts, indices, replies = matches.counts, piece.global_rows(matches.indices), []
    for parcel, rows, run in runs(mail):
        flat = slice(matches.offsets[run.start], matches.offsets[run.stop])
        replies.append(parcel.reply(rows, counts[run], indices[flat], matches.distances[flat]))
    return Mail(replies)


# Putting the replies together


def _merge(k: int, first: Mail, second: Mail) -> Neighbors:
    count = sum(map(len, first.column(0)))
    best = _allocate(count, k)
    for _, _, (rows, distances, indices) in first.parcels:
        _put(best, rows, distances, indices)
    for _, _, (rows, distances, indices) in second.parcels:
        merged = best.distances.take(rows, axis=0), best.indices.take(rows, axis=0)
        more = _allocate(len(rows), k)
        _put(more, np.arange(len(rows), dtype=rows.dtype), distances, indices)
        lists.merge(*merged, *more)
        _put(best, rows, *merged)
    return best


def _allocate(count: int, k: int) -> Neighbors:
    return Neighbors(np.empty((count, k)), np.empty((count, k), np.int64))


def _put(target: Neighbors, rows: Array, distances: Array, indices: Array) -> None:
    routing.put_lists(*target, rows, distances, indices, np.iinfo(indices.dtype).max)


def without_self(start: int, found: Neighbors) -> Neighbors:
    return found.without(np.arange(start, start + len(found.indices)))


def _visits(first: Mail, second: Mail) -> Array:
    return np.bincount(np.concatenate([np.empty(0, np.int64), *first.column(0), *second.column(0)]))


def _total(x: Array, replies: Mail) -> Array:
    total = np.zeros(len(x), np.int64)
    for _, _, (rows, counts) in replies.parcels:
        total[rows] += counts
    return total


def _list(replies: Mail) -> tuple[Array, Array, Array]:
    count = sum(map(len, replies.column(2)))
    memory.require(64 * count, f"{count:,} matches of one chunk", "use count_radius, or lower r")
    asked, counts, indices, distances = (
        np.concatenate([np.empty(0, dtype), *replies.column(at)])
        for at, dtype in enumerate((np.int64, np.int64, np.int64, np.float64))
    )
    # Each piece's answer to a query is sorted: line those up, then sort where there are several.
    by_row = np.argsort(asked, kind="stable")
    shifts = offsets_of(counts)[by_row] - offsets_of(counts[by_row])[:-1]
    order = np.arange(count) + shifts.repeat(counts[by_row])
    rows = asked[by_row].repeat(counts[by_row])
    is_mixed = (np.bincount(asked[counts > 0]) > 1)[rows]
    mixed = order[is_mixed]
    order[is_mixed] = mixed[np.lexsort((indices[mixed], distances[mixed], rows[is_mixed]))]
    return rows, indices[order], distances[order]
