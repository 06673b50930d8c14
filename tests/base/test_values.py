"""Values come back as they went in, and `tree.points` and `tree.values` look up by index."""

import datetime
import enum
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearwood import KDTree

BIG = 2**53 + 1  # the first integer that float64 cannot hold
Colour = enum.IntEnum("Colour", "RED GREEN")


def line(count):
    return np.arange(2.0 * count).reshape(count, 2)


def tree_of(values):
    return KDTree(line(len(values)), values)


def essence(item):
    """What must survive: the exact value, and the type apart from 1 becoming 1.0."""
    if isinstance(item, np.datetime64 | np.timedelta64):
        return "time", item
    if isinstance(item, np.generic | np.ndarray):
        item = item.tolist()
    if isinstance(item, list):
        return [essence(part) for part in item]
    if type(item) in (int, float):
        return "number", item if item == item else "nan"
    return type(item), item


def assert_holds(tree, items):
    assert [essence(value) for value in tree.values] == [essence(item) for item in items]


@pytest.mark.parametrize(
    ("items", "kind"),
    [
        ([1, 2], "i"),
        ([1, 2.5, np.nan], "f"),
        ([True, np.False_], "b"),
        ([1j, 2j], "c"),
        (["a", np.str_("bc"), ""], "U"),
        ([b"a", b"bc"], "S"),
        (range(3), "i"),
        ([np.float32(0.1), 0.1], "f"),
        ([np.datetime64("2020-01-01"), np.datetime64("2021-01-01")], "M"),
        ([[1, 2], [3, np.nan]], "f"),
        ([np.ones((2, 3)), np.zeros((2, 3))], "f"),
        ([np.array([1, 2]), [3, 4]], "i"),
        ([1, "a"], "O"),
        ([True, 2], "O"),
        (["a", b"a"], "O"),
        (["a", None], "O"),
        (["a", np.nan], "O"),
        (["a\0", "b"], "O"),
        ([BIG, 0.5], "O"),
        ([np.int64(BIG), 0.5], "O"),
        ([2**64 - 1, -1], "O"),
        ([2**70, 1], "O"),
        ([Colour.RED, Colour.GREEN], "O"),
        ([(1, 2), (3, 4)], "O"),
        ([{"a": 1}, {"b": 2}], "O"),
        ([[1], [2, 3]], "O"),
        ([[], []], "O"),
        ([[1, "a"], [2, "b"]], "O"),
        ([[True, 2], [3, 4]], "O"),
        ([np.array([BIG]), np.array([0.5])], "O"),
        ([np.array(1), np.array("a")], "O"),
        ([np.ones((2, 2)), np.ones((2, 3))], "O"),
        ([np.datetime64("3000-01-01"), np.datetime64(1, "ns")], "O"),
        ([datetime.date(2020, 1, 1)], "O"),
    ],
    ids=repr,
)
def test_items_are_typed_only_if_that_changes_none(items, kind):
    tree = tree_of(items)
    assert tree.values.dtype.kind == kind
    assert_holds(tree, items)


@pytest.mark.parametrize(
    ("column", "items"),
    [
        (pd.Series(["b", "a"], index=[1, 0]), ["b", "a"]),
        (pd.Series(["007", "NA"], dtype="category"), ["007", "NA"]),
        (pd.Series([BIG, 1], dtype="Int64"), [BIG, 1]),
        (pd.Series([BIG, None], dtype="Int64"), [BIG, pd.NA]),
        (pd.Series([1e300, np.inf]), [1e300, np.inf]),
        (pd.DataFrame({"id": [BIG, 1], "mass": [0.5, 1.5]}), [[BIG, 0.5], [1, 1.5]]),
        (pd.DataFrame({"id": [7], "name": ["a"]}), [[7, "a"]]),
        (pa.array([BIG, None]), [BIG, None]),
        (pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]), [("a", 1), ("b", 2)]),
    ],
)
def test_columns_and_frames_go_by_position_unrounded(column, items):
    assert_holds(tree_of(column), items)


