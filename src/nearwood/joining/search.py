"""The matches of a batch of rows, in runs of bounded size."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.row_errors import renumbered
from .._base.types import MISSING, Array
from .._internal import selected, without_own
from ..conditions import KeyCondition
from ..results import Matches, Neighbors, no_neighbors
from ..tree import KDTree
from .terms import Terms

_MATCHES_A_RUN = 2**20
_FEW_NEIGHBORS = 64  # slots for so many cost less than counting how many will be filled


def runs(
    tree: KDTree,
    x: Array,
    terms: Terms,
    where: Sequence[KeyCondition] = (),
    own: Array | None = None,
) -> Iterator[Matches]:
    """The matches of one run of `x` after another, nearest first. There is at least one run.

    If the queries are stored points, `own` has their indices, and none matches itself.
    """
    if not (len(x) and len(tree)):
        yield flattened(no_neighbors(len(x), 0))
        return
    limit = terms.max_distance
    if terms.one_to_one:
        found = tree.match(x, max_distance=limit, where=where or None)
        yield flattened(Neighbors(*(part[:, None] for part in found)))
        return
    # A search with conditions reads every point's key, so its runs grow with the tree.
    most = max(_MATCHES_A_RUN, 2 * len(tree) * bool(where))
    if terms.k is None or _takes_all(tree, x, terms.k, limit, where):
        options: dict[str, Any] = {"max_matches": most, "sort": True, "where": where or None}
        for rows, matches in tree.iter_radius(x, limit, **options):
            yield matches if own is None else without_own(matches, own[rows])
        return
    k = terms.k + (own is not None)
    step = max(most // k, 1)
    for rows in (slice(start, start + step) for start in range(0, len(x), step)):
        conditions = [type(one)(one.point_keys, one.query_keys[rows]) for one in where]
        with renumbered(rows.start):
            found = tree.query(x[rows], k, max_distance=limit, where=conditions or None)
        yield flattened(found if own is None else found.without(own[rows]))


def _takes_all(tree: KDTree, x: Array, k: int, limit: float, where: Sequence[KeyCondition]) -> bool:
    """Whether a large `k` limits no query, so that most of its slots would stay empty."""
    if k <= _FEW_NEIGHBORS:
        return False
    if k >= len(tree):
        return True
    is_narrowed = limit < math.inf or bool(where)
    return is_narrowed and k >= tree.count_radius(x, limit, where=where or None).max()


def flattened(found: Neighbors) -> Matches:
    """`(m, k)` neighbours without their empty slots."""
    rows, k = found.indices.shape
    offsets = np.arange(rows + 1) * k
    matches = Matches(found.indices.ravel(), found.distances.ravel(), offsets, MISSING)
    is_found = matches.indices != MISSING
    return matches if is_found.all() else selected(matches, is_found)
