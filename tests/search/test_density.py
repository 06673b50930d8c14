"""`density` against the plain sum, and against scikit-learn."""

import _thread
import math
import signal
import threading
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KernelDensity

import nearwood
from nearwood import KDTree
from nearwood._search import proxies

SHAPES = {
    "gaussian": lambda u: -0.5 * u**2,
    "exponential": lambda u: -u,
    "tophat": lambda u: np.log(1.0 * (u < 1)),
    "epanechnikov": lambda u: np.log(np.maximum(1 - u**2, 0)),
    "linear": lambda u: np.log(np.maximum(1 - u, 0)),
    "cosine": lambda u: np.log(np.cos(np.minimum(u, 1) * np.pi / 2) * (u < 1)),
}
KERNELS = list(SHAPES)


def log_peak(tree, bandwidth, kernel):
    """The density of one point at itself, which the tests of normalisation vouch for."""
    point = np.zeros((1, tree.dimensions))
    alone = KDTree(point, metric=tree.metric)
    return alone.density(point[0], bandwidth, kernel=kernel, rtol=0, log=True)


def plain_log(tree, x, bandwidth, kernel="gaussian", weights=None):
    weights = np.ones(len(tree)) if weights is None else weights[tree.indices]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(weights) - np.log(weights.max())
        terms = SHAPES[kernel](oracle.scan(tree, x) / bandwidth) + logs
        top = np.maximum(terms.max(axis=1), -1e308)
        sums = np.log(np.exp(terms - top[:, None]).sum(axis=1)) + top
    return sums - np.log(np.exp(logs).sum()) + log_peak(tree, bandwidth, kernel)


def assert_within(tree, x, bandwidth, rtol=1e-8, **options):
    found = tree.density(x, bandwidth, rtol=rtol, log=True, **options)
    expected = plain_log(tree, x, bandwidth, **options)
    np.testing.assert_array_equal(found == -np.inf, expected == -np.inf)
    found, expected = found[found > -np.inf], expected[expected > -np.inf]
    rounding = 1e-11 + 1e-14 * abs(expected)
    assert (found - expected <= math.log1p(rtol) + rounding).all()
    assert (found - expected >= math.log1p(-rtol) - rounding).all()


