"""Calling a kernel through its address, from code that was compiled without knowing it."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._base.types import Array
from .jit import kernel

_ROOM_IN_WORDS = 256


def packed(value: Any) -> Array:
    """A tuple's bytes, as compiled code has them. They do not keep its arrays alive."""
    room = np.zeros(_ROOM_IN_WORDS, np.int64)
    _pack(value, room)
    return room


@intrinsic
def unpacked(_: Any, pointer: Any) -> Any:
    """The tuple whose bytes these are. The pointer's type says what it holds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.unpack_value(builder, pointer.dtype, values[0])

    return pointer.dtype(pointer), emit


def address_of(dispatcher: Any, signature: tuple[Any, ...]) -> int:
    """Compile or load a kernel, and find its machine code."""
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@intrinsic
def call_at(_: Any, address: Any, pointer: Any, others: Any) -> Any:
    """Call a kernel that takes a pointer and the tuple of `others`, and returns an int64.

    Nothing checks the types: `others` must have exactly those for which it was compiled.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, convention = (types.voidptr, *others), context.call_conv
        function_type = convention.get_function_type(types.int64, kinds)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        first = builder.inttoptr(values[1], cgutils.voidptr_t)
        arguments = first, *cgutils.unpack_tuple(builder, values[2])
        status, result = convention.call_function(builder, function, types.int64, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):  # only under NUMBA_BOUNDSCHECK
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.int64, others), emit


@intrinsic
def _store(_: Any, value: Any, room: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = context.get_data_type(value)
        assert context.get_abi_sizeof(stored) <= 8 * _ROOM_IN_WORDS
        start = context.make_array(room)(context, builder, values[1]).data
        context.pack_value(builder, value, values[0], builder.bitcast(start, stored.as_pointer()))

    return types.void(value, room), emit


@kernel
def _pack(value: Any, room: Array) -> None:
    _store(value, room)
