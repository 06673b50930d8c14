"""`classify`, `regress`, `score_k` and `confusion` against a vote in plain Python."""

from collections import Counter

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearwood import KDTree
from nearwood._learn import voting

LINE = np.arange(100.0)[:, None]
WEIGHTS = pytest.mark.parametrize("weights", ["uniform", "distance"])


def ballots(tree, x, k, weights, max_distance=np.inf):
    """For each query, its (value, weight) pairs, nearest first. `x=None` leaves each point out."""
    values = tree.values[tree.indices]
    rows = oracle.scan(tree, tree.points[tree.indices] if x is None else x)
    for query, row in enumerate(rows):
        order = [at for at in np.argsort(row, kind="stable") if x is not None or at != query]
        near = [at for at in order[:k] if row[at] <= max_distance]
        if weights == "uniform":
            yield [(values[at], 1) for at in near]
        else:
            exact = [(values[at], 1) for at in near if row[at] == 0]
            yield exact or [(values[at], 1 / row[at]) for at in near]


def winner(pairs, fill=None):
    tally = Counter()
    for label, weight in pairs:
        tally[label] += weight
    return max(tally, key=tally.get, default=fill)  # the first of equals has the nearest member


def average(pairs):
    return np.average([pair[0] for pair in pairs], axis=0, weights=[pair[1] for pair in pairs])


def changed(tree, rng):
    """The same tree after insertions, removals and moves."""
    tree.insert(rng.random((30, 3)), tree.values[np.arange(30)])
    tree.remove(np.arange(0, 150, 3))
    tree.update([1, 2], rng.random((2, 3)))
    return tree


@WEIGHTS
@pytest.mark.parametrize("shape", ["uniform", "grid", "duplicates"])
@pytest.mark.parametrize("k", [1, 2, 6, 500])
def test_predictions(weights, shape, k, rng):
    points = oracle.cloud(shape, 240, 3, rng)
    tree, x = KDTree(points[:200], rng.integers(4, size=200)), points[190:]
    expected = list(ballots(tree, x, k, weights))
    assert tree.classify(x, k, weights=weights).tolist() == list(map(winner, expected))
    assert_allclose(tree.regress(x, k, weights=weights), list(map(average, expected)))


@WEIGHTS
@pytest.mark.parametrize("count", [1, 60])
def test_changed_trees(weights, count, rng):
    tree, x = KDTree(rng.random((200, 3)), rng.integers(4, size=200)), rng.random((count, 3))
    tree.classify(x), tree.regress(x)  # what these keep must not outlive the changes
    expected = list(ballots(changed(tree, rng), x, 4, weights))
    assert tree.classify(x, 4, weights=weights).tolist() == list(map(winner, expected))
    assert_allclose(tree.regress(x, 4, weights=weights), list(map(average, expected)))


def test_few_points_left_of_many():
    tree = KDTree(LINE, np.arange(100))
    tree.remove(np.setdiff1d(np.arange(100), [7, 50, 98]))
    assert (
        tree.classify([[0], [99]], 1).tolist() == tree.regress([[0], [99]], 1).tolist() == [7, 98]
    )


@WEIGHTS
def test_max_distance_and_fill(weights, rng):
    tree, x = KDTree(rng.random((200, 3)), rng.integers(4, size=200)), rng.random((60, 3))
    options = {"weights": weights, "max_distance": 0.12}
    expected = list(ballots(tree, x, 3, **options))
    assert set(map(len, expected)) == {0, 1, 2, 3}
    assert tree.classify(x, 3, fill=-1, **options).tolist() == [winner(b, -1) for b in expected]
    means = [average(pairs) if pairs else np.nan for pairs in expected]
    assert_allclose(tree.regress(x, 3, fill=np.nan, **options), means)
    for predict in (tree.classify, tree.regress):
        with pytest.raises(ValueError, match=f"row {expected.index([])} has no neighbour.*fill="):
            predict(x, 3, **options)


@pytest.mark.parametrize(
    ("values", "fill"),
    [(["a", "b"], "nothing"), (np.uint8([1, 2]), -1), ([1, 2], None), ([1, 2], "far")],
)
def test_fill_is_kept_whole(values, fill):
    predicted = KDTree([[0], [5]], values).classify([[5], [9]], max_distance=1, fill=fill)
    assert predicted.tolist() == [values[1], fill]


def test_shapes(rng):
    labelled, x = KDTree(LINE, ["a"] * 100), rng.random((2, 4, 1))
    assert labelled.classify([3]) == "a"
    assert labelled.classify(x).shape == (2, 4)
    assert labelled.classify(x[0, :0]).shape == (0,)
    tree = KDTree(LINE, np.hstack([LINE, -LINE]))
    assert tree.regress([3.4], 2).tolist() == [3.5, -3.5]
    assert tree.regress(x, weights="distance").shape == (2, 4, 2)
    assert tree.regress(x[0, :0]).shape == (0, 2)
    assert tree.regress([[-9], [0]], 1, max_distance=1, fill=[7, 8]).tolist() == [[7, 8], [0, 0]]


