"""Weighted Minkowski and Mahalanobis: SciPy's distances, under all the tree's promises."""

import pickle

import dask
import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, minkowski

import nearwood
from nearwood import KDTree, Mahalanobis, Minkowski
from nearwood.distributed import DistributedKDTree

MIXING = np.array([[1.0, 0.3, -2.0], [0.2, 0.7, 0.1], [30.0, -1.1, 0.9]])
OPTIONS = {
    "weighted": {"metric": Minkowski(2, [0.3, 7, 1e3])},
    "a zero weight": {"metric": Minkowski(1, [0.3, 0, 2])},
    "no weight at all": {"metric": Minkowski(2, [0, 0, 0])},
    "weighted and periodic": {"metric": Minkowski(2, [3, 0, 0.2]), "period": [0.7, 0.7, np.inf]},
    "mahalanobis": {"metric": Mahalanobis(MIXING @ MIXING.T)},
    "singular": {"metric": Mahalanobis(MIXING[:, :2] @ MIXING[:, :2].T)},
    "zero": {"metric": Mahalanobis(np.zeros((3, 3)))},
}
every_kind = pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
def test_weights_mean_what_they_do_in_scipy(p, rng):
    (a, b), weights = rng.normal(size=(2, 50, 4)), [2.5, 0, 1e-3, 40]
    expected = [minkowski(u, v, p, weights) for u, v in zip(a, b, strict=True)]
    assert_allclose(Minkowski(p, weights)(a, b), expected, rtol=1e-13)


def test_weights_in_a_periodic_box(rng):
    (a, b), metric = rng.uniform(-5, 5, (2, 200, 3)), Minkowski(2, [3, 0, 0.2])
    gaps = a - b
    gaps[:, 0] = (gaps[:, 0] + 1) % 2 - 1
    periodic = KDTree(a, metric=metric, period=[2, 1, np.inf]).metric
    assert_allclose(periodic(a, b), metric(gaps, np.zeros(3)), atol=1e-13)


@pytest.mark.parametrize("dimensions", [1, 2, 7, 60])
def test_mahalanobis_is_scipys_whatever_the_units(dimensions, rng):
    mixed = rng.normal(size=(300, dimensions)) @ rng.normal(size=(dimensions, dimensions))
    points = mixed * 10.0 ** rng.integers(-12, 12, dimensions)
    inverse = np.linalg.inv(np.atleast_2d(np.cov(points.T)))  # symmetric only up to rounding
    expected = cdist(points[:9], points[9:], "mahalanobis", VI=inverse)
    assert_allclose(Mahalanobis(inverse)(points[:9, None], points[9:]), expected, rtol=1e-8)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_a_pseudo_inverse_is_accepted(dtype, rtol, rng):
    for _ in range(30):
        points = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 6))
        points[:, rng.integers(6)] = 0.1
        inverse = np.linalg.pinv(np.cov(points.T), 1e-10).astype(dtype)
        expected = cdist(points[:9], points[9:], "mahalanobis", VI=inverse)
        assert_allclose(Mahalanobis(inverse)(points[:9, None], points[9:]), expected, rtol=rtol)


@pytest.mark.parametrize("name", ["weighted", "mahalanobis"])
def test_map_coordinates_lose_only_their_last_bits(name, rng):
    (a, b), metric = 5e6 + rng.random((2, 100, 3)), OPTIONS[name]["metric"]
    last_bits = metric(np.spacing(a), np.zeros(3)).max()
    assert_allclose(metric(a, b), metric(a - b, np.zeros(3)), rtol=0, atol=8 * last_bits)


@pytest.mark.parametrize("dimensions", [3, 40])
def test_a_row_embeds_alike_alone_and_in_any_batch(dimensions, rng):
    root = rng.normal(size=(dimensions, dimensions))
    metric, rows = Mahalanobis(root @ root.T), rng.normal(1e6, 1, (12_000, dimensions))
    together = metric.embed(rows, "x")
    assert_array_equal(metric.embed(np.asfortranarray(rows[7:]), "x"), together[7:])
    for row in (0, 819, 11_999):
        assert_array_equal(metric.embed(rows[[row]], "x")[0], together[row])


@every_kind
@pytest.mark.parametrize("shape", oracle.SHAPES)
def test_every_answer_is_that_of_a_full_scan(options, shape, rng):
    both = oracle.cloud(shape, 440, 3, rng)
    tree, x = KDTree(both[:350], **options), both[400:]
    tree.insert(both[350:400])
    tree.remove([0, 17, 351])
    assert_array_equal(tree.points[:], both[tree.indices])
    distances, found = oracle.scan(tree, x), tree.query(x, 4)
    oracle.assert_same(found, oracle.nearest(distances, 4, tree.indices))
    oracle.assert_same(tree.query(x[0], 4), (found.distances[0], found.indices[0]))
    radii = found.distances[:, -1]  # each lies exactly on a point
    is_match = distances <= radii[:, None]
    oracle.assert_matches(tree.query_radius(x, radii), is_match, tree.indices, distances)


