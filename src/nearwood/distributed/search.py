"""The tasks of a search. None changes its input, so Dask may run any of them twice.

A question is (rows of the block, points, radii, and then the queries' columns for any conditions).
A reply begins with the same rows.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import memory
from .._base.types import Array
from .._internal import lists, routing
from ..results import Neighbors, offsets_of
from .atlas import Atlas, Groups
from .columns import entries_of, together
from .conditions import Guide, Tests, options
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
    # See `conditions`:
    tests: Tests = ()
    ours: Sequence[list[Key]] = ()  # by test, then by piece
    theirs: Sequence[list[Key]] = ()  # by column, then by block
    guide: Key = None

    def nearest_replies(self, k: int) -> tuple[list[Key], list[Key]]:
        """What the home pieces find, and then what the others within that bound can add."""
        answer = call(_answer_nearest, k)
        first = self._ask(call(ask_home, self.atlas), answer)
        return first, self._ask(call(_ask_others, self.atlas), answer, first, self._guides())

    def nearest(self, k: int) -> list[Key]:
        """`Neighbors` for each block."""
        return self.graph.map("merge", call(_merge, k), *self.nearest_replies(k))

    def visits(self, k: int) -> list[Key]:
        """For each block, how many pieces each query asks."""
        return self.graph.map("visits", _visits, *self.nearest_replies(k))

    def counts(self) -> list[Key]:
        replies = self._ask(call(_ask_in_reach, self.atlas), _answer_count, self._guides())
        return self.graph.map("total", _total, self.x, replies)

    def matches(self) -> list[Key]:
        """For each block, the columns (row of the block, index, distance)."""
        replies = self._ask(call(_ask_in_reach, self.atlas), _answer_matches, self._guides())
        return self.graph.map("list", _list, replies)

    def _guides(self) -> list[Key]:
        return [self.guide or self.graph.constants([None])[0]] * len(self.x)

    def _ask(
        self, pose: Callable[..., Questions], answer: Callable[..., Mail], *more: list[Key]
    ) -> list[Key]:
        holders = [list(held) for held in zip(self.pieces, *self.ours, strict=True)]
        asking = self.graph, holders, self.answerers, pose, call(_answer, answer, self.tests)
        return ask(*asking, *more, self.x, self.radii, *self.theirs)


# Asking


def questions(groups: Groups, x: Array, *columns: Array) -> Questions:
    x = np.ascontiguousarray(x)
    return {
        at: (rows, x.take(rows, axis=0), *(entries_of(column, rows) for column in columns))
        for at, rows in groups.items()
    }


def ask_home(atlas: Atlas, x: Array, *columns: Array) -> Questions:
    dealt = atlas.cuts.deal(atlas.cuts.homes(atlas.metric.embed(x, "x")), x)
    return {
        at: (rows, points, *(entries_of(column, rows) for column in columns))
        for at, (rows, points) in dealt.items()
    }


def _ask_others(
    atlas: Atlas, first: Mail, guide: Guide | None, x: Array, radii: Array, *theirs: Array
) -> Questions:
    bounds, last_rows = np.empty(len(x)), np.empty(len(x), np.int64)
    for _, _, (rows, distances, indices) in first.parcels:
        bounds[rows], last_rows[rows] = distances[:, -1], indices[:, -1]
    if guide and len(rows := np.flatnonzero(bounds == np.inf)):
        k, wanted = distances.shape[1], [entries_of(column, rows) for column in theirs]
        bounds[rows] = guide.bounds(x[rows], k, wanted)
    np.minimum(bounds, radii, out=bounds)
    embedded = atlas.metric.embed(x, "x")
    groups = atlas.in_reach(embedded, bounds, last_rows, atlas.cuts.homes(embedded))
    return questions(guide.narrowed(groups, theirs) if guide else groups, x, bounds, *theirs)


def _ask_in_reach(
    atlas: Atlas, guide: Guide | None, x: Array, radii: Array, *theirs: Array
) -> Questions:
    groups = atlas.in_reach(atlas.metric.embed(x, "x"), radii)
    return questions(guide.narrowed(groups, theirs) if guide else groups, x, radii, *theirs)


def ask_all(atlas: Atlas, x: Array, radii: Array) -> Questions:
    return _ask_in_reach(atlas, None, x, radii)


# Answering. A task searches all its parcels as one batch, since nearby queries share work.


def as_batch(mail: Mail) -> tuple[Array, Array]:
    return np.concatenate(mail.column(1)), together(mail.column(2))


def runs(mail: Mail) -> Iterator[tuple[Parcel, Array, slice]]:
    """Each parcel, its rows, and where they are in the batch."""
    stop = 0
    for parcel, rows in zip(mail.parcels, mail.column(0), strict=True):
        start, stop = stop, stop + len(rows)
        yield parcel, rows, slice(start, stop)


def _answer(answer: Callable[..., Mail], tests: Tests, held: list[Any], mail: Mail) -> Mail:
    """`held` is a piece, and its keys for each test."""
    if not mail.parcels:
        return mail
    theirs = [together(mail.column(at)) for at in range(3, len(mail.parcels[0].contents))]
    return answer(held[0], mail, options(tests, held[1:], theirs))


def _answer_nearest(k: int, piece: Piece, mail: Mail, wanted: dict[str, Any]) -> Mail:
    x, radii = as_batch(mail)
    distances, indices = piece.tree.query(x, k, max_distance=radii, **wanted)
    indices = piece.global_rows(indices)
    return Mail(
        parcel.reply(rows, distances[run], indices[run]) for parcel, rows, run in runs(mail)
    )


def _answer_count(piece: Piece, mail: Mail, wanted: dict[str, Any]) -> Mail:
    counts = piece.tree.count_radius(*as_batch(mail), **wanted)
    return Mail(parcel.reply(rows, counts[run]) for parcel, rows, run in runs(mail))


def _answer_matches(piece: Piece, mail: Mail, wanted: dict[str, Any]) -> Mail:
    matches = piece.tree.query_radius(*as_batch(mail), sort=True, **wanted)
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


def table(start: int, matches: tuple[Array, Array, Array]) -> Any:
    """One block of `SearchSteps.matches` as a pandas frame."""
    import pandas as pd

    rows, indices, distances = matches
    return pd.DataFrame({"query": start + rows, "index": indices, "distance": distances})
