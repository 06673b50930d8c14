"""Packing trees for `few_queries.answer`, and finding the compiled forms that it is to call."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from .._base.arrays import read_only
from .._base.types import Array
from .._kernels import few_queries, lists
from .._kernels.collect.nearest import Nearest
from .._kernels.collect.nearest_k import NearestK
from .._kernels.collect.within import ENTRY, Output, Within, write_matches
from .._kernels.compiler.addresses import PACKED_WORDS, Packed, pack
from .._kernels.compiler.forms import compiling
from .._kernels.compiler.jit import address_of
from .._kernels.embedding import Embedding
from .._kernels.few_queries import LIST, NEAREST, SORTED_LIST, Kernels, Stop
from .._kernels.layout import Points, Tree
from .._kernels.loans import Spare
from .._kernels.search import traverse
from .._kernels.search.conditions import ALL_POINTS, Condition
from .._kernels.search.distances import Manhattan
from .._kernels.search.packet import Batch, kind_of_form, kind_of_tree
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, walk
from .outputs import room_for_matches, room_for_neighbors

_SPARE = Spare(np.empty(2**18), np.zeros(1, np.int32))
_INTEGERS, _FLOATS = numba.int64[::1], numba.float64[::1]
_SORT = _INTEGERS, _FLOATS, _INTEGERS, numba.float64[:, ::1], _INTEGERS, numba.int64, numba.int64
_ANY_POINTS = Points(np.empty((0, 0)), np.empty(0, np.int32))

_pack: Any = pack  # these are Numba's dispatchers, and not plain functions
_answer: Any = few_queries.answer
_sort_rows: Any = lists.sort_rows

_packers: dict[Hashable, Callable[..., int]] = {}
_answerers: dict[bool, int] = {}  # by whether there is a period


class Stops(NamedTuple):
    answer: int  # the address of `few_queries.answer`
    address: int
    kept_alive: Any  # all that the address leads to


def kernels_in_memory(tree: Tree, metric: Any, job: int, k: int) -> Kernels | None:
    """The forms for one job. `None` if they have not all been needed yet."""
    kind = Within if job != NEAREST else Nearest if k == 1 else NearestK
    search = traverse.search.addresses.get(kind_of_form(tree, metric, Condition, kind))
    write = write_matches.addresses.get(kind_of_tree(tree, metric)) if job >= LIST else 0
    if (
        search is None
        or write is None
        or (job == SORTED_LIST and _SORT not in _sort_rows.overloads)
    ):
        return None
    sort = address_of(_sort_rows, _SORT) if job == SORTED_LIST else 0
    one, several, within = (search if kind is each else 0 for each in (Nearest, NearestK, Within))
    return Kernels(one, several, within, write, sort)


@compiling()
def all_kernels(tree: Tree, metric: Any) -> Kernels:
    """Load or compile the forms for every job, by running each with no queries."""
    axes, nothing = len(tree.points.coords), np.zeros(0, np.int64)
    batch = Batch(read_only(np.empty((0, axes))), IN_ORDER, np.zeros(1))
    run = functools.partial(
        walk, tree, metric, UNRESTRICTED[ALL_POINTS], batch=batch, turn=0, stop=0
    )
    run(lambda room, _: room.nearest(room_for_neighbors(0, 1), 1, 1.0, 0))
    run(lambda room, _: room.nearest(room_for_neighbors(0, 2), 2, 1.0, 0))
    run(lambda room, _: room.counter(nothing))
    out, log = Output(nothing, nothing, *room_for_matches(0, True)), np.empty(0, ENTRY)
    write_matches(tree, metric, batch, np.empty((axes, 1)), log, out, 0)
    lists.sort_rows(nothing, out.distances, nothing, np.empty((2, 2)), nothing, 0, 0)
    jobs = (NEAREST, 1), (NEAREST, 2), (SORTED_LIST, 1)
    each: Any = [kernels_in_memory(tree, metric, *job) for job in jobs]
    return Kernels(*map(max, *each))


def packed(
    parts: Sequence[tuple[Tree, Condition, Array, Kernels]],
    metric: Any,
    embedding: Embedding,
    dimensions: int,
    axes: int,
) -> Stops:
    """Each part is a tree, its condition, its removal marks and its forms."""
    largest = max([tree.size for tree, *_ in parts])
    shared = embedding, dimensions, axes, len(parts), largest, _SPARE
    stops = [Stop._make((tree, metric, *own, *shared)) for tree, *own in parts]
    address, kept_alive = pack_all(stops, [kind_of_tree(stop.tree, metric) for stop in stops])
    return Stops(_answerer(stops[0]), address, kept_alive)


def pack_all(values: Sequence[Any], kinds: Sequence[Hashable]) -> tuple[int, Any]:
    """The address of some tuples, and what keeps it valid. Each one's kind settles its type."""
    room = np.empty((len(values), PACKED_WORDS), np.int64)
    for row, (value, kind) in enumerate(zip(values, kinds, strict=True)):
        if kind not in _packers:
            _packers[kind] = _pack.compile((numba.typeof(value), numba.typeof(room), numba.int64))
        address = _packers[kind](value, room, row)
    return address, (room, values)


def _answerer(stop: Stop) -> int:
    """Stops are laid out alike whatever their dtype and metric, except that a period takes room."""
    if (has_period := stop.metric.period is not None) not in _answerers:
        tree, metric = stop.tree._replace(points=_ANY_POINTS), Manhattan(stop.metric.period)
        stops = Packed(numba.typeof(stop._replace(tree=tree, metric=metric)))
        signature = stops, *few_queries.ARGUMENTS
        _answer.compile(signature)
        _answerers[has_period] = address_of(_answer, signature)
    return _answerers[has_period]
