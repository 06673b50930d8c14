"""LAS by its specification, and results as scans and workbooks."""

import zipfile
from pathlib import Path

import laspy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
from python_calamine import load_workbook
from terminal import write, write_las, write_points

from nearwood.cli import output, tables
from nearwood.cli.options import Dialect
from nearwood.cli.output import workbook
from nearwood.cli.tables import table

FOOT = 1200 / 3937
UTM = np.array([500_000.0, 5_400_000, 0])
FOUR = np.array([[0.0, 0, 0], [1, 0, 0], [5, 0, 0], [7, 0, 0]])


def distances(cli, line):
    return cli.numbers(f"query {line} -k 1")[:, 3]


@pytest.mark.parametrize("point_format", [3, 6])
def test_a_scan_in_degrees_is_measured_in_metres(cli, point_format):
    points = np.array([[10, 60, 0], [10.0001, 60, 0], [10, 60, 3]])
    write_las("a.las", points, "EPSG:4326", [1e-7, 1e-7, 0.01], point_format=point_format)
    across = pyproj.Geod(ellps="WGS84").inv(10, 60, 10.0001, 60)[2]
    assert distances(cli, "a.las") == pytest.approx([3, across, 3], abs=1e-4)
    assert "converted to metres (WGS 84)" in cli.remarks
    assert distances(cli, "a.las --columns x,y")[1] == pytest.approx(across, rel=0.01)
    cli.run("build a.las -o a.tree")
    write("me.csv", "lat,lon,z\n60,10,5\n")
    assert distances(cli, "a.tree me.csv") == pytest.approx([2])
    assert distances(cli, "a.las --crs none") == pytest.approx([1e-4, 1e-4, 3])
    write_points("flat.csv", points)
    assert "degrees" in cli.refusal("query flat.csv a.las -k 1")
    write_las("wrong.las", FOUR + UTM, "EPSG:4326")
    assert "no latitude" in cli.refusal("query wrong.las -k 1")


@pytest.mark.parametrize(
    ("crs", "across", "up"),
    [
        ("EPSG:2263", 1, 1),
        ("EPSG:2263+5703", FOOT, 1),
        ("EPSG:26918+6360", 1, FOOT),
        ({1024: 1, 3072: 26918, 4099: 9002}, 1, 0.3048),
        ({1024: 1, 3072: 26918, 4096: 6360}, 1, FOOT),
        ({1024: 1, 2048: 4269, 3072: 32767, 3076: 9003, 4099: 9001}, FOOT, 1),
        ({1024: 1, 2048: 4269, 3072: 32767}, 1, 1),
    ],
)
def test_mixed_units_become_metres(cli, crs, across, up):
    points = np.array([[0.0, 0, 0], [10, 0, 0], [1000, 0, 0], [1000, 0, 10]])
    write_las("a.las", points + UTM, crs, point_format=3 if isinstance(crs, dict) else 6)
    expected = [10 * across] * 2 + [10 * up] * 2
    assert distances(cli, "a.las") == pytest.approx(expected)
    cli.run("query a.las -k 1 -o a.ply")
    assert max(map(len, Path("a.ply").read_bytes().partition(b"end_header")[0].splitlines())) < 256
    if not isinstance(crs, dict):
        assert distances(cli, "a.ply") == pytest.approx(expected)


def test_queries_are_converted_to_the_data_s_system(cli):
    points = 100 * FOUR + UTM
    write_las("a.las", points, "EPSG:32632")
    for name, code, scale in (("b.las", 32633, 1e-4), ("c.las", 4326, 1e-8)):
        moved = pyproj.Transformer.from_crs(32632, code, always_xy=True).transform(*points.T)
        write_las(name, np.column_stack(moved), f"EPSG:{code}", scale)
        for files in (f"a.las {name}", f"{name} a.las"):
            found = cli.numbers(f"query {files} -k 1")
            assert found[:, 2].tolist() == [0, 1, 2, 3] and found[:, 3].max() < 0.01
            assert "converted from" in cli.remarks
    write_points("places.csv", np.column_stack(moved[:2]), "lon,lat")
    for files in ("a.las places.csv --columns x,y", "places.csv a.las"):
        assert distances(cli, files).max() < 0.01
    write_las("own.las", points, {1024: 1, 3072: 32767, 3076: 9001})
    assert "no conversion" in cli.refusal("query a.las own.las -k 1")
    write_las("a.las", points, "EPSG:32632+5703", point_format=6)
    write_las("b.las", points, "EPSG:32632+3855", point_format=6)
    assert "heights" in cli.refusal("query a.las b.las -k 1")


