"""Files of every kind give the answer of the same points in CSV, and damaged ones one line."""

import json
import struct
import zipfile
from pathlib import Path

import lzf
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
import xlsxwriter
from terminal import write, write_las, write_points

from nearwood._base import memory

FOUR = np.array([[0.0, 0, 0], [1, 0, 0], [5, 0, 0], [7, 0, 0]])


@pytest.fixture
def points(cli, rng):
    """Coordinates that every format holds exactly, also in clean.csv."""
    points = rng.integers(-4000, 4000, (50, 3)) / 4
    write_points("clean.csv", points)
    return points


def write_ply(name, points, form):
    lines = ["ply", f"format {form} 1.0", f"element vertex {len(points)}"]
    lines += [f"property float {axis}" for axis in ("x", "y", "z", "classification")]
    cells = np.column_stack([points, np.where(points[:, 2] > 0, 6, 2)])
    with open(name, "wb") as file:
        file.write("\n".join([*lines, "end_header\n"]).encode())
        np.savetxt(file, cells) if form == "ascii" else file.write(cells.astype(">f4").tobytes())


def write_pcd(name, points, form):
    """With padding and a histogram between the coordinates, as PCL's own types have them."""
    records = np.zeros(len(points), [("x", "f4"), ("h", "u2", 3), ("y", "f8"), ("z", "f4")])
    records["x"], records["y"], records["z"] = points.T
    records["h"] = np.arange(3 * len(points)).reshape(-1, 3)
    padding = ("_", 1, "U", 2) if form == "binary" else ("",) * 4
    header = "# .PCD v.7\nFIELDS x h y z {}\nSIZE 4 2 8 4 {}\nTYPE F U F F {}\nCOUNT 1 3 1 1 {}\n"
    header = header.format(*padding) + f"WIDTH {len(points)}\nHEIGHT 1\nDATA {form}\n"
    with open(name, "wb") as file:
        file.write(header.encode())
        if form == "ascii":
            np.savetxt(file, np.column_stack([records[own] for own in "xhyz"]), "%.10g")
        elif form == "binary":
            file.writelines(record.tobytes() + b"\0\0" for record in records)
        else:
            planes = b"".join(records[own].tobytes() for own in "xhyz")
            packed = lzf.compress(planes, 2 * len(planes))
            file.write(struct.pack("<II", len(packed), len(planes)) + packed)


def write_pts(name, points):
    with open(name, "w") as file:
        for scan in np.array_split(points, 2):
            file.write(f"{len(scan)}\n")
            np.savetxt(file, scan, "%g %g %g -1024 1 2 3")


def write_sheets(name, **sheets):
    with xlsxwriter.Workbook(name) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)


def write_geoparquet(name, shapes, columns=None, **facts):
    table = pa.table({**(columns or {}), "geometry": shapely.to_wkb(shapes)})
    facts = {"encoding": "WKB", "geometry_types": [], **facts}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": facts}}
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), name)


def as_records(points):
    return np.rec.fromarrays(points.T[::-1], names="z,y,x")


