"""Arrays over memory that Numba does not manage, and so counts no references to."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from ..._base.types import Array
from .jit import inline

# Python's, since these are known by name on every system. They need no GIL.
_allocate = types.ExternalFunction("PyMem_RawMalloc", types.uintp(types.intp))
_free = types.ExternalFunction("PyMem_RawFree", types.void(types.uintp))


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    size = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
    strides = [builder.mul(length, size) for length in shape[1:]] + [size]
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


@intrinsic
def floats_at(_: Any, address: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], context.get_data_type(types.float64).as_pointer())
        return _array(context, builder, signature.return_type, data, [values[1]])

    return types.float64[::1](types.uintp, types.intp), emit


@inline
def borrow(stack: Array, size: int) -> int:
    """The address of `size` floats, in `stack` or else on the heap; 0 if that is full."""
    return stack.ctypes.data if size <= len(stack) else _allocate(8 * size)


@inline
def give_back(stack: Array, address: int) -> None:
    if address != stack.ctypes.data:
        _free(address)


def _reshaper(is_read_only: bool) -> Any:
    @intrinsic
    def reshape(_: Any, flat: Any, rows: Any, columns: Any) -> Any:
        """The start of a flat array as a table. Numba's `reshape` calls out to C to check it."""
        kind = flat.copy(ndim=2, readonly=is_read_only)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(flat)(context, builder, values[0]).data
            return _array(context, builder, kind, data, list(values[1:]))

        return kind(flat, types.intp, types.intp), emit

    return reshape


table, read_only_table = _reshaper(False), _reshaper(True)
