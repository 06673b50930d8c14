"""Calling kernels through their addresses, with arguments that were packed beforehand."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from ..._base.types import Array
from .jit import kernel

PACKED_WORDS = 256  # the room for one tuple, in int64


class Packed(types.Type):
    """The address of some tuples of one type, each in `PACKED_WORDS`. Python passes an integer."""

    def __init__(self, content: Any) -> None:
        self.content = content
        super().__init__(f"packed({content})")


@register_model(Packed)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Packed) -> None:
        super().__init__(manager, kind, cgutils.intp_t)


@unbox(Packed)
def _unbox(_: Packed, address: Any, c: Any) -> NativeValue:
    return NativeValue(c.pyapi.number_as_ssize_t(address))


@kernel
def pack(value: Any, room: Array, row: int) -> int:
    """Write a tuple as compiled code has it, and return the address of the whole room.

    Those bytes do not keep the tuple's arrays alive.
    """
    _store(value, room[row])
    return room.ctypes.data


@intrinsic
def _store(_: Any, value: Any, room: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = context.get_data_type(value)
        assert context.get_abi_sizeof(stored) <= 8 * PACKED_WORDS
        start = context.make_array(room)(context, builder, values[1]).data
        context.pack_value(builder, value, values[0], builder.bitcast(start, stored.as_pointer()))

    return types.void(value, room), emit


@intrinsic
def unpacked(_: Any, packed: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.add(values[0], builder.mul(values[1], cgutils.intp_t(8 * PACKED_WORDS)))
        start = builder.inttoptr(address, context.get_data_type(packed.content).as_pointer())
        return context.unpack_value(builder, packed.content, start)

    return packed.content(packed, types.intp), emit


@intrinsic
def call_at(_: Any, address: Any, arguments: Any, like_result: Any) -> Any:
    """Call the kernel at an address.

    Nothing is checked. The arguments must be laid out like those that it was compiled for: the same
    tuples of the same scalars, and arrays with as many axes.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, convention = tuple(arguments), context.call_conv
        function_type = convention.get_function_type(like_result, kinds)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        given = cgutils.unpack_tuple(builder, values[1])
        status, result = convention.call_function(builder, function, like_result, kinds, given)
        with cgutils.if_unlikely(builder, status.is_error):  # only under NUMBA_BOUNDSCHECK
            convention.return_status_propagate(builder, status)
        return result

    return like_result(types.int64, arguments, like_result), emit