WRITERS = {
    "a.tsv": lambda name, p: np.savetxt(name, p, delimiter="\t", header="X\tY\tZ", comments=""),
    "a.csv.gz": lambda name, p: write_points(name, p),
    "A.XYZ": lambda name, p: np.savetxt(name, p, fmt="%12.2f", header="a comment"),
    "a.parquet": lambda name, p: pq.write_table(
        pa.table({"z": p[:, 2].astype("f4"), "x": p[:, 0].astype(str), "y": p[:, 1]}), name, 7
    ),
    "a.npy": lambda name, p: np.save(name, np.asfortranarray(p, ">f4")),
    "records.npy": lambda name, p: np.save(name, as_records(p)),
    "a.las": write_las,
    "a.laz": write_las,
    "text.ply": lambda name, p: write_ply(name, p, "ascii"),
    "binary.ply": lambda name, p: write_ply(name, p, "binary_big_endian"),
    "text.pcd": lambda name, p: write_pcd(name, p, "ascii"),
    "binary.pcd": lambda name, p: write_pcd(name, p, "binary"),
    "packed.pcd": lambda name, p: write_pcd(name, p, "binary_compressed"),
    "a.pts": write_pts,
    "a.xlsx": lambda name, p: write_sheets(name, A=[["Survey"], [], [*"xyz"], *p.tolist()]),
    "wkb.parquet": lambda name, p: write_geoparquet(name, shapely.points(p), crs=None),
    "wkt.tsv": lambda name, p: write(name, "\n".join(["WKT", *shapely.to_wkt(shapely.points(p))])),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_as_data_and_as_queries(cli, points, name):
    WRITERS[name](name, points)
    expected = cli.run("query clean.csv clean.csv -k 3")
    for files in (f"{name} clean.csv", f"clean.csv {name}", f"{name} {name}"):
        assert cli.run(f"query {files} -k 3") == expected


@pytest.mark.parametrize("name", ["a.laz", "text.ply", "binary.ply"])
def test_point_properties_serve_as_labels(cli, points, name):
    WRITERS[name](name, points)
    found = cli.rows(f"classify {name} clean.csv --label Classification -k 1")
    assert [row["predicted"] for row in found] == ["6" if z > 0 else "2" for z in points[:, 2]]


@pytest.mark.parametrize("name", [name for name in WRITERS if name[-3:] not in ("tsv", "XYZ")])
@pytest.mark.parametrize("lost", [34, 100, 300])  # 34 bytes are a LAS point, and 100 a PLY line
def test_a_file_that_is_cut_short_is_refused(cli, points, name, lost):
    WRITERS[name](name, points)
    Path(name).write_bytes(Path(name).read_bytes()[: -lost - 16])
    assert name in cli.refusal(f"query {name} -k 1")


def test_whole_records_missing(cli, points):
    write_las("a.las", points)
    Path("a.las").write_bytes(Path("a.las").read_bytes()[:-34])
    write_ply("a.ply", points, "ascii")
    write("a.ply", "".join(Path("a.ply").read_text().splitlines(keepends=True)[:-1]))
    for name in ("a.las", "a.ply"):
        assert "cut short" in cli.refusal(f"query {name} -k 1")


def test_parquet_types(cli):
    columns = {"x": [0, 3], "y": [0, 4], "big": [2**53 + 1, 0], "tags": [["1"], None]}
    columns["kind"] = pa.array(["=a", "b"]).dictionary_encode()
    pq.write_table(pa.table(columns), "t.parquet")
    found = cli.rows("classify t.parquet t.parquet --label kind -k 1")[0]
    assert list(found.values()) == ["0", "0", str(2**53 + 1), '["1"]', "'=a", "'=a"]
    assert "exactly" in cli.refusal("query t.parquet -k 1 --columns x,big")
    assert "not numbers" in cli.refusal("query t.parquet -k 1 --columns x,tags")


def test_npy_never_unpickles(cli):
    np.save("objects.npy", np.array([[1, {}]], object))
    assert "objects" in cli.refusal("query objects.npy -k 1")


def nearest(cli, line):
    return [int(row["index"]) for row in cli.rows(f"query {line} -k 1")]


VERTICES = "element vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
FACES = "element face 2\nproperty list uchar int vertex_indices\n"
BYTES, LINES = FOUR.astype("<f4").tobytes(), b"0 0 0\n1 0 0\n5 0 0\n7 0 0\n"
POLYGONS = struct.pack("<B3iB4i", 3, 0, 1, 2, 4, 0, 1, 2, 3)
WITH_LISTS = VERTICES.replace("property float y", "property list uchar short n\nproperty float y")


@pytest.mark.parametrize(
    ("elements", "body"),
    [
        (VERTICES + "element face 0\nelement camera 1\nproperty float f\n", BYTES + bytes(4)),
        (VERTICES + FACES, BYTES + POLYGONS),
        (FACES + "element e 1\nproperty int16 f\n" + VERTICES, POLYGONS + bytes(2) + BYTES),
        (VERTICES, b"\n" + LINES.replace(b"\n", b" \r\n")),
        (FACES + VERTICES + FACES, b"3 0 1 2\n4 0 1 2 3\n" + LINES + b"3 0"),
        (VERTICES.replace("property float z\n", ""), FOUR[:, :2].astype("<f4").tobytes()),
        (WITH_LISTS, b"0 0 0 0\n1 2 9 9 0 0\n5 1 9 0 0\n7 0 0 0\n"),
        (WITH_LISTS, b"".join(struct.pack("<fBhff", x, 1, 9, 0, 0) for x in FOUR[:, 0])),
    ],
    ids=range(8),
)
def test_only_the_vertices_of_a_ply_file_matter(cli, elements, body):
    form = "binary_little_endian" if b"\0" in body else "ascii"
    Path("a.ply").write_bytes(f"ply\nformat {form} 1.0\n{elements}end_header\n".encode() + body)
    assert nearest(cli, "a.ply") == [1, 0, 3, 2]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.ply", f"ply\nformat ascii 1.0\n{VERTICES}end_header"),
        ("a.pcd", "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 4\nDATA ascii"),
    ],
)
def test_text_clouds_keep_the_digits_that_are_written(cli, name, header):
    write(name, header + "".join(f"\n0 540000{y} 0" for y in ("0.0", "0.2", "0.3", "9")))
    assert nearest(cli, name) == [1, 2, 1, 2]