def test_points_that_the_file_disowns(cli):
    extra = laspy.ExtraBytesParams("h", "i2", scales=[0.5], offsets=[0], no_data=[-9999])
    write_las("a.las", FOUR, extras=[extra], withheld=[0, 1, 0, 0], h=np.array([0, 0, -4999.5, 0]))
    assert cli.numbers("query a.las -k 1")[:, [0, 2]].tolist() == [[0, 2], [2, 3], [3, 2]]
    assert "left out 1 row with the withheld flag" in cli.remarks
    found = cli.rows("query a.las a.las -k 1 --columns x,h --keep-query h")
    assert [(row["index"], row["h"]) for row in found] == [
        ("0", "0"),
        ("", "0"),
        ("", ""),
        ("3", "0"),
    ]
    write_las("a.las", FOUR)
    empty = laspy.read("a.las")
    empty.points = empty.points[:0]
    empty.write("a.las")
    assert "no rows" in cli.refusal("query a.las -k 1")


@pytest.fixture
def scan(cli, rng, monkeypatch):
    """A file of several pieces, with random bits in every field but the coordinates."""
    monkeypatch.setattr(table, "_PIECE_CELLS", 4 * 37)
    extras = [
        laspy.ExtraBytesParams("h", "i2", "height", scales=[0.5], offsets=[1], no_data=[-9999]),
        laspy.ExtraBytesParams("normal", "3u1"),
    ]
    write_las("a.laz", rng.random((100, 3)) * 50 + UTM, "EPSG:25832", 0.001, extras, 8)
    made = laspy.read("a.laz")
    made.points.array.view(np.uint8).reshape(100, -1)[:, 12:] = rng.integers(64, size=(100, 31))
    made.points.array["h"][5] = -9999
    made.header.vlrs.append(laspy.VLR("survey", 1, record_data=b"flight 7"))
    made.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 2, record_data=b"notes")])
    made.write("a.laz")
    return laspy.read("a.laz")


def copy_rows(source, target, added, kept=None):
    opened = tables.open_table(Path(source), Dialect())
    coordinates = [opened.header.find(name) for name in "xyz"]
    new = [pa.array(cells) for cells in added.values()]
    fields = [
        pa.field(name, own.type, own.null_count > 0) for name, own in zip(added, new, strict=True)
    ]
    with output.extended(Path(target), opened, coordinates, fields, "old_") as (carried, put):
        pieces = [piece.extras for piece in opened.pieces(coordinates, carried)]
        old = [pa.concat_arrays(parts) for parts in zip(*pieces, strict=True)]
        rows = pa.table(
            [own if kept is None else own.take(kept) for own in old] + new, [""] * len(old + new)
        )
        for batch in rows.to_batches(37):
            put(batch.columns)


@pytest.mark.parametrize("name", ["out.las", "out.laz"])
@pytest.mark.parametrize("kept", [None, np.array([0, 5, 36, 37, 99])])
def test_from_scan_to_scan_everything_is_kept(scan, name, kept):
    rows = np.arange(100) if kept is None else kept
    added = {"cluster": np.ma.masked_equal(rows.astype("i4"), 5), "nx": rows / 2, "h": rows}
    copy_rows("a.laz", name, added, kept)
    found = laspy.read(name)
    for field in scan.points.array.dtype.names:
        new = found.points.array["old_h" if field == "h" else field]
        np.testing.assert_array_equal(new, scan.points.array[field][rows])
    assert found.header.parse_crs() == scan.header.parse_crs() == pyproj.CRS(25832)
    assert [*found.header.scales, *found.header.offsets] == [0.001] * 3 + [*scan.header.offsets]
    assert found.header.maxs[0] == scan.x[rows].max() and found.header.point_count == len(rows)
    own = [record for record in [*found.vlrs, *found.evlrs] if record.user_id == "survey"]
    assert [record.record_data for record in own] == [b"flight 7", b"notes"]
    copy_rows(name, "out.parquet", {})
    again = pq.read_table("out.parquet").to_pydict()
    assert {name: again[name] for name in added} == {
        name: own.tolist() for name, own in added.items()
    }
    assert again["old_h"] == [None if row == 5 else scan.h[row] for row in rows.tolist()]


