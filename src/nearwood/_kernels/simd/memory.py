"""Code for moving vectors to and from arrays. `plain` defines the operations.

An index is an integer, or a tuple of them, and the lanes run along the last axis, which must be
contiguous. With `NUMBA_BOUNDSCHECK=1` every lane of every access is checked.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from ..compiler.jit import intrinsic_for
from . import plain
from .lanes import booleans_of
from .vector import (
    I8,
    I32,
    I64,
    REGISTER_BITS,
    VectorType,
    call,
    call_llvm,
    coerce,
    compare,
    compiles_for,
    shuffle,
)

_PERMUTE = (
    "llvm.aarch64.neon.tbl1.v16i8"
    if binding.get_process_triple().startswith(("aarch64", "arm64"))
    else "llvm.x86.avx2.permd"
    if REGISTER_BITS == 256
    else "llvm.x86.ssse3.pshuf.b.128"
    if compiles_for("ssse3")
    else None
)


def address_of(
    context: Any, builder: Any, kinds: Any, values: Any, lanes: int, skip: Any = None
) -> Any:
    """Point at `lanes` elements of the array `values[0]`, `skip` after the index `values[1]`."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    parts = [(values[1], kinds[1])]
    if isinstance(kinds[1], types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True))
    index = [context.cast(builder, *part, types.intp) for part in parts]
    if skip is not None:
        index[-1] = builder.add(index[-1], skip)

    def locate(index: list[Any]) -> Any:
        checked = context.enable_boundscheck
        return cgutils.get_item_pointer(
            context, builder, kinds[0], array, index, boundscheck=checked
        )

    if context.enable_boundscheck:
        locate([*index[:-1], builder.add(index[-1], I64(lanes - 1))])
    element = context.get_data_type(kinds[0].dtype)
    return builder.bitcast(locate(index), ir.VectorType(element, lanes).as_pointer())


@intrinsic_for(plain.load, prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    vector = VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature.args, values, vector.lanes)
        return builder.load(address, align=1, typ=context.get_value_type(vector))

    return vector(array, index, lanes), emit


@intrinsic_for(plain.store)
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature.args, values, vector.lanes)
        builder.store(values[2], address, align=1)

    return (types.void(array, index, vector), emit) if array.dtype == vector.dtype else None


@intrinsic_for(plain.gather)
def gather(_: Any, array: Any, row: Any, columns: Any) -> Any:
    vector = VectorType(array.dtype, columns.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.get_value_type(vector)(None)
        kinds = (array, types.Tuple([*row, columns.dtype]))
        for lane in map(I32, range(vector.lanes)):
            column = builder.extract_element(values[2], lane)
            index = context.make_tuple(
                builder, kinds[1], [*cgutils.unpack_tuple(builder, values[1]), column]
            )
            one = builder.load(address_of(context, builder, kinds, (values[0], index), 1), align=1)
            result = builder.insert_element(result, builder.extract_element(one, I32(0)), lane)
        return result

    return vector(array, row, columns), emit


@intrinsic_for(plain.prefetch)
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature.args, values, 1)
        arguments = [builder.bitcast(address, I8.as_pointer()), I32(0), I32(3), I32(1)]
        call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    return types.void(array, index), emit


@intrinsic_for(plain.append)
def append(_: Any, array: Any, index: Any, vector: Any, lane_set: Any) -> Any:
    piece_lanes = min(vector.lanes, REGISTER_BITS // vector.dtype.bitwidth)
    pack = _pack_by_instruction if REGISTER_BITS == 512 else _pack_by_table

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for first in range(0, vector.lanes, piece_lanes):
            piece = shuffle(builder, values[2], range(first, first + piece_lanes))
            chosen = builder.and_(builder.lshr(values[3], I64(first)), I64(2**piece_lanes - 1))
            before = builder.ctpop(builder.and_(values[3], I64(2**first - 1)))
            address = address_of(context, builder, signature.args, values, piece_lanes, before)
            builder.store(pack(builder, piece, chosen), address, align=1)

    return types.void(array, index, vector, types.int64), emit


def _pack_by_instruction(builder: Any, piece: Any, chosen: Any) -> Any:
    # Packing in a register and then storing is far quicker on AMD than the compressing store.
    arguments = [piece, piece, booleans_of(builder, chosen, piece.type.count)]
    return call_llvm(builder, "x86.avx512.mask.compress", arguments)


def _pack_by_table(builder: Any, piece: Any, chosen: Any) -> Any:
    """Permute a register by a row of a table: its words with AVX2, and else its bytes."""
    lanes, units = piece.type.count, ir.VectorType(*(I32, 8) if REGISTER_BITS == 256 else (I8, 16))
    orders = [
        sorted(range(units.count), key=lambda unit: not subset >> (unit * lanes // units.count) & 1)
        for subset in range(2**lanes)
    ]
    name = f"nearwood.pack{lanes}"
    rows = ir.ArrayType(units, len(orders))([units(order) for order in orders])
    table = builder.module.globals.get(name) or cgutils.global_constant(builder, name, rows)
    order = builder.load(builder.gep(table, [I64(0), chosen]))
    source, result = builder.bitcast(piece, units), units(None)
    if _PERMUTE:
        return builder.bitcast(call(builder, _PERMUTE, units, [source, order]), piece.type)
    for unit in map(I32, range(units.count)):
        picked = builder.extract_element(source, builder.extract_element(order, unit))
        result = builder.insert_element(result, picked, unit)
    return builder.bitcast(result, piece.type)


@intrinsic_for(plain.stack_array, prefer_literal=True)
def stack_array(_: Any, length: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(kind.dtype)
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(element, length.literal_value))
        room.align = 64
        size = I64(context.get_abi_sizeof(element))
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(room, element.as_pointer())
        shape = [I64(length.literal_value)]
        context.populate_array(
            array, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(length, dtype), emit


@intrinsic_for(plain.count_below, prefer_literal=True)
def count_below(_: Any, vector: Any, array: Any, index: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counts = context.get_value_type(vector)(None)
        one = coerce(context, builder, I64(1), types.int64, vector)
        for step in range(length.literal_value):
            address = address_of(context, builder, signature.args[1:], values[1:], 1, I64(step))
            element = shuffle(builder, builder.load(address, align=1), [0] * vector.lanes)
            less = compare(builder, "<", element, values[0])
            counts = builder.select(less, builder.fadd(counts, one), counts)
        return counts

    return vector(vector, array, index, length), emit
