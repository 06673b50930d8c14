"""Code for the operations on vectors and on sets of lanes, which `plain` defines.

Those that make sense for scalars take them too.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from ..compiler.jit import intrinsic_for
from . import plain
from .vector import (
    I1,
    I32,
    I64,
    REGISTER_BITS,
    VectorType,
    call,
    call_llvm,
    choose,
    coerce,
    common_type,
    shuffle,
)


def _like(operand: Any, dtype: Any) -> Any:
    return VectorType(dtype, operand.lanes) if isinstance(operand, VectorType) else dtype


def _operands(context: Any, builder: Any, signature: Any, values: Any, skip: int = 0) -> list[Any]:
    pairs = list(zip(values, signature.args, strict=True))[skip:]
    return [coerce(context, builder, *pair, signature.return_type) for pair in pairs]


def booleans_of(builder: Any, lane_set: Any, lanes: int) -> Any:
    return builder.bitcast(builder.trunc(lane_set, ir.IntType(lanes)), ir.VectorType(I1, lanes))


@intrinsic_for(plain.splat, prefer_literal=True)
def splat(_: Any, scalar: Any, lanes: Any) -> Any:
    vector = VectorType(types.unliteral(scalar), lanes.literal_value)
    return vector(scalar, lanes), lambda c, b, _, values: coerce(c, b, values[0], scalar, vector)


@intrinsic_for(plain.lane_numbers, prefer_literal=True)
def lane_numbers(_: Any, lanes: Any) -> Any:
    count = lanes.literal_value
    numbers = ir.VectorType(I32, count)(list(range(count)))
    return VectorType(types.int32, count)(lanes), lambda *_: numbers


@intrinsic_for(plain.cast)
def cast(_: Any, vector: Any, dtype: Any) -> Any:
    source, target = vector.dtype, dtype.instance_type

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        widens = target.bitwidth > source.bitwidth
        convert = {
            (True, True): builder.fpext if widens else builder.fptrunc,
            (True, False): builder.fptosi,
            (False, True): builder.sitofp,
            (False, False): builder.sext if widens else builder.trunc,
        }[isinstance(source, types.Float), isinstance(target, types.Float)]
        return convert(values[0], context.get_value_type(signature.return_type))

    return _like(vector, target)(vector, dtype), emit


@intrinsic_for(plain.reinterpret)
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    result = _like(value, dtype.instance_type)
    return result(value, dtype), lambda c, b, _, values: b.bitcast(
        values[0], c.get_value_type(result)
    )


@intrinsic_for(plain.high_words)
def high_words(_: Any, vector: Any) -> Any:
    words = ir.VectorType(I32, 2 * vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return shuffle(builder, builder.bitcast(values[0], words), range(1, words.count, 2))

    return _like(vector, types.int32)(vector), emit


@intrinsic_for(plain.transposed)
def transposed(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def mixed(left: Any, right: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(left, right, ir.VectorType(I32, 4)(lanes))

        pairs = [
            (mixed(values[0], values[1], lanes), mixed(values[2], values[3], lanes))
            for lanes in ([0, 4, 2, 6], [1, 5, 3, 7])
        ]
        rows = [mixed(*pair, lanes) for lanes in ([0, 1, 4, 5], [2, 3, 6, 7]) for pair in pairs]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(a, 4)(a, b, c, d), emit


def _flags_of(context: Any, builder: Any, lane_set: Any, vector: VectorType) -> Any:
    """Without mask registers, LLVM may spread a set one bit at a time. Test them together."""
    if REGISTER_BITS == 512:
        return booleans_of(builder, lane_set, vector.lanes)
    words = VectorType(types.Integer.from_bitwidth(vector.dtype.bitwidth, False), vector.lanes)
    masks = context.get_value_type(words)([1 << lane for lane in range(vector.lanes)])
    tested = builder.and_(coerce(context, builder, lane_set, types.int64, words), masks)
    return builder.icmp_unsigned("!=", tested, masks.type(None))


@intrinsic_for(plain.where)
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    result = common_type(chosen, otherwise)
    if isinstance(condition, VectorType) and not isinstance(result, VectorType):
        result = VectorType(result, condition.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = values[0]
        if isinstance(condition, types.Integer):
            flags = _flags_of(context, builder, flags, result)
        choice = builder.select(flags, *_operands(context, builder, signature, values, skip=1))
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return result(condition, chosen, otherwise), emit


def _extreme(twin: Any, symbol: str) -> Any:
    @intrinsic_for(twin)
    def extreme(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return choose(builder, symbol, *_operands(context, builder, signature, values))

        return common_type(left, right)(left, right), emit

    return extreme


def _reduction(twin: Any, combine: Any, lanes: int = 1) -> Any:
    """Combine the halves of a vector until a scalar is left, or a vector of so many lanes."""

    @intrinsic_for(twin)
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (rest,) = values
            while (half := rest.type.count // 2) >= lanes:
                halves = (shuffle(builder, rest, range(at, at + half)) for at in (0, half))
                rest = combine(builder, *halves)
            return builder.extract_element(rest, I32(0)) if lanes == 1 else rest

        return (vector.dtype if lanes == 1 else VectorType(vector.dtype, lanes))(vector), emit

    return reduce


minimum, maximum = _extreme(plain.minimum, "<"), _extreme(plain.maximum, ">")
lowest = _reduction(plain.lowest, lambda builder, *halves: choose(builder, "<", *halves))
highest = _reduction(plain.highest, lambda builder, *halves: choose(builder, ">", *halves))
lowest_eight = _reduction(
    plain.lowest_eight, lambda builder, *halves: choose(builder, "<", *halves), 8
)
highest_eight = _reduction(
    plain.highest_eight, lambda builder, *halves: choose(builder, ">", *halves), 8
)
total = _reduction(plain.total, lambda builder, *halves: builder.fadd(*halves))


@intrinsic_for(plain.sqrt)
def sqrt(_: Any, value: Any) -> Any:
    return value(value), lambda c, b, _, values: call_llvm(b, "sqrt", list(values))


@intrinsic_for(plain.arctan)
def arctan(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (result,) = values
        if not isinstance(value, VectorType):
            return call(builder, "atan", ir.DoubleType(), [result])
        for lane in map(I32, range(value.lanes)):
            angle = call(builder, "atan", ir.DoubleType(), [builder.extract_element(result, lane)])
            result = builder.insert_element(result, angle, lane)
        return result

    return value(value), emit


@intrinsic_for(plain.polynomial)
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalars = cgutils.unpack_tuple(builder, values[1])
        *rest, result = (coerce(context, builder, scalar, types.float64, x) for scalar in scalars)
        for coefficient in reversed(rest):
            result = builder.fadd(builder.fmul(result, values[0]), coefficient)
        return result

    return x(x, coefficients), emit


@intrinsic_for(plain.bits)
def bits(_: Any, booleans: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed = ir.IntType(getattr(booleans, "lanes", 1))
        packed = builder.bitcast(values[0], packed)
        return packed if packed.type == I64 else builder.zext(packed, I64)

    return types.int64(booleans), emit


@intrinsic_for(plain.rarely)
def rarely(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "expect", [values[0], I1(0)])

    return types.boolean(types.boolean), emit


@intrinsic_for(plain.lane_count)
def lane_count(_: Any, lane_set: Any) -> Any:
    return types.int64(types.int64), lambda c, builder, _, values: builder.ctpop(values[0])


@intrinsic_for(plain.first_lane)
def first_lane(_: Any, lane_set: Any) -> Any:
    return types.int64(types.int64), lambda c, builder, _, values: builder.cttz(values[0], I1(1))


@intrinsic_for(plain.last_lane)
def last_lane(_: Any, lane_set: Any) -> Any:
    return types.int64(types.int64), lambda c, b, _, values: b.xor(
        b.ctlz(values[0], I1(1)), I64(63)
    )


@intrinsic_for(plain.first_lanes, prefer_literal=True)
def first_lanes(_: Any, count: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = choose(
            builder, "<", choose(builder, ">", values[0], I64(0)), I64(lanes.literal_value)
        )
        return builder.sub(builder.shl(I64(1), kept), I64(1))

    return types.int64(types.int64, lanes), emit


class _LaneIterator(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("LaneIterator", types.int64)


@register_model(_LaneIterator)
class _LaneIteratorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, iterator: _LaneIterator) -> None:
        super().__init__(manager, iterator, I64.as_pointer())  # to the lanes still to come


@intrinsic_for(plain.each_lane)
def each_lane(_: Any, lane_set: Any) -> Any:
    return _LaneIterator()(types.int64), lambda c, b, _, values: cgutils.alloca_once_value(
        b, *values
    )


@lower_builtin("iternext", _LaneIterator)
@iternext_impl(RefType.UNTRACKED)
def _next_lane(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    rest = builder.load(values[0])
    result.set_valid(builder.icmp_signed("!=", rest, I64(0)))
    result.yield_(builder.cttz(rest, I1(1)))
    builder.store(builder.and_(rest, builder.sub(rest, I64(1))), values[0])
