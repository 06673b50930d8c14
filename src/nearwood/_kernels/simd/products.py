"""A small matrix product of 16-bit integers, which most CPUs do twice as fast as one of float32."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..._base.types import Array
from ..compiler.jit import intrinsic_for
from .memory import address_of
from .vector import I32, I64, compiles_for, shuffle

_WORDS = 16 if compiles_for("avx512bw") else 8  # in a register
PRODUCT_ROWS = 8 if _WORDS == 16 else 2  # as many as leave all the sums in registers


def _plain_dot_products(
    left: Any, first: int, right: Any, lanes: int, rows: tuple[int, int], out: Array, to: int
) -> None:
    """Multiply `PRODUCT_ROWS` columns of one panel by all `lanes` columns of another.

    A panel is `(array, number)`, of `array[number, row, column]`, and each of its int32 entries
    is two int16. `out[to + i * lanes + j]` is for column `first + i` of `left` and `j` of `right`.
    Only a range of `rows` counts. Unless it starts at 0, its sums are added to those in `out`.
    """
    ours, theirs = (
        array[number, slice(*rows), :, None].view(np.int16).astype(np.int32)
        for array, number in (left, right)
    )
    sums = np.einsum("rih,rjh->ij", ours[:, first : first + PRODUCT_ROWS], theirs[:, :lanes])
    out[to : to + sums.size] = sums.ravel() + (out[to : to + sums.size] if rows[0] else 0)


@intrinsic_for(_plain_dot_products, prefer_literal=True)
def dot_products(
    _: Any, left: Any, first: Any, right: Any, lanes: Any, rows: Any, out: Any, to: Any
) -> Any:
    words = ir.VectorType(I32, _WORDS)
    starts = range(0, lanes.literal_value, _WORDS)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def read(kind: Any, panel: Any, row: Any, column: Any, count: int) -> Any:
            array, number = cgutils.unpack_tuple(builder, panel)
            index = context.make_tuple(
                builder, types.UniTuple(types.int64, 3), [number, row, column]
            )
            kinds = (kind[0], types.UniTuple(types.int64, 3))
            return builder.load(address_of(context, builder, kinds, (array, index), count), align=1)

        sums = [
            [cgutils.alloca_once_value(builder, words(None)) for _ in starts]
            for _ in range(PRODUCT_ROWS)
        ]
        totals = [total for row_of_sums in sums for total in row_of_sums]
        kinds, (top, bottom) = (out, types.int64), cgutils.unpack_tuple(builder, values[4])
        targets = [
            address_of(context, builder, kinds, values[5:], _WORDS, I64(at * _WORDS))
            for at in range(len(totals))
        ]
        with builder.if_then(builder.icmp_signed("!=", top, I64(0))):
            for total, target in zip(totals, targets, strict=True):
                builder.store(builder.load(target, align=1), total)
        with cgutils.for_range(builder, bottom, start=top) as loop:
            pieces = [read(right, values[2], loop.index, I64(start), _WORDS) for start in starts]
            for offset, row_of_sums in enumerate(sums):
                entry = read(left, values[0], loop.index, builder.add(values[1], I64(offset)), 1)
                spread = shuffle(builder, entry, [0] * _WORDS)
                for total, piece in zip(row_of_sums, pieces, strict=True):
                    builder.store(_add_products(builder, builder.load(total), spread, piece), total)
        for total, target in zip(totals, targets, strict=True):
            builder.store(builder.load(total), target, align=1)

    limits = types.UniTuple(types.int64, 2)
    return types.void(left, types.int64, right, lanes, limits, out, types.int64), emit


def _add_products(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """Add to each word the products of its halves, in a form that LLVM has an instruction for."""
    halves, widened = (ir.VectorType(ir.IntType(width), 2 * _WORDS) for width in (16, 32))
    products = builder.mul(
        *(builder.sext(builder.bitcast(side, halves), widened) for side in (left, right))
    )
    pairs = (shuffle(builder, products, range(half, 2 * _WORDS, 2)) for half in (0, 1))
    return builder.add(total, builder.add(*pairs))