def test_an_empty_tree():
    tree = KDTree([[0]], [3])
    tree.remove([0])
    assert tree.classify([[0]], fill=-1).tolist() == tree.regress([[0]], fill=-1).tolist() == [-1]


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["pear", "fig", ""]),
        np.array(["pear", "fig", ""], object),
        np.fromiter([1, "1", (2, 3)], object),
        np.array([b"x", b"yy", b"z"]),
        np.array([0.5, -np.inf, 2]),
        np.array([True, False, True]),
        np.array([2**64 - 1, 2**64 - 2, 2**64 - 3], np.uint64),
        np.array(["2020-01-01", "1999-05-05", "2001-02-03"], "datetime64[ns]"),
    ],
)
@pytest.mark.parametrize("count", [1, 60])
def test_kinds_of_label(classes, count, rng):
    tree, x = KDTree(rng.random((200, 3)), rng.choice(classes, 200)), rng.random((count, 3))
    predicted = tree.classify(x, 4)
    assert predicted.dtype == classes.dtype
    assert list(predicted) == list(map(winner, ballots(tree, x, 4, "uniform")))


@pytest.mark.parametrize(("dtype", "gap"), [(float, np.nan), (object, None), (object, pd.NA)])
@pytest.mark.parametrize("count", [1, 60])
def test_a_missing_value_is_an_error_only_as_a_neighbour(dtype, gap, count):
    values = np.ones(100, dtype)
    values[70] = gap
    tree = KDTree(LINE, values)
    for predict in (tree.classify, tree.regress):
        assert predict(LINE[:count]).tolist() == [1] * count
        with pytest.raises(ValueError, match="values: row 70 is missing"):
            predict(LINE[69:][:count])
    with pytest.raises(ValueError, match="values: row 70 is missing"):
        tree.score_k(3)


def test_small_integers_do_not_overflow():
    assert KDTree(LINE, np.full(100, 200, np.uint8)).regress([0]) == 200


@WEIGHTS
@pytest.mark.parametrize("shape", ["uniform", "grid", "duplicates"])
@pytest.mark.parametrize("is_changed", [False, True])
def test_leave_one_out(weights, shape, is_changed, rng):
    tree = KDTree(oracle.cloud(shape, 150, 3, rng), rng.choice(np.array(list("cab"), object), 150))
    own = (changed(tree, rng) if is_changed else tree).values[tree.indices]
    votes = [list(map(winner, ballots(tree, None, k, weights))) for k in range(1, 7)]
    assert_array_equal(tree.score_k(6, weights=weights), (own == votes).mean(axis=1))
    classes, counts = tree.confusion(6, weights=weights)
    pairs = Counter(zip(own, votes[-1], strict=True))
    assert classes.tolist() == list("abc")
    assert counts.tolist() == [[pairs[true, voted] for voted in "abc"] for true in "abc"]


def test_scores_past_the_last_neighbour_stay_level():
    assert KDTree([[0], [1], [5]], list("aab")).score_k(4).tolist() == [2 / 3] * 4


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: KDTree(LINE).classify([0]), ValueError, "values: this tree has none"),
        (lambda: KDTree(LINE, LINE).classify([0]), ValueError, "one label for each point"),
        (lambda: KDTree(LINE, ["a"] * 100).regress([0]), TypeError, "numbers"),
        (lambda: KDTree([[0], [1]], [1, "a"]).regress([0]), TypeError, "not a real number"),
        (lambda: KDTree(LINE, [{}] * 100).classify([0]), TypeError, "hashable"),
        (lambda: KDTree(LINE, LINE).regress([0], weights="near"), ValueError, "weights"),
        (lambda: KDTree(LINE, LINE).regress([0], 0), ValueError, "k must be at least 1"),
        (lambda: KDTree([[0]], [1]).score_k(1), ValueError, "two or more"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", ["U9", ">U5", "S7", object, np.int16, np.int64, float])
@pytest.mark.parametrize("distinct", [3, 20_000])  # enough for hashes of text to collide
def test_encode(dtype, distinct, rng):
    labels = (rng.integers(distinct, size=60_000) - 2).astype(dtype)[::2]
    classes, codes = voting.encode(labels)
    assert_array_equal(classes, np.unique(labels), strict=True)
    assert_array_equal(classes[codes], labels)


def test_a_vote_in_pieces(rng):
    codes = rng.integers(4, size=(100_000, 5))
    offsets = voting.regular_offsets(*codes.shape)
    winners = voting.vote(offsets, codes.ravel(), 4, ties_to_lowest=True, workers=3)
    assert_array_equal(winners, (codes[..., None] == np.arange(4)).sum(axis=1).argmax(axis=1))


@pytest.mark.parametrize("weight", [None, 2.0**-1060, 2.0**-600, 1.0, 2.0**1023])
@pytest.mark.parametrize("unit", [2.0**-600, 1.0, 2.0**1021])
def test_means_neither_overflow_nor_vanish(weight, unit):
    offsets, targets = np.array([0, 0, 3, 4, 4]), unit * np.array([[2, 1], [6, 1], [7, 1], [3, 0]])
    means = voting.mean(offsets, targets, weight and np.full(4, weight))
    np.testing.assert_array_equal(means / unit, [[np.nan] * 2, [5, 1], [3, 0], [np.nan] * 2])
