import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearwood import KDTree, Minkowski

seeds = st.integers(0, 2**32)
shapes = st.sampled_from(oracle.SHAPES)
counts = st.sampled_from([1, 33, 200, 900])
dimensions = st.sampled_from([1, 2, 3, 6])


def on_the_boundary(distances, rng):
    """For each row, one of its own distances, or the float just below."""
    radii = distances[
        np.arange(len(distances)), rng.integers(distances.shape[1], size=len(distances))
    ]
    return np.where(rng.random(len(radii)) < 0.5, radii, np.nextafter(radii, 0))


@pytest.mark.parametrize("metric", oracle.METRICS)
@given(seeds, shapes, counts, dimensions)
def test_radius_equals_a_full_scan(metric, seed, shape, n, d):
    rng = np.random.default_rng(seed)
    both = rng.permutation(oracle.cloud_for(metric, shape, n + 40, d, rng))
    tree, x = KDTree(both[:n], leaf_size=20, **oracle.METRICS[metric]), both[n:]
    distances = oracle.scan(tree, x)
    radii = on_the_boundary(distances, rng)
    is_match = distances <= radii[:, None]
    oracle.assert_matches(tree.query_radius(x, radii), is_match, tree.indices, distances)
    np.testing.assert_array_equal(tree.count_radius(x, radii), is_match.sum(axis=1))

    ranked = oracle.nearest(distances, n, eligible=is_match)
    ordered = tree.query_radius(x, radii, sort=True)
    oracle.assert_same(
        (ordered.distances, ordered.indices), [a[ranked[0] < np.inf] for a in ranked]
    )
    bare = tree.query_radius(x, radii, sort=True, distances=False)
    np.testing.assert_array_equal(bare.indices, is_match.nonzero()[1])


@pytest.mark.parametrize("metric", ["euclidean", "geographic", "periodic"])
@given(seeds, shapes, counts, dimensions, st.booleans())
def test_pairs_equal_a_full_scan(metric, seed, shape, n, d, is_alone):
    rng = np.random.default_rng(seed)
    both = rng.permutation(oracle.cloud_for(metric, shape, n + 150, d, rng))
    tree = KDTree(both[:n], **oracle.METRICS[metric])
    other = None if is_alone else KDTree(both[n:], **oracle.METRICS[metric])
    distances = oracle.scan(other or tree, both[:n])
    radii = rng.choice(distances.ravel(), 3)
    counted = np.triu(np.ones((n, n), bool), 1) if is_alone else np.True_
    within = [counted & (distances <= radius) for radius in radii]

    i, j, found = tree.pairs(radii[0], other)
    order = np.lexsort((j, i))
    np.testing.assert_array_equal([i[order], j[order]], within[0].nonzero())
    np.testing.assert_array_equal(found[order], distances[within[0]])
    assert tree.count_pairs(radii, other).tolist() == [mask.sum() for mask in within]

    assert tree.count_pairs(radii[0], other) == within[0].sum()
    bins = tree.count_pairs(np.sort(radii), other, cumulative=False)
    assert bins.cumsum().tolist() == sorted(mask.sum() for mask in within)

    ours, theirs = rng.random(n), rng.random(150)
    products = np.outer(ours, ours if is_alone else theirs)
    weighed = tree.count_pairs(radii, other, weights=ours if is_alone else (ours, theirs))
    np.testing.assert_allclose(weighed, [products[mask].sum() for mask in within], rtol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@given(seeds, shapes, counts, dimensions)
def test_boxes_equal_a_full_scan(metric, seed, shape, n, d):
    rng = np.random.default_rng(seed)
    points = oracle.cloud(shape, n, d, rng)
    low, high = np.sort(points[rng.integers(n, size=(2, 30))], axis=0)
    low[rng.random(low.shape) < 0.3], high[rng.random(low.shape) < 0.3] = -np.inf, np.inf
    is_inside = ((low[:, None] <= points) & (points <= high[:, None])).all(axis=2)
    found = KDTree(points, metric=metric).query_box(low, high)
    assert found.distances is None
    oracle.assert_matches(found, is_inside, np.arange(n))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (170, -170, [0, 1, 4, 5]),
        (170, 190, [0, 1, 4, 5]),
        (-180, -170, [0, 4, 5]),
        (170, 180, [1, 4]),
        (-180, 180, [0, 1, 2, 3, 4, 5]),
        (-np.inf, 0, [0, 2, 4, 5]),
        (-np.inf, 180, [0, 1, 2, 3, 4, 5]),
        (-200, np.inf, [0, 1, 2, 3, 4, 5]),
        (-0.1, -0.1, [2]),
    ],
)
def test_boxes_wrap_at_the_date_line(low, high, expected):
    longitudes = [-179.9, 175, -0.1, 20, 180, 185]
    tree = KDTree([[10, longitude] for longitude in longitudes], metric="geographic")
    assert sorted(tree.query_box([0, low], [20, high]).indices) == expected
    assert not len(tree.query_box([11, low], [20, high]).indices)


