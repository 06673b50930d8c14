"""The vector type and its operators."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any  # a `VectorType` in compiled code, and otherwise an array

I1, I8, I32, I64 = (ir.IntType(width) for width in (1, 8, 32, 64))


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector[{dtype} x {lanes}]")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def compiles_for(feature: str) -> bool:
    """Whether kernels may use a CPU feature, such as "avx2"."""
    features = numba.config.CPU_FEATURES
    return f"+{feature}" in (
        codegen.get_host_cpu_features() if features is None else features
    ).split(",")


REGISTER_BITS = 512 if compiles_for("avx512f") else 256 if compiles_for("avx2") else 128


def common_type(*operands: Any) -> Any:
    """The type in which operands meet: the first vector's, or else the first scalar's."""
    vectors = [operand for operand in operands if isinstance(operand, VectorType)]
    return vectors[0] if vectors else types.unliteral(operands[0])


def coerce(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Convert a scalar to `target`, repeating it in every lane if that is a vector type."""
    if isinstance(source, VectorType):
        if source != target:
            raise TypeError(f"{source} meets {target}: cast one of them")
        return value
    element = getattr(target, "dtype", target)
    if isinstance(source, types.Float) and not isinstance(element, types.Float):
        raise TypeError(f"{source} meets {target}, and would lose its fraction: cast one of them")
    scalar = context.cast(builder, value, source, element)
    if not isinstance(target, VectorType):
        return scalar
    one = builder.insert_element(context.get_value_type(target)(None), scalar, I32(0))
    return shuffle(builder, one, [0] * target.lanes)


def shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))(list(lanes)))


def call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def call_llvm(builder: Any, name: str, arguments: list[Any]) -> Any:
    """Call the form of the intrinsic `llvm.<name>` that gives its first argument's type."""
    kind = arguments[0].type
    if isinstance(kind, ir.VectorType):
        return call(
            builder, f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}", kind, arguments
        )
    return call(builder, f"llvm.{name}.{kind.intrinsic_name}", kind, arguments)


def compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    if isinstance(getattr(left.type, "element", left.type), ir.IntType):
        return builder.icmp_signed(symbol, left, right)
    return builder.fcmp_ordered(symbol, left, right)


def choose(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    """The lesser or the greater; `right` if either is NaN."""
    return builder.select(compare(builder, symbol, left, right), left, right)


def _binary(operation: Any, emit: Callable[..., Any], gives_booleans: bool = False) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            vector = common_type(left, right)
            if not isinstance(vector, VectorType):
                return None
            return VectorType(types.boolean, vector.lanes) if gives_booleans else vector

        return result

    @lower_builtin(operation, VectorType, VectorType)
    @lower_builtin(operation, VectorType, types.Number)
    @lower_builtin(operation, types.Number, VectorType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = common_type(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(coerce(context, builder, *pair, vector) for pair in pairs))


def _arithmetic(name: str, on_floats: str | None, on_integers: str | None) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        instruction = on_integers if isinstance(left.type.element, ir.IntType) else on_floats
        return getattr(builder, str(instruction))(left, right)

    _binary(getattr(operator, f"__{name}__"), emit)
    _binary(getattr(operator, f"__i{name}__"), emit)


def _comparison(operation: Any, symbol: str) -> None:
    _binary(operation, lambda builder, *pair: compare(builder, symbol, *pair), gives_booleans=True)


_arithmetic("add", "fadd", "add")
_arithmetic("sub", "fsub", "sub")
_arithmetic("mul", "fmul", "mul")
_arithmetic("truediv", "fdiv", None)
_arithmetic("and", None, "and_")
_arithmetic("or", None, "or_")
_arithmetic("xor", None, "xor")
_arithmetic("lshift", None, "shl")
_arithmetic("rshift", None, "ashr")
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
_comparison(operator.eq, "==")
_comparison(operator.ge, ">=")
_comparison(operator.gt, ">")


@type_callable(abs)
def _infer_abs(_: Any) -> Any:
    return lambda vector: vector if isinstance(vector, VectorType) else None


@lower_builtin(abs, VectorType)
def _lower_abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return call_llvm(builder, "fabs", list(values))
