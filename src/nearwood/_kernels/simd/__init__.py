"""Portable vectors for kernels, written as LLVM's instructions.

A vector has a fixed number of lanes, and LLVM spreads it over whatever registers the CPU has.
Arithmetic acts lane by lane, and a scalar operand stands for itself in every lane. A comparison
gives a vector of booleans; `bits` turns that into an integer with one bit a lane, the form in
which kernels keep sets of lanes.

Each operation has a twin in NumPy, most of them in `plain`, so that kernels also run uncompiled.
There, `a *= b` changes every name for `a`: write `a = a * b` unless it has only one.
"""

from .lanes import (
    arctan,
    bits,
    cast,
    each_lane,
    first_lane,
    first_lanes,
    high_words,
    highest,
    highest_eight,
    lane_count,
    lane_numbers,
    last_lane,
    lowest,
    lowest_eight,
    maximum,
    minimum,
    polynomial,
    rarely,
    reinterpret,
    splat,
    sqrt,
    total,
    transposed,
    where,
)
from .memory import append, count_below, gather, load, prefetch, stack_array, store
from .products import PRODUCT_ROWS, dot_products
from .vector import Vector

__all__ = [
    "PRODUCT_ROWS",
    "Vector",
    "append",
    "arctan",
    "bits",
    "cast",
    "count_below",
    "dot_products",
    "each_lane",
    "first_lane",
    "first_lanes",
    "gather",
    "high_words",
    "highest",
    "highest_eight",
    "lane_count",
    "lane_numbers",
    "last_lane",
    "load",
    "lowest",
    "lowest_eight",
    "maximum",
    "minimum",
    "polynomial",
    "prefetch",
    "rarely",
    "reinterpret",
    "splat",
    "sqrt",
    "stack_array",
    "store",
    "total",
    "transposed",
    "where",
]
