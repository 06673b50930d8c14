"""The way in for every search: compiled kernels, or plain Python if the metric is a function."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .._base.types import Array
from .._index.snapshot import Snapshot
from ..results import Matches, Neighbors, Pairs, offsets_of
from . import knn, pairs, pysearch, radius
from .executor import radii_of


class Route(NamedTuple):
    """One function for each kind of search. See the compiled ones for their arguments."""

    nearest: Callable[..., Neighbors]
    nearest_others: Callable[..., Neighbors]
    count_within: Callable[..., Array]
    within: Callable[..., Matches]
    pairs: Callable[..., Pairs]
    count_pairs: Callable[..., Array]


_COMPILED = Route(
    knn.nearest, knn.nearest_others, radius.count, radius.within, pairs.find, pairs.count
)
_IN_PYTHON = Route(*(getattr(pysearch, name) for name in Route._fields))


def route(snapshot: Snapshot, other: Snapshot | None = None) -> Route:
    """An empty tree goes by Python too, so that kernels may count on a point."""
    is_compiled = snapshot.size and snapshot.plan.metric.compiled and (other or snapshot).size
    return _COMPILED if is_compiled else _IN_PYTHON


def within_in_pieces(
    snapshot: Snapshot, x: Array, radii: Array, sort: bool, most: int, workers: int
) -> Iterator[tuple[slice, Matches]]:
    """Runs of queries with at most `most` matches between them, or of one query that has more."""
    x, chosen = x.copy(), route(snapshot)
    offsets = offsets_of(
        chosen.count_within(snapshot, x, radii, workers)
    )  # so that bad input fails now
    most = min(most, int(offsets[-1]))

    def generate() -> Iterator[tuple[slice, Matches]]:
        start = 0
        while start < len(x):
            fitting = int(offsets.searchsorted(offsets[start] + most, side="right")) - 1
            rows = slice(start, max(fitting, start + 1))
            yield rows, chosen.within(snapshot, x[rows], radii_of(radii, rows), sort, True, workers)
            start = rows.stop

    return generate()
