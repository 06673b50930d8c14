"""`allowed`, `beyond` and `where` across the pieces.

The points' keys travel to their pieces, and each query's go with its questions. Each piece then
applies the conditions as any `KDTree` does. A *guide* spares the pieces that cannot help.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import conditions
from .._base import keys
from .._base.types import Array
from ..conditions import Before, KeyCondition, Same, name_of
from ..tree import KDTree
from . import columns, values
from .atlas import Groups
from .columns import Column, Rows
from .graph import Graph, Key, call
from .pieces import Forest, Piece
from .pinning import refuse_shuffled

_MOST_WITNESSES = 1024


class Conditions(NamedTuple):
    """As the caller gave them."""

    allowed: Any = None
    beyond: Any = None
    where: Sequence[KeyCondition] = ()

    @classmethod
    def of(cls, allowed: Any, beyond: Any, where: Any) -> "Conditions":
        return cls(allowed, beyond, () if where is None else conditions.listed(where))

    @property
    def are_any(self) -> bool:
        return self.allowed is not None or self.beyond is not None or bool(self.where)

    def by_query(self) -> list[tuple[str, Any]]:
        """The arguments that may have an entry for each query, with their names."""
        wanted = [(name_of(each, "query_keys"), each.query_keys) for each in self.where]
        return [("beyond", self.beyond), *wanted]

    def with_by_query(self, beyond: Any, *wanted: Any) -> "Conditions":
        where = zip(self.where, wanted, strict=True)
        return Conditions(self.allowed, beyond, [type(of)(of.point_keys, own) for of, own in where])


Tests = tuple[type[KeyCondition], ...]


def options(tests: Tests, ours: Sequence[Array], theirs: Sequence[Array]) -> dict[str, Any]:
    """`KDTree`'s keywords. The queries have a column for each test, and then perhaps `beyond`."""
    where = [
        test(own, wanted if wanted.ndim else wanted[()])
        for test, own, wanted in zip(tests, ours, theirs, strict=False)
    ]
    return {"where": where or None, "beyond": theirs[-1] if len(theirs) > len(tests) else None}


class Checked(NamedTuple):
    """In the form that `options` takes. A mask is one more test."""

    tests: Tests
    ours: list[Column]
    theirs: list[Column]

    def for_samples(self) -> dict[str, Any]:
        ours, theirs = ([column.sample for column in side] for side in (self.ours, self.theirs))
        return options(self.tests, ours, theirs)


def checked(given: Conditions, forest: Forest, queries: Rows, are_stored: bool) -> Checked:
    points = Rows("points", (sum(forest.lengths),), forest.index_digest, forest.sample.rows)
    clauses = [_clause(each, points, None if are_stored else queries) for each in given.where]
    if given.allowed is not None:
        refuse_shuffled(given.allowed, "allowed")
        mask = columns.of_mask(given.allowed, points)
        clauses.append((Same, mask, columns.held(np.array(True), queries)))
    tests, ours, theirs = ([clause[at] for clause in clauses] for at in range(3))
    if given.beyond is not None:
        theirs.append(columns.of_distances(given.beyond, "beyond", queries))
    return Checked(tuple(tests), ours, theirs)


def _clause(condition: KeyCondition, points: Rows, queries: Rows | None) -> tuple[Any, ...]:
    conditions.check_sides(condition, has_queries=queries is not None)
    name, theirs_name = name_of(condition, "point_keys"), name_of(condition, "query_keys")
    is_ordered = isinstance(condition, Before)
    refuse_shuffled(condition.point_keys, name)
    check = call(conditions.check_by_index, math.prod(points.shape))
    ours = theirs = columns.of_keys(condition.point_keys, name, points, check, is_ordered)
    kinds = [(name, kind) for kind in sorted(filter(None, ours.kinds))]
    if queries:
        check = call(conditions.check_by_query, queries.shape)
        theirs = columns.of_keys(condition.query_keys, theirs_name, queries, check, is_ordered)
        kinds += [(theirs_name, kind) for kind in sorted(filter(None, theirs.kinds))]
    keys.check_comparable(kinds, is_ordered)
    return type(condition), ours, theirs


class Guide(NamedTuple):
    """The sample of the points with its keys, and each piece's *witnesses* for each test.

    Those are a few of its keys, of which one passes if any does; or `None`, if it takes many.
    """

    tests: Tests
    sample_tree: KDTree
    sample_keys: list[Array]
    witnesses: list[list[Array | None]]

    def bounds(self, x: Array, k: int, theirs: Sequence[Array]) -> Array:
        """The k-th distance within the sample, which the true one cannot exceed."""
        wanted = options(self.tests, self.sample_keys, theirs)
        return self.sample_tree.query(x, k, workers=1, **wanted).distances[:, -1]

    def narrowed(self, groups: Groups, theirs: Sequence[Array]) -> Groups:
        """Without the queries for which a piece has no point that passes."""
        kept = {}
        for piece, rows in groups.items():
            is_kept = np.ones(len(rows), np.bool_)
            for test, own, wanted in zip(self.tests, self.witnesses[piece], theirs, strict=False):
                if own is not None:
                    is_kept &= _some_pass(test, own, columns.entries_of(wanted, rows))
            if is_kept.any():
                kept[piece] = rows[is_kept]
        return kept


def shared_out(
    graph: Graph, forest: Forest, pieces: list[Key], tested: Checked
) -> tuple[list[list[Key]], Key]:
    """For each test the keys of each piece's points, and the `Guide`."""
    rows = graph.map("rows", _rows, pieces) if tested.tests else []
    by_test = []
    for column in tested.ours:
        stored, like = column.in_blocks(graph, forest.lengths), column.sample[:0]
        replies = values.look_up(graph, stored, forest.lengths, rows, np.empty(0, np.int64), 0.0)
        by_test.append(graph.map("keys", call(values.arranged, like), replies))
    find = call(_witnesses, tested.tests)
    witnesses = graph.step(
        "witness", ((find, *own) for _, *own in zip(pieces, *by_test, strict=True))
    )
    make = call(Guide, tested.tests, forest.sample_tree, [column.sample for column in tested.ours])
    return by_test, graph.step("guide", [(make, witnesses)])[0]


def _rows(piece: Piece) -> Array:
    return piece.rows[:-1].astype(np.int64)


def _as_integers(test: type[KeyCondition], *sides: Array) -> list[Array]:
    return keys.as_integers([keys.of(side, "keys") for side in sides], is_ordered=test is Before)


def _witnesses(tests: Tests, *ours: Array) -> list[Array | None]:
    return list(map(_witnesses_for, tests, ours))


def _witnesses_for(test: type[KeyCondition], own: Array) -> Array | None:
    (codes,) = _as_integers(test, own)
    if test is not Same:
        return own[[codes.argmin(), codes.argmax()]] if len(own) else own
    if len(distinct := np.unique(codes)) > _MOST_WITNESSES:
        return None
    places = np.empty(len(distinct), np.int64)
    places[distinct.searchsorted(codes)] = np.arange(len(codes))
    return own[places]


def _some_pass(test: type[KeyCondition], witnesses: Array, wanted: Array) -> Array:
    ours, theirs = _as_integers(test, witnesses, wanted.reshape(-1))
    if test is Same:
        return np.isin(theirs, ours)
    holds = np.less if test is Before else np.not_equal
    return np.logical_or.reduce(holds.outer(ours, theirs))
