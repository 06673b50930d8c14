"""`allowed`, `beyond` and `where`, against brute force."""

import datetime
import itertools
import operator
import pickle
import zoneinfo
from decimal import Decimal

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearwood
from nearwood import Before, Different, KDTree, Same
from nearwood._search import by_key, executor, fullscan, routes, scanning

TESTS = {Same: operator.eq, Different: operator.ne, Before: operator.lt}


def changed_tree(metric, shape, count, dimensions, rng, **options):
    points = oracle.cloud_for(metric, shape, count, dimensions, rng)
    tree = KDTree(points[: count - count // 12], **{**oracle.METRICS[metric], **options})
    if rng.random() < 0.5:
        tree.insert(points[len(tree) :])
        tree.remove(np.flatnonzero(rng.random(count) < 0.1)[1:])
    return tree, points[rng.integers(count, size=40)]


def draw_conditions(tree, distances, rng, are_own=False):
    """Keyword arguments, and the `[query, stored point]` that they leave in."""
    options, eligible, where = {}, np.ones(distances.shape, bool), []
    if rng.random() < 0.3:
        options["allowed"] = rng.random(tree.next_index) < rng.choice([0.02, 0.7])
        eligible &= options["allowed"][tree.indices]
    if rng.random() < 0.4:  # at the very distance of some point
        each = distances[np.arange(len(distances)), rng.integers(len(tree), size=len(distances))]
        options["beyond"] = [0, each[0], each][rng.integers(3)]
        eligible &= distances > np.reshape(options["beyond"], (-1, 1))
    for kind in rng.choice(list(TESTS), rng.integers(4)):
        keys = rng.integers(rng.choice([1, 2, 30]), size=tree.next_index)
        if rng.random() < 0.5:  # groups that are regions
            keys[tree.indices[np.argsort(tree.points[:, 0])]] = np.sort(keys[: len(tree)])
        wanted = keys[tree.indices] if are_own else rng.choice([*keys, 99], len(distances))
        where.append(kind(keys) if are_own else kind(keys, wanted))
        eligible &= TESTS[kind](keys[tree.indices], wanted[:, None])
    return {**options, "where": where}, eligible


def check_every_search(tree, x, rng, distances=None):
    distances = oracle.scan(tree, x) if distances is None else distances
    options, eligible = draw_conditions(tree, distances, rng)
    k, r = rng.choice([2, 3, 40]), rng.choice(distances.ravel())
    expected = oracle.nearest(distances, k, tree.indices, eligible)
    oracle.assert_same(tree.query(x, k, **options), expected)
    is_match = eligible & (distances <= r)
    oracle.assert_matches(tree.query_radius(x, r, **options), is_match, tree.indices, distances)
    np.testing.assert_array_equal(tree.count_radius(x, r, **options), is_match.sum(axis=1))
    for rows, piece in tree.iter_radius(x, r, max_matches=1 + is_match.sum() // 3, **options):
        oracle.assert_matches(piece, is_match[rows], tree.indices, distances[rows])
    return options, expected


@pytest.mark.parametrize("metric", ["euclidean", "periodic", "geographic"])
@given(st.sampled_from(oracle.SHAPES[:6]), st.integers(1, 700), st.booleans(), st.integers(0, 999))
def test_conditions_agree_with_brute_force(metric, shape, count, by_key_first, seed):
    rng = np.random.default_rng(seed)
    tree, x = changed_tree(metric, shape, count, 1 + seed % 4, rng)
    with pytest.MonkeyPatch.context() as patch:
        trials = itertools.count(10**9, -1) if by_key_first else itertools.repeat(0)
        patch.setattr(executor.Search, "sample_work", lambda *_: next(trials))
        options, expected = check_every_search(tree, x, rng)
        if metric == "euclidean":
            oracle.assert_same(tree.nearest(x, **options), [part[:, 0] for part in expected])
        distances = oracle.scan(tree, tree.points[tree.indices])
        options, eligible = draw_conditions(tree, distances, rng, are_own=True)
        np.fill_diagonal(eligible, False)
        expected = oracle.nearest(distances, 3, tree.indices, eligible)
        oracle.assert_same(tree.query_self(3, **options), expected)


@pytest.mark.parametrize("seed", range(12))
def test_the_scan_takes_the_same_conditions(seed, monkeypatch):
    rng, scans = np.random.default_rng(seed), []
    monkeypatch.setattr(scanning, "is_quicker", lambda *_: scans.append(seed) or True)
    monkeypatch.setattr(by_key, "_LARGE_SHARE", -1)
    check_every_search(*changed_tree("euclidean", ["uniform", "grid"][seed % 2], 900, 12, rng), rng)
    assert scans


@pytest.mark.parametrize("seed", range(12))
def test_so_do_the_routes_that_compile_nothing(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    tree, x = changed_tree("manhattan", "grid", 100, 2, rng)
    distances = oracle.scan(tree, x)
    monkeypatch.setattr(routes, "_BUILT_IN", routes._uncompiled(fullscan))
    check_every_search(tree, x, rng)
    tree.metric = nearwood.Monotone(lambda a, b: np.abs(a - b).sum())
    check_every_search(tree, x, rng, distances)


def test_keys_follow_queries_that_are_put_in_order(rng):
    points, x = rng.random((100_000, 3)), rng.random((3000, 3))
    keys, wanted, floors = rng.integers(50, size=100_000), rng.integers(50, size=3000), x[:, 0] / 9
    tree, rows = KDTree(points), slice(None, None, 100)
    distances = oracle.norms(x[rows], points)
    for kind, test in TESTS.items():
        found = tree.query(x, 2, where=kind(keys, wanted), beyond=floors, workers=2)
        eligible = test(keys, wanted[rows, None]) & (distances > floors[rows, None])
        oracle.assert_same(
            [part[rows] for part in found], oracle.nearest(distances, 2, None, eligible)
        )


def test_thousands_of_neighbours_of_few_queries(rng):
    points, keys = rng.random((15_000, 2)), rng.integers(3, size=15_000)
    found = KDTree(points).query(points[:2], 4500, where=Same(keys, [0, 2]), beyond=[0, 0.1])
    distances = oracle.norms(points[:2], points)
    eligible = (keys == [[0], [2]]) & (distances > [[0], [0.1]])
    oracle.assert_same(found, oracle.nearest(distances, 4500, None, eligible))


def test_copies_with_other_keys_are_not_spare():
    tree, keys = KDTree(np.zeros((5000, 2))), np.arange(5000)
    found = tree.query(np.zeros((2000, 2)), 2, where=Before(-keys, -4000))
    assert (found.indices == [4001, 4002]).all()


# Cost, by the work counter


def layouts(points, rng):
    count = len(points)
    return {
        "two groups": Same(rng.integers(2, size=count)),
        "many groups": Same(rng.integers(count // 80, size=count)),
        "groups of one": Same(np.arange(count)),
        "regions": Same((points * 9).astype(int) @ [1, 9]),
        "other groups": Different(rng.integers(2, size=count)),
        "no other group": Different(np.zeros(count)),
        "random times": Before(rng.random(count)),
        "drifting times": Before(points[:, 0] + 0.01 * rng.random(count)),
        "one time": Before(np.zeros(count)),
    }


@pytest.mark.parametrize("count", [5000, 50_000])
def test_conditions_prune_however_the_keys_lie(count, work, rng):
    points = rng.random((count, 2))
    tree = KDTree(points)
    for name, where in layouts(points, rng).items():
        work.clear()
        tree.query_self(3, where=where)
        assert sum(work) < 12 * count, name


def test_regions_with_an_oblique_border_get_boxes_of_their_own(work, rng):
    points = rng.random((30_000, 3))
    KDTree(points).query_self(3, where=Different(points.sum(axis=1) < 1.5))
    assert sum(work) < 28 * len(points)


@pytest.mark.parametrize("length", [0, 0.001, 0.01])
def test_a_window_of_time_costs_no_scan(length, work, rng):
    points, times = rng.random((50_000, 2)), rng.random(50_000)
    window = [Before(times, times), Before(-times, length - times)]
    found = KDTree(points).query(points, 2, where=window)
    assert sum(work) < 30 * len(points)
    eligible = (times < times[:50, None]) & (-times < length - times[:50, None])
    expected = oracle.nearest(oracle.norms(points[:50], points), 2, None, eligible)
    oracle.assert_same([part[:50] for part in found], expected)


def test_a_key_that_no_point_has_costs_no_scan(work, rng):
    points = rng.random((50_000, 2))
    where = Same(2 * rng.integers(1000, size=50_000), 2 * rng.integers(1000, size=2000) + 1)
    assert not KDTree(points).query(points[:2000], 2, where=where).found.any()
    assert sum(work) < 12 * 2000


def test_what_is_too_near_prunes_and_what_surely_counts_is_taken_whole(work, rng):
    points = rng.random((50_000, 2))
    tree, x = KDTree(points), points[:100]
    assert not tree.query(x, 2, beyond=2).found.any()
    assert (
        tree.count_radius(x, 2, where=Before(points[:, 0], 0.5)) == sum(points[:, 0] < 0.5)
    ).all()
    assert sum(work) < 100 * len(points) / 32 / 5


# Keys

LINE = [[0], [1], [2], [3]]
DAYS = np.array(["2020-01-03", "2020-01-01", "2020-01-02", "2020-01-01"], "M8[D]")
MONTHS = pd.PeriodIndex(["2020-03", "1960-01", "2020-02", "2020-01"], freq="M")
ZONED = pd.Series(DAYS.astype("M8[s]")).dt.tz_localize("Europe/Berlin")
NIGHT = datetime.datetime(2020, 10, 25, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))  # comes twice
LAST, NOON = np.datetime64("9999-12-31"), np.datetime64("2020-01-02T12", "ns")


def matches(condition):
    return KDTree(LINE).query_radius([0], 9, sort=True, where=condition).indices.tolist()


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ([3, 1, 2, 1], 2),
        ([3, 1, 2, 1], 2.0),
        (np.array([0.5, -2.5, -0.0, -2.5], np.float32), 0),
        (np.array([3, 1, 2, 1]) + 2**62, np.uint64(2**62 + 2)),
        (np.array([2**63 + 1, 1, 2**63, 1], np.uint64), 2**63),
        (np.array([3, 1, 0, 1]) * [1, -1, 1, -1] + 2**60, 2.0**60),
        ([2**70 + 1, -np.inf, 2**70, 0], 2.0**70),
        ([Decimal("0.3"), Decimal("0.1"), Decimal("0.25"), 0], 0.25),
        (DAYS, np.datetime64("2020-01-02T00:00:00.000000000")),
        (DAYS, datetime.date(2020, 1, 2)),
        (DAYS.tolist(), pd.Timestamp("2020-01-02")),
        (pl.Series(DAYS), datetime.datetime(2020, 1, 2)),
        (pa.array(DAYS), pd.Series([pd.Timestamp("2020-01-02")])),
        (DAYS - DAYS[1], datetime.timedelta(hours=24)),
        (ZONED, datetime.datetime(2020, 1, 1, 23, tzinfo=datetime.UTC)),
        (pl.from_pandas(ZONED), ZONED[2:3].dt.tz_convert("Asia/Tokyo")),
        (pa.array(ZONED).dictionary_encode(), ZONED[2]),
        ([NIGHT.replace(hour=4), NIGHT, NIGHT.replace(fold=1), NIGHT], NIGHT.replace(fold=1)),
        (np.array([LAST, "1500", "2020-01-02T12", "2020"], "M8[s]"), NOON),
        (np.array([LAST, "1500", "2020-01", "2019"], "M8[M]"), np.datetime64("2020", "ns")),
        ([LAST, NOON - 1, NOON, datetime.datetime.min], NOON),
        (np.array([10**6, -(10**6), 1, 0], "m8[D]"), np.timedelta64(86_400 * 10**9, "ns")),
        (MONTHS, MONTHS[2]),
        (pd.Series(pd.Categorical(MONTHS, ordered=True)), pd.Series(MONTHS[2:3])),
        (np.array([np.inf, 1, 2, -np.inf], np.longdouble), 2),
        (pd.Categorical([3, 1, 2, 1], [3, 2, 1]), 2),
        (pd.Categorical(DAYS.astype("M8[s]"), ordered=True), DAYS[2]),
        (pd.Series(pd.Categorical([3, 1, 2, 1], ordered=True)), pa.scalar(2)),
    ],
)
def test_numbers_and_times_compare_exactly_across_types(keys, key):
    assert matches(Same(keys, key)) == [2]
    assert matches(Different(keys, key)) == [0, 1, 3]
    assert matches(Before(keys, key)) == [1, 3]


@pytest.mark.parametrize(
    "make",
    [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array, lambda a: np.array(a, "T")],
)
def test_text_keys(make):
    assert matches(Same(make(["oak", "ash", "Ash", "ash"]), "ash")) == [1, 3]
    assert matches(Different(make(["oak", "ash", "Ash", "ash"]), make(["elm"]))) == [0, 1, 2, 3]


def test_the_widest_floats_are_not_rounded():
    keys = np.longdouble(2**53) + np.arange(4)
    assert matches(Same(keys, int(keys[1]))) == np.flatnonzero(keys == keys[1]).tolist()


def test_booleans_are_numbers():
    assert matches(Same([True, False, True, False], 1)) == [0, 2]


def test_keys_take_the_shape_of_the_batch():
    found = KDTree(LINE).nearest(np.zeros((2, 2, 1)), where=Same([5, 6, 7, 8], [[8, 7], [6, 4]]))
    assert found.indices.tolist() == [[3, 2], [1, nearwood.MISSING]]
    found = KDTree(LINE).nearest(np.zeros((2, 1, 1)), where=Same(list("abcd"), [["d"], ["b"]]))
    assert found.indices.tolist() == [[3], [1]]
    assert KDTree(LINE).query(np.zeros((0, 1)), 2, where=Same(list("abcd"), [])).indices.size == 0
    assert not KDTree(np.empty((0, 1))).query([0], 2, where=Same([], "a"), beyond=1).found.any()


@pytest.mark.parametrize(
    "keys",
    [
        [1, None, 2, 1],
        ["a", None, "b", "a"],
        [1, np.nan, 2**70, 1],
        np.ma.masked_equal([1, 7, 2, 1], 7),
    ],
)
def test_only_a_removed_point_may_lack_a_key(keys):
    tree = KDTree(LINE)
    with pytest.raises(ValueError, match="Same's point_keys: row 1 is missing"):
        tree.query_self(2, where=Same(keys))
    tree.remove(1)
    assert tree.query_self(2, where=Same(keys)).indices[:, 0].tolist() == [3, nearwood.MISSING, 0]


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        (Same([1, 2, 3], 1), ValueError, r"point_keys must have the shape \(4,\)"),
        (Same([1, 2, 3, 4], [1, 2, 3]), ValueError, r"query_keys must be one key or one for each"),
        (Same([1, 2, 3, 4]), ValueError, "Same has no query keys"),
        (Same([1, 2, 3, 4], [1, np.nan]), ValueError, "query_keys: row 1 is missing"),
        (Same(DAYS, pd.Series([DAYS[0], pd.NaT])), ValueError, "query_keys: row 1 is missing"),
        (Same(pl.Series(["a", "b", None, "c"]), "a"), ValueError, "point_keys: row 2 is missing"),
        (Same(np.ma.masked_equal([1, 2, 3, 4], 4), 1), ValueError, "point_keys: row 3 is missing"),
        (Same(MONTHS, MONTHS[3].asfreq("D")), TypeError, "periods of M and .* periods of D"),
        (Same([1, 2, 3, 4], "1"), TypeError, "are numbers and Same's query_keys are text"),
        (Different([1, "a", 3, 4], 1), TypeError, "mixes numbers and text"),
        (Before(DAYS, 18263), TypeError, "are times and Before's query_keys are numbers"),
        (Before(ZONED, DAYS[0]), TypeError, "are times with a zone and"),
        (Before(list("abcd"), "c"), TypeError, "must be numbers or times, not text"),
        (Before(DAYS - DAYS, np.timedelta64(1, "M")), ValueError, "no one unit of time"),
        (Before(pd.Categorical([1, 2, 3, 1], [3, 2, 1], True), 2), TypeError, "pass their codes"),
        (Before(pl.Series(list("abba"), dtype=pl.Enum(["b", "a"])), 1), TypeError, "their codes"),
        (Same(iter([1, 2, 3, 4]), 1), TypeError, "point_keys must be a sequence"),
        (Same(pd.DataFrame({"a": [1, 2, 3, 4]}), 1), TypeError, "must be one column"),
        (np.ones(4, bool), TypeError, "a mask of points goes in allowed"),
    ],
)
def test_bad_conditions_are_named(where, error, message):
    with pytest.raises(error, match=message):
        KDTree(LINE).query([[0], [1]], 2, where=where)


def test_other_bad_arguments():
    tree, x = KDTree(LINE), pd.DataFrame({"x": [0.0, 1.0], "key": [1, 2]})
    with pytest.raises(ValueError, match="takes the points' keys alone"):
        tree.query_self(where=Same([1, 2, 3, 4], [1, 2, 3, 4]))
    with pytest.raises(ValueError, match="beyond must not be negative"):
        tree.query([0], beyond=-1)
    with pytest.raises(ValueError, match="same index in different orders"):
        tree.query(x[["x"]], where=Same([1, 2, 3, 4], x.key[::-1]))


def test_a_condition_can_be_pickled():
    assert matches(pickle.loads(pickle.dumps(Same([1, 2, 1, 2], 2)))) == [1, 3]


# Predictions


def test_predictions_take_conditions():
    tree = KDTree(LINE, [10, 20, 30, 40])
    assert tree.regress([0], 2, beyond=0) == 25
    assert tree.regress([0], 2, allowed=[False, True, False, True]) == 30
    where = Before([4, 3, 2, 1], [3, 1])
    assert tree.classify([[0], [0]], 1, where=where, fill=-1).tolist() == [30, -1]


@pytest.mark.parametrize("power", [0, 0.5, 2, 400])
def test_a_neighbour_counts_by_a_power_of_its_distance(power):
    tree = KDTree([[1e-3], [2e-3], [4e-3]], [10, 20, 20])
    weights = np.array([1.0, 0.5, 0.25]) ** power
    mean = tree.regress([0], 3, weights="distance", power=power)
    assert mean == pytest.approx(weights @ [10, 20, 20] / weights.sum(), rel=1e-14)
    assert tree.classify([0], 3, weights="distance", power=power) == (20 if power < 1 else 10)
    at_a_point = tree.regress([1e-3], 3, weights="distance", power=power)
    assert at_a_point == (10 if power else pytest.approx(50 / 3))
    with pytest.raises(ValueError, match="power must be finite and not negative"):
        tree.regress([0], power=-1)