@every_kind
def test_a_box_is_in_the_callers_coordinates(options, rng):
    points = rng.random((300, 3)) * 0.7
    inside = KDTree(points, **options).query_box([0.1] * 3, [0.5] * 3).indices
    assert_array_equal(np.sort(inside), np.flatnonzero(((points >= 0.1) & (points <= 0.5)).all(1)))


@every_kind
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_saving_pickling_and_assigning(options, dtype, rng, tmp_path):
    points = (rng.random((200, 3)) * 9).astype(dtype)
    tree, assigned = KDTree(points, **options), KDTree(points, period=options.get("period"))
    assigned.metric = Minkowski(2, [1, 2, 3])
    assigned.metric = options["metric"]
    tree.save(tmp_path / "tree")
    for twin in (nearwood.load(tmp_path / "tree"), pickle.loads(pickle.dumps(tree)), assigned):
        assert twin.metric == tree.metric == pickle.loads(pickle.dumps(tree.metric))
        oracle.assert_same(twin.query(points, 3), tree.query(points, 3))
    assigned.metric = "euclidean"
    plain = KDTree(points.astype(np.float64), period=options.get("period"))
    oracle.assert_same(assigned.query(points, 3), plain.query(points, 3))


@every_kind
def test_many_machines_agree_with_one(options, rng):
    points = oracle.cloud("offset", 400, 3, rng)
    with dask.config.set(scheduler="sync"):
        many = DistributedKDTree(points[:350], partition_size=80, **options)
        found = dask.compute(*many.query(points[350:], 5))
    oracle.assert_same(found, KDTree(points[:350], **options).query(points[350:], 5))


def test_a_metric_keeps_its_own_numbers():
    weights, matrix = np.ones(2), np.eye(2)
    made = Minkowski(2, weights), Mahalanobis(matrix)
    weights[:], matrix[:] = 4, 4
    assert [metric((0, 0), (3, 4)) for metric in made] == [5, 5]
    assert set(made) == {Minkowski(2, [1, 1]), Mahalanobis([[1, 0], [0, 1]])}
    assert repr(made[0]) == "Minkowski(p=2, weights=(1.0, 1.0))"


@pytest.mark.parametrize(
    ("weights", "problem"),
    [
        ([1, -1], "row 1 is negative"),
        ([np.nan, 1], "row 0 is negative, NaN"),
        (2, "a number for each axis"),
        ([1, 2, 3], "3 axes, but the points have 2"),
    ],
)
@pytest.mark.parametrize("period", [None, 1])
def test_bad_weights(weights, problem, period):
    with pytest.raises(ValueError, match=f"weights.*{problem}"):
        KDTree([[0, 0]], metric=Minkowski(2, weights), period=period)


@pytest.mark.parametrize(
    ("matrix", "problem"),
    [
        ([1, 1], "square"),
        ([[1, 0], [np.inf, 1]], "row 1 has a NaN or an infinity"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        ([[1, 2], [2, 1]], "semi-definite"),
        ([[0, 1], [1, 0]], "semi-definite"),
        ([[1, 0], [0, -1e-9]], "semi-definite"),
        (np.eye(3), "3 axes, but the points have 2"),
    ],
)
def test_bad_matrices(matrix, problem):
    with pytest.raises(ValueError, match=f"inverse_covariance.*{problem}"):
        KDTree([[0, 0]], metric=Mahalanobis(matrix))


@pytest.mark.parametrize("metric", [Minkowski(2, [1e300, 1]), Mahalanobis([[1e300, 0], [0, 1]])])
def test_what_a_metric_scales_out_of_range_is_refused(metric):
    with pytest.raises(ValueError, match="points: row 1 is beyond"):
        KDTree([[0, 0], [10, 0]], metric=metric)
    with pytest.raises(ValueError, match="x: row 0 is beyond"):
        KDTree([[0, 0]], metric=metric).query([10, 0])


def test_labelled_numbers_must_be_in_the_order_of_the_columns(rng):
    frame = pd.DataFrame(rng.random((9, 2)), columns=["mass", "length"])
    for metric in (Minkowski(2, 1 / frame.var()), Mahalanobis(frame.cov())):
        assert KDTree(frame, metric=metric).nearest(frame).indices.tolist() == list(range(9))
        with pytest.raises(ValueError, match=r"has the columns \['mass', 'length'\]"):
            KDTree(frame[["length", "mass"]], metric=metric)
