"""`local_shape` against covariances of neighbours from a full scan, and NumPy's `eigh`."""

import pickle
import tracemalloc

import numpy as np
import oracle
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearwood
from nearwood import KDTree


def covariances(tree, x, k, r):
    points, distances = tree.points[tree.indices].astype(float), oracle.scan(tree, x)
    is_near = distances <= (np.inf if r is None else r)
    if k is not None:
        is_near &= distances.argsort(axis=1, kind="stable").argsort(axis=1) < k
    found = np.zeros((len(x), tree.dimensions, tree.dimensions))
    for row in np.flatnonzero(is_near.any(axis=1)):
        near = points[is_near[row]]
        found[row] = np.cov(near - near[0], rowvar=False, ddof=0)
    return is_near.sum(axis=1), found


def assert_right(tree, k=None, r=None, x=None):
    shape, d = tree.local_shape(k, r, x=x), tree.dimensions
    counts, matrices = covariances(tree, tree.points[tree.indices] if x is None else x, k, r)
    np.testing.assert_array_equal(shape.counts, counts, strict=True)
    assert np.isnan(shape.eigenvalues[counts < d]).all()
    assert np.isnan(shape.normals[counts < d]).all()
    values, normals, matrices = (part[counts >= d] for part in (*shape[1:], matrices))
    expected = np.linalg.eigvalsh(matrices)[:, ::-1]
    allowed = 1e-12 * expected[:, :1]
    assert (abs(values - expected) <= allowed).all()
    assert (values >= 0).all() and (np.diff(values) <= 0).all()
    # This holds for any right normal, also where equal eigenvalues leave a choice.
    assert (
        abs(np.einsum("nij,nj->ni", matrices, normals) - values[:, -1:] * normals) <= allowed
    ).all()
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1, 1e-14)
    assert all(normal[normal != 0][-1] > 0 for normal in normals)


@given(
    shape=st.sampled_from(oracle.SHAPES),
    count=st.sampled_from([1, 2, 33, 200, 700]),
    dimensions=st.integers(2, 3),
    k=st.sampled_from([1, 3, 8, 20, 150]),
    leaf_size=st.sampled_from([1, 32, 100]),
    seed=st.integers(0, 2**32),
)
def test_it_agrees_with_a_full_scan(shape, count, dimensions, k, leaf_size, seed):
    rng = np.random.default_rng(seed)
    points = oracle.cloud(shape, count + 20, dimensions, rng)
    tree = KDTree(points[:count], leaf_size=leaf_size)
    x = np.concatenate([points[-25:], rng.normal(size=(9, dimensions)) * 1e7])
    r = np.quantile(oracle.scan(tree, points[-5:]), rng.random() ** 3, method="nearest")
    for limits in ((k, None), (None, r), (k, r)):
        assert_right(tree, *limits)
        assert_right(tree, *limits, x=x)
    assert_right(tree, r=np.inf, x=x)


def test_normals_equal_those_of_eigh_at_map_coordinates(rng):
    near = np.round(rng.random((1500, 3)) * (30, 30, 0.4) * 1024) / 1024
    far = KDTree(near + np.array([770_500, 6_277_500, 300]))
    for limits in ((20, None), (None, 2.5)):
        vectors = np.linalg.eigh(covariances(KDTree(near), near, *limits)[1])[1][:, :, 0]
        expected = vectors * np.sign(vectors[:, 2:])
        np.testing.assert_allclose(far.local_shape(*limits).normals, expected, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-120, 1e149])
def test_the_scale_does_not_matter(scale, rng):
    assert_right(KDTree(rng.random((300, 3)) * scale), 10)
    assert_right(KDTree(rng.random((300, 3)) * scale), r=scale)


