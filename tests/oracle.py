"""Brute force, and the awkward data to try it on."""

import numpy as np

import nearwood

SHAPES = ["uniform", "clustered", "grid", "tenths", "duplicates", "line", "offset", "geometric"]
METRICS = {
    "euclidean": {},
    "manhattan": {"metric": "manhattan"},
    "chebyshev": {"metric": "chebyshev"},
    "minkowski": {"metric": nearwood.Minkowski(3)},
    "cosine": {"metric": "cosine"},
    "geographic": {"metric": "geographic"},
    "sky": {"metric": "sky"},
    "periodic": {"period": 0.7},
}


def cloud(shape, count, dimensions, rng):
    size = (count, dimensions)
    if shape == "clustered":
        return rng.random((5, dimensions))[rng.integers(5, size=count)] + rng.normal(0, 0.01, size)
    if shape == "grid":
        return rng.integers(1, 7, size).astype(float)
    if shape == "tenths":  # distances that are equal on paper differ here in their last bits
        return rng.integers(1, 12, size) * 0.1
    if shape == "duplicates":
        return rng.random((3, dimensions))[rng.integers(3, size=count)]
    if shape == "line":
        return np.sort(rng.random((count, 1)), axis=0) * np.ones(dimensions)
    if shape == "offset":
        return 5e6 + rng.integers(0, 200, size) * 0.01
    if shape == "geometric":
        return 2.0 ** rng.integers(-100, 100, (count, 1)) * (1 + 1e-3 * rng.random(size))
    return rng.random(size)


def cloud_for(metric, shape, count, dimensions, rng):
    """A cloud that the metric named in `METRICS` accepts."""
    if metric == "geographic":
        return (cloud(shape, count, 2, rng) * [170, 355]) % [180, 360] - [90, 180]
    if metric == "sky":
        return (cloud(shape, count, 2, rng) * [355, 170]) % [360, 180] - [0, 90]
    return cloud(shape, count, dimensions, rng)


def norms(x, points, p=2):
    """Distances as `[query, point]` from NumPy alone, with the axes summed in order."""
    total = np.zeros((len(x), len(points)))
    for a, b in zip(np.asarray(x, float).T, np.asarray(points, float).T, strict=True):
        gap = np.abs(a[:, None] - b)
        total = np.maximum(total, gap) if p == np.inf else total + gap**p
    return total if p in (1, np.inf) else np.sqrt(total) if p == 2 else total ** (1 / p)


def scan(tree, x):
    """Distances as `[query, stored point]` by the tree's own metric, which defines them."""
    return tree.metric(np.asarray(x)[:, None], tree.points[tree.indices][None])


def nearest(distances, k, indices=None, eligible=True):
    """The first k of each row by (distance, index), among the eligible."""
    indices = np.arange(distances.shape[1]) if indices is None else indices
    distances = np.pad(
        np.where(eligible, distances, np.inf), [(0, 0), (0, k)], constant_values=np.inf
    )
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    best = np.take_along_axis(distances, order, axis=1)
    return best, np.where(best < np.inf, np.pad(indices, (0, k))[order], nearwood.MISSING)


def assert_same(found, expected):
    np.testing.assert_array_equal(found[1], expected[1], strict=True)
    np.testing.assert_array_equal(found[0], expected[0], strict=True)


def assert_matches(matches, is_match, indices, distances=None):
    """`is_match` and `distances` are `[query, stored point]`."""
    np.testing.assert_array_equal(matches.counts, is_match.sum(axis=1))
    order = np.lexsort((matches.indices, np.arange(len(matches)).repeat(matches.counts)))
    np.testing.assert_array_equal(matches.indices[order], indices[is_match.nonzero()[1]])
    if distances is not None:
        np.testing.assert_array_equal(matches.distances[order], distances[is_match])