def test_through_ply_and_back(scan):
    copy_rows("a.laz", "b.ply", {"cluster": np.arange(100, dtype="i4")})
    assert b"property int cluster\n" in Path("b.ply").read_bytes()
    copy_rows("b.ply", "c.ply", {}, np.arange(1, 100))
    copy_rows("c.ply", "d.las", {})
    found = laspy.read("d.las")
    np.testing.assert_allclose(found.xyz, scan.xyz[1:], atol=1e-7, rtol=0)
    for field in ("intensity", "classification", "gps_time", "red", "nir", "return_number"):
        np.testing.assert_array_equal(found[field], scan[field][1:])
    assert found.cluster.tolist() == list(range(1, 100)) and np.isnan(found.h[4])
    assert found.header.parse_crs().to_epsg() == 25832


def test_commands_write_scans(cli, scan):
    lines = cli.rows("query a.laz -k 2 --keep intensity")
    cli.run("query a.laz -k 2 --keep intensity -o near.las")
    found = laspy.read("near.las")
    found = found[np.array(found.withheld) == 0]
    assert found["distance"].tolist() == [float(line["distance"]) for line in lines]
    assert found["match_intensity"].tolist() == [int(line["intensity"]) for line in lines]
    np.testing.assert_array_equal(found.X, scan.X[found["query"]])
    write("t.csv", "name,lat,lon,n,kind\na,48.1,11.5,1.5,7\nb,,,2,7\nc,48.2,11.6,,8\n")
    cli.run("classify t.csv t.csv --label kind -k 1 -o t.las")
    assert "left out name" in cli.remarks
    found = laspy.read("t.las")
    assert list(found.withheld) == [0, 1, 0] and found.header.parse_crs().to_epsg() == 4326
    np.testing.assert_allclose(found.xyz[::2], [[11.5, 48.1, 0], [11.6, 48.2, 0]], atol=1e-9)
    np.testing.assert_equal([found.n, found.predicted], [[1.5, 2, np.nan], [7, np.nan, 8]])
    assert "only numbers" in cli.refusal("classify t.csv t.csv --label name -o u.ply")
    assert not Path("u.ply").exists()


def sheet_of(name):
    return load_workbook(name).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_cells_of_a_workbook_stay_text(cli):
    names = ["=1+1", "{=A1}", "007", "mailto:a@b.example", "<r><t>a</t></r>", "_x0041_"]
    ids = [2**53 + 1, *range(5)]
    pq.write_table(pa.table({"x": range(6), "y": [0.5] * 6, "=n": names, "id": ids}), "t.parquet")
    cli.run("query t.parquet -k 1 --keep-query =n,id -o out.xlsx")
    header, *rows = sheet_of("out.xlsx")
    assert header[3:] == ["distance", "=n", "id"] and [row[4] for row in rows] == names
    assert rows[0] == [0, 1, 1, 1, "=1+1", str(2**53 + 1)]
    content = zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in content and b"hyperlink" not in content
    write("t.csv", "x;y;id\n1,5;2;007\n")
    cli.run("classify t.csv t.csv --label id -o out.xlsx")
    assert sheet_of("out.xlsx")[1] == [1.5, 2, "007", "007"]


@pytest.mark.parametrize("search", ["-k 2", "t.csv -k 2", "--radius 9"])
def test_too_many_rows_for_a_workbook(cli, monkeypatch, search):
    write_points("t.csv", FOUR)
    monkeypatch.setattr(workbook, "_MOST_ROWS", 8)
    cli.run("query t.csv -k 2 -o fits.xlsx")
    monkeypatch.setattr(workbook, "_MOST_ROWS", 7)
    monkeypatch.delattr(workbook, "_Sheet" if "radius" in search else "writer")
    assert "a sheet holds 7" in cli.refusal(f"query t.csv {search} -o out.xlsx")
    assert not Path("out.xlsx").exists()
