"""Each vector operation gives the same bits compiled as its twin in NumPy does."""

import numpy as np
import pytest

from nearwood._kernels import simd
from nearwood._kernels.compiler import cache
from nearwood._kernels.compiler.jit import kernel
from nearwood._kernels.simd import load, networks, store


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    """The cache does not watch this file, so it would serve these kernels as they once were."""
    monkeypatch.setattr(cache, "_folders", list)


def on_floats(a, b, words, out):
    x, y = load(a, 3, 32), load(b, 0, 32)
    store(out, (0, 0), simd.minimum(x, y))
    store(out, (1, 0), simd.maximum(x, y))
    store(out, (2, 0), simd.where(x < y, x, 2.0))
    store(out, (3, 0), simd.where(~simd.bits(x <= y), 2.0, y))
    store(out, (4, 0), simd.sqrt(abs(x)))
    store(out, (5, 0), simd.arctan(x))
    store(out, (6, 0), simd.polynomial(x, (0.1, -0.7, 1.3)))
    store(out, (7, 0), simd.cast(simd.high_words(x), np.float64))
    store(out, (8, 0), simd.reinterpret(simd.reinterpret(x, np.int64) >> 1, np.float64))
    store(out, (9, 0), simd.count_below(x, b, 2, 8))
    store(out, (10, 0), simd.gather(a, (), 31 - simd.lane_numbers(32)) + simd.splat(b[0], 32))
    store(out, (11, 0), simd.lowest_eight(y))
    store(out, (11, 8), simd.highest_eight(y))
    out[12, 0], out[12, 1], out[12, 2] = simd.lowest(y), simd.highest(y), simd.total(x)
    out[12, 3], out[12, 4] = simd.arctan(a[0]), simd.minimum(b[1], a[0])


def on_sets(a, b, words, out):
    simd.prefetch(a, 0)
    lanes, packed = simd.bits(load(a, 0, 32) < load(b, 0, 32)), simd.stack_array(64, np.float64)
    simd.append(packed, 1, load(a, 0, 32), lanes)
    for at in range(simd.lane_count(lanes)):
        out[0, at] = packed[1 + at]
    for lane in simd.each_lane(lanes):
        out[1, lane] = 1
    out[2, 0], out[2, 1] = simd.first_lane(lanes), simd.last_lane(lanes)
    out[2, 2], out[2, 3] = simd.lane_count(~lanes), simd.rarely(lanes > 5)
    for at in range(8):
        out[3, at] = simd.first_lanes(7 * at - 7, 32)


def on_tables(a, b, words, out):
    table = words[0, 0]
    networks.sort_eight(table, 0, 4, 1)
    networks.fold_eight(table, 8, 17, 2)
    networks.merge_eight(table, 24, 28, 1)
    networks.merge_fours(table, 32, 36, 1)
    networks.merge_twos(table, 40, 44, 1)
    networks.transpose(table, simd.lane_numbers(8) * 9, table, 48)


def on_panels(a, b, words, out):
    simd.dot_products((words, 0), 8, (words, 1), 32, (0, 2), words[2, 0], 0)
    simd.dot_products((words, 0), 16, (words, 1), 32, (1, 2), words[2, 0], 32)
    p, q, r, s = simd.transposed(load(a, 0, 4), load(a, 5, 4), load(b, 0, 4), load(b, 7, 4))
    store(out, (0, 0), p)
    store(out, (1, 0), q)
    store(out, (2, 0), r)
    store(out, (3, 0), s)


@pytest.mark.parametrize("function", [on_floats, on_sets, on_tables, on_panels])
def test_compiled_and_plain_agree(function, rng):
    compiled = kernel(function)
    for _ in range(20):
        a, b = rng.normal(size=(2, 40))
        b[rng.integers(32, size=4)] = np.nan, 0.0, -0.0, a[5]
        words = rng.integers(-(2**31), 2**31, (3, 2, 512), np.int32)
        ours, theirs = ([a, b, words.copy(), np.zeros((13, 32))] for _ in range(2))
        compiled(*ours)
        function(*theirs)
        assert ours[2].tobytes() == theirs[2].tobytes()
        assert ours[3].tobytes() == theirs[3].tobytes()
        assert ours[3].any() or (ours[2] != words).any()
    assert compiled.signatures


@pytest.mark.parametrize("lanes", [1, 8])
def test_a_float_is_never_cut_to_an_integer(lanes):
    def of_scalars(whole):
        return simd.maximum(whole[0], 0.5)

    def of_vectors(whole):
        return simd.highest(load(whole, 0, 8) + 0.5)

    with pytest.raises(TypeError, match=r"float64 meets .*int64"):
        kernel(of_scalars if lanes == 1 else of_vectors)(np.zeros(8, np.int64))
