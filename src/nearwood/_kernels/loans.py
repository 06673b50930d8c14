"""Memory for a kernel that cannot be given any: on its stack, shared, or else from the heap."""

from typing import NamedTuple

from numba import types

from .._base.types import Array
from .compiler.jit import inline
from .simd.atomics import compare_and_swap

# Python's, since these are known by name on every system. They need no GIL.
_allocate = types.ExternalFunction("PyMem_RawMalloc", types.uintp(types.intp))
_free = types.ExternalFunction("PyMem_RawFree", types.void(types.uintp))


class Spare(NamedTuple):
    """For one thread at a time. Some systems are slow to allocate this much for every call."""

    floats: Array
    is_taken: Array  # one int32


@inline
def borrow(stack: Array, spare: Spare, size: int) -> int:
    """The address of `size` floats; 0 if there is no memory."""
    if size <= len(stack):
        return stack.ctypes.data
    may_be_free = size <= len(spare.floats) and not spare.is_taken[0]
    if may_be_free and compare_and_swap(spare.is_taken, 0, 0, 1):
        return spare.floats.ctypes.data
    return _allocate(8 * size)


@inline
def give_back(stack: Array, spare: Spare, address: int) -> None:
    if address == spare.floats.ctypes.data:
        compare_and_swap(spare.is_taken, 0, 1, 0)
    elif address != stack.ctypes.data:
        _free(address)
