"""How a `NumbaView` gets into compiled code, and how that code gets back to the kernels.

There a view is a few integers, among them the addresses of `few_queries.answer` and of the tree. So
the user's function holds no code of the search: it compiles quickly, and once for all trees.
"""

import hashlib
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, errors, imputils
from numba.extending import (
    NativeValue,
    box,
    make_attribute_wrapper,
    models,
    register_jitable,
    register_model,
    unbox,
)

from .._base.types import MAX_COORDINATE, Array
from .._index.snapshot import Snapshot
from .._kernels import few_queries
from .._kernels.compiler.addresses import call_at
from .._kernels.compiler.cache import source_digest
from .._search.stops import Stops

# The integers. Each call from Python gets its own, in which other threads can leave a refusal.
_ANSWER, _STOPS, SIZE, DIMENSIONS, _NEXT_INDEX, _CALLER, _REFUSAL = range(7)

_PROBLEMS = {
    few_queries.WRONG_LENGTH: "x must have as many coordinates as the tree's points",
    few_queries.NOT_FINITE: "x has a NaN or infinite coordinate",
    few_queries.TOO_LARGE: f"x has a coordinate beyond ±{MAX_COORDINATE:g}; rescale the data",
    few_queries.ROUNDED: "x has an integer that float64 would round; subtract an offset",
    few_queries.NOT_EMBEDDED: "x does not suit the tree's metric: it has a latitude beyond a pole, "
    "is a zero vector under the cosine, or is too large once it is scaled",
    few_queries.NO_MEMORY: "there is not enough memory for the search; lower k or r",
    few_queries.BAD_K: "k must be at least 1",
    few_queries.BAD_RADIUS: "r and max_distance must not be negative or NaN",
}

_CELLS = types.int64[::1]
_thread_id = types.ExternalFunction("PyThread_get_thread_ident", types.ulong())


class ViewType(types.Type):
    """Numba's cache knows a user's function by its types, so the name has our source's digest.

    That cache pickles this class, by its module and name. Moving it would break old caches.
    """


def view_type(kernels: str) -> ViewType:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    digest = hashlib.sha256(kernels.encode() + b"".join(sources)).hexdigest()
    return ViewType(f"nearwood.NumbaView[{digest[:16]}]")


VIEW = view_type(source_digest())


class Link:
    """What compiled code needs of a view. It keeps alive all that those addresses lead to."""

    def __init__(self, view: Any, stops: Stops, snapshot: Snapshot) -> None:
        self.view, self._stops = weakref.ref(view), stops
        sizes = snapshot.size, snapshot.plan.dimensions, snapshot.next_index
        self._cells = np.array([stops.answer, stops.address, *sizes, 0, 0])

    def lend(self) -> "_Cells":
        cells = self._cells.view(_Cells).copy()
        cells.owner, cells[_CALLER] = self.view(), threading.get_ident() & 2**63 - 1
        return cells

    def refuse(self, refusal: int) -> None:
        raise BadQueryError(refusal)


class BadQueryError(ValueError):
    """Compiled code is slow to compile if it handles text, so it raises this with a number."""

    def __init__(self, problem: int | str) -> None:
        super().__init__(_PROBLEMS[problem] if isinstance(problem, int) else problem)


class _Cells(np.ndarray):
    owner: Any  # the view, which therefore lives as long as compiled code holds on to these


@register_model(ViewType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: ViewType) -> None:
        super().__init__(manager, kind, [("cells", _CELLS)])


make_attribute_wrapper(ViewType, "cells", "_cells")


@unbox(ViewType)
def _unbox(kind: ViewType, view: Any, c: Any) -> NativeValue:
    builder, python = c.builder, c.pyapi
    native = cgutils.create_struct_proxy(kind)(c.context, builder)
    link = python.object_getattr_string(view, "_link")
    python.decref(link)  # the view still has it
    cells = python.call_method(link, "lend")
    with builder.if_then(cgutils.is_not_null(builder, cells), likely=True):
        native.cells = c.unbox(_CELLS, cells).value
        python.decref(cells)

    def raise_what_prange_dropped() -> None:
        data = c.context.make_array(_CELLS)(c.context, builder, native.cells).data
        refusal = builder.load(cgutils.gep(builder, data, _REFUSAL))
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, refusal)):
            python.err_clear()
            number = python.long_from_longlong(refusal)
            python.call_method(link, "refuse", [number])
            python.decref(number)
        # The calling thread's share of a `prange` leaves its error set, and goes on.
        with cgutils.if_unlikely(builder, python.c_api_error()):
            c.context.nrt.decref(builder, kind, native._getvalue())
            builder.ret(python.get_null_object())

    return NativeValue(native._getvalue(), python.c_api_error(), raise_what_prange_dropped)


@box(ViewType)
def _box(kind: ViewType, value: Any, c: Any) -> Any:
    cells = cgutils.create_struct_proxy(kind)(c.context, c.builder, value).cells
    parent = c.context.make_array(_CELLS)(c.context, c.builder, cells).parent
    view = c.pyapi.object_getattr_string(parent, "owner")
    c.context.nrt.decref(c.builder, kind, value)
    return view


@imputils.lower_constant(ViewType)
def _constant(*_: Any) -> None:
    raise errors.NumbaTypeError("pass a NumbaView to the function as an argument, not as a global")


@register_jitable(_nrt=False)
def ask(cells: Array, job: int, k: int, *arrays: Array) -> int:
    """Call `few_queries.answer`."""
    numbers = cells[_STOPS], np.int64(job), np.int64(k), cells[_NEXT_INDEX]
    return call_at(cells[_ANSWER], (*numbers, *arrays), np.int64(0))


@register_jitable(_nrt=True)
def refuse(cells: Array, refusal: int) -> None:
    if np.int64(_thread_id()) & 2**63 - 1 != cells[_CALLER]:
        cells[_REFUSAL] = refusal
    raise BadQueryError(refusal)
