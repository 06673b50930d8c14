"""The commands' answers, against brute force."""

from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import oracle
import pyarrow.parquet as pq
import pytest
from terminal import write, write_points

import nearwood

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
SIX = "x,y\n2,3\n5,4\n9,6\n4,7\n8,1\n7,2\n"
CITIES = "name,Longitude,Latitude\nParis,2.35,48.86\nLondon,-0.13,51.51\nTokyo,139.69,35.69\n"


def scanned(x, points, k=None, radius=np.inf, is_self=False):
    """The lines that `query` should write, with NaN for an empty cell."""
    lines = []
    for row, distances in enumerate(oracle.norms(x, points)):
        if np.isnan(x[row]).any():
            lines += [[row, np.nan, np.nan, np.nan]] * (not is_self)
            continue
        order = [at for at in distances.argsort(kind="stable") if not (is_self and at == row)]
        order = [at for at in order if distances[at] <= radius][:k]
        lines += [[row, rank, at, distances[at]] for rank, at in enumerate(order, 1)]
    return lines


@pytest.mark.parametrize("shape", ["uniform", "grid", "duplicates"])
@pytest.mark.parametrize("search", [{"k": 1}, {"k": 4}, {"k": 500}, {"radius": 0.25}])
@pytest.mark.parametrize("is_self", [False, True])
def test_query_equals_a_scan(cli, rng, small_pieces, shape, search, is_self):
    points, x = np.split(oracle.cloud(shape, 150, 3, rng), [90])
    points[[0, 40, 41, 89], [0, 1, 2, 0]] = x[[0, 7, *range(11, 22), 59], 1] = np.nan
    write_points("data.csv", points)
    write_points("asked.csv", x[:, ::-1], header="Z, y ,x")
    option = f"-k {search['k']}" if "k" in search else f"--radius {search['radius']}"
    found = cli.rows(f"query data.csv {'asked.csv' * (not is_self)} {option}")
    assert list(found[0]) == ["query", "rank", "index", "distance"]
    lines = [[float(cell or "nan") for cell in row.values()] for row in found]
    expected = scanned(points if is_self else x, points, is_self=is_self, **search)
    np.testing.assert_array_equal(lines, expected)
    assert "left out 4 rows" in cli.remarks and "x, y, z; metric euclidean" in cli.remarks
    assert is_self or "no answer for 14 rows" in cli.remarks


def test_results_without_lines(cli):
    write("one.csv", "x,y\n1,2\n")
    write("none.csv", "x,y\n")
    for files in ("one.csv", "one.csv none.csv"):
        assert cli.run(f"query {files} -k 2") == "query,rank,index,distance\n"


def test_kept_columns_stay_as_typed(cli):
    write("shops.csv", 'id,x,y,country\n007,0,0,NA\n1.10,NA,5,\n"a,""b""",9,9,DE\n')
    write("people.csv", "id,y,x\n01,8,9\n02,,\n03,0,1\n")
    found = cli.rows("query shops.csv people.csv -k 1 --keep id,country --keep-query ID")
    assert list(found[0])[4:] == ["query_id", "match_id", "country"]
    assert [list(row.values()) for row in found] == [
        ["0", "1", "2", "1", "01", 'a,"b"', "DE"],
        ["1", "", "", "", "02", "", ""],
        ["2", "1", "0", "1", "03", "007", "NA"],
    ]


@pytest.mark.parametrize("columns", ["", "--columns longitude,latitude", "--columns all"])
def test_latitude_and_longitude_in_any_order(cli, columns):
    write("cities.csv", CITIES)
    write("me.csv", "lat,lng\n50.63,3.06\n")
    found = cli.rows(f"query cities.csv me.csv --radius 250km --keep name {columns}")
    assert [row["name"] for row in found] == ["Paris", "London"]
    assert float(found[0]["distance"]) == pytest.approx(203_300, abs=200)
    assert "geographic" in cli.remarks


@pytest.mark.parametrize("header", ["x,y", "pickup_lon,pickup_lat"])
def test_geographic_metric_reads_other_names(cli, header):
    write("far.csv", f"{header}\n179.9,0\n-179.9,0\n")
    found = cli.numbers(f"query far.csv -k 1 --metric geographic --columns {header}")
    assert found[0, 3] == pytest.approx(22_239, abs=1)


@pytest.mark.parametrize("columns", ["Länge,Breite", "Breite,Länge"])
def test_the_status_line_names_the_latitude(cli, columns):
    write("orte.csv", "Länge,Breite\n10,60\n11,60\n")
    found = cli.numbers(f"query orte.csv -k 1 --metric geographic --columns {columns}")
    assert found[0, 3] == pytest.approx(55_597, abs=1)
    assert "Breite is the latitude" in cli.remarks