@pytest.mark.parametrize(
    ("old", "new", "dtype"),
    [
        (np.array([1], np.uint8), [300], np.int64),
        (np.array([0.1], np.float32), [0.1], np.float64),
        (np.array([2**24 + 1], np.int32), np.array([0.5], np.float32), np.float64),
        ([1], [0.5], np.float64),
        ([2**60], [0.5], np.float64),
        ([BIG], [0.5], object),
        ([0.5], [-BIG], object),
        ([2**63 - 1], [0.5], object),
        (np.array([2**64 - 1], np.uint64), [1], np.uint64),
        (np.array([1], np.uint64), [-1], np.int64),
        (np.array([2**64 - 1], np.uint64), [-1], object),
        (["a"], ["longer"], "U6"),
        (np.array(["a" * 100]), ["b"], "U100"),
        (["a"], np.array(["b" * 100]), object),
        (["a"], [1], object),
        ([True], [2], object),
        ([b"a"], ["a"], object),
        (np.array([1], "M8[D]"), np.array([1], "M8[s]"), "M8[s]"),
        (np.array(["3000"], "M8[D]"), np.array([1], "M8[ns]"), object),
        (np.array([1], "M8[ns]"), ["never"], object),
        (np.array([1], "M8[ns]"), [None], object),
        (np.array([1], ">i4"), np.array([2], "<i4"), np.int32),
    ],
)
def test_storage_widens_without_rounding_or_cutting(old, new, dtype):
    tree = tree_of(old)
    tree.insert(line(1), new)
    assert tree.values.dtype == dtype
    assert_holds(tree, [*old, *new])


SCALARS = [
    st.integers(-(2**64), 2**64),
    st.integers(-(2**63), 2**63 - 1).map(np.int64),
    st.integers(0, 2**64 - 1).map(np.uint64),
    st.integers(0, 255).map(np.uint8),
    st.floats(),
    st.floats(width=32).map(np.float32),
    st.booleans(),
    st.text(max_size=3),
    st.binary(max_size=3),
    st.none(),
]
BATCHES = st.one_of(
    st.lists(kind, min_size=1, max_size=3) for kind in [*SCALARS, st.one_of(SCALARS)]
)


@settings(max_examples=400)
@given(st.lists(BATCHES, min_size=1, max_size=4))
def test_any_batches_come_back(batches):
    tree = tree_of(batches[0])
    for batch in batches[1:]:
        tree.insert(line(len(batch)), batch)
    assert_holds(tree, [item for batch in batches for item in batch])


