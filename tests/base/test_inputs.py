import copy
import pickle
import sys

import numpy as np
import oracle
import pandas as pd
import pytest

from nearwood import KDTree


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "list": lambda array: array.tolist(),
    "transposed": np.asfortranarray,
    "every second row": lambda array: array.repeat(2, axis=0)[::2],
    "backwards": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(">f8"),
    "big-endian float32": lambda array: array.astype(">f4"),
    "pixels": lambda array: array.astype(np.uint8),
    "half": lambda array: array.astype(np.float16),
    "objects": lambda array: array.astype(object),
    "read-only": read_only,
    "unaligned": unaligned,
    "nothing masked": np.ma.masked_array,
    "frame": pd.DataFrame,
    "nullable frame": lambda array: pd.DataFrame(array).astype("Int64"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array_gives_the_same(form, rng):
    points, x = rng.integers(0, 256, (2, 200, 3)).astype(float)
    expected = oracle.nearest(oracle.norms(x, points), 3)
    tree = KDTree(FORMS[form](points))
    oracle.assert_same(tree.query(FORMS[form](x), 3), expected)
    oracle.assert_same(tree.query(FORMS[form](x[:1]), 3), [part[:1] for part in expected])


@pytest.mark.parametrize("options", [{}, {"period": 5}])
def test_the_tree_owns_its_data(options, rng):
    points, values = rng.random((200, 2)), np.arange(200)
    tree, original = KDTree(points, values, **options), points.copy()
    points[:], values[:] = points[::-1].copy(), 0
    tree.points[:][:] = 0
    assert (tree.nearest(original).indices == tree.values[:]).all()
    assert (tree.points[:] == original).all()


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda tree: pickle.loads(pickle.dumps(tree))]
)
def test_copies_are_independent(clone, rng):
    tree, x = KDTree(rng.random((200, 2))), rng.random((9, 2))
    before, other = tree.query(x, 2), clone(tree)
    tree.insert(x)
    tree.metric = "manhattan"
    oracle.assert_same(other.query(x, 2), before)


@pytest.mark.parametrize(
    ("bad", "message"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e200, "beyond")]
)
@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"metric": lambda a, b: 0.0}, {"in_place": True}]
)
def test_the_first_bad_row_is_named(bad, message, options, rng):
    points = rng.random((300, 2))
    tree = KDTree(points.copy(), **options)
    points[[123, 200], 1] = bad
    with pytest.raises(ValueError, match=f"points: row 123 .*{message}"):
        KDTree(points, **options)
    for search in (tree.query, lambda x: tree.query_radius(x, 1), KDTree(np.empty((0, 2))).query):
        with pytest.raises(ValueError, match=f"x: row 123 .*{message}"):
            search(points)
        with pytest.raises(ValueError, match=f"x: row 0 .*{message}"):
            search(points[123])


def test_a_bad_row_deep_in_a_threaded_batch(rng):
    points = rng.random((600_000, 2))
    points[[400_000, 500_000], 0] = np.nan
    with pytest.raises(ValueError, match="points: row 400000 "):
        KDTree(points, workers=2)
    with pytest.raises(ValueError, match="x: row 400000 "):
        KDTree(points[:100], workers=2).query(points)


@pytest.mark.parametrize(
    ("points", "error", "message"),
    [
        (None, TypeError, "points must hold real numbers, not None"),
        ([1, 2, 3], ValueError, "reshape"),
        (np.zeros((2, 2, 2)), ValueError, r"shape \(n, d\)"),
        (np.zeros((2, 0)), ValueError, "dimensions"),
        ([[1, 2], [3, 4], [5]], ValueError, "row 2 has the length 1, and row 0 has 2"),
        ([[1, 2], 3], ValueError, "row 1 has the length 1"),
        ([[1, 2], [3, [4]]], ValueError, "equal length"),
        (pd.Series([None, np.ones(2)]), ValueError, "row 0 is missing"),
        ([[1, 2], [3, "4"]], TypeError, "row 1 holds '4'"),
        ([[1], [1j]], TypeError, "row 1 holds 1j"),
        (np.array([["1"]]), TypeError, "real numbers"),
        ([[1], [None]], TypeError, "row 1 holds None"),
        (pd.DataFrame({"a": [1.0], "b": ["x"]}), TypeError, "row 0 holds 'x'"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 4), ValueError, "row 1 has a masked"),
        (np.array([[0], [2**53 + 1]]), ValueError, "row 1 has an integer"),
        ([[0.5, 2**53 + 1]], ValueError, "row 0 has an integer"),
        ([[10**400]], ValueError, "row 0 has an integer"),
        (pd.DataFrame({"a": [0.5], "time": [2**60 + 1]}), ValueError, "row 0 has an integer"),
        (np.broadcast_to(0.0, (2**31, 1)), ValueError, "at most"),
    ],
)
def test_bad_points(points, error, message):
    with pytest.raises(error, match=message):
        KDTree(points)