def test_normals_face_the_viewpoint(rng):
    ball = rng.normal(size=(2000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    inward = KDTree(ball + 5).local_shape(12, toward=(5, 5, 5)).normals
    assert ((inward * ball).sum(axis=1) < -0.99).all()
    flat = KDTree(ball * (1, 1, 0))
    assert (flat.local_shape(12, toward=(0, 0, -1)).normals == (0, 0, -1)).all()
    assert (flat.local_shape(12, toward=(9, 9, 0)).normals == (0, 0, 1)).all()


def test_rounding_does_not_flip_the_normals_of_a_wall(rng):
    along, up = rng.integers(1000, size=(2, 3000))
    for limits in ((15, None), (None, 90)):
        normals = (
            KDTree(np.column_stack([3 * along, 4 * along, 5 * up])).local_shape(*limits).normals
        )
        normals = normals[~np.isnan(normals[:, 0])]
        assert np.isclose(normals, (-0.8, 0.6, 0)).all(axis=1).mean() > 0.99


def test_features():
    shape = nearwood.LocalShape(
        np.array([9, 9, 1]), np.array([[8, 3, 1], [0] * 3, [np.nan] * 3]), None
    )
    features = shape.linearity, shape.planarity, shape.sphericity, shape.curvature
    expected = np.column_stack([[5 / 8, 2 / 8, 1 / 8, 1 / 12], np.full((4, 2), np.nan)])
    np.testing.assert_array_equal(features, expected)
    flat = KDTree([(2, 0), (-2, 0), (0, 1), (0, -1)]).local_shape(4, x=(0, 0))
    assert (flat.linearity, flat.planarity, flat.sphericity, flat.curvature) == (0.75, 0, 0.25, 0.2)
    assert pickle.loads(pickle.dumps(flat)).counts == 4


def test_changed_loaded_and_empty_trees(rng, tmp_path):
    tree = KDTree(rng.integers(9, size=(500, 3)))
    tree.insert(rng.integers(9, size=(50, 3)))
    tree.remove(np.arange(0, 550, 7))
    tree.save(tmp_path / "tree")
    for each in (tree, nearwood.load(tmp_path / "tree", mmap=True)):
        assert_right(each, 10)
        assert_right(each, r=2)
    tree.remove(tree.indices)
    assert tree.local_shape(5).normals.shape == (0, 3)
    lonely = tree.local_shape(5, x=np.zeros((2, 4, 3)))
    assert lonely.counts.tolist() == [[0] * 4] * 2
    assert np.isnan(lonely.normals).all() and lonely.normals.shape == (2, 4, 3)


def test_threads_change_no_bit_and_nor_does_the_layout_for_k(rng):
    points, x = rng.integers(60, size=(100_000, 3)) * 0.1, rng.random((40_000, 3)) * 6
    tree = KDTree(points)
    for options in ({"k": 9}, {"r": 0.3}, {"k": 9, "x": x}, {"r": 0.7, "x": x}):
        assert len({pickle.dumps(tree.local_shape(**options, workers=n)) for n in (1, 3)}) == 1
    other = KDTree(points, leaf_size=200)
    assert pickle.dumps(other.local_shape(9)) == pickle.dumps(tree.local_shape(9))


@pytest.mark.parametrize("limits", [(20, None), (None, 0), (None, 9), (10**9, None)])
def test_copies_and_whole_clouds_cost_no_more(limits, work, rng):
    count = 100_000
    copies = KDTree(np.full((count, 3), 0.1)).local_shape(*limits)
    assert (copies.counts == min(limits[0] or count, count)).all()
    assert not copies.eigenvalues.any() and (copies.normals == (0, 0, 1)).all()
    tree = KDTree(rng.random((count, 3)))
    tracemalloc.start()
    tree.local_shape(*limits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (56 + 32) * count
    assert sum(work) < 2 * 20 * count


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, TypeError, "k, r or both"),
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 0.5}, TypeError, "k must be an integer"),
        ({"r": -1}, ValueError, "r must not be negative"),
        ({"r": [1, 2, 3]}, ValueError, "r must be one number"),
        ({"k": 3, "x": [[0, 0, 0], [0, 0, np.inf]]}, ValueError, "x: row 1"),
        ({"k": 3, "toward": (0, 0)}, ValueError, "toward has the shape"),
        ({"k": 3, "toward": np.eye(3)}, ValueError, "toward must be one point"),
        ({"k": 3, "toward": (0, 0, np.nan)}, ValueError, "toward.*NaN"),
    ],
)
def test_bad_arguments_are_named(options, error, words):
    with pytest.raises(error, match=words):
        KDTree(np.eye(3)).local_shape(**options)


def test_what_would_not_fit_in_memory_is_refused(monkeypatch):
    tree, busy = KDTree(np.zeros((2_000_000, 2))), psutil.virtual_memory()._replace(available=2**26)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: busy)
    with pytest.raises(MemoryError, match="2,000,000 shapes"):
        tree.local_shape(3)
    with pytest.raises(MemoryError, match="k=1,000,000 neighbours"):
        tree.local_shape(1_000_000, x=(0, 0))


def test_trees_without_a_shape_are_refused():
    for options in ({"metric": "manhattan"}, {"metric": "geographic"}, {"period": 2}):
        with pytest.raises(ValueError, match="needs a Euclidean"):
            KDTree(np.eye(2), **options).local_shape(2)
    for dimensions in (1, 4):
        with pytest.raises(ValueError, match="2 or 3 dimensions"):
            KDTree(np.eye(dimensions)).local_shape(2)