def test_one_long_text_does_not_widen_all_the_others():
    labels = ["a"] * 5000
    tree = tree_of(labels)
    tracemalloc.start()
    tree.insert((0, 0), "b" * 5000)
    tree_of([*labels, "b" * 5000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000**2 / 4


@pytest.mark.parametrize(
    ("old", "given", "stored"),
    [
        ([1], 2, 2),
        ([1], [2], 2),
        ([1], np.array(2), 2),
        ([1], np.array([2]), 2),
        ([1], pd.Series([2], index=[9]), 2),
        (["a"], "word", "word"),
        (["a"], [None], None),
        (["a"], {"b": 1}, {"b": 1}),
        ([(1, 2)], (3,), (3,)),
        ([[1], [2, 3]], [4, 5], [4, 5]),
        ([[1], [2, 3]], [[4]], [4]),
        ([[1], [2, 3]], np.array([4, 5]), [4, 5]),
        ([[1, 2]], [3, 4], [3, 4]),
        ([[1, 2]], (3, 4), [3, 4]),
        ([[1, 2]], [[3, 4]], [3, 4]),
        ([[1, 2]], [3, "a"], [3, "a"]),
        ([[1, 2]], [BIG, 0.5], [BIG, 0.5]),
        ([[1, 2]], pd.Series({"a": 3, "b": 4}), [3, 4]),
        ([[1, 2]], pd.DataFrame({"a": [3], "b": [4]}), [3, 4]),
        ([[1]], [2], [2]),
        ([[1]], [[2]], [2]),
        (np.ones((1, 1, 2)), [[3, 4]], [[3, 4]]),
    ],
)
def test_one_point_takes_its_value_bare_or_in_a_list(old, given, stored):
    tree = tree_of(old)
    tree.insert((0, 0), given)
    assert_holds(tree, [*old, stored])


def test_the_tree_decides_whether_a_list_is_a_row():
    ragged, table = tree_of([[1], [2, 3]]), tree_of(np.array([["a", "b"]]))
    ragged.insert(line(2), [[4, 5], [6, 7]])
    table.insert(line(2), [("c", "d"), ["e", "fg"]])
    assert ragged.values[3] == [6, 7]
    assert table.values[:, 1].tolist() == ["b", "d", "fg"]


@pytest.mark.parametrize(
    ("old", "new", "error", "words"),
    [
        ([1], None, ValueError, "has them"),
        (None, [1, 2], ValueError, "has none"),
        ([1], [1], ValueError, "1 entries for 2 points"),
        ([1], "ab", TypeError, "sequence"),
        ([1], {1, 2}, TypeError, "sequence"),
        ([1], 1, TypeError, "sequence"),
        ([1], np.array(1), ValueError, "no entries"),
        ([1], [[1, 2], [3, 4]], ValueError, "shape"),
        ([[1, 2]], [1, 2], ValueError, "shape"),
        ([[1, 2]], [[1, 2], [3]], ValueError, "shape"),
        ([[1, 2]], np.ones((2, 3)), ValueError, "shape"),
        ([1], np.ma.array([1, 2], mask=[0, 1]), ValueError, "row 1 is masked"),
    ],
)
def test_values_that_do_not_fit_are_refused(old, new, error, words):
    tree = KDTree(line(1), old)
    with pytest.raises(error, match=words):
        tree.insert(line(2), new)
    assert len(tree) == tree.next_index == 1


def test_the_tree_owns_its_values():
    first, second = np.array([1, 2]), pd.Series([3, 4])
    tree = tree_of(first)
    tree.insert(line(2), second)
    first[:] = second[:] = tree.values[:][:] = 0
    assert list(tree.values) == [1, 2, 3, 4]


@pytest.fixture
def gappy():
    tree = KDTree(line(6).astype(np.float32), list("abcdef"))
    tree.remove([1, 4])
    return tree


@pytest.mark.parametrize(
    "key",
    [
        np.s_[2],
        np.s_[[3, 0, 3]],
        np.s_[[]],
        np.array([[0, 1], [2, 3]], np.uint8),
        np.s_[1:5:2],
        np.s_[::-2],
        np.s_[-2:],
        np.s_[...],
        np.s_[2, 1],
        np.s_[:, 0],
        np.s_[..., 1],
        np.s_[1:4, [1, 0]],
        np.s_[[2, 3], [1, 0]],
        np.s_[[2, 3], None],
    ],
    ids=repr,
)
def test_subscripts_follow_numpy(key):
    np.testing.assert_array_equal(KDTree(line(6)).points[key], line(6)[key], strict=True)


def test_slices_and_iteration_skip_removed_indices(gappy):
    assert gappy.values[1:5].tolist() == ["c", "d"]
    assert gappy.values[::-2].tolist() == ["f", "d"]
    assert "".join(gappy.values) == "acdf"
    assert "".join(reversed(gappy.values)) == "fdca"


def test_a_lookup_acts_as_the_array_of_stored_entries(gappy):
    assert (gappy.points.shape, gappy.points.dtype) == ((4, 2), np.float32)
    assert gappy.indices[gappy.values == "d"].tolist() == [3]
    assert gappy.indices[gappy.values != "d"].tolist() == [0, 2, 5]
    np.testing.assert_array_equal(np.ones(2) - gappy.points, 1 - line(6)[[0, 2, 3, 5]])


@pytest.mark.parametrize("key", [1, -1, 6, [0, 4], 2**63 - 1])
def test_an_index_that_is_not_stored_is_an_error(gappy, key):
    for lookup in (gappy.points, gappy.values):
        with pytest.raises(KeyError, match="not stored"):
            lookup[key]


@pytest.mark.parametrize("key", [True, [True, False], 1.0, "a", None])
def test_only_integers_are_indices(gappy, key):
    with pytest.raises(TypeError, match="integers"):
        gappy.points[key]


@pytest.mark.parametrize("removed", [[], [1, 3]])
def test_a_short_slice_costs_no_list_of_all_indices(removed):
    tree = KDTree(line(100_000))
    tree.remove(removed)
    tree.points[0]  # the first look-up makes a table of positions, which is kept
    tracemalloc.start()
    first = tree.points[:5]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(first, np.delete(line(5), removed, axis=0))
    assert peak < 50_000
    assert tree.points[2 :: 10**30].tolist() == [[4, 5]]


def test_records_keep_their_times_beside_other_values():
    records = np.ones(1, [("count", "i4"), ("time", "M8[ns]")])
    tree = tree_of(records)
    tree.insert((5, 5), "other")
    assert tree.values[0]["time"] == records["time"][0]