@pytest.mark.parametrize("columns", ["", "--columns ra,dec", "--columns dec,ra"])
def test_ra_and_dec_choose_the_sky(cli, columns):
    write("stars.csv", "dec,ra_error,ra\n60,1,40\n60,1,41\n")
    write("seen.csv", "RAJ2000,DEJ2000\n40.001,60\n")
    found = cli.rows(f"query stars.csv seen.csv --radius 2arcsec {columns}")
    assert [float(row["distance"]) * 3600 for row in found] == [pytest.approx(1.8)]
    assert "metric sky, in degrees; dec is the declination" in cli.remarks
    assert "latitude" in cli.refusal(f"query stars.csv --radius 2km {columns}")


def test_bad_rows_are_numbered_as_in_the_file(cli, small_pieces):
    write("good.csv", "lat,lon\n1,2\n")
    write("bad.csv", "lat,lon\n,\n" + "1,2\n" * 50 + ",\n120,3\n")
    for files in ("bad.csv", "good.csv bad.csv"):
        message = cli.refusal(f"query {files} -k 1 -o out.csv")
        assert "bad.csv: row 52 " in message and "latitude" in message
    write("bad.csv", "x,y\n,\ninf,1\n2,2\n")
    assert "bad.csv: row 1 " in cli.refusal("query bad.csv -k 1 --scale")


def test_an_id_is_never_a_coordinate_unasked(cli):
    write("t.csv", ',id,mass (g),"a, b",kind\n0,1,5,1,p\n1,2,9,4,q\n')
    advice = cli.refusal("query t.csv -k 1").partition("--columns ")[2]
    assert advice == """'id,mass (g),"a, b"'"""
    pasted = cli.run(f"query t.csv -k 1 --columns {advice}")
    assert pasted == cli.run("query t.csv -k 1 --columns all")


def test_query_columns_with_other_names(cli):
    write("six.csv", SIX)
    write("me.csv", "north,east\n1,8.5\n")
    assert "--query-columns" in cli.refusal("query six.csv me.csv -k 1")
    found = cli.numbers("query six.csv me.csv -k 1 --query-columns east,north")
    assert found.tolist() == [[0, 1, 4, 0.5]]


def test_classify_scales_by_the_training_rows(cli, rng, small_pieces):
    points, x = np.split(rng.random((160, 3)) * [1, 1000, 0], [100])
    labels = rng.choice(["007", "NA", "7"], 100)
    rows = [f"{a},{b},0.1,{label}" for (a, b, _), label in zip(points, labels, strict=True)]
    write("train.csv", "\n".join(["a,b,c,kind", "0,1e9,0,", *rows]))
    x[:, 2], x[:, 0] = 0.2, x[:, 0] + 0.5
    x[:12, 0] = np.nan
    write_points("asked.csv", x, header="a,b,c")
    found = cli.rows("classify train.csv asked.csv --label kind --columns all --scale -k 1")
    deviations = points[:, :2].std(axis=0)
    nearest = oracle.norms(x[12:, :2] / deviations, points[:, :2] / deviations).argmin(axis=1)
    assert [row["predicted"] for row in found] == [""] * 12 + labels[nearest].tolist()
    typed = Path("asked.csv").read_text().splitlines()[1:]
    assert [",".join(list(row.values())[:3]) for row in found] == typed


def test_classify_scores_the_penguins(cli):
    columns = "bill_length_mm,bill_depth_mm,flipper_length_mm,body_mass_g"
    report = cli.run(
        f"classify '{PENGUINS}' --label species --columns {columns} --scale -k 9 "
        "-o scores.csv --plot scores.svg"
    )
    raw = np.genfromtxt(PENGUINS, delimiter=",", skip_header=1, usecols=(2, 3, 4, 5))
    is_whole = ~np.isnan(raw).any(axis=1)
    species = np.loadtxt(PENGUINS, str, delimiter=",", skiprows=1, usecols=0)[is_whole]
    points = raw[is_whole] / raw[is_whole].std(axis=0)
    order = oracle.norms(points, points).argsort(axis=1, kind="stable")[:, 1:]
    votes = [[max(row[:k], key=row[:k].count) for row in species[order].tolist()] for k in (1, 3)]
    scores = np.loadtxt("scores.csv", delimiter=",", skiprows=1)
    assert scores[[0, 2], 1].tolist() == [np.mean(vote == species) for vote in votes]
    assert f"Best: k = 3, accuracy {scores[2, 1]:.2%}" in report
    chinstraps = np.array(votes[1])[species == "Chinstrap"]
    counts = [str(np.sum(chinstraps == name)) for name in np.unique(species)]
    assert report.splitlines()[-2].split() == ["Chinstrap", *counts]
    assert "Chinstrap" in Path("scores.svg").read_text()