@pytest.mark.parametrize("form", [int, np.int64, lambda r: [r], lambda r: np.array([r])])
@pytest.mark.parametrize(("r", "count"), [(2**60 - 1, 1), (2**60 + 1, 2), (sys.maxsize, 2)])
def test_a_radius_may_be_any_integer(form, r, count):
    tree = KDTree([[0], [2**60]])
    assert tree.count_radius([[0]], form(r)) == count
    assert tree.query([[0]], 2, max_distance=form(r)).found.sum() == count
    assert tree.query([[0]], 2, beyond=form(r)).found.sum() == 2 - count
    assert tree.count_radius([0], 10**400) == 2


def test_large_integers_that_fit_are_welcome():
    assert KDTree(np.array([[2**60], [2**60 + 256]])).nearest([2**60 + 256]) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": [1, 2, 3]}, ValueError, "2 dimensions"),
        ({"x": 1}, ValueError, "2 dimensions"),
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 2.0}, TypeError, "k must be an integer"),
        ({"k": True}, TypeError, "k must be an integer"),
        ({"k": 10**12}, MemoryError, "k=1,000,000,000,000"),
        ({"k": 10**400}, MemoryError, "lower k"),
        ({"max_distance": -1}, ValueError, "max_distance must not be negative"),
        ({"max_distance": [1, 2]}, ValueError, "max_distance must be one number"),
        ({"eps": -0.1}, ValueError, "eps"),
        ({"allowed": [0, 1]}, TypeError, "boolean"),
        ({"allowed": [True]}, ValueError, r"shape \(2,\)"),
        ({"workers": 0}, ValueError, "workers"),
    ],
)
def test_bad_query(arguments, error, message):
    with pytest.raises(error, match=message):
        KDTree([[0, 0], [1, 1]]).query(**{"x": [0, 0], **arguments})


@pytest.mark.parametrize(
    "options", [{"split": "median"}, {"leaf_size": 0}, {"workers": -2}, {"values": [1]}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KDTree([[0, 0], [1, 1]], **options)


def test_a_frame_must_have_the_same_columns():
    frame = pd.DataFrame({"a": [0.0, 5.0], "b": [5.0, 0.0]})
    tree = KDTree(frame)
    assert (
        tree.nearest(frame).indices.tolist()
        == tree.nearest(frame.to_numpy()).indices.tolist()
        == [0, 1]
    )
    for other in (frame[["b", "a"]], frame.rename(columns={"b": "c"}), frame[["b", "a"]].iloc[0]):
        with pytest.raises(ValueError, match="built from"):
            tree.query(other)


def test_masked_entries_are_never_taken_at_face_value():
    tree, masked = KDTree([[0.0], [1.0]]), np.ma.array([0, 1], mask=[False, True])
    for call in (
        lambda: tree.remove(masked),
        lambda: tree.query([0], allowed=masked.astype(bool)),
        lambda: tree.query([masked[:1], masked[1:]]),
    ):
        with pytest.raises(ValueError, match="row 1 has a masked"):
            call()


def test_empty_lists_and_any_collection_of_indices():
    tree = KDTree([[0, 0], [1, 1], [2, 2]])
    assert tree.insert([]).tolist() == tree.query([]).indices.tolist() == []
    tree.update([], [])
    tree.remove({0: "a"}.keys())
    tree.remove(index for index in [2])
    assert tree.indices.tolist() == [1]
