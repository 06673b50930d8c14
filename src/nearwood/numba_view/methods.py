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
)

from .._base.types import Array
from .._kernels.one_query import COUNT, LIST, NEAREST, ROUNDED, SORTED_LIST
from .._kernels.simd import stack_array
from ..results import Neighbors
from .link import DIMENSIONS, SIZE, ViewType, ask, refuse

_USUAL_MATCHES = 1024  # a query with more is searched twice


@overload(len, strict=False)
def _len(view: Any) -> Any:
    return (lambda view: view._cells[SIZE]) if isinstance(view, ViewType) else None


@overload_attribute(ViewType, "dimensions", strict=False)
def _dimensions(view: Any) -> Any:
    return lambda view: view._cells[DIMENSIONS]


@overload_method(ViewType, "nearest")
def _nearest(view: Any, x: Any, max_distance: Any = math.inf) -> Any:
    def nearest(view: Any, x: Any, max_distance: Any = math.inf) -> Any:
        distances, indices = stack_array(1, np.float64), stack_array(1, np.int64)
        ask(view._cells, NEAREST, _point(view._cells, x), 1, max_distance, distances, indices)
        return Neighbors(distances[0], indices[0])

    return nearest


@overload_method(ViewType, "query")
def _query(view: Any, x: Any, k: Any = 1, max_distance: Any = math.inf) -> Any:
    if not isinstance(k, int | types.Integer | types.Omitted):
        raise errors.TypingError(f"k must be an integer, not {k}")

    def query(view: Any, x: Any, k: Any = 1, max_distance: Any = math.inf) -> Any:
        size = max(int(k), 0)
        distances, indices = np.empty(size), np.empty(size, np.int64)
        ask(view._cells, NEAREST, _point(view._cells, x), size, max_distance, distances, indices)
        return Neighbors(distances, indices)

    return query


@overload_method(ViewType, "query_radius")
def _query_radius(view: Any, x: Any, r: Any, sort: Any = False) -> Any:
    def query_radius(view: Any, x: Any, r: Any, sort: Any = False) -> Any:
        job, point = SORTED_LIST if sort else LIST, _point(view._cells, x)
        first = stack_array(_USUAL_MATCHES, np.float64), stack_array(_USUAL_MATCHES, np.int64)
        count = ask(view._cells, job, point, 1, r, first[0], first[1])
        distances, indices = np.empty(count), np.empty(count, np.int64)
        if count > _USUAL_MATCHES:
            ask(view._cells, job, point, 1, r, distances, indices)
        else:
            for at in range(count):
                distances[at], indices[at] = first[0][at], first[1][at]
        return Neighbors(distances, indices)

    return query_radius


@overload_method(ViewType, "count_radius")
def _count_radius(view: Any, x: Any, r: Any) -> Any:
    def count_radius(view: Any, x: Any, r: Any) -> Any:
        unused = stack_array(1, np.float64), stack_array(1, np.int64)
        return ask(view._cells, COUNT, _point(view._cells, x), 1, r, unused[0], unused[1])

    return count_radius


def _point(cells: Array, x: Any) -> Array:
    """`x` as contiguous float64."""
    raise NotImplementedError


@overload(_point, strict=False)
def _choose_point(cells: Any, x: Any) -> Any:
    is_flat = isinstance(x, types.Sequence) or getattr(x, "ndim", 0) == 1
    kinds = tuple(x) if isinstance(x, types.BaseTuple) else (x.dtype,) if is_flat else (None,)
    if not all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in kinds):
        raise errors.TypingError(f"x must be one point: an array or a tuple of numbers, not {x}")
    if isinstance(x, types.Array) and (x.dtype, x.layout) == (types.float64, "C"):
        return lambda cells, x: x

    def of_one_type(cells: Array, x: Any) -> Array:
        point = np.empty(len(x))
        for axis in range(len(x)):
            point[axis] = _exactly(cells, x[axis])
        return point

    def of_mixed_types(cells: Array, x: Any) -> Array:
        point, axis = np.empty(len(x)), 0
        for number in literal_unroll(x):
            point[axis] = _exactly(cells, number)
            axis += 1  # noqa: SIM113 (Numba unrolls only this form of loop)
        return point

    return of_mixed_types if isinstance(x, types.Tuple | types.NamedTuple) else of_one_type


def _exactly(cells: Array, number: Any) -> float:
    raise NotImplementedError


@overload(_exactly, strict=False)
def _choose_exactly(cells: Any, number: Any) -> Any:
    if not isinstance(number, types.Integer):
        return lambda cells, number: np.float64(number)
    whole, beyond = types.unliteral(number), float(types.unliteral(number).maxval + 1)

    def of_integer(cells: Array, number: Any) -> float:
        if np.float64(number) >= beyond or whole(np.float64(number)) != number:
            refuse(cells, ROUNDED)
        return np.float64(number)

    return of_integer