def test_a_saved_tree_answers_as_its_table(cli):
    options = "--label species --columns bill_length_mm,body_mass_g --scale --metric manhattan"
    cli.run(f"build '{PENGUINS}' {options} -o p.tree")
    for rest in ("", f"'{PENGUINS}'"):
        assert cli.run(f"classify p.tree {rest}") == cli.run(
            f"classify '{PENGUINS}' {rest} {options}"
        )
        ask = f"{rest} -k 2 --keep species"
        unlabelled = options.removeprefix("--label species")
        assert cli.run(f"query p.tree {ask}") == cli.run(f"query '{PENGUINS}' {ask} {unlabelled}")
    facts = cli.run("info p.tree")
    assert all(fact in facts for fact in ("342", "2 rows", "manhattan", "Gentoo (123)", "43.92"))
    assert "drop --metric" in cli.refusal("query p.tree -k 1 --metric euclidean")
    assert "drop --label" in cli.refusal("classify p.tree --label island")
    assert 'no column "island"' in cli.refusal("query p.tree -k 1 --keep island")
    assert nearwood.load("p.tree").values[343] == "Chinstrap"


def test_a_tree_saved_from_python(cli):
    nearwood.KDTree([[0.0, 0], [5, 5]], [10, 20]).save("t.tree")
    write("me.csv", "y,x\n4,5\n")
    assert cli.run("classify t.tree me.csv -k 1") == "y,x,predicted\n4,5,20\n"
    assert cli.rows("query t.tree me.csv -k 1 --keep value,column1")[0]["value"] == "20"


def test_parquet_output_is_typed(cli):
    write("t.csv", "x,y,kind,predicted\n0,0.5,007,old\nNA,1,b,\n5,5,=c,\n")
    cli.run("query t.csv t.csv -k 1 --keep kind -o found.parquet")
    assert pq.read_table("found.parquet").to_pydict() == {
        "query": [0, 1, 2],
        "rank": [1, None, 1],
        "index": [0, None, 2],
        "distance": [0.0, None, 0.0],
        "kind": ["007", None, "=c"],
    }
    cli.run("classify t.csv t.csv --label kind -k 1 -o voted.parquet")
    voted = pq.read_table("voted.parquet").to_pydict()
    assert voted["predicted"] == ["007", None, "=c"] and voted["query_predicted"][0] == "old"


@pytest.mark.parametrize(
    ("ending", "mark"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("gif", b"GIF8")]
)
def test_explain(cli, ending, mark):
    write("six.csv", SIX)
    text = cli.run(f"explain six.csv --point 8.5,1 -o search.{ending}")
    assert text.startswith("(7, 2) axis 0") and text.endswith("(8, 1), index 4, at 0.5\n")
    assert Path(f"search.{ending}").read_bytes().startswith(mark)
    assert "(2, 3), index 0, at 3" in cli.run("explain six.csv --point -1,3 --split variance")


def test_explain_calls_the_axes_by_their_columns(cli):
    Path("t.csv").write_text("width,height\n2,3\n5,4\n9,6\n")
    line = "explain t.csv --columns width,height --point 9,5"
    assert "on width, 9 ≥ 5" in cli.run(line)
    assert "axis 1 is standardised height" in cli.run(f"{line} --scale")


def test_explain_can_show_a_saved_tree_as_the_textbook_would(cli):
    Path("t.csv").write_text("x,y\n2,3\n,\n5,4\n9,6\n")
    cli.run("build t.csv -o t.tree")
    assert "use --split cycle" in cli.run("explain t.tree --point 9,5")
    text = cli.run("explain t.tree --point 9,5 --split cycle")
    assert text == cli.run("explain t.csv --point 9,5")
    assert text.endswith("(9, 6), index 3, at 1\n")


def test_explain_labels_all_points_if_asked(cli):
    Path("t.csv").write_text("x,y\n" + "".join(f"{row},{row * 7 % 30}\n" for row in range(30)))
    for option, is_labelled in (("", False), ("--label-all", True)):
        with mock.patch.object(plt, "close"):
            cli.run(f"explain t.csv --point 1,1 -o search.svg {option}")
        assert (len(plt.gca().texts) == 30) == is_labelled
        plt.close()
