import copy
import gc
import math
import os
import pickle
import subprocess
import sys
import weakref

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError
from numpy.testing import assert_array_equal
from oracle import METRICS, cloud_for, scan

import nearwood
from nearwood import MISSING, KDTree


@numba.njit
def ask(view, x, k, r):
    lists = view.query(x, k), view.query(x, k, max_distance=r), view.query_radius(x, r, sort=True)
    return view.nearest(x), lists, view.query_radius(x, r), view.count_radius(x, r)


@numba.njit
def nearest(view, x):
    return view.nearest(x)


@numba.njit(parallel=True)
def in_parallel(view, x):
    indices, counts = np.zeros((len(x), 3), np.int64), np.zeros(len(x), np.int64)
    for row in numba.prange(len(x)):
        indices[row] = view.query(x[row], 3).indices
        counts[row] = view.count_radius(x[row], 0.1)
    return indices, counts


def check(view, tree, x, k, share=0.3):
    for point, distances in zip(x, scan(tree, x), strict=True):
        order = np.argsort(distances, kind="stable")
        distances, indices = distances[order], tree.indices[order]
        r = distances[int(share * len(tree))]
        count = (distances <= r).sum()
        first, lists, unsorted, counted = ask(view, point, k, r)
        assert (tuple(first), counted) == ((distances[0], indices[0]), count)
        for found, size in zip(lists, (min(k, len(tree)), min(k, count), count), strict=True):
            assert_array_equal(found.distances[:size], distances[:size])
            assert_array_equal(found.indices[:size], indices[:size])
            assert (found.indices[size:] == MISSING).all()
            assert (found.distances[size:] == math.inf).all()
        assert [len(found.indices) for found in lists] == [k, k, count]
        assert sorted(zip(*unsorted, strict=True)) == list(zip(*lists[2], strict=True))


@pytest.mark.parametrize("metric", ["euclidean", "minkowski", "cosine", "geographic", "periodic"])
@pytest.mark.parametrize("shape", ["uniform", "tenths", "duplicates"])
def test_answers_are_those_of_a_full_scan(metric, shape, rng):
    points, x = np.split(cloud_for(metric, shape, 5008, 3, rng), [5000])
    tree = KDTree(points, **METRICS[metric])
    for k, share in ((1, 0.001), (5, 0.2), (200, 0.9)):
        check(tree.for_numba(), tree, x, k, share)


@pytest.mark.parametrize(
    ("options", "dimensions"),
    [
        ({"metric": "sky"}, 2),
        ({"metric": nearwood.Minkowski(2, weights=[3, 0, 0.1])}, 3),
        ({"metric": nearwood.Minkowski(2, weights=[3, 0.1]), "period": [0.3, math.inf]}, 2),
        ({"metric": nearwood.Mahalanobis([[2, 1, 0], [1, 2, 0], [0, 0, 0]])}, 3),
        ({"metric": "cosine"}, 300),
        ({"split": "cycle"}, 1),
    ],
)
def test_other_spaces(options, dimensions, rng):
    tree = KDTree(rng.normal(size=(70, dimensions)), **options)
    check(tree.for_numba(), tree, rng.normal(size=(5, dimensions)), 80)


def test_a_view_keeps_the_tree_as_it_was(rng):
    tree, x = KDTree(rng.random((900, 2), np.float32)), rng.random((9, 2))
    tree.remove(np.arange(0, 900, 9))
    tree.insert(rng.random(2, np.float32))
    view, before = tree.for_numba(), pickle.dumps(tree)
    tree.insert(x)
    tree.remove(np.arange(1, 900, 9))
    del tree
    gc.collect()
    litter = [rng.random(size) for size in range(0, 4000, 10)]
    for same in (view, copy.copy(view), pickle.loads(pickle.dumps(view))):
        check(same, pickle.loads(before), x, 4)
    assert len(litter) == 400


def test_compiled_code_keeps_a_view_alive_and_then_lets_go():
    @numba.njit
    def listed(view):
        views = numba.typed.List()
        views.append(view)
        return views

    view = KDTree([(0, 0), (5, 5)]).for_numba()
    views, is_alive = listed(view), weakref.ref(view)
    del view
    assert views[0] is is_alive()
    assert nearest(views[0], np.array([5.0, 6])) == (1, 1)
    del views
    assert is_alive() is None


