"""Files of every kind, and as people save them: the same answer, or a message that leads to it."""

import gzip
from pathlib import Path

import laspy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from terminal import Terminal, write, write_points

CLEAN = "x,y,name\n1.5,2.5,Café\n-3.25,4,NA\n1005,6,007\n2,2,b\n"
ROWS = CLEAN.partition("\n")[2]
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Terminal(capsys)


@pytest.fixture
def points(cli, rng):
    """Coordinates that every format holds exactly, also in clean.csv."""
    points = rng.integers(-4000, 4000, (50, 3)) / 4
    write_points("clean.csv", points)
    return points


def write_las(name, points):
    header = laspy.LasHeader(point_format=3)
    header.scales, header.offsets = [0.25] * 3, [100, -200, 300]
    scan = laspy.LasData(header)
    scan.x, scan.y, scan.z = points.T
    scan.classification = np.where(points[:, 2] > 0, 6, 2)
    scan.write(name)


def write_ply(name, points, form):
    lines = ["ply", f"format {form} 1.0", f"element vertex {len(points)}"]
    lines += [f"property float {axis}" for axis in ("x", "y", "z", "classification")]
    cells = np.column_stack([points, np.where(points[:, 2] > 0, 6, 2)])
    with open(name, "wb") as file:
        file.write("\n".join([*lines, "end_header\n"]).encode())
        np.savetxt(file, cells) if form == "ascii" else file.write(cells.astype(">f4").tobytes())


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


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",\n"),
        "\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.rstrip(),
        '" X ","y","Name"\n' + ROWS.replace("-", "−").replace("1005,6", '"1.005e3", +6 '),
    ],
)
def test_everyday_forms_need_no_option(cli, text):
    write("clean.csv", CLEAN)
    write("saved.csv", text)
    found, expected = (cli.run(f"query {name}.csv -k 1 --keep name") for name in ("saved", "clean"))
    assert found.lower() == expected.lower()


@pytest.mark.parametrize(
    ("text", "encoding", "option"),
    [
        (CLEAN, "utf-16", "encoding utf-16"),
        (CLEAN.replace("é", "e"), "utf-16-le", "encoding utf-16-le"),
        (CLEAN, "cp1252", "encoding cp1252"),
        (CLEAN.replace("\n", "\r\n", 2), "utf-8", "encoding utf-8"),
        (CONTINENTAL, "utf-8", "decimal ,"),
        (CLEAN.replace(",", " "), "utf-8", "delimiter ' '"),
        ("Survey of 2020\n" + CLEAN, "utf-8", "skip 1"),
        ("Survey,,\n,,\n" + CLEAN, "utf-8", "skip 2"),
        ("sep=,\n" + CLEAN, "utf-8", "skip 1"),
    ],
)
def test_other_forms_name_the_option_that_reads_them(cli, text, encoding, option):
    write("clean.csv", CLEAN)
    write("saved.csv", text, encoding)
    flag = option.split()[0]
    assert f"--{flag}" in cli.refusal("query saved.csv -k 1")
    assert cli.run(f"query saved.csv -k 1 --{option}") == cli.run("query clean.csv -k 1")
    assert f"--query-{flag}" in cli.refusal("query clean.csv saved.csv -k 1")
    found = cli.run(f"query clean.csv saved.csv -k 1 --query-{option}")
    assert found == cli.run("query clean.csv clean.csv -k 1")


@pytest.mark.parametrize("first", ["0,1,a\n", "NA,NA,a\n", "NA,1.5,a\n", ",,a\n", ",2,a\n"])
def test_a_first_row_of_data_is_never_lost(cli, first):
    write("clean.csv", "x,y,name\n" + first + ROWS)
    write("bare.csv", first + ROWS)
    assert "header" in cli.refusal("query bare.csv -k 1 --columns all")
    found = cli.run("query bare.csv -k 1 --no-header --columns column1,column2")
    assert found == cli.run("query clean.csv -k 1")


