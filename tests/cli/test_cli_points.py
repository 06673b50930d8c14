"""`cluster`, `shape` and `thin` give the library's answers, in the rows of the file."""

from pathlib import Path

import laspy
import numpy as np
import pyarrow.parquet as pq
import pyproj
import pytest
from terminal import write, write_points

import nearwood
from nearwood.cli import pipeline

GAPS = [0, *range(36, 76), 149]
FEATURES = ["linearity", "planarity", "sphericity", "curvature"]


@pytest.fixture
def tree(cli, rng, small_pieces):
    points = rng.random((150, 3))
    built = nearwood.KDTree(points)
    built.remove(GAPS)
    points[GAPS, 1] = np.nan
    write_points("data.csv", np.column_stack([np.arange(150), points]), "id,x,y,z")
    return built


def columns(name, *names):
    table = pq.read_table(name)
    return np.column_stack([table[own].cast("float64").to_numpy() for own in names])


def write_scan(name, points, crs, scale):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = np.array(scale), points[0].round()
    header.add_crs(pyproj.CRS(crs))
    scan = laspy.LasData(header)
    scan.x, scan.y, scan.z = points.T
    scan.intensity = np.arange(len(points))
    scan.write(name)
    return laspy.read(name)


def test_cluster(cli, tree):
    found, labels = (
        cli.rows("cluster data.csv --radius 0.16 --min-points 3"),
        tree.clusters(0.16, 3),
    )
    assert list(found[0]) == ["id", "x", "y", "z", "cluster"]
    expected = dict(zip(tree.indices, map(str, labels), strict=True))
    assert [row["cluster"] for row in found] == [expected.get(row, "") for row in range(150)]
    assert f"{labels.max() + 1} clusters, and {(labels < 0).sum()} points in none" in cli.remarks


def test_a_second_run_keeps_the_first_result(cli):
    write("t.csv", "name,lat,lon\na,0,179.999\nb,0,-179.999\nc,0,179\n")
    cli.run("cluster t.csv --radius 1km -o once.csv")
    found = cli.rows("cluster once.csv --radius 200km")
    assert [row["old_cluster"] + row["cluster"] for row in found] == ["00", "00", "10"]


@pytest.mark.parametrize("options", ["", "--columns x", "--columns x,y --metric geographic"])
def test_cluster_draws(cli, tree, options):
    cli.run(f"cluster data.csv --radius 0.16 --min-points 3 --plot a.svg {options}")
    summary = cli.remarks.splitlines()[-1].removeprefix("data.csv: ")
    assert summary in Path("a.svg").read_text() and "<image" in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("-k 8", {"k": 8}),
        ("--radius 0.2 --toward -1,0,0", {"r": 0.2, "toward": (-1, 0, 0)}),
        ("-k 5 --radius 0.3 --columns z,x,y", {"k": 5, "r": 0.3}),
    ],
)
def test_shape(cli, tree, line, options):
    cli.run(f"shape data.csv {line} -o out.parquet")
    found = columns("out.parquet", "nx", "ny", "nz", *FEATURES, "neighbors")
    shape = tree.local_shape(**options)
    expected = [shape.normals, *(getattr(shape, name) for name in FEATURES), shape.counts]
    np.testing.assert_allclose(found[tree.indices], np.column_stack(expected), atol=1e-9)
    assert np.isnan(found[GAPS]).all()
    assert ("no shape for" in cli.remarks) == (shape.counts < 3).any()


def test_normals_of_a_scan_in_degrees_are_east_north_and_up(cli):
    east, north = np.mgrid[:5, :5].reshape(2, -1) * 10.0
    local = pyproj.Proj(proj="aeqd", lat_0=48, lon_0=11, ellps="WGS84")
    points = np.column_stack([*local(east, north, inverse=True), 0.75 * east])
    write_scan("slope.las", points, 4326, [1e-9, 1e-9, 1e-4])
    cli.run("shape slope.las --radius 25m -o out.parquet")
    np.testing.assert_allclose(
        columns("out.parquet", "nx", "ny", "nz"), [[-0.6, 0, 0.8]] * 25, atol=1e-4
    )


def test_thin(cli, tree):
    def kept(option):
        return [int(row["id"]) for row in cli.rows(f"thin data.csv {option}")]

    assert kept("--spacing 0.3") == tree.thin(0.3).tolist()
    assert kept("--count 9") == sorted(tree.farthest(9))
    assert kept("--count 1000") == tree.indices.tolist() and "kept 108 of 108" in cli.remarks


@pytest.mark.parametrize("line", ["cluster {} --radius 0.2", "shape {} -k 5", "thin {} --count 9"])
def test_a_saved_tree_gives_its_points_with_their_row_numbers(cli, tree, line):
    cli.run("build data.csv -o data.tree")
    for name in ("csv", "tree"):
        cli.run(f"{line.format(f'data.{name}')} -o {name}.parquet")
    names = pq.read_schema("csv.parquet").names[1:]
    expected = columns("csv.parquet", "id", *names)
    found = columns("tree.parquet", "index", *names)
    np.testing.assert_array_equal(found, expected[~np.isnan(expected[:, 2])])
    assert "own file" in cli.refusal(f"{line.format('data.tree')} -o out.las")


def test_from_scan_to_scan(cli, rng, small_pieces):
    scan = write_scan("a.laz", 1e6 + 100 * rng.random((120, 3)), 2992, [0.01] * 3)  # in feet
    tree = nearwood.KDTree(scan.xyz)
    cli.run("cluster a.laz --radius 5m -o b.laz")
    cli.run("shape b.laz -k 6 -o c.las")
    cli.run("thin c.las --spacing 30 -o d.laz")
    found, kept = laspy.read("d.laz"), tree.thin(30)
    for name in scan.points.array.dtype.names:
        np.testing.assert_array_equal(found.points.array[name], scan.points.array[name][kept])
    assert found.header.parse_crs().to_epsg() == 2992 and found.cluster.dtype == np.int32
    np.testing.assert_array_equal(found.cluster, tree.clusters(5 / 0.3048)[kept])
    np.testing.assert_allclose(found.nz, tree.local_shape(6).normals[kept, 2])
    cli.run("shape a.laz -k 6 -o e.ply")
    assert b"property double nx\nproperty double ny\n" in Path("e.ply").read_bytes()


@pytest.mark.parametrize("text", ["x,y\n0,0\n", "x,y\n0,0\n5,5\n1,1\n"])
def test_a_file_that_changes_between_its_readings_is_refused(cli, monkeypatch, text):
    each = pipeline.Pipeline.each
    monkeypatch.setattr(pipeline.Pipeline, "each", lambda *all: write("t.csv", text) or each(*all))
    write("t.csv", "x,y\n0,0\n5,5\n")
    assert "t.csv changed" in cli.refusal("cluster t.csv --radius 1 -o out.csv")
    assert not Path("out.csv").exists()