@pytest.mark.parametrize("metric", ["euclidean", "periodic", "geographic"])
@given(
    shape=st.sampled_from(oracle.SHAPES),
    count=st.sampled_from([1, 33, 700, 3000]),
    dimensions=st.integers(1, 3),
    kernel=st.sampled_from(KERNELS),
    rtol=st.sampled_from([0, 1e-8, 1e-3, 0.5]),
    is_weighted=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_it_is_within_rtol_of_the_sum(
    metric, shape, count, dimensions, kernel, rtol, is_weighted, seed
):
    rng = np.random.default_rng(seed)
    points = oracle.cloud_for(metric, shape, count + 40, dimensions, rng)
    tree = KDTree(points[:count], **oracle.METRICS[metric], leaf_size=rng.choice([1, 32, 100]))
    x = np.concatenate([points[-45:], oracle.cloud_for(metric, "uniform", 20, dimensions, rng)])
    bandwidth = (np.median(oracle.scan(tree, points[-5:])) or 1) * 10 ** rng.uniform(-2, 1)
    weights = rng.random(count) ** 8 * (np.arange(count) % 3 < 2) if is_weighted else None
    assert_within(tree, x, bandwidth, rtol, kernel=kernel, weights=weights)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dimensions", [1, 2, 3, 9])
def test_it_equals_scikit_learn(kernel, dimensions, rng):
    points, x, weights = (
        rng.random((500, dimensions)),
        rng.random((50, dimensions)),
        rng.random(500),
    )
    theirs = KernelDensity(bandwidth=0.9, kernel=kernel).fit(points, sample_weight=weights)
    ours = KDTree(points).density(x, 0.9, kernel=kernel, weights=weights)
    expected = np.exp(theirs.score_samples(x))
    if kernel == "cosine" and dimensions == 2:  # its constant is wrong in even dimensions
        expected *= ours[0] / expected[0]
    np.testing.assert_allclose(ours, expected, 1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dimensions", [1, 2, 4, 30])
def test_it_integrates_to_one_in_open_space(kernel, dimensions):
    places, weights = np.polynomial.legendre.leggauss(150)
    reach = {"gaussian": 20, "exponential": 150}.get(kernel, 1) * 0.3
    radii, x = (places + 1) * reach / 2, np.zeros((150, dimensions))
    x[:, 0] = radii
    found = KDTree(np.zeros((1, dimensions))).density(x, 0.3, kernel=kernel, rtol=0)
    shells = (
        2 * math.pi ** (dimensions / 2) / math.gamma(dimensions / 2) * radii ** (dimensions - 1)
    )
    assert (found * shells) @ weights * reach / 2 == pytest.approx(1, 1e-10)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [0.3, 0.6, 0.85, 30])
@pytest.mark.parametrize("period", [(1,), (1, 1.5), (1, 1.1, 1.3)])
def test_it_integrates_to_one_in_a_periodic_box(kernel, bandwidth, period):
    cells = round(2e5 ** (1 / len(period)))
    eighth = [(np.arange(cells) + 0.5) / cells * length / 2 for length in period]
    x = np.stack(np.meshgrid(*eighth), axis=-1)
    found = KDTree([np.zeros(len(period))], period=period).density(x, bandwidth, kernel=kernel)
    assert found.mean() * math.prod(period) == pytest.approx(
        1, 2e-3 if kernel == "tophat" else 2e-4
    )


def test_volumes_in_a_box_are_exact():
    def volume(period, bandwidth, kernel):
        tree = KDTree([np.zeros(len(period))], period=period)
        return math.exp(-log_peak(tree, bandwidth, kernel))

    capped_ball = 4 / 3 * math.pi * 0.6**3 - 2 * math.pi * 0.1**2 * (3 * 0.6 - 0.1)
    assert volume((1, 1, 1), 0.6, "tophat") == pytest.approx(capped_ball, 1e-12)
    slab = math.pi * (2**2 - 0.25 / 3)
    assert volume((1, np.inf, np.inf), 2, "tophat") == pytest.approx(slab, 1e-12)
    mean_distance = (math.sqrt(2) + math.asinh(1)) / 6
    assert volume((1, 1), 1, "linear") == pytest.approx(1 - mean_distance, 1e-12)
    assert volume((1,), 2, "exponential") == pytest.approx(-4 * math.expm1(-0.25), 1e-12)
    assert volume((60, np.inf), 1, "exponential") == pytest.approx(2 * math.pi, 1e-11)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degrees", [0.01, 40, 500])
def test_it_integrates_to_one_on_the_globe(kernel, degrees):
    places, weights = np.polynomial.legendre.leggauss(100)
    reach = min({"gaussian": 10, "exponential": 50}.get(kernel, 1) * degrees, 180)
    angles = (places + 1) * reach / 2
    for metric, pole, unit in [
        ("geographic", [0, 1], math.radians(nearwood.metrics.EARTH_RADIUS)),
        ("sky", [1, 0], 1),
    ]:
        x = np.column_stack([90 - angles, angles])[:, pole]
        tree = KDTree([np.array([90, 0])[pole]], metric=metric)
        found = tree.density(x, degrees * unit, kernel=kernel)
        rings = 360 * unit * np.sin(np.radians(angles))
        assert (found * rings) @ weights * reach * unit / 2 == pytest.approx(1, 1e-9)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_the_logarithm_is_right_where_the_sum_underflows(kernel, rng):
    tree = KDTree(rng.random((3000, 2)))
    x = rng.normal(size=(60, 2)) * np.geomspace(1, 1e100, 60)[:, None]
    assert_within(tree, x, 0.01, kernel=kernel)
    assert np.isfinite(tree.density(x, 0.01, kernel=kernel, log=True)).all()
    assert tree.density(x[-1], 0.01, kernel=kernel) == 0


@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
@pytest.mark.parametrize("scale", [1e-300, 1, 1e308])
def test_weights_of_any_size_count_rightly(kernel, scale, rng):
    points = rng.random((3000, 1))
    weights = np.exp(-(800 if kernel == "gaussian" else 20) * points[:, 0]) * scale
    assert_within(KDTree(points), points[:99], 0.01, kernel=kernel, weights=weights)


def test_a_point_at_the_bandwidth_does_not_count():
    grid = np.stack(np.meshgrid(*[np.arange(40.0)] * 2), axis=-1).reshape(-1, 2)
    found = KDTree(grid).density((20, 20), 5, kernel="tophat")
    assert found == pytest.approx(69 / 1600 / (25 * math.pi), 1e-14)


@pytest.mark.parametrize("count", [1000, 21_000])
def test_changed_and_loaded_trees(count, rng, tmp_path):
    tree, x = KDTree(rng.random((count - 100, 2))), rng.random((50, 2))
    weights = rng.random(count)
    tree.insert(rng.random((100, 2)))
    tree.remove(np.arange(0, count, 7))
    tree.save(tmp_path / "tree")
    for each in (tree, nearwood.load(tmp_path / "tree", mmap=True)):
        assert_within(each, x, 0.1, weights=weights)
        assert_within(each, x, 0.1)


@pytest.mark.parametrize("kernel", [name for name in KERNELS if name != "tophat"])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_proxies_keep_the_tolerance(kernel, dimensions, monkeypatch, rng):
    made, make = [], proxies._made
    monkeypatch.setattr(proxies, "_made", lambda *given: made.append(make(*given)) or made[-1])
    for shape in ("uniform", "clustered", "offset", "line"):
        points = oracle.cloud(shape, 20_000, dimensions, rng)
        width = np.ptp(points, axis=0).max()
        x = points[:64] + rng.normal(size=(64, 1)) ** 3 * 0.2 * width
        for period in (None, 1.5 * width):
            tree, bandwidth = KDTree(points, period=period), width * 10 ** rng.uniform(-1.5, 1)
            weights = rng.random(len(points)) ** 20 if rng.random() < 0.5 else None
            exact = tree.density(x, bandwidth, kernel=kernel, weights=weights, rtol=0)
            for rtol in (1e-10, 1e-7, 1e-3):
                found = tree.density(x, bandwidth, kernel=kernel, weights=weights, rtol=rtol)
                np.testing.assert_allclose(found, exact, rtol, atol=1e-300)
    assert sum(each is not proxies.NO_PROXIES for each in made) >= 3


def test_proxies_are_not_taken_for_those_of_other_weights_or_bandwidths(rng):
    points = rng.random((20_000, 2))
    tree, weights = KDTree(points), points[:, 0].copy()
    for bandwidth in (0.5, 0.5, 0.1):
        assert_within(tree, points[:5], bandwidth, weights=weights)
        weights[:] = weights[::-1]
    assert_within(tree, points[:5], 0.1)


@pytest.mark.parametrize("kernel", ["gaussian", "tophat", "epanechnikov", "cosine"])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_bandwidth_that_spans_the_cloud_costs_little(kernel, dimensions, work, rng):
    points = rng.random((50_000, dimensions))
    KDTree(points).density(points[0], 2, weights=points[:, 0])  # compiling takes memory too
    tree = KDTree(points)
    tracemalloc.start()
    tree.density(points[:2000], 2, kernel=kernel, weights=points[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(work) < 200 * 2000  # a query that measured all the leaves would take 2,000
    assert peak < 32 * len(points) + 2**20


@pytest.mark.parametrize(
    ("metric", "count", "bandwidth"),
    [("euclidean", 200_000, 0.02), ("euclidean", 200_000, 30), ("geographic", 3000, 2e5)],
)
def test_threads_and_batches_change_no_bit(metric, count, bandwidth, rng):
    points, x = rng.normal(size=(count, 2)) * 9, rng.normal(size=(20_000, 2)) * 9
    one, three, reversed_, few = (
        KDTree(points, metric=metric).density(batch, bandwidth, rtol=1e-4, workers=workers)
        for batch, workers in [(x, 1), (x, 3), (x[::-1], 1), (x[:3], 1)]
    )
    assert one.tobytes() == three.tobytes() == reversed_[::-1].tobytes()
    assert one[:3].tobytes() == few.tobytes()


def test_ctrl_c_ends_a_long_sum(work, rng):
    tree, x = KDTree(rng.random((200_000, 4))), rng.random((100_000, 4))
    expected = tree.density(x[0], 1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job may ignore it
    try:
        threading.Timer(0.2, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            tree.density(x, 1, workers=2)
    finally:
        signal.signal(signal.SIGINT, before)
    assert sum(work) < 0.5 * len(x) * work[0]
    assert tree.density(x[0], 1) == expected


@pytest.mark.parametrize("kernel", KERNELS)
def test_copies_are_taken_whole(kernel, work, rng):
    tree = KDTree(np.concatenate([np.ones((200_000, 2)), rng.random((50, 2))]))
    assert_within(tree, [(1, 1), (1.1, 0.9), (5, 5)], 0.5, 0, kernel=kernel)
    assert sum(work) < 3 * 40


def test_shapes_of_results(rng):
    tree = KDTree(rng.random((10, 2)))
    assert isinstance(tree.density((0, 0), 1), np.float64)
    assert tree.density(np.zeros((3, 4, 2)), 1).shape == (3, 4)
    assert tree.density(np.zeros((0, 2)), 1).shape == (0,)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"bandwidth": 0}, ValueError, "bandwidth must be positive"),
        ({"bandwidth": -1}, ValueError, "bandwidth must be positive"),
        ({"bandwidth": np.nan}, ValueError, "bandwidth must be positive"),
        ({"bandwidth": np.inf}, ValueError, "bandwidth must be finite"),
        ({"bandwidth": 1e-200}, ValueError, "bandwidth must be from"),
        ({"bandwidth": [1, 2]}, TypeError, "bandwidth must be a number"),
        ({"bandwidth": "scott"}, TypeError, "bandwidth must be a number"),
        ({"kernel": "box"}, ValueError, "kernel must be one of"),
        ({"rtol": -1}, ValueError, "rtol"),
        ({"rtol": np.nan}, ValueError, "rtol"),
        ({"weights": [1, 1]}, ValueError, r"shape \(3,\), by index"),
        ({"weights": [1, -1, 1]}, ValueError, "row 1 is negative"),
        ({"weights": [1, 1, np.nan]}, ValueError, "row 2 is NaN"),
        ({"weights": [0, 0, 0]}, ValueError, "zero for all"),
        ({"x": [[0, 0], [0, np.nan]]}, ValueError, "row 1 has a NaN"),
        ({"x": [0, 0, 0]}, ValueError, "2 dimensions"),
    ],
)
def test_bad_arguments_are_named(options, error, words):
    with pytest.raises(error, match=words):
        KDTree(np.eye(3, 2)).density(**{"x": [0, 0], "bandwidth": 1, **options})


def test_trees_without_a_density_are_refused():
    for options in ({"metric": "manhattan"}, {"metric": "cosine"}, {"metric": math.dist}):
        with pytest.raises(ValueError, match="needs a Euclidean"):
            KDTree(np.eye(2), **options).density((1, 1), 1)
    with pytest.raises(ValueError, match="empty"):
        KDTree(np.empty((0, 2))).density((1, 1), 1)
    with pytest.raises(ValueError, match="half the period"):
        KDTree(np.eye(4), period=2).density(np.ones(4), 1.5, kernel="tophat")
