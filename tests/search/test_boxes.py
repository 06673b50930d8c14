"""Boxes that wrap round hold exactly the points that arithmetic in fractions says they do."""

import math
from fractions import Fraction

import numpy as np
import oracle
import pytest

from nearwood import KDTree


def is_between(point, low, high, start, period):
    point, start, period = Fraction(float(point)), Fraction(start), Fraction(period)
    low, high = (
        Fraction(side) if math.isfinite(side) else start + period * (side > 0)
        for side in (float(low), float(high))
    )
    return (point - low) % period <= (high - low if low <= high else (high - low) % period)


def awkward(start, period, rng):
    """Places on the seam, half way and elsewhere; their images; and the floats next to those."""
    places = start + period * np.array([0, 0.5, 1e-20, *rng.random(2) ** 3])
    images = (places[:, None] + period * np.array([-3, -1, 0, 1])).ravel()
    images = np.append(images, start - period * np.array([1e-20, 0.1 * rng.random()]))
    return np.concatenate([images, np.nextafter(images, np.inf), np.nextafter(images, -np.inf)])


def assert_exact(options, axis, start, period, rng, keep=lambda places: places):
    places = awkward(start, period, rng)
    low, high = rng.choice(places, (2, 120))
    high[:20], high[20:30], high[30:40] = low[:20] + period, low[20:30], low[30:40] - 1e-15
    low[40:50], high[40:50] = -np.inf, np.abs(high[40:50] - start) + start
    low[50:60], high[50:60] = np.minimum(low[50:60], start + period), np.inf
    low[60], high[60] = -np.inf, np.inf

    def rows(angles):
        return np.insert(np.zeros((len(angles), 1), angles.dtype), axis, angles, axis=1)

    stored = keep(places)
    tree = KDTree(rows(stored[:-3]), **options)
    tree.insert(rows(stored[-3:]))
    tree.remove(1)
    is_inside = [
        [is_between(point, *box, start, period) for point in stored[tree.indices]]
        for box in zip(low, high, strict=True)
    ]
    oracle.assert_matches(tree.query_box(rows(low), rows(high)), np.array(is_inside), tree.indices)


@pytest.mark.parametrize(
    "keep",
    [
        lambda places: places,
        lambda places: places[places >= 0],
        lambda places: places.astype(np.float32),
    ],
    ids=["anywhere", "not negative", "float32"],
)
def test_periodic_boxes(keep, rng):
    for period in [31.7, 0.1, 1.0, *rng.uniform(0.01, 1000, 5)]:
        assert_exact({"period": [period, np.inf]}, 0, 0.0, period, rng, keep)


@pytest.mark.parametrize(("metric", "axis", "start"), [("geographic", 1, -180.0), ("sky", 0, 0.0)])
def test_boxes_on_a_sphere(metric, axis, start, rng):
    for _ in range(5):
        assert_exact({"metric": metric}, axis, start, 360.0, rng)


def test_a_box_one_period_wide_holds_everything(rng):
    for period in [31.7, *rng.uniform(31, 40, 100)]:
        tree = KDTree(np.arange(31.0)[:, None], period=period)
        assert len(tree.query_box([8.2 - period / 2], [8.2 + period / 2]).indices) == 31


@pytest.mark.parametrize("box", [(0, 180), (0, np.inf), (-np.inf, 0), (180, np.inf), (-180, -180)])
def test_the_seam_is_at_both_ends(box):
    tree = KDTree([(0, 180), (0, -180)], metric="geographic")
    assert sorted(tree.query_box((0, box[0]), (0, box[1])).indices) == [0, 1]