def test_boxes_wrap_in_a_periodic_box(rng):
    points = rng.random((2000, 2))
    tree = KDTree(
        points + np.array([3.0, 0.0]) * rng.integers(-1, 2, (2000, 1)), period=[1, np.inf]
    )
    x, y = points.T
    is_inside = ((x >= 0.9) | (x <= 0.2)) & (y <= 0.5)
    found = tree.query_box([[0.9, 0], [-0.1, 0]], [0.2, 0.5])
    oracle.assert_matches(found, np.array([is_inside, is_inside]), tree.indices)
    with pytest.raises(ValueError, match="low: row 0 is above high"):
        tree.query_box([0, 0.6], [1, 0.5])
    with pytest.raises(ValueError, match="give both its bounds"):
        tree.query_box([1.5, 0], [np.inf, 1])


def test_iter_radius_gives_the_same_in_bounded_pieces(rng):
    tree, x, radii = KDTree(rng.random((3000, 2))), rng.random((400, 2)), rng.random(400) / 5
    whole = tree.query_radius(x, radii, sort=True)
    pieces = list(tree.iter_radius(x, radii, max_matches=300, sort=True))
    assert all(len(piece.indices) <= 300 or len(piece) == 1 for _, piece in pieces)
    assert [row for rows, _ in pieces for row in range(400)[rows]] == list(range(400))
    np.testing.assert_array_equal(
        np.concatenate([piece.indices for _, piece in pieces]), whole.indices
    )


def test_threads_and_slabs_change_nothing(rng):
    tree, x = KDTree(rng.random((20_000, 2))), rng.random((300_000, 2))
    radii = rng.random(len(x)) / 80
    one, three = (tree.query_radius(x, radii, sort=True, workers=count) for count in (1, 3))
    oracle.assert_same((one.distances, one.indices), (three.distances, three.indices))
    distances = oracle.scan(tree, x[-50:])
    np.testing.assert_array_equal(one.counts[-50:], (distances <= radii[-50:, None]).sum(axis=1))


@pytest.mark.parametrize("distances", [True, False])
@pytest.mark.parametrize("r", [0, 0.05, 0.9])
def test_one_query_alone_with_few_matches_or_many(r, distances, rng):
    tree, x = KDTree(rng.random((20_000, 2))), rng.random((1, 2))
    tree.insert(rng.random((5, 2)))
    measured = oracle.scan(tree, x)
    found = tree.query_radius(x[0], r, distances=distances)
    oracle.assert_matches(found, measured <= r, tree.indices, measured if distances else None)
    assert tree.count_radius(x[0], r) == found.counts[0]


def test_threads_do_not_change_weighted_sums(rng):
    tree, weights = KDTree(rng.random((9000, 2))), rng.random(9000)
    one, three = (tree.count_pairs([0.3, 0.1], weights=weights, workers=n) for n in (1, 3))
    assert one.tolist() == three.tolist()


def test_matches_read_as_a_list_and_as_a_sparse_array():
    found = KDTree([[0.0], [1.0], [5.0]]).query_radius([[0.0], [9.0], [4.5]], 1, sort=True)
    assert [row.indices.tolist() for row in found] == [[0, 1], [], [2]]
    assert found[-1].distances.tolist() == [0.5]
    sparse = found.to_sparse()
    assert (sparse.shape, sparse.nnz, sparse.data.tolist()) == ((3, 3), 3, [0, 1, 0.5])
    with pytest.raises(IndexError, match="no query 3"):
        found[3]


def test_nothing_stored_or_nothing_asked():
    empty, tree, none = KDTree(np.empty((0, 2))), KDTree([[0.0, 0.0]]), np.empty((0, 2))
    assert empty.query_radius([[1, 1], [2, 2]], np.inf).offsets.tolist() == [0, 0, 0]
    assert len(tree.query_radius(none, 1, sort=True)) == len(tree.query_box(none, none)) == 0
    assert empty.count_radius([1, 1], 5) == 0
    assert list(tree.iter_radius(none, 1)) == []
    assert empty.query_box([0, 0], [1, 1]).counts.tolist() == [0]
    for a, b in ((empty, None), (tree, None), (empty, tree), (tree, empty)):
        assert a.pairs(1, b).i.tolist() == []
        assert a.count_pairs([1, 2], b).tolist() == [0, 0]


@pytest.mark.parametrize("radius", [-1, np.nan, [1, -1]])
def test_bad_radius(radius):
    tree = KDTree([[0.0]])
    for search in (tree.query_radius, tree.count_radius, tree.iter_radius):
        with pytest.raises(ValueError, match=r"^r.*negative or NaN"):
            search([[0], [1]], radius)
    with pytest.raises(ValueError, match=r"^radii.*negative or NaN"):
        tree.count_pairs(radius)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([[0, 0, 0]], {}, "3 dimensions"),
        ([[0, 0]], {"metric": Minkowski(3)}, "same metric"),
        ([[0, 0]], {"period": 1}, "same metric and period"),
    ],
)
def test_pairs_need_comparable_trees(points, options, message):
    with pytest.raises(ValueError, match=message):
        KDTree([[0, 0]]).pairs(1, KDTree(points, **options))
