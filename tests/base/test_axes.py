"""Angles are known by their columns' names, and are never taken for lengths unasked."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearwood
from nearwood import KDTree, spatial

GEOGRAPHIC = [
    "lat lon",
    "latitudes longitudes",
    "lat_x lon_x",
    "lat_y lng_y",
    "LAT1 LONG1",
    "decimalLatitude decimalLongitude",
    "decimallatitude decimallongitude",
    "GPSLat GPSLon",
    "INTPTLAT INTPTLON",
    "reclat reclong",
    "lat_dec lon_dec",
    "Breitengrad Längengrad",
]
SKY = [
    "ra dec",
    "RA DEC",
    "RAJ2000 DEJ2000",
    "_RAJ2000 _DEJ2000",
    "RA_ICRS DE_ICRS",
    "RAdeg DEdeg",
    "raMean decMean",
    "coord_ra coord_dec",
    "ALPHA_J2000 DELTA_J2000",
    "right_ascension declination",
    "ra decl",
    "GLON GLAT",
]
OTHER = [
    "latency longevity",
    "x y",
    "flat long",
    "platitude longitudinal",
    "lat depth",
    "nov dec",
    "pmra pmdec",
    "ra_error dec_error",
    "e_RAJ2000 ratio",
    "alpha delta",
    "Länge Breite",
]


def frame(names):
    return pd.DataFrame([[10.0, 20.0]], columns=names)


@pytest.mark.parametrize(
    ("metric", "names"),
    [("geographic", names) for names in GEOGRAPHIC] + [("sky", names) for names in SKY],
)
def test_angles_need_a_metric_and_its_order(metric, names):
    straight, swapped = frame(names.split()), frame(names.split()[::-1])
    for points in (straight, swapped, straight.assign(height=0.0)):
        with pytest.raises(ValueError, match=f'metric="{metric}".*metric="euclidean"'):
            KDTree(points)
    assert KDTree(straight, metric=metric).nearest(straight) == (0, 0)
    assert KDTree(swapped, metric="euclidean").nearest((13, 24)) == (5, 0)
    assert spatial.KDTree(straight).query((13, 24)) == (5, 0)
    with pytest.raises(ValueError, match=f"{metric} points are"):
        KDTree(swapped, metric=metric)


@pytest.mark.parametrize("names", OTHER)
def test_other_names_are_lengths(names):
    assert KDTree(frame(names.split())).metric.name == "euclidean"


def test_the_wrong_sphere_names_the_right_one():
    with pytest.raises(ValueError, match='metric="sky"'):
        KDTree(frame(["ra", "dec"]), metric="geographic")
    with pytest.raises(ValueError, match='metric="geographic"'):
        KDTree(frame(["lat", "lon"]), metric="sky")


@pytest.mark.parametrize("names", [["x", "y"], ["Länge", "Breite"], ["point_x", "point_y"]])
def test_vague_names_still_tell_the_order(names):
    assert len(KDTree(frame(names[::-1]), metric="geographic")) == 1
    with pytest.raises(ValueError, match="geographic points are"):
        KDTree(frame(names), metric="geographic")


def test_angles_that_come_later_need_a_metric_too(tmp_path):
    places = pl.DataFrame({"lat": [10.0], "lon": [20.0]})
    KDTree(np.empty((0, 2))).save(tmp_path / "tree")
    tree = nearwood.load(tmp_path / "tree")
    for call in (tree.insert, tree.query):
        with pytest.raises(ValueError, match='metric="geographic"'):
            call(places)
    tree.metric = "euclidean"
    assert tree.insert(places).tolist() == [0]


def test_the_sky_is_measured_in_degrees(rng):
    from astropy.coordinates import SkyCoord

    a, b = rng.uniform([-360, -90], [720, 90], (2, 200, 2))
    tree = KDTree([(40, 53)], metric="sky")
    expected = SkyCoord(*a.T, unit="deg").separation(SkyCoord(*b.T, unit="deg")).deg
    np.testing.assert_allclose(tree.metric(a, b), expected, rtol=0, atol=1e-12)
    assert tree.nearest((40, 53 + 1 / 3600)).distances == pytest.approx(1 / 3600, rel=1e-9)
    assert tree.metric((0, 0), (180, 0)) == 180
    with pytest.raises(ValueError, match="row 0 has a declination beyond ±90"):
        tree.query((53, 140))
