"""Steps of sorting networks on a *table*: rows of `COLUMNS` entries, each column a list.

Comparing two rows orders one pair in every list at once, with no branch and no shuffle.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..._base.types import Array
from ..compiler.jit import intrinsic_for
from .memory import address_of
from .vector import I32, I64, REGISTER_BITS, Vector, call_llvm, choose

COLUMNS = 8

Network = list[tuple[int, int]]

# The least that sorts eight entries: Knuth, The Art of Computer Programming, section 5.3.4.
_SORT = [(0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7), (0, 1), (2, 3)]
_SORT += [(4, 5), (6, 7), (2, 4), (3, 5), (1, 4), (3, 6), (1, 2), (3, 4), (5, 6)]


def _apart(*gaps: int) -> Network:
    return [(row, row + gap) for gap in gaps for row in range(8) if not row & gap]


def _ordered(builder: Any, *pair: Any) -> list[Any]:
    if isinstance(pair[0].type.element, ir.IntType):
        return [choose(builder, sign, *pair) for sign in "<>"]
    # With `choose`, LLVM would make slow masked stores of these. No key is NaN or zero.
    extremes = [call_llvm(builder, name, list(pair)) for name in ("minnum", "maxnum")]
    for extreme in extremes:
        extreme.fastmath.update(["nnan", "nsz"])
    return extremes


def _step(network: Network) -> Any:
    def plain_step(table: Array, low: int, high: int, stride: int) -> None:
        """Apply a network to four rows from row `low` on and four from `high`, `stride` apart."""
        starts = [COLUMNS * (first + n * stride) for first in (low, high) for n in range(4)]
        rows = [table[start : start + COLUMNS] for start in starts]
        for i, j in network:
            rows[i][:], rows[j][:] = np.minimum(rows[i], rows[j]), np.maximum(rows[i], rows[j])

    @intrinsic_for(plain_step)
    def step(_: Any, table: Any, low: Any, high: Any, stride: Any) -> Any:
        lanes = min(COLUMNS, REGISTER_BITS // table.dtype.bitwidth)  # so that nothing spills

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            array, *firsts, gap = values
            starts = [builder.add(at, builder.mul(gap, I64(n))) for at in firsts for n in range(4)]
            starts = [builder.mul(start, I64(COLUMNS)) for start in starts]
            for column in range(0, COLUMNS, lanes):
                places = [
                    address_of(context, builder, signature.args, (array, at), lanes, I64(column))
                    for at in starts
                ]
                kind = ir.VectorType(context.get_value_type(table.dtype), lanes)
                rows = [builder.load(place, align=1, typ=kind) for place in places]
                for i, j in network:
                    rows[i], rows[j] = _ordered(builder, rows[i], rows[j])
                for row, place in zip(rows, places, strict=True):
                    builder.store(row, place, align=1)

        return types.void(table, types.int64, types.int64, types.int64), emit

    return step


sort_eight = _step(_SORT)
fold_eight = _step([(row, 7 - row) for row in range(4)] + _apart(2, 1))
merge_eight, merge_fours, merge_twos = _step(_apart(4, 2, 1)), _step(_apart(2, 1)), _step(_apart(1))


def _plain_transpose(source: Array, starts: Vector, table: Array, row: int) -> None:
    """Fill eight rows of a table of int32: column `c` gets those from `source[starts[c]]` on."""
    table[COLUMNS * row : COLUMNS * (row + 8)] = source[starts + np.arange(8)[:, None]].ravel()


@intrinsic_for(_plain_transpose)
def transpose(_: Any, source: Any, starts: Any, table: Any, row: Any) -> Any:
    words = ir.VectorType(I32, 8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def place(kind: Any, array: Any, at: Any) -> Any:
            return address_of(context, builder, (kind, types.int64), (array, at), 8)

        rows = [
            builder.load(place(source, values[0], start), align=1, typ=words)
            for start in (builder.extract_element(values[1], I32(c)) for c in range(COLUMNS))
        ]
        # Each round swaps one bit of the row number with one of the column number.
        for gap, halves in (
            (1, ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])),
            (2, ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15])),
            (4, ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])),
        ):
            for i, j in _apart(gap):
                rows[i], rows[j] = [
                    builder.shuffle_vector(rows[i], rows[j], words(half)) for half in halves
                ]
        for number, at in enumerate((0, 2, 1, 3, 4, 6, 5, 7)):
            to = builder.mul(builder.add(values[3], I64(number)), I64(COLUMNS))
            builder.store(rows[at], place(table, values[2], to), align=1)

    return types.void(source, starts, table, types.int64), emit
