"""Arrays over memory that Numba does not manage, and so counts no references to."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def array_at(_: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """A contiguous array of one or two axes."""
    kind, lengths = (
        types.Array(dtype.dtype, len(shape), "C"),
        types.UniTuple(types.intp, len(shape)),
    )

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], context.get_data_type(kind.dtype).as_pointer())
        sizes = cgutils.unpack_tuple(builder, values[1])
        item = context.get_constant(types.intp, context.get_abi_sizeof(data.type.pointee))
        strides = [builder.mul(length, item) for length in sizes[1:]] + [item]
        array = context.make_array(kind)(context, builder)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None
        )
        return array._getvalue()

    return kind(address, lengths, dtype), emit
