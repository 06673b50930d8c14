"""Arrays over memory that Numba does not manage, and so counts no references to."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

_MOST_NUMPY_AXES = 64


@intrinsic
def array_at(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """A contiguous array of one or two axes."""
    kind, lengths = (
        types.Array(dtype.dtype, len(shape), "C"),
        types.UniTuple(types.intp, len(shape)),
    )

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], context.get_data_type(kind.dtype).as_pointer())
        return _array(context, builder, kind, data, cgutils.unpack_tuple(builder, values[1]))

    return kind(address, lengths, dtype), emit


class Flat(types.Array):
    """An argument that takes a contiguous array of this dtype and of any shape, as a flat one."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype, 1, "C", name=f"flat({dtype})")

    def copy(self, *changes: Any, **named: Any) -> Any:
        return types.Array(self.dtype, 1, "C").copy(*changes, **named)


register_model(Flat)(models.ArrayModel)


@unbox(Flat)
def _unbox_flat(kind: Flat, array: Any, c: Any) -> NativeValue:
    room = c.builder.alloca(c.context.get_value_type(kind.copy(ndim=_MOST_NUMPY_AXES)))
    failure = c.pyapi.numba_array_adaptor(array, c.builder.bitcast(room, c.pyapi.voidptr))
    given = c.context.make_array(kind.copy(ndim=_MOST_NUMPY_AXES))(c.context, c.builder, ref=room)
    flat = _array(c.context, c.builder, kind, given.data, [given.nitems])
    return NativeValue(flat, is_error=cgutils.is_not_null(c.builder, failure))


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    size = context.get_constant(types.intp, context.get_abi_sizeof(data.type.pointee))
    strides = [builder.mul(length, size) for length in shape[1:]] + [size]
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()
