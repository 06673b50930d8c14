"""Python's way to `few_queries.answer`: from the caller's arrays to the arrays of the result.

Sizing and making those in Python would take longer than the search. Each kernel here takes:

- `packed`, the address of a `Job`;
- `x`, contiguous float64 with the tree's dimensions on its last axis;
- `reach`, a float, or what `answer` takes as a contiguous array;
- `allowed`, a checked mask or `None`.

It returns `None` if it has no answer, whatever the reason.
"""

from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array
from .compiler.addresses import call_at, unpacked
from .compiler.jit import inline, kernel_with_gil
from .compiler.objects import (
    FLOAT64,
    INT64,
    drop_gil,
    given,
    is_sequence,
    new_array,
    number_in,
    opened,
    release,
    scalar_if_no_axes,
    take_gil,
    taken,
)
from .compiler.raw import array_at
from .loans import Spare, borrow, give_back
from .simd import stack_array

USUAL_MATCHES, _MOST_MATCHES = 2**14, 2**20  # a call with more than usual is searched twice

FEW = 128  # queries. More might deserve threads ...
_FEW_MASKED = 8  # ... and with a mask, a summary of it
_MOST_NUMPY_AXES = 64


class Job(NamedTuple):
    """One kind of search of one set of stops."""

    answer: int  # addresses
    stops: int
    kind: int
    k: int
    dimensions: int
    most_queries: int
    worth_a_thread: int  # an amount of work
    credit: Array  # one int64, from which work is taken. Once it is negative, no call is answered.
    matches: Spare


class _Call(NamedTuple):
    job: Job
    next_index: int
    queries: int
    shape: Array  # of the batch
    x: Array
    reach: Array
    allowed: Array


@kernel_with_gil
def neighbors(packed: Any, next_index: int, x: Any, reach: Any, allowed: Any, has_k: bool) -> Any:
    """Distances and indices. Unless `has_k`, they lack the last axis."""
    call = _call(packed, next_index, x, reach, allowed, stack_array(1, np.float64))
    if not _is_small(call):
        return None
    shape = stack_array(_MOST_NUMPY_AXES, np.int64)
    _copy(call.shape, shape)
    shape[len(call.shape)] = call.job.k
    shape = shape[: len(call.shape) + has_k]
    distances, indices = new_array(shape, FLOAT64), new_array(shape, INT64)
    found = opened(indices, np.int64).flat
    if distances and indices and _answered(call, opened(distances, np.float64).flat, found, found):
        return given(scalar_if_no_axes(distances)), given(scalar_if_no_axes(indices))
    release(distances)
    release(indices)
    return None


@kernel_with_gil
def counts(packed: Any, next_index: int, x: Any, reach: Any, allowed: Any, _: bool) -> Any:
    call = _call(packed, next_index, x, reach, allowed, stack_array(1, np.float64))
    if not _is_small(call):
        return None
    result = new_array(call.shape, INT64)
    found = opened(result, np.int64).flat
    if result and _answered(call, call.x[:0], found, found):
        return given(scalar_if_no_axes(result))
    release(result)
    return None


@kernel_with_gil
def matches(packed: Any, next_index: int, x: Any, reach: Any, allowed: Any, measures: bool) -> Any:
    """The fields of `Matches`. Unless it `measures`, there are no distances."""
    call = _call(packed, next_index, x, reach, allowed, stack_array(1, np.float64))
    if not _is_small(call):
        return None
    shape, no_stack = stack_array(1, np.int64), stack_array(1, np.float64)
    shape[0], distances, indices = call.queries + 1, 0, 0
    offsets, room = new_array(shape, INT64), borrow(no_stack, call.job.matches, 2 * USUAL_MATCHES)
    ends = opened(offsets, np.int64).flat
    usual_distances = array_at(room, (USUAL_MATCHES * measures,), np.float64)
    usual_indices = array_at(room + 8 * USUAL_MATCHES, (USUAL_MATCHES,), np.int64)
    is_done = offsets != 0 and room != 0 and _answered(call, usual_distances, usual_indices, ends)
    if is_done and ends[call.queries] <= _MOST_MATCHES:
        size = shape[0] = ends[call.queries]
        distances, indices = new_array(shape, FLOAT64) if measures else 0, new_array(shape, INT64)
        out = opened(distances, np.float64).flat, opened(indices, np.int64).flat
        is_done = indices != 0 and (distances != 0 or not measures)
        if is_done and size <= USUAL_MATCHES:
            _copy(usual_distances[:size], out[0])
            _copy(usual_indices[:size], out[1])
        elif is_done:  # the size is the same, unless another thread has changed `x`
            is_done = _answered(call, out[0], out[1], ends) and ends[call.queries] == size
    give_back(no_stack, call.job.matches, room)
    if is_done and indices:
        return given(indices), given(distances), given(offsets), next_index
    for array in (distances, indices, offsets):
        release(array)
    return None


@inline
def _call(packed: Any, next_index: int, x: Any, reach: Any, allowed: Any, radii: Array) -> _Call:
    """`radii` is room for one."""
    job, (shape, coordinates) = unpacked(packed, 0), opened(taken(x), np.float64)
    if is_sequence(taken(reach)):
        radii = opened(taken(reach), np.float64).flat
    else:
        radii[0] = number_in(taken(reach))
    count, mask = len(coordinates) // job.dimensions, opened(taken(allowed), np.bool_).flat
    return _Call(job, next_index, count, shape[: len(shape) - 1], coordinates, radii, mask)


@inline
def _is_small(call: _Call) -> bool:
    fits = 0 < call.queries <= call.job.most_queries and call.job.credit[0] >= 0
    return fits and (call.queries <= _FEW_MASKED or not len(call.allowed))


@inline
def _answered(call: _Call, distances: Array, indices: Array, offsets: Array) -> bool:
    thread, out, work = drop_gil(), (distances, indices, offsets), 0
    if call.queries > FEW:  # the first query tells how much work the others are
        work = _answer(call, call.x[: call.job.dimensions], out)
    work = _answer(call, call.x, out) if work * call.queries <= call.job.worth_a_thread else -1
    take_gil(thread)
    call.job.credit[0] -= work
    return work >= 0


@inline
def _answer(call: _Call, x: Array, out: tuple[Array, Array, Array]) -> int:
    job = call.job
    arguments = job.stops, job.kind, job.k, call.next_index, x, call.reach, call.allowed
    return call_at(job.answer, (*arguments, *out), job.k)


@inline
def _copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = source[at]
