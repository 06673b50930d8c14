import math
from decimal import Decimal

import numpy as np
import oracle
import pandas as pd
import pytest

from nearwood import KDTree, Minkowski, Monotone, metrics
from nearwood.metrics import EARTH_RADIUS

DEGREE = math.radians(EARTH_RADIUS)


def metric_of(dimensions, **options):
    return KDTree(np.empty((0, dimensions)), **options).metric


@pytest.mark.parametrize("p", [1.01, 1.5, 3, 100, 5000])
def test_minkowski_is_accurate_at_any_scale(p, rng):
    gaps = (
        rng.random((40, 4)) * 10.0 ** rng.integers(-140, 140, (40, 1)) * (rng.random((40, 4)) < 0.8)
    )
    power = Decimal(p)
    expected = [float(sum(Decimal(gap) ** power for gap in row) ** (1 / power)) for row in gaps]
    np.testing.assert_allclose(Minkowski(p)(gaps, np.zeros(4)), expected, rtol=2e-15)


def test_minkowski_neither_underflows_nor_overflows():
    assert KDTree([[0.0007], [0.0005]], metric=Minkowski(100)).nearest([0]) == (0.0005, 1)
    assert KDTree([[0], [5000]], metric=Minkowski(100)).nearest([2600]) == (2400, 1)


