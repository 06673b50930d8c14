"""Neighbour lists, against a loop over all shifts and against ASE."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, molecule
from ase.neighborlist import neighbor_list as ase_list
from hypothesis import given
from hypothesis import strategies as st

from nearwood._search import image_pairs
from nearwood.crystals import neighbor_list

TILTED = np.array([[1, 0, 0], [0.3, 1, 0], [0.2, -0.4, 1]])


def listed(i, j, shifts):
    return sorted(map(tuple, np.column_stack([i, j, shifts]).tolist()))


def by_every_shift(points, r, cell, periodic):
    """Both directions of each pair, with the sums in the order of the definition."""
    fractions = points @ np.linalg.inv(cell)
    most = np.ptp(fractions, axis=0) + r * np.linalg.norm(np.linalg.inv(cell), axis=0) + 1
    ranges = [range(-m, m + 1) for m in most.astype(int) * periodic]
    shifts = np.array(list(itertools.product(*ranges)))
    steps = sum(shifts[:, [row]] * cell[row] for row in range(len(cell)))
    vectors = (points - points[:, None])[:, :, None] + steps
    i, j, shift = np.nonzero(np.sqrt(np.square(vectors).sum(axis=-1)) <= r)
    is_pair = (i != j) | shifts[shift].any(axis=1)
    return listed(i[is_pair], j[is_pair], shifts[shift[is_pair]])


def assert_lists(points, r, cell, periodic, expected):
    full = neighbor_list(points, r, cell, periodic=periodic, full=True, vectors=True)
    assert listed(full.i, full.j, full.shifts) == expected
    vectors = points[full.j] - points[full.i] + full.shifts @ cell
    np.testing.assert_allclose(full.vectors, vectors, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(full.distances, np.sqrt(np.square(full.vectors).sum(axis=1)))
    i, j, _, shifts, none = neighbor_list(points, r, cell, periodic=periodic)
    assert listed(np.r_[i, j], np.r_[j, i], np.r_[shifts, -shifts]) == expected
    assert none is None
    assert (i <= j).all()


@pytest.mark.parametrize("in_a_tree", [False, True])
@given(st.integers(0, 2**32), st.integers(1, 3), st.booleans())
def test_every_image_is_found(in_a_tree, seed, dimensions, on_a_grid):
    rng = np.random.default_rng(seed)
    cell = np.eye(dimensions) + np.tril(rng.integers(-15, 16, (dimensions,) * 2), -1) * 0.1
    cell = rng.permutation(cell * rng.choice([0.7, -1, 1.3], dimensions))
    fractions = rng.uniform(-1, 2, (rng.integers(1, 40 // dimensions), dimensions))
    points, r = fractions @ cell, rng.uniform(0, 2)
    if on_a_grid:  # many pairs are at the cutoff on paper, and a last bit decides
        points, r = points.round(1) + rng.choice([0, 5e6]), rng.choice([0, 0.5, 1, 1.3])
    periodic = rng.random(dimensions) < 0.8
    with pytest.MonkeyPatch.context() as patch:
        if in_a_tree:
            patch.setattr(image_pairs, "_FEW_ATOMS", 0)
            patch.setattr(image_pairs, "_TURNS_PER_PIECE", 100)
            patch.setattr(image_pairs, "_USUAL_ENTRIES", 8)
        patch.setattr(image_pairs, "_FEWEST_TO_SORT", 10)
        assert_lists(points, r, cell, periodic, by_every_shift(points, r, cell, periodic))


@pytest.mark.parametrize(
    ("atoms", "r"),
    [
        (bulk("Cu", a=3.61), 12.0),
        (bulk("Mg").repeat(3), 6.0),
        (bulk("Si", cubic=True).repeat(5), 4.0),
        (fcc111("Pt", (3, 2, 4)), 7.0),
        (molecule("C60"), 3.0),
        (Atoms("H3", [(0, 0, 0), (0, 0, 0), (40, -7, 1)], cell=2 * TILTED, pbc=[1, 0, 1]), 4.7),
    ],
    ids=["primitive", "hexagonal", "large", "slab", "molecule", "coincident"],
)
def test_ase_agrees(atoms, r):
    expected = listed(*ase_list("ijS", atoms, r))
    assert_lists(atoms.positions, r, atoms.cell, atoms.pbc, expected)


def test_whole_subtrees_within_the_cutoff(rng, monkeypatch):
    monkeypatch.setattr(image_pairs, "_FEW_ATOMS", 0)
    points, cell, periodic = (
        rng.normal(size=(530, 3)) * [9, 0.3, 0.3],
        99 * TILTED,
        np.zeros(3, int),
    )
    assert_lists(points, 4.0, cell, periodic, by_every_shift(points, 4.0, cell, periodic))


def test_copper_has_84_pairs():
    copper = bulk("Cu", a=3.61, cubic=True)
    found = neighbor_list(copper.positions, 5.0, copper.cell)
    assert len(found.i) == 84


@pytest.mark.parametrize(
    "change",
    [
        [[1, 0, 0], [1000, 1, 0], [-700, 300, 1]],
        [[89, 55, 0], [144, 89, 0], [34, 21, 1]],
        [[50, -49, 0], [0, 50, -49], [-51, 49, 1]],
    ],
)
def test_a_sheared_cell_is_the_same_lattice(change, rng):
    change = np.array(change)
    points, cell = rng.uniform(-3, 3, (20, 3)), change @ TILTED
    size = round(abs(np.linalg.det(change)))
    plain, sheared = (neighbor_list(points, 1.7, each, full=True) for each in (TILTED, cell))
    in_sublattice = (plain.shifts @ np.rint(size * np.linalg.inv(change)) % size == 0).all(axis=1)
    expected = listed(*(column[in_sublattice] for column in (plain.i, plain.j, plain.shifts)))
    assert listed(sheared.i, sheared.j, sheared.shifts @ change) == expected


def test_threads_change_nothing(rng):
    points, cell = rng.random((50_000, 3)) @ TILTED * 80, 80 * TILTED
    one, many = (neighbor_list(points, 4.0, cell, vectors=True, workers=n) for n in (1, 3))
    for ours, theirs in zip(one, many, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("long_axis", range(3))
def test_a_sweep_along_any_axis(long_axis, rng):
    cell, periodic = TILTED * np.roll([9, 2, 2], long_axis)[:, None], np.ones(3, int)
    points = (rng.random((230, 3)) @ cell).round(1)
    assert_lists(points, 0.5, cell, periodic, by_every_shift(points, 0.5, cell, periodic))


@pytest.mark.parametrize(("dimensions", "r"), [(3, 0.1), (3, 1.0), (3, 2.0), (2, 3.0)])
def test_little_memory_beyond_a_tree_and_the_result(dimensions, r, rng):
    count, tree_bytes = 200_000, 34  # for each atom
    cell = TILTED[:dimensions, :dimensions] * count ** (1 / dimensions)
    points = rng.uniform(-0.5, 0.5, (count, dimensions)) @ cell
    neighbor_list(points[:5000], r, cell, workers=1)  # compiling takes memory too
    tracemalloc.start()
    found = neighbor_list(points, r, cell, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - sum(column.nbytes for column in found[:4]) < (tree_bytes + 32) * count


@pytest.mark.parametrize("count", [0, 1])
def test_no_pairs(count):
    found = neighbor_list(np.zeros((count, 3)), 0.5, TILTED, vectors=True)
    assert [column.shape for column in found] == [(0,), (0,), (0,), (0, 3), (0, 3)]


def test_without_periods_any_cutoff_will_do(rng):
    found = neighbor_list(rng.random((9, 3)), math.inf, np.zeros((3, 3)), periodic=False)
    assert len(found.i) == 36


@pytest.mark.parametrize(
    ("changed", "error", "words"),
    [
        ({"cell": np.zeros((3, 3))}, ValueError, "cell is singular"),
        ({"cell": [[1, 2, 3], [0.1, 0.5, 0.7], [1.1, 2.5, 3.7]]}, ValueError, "cell is singular"),
        ({"cell": np.ones((3, 3)), "periodic": [1, 1, 0]}, ValueError, "cell is singular"),
        ({"cell": np.diag([1, 1, math.nan])}, ValueError, "cell: row 2"),
        ({"cell": np.diag([1, 1, math.inf]), "periodic": False}, ValueError, "cell: row 2"),
        ({"cell": 1e-155 * TILTED}, ValueError, "cell is too small"),
        ({"points": np.eye(3) * 1e-170, "periodic": False}, ValueError, "too small to measure"),
        ({"cell": [1, 1, 1]}, ValueError, r"cell must have the shape \(3, 3\)"),
        ({"points": [[0, 0, 0], [0, math.nan, 0]]}, ValueError, "points: row 1 has a NaN"),
        ({"points": [[0, 0, 0], [0, 1e15, 0]]}, ValueError, "points: row 1 lies so many cells"),
        ({"points": np.zeros((2, 4))}, ValueError, "1 to 3 dimensions"),
        ({"r": -1}, ValueError, "r must not be negative"),
        ({"periodic": [True, False]}, ValueError, "periodic must be one boolean or 3"),
        ({"periodic": [10, 10, 10]}, TypeError, "periodic must hold booleans"),
        ({"periodic": "yes"}, TypeError, "periodic must hold booleans"),
        ({"r": 1e6}, MemoryError, "lower r"),
        ({"r": math.inf}, MemoryError, "lower r"),
        ({"points": np.zeros((10**5, 3)), "r": 3}, MemoryError, "lower r"),
        ({"points": np.zeros((10**6, 3)), "periodic": False}, MemoryError, "lower r"),
    ],
)
def test_bad_arguments(changed, error, words):
    with pytest.raises(error, match=words):
        neighbor_list(**{"points": np.zeros((2, 3)), "r": 1, "cell": TILTED, **changed})
