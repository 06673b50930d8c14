"""Cost that must not grow faster than the job, counted in work and not by a clock."""

import numpy as np
import oracle
import pytest

from nearwood import KDTree
from nearwood._search import radius, workspace


@pytest.mark.parametrize("how", ["removed", "masked"])
@pytest.mark.parametrize("k", [1, 10])
def test_a_dead_region_prunes(how, k, rng, work):
    points = rng.random((300_000, 2))
    tree, is_live = KDTree(points), points[:, 0] > 0.19
    x, options = points[~is_live][:2000], {"allowed": is_live} if how == "masked" else {}
    if how == "removed":
        tree.remove(np.flatnonzero(~is_live))
    found = tree.query(x, k, **options)
    assert sum(work) < 2000 * 80
    expected = oracle.nearest(oracle.norms(x[:10], points), k, eligible=is_live)
    oracle.assert_same([part[:10] for part in found], expected)


def test_single_queries_in_a_removed_region_soon_prune(rng, work):
    points = rng.random((300_000, 2))
    tree, is_dead = KDTree(points), points[:, 0] < 0.19
    tree.remove(np.flatnonzero(is_dead))
    for x in points[is_dead][:200]:
        assert not is_dead[tree.nearest(x).indices]
    assert sum(work[100:]) < 100 * 80


def test_spare_copies_are_passed_over(rng, work):
    points = rng.random((100, 3))[rng.integers(100, size=100_000)]
    KDTree(points).query(rng.random((20_000, 3)), 3)
    assert sum(work) < 20_000 * 15


@pytest.mark.parametrize("spacing", [np.linspace, np.geomspace])
@pytest.mark.parametrize("bins", [2, 10, 500, 20_000])
def test_pair_counts_for_any_number_of_bins(spacing, bins, rng, work):
    points, weights = rng.random((1500, 3)).round(2), rng.integers(5, size=1500)
    radii = np.concatenate([[0], spacing(1e-9, 0.6, bins).round(12)])
    i, j = np.triu_indices(1500, 1)
    places = radii.searchsorted(oracle.norms(points, points)[i, j])
    tree = KDTree(points)
    counts = tree.count_pairs(radii, cumulative=False)
    np.testing.assert_array_equal(counts, np.bincount(places, minlength=bins + 2)[:-1])
    assert sum(work) < 1500 * 50
    sums = tree.count_pairs(radii, weights=weights, cumulative=False)
    np.testing.assert_array_equal(sums, np.bincount(places, weights[i] * weights[j], bins + 2)[:-1])


@pytest.mark.parametrize("limit", ["one log", "all logs"])
@pytest.mark.parametrize("distances", [True, False])
def test_matches_whose_log_is_lost_are_found_again(limit, distances, rng, monkeypatch):
    tree, x = KDTree(rng.random((4000, 3)), workers=2), rng.random((300, 3))
    tree.remove(np.arange(0, 4000, 9))
    whole = tree.query_radius(x, 0.5, distances=distances)
    if limit == "one log":
        monkeypatch.setattr(workspace.Workspace, "log", lambda _: np.empty(50, workspace.ENTRY))
    else:
        monkeypatch.setattr(radius, "_MOST_LOGGED", 100)
    found, measured = tree.query_radius(x, 0.5, distances=distances), oracle.scan(tree, x)
    oracle.assert_matches(found, measured <= 0.5, tree.indices, measured if distances else None)
    np.testing.assert_array_equal(found.indices, whole.indices)


@pytest.mark.parametrize("k", [1, 3])
def test_far_queries_start_beside_the_last_answer(k, work, rng):
    points = rng.random((50_000, 2))
    x = np.column_stack([np.linspace(0.2, 0.8, 20_000), np.full(20_000, 0.2)])
    tree, allowed = KDTree(points), points[:, 1] > 0.9
    found = tree.query(x, k, allowed=allowed)
    in_order = sum(work)
    work.clear()
    tree.query(rng.permutation(x)[::10], k, allowed=allowed)
    assert in_order / 10 < 0.9 * sum(work)
    expected = oracle.nearest(oracle.norms(x[::97], points), k, None, allowed)
    oracle.assert_same([part[::97] for part in found], expected)