def test_fields_of_pcd_and_pts(cli, points):
    write_pcd("a.pcd", points, "binary_compressed")
    assert cli.rows("query a.pcd -k 1 --keep-query h")[1]["h"] == "[3, 4, 5]"
    write(
        "b.pcd", "FIELDS x y rgb\nPOINTS 3\nDATA ascii\n0 0 4278256131\nnan nan 0\n1 1 9.2557e-41"
    )
    found = cli.rows("query b.pcd -k 1 --keep red,green,blue")
    assert [list(row.values())[4:] for row in found] == [["1", "2", "3"]] * 2
    write_pts("a.pts", points)
    assert cli.rows("query a.pts -k 1 --keep intensity,blue")[0]["intensity"] == "-1024"


def patched(name, place, form, number):
    content = bytearray(Path(name).read_bytes())
    struct.pack_into(form, content, place, number)
    Path(name).write_bytes(content)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize(
    ("place", "form", "number"),
    [(247, "<Q", 10**12), (247, "<Q", 60_000), (100, "<I", 2**32 - 1), (243, "<I", 2**31)],
)
def test_a_las_header_is_not_believed(cli, points, name, place, form, number):
    write_las(name, points, point_format=6)
    patched(name, place, form, number)
    assert name in cli.refusal(f"query {name} -k 1")
    assert name in cli.refusal(f"query clean.csv {name} -k 1 -o out.las")
    assert not Path("out.las").exists()


def test_a_layer_larger_than_its_chunk(cli, points):
    write_las("a.laz", points, point_format=6)
    content = bytearray(Path("a.laz").read_bytes())
    [start] = struct.unpack_from("<I", content, 96)
    struct.pack_into("<I", content, start + 8 + 30 + 4, 2**32 - 1)
    Path("a.laz").write_bytes(content)
    assert "more bytes than it has" in cli.refusal("query a.laz -k 1")


def test_a_damaged_table_of_chunks(cli, points):
    write_las("a.laz", points)
    content = Path("a.laz").read_bytes()
    [place] = struct.unpack_from("<q", content, struct.unpack_from("<I", content, 96)[0])
    patched("a.laz", place + 4, "<I", 2**32 - 1)
    assert "more chunks" in cli.refusal("query a.laz -k 1")


@pytest.mark.parametrize(
    "name", ["text.ply", "binary.ply", "text.pcd", "binary.pcd", "packed.pcd", "a.pts"]
)
def test_a_header_that_claims_too_many_points(cli, points, name):
    WRITERS[name](name, points)
    count = b"25\n" if name == "a.pts" else b"50\n"
    Path(name).write_bytes(Path(name).read_bytes().replace(count, b"1000000000000\n", 1))
    assert "cut short" in cli.refusal(f"query {name} -k 1")