def test_an_empty_tree():
    first, lists, _, count = ask(KDTree(np.empty((0, 2))).for_numba(), np.zeros(2), 2, math.inf)
    assert (tuple(first), count) == ((math.inf, MISSING), 0)
    assert [found.indices.tolist() for found in lists] == [[MISSING] * 2, [MISSING] * 2, []]


def test_a_point_in_any_form():
    view, rows = KDTree([(0, 0), (9, 9)]).for_numba(), np.array([[3.0, 0], [4, 0]])
    for x in ((3, 4), (3, 4.0), rows[:, 0], np.float32([3, 4]), np.broadcast_to([3.0, 4], 2)):
        assert nearest(view, x) == view.nearest(x) == (5, 0)
    assert numba.njit(lambda view: (len(view), view.dimensions, view.nearest([3, 4])))(view) == (
        2,
        2,
        (5, 0),
    )


@pytest.mark.parametrize(
    ("x", "k", "r", "message"),
    [
        ([0, math.nan], 1, 1.0, "NaN"),
        ([0, math.inf], 1, 1.0, "infinite"),
        ([0, 1e200], 1, 1.0, "beyond ±1e"),
        ([0], 1, 1.0, "coordinates|dimensions"),
        ([0, 0, 0], 1, 1.0, "coordinates|dimensions"),
        ([91, 0], 1, 1.0, "latitude"),
        ([0, 0], 0, 1.0, "k must be at least 1"),
        ([0, 0], -3, 1.0, "k must be at least 1"),
        ([0, 0], 1, -1.0, "negative"),
        ([0, 0], 1, math.nan, "NaN"),
    ],
)
def test_bad_input_raises_as_in_python(x, k, r, message):
    view = KDTree([(0, 0)], metric="geographic").for_numba()
    for function in (ask, ask.py_func):
        with pytest.raises(ValueError, match=message):
            function(view, np.array(x, float), k, r)


def test_other_misuse():
    view = KDTree([(0, 0)]).for_numba()
    with pytest.raises(ValueError, match="round"):
        nearest(view, (2**53 + 1, 0))
    with pytest.raises(NumbaError, match="one point"):
        nearest(view, np.zeros((1, 2)))
    with pytest.raises(ValueError, match="one point"):
        view.nearest(np.zeros((1, 2)))
    with pytest.raises(NumbaError, match="as an argument"):
        numba.njit(lambda: len(view))()
    with pytest.raises(TypeError, match="built-in metric"):
        KDTree([(0, 0)], metric=math.dist).for_numba()


def test_an_error_can_be_caught_in_compiled_code():
    @numba.njit
    def index_or_none(view, x):
        try:
            return view.nearest(x).indices
        except Exception:
            return -1

    assert index_or_none(KDTree([(0, 0)]).for_numba(), np.full(2, math.nan)) == -1


def test_prange(rng):
    tree, x = KDTree(rng.random((5000, 3))), rng.random((4000, 3))
    view = tree.for_numba()
    for row in (0, 3999):  # the caller's share of the loop, and another thread's
        spoilt = x.copy()
        spoilt[row, 1] = math.nan
        with pytest.raises(ValueError, match="NaN"):
            in_parallel(view, spoilt)
    indices, counts = in_parallel(view, x)
    assert_array_equal(indices, tree.query(x, 3).indices)
    assert_array_equal(counts, tree.count_radius(x, 0.1))


SCRIPT = """
import sys
import numba, nearwood

if sys.argv[1] == "other":
    from nearwood.numba_view import link
    link.VIEW = link.view_type("the digest of other kernels")
view = nearwood.KDTree([(0, 0), (9, 9)]).for_numba()

@numba.njit(cache=True)
def step(view, x):
    return view.nearest(x)[0] + view.count_radius(x, 5)

print(step(view, (3.0, 4.0)), len(step.stats.cache_hits) if hasattr(step, "stats") else "Python")
"""


def test_a_cached_function_in_later_processes(tmp_path):
    (script := tmp_path / "user.py").write_text(SCRIPT)

    def run(release, **variables):
        command, environment = [sys.executable, script, release], {**os.environ, **variables}
        return subprocess.check_output(command, text=True, env=environment).split()

    assert [run("same"), run("same"), run("other")] == [["6.0", "0"], ["6.0", "1"], ["6.0", "0"]]
    assert run("same", NUMBA_DISABLE_JIT="1") == ["6.0", "Python"]
