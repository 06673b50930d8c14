"""The methods of `NumbaView` in compiled code. Importing this tells Numba of them."""

import math
from typing import Any

import numpy as np
from numba import literal_unroll, types
from numba.core import errors
from numba.extending import (
    overload,
    overload_attribute,
    overload_method,
    register_jitable,
)

from .._base.types import Array
from .._kernels.compiler.jit import by_type
from .._kernels.compiler.raw import array_at
from .._kernels.few_queries import (
    COUNT,
    LIST,
    NEAREST,
    NO_MEMORY,
    ROUNDED,
    SORTED_LIST,
    WRONG_LENGTH,
)
from .._kernels.loans import Spare, borrow, give_back
from .._kernels.simd import stack_array
from ..results import Neighbors
from .link import DIMENSIONS, SIZE, ViewType, ask, refuse

_UNCOUNTED = {"_nrt": False}  # counting references would take a third of a search's time
_USUAL_DIMENSIONS = 64
_USUAL_MATCHES = 1024  # a query with more is searched twice


@overload(len, strict=False)
def _len(view: Any) -> Any:
    return (lambda view: view._cells[SIZE]) if isinstance(view, ViewType) else None


@overload_attribute(ViewType, "dimensions", strict=False)
def _dimensions(view: Any) -> Any:
    return lambda view: view._cells[DIMENSIONS]


@overload_method(ViewType, "nearest", jit_options=_UNCOUNTED)
def _nearest(view: Any, x: Any, max_distance: Any = math.inf) -> Any:
    def nearest(view: Any, x: Any, max_distance: Any = math.inf) -> Any:
        distances, indices = stack_array(1, np.float64), stack_array(1, np.int64)
        _ask(view._cells, NEAREST, x, 1, max_distance, distances, indices)
        return Neighbors(distances[0], indices[0])

    return nearest


@overload_method(ViewType, "query")
def _query(view: Any, x: Any, k: Any = 1, max_distance: Any = math.inf) -> Any:
    if not isinstance(k, int | types.Integer | types.Omitted):
        raise errors.TypingError(f"k must be an integer, not {k}")

    def query(view: Any, x: Any, k: Any = 1, max_distance: Any = math.inf) -> Any:
        size = max(int(k), 0)
        distances, indices = _room_for(size)
        _ask(view._cells, NEAREST, x, size, max_distance, distances, indices)
        return Neighbors(distances, indices)

    return query


@overload_method(ViewType, "query_radius")
def _query_radius(view: Any, x: Any, r: Any, sort: Any = False) -> Any:
    def query_radius(view: Any, x: Any, r: Any, sort: Any = False) -> Any:
        job = SORTED_LIST if sort else LIST
        first = stack_array(_USUAL_MATCHES, np.float64), stack_array(_USUAL_MATCHES, np.int64)
        count = _ask(view._cells, job, x, 1, r, first[0], first[1])
        distances, indices = _room_for(count)
        if count > _USUAL_MATCHES:
            _ask(view._cells, job, x, 1, r, distances, indices)
        else:
            for at in range(count):
                distances[at], indices[at] = first[0][at], first[1][at]
        return Neighbors(distances, indices)

    return query_radius


@overload_method(ViewType, "count_radius", jit_options=_UNCOUNTED)
def _count_radius(view: Any, x: Any, r: Any) -> Any:
    def count_radius(view: Any, x: Any, r: Any) -> Any:
        unused = stack_array(1, np.float64), stack_array(1, np.int64)
        return _ask(view._cells, COUNT, x, 1, r, unused[0], unused[1])

    return count_radius


@register_jitable(inline="always")
def _room_for(count: int) -> tuple[Array, Array]:
    """Distances and indices, in one allocation, since each takes a tenth of a search's time."""
    both = np.empty((2, count), np.int64)
    return both[0].view(np.float64), both[1]


@register_jitable(**_UNCOUNTED)
def _ask(cells: Array, job: int, x: Any, k: int, r: float, distances: Array, indices: Array) -> int:
    """Returns the number of matches, for the jobs that have one."""
    stack, radii = stack_array(_USUAL_DIMENSIONS, np.float64), stack_array(1, np.float64)
    offsets, no_spare = stack_array(2, np.int64), Spare(radii[:0], stack_array(1, np.int32))
    if _length(x) != cells[DIMENSIONS]:
        refuse(cells, WRONG_LENGTH)
    address, radii[0] = borrow(stack, no_spare, _length(x)), r
    point = array_at(address, (_length(x),), np.float64)
    found = _copy(x, point) if address else NO_MEMORY
    if not found:
        no_mask = array_at(address, (0,), np.bool_)
        found = ask(cells, job, k, point, radii, no_mask, distances, indices, offsets)
    give_back(stack, no_spare, address)
    if found < 0:
        refuse(cells, found)
    return indices[0] if job == COUNT else offsets[1]


def _copy(x: Any, point: Array) -> int:
    """Copy `x` into float64. Returns a refusal, or 0."""
    raise NotImplementedError


@overload(_copy, strict=False, jit_options=_UNCOUNTED)
def _choose_copy(x: Any, point: Any) -> Any:
    is_flat = isinstance(x, types.Sequence) or getattr(x, "ndim", 0) == 1
    kinds = tuple(x) if isinstance(x, types.BaseTuple) else (x.dtype,) if is_flat else (None,)
    if not all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in kinds):
        raise errors.TypingError(f"x must be one point: an array or a tuple of numbers, not {x}")
    if isinstance(x, types.List):
        return lambda x, point: _copy_list(x, point)
    return _copy_mixed if isinstance(x, types.Tuple | types.NamedTuple) else _copy_alike


def _copy_alike(x: Any, point: Array) -> int:
    is_exact = True
    for axis in range(len(x)):
        point[axis] = x[axis]
        is_exact &= _is_exact(x[axis])
    return 0 if is_exact else ROUNDED


def _copy_mixed(x: Any, point: Array) -> int:
    is_exact, axis = True, 0
    for number in literal_unroll(x):
        point[axis] = number
        is_exact, axis = is_exact & _is_exact(number), axis + 1
    return 0 if is_exact else ROUNDED


# A list can be read only by code that counts references.
_copy_list = register_jitable(_nrt=True)(_copy_alike)
_length_of_list = register_jitable(_nrt=True)(lambda x: len(x))


@by_type
def _length(x: Any) -> Any:
    return (lambda x: _length_of_list(x)) if isinstance(x, types.List) else lambda x: len(x)


@by_type
def _is_exact(number: Any) -> Any:
    """Whether float64 holds it."""
    if not isinstance(number, types.Integer):
        return lambda number: True
    whole = types.unliteral(number)
    beyond = float(whole.maxval + 1)
    return lambda number: np.float64(number) < beyond and whole(np.float64(number)) == number