def test_workbooks(cli):
    shops = [["name", "x", "y", "open"], ["007", 0.1, 0, True], [], [12, 0.4, 4, False]]
    write_sheets("a.xlsx", Notes=[["Read me"], ["Year", 2020]], Shops=shops)
    [row, _] = cli.rows("query a.xlsx -k 1 --keep name,x,open")
    assert row["index"] == "1"
    assert list(row.values())[4:] == ["12", "0.4", "FALSE"] and '"Shops"' in cli.remarks
    write_sheets("a.xlsx", Shops=shops, People=[["x", "y"], [0, 5]])
    assert "(Shops, People); choose one with --sheet" in cli.refusal("query a.xlsx -k 1")
    assert nearest(cli, "a.xlsx a.xlsx --sheet shops --query-sheet 2") == [1]
    assert "only Shops, People" in cli.refusal("query a.xlsx -k 1 --sheet Towns")
    write("b.xlsx", "x,y\n1,2\n")
    assert "not a workbook" in cli.refusal("query b.xlsx -k 1")


def test_workbooks_of_hostile_size(cli):
    for cell, cause in (("XFD1048576", "far.xlsx"), ("BZ1048576", "stray cell")):
        with xlsxwriter.Workbook("far.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write("A1", 1)
            sheet.write(cell, 1)
        assert cause in cli.refusal("query far.xlsx -k 1")
    with zipfile.ZipFile("tight.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " ")
        archive.infolist()[0].file_size = 2**30 + 2**20
    assert "would unpack to 1,025 MiB" in cli.refusal("query tight.xlsx -k 1")


def test_text_is_read_only_while_its_tree_can_fit(cli, monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available", lambda: 1000)
    write("t.csv", "x,y\n" + "1,2\n" * 100)
    assert "rows of t.csv would take" in cli.refusal("query t.csv -k 1")


def test_text_of_hostile_shape(cli):
    write("deep.geojson", "[" * 10_000)
    assert "levels deep" in cli.refusal("query deep.geojson -k 1")
    write("wide.csv", "," * 70_000)
    assert "70,001 columns" in cli.refusal("query wide.csv -k 1")


def test_lists_as_coordinates(cli, points):
    lists = [*points.tolist(), None]
    pq.write_table(pa.table({"name": ["a"] * 51, "v": lists}), "a.parquet")
    write("a.csv", "name,v\n" + "".join(f'a,"{own or ""}"\n' for own in lists))
    expected = cli.run("query clean.csv -k 2")
    for name in ("a.parquet", "a.csv"):
        assert cli.refusal(f"query {name} -k 2").endswith("--columns v")
        assert cli.run(f"query {name} -k 2 --columns v") == expected
    found = cli.rows("query a.parquet a.csv -k 1 --columns all")
    assert [row["index"] for row in found] == [*map(str, range(50)), ""]
    pq.write_table(pa.table({"v": [[1, 2], [1, 2, 3], [1]]}), "a.parquet")
    assert "row 1 (from 0)" in cli.refusal("query a.parquet -k 1 --columns v")


def feature(place, kind="Point", **properties):
    shape = place and {"type": kind, "coordinates": place}
    return {"type": "Feature", "geometry": shape, "properties": properties}


def test_geometry_in_degrees(cli):
    places = [[2.35, 48.86], [-0.13, 51.51], [139.69, 35.69]]
    write("cities.csv", "lon,lat\n2.35,48.86\n-0.13,51.51\n139.69,35.69\n")
    write("wkt.csv", "n,geom\n" + "".join(f"0,SRID=4326;POINT({x} {y})\n" for x, y in places))
    features = [feature([*place, 35], x=1, y=2) for place in places]
    write("a.geojson", json.dumps({"features": features, "type": "FeatureCollection"}), "utf-8-sig")
    write("a.geojsonl", "\n".join(map(json.dumps, features)))
    write_geoparquet("a.parquet", shapely.points(places))
    expected = cli.run("query cities.csv cities.csv -k 2")
    names = ["cities.csv", "wkt.csv", "a.geojson", "a.geojsonl", "a.parquet"]
    for data in names:
        assert all(cli.run(f"query {data} {asked} -k 2") == expected for asked in names)
    write("flat.csv", "x,y\n1,2\n")
    assert "degrees" in cli.refusal("query flat.csv a.parquet -k 1")


def test_features_of_every_sort(cli):
    features = [feature([0, 0], n=1, o={"a": 1}), feature(None), feature([[1, 0]], "MultiPoint")]
    write("a.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    found = cli.rows("query a.geojson -k 1 --keep n,o,geometry")[1]
    assert [found[name] for name in ("query", "n", "o")] == ["2", "1", '{"a": 1}']
    assert found["geometry"] == "POINT (0 0)"
    write("a.geojson", json.dumps(feature([[0, 0], [1, 1]], "LineString", a=1, b=2)))
    assert "row 0 (from 0) has 'LineString'" in cli.refusal("query a.geojson -k 1")
    [row] = cli.rows("query a.geojson a.geojson -k 1 --columns a,b --keep geometry")
    assert row["geometry"] == "LINESTRING (0 0, 1 1)"
    write("a.csv", 'n,WKT\n1,POINT (0 0)\n2,POINT EMPTY\n3,"LINESTRING (0 0, 1 1)"\n')
    assert "row 2 (from 0) has 'LineString'" in cli.refusal("query a.csv -k 1")
    write("a.json", '[{"x": 1, "y": 2}]')
    assert "not GeoJSON" in cli.refusal("query a.json -k 1")


def test_geoparquet_stays_geoparquet(cli):
    shapes = shapely.points([[500_000, 5e6], [500_003, 5e6 + 4]])
    write_geoparquet(
        "a.parquet", shapes, {"wet": [True, False]}, crs=pyproj.CRS(25832).to_json_dict()
    )
    for line in ("classify a.parquet a.parquet --label wet", "query a.parquet --keep geometry"):
        cli.run(f"{line} -k 1 -o {line[0]}.parquet")
        geo = json.loads(pq.read_metadata(f"{line[0]}.parquet").metadata[b"geo"])
        assert geo["columns"][geo["primary_column"]]["crs"]["id"]["code"] == 25832
    assert pq.read_table("c.parquet")["predicted"].to_pylist() == [True, False]
    assert cli.numbers("query q.parquet -k 1")[:, 3].tolist() == [5, 5]


def test_a_folder_has_the_rows_of_an_arrow_dataset(cli, points):
    table = pa.table(list(points.T), names=[*"xyz"])
    names = ["a.parquet", "year=2020/part.2.parquet", "year=2020/part.10.parquet", "year=2021/0_0"]
    hidden = ["_tmp.parquet", "year=2020/._part.2.parquet", "_temporary/b.parquet"]
    for at, name in enumerate(names + hidden):
        Path("all", name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table.slice(13 * at % 52, 13), f"all/{name}")
    write("all/README.md", "Points")
    assert cli.run("query all all -k 2") == cli.run("query clean.csv clean.csv -k 2")
    years = [row["year"] for row in cli.rows("query all -k 1 --keep-query year")]
    assert years == [""] * 13 + ["2020"] * 26 + ["2021"] * 11
    assert "part of an input" in cli.refusal("query all -k 1 -o all/year=2020/out.parquet")


def test_bytes_and_triples_are_kept(cli):
    tags = pa.array([b"bb", b"\xff"], pa.binary_view())
    pq.write_table(pa.table({"x": [0, 3], "y": [0, 4], "tag": tags}), "t.parquet")
    assert [row["tag"] for row in cli.rows("query t.parquet -k 1 --keep tag")] == ["\\xff", "bb"]
    fields = [("x", "f8"), ("y", "f8"), ("rgb", "u1", 3)]
    np.save("t.npy", np.array([(0, 0, (1, 2, 3)), (3, 4, (4, 5, 6))], fields))
    cli.run("query t.npy -k 1 --keep rgb -o out.parquet")
    assert pq.read_table("out.parquet")["rgb"].to_pylist() == [[4, 5, 6], [1, 2, 3]]


def test_uneven_features_lose_nothing(cli):
    def feature(place, **properties):
        point = {"type": "Point", "coordinates": place}
        return {"type": "Feature", "id": "outer", "properties": properties, "geometry": point}

    features = [feature([11, 48], n=1.5)] * 300 + [feature([12, 49, 500], id="inner", n=2**60 + 1)]
    write("t.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    last = cli.rows("thin t.geojson --count 2")[-1]
    assert (last["feature_id"], last["id"], last["n"]) == ("outer", "inner", str(2**60 + 1))
    assert last["geometry"] == "POINT Z (12 49 500)"