def test_numbers_as_names(cli):
    write("t.csv", "0,1\n1,2\n4,6\n")
    assert "--header" in cli.refusal("query t.csv -k 1 --columns 0,1")
    assert cli.numbers("query t.csv -k 1 --columns 0,1 --header")[:, 3].tolist() == [5, 5]
    write("t.csv", "x,y,2020\n1,2,0\n4,6,0\n")
    assert cli.numbers("query t.csv -k 1")[:, 3].tolist() == [5, 5]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1,5;2,5\n3,5;4,5\n", "--no-header --columns all", "--delimiter"),
        ("a;b\n1,5;2\n3,5;4\n", "--columns all", "--decimal ,"),
        ("a,b\n1,$2\n3,$4\n", "--columns all", "'$2'"),
        ("a,b\n1,2\n3,4\n5,6kg\n", "--columns all", "row 2 (from 0) has '6kg'"),
        ("x;y\n1,5;1.200\n", "--decimal ,", "'1.200'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "", "too many cells on line 3"),
        ("x,y\n1,2\n3\n6,7\n", "", "too few cells on line 3"),
        ('x,y,n\n1,2,"a\n3,4,b\n', "", '" that is left open'),
        ("x,y\n1,2\n#3,4\n", "", "'#3'"),
        ("x,y,x\n1,2,3\n", "", "mistaken for each other"),
        ("x,y\n", "", "no rows"),
        ("x,y\nNA,1\n", "", "no row with every coordinate"),
        ("", "", "empty"),
        ("x,y\n1,2\n", "--encoding nonsense", "nonsense"),
    ],
)
def test_what_would_be_misread_is_refused(cli, text, options, cause):
    write("t.csv", text)
    assert cause in cli.refusal(f"query t.csv -k 1 {options}")


def test_late_rows_are_read_like_early_ones(cli):
    many = "a,b\n" + "1,\n" * 50_000
    write("t.csv", many + "1,0\n1.25,0\n")
    assert cli.numbers("query t.csv -k 1 --columns all").tolist()[0] == [50_000, 1, 50_001, 0.25]
    write("t.csv", many + '1,"2\n3,4\n')
    assert "line 50002" in cli.refusal("query t.csv -k 1 --columns a,b")


@pytest.mark.parametrize(
    ("text", "option"),
    [("X Y Z\n{}", "--header"), ("2\n{}", "--skip 1"), ("//X Y Z\n{}", "--skip 1")],
)
def test_xyz_with_a_first_line(cli, text, option):
    write("a.xyz", text.format("0 0 0\n\n0 3 4\n"))
    assert option.split()[0] in cli.refusal("query a.xyz -k 1")
    assert cli.numbers(f"query a.xyz -k 1 {option}").tolist() == [[0, 1, 1, 5], [1, 1, 0, 5]]


def test_parquet_types(cli):
    columns = {"x": [0, 3], "y": [0, 4], "big": [2**53 + 1, 0], "tags": [[1], None]}
    columns["kind"] = pa.array(["=a", "b"]).dictionary_encode()
    pq.write_table(pa.table(columns), "t.parquet")
    found = cli.rows("classify t.parquet t.parquet --label kind -k 1")[0]
    assert list(found.values()) == ["0", "0", str(2**53 + 1), "[1]", "'=a", "'=a"]
    assert "exactly" in cli.refusal("query t.parquet -k 1 --columns x,big")
    assert "not numbers" in cli.refusal("query t.parquet -k 1 --columns x,tags")


def test_npy_never_unpickles(cli):
    np.save("objects.npy", np.array([[1, {}]], object))
    assert "objects" in cli.refusal("query objects.npy -k 1")


def test_names_are_never_patterns_or_sql(cli):
    write("a1.csv", "x,y\n9,9\n8,8\n")
    Path("x=5").mkdir()
    for name in ("a[1].csv", "it's;--.csv", "x=5/a.csv"):
        write(name, "x,y,a') --\n0,0,p\n3,4,q\n")
        found = cli.rows(f'''query "{name}" -k 1 --keep "a') --"''')
        assert [(row["distance"], row["a') --"]) for row in found] == [("5", "q"), ("5", "p")]


def test_compressed_text_in_another_encoding(cli):
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode("cp1252")))
    assert "Café" in cli.run("query t.csv.gz -k 1 --keep name --encoding cp1252")
