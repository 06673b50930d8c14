"""`KDTree.match` against its definition, and what it costs where queries clash."""

import functools
import math
import operator

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearwood
from nearwood import MISSING, Before, Different, KDTree, Same
from nearwood._kernels import chains
from nearwood._search import choices, matching

TESTS = {Same: operator.eq, Different: operator.ne, Before: operator.lt}


def greedy(distances, indices, eligible=True):
    """The definition, for distances as `[query, stored point]`."""
    rows, columns = np.broadcast_to(eligible, distances.shape).nonzero()
    order = np.argsort(distances[rows, columns], kind="stable")
    found, taken = (np.full(len(distances), np.inf), np.full(len(distances), MISSING)), set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if column not in taken and found[1][row] == MISSING:
            found[0][row], found[1][row] = distances[row, column], indices[column]
            taken.add(column)
    return found


def check(metric, seed, most, **options):
    rng = np.random.default_rng(seed)
    (n, m), shape = rng.integers(1, most, 2), rng.choice(oracle.SHAPES)
    cloud = oracle.cloud_for(metric, shape, n + m, rng.integers(1, 5), rng)
    points, x = np.split(rng.permutation(cloud), [n])
    tree = KDTree(points[: n - n // 3], **oracle.METRICS[metric], **options)
    tree.insert(points[n - n // 3 :])
    tree.remove(rng.choice(n, n // 5))
    distances = oracle.scan(tree, x)
    eligible, limits = np.ones(distances.shape, bool), {"where": []}
    if rng.random() < 0.4:
        limits["max_distance"] = rng.choice(distances.ravel(), m if rng.random() < 0.5 else None)
        eligible &= distances <= np.reshape(limits["max_distance"], (-1, 1))
    if rng.random() < 0.3:
        limits["allowed"] = rng.random(n) < rng.random()
        eligible &= limits["allowed"][tree.indices]
    for kind, holds in TESTS.items():
        if rng.random() < 0.3:
            ours, theirs = rng.integers(-2, 2, n), rng.integers(-2, 2, m)
            limits["where"].append(kind(ours, theirs))
            eligible &= holds(ours[tree.indices], theirs[:, None])
    before = tree.query(x, 2)
    oracle.assert_same(tree.match(x, **limits), greedy(distances, tree.indices, eligible))
    oracle.assert_same(tree.query(x, 2), before)


@pytest.mark.parametrize("metric", ["euclidean", "periodic", "geographic"])
@given(seed=st.integers(0, 2**32))
def test_matches_equal_the_definition(metric, seed):
    check(metric, seed, 400)


@pytest.mark.parametrize("metric", ["euclidean", "periodic", "geographic"])
@given(
    seed=st.integers(0, 2**32), rivals=st.integers(0, 3), credit=st.sampled_from([2, 5, 20, 10**4])
)
def test_the_lineup_gives_the_same_whenever_its_credit_ends(metric, seed, rivals, credit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_MANY_RIVALS", rivals)
        patch.setattr(matching, "_WORK_OF_A_RIM", 10**9)
        patch.setattr(matching, "_ADVANCE", credit)
        check(metric, seed, 400)


@pytest.mark.parametrize("metric", ["euclidean", "periodic", "geographic"])
@given(seed=st.integers(0, 2**32), credits=st.tuples(*[st.sampled_from([0, 50, 500, 10**6])] * 2))
def test_the_queries_lineup_gives_the_same_too(metric, seed, credits):
    make = matching._chains
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_chains", lambda *a: make(*a)._replace(credits=np.array(credits)))
        check(metric, seed, 400)


@pytest.mark.parametrize("metric", oracle.METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_swapping_the_roles_changes_no_bit(metric, dtype, rng, monkeypatch):
    monkeypatch.setattr(matching, "_settle", matching._settle_in_python)
    monkeypatch.setattr(choices, "route", lambda _: matching.fullscan)
    cloud = oracle.cloud_for(metric, oracle.SHAPES[0], 50, 3, rng)
    tree = KDTree(cloud[:20].astype(dtype), **oracle.METRICS[metric])
    for x in (cloud[10:], cloud[10:].astype(np.float32)):
        oracle.assert_same(tree.match(x), greedy(oracle.scan(tree, x), tree.indices))


@pytest.mark.parametrize("spread", [1e-3, 0.1, 0.3])
def test_a_tight_cluster_among_other_queries(spread, rng):
    points, x = rng.normal(size=(3000, 6)), rng.normal(size=(700, 6))
    x[100:] *= spread
    for ours, theirs in ((points, x), (x, points)):
        expected = greedy(oracle.norms(theirs, ours), np.arange(len(ours)))
        oracle.assert_same(KDTree(ours).match(theirs), expected)


def test_many_identical_queries_with_a_function():
    tree = KDTree(np.arange(150.0)[:, None], metric=math.dist)
    assert tree.match(np.zeros((140, 1))).indices.tolist() == list(range(140))


@pytest.mark.parametrize("options", [{"split": "cycle"}, {"leaf_size": 3}, {"leaf_size": 100}])
def test_any_layout(options):
    for seed in range(15):
        check("euclidean", seed, 300, **options)


@pytest.mark.parametrize("metric", oracle.METRICS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_a_small_job_gets_the_same_without_compiling(metric, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_settle", matching._settle_in_python)
        patch.setattr(choices, "route", lambda _: matching.fullscan)
        patch.setattr(KDTree, "query", lambda tree, x, k: oracle.nearest(oracle.scan(tree, x), k))
        check(metric, seed, 70)


@pytest.mark.parametrize("wrap", [lambda function: function, nearwood.Monotone])
def test_a_function_that_is_not_symmetric(wrap, rng):
    def uphill(query, point):
        return np.where(point > query, 3 * (point - query), query - point).sum()

    points, x = oracle.cloud("grid", 80, 2, rng), oracle.cloud("grid", 90, 2, rng)
    ours, theirs = rng.integers(2, size=80), rng.integers(2, size=90)
    distances = np.array([[uphill(query, point) for point in points] for query in x])
    found = KDTree(points, metric=wrap(uphill)).match(x, where=Same(ours, theirs))
    oracle.assert_same(found, greedy(distances, np.arange(80), ours == theirs[:, None]))


@pytest.mark.parametrize("seed", range(6))
def test_crowds_of_identical_queries_that_compete(seed):
    rng = np.random.default_rng(seed)
    points, places = rng.integers(40, size=(900, 3)) / 1, rng.integers(15, 25, (3, 3)) / 1
    x = rng.permutation(np.vstack([places[rng.integers(3, size=1000)], points[:50]]))
    ours, theirs = rng.integers(3, size=900), rng.integers(2, size=1050)
    distances, reach = oracle.norms(x, points), [np.inf, 20][seed % 2]
    found = KDTree(points).match(x, max_distance=reach, where=Different(ours, theirs))
    eligible = (distances <= reach) & (ours != theirs[:, None])
    oracle.assert_same(found, greedy(distances, np.arange(900), eligible))


@pytest.mark.parametrize("seed", range(4))
def test_many_dimensions(seed, monkeypatch):
    monkeypatch.setattr(choices, "_RUNNERS_UP", 2)  # so that lists run out
    rng = np.random.default_rng(seed)
    points, x = rng.integers(3, size=(400, 9)) / 1, rng.integers(2, size=(450, 9)) / 1
    x[::5], ours, theirs = x[0], rng.integers(9, size=400), rng.integers(8, 10, size=450)
    tree, reach = KDTree(points), [np.inf, 2][seed % 2]
    tree.remove([0, 7])
    distances = oracle.scan(tree, x)
    eligible = (distances <= reach) & (ours[tree.indices] < theirs[:, None])
    found = tree.match(x, max_distance=reach, where=Before(ours, theirs))
    oracle.assert_same(found, greedy(distances, tree.indices, eligible))


def test_shapes_and_nothing_to_match():
    tree = KDTree([[0], [10]])
    assert tree.match([4]) == (4, 0)
    assert tree.match(np.zeros((1, 3, 1))).indices.tolist() == [[0, 1, MISSING]]
    assert tree.match(np.empty((0, 1))).indices.shape == (0,)
    assert KDTree(np.empty((0, 1))).match([[1], [1]]).found.tolist() == [False, False]
    tree.remove([0])
    assert not tree.match([[1], [1], [2]], allowed=[True, False]).found.any()


def test_bad_input_is_named():
    tree, x = KDTree([[0], [10]]), np.zeros((100, 1))
    with pytest.raises(ValueError, match="no query keys"):
        tree.match(x, where=Same([1, 2]))
    x[77] = np.nan
    with pytest.raises(ValueError, match="x: row 77 has a NaN"):
        tree.match(x)


@pytest.fixture
def all_work(work, monkeypatch):
    follow = chains.follow

    @functools.wraps(follow)
    def record(*arguments):
        is_done, measured = follow(*arguments)
        work.append(measured)
        return is_done, measured

    monkeypatch.setattr(chains, "follow", record)
    return work


def contest(name, n, rng):
    """Points, queries and conditions."""
    points, x, line = rng.random((n, 2)), rng.random((n, 2)), np.arange(2.0 * n)[:, None]
    turns, groups = rng.random(n) * 2 * np.pi, rng.integers(n // 10, size=(2, n))
    return {
        "mixed": (points, x, []),
        "identical queries": (points, x * 0 + 0.5, []),
        "two crowds": (points, np.where(x[:, :1] < 0.5, 0.5, 0.51) + 0 * x, []),
        "identical points": (points * 0 + 0.5, x, []),
        "all identical": (points * 0, x * 0, []),
        "centre of a circle": (np.c_[np.cos(turns), np.sin(turns)], x * 0, []),
        "few places": (np.round(points * 4), np.round(x * 4) + 0.5, []),
        "more queries than points": (points[: n // 20] / 5, x, []),
        "one long chain": (line[1::2] ** 2, line[::2] ** 2, []),
        "far on a line": (points[:, :1], x[:, :1] + 100, []),
        "many groups": (points, x, [Same(*groups)]),
        "few early points": (points, x, [Before(rng.random(n), rng.random(n) / 50)]),
        "far to one side": (points, np.add(x, [100, 0]), []),
        "far on a diagonal": (points, x + 100, []),
    }[name]


def work_per_query(name, n, rng, work):
    points, x, where = contest(name, n, rng)
    work.clear()
    KDTree(points).match(x, where=where, workers=1)
    return sum(work) / n


@pytest.mark.parametrize(
    "name",
    [
        "mixed", "identical queries", "two crowds", "identical points", "all identical",
        "centre of a circle", "few places", "more queries than points", "one long chain",
        "far on a line", "many groups", "few early points",
    ],
)  # fmt: skip
def test_work_grows_with_the_size(name, rng, all_work):
    small, large = (work_per_query(name, n, rng, all_work) for n in (4000, 64_000))
    assert large < 2 * small + 10 < 100


@pytest.mark.parametrize("name", ["far to one side", "far on a diagonal"])
def test_a_search_from_afar_measures_only_the_front_of_what_is_left(name, rng, all_work):
    small, large = (work_per_query(name, n, rng, all_work) for n in (4000, 64_000))
    assert large < 4.5 * small < 450  # as the root of the size


@pytest.mark.parametrize("others", [0, 0.5])
def test_a_tight_cluster_does_not_measure_the_rim_of_its_hole(others, rng, all_work):
    points, x = rng.normal(size=(50_000, 5)), rng.normal(size=(5000, 5))
    x[int(others * 5000) :] /= 1000
    KDTree(points).match(x, workers=1)
    assert sum(all_work) < 100 * len(x)  # the rim has several hundred blocks


def test_nor_does_a_tight_cluster_of_points(rng, all_work):
    x = rng.normal(size=(20_000, 5))
    KDTree(rng.normal(size=(20_000, 5)) / 1000).match(x, workers=1)
    assert sum(all_work) < 200 * len(x)


def test_queries_that_are_left_over_cost_no_search(rng, all_work):
    KDTree(rng.normal(size=(2000, 5))).match(rng.normal(size=(40_000, 5)), workers=1)
    assert sum(all_work) < 40 * 2000