def test_cosine(rng):
    a, b = rng.normal(size=(2, 100, 5))
    expected = 1 - (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    cosine = metric_of(5, metric="cosine")
    np.testing.assert_allclose(cosine(a * 1e-300, b * 1e140), expected, atol=1e-14)
    assert (cosine(a, -a) <= 2).all()
    with pytest.raises(ValueError, match="points: row 1 is a zero vector"):
        KDTree([[1, 0], [0, 0]], metric="cosine")
    with pytest.raises(ValueError, match="x: row 0 is a zero vector"):
        KDTree([[1, 0]], metric="cosine").query([0, 0])


@pytest.mark.parametrize(
    ("a", "b", "degrees"),
    [
        ((0, 0), (0, 1e-7), 1e-7),
        ((48, 11), (48 + 2**-23, 11), 2**-23),
        ((0, 179.5), (0, -179.5), 1),
        ((89, 0), (89, 180), 2),
        ((90, 12), (90, -77), 0),
        ((5, 180), (5, -180), 0),
        ((0, 10), (0, 24.25), 14.25),
        ((0, 350), (0, 100), 110),
        ((30, 40), (-30, -140), 180),
        ((30, 40), (-30 + 2**-23, -140), 180 - 2**-23),
    ],
)
def test_arcs_hold_from_centimetres_to_antipodes(a, b, degrees):
    distance = metric_of(2, metric="geographic")(a, b)
    assert distance == pytest.approx(degrees * DEGREE, abs=2e-8 if degrees else 0, rel=0)


def test_neighbours_near_the_antipodes_are_told_apart(rng):
    points = rng.normal([-30, -140], 1e-6, (500, 2))
    tree = KDTree(points, metric="geographic")
    distances = oracle.scan(tree, [[30, 40]])
    found = tree.query([[30, 40]], 400)
    oracle.assert_same(found, oracle.nearest(distances, 400))
    counts = tree.count_radius([[30, 40]] * 400, found.distances[0])
    np.testing.assert_array_equal(counts, (distances <= found.distances.T).sum(axis=1))


def test_the_date_line():
    found = KDTree([[0, -179.9], [0, 179]], metric="geographic").nearest([0, 179.9])
    assert found == (pytest.approx(0.2 * DEGREE), 0)


def test_swapped_axes_are_refused():
    with pytest.raises(ValueError, match=r"row 1 .*\(latitude, longitude\)"):
        KDTree([[10, 20], [120, 20]], metric="geographic")
    for columns in (["lon", "lat"], ["Longitude", "y"], ["pickup_lng", "pickup_lat"]):
        frame = pd.DataFrame([[10.0, 20.0]], columns=columns)
        with pytest.raises(ValueError, match=r"\(latitude, longitude\), not"):
            KDTree(frame, metric="geographic")
        with pytest.raises(ValueError, match=r"\(latitude, longitude\), not"):
            KDTree([[10, 20]], metric="geographic").query(frame)
        with pytest.raises(ValueError, match=r"\(latitude, longitude\), not"):
            KDTree([[10, 20]], metric="geographic").query(frame.iloc[0])


def test_periodic_distances(rng):
    a, b = rng.uniform(-5, 5, (2, 200, 3))
    gaps = np.abs(a - b)
    gaps[:, :2] = np.abs((gaps[:, :2] + [0.5, 1]) % [1, 2] - [0.5, 1])
    measured = metric_of(3, period=[1, 2, np.inf])(a, b)
    np.testing.assert_allclose(measured, np.linalg.norm(gaps, axis=1), atol=1e-14)


def test_the_edge_of_a_periodic_box():
    points = [[np.mod(-1e-20, 1.0)], [-1e-20], [0.5], [7.25]]
    tree = KDTree(points, period=1)
    assert tree.query([0], 4).distances.tolist() == [0, 0, 0.25, 0.5]
    assert tree.query_radius([0.1], 0.9, sort=True).indices.tolist() == [0, 1, 3, 2]
    assert np.asarray(tree.points).tolist() == points


@pytest.mark.parametrize("period", [0, -1, np.nan, [1, 0], [1, 1, 1]])
def test_bad_period(period):
    with pytest.raises(ValueError, match="period must be"):
        KDTree([[0, 0]], period=period)


def test_bad_metric():
    with pytest.raises(ValueError, match="metric must be one of 'manhattan'"):
        KDTree([[0, 0]], metric="hamming")
    with pytest.raises(TypeError, match="not callable"):
        KDTree([[0, 0]], metric=3)
    with pytest.raises(TypeError, match="not the class"):
        KDTree([[0, 0]], metric=Minkowski)
    with pytest.raises(ValueError, match="at least 1"):
        Minkowski(0.5)
    with pytest.raises(ValueError, match="period cannot be used with a cosine"):
        KDTree([[1, 0]], metric="cosine", period=1)


def test_assigning_a_metric(rng):
    points, x = rng.random((300, 2)), rng.random((20, 2))
    tree = KDTree(points)
    root = tree.root
    tree.metric = "manhattan"
    assert tree.root == root
    for name in ("cosine", "geographic", "chebyshev"):
        tree.metric = name
        oracle.assert_same(tree.query(x, 3), KDTree(points, metric=name).query(x, 3))
    tree.remove([0])
    tree.insert([0, 0])
    with pytest.raises(ValueError, match="row 300 is a zero vector"):
        tree.metric = "cosine"
    assert tree.metric == Minkowski(np.inf)


def test_a_function_is_exact_whatever_it_computes(rng):
    def wavy(a, b):
        return float(np.sin(9 * (a - b)).sum() + 2)

    points, x = rng.random((200, 2)), rng.random((5, 2))
    tree = KDTree(points, metric=wavy)
    distances = np.array([[wavy(a, b) for b in points] for a in x])
    assert tree.metric is wavy
    oracle.assert_same(tree.query(x, 4), oracle.nearest(distances, 4))
    oracle.assert_matches(tree.query_radius(x, 1), distances <= 1, tree.indices, distances)
    with pytest.raises(ValueError, match="NaN"):
        KDTree(points, metric=lambda a, b: math.nan).query(x)


def test_a_monotone_function_prunes_and_agrees(rng):
    calls = []

    def manhattan(a, b):
        calls.append(1)
        return abs(a - b).sum()

    points, x = rng.integers(0, 60, (4000, 2)), rng.integers(0, 60, (10, 2))
    tree, compiled = KDTree(points, metric=Monotone(manhattan)), KDTree(points, metric="manhattan")
    oracle.assert_same(tree.query(x, 5), compiled.query(x, 5))
    assert len(calls) < 4000
    tree, compiled = (
        KDTree(points[:150], metric=Monotone(manhattan)),
        KDTree(points[:150], metric="manhattan"),
    )
    for each in (tree, compiled):
        each.remove([3, 4])
    oracle.assert_same(tree.query_self(2), compiled.query_self(2))
    assert tree.count_radius(x, 9).tolist() == compiled.count_radius(x, 9).tolist()
    assert sorted(zip(*tree.pairs(4), strict=True)) == sorted(zip(*compiled.pairs(4), strict=True))
    weights = np.arange(148.0)
    assert tree.count_pairs(6, weights=weights) == compiled.count_pairs(6, weights=weights)


@pytest.mark.parametrize("dimensions", [1, 7, 8, 13, 128, 129, 384, 1001, 9000])
def test_unit_vectors_keep_the_bits_that_saved_trees_hold(dimensions, rng):
    rows = rng.normal(size=(20, dimensions)).astype(np.float32)
    scaled = np.divide(rows, np.abs(rows).max(axis=1, keepdims=True), dtype=np.float64)
    expected = scaled / np.sqrt(np.square(scaled).sum(axis=1, keepdims=True))
    np.testing.assert_array_equal(metrics.Cosine().embed(rows, "x"), expected)


def test_places_keep_the_bits_that_saved_trees_hold(rng):
    latitude, longitude = rng.uniform(-90, 90, 500), rng.uniform(-900, 900, 500)
    embedded = metrics.Geographic().embed(np.column_stack([latitude, longitude]), "x")
    turned = np.where((longitude >= -180) & (longitude < 180), longitude, longitude % 360)
    longitude, to_radians = np.where(turned >= 180, turned - 360, turned), 2 * np.pi / 360
    ring = np.sin((90 - np.abs(latitude)) * to_radians)
    across = ring * np.cos(longitude * to_radians), ring * np.sin(longitude * to_radians)
    np.testing.assert_array_equal(embedded.T, [*across, np.sin(latitude * to_radians)])


def test_a_float32_radius_does_not_round_other_spheres(rng):
    points = rng.uniform(-80, 80, (50, 2))
    for sphere in (metrics.Geographic(np.float32(3389.5), np.float32(360)), metrics.Geographic()):
        assert type(sphere.compiled.parameter) is float
        distance, index = KDTree(points, metric=sphere).nearest((1, 2))
        assert distance == sphere((1, 2), points[index])


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        (metrics.Geographic, (-1,), "radius must be positive"),
        (metrics.Geographic, (0,), "radius must be positive"),
        (metrics.Geographic, (math.nan,), "radius must be positive"),
        (metrics.Geographic, (1, math.inf), "full_turn must be finite"),
        (metrics.Periodic, (2, (1, -1)), "period must be positive"),
        (metrics.Periodic, (2, (1, math.nan)), "period must be positive"),
        (metrics.Periodic, (2, [[1, 1]]), "period must be one number or 2"),
    ],
)
def test_a_space_must_have_a_size(kind, arguments, words):
    with pytest.raises(ValueError, match=words):
        kind(*arguments)
