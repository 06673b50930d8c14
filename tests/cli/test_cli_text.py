"""Text as people save it: the clean file's answer, or a message that leads to it."""

import csv
import gzip
import io
import sys
from pathlib import Path

import pytest
from terminal import write

from nearwood.cli.tables import table

CLEAN = "x,y,name\n1.5,2.5,Café\n-3.25,4,NA\n1005,6,007\n2,2,b\n"
ROWS = CLEAN.partition("\n")[2]
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
SPACED = ROWS.replace(",", " ")
FROM_R = '"x" "y" "name"\n"1" 1.5 2.5 "Café"\n"2" -3.25 4 NA\n"3" 1005 6 "007"\n"4" 2 2 "b"\n'


@pytest.fixture(params=[8, 2**20], ids=["small pieces", "one piece"])
def pieces(request, monkeypatch):
    monkeypatch.setattr(table, "_PIECE_CELLS", request.param)
    monkeypatch.setattr(table, "_FEWEST_ROWS", 1)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("\ufeff" + CLEAN, ""),
        (CLEAN.replace("\n", "\r\n"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (CLEAN.replace("\n", "\r\n", 2), ""),
        (CLEAN.replace(",", ";"), "semicolons"),
        (CLEAN.replace(",", "\t"), "tabs"),
        (CLEAN.replace(",", "|"), "bars"),
        (CLEAN.replace(",", ", ").replace("b", '"b"'), ""),
        (CLEAN.replace(",", ", ").replace(" b", '"b"'), ""),
        (CLEAN.replace("\n", ",\n"), ""),
        ("x,y,name\n" + ROWS.replace("\n", ",\n"), ""),
        ("x,y,name,\n" + ROWS, ""),
        ("\n\n" + CLEAN.replace("\n", "\n\n"), ""),
        (CLEAN.replace("\n", "\n   \n"), ""),
        (CLEAN.rstrip(), ""),
        ('" X ","y","Name"\n' + ROWS.replace("-", "−").replace("1005,6", '"1.005e3", +6 '), ""),
        (CLEAN.replace("1005", '"1,005.0"'), ""),
        (CONTINENTAL, "semicolons, decimal commas"),
        (CONTINENTAL.replace("1005", "1.005,00"), "decimal commas"),
        (CONTINENTAL.replace("1005", "1\xa0005"), "decimal commas"),
        (CONTINENTAL.replace(";", " "), "spaces between cells, decimal commas"),
        (CLEAN.replace("1.5,2.5", '"1,5","2,5"').replace("-3.25", '"-3,25"'), "decimal commas"),
        ("Filialen, Stand 2020;;\n;;\n" + CONTINENTAL, "2 lines above the header"),
        ("Survey of 2020\n" + CLEAN, "1 line above the header"),
        ('Survey of 12" pipes\n' + CLEAN, "1 line above the header"),
        ("Rows,4,\nBy,Ann,\n,,\n" + CLEAN, "3 lines above the header"),
        ("Year;2020\nSite;12\nBy;Ann\n" * 4 + CONTINENTAL, "12 lines above the header"),
        ("# column 1, in metres\n" * 300 + CLEAN, "300 lines above the header"),
        ("Place,Place,What\n" + CLEAN, "1 line above the header"),
        ("x,y,name\n[m],m,\n" + ROWS, "a row of units"),
        ("sep=;\n" + CONTINENTAL, "semicolons"),
        ("# " + CLEAN, ""),
        ("```csv\n" + CLEAN + "```\n", ""),
        ("x  y\tname \n" + SPACED.replace(" ", "   "), "spaces"),
        ("//X Y name\n" + SPACED, "spaces"),
        ("A small survey\n# x y name\n" + SPACED, "spaces"),
        (FROM_R, "row names"),
        (FROM_R.replace(" ", "\t"), "row names"),
        (FROM_R.replace('"', ""), "row names"),
        (CLEAN + "1005.25,14.5,Total\n", "row 4 (from 0), which holds totals"),
        (CLEAN + ",,\n" * 300, "300 empty rows"),
        (CLEAN + "\nSource: our survey, 2020\nAll rights reserved\n", '"Source: our survey'),
        (CLEAN + "(4 rows)\n", "notes below"),
        (CLEAN + "Measured in May", "notes below"),
        (CLEAN + '1005.25,14.5,Total\n,,\n"As measured, in May",,\n,,\n', "notes below"),
        (CONTINENTAL + "Quelle: Amt;;\n", "notes below"),
        ("x | y | name\n---+---+---\n" + ROWS.replace(",", "| "), "bars"),
        (CONTINENTAL + "Summe;14,5;\n;;\n;;\n", "totals"),
    ],
    ids=lambda _: "",
)
def test_everyday_forms_need_no_option(cli, pieces, text, told):
    write("clean.csv", CLEAN)
    write("saved.txt", text)
    line = "query {} {} -k 2 --keep name --keep-query name"
    expected = cli.run(line.format("clean.csv", "clean.csv")).lower()
    for files in (("saved.txt", "clean.csv"), ("clean.csv", "saved.txt")):
        assert cli.run(line.format(*files)).lower() == expected
        assert told in cli.remarks


def test_rows_are_written_again_as_the_clean_file_s(cli):
    write("clean.csv", CLEAN)
    write("saved.csv", "Orte\n" + CONTINENTAL)
    line = "classify clean.csv {}.csv --label name"
    assert cli.run(line.format("saved")) == cli.run(line.format("clean"))


@pytest.mark.parametrize(
    ("text", "encoding", "option"),
    [
        (CLEAN, "utf-16", "encoding utf-16"),
        (CLEAN.replace("é", "e"), "utf-16-le", "encoding utf-16-le"),
        (CLEAN, "cp1252", "encoding cp1252"),
        (CLEAN.replace("Café", '"Le" Café'), "utf-8", "no-quotes"),
        (CLEAN.replace("Café", '"Café').replace("NA", 'NA"'), "utf-8", "no-quotes"),
        ("x;y\n1,500;2,500\n-3,250;4\n1005;6\n2;2\n", "utf-8", "decimal ,"),
        ("x,y,z\nunknown,many,none\n" + CLEAN.replace("name", "n"), "utf-8", "skip 2"),
    ],
)
def test_other_forms_name_the_option_that_reads_them(cli, text, encoding, option):
    write("clean.csv", CLEAN)
    write("saved.csv", text, encoding)
    flag = option.split()[0]
    assert f"--{flag}" in cli.refusal("query saved.csv -k 1")
    assert cli.run(f"query saved.csv -k 1 --{option}") == cli.run("query clean.csv -k 1")
    assert f"--query-{flag}" in cli.refusal("query clean.csv saved.csv -k 1")
    expected = cli.run("query clean.csv clean.csv -k 1")
    assert cli.run(f"query clean.csv saved.csv -k 1 --query-{option}") == expected
    assert cli.run(f"query saved.csv clean.csv -k 1 --{option}") == expected


def test_the_first_file_s_options_settle_only_what_the_queries_leave_open(cli):
    write("a.csv", "x:y\n1,500:2\n7:2\n")
    write("same.csv", "x:y\n1,250:2\n7:2\n")
    write("other.csv", "x,y\n1.250,2\n7,2\n")
    for name in ("same.csv", "other.csv"):
        found = cli.numbers(f"query a.csv {name} -k 1 --delimiter : --decimal ,")
        assert found[:, 3].tolist() == [0.25, 0]


@pytest.mark.parametrize(
    ("rows", "mark"),
    [("1.200;0\n950;0\n", ","), ("1.200;0,0\n950;0\n", ","), ("1,200;0\n950;0\n", ".")],
)
@pytest.mark.parametrize("delimiter", ";\t")
def test_the_decimal_mark_settles_thousands(cli, rows, mark, delimiter):
    write("t.csv", ("x;y\n" + rows).replace(";", delimiter))
    assert "two ways" in cli.refusal("query t.csv -k 1")
    found = cli.rows(f"query t.csv -k 1 --decimal {mark} --keep x")
    assert [(row["distance"], row["x"]) for row in found] == [("250", "950"), ("250", "1200")]


def test_points_between_semicolons_may_mark_thousands(cli):
    write("t.csv", "x;y\n1.201;3.000\n1.204;3.004\n")
    write("same.csv", "x;y\n1.201;3.001\n")
    assert "--decimal ," in cli.refusal("query t.csv -k 1")
    assert cli.numbers("query t.csv -k 1 --decimal ,")[0, 3] == 5
    assert cli.numbers("query t.csv -k 1 --decimal .")[0, 3] == pytest.approx(0.005)
    assert cli.numbers("query t.csv same.csv -k 1 --decimal ,")[0, 3] == 1


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.201,3.000\n0.204,3.004\n",
        *(f"{names}\n48.137,11.575\n52.520,13.405\n" for names in ("lat,lon", "ra,dec")),
    ],
)
def test_a_number_that_is_no_thousand_proves_the_point(cli, text):
    write("clean.csv", text)
    write("t.csv", text.replace(",", ";"))
    assert cli.run("query t.csv -k 1") == cli.run("query clean.csv -k 1")


def test_a_column_in_doubt_is_refused_only_as_numbers(cli):
    write("t.csv", "x;y;price\n0,5;0;1.500\n2;0;950\n")
    assert cli.rows("query t.csv -k 1 --keep-query price")[0]["price"] == "1.500"
    assert "two ways" in cli.refusal("query t.csv -k 1 --before price")
    assert "two ways" in cli.refusal("thin t.csv --count 2 -o t.ply")
    found = cli.rows("query t.csv -k 1 --before price --decimal ,")
    assert [row["index"] for row in found] == ["1", ""]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("x,y\n1,2\n,\n", 2),
        ("name,x,y\na,1,2\n" + ",,\n" * 300 + "b,3,4\n", 302),
        ("name,x,y\na,1,2\n\nNew York,,\n", 2),
        ("name,x,y\n\na,1,2\n\nNew York City,,\n", 2),
        ("name,x,y\na,1,2\n* alf Cen,,\n", 2),
        ("x,y,name\n1,2,a\n\nNA,NA,Old Town\n", 2),
        ("x,y,name\n1,2,a\n\n,,Note: closed\n", 2),
        ("name,x,y\na,1,2\nShop: Old Town Hall,,\n", 2),
        ('x,y,name\n1,2,a\n3,4,"b\n\nNote: it is closed"\n', 2),
    ],
)
def test_last_rows_that_are_no_notes_keep_their_places(cli, pieces, text, count):
    write("t.csv", text)
    assert len(cli.rows("cluster t.csv --radius 1")) == count


def test_a_sum_that_alone_lacks_a_name_is_no_point(cli):
    write("t.csv", "name,x,y\na,1,-1\nb,-2,4\n,-1,3\n")
    assert len(cli.rows("query t.csv -k 1")) == 2 and "holds totals" in cli.remarks


def test_a_sum_below_few_rows_may_be_a_point(cli, pieces):
    write("t.csv", "x,y\n1,2\n3,4\n5,9\n9,15\n")
    assert "--no-totals" in cli.refusal("query t.csv -k 1")
    assert len(cli.rows("query t.csv -k 1 --totals")) == 3
    assert len(cli.rows("query t.csv -k 1 --no-totals")) == 4


@pytest.mark.parametrize("blank", [b"\n", b" " * 99 + b"\n"], ids=["empty", "spaces"])
def test_endless_blank_lines_are_refused_before_their_end(cli, blank):
    packed = gzip.compress(CLEAN.encode() + blank * (2**25 // len(blank)), 1)
    Path("t.csv.gz").write_bytes(packed + b"never reached")
    assert "blank lines" in cli.refusal("query t.csv.gz -k 1")


def test_text_beside_decimal_commas_stays_as_typed(cli):
    write("t.csv", "x;y;doors\n0,5;0;1,2\n1;0;all\n2;0;none of them\n3;0;some\n")
    assert cli.rows("query t.csv -k 1 --keep-query doors")[0]["doors"] == "1,2"


@pytest.mark.parametrize("count", range(10, 14))
def test_several_rows_of_totals(cli, monkeypatch, count):
    monkeypatch.setattr(table, "_PIECE_CELLS", 4 * 12)
    monkeypatch.setattr(table, "_FEWEST_ROWS", 1)
    ends = f"Min,1,2\nSum,{count},{2 * count}\nMean,1,2\n"
    write("t.csv", "name,x,y\n" + "long,1,2\n" * count + ends)
    assert len(cli.rows("query t.csv -k 1")) == count


def test_one_file_s_encoding_does_not_spoil_the_other(cli):
    Path("shops.csv.gz").write_bytes(gzip.compress(CLEAN.encode("cp1252")))
    write("people.csv", "x,y,who\n1.5,2.5,Zoë\n")
    options = "-k 1 --keep name --keep-query who --encoding cp1252"
    assert cli.run(f"query shops.csv.gz people.csv {options}").endswith(",Zoë,Café\n")


@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize("names", [['"Long Meadow', 'depth 12"'], ['"Open', "b"], ['"A" b', '"c"']])
def test_a_tsv_that_does_not_quote_keeps_its_rows(cli, pieces, names, above):
    names = ["plain"] * above + names + ["last"]
    write("t.tsv", "x\tname\ty\n" + "".join(f"{at}\t{own}\t0\n" for at, own in enumerate(names)))
    assert [row["name"] for row in cli.rows("query t.tsv -k 1 --keep-query name")] == names


@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_quoted_cell_comes_back(cli, pieces, rng, delimiter):
    signs = ["a", "1", " ", ",", ";", "\t", '"', "\n", "\r\n", "é"]
    for _ in range(10):
        names = ["a" + "".join(rng.choice(signs, rng.integers(6))) for _ in range(12)]
        with open("t.csv", "w", encoding="utf-8", newline="") as file:
            rows = [["name", "x", "y"], *([own, at, 0.5] for at, own in enumerate(names))]
            csv.writer(file, delimiter=delimiter).writerows(rows)
        assert [row["name"] for row in cli.rows("query t.csv -k 1 --keep-query name")] == names


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("a,48.1,11.5\nb,48.2,11.6\nTotal,48.3,11.7\n", 3),
        ("a,48.1,11.5\nTotal,48.1,11.5\n", 2),
        ("a,1,1\nb,2,2\nc,3,3\n", 3),
        ("a,0,0\nb,2,1\nc,1,3\nd,3,4\n", 4),
        ("a,1,1\nb,-1,1\nc,-1,-1\nd,1,-1\ne,0,0\n", 5),
        ("a,0,0\nb,1,1\n,1,1\n", 3),
        ("a,1,1\nb,3,3\nTotal,2,2\n", 3),
        pytest.param("a,1,2\n" * 150 + "Max,1,2\nTotal,151,302\n", 151, id="Max"),
        ("a,1,1\nb,3,3\nc,5,3\nMean,3,2.33\n", 3),
        ("a,1,1\nb,3,3\nTotal,2,7\nTotal,6,11\n", 3),
        ("a,1,2\n" * 9 + "b,9,19\n", 10),
        ("a,1,2\n" * 9 + "Yhteensä,9,18\n", 9),
        ("a,1.04,2\nb,2.04,3\nGrand Total,3.1,5\n", 2),
    ],
)
def test_totals_are_told_by_their_sums(cli, pieces, rows, count):
    write("t.csv", "name,x,y\n" + rows)
    assert len(cli.rows("query t.csv -k 1")) == count


@pytest.mark.parametrize("first", ["0,1,a\n", "NA,NA,a\n", "NA,1.5,a\n", ",,a\n", ",2,a\n"])
def test_a_first_row_of_data_is_never_lost(cli, first):
    write("clean.csv", "x,y,name\n" + first + ROWS)
    write("bare.csv", first + ROWS)
    write("too.csv", first + ROWS)
    assert "header" in cli.refusal("query bare.csv -k 1 --columns all")
    found = cli.run("query bare.csv too.csv -k 1 --no-header --columns column1,column2")
    assert found == cli.run("query clean.csv clean.csv -k 1")


def test_an_accent_makes_one_label_however_it_is_stored(cli):
    write("t.csv", "x,y,kind\n0,0,b\n1,0,\xe9\n2,0,e\u0301\n")
    assert {row["predicted"] for row in cli.rows("classify t.csv t.csv --label kind")} == {"\xe9"}


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_a_fault_has_its_line_wherever_the_pieces_end(cli, pieces, end):
    for first in ("1", "10", "100", "1000", "10000"):
        write("t.csv", end.join(["x,y", f"{first},0", *["1,2"] * 20, "3", "4,5"]))
        assert "line 23:" in cli.refusal("query t.csv -k 1")


def test_numbers_as_names(cli):
    write("t.csv", "0,1\n1,2\n4,6\n")
    assert "--header" in cli.refusal("query t.csv -k 1 --columns 0,1")
    assert cli.numbers("query t.csv -k 1 --columns 0,1 --header")[:, 3].tolist() == [5, 5]
    write("t.csv", "x,y,2020\n1,2,0\n4,6,0\n")
    assert cli.numbers("query t.csv -k 1")[:, 3].tolist() == [5, 5]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n1,$2\n3,$4\n", "--columns all", "'$2'"),
        ("a,b\n1,2\n3,4\n5,6kg\n", "--columns all", "row 2 (from 0) has '6kg'"),
        ("x,y\n1,oops\n3,4\n5,6\n", "", "'oops'"),
        ("x,y\nlost,lost\n3,4\n5,6\n", "", "'lost'"),
        ("x,y\n1,2\n3,4\nx,y\n5,6\n", "", "row 2 (from 0) has 'x'"),
        ("x;y\n1,5;1.25\n", "--decimal ,", "'1.25'"),
        ("x,y,n\n1,2,a\n3,4,b\n4,6,Sum\n5,1,c\n1,1,d\n6,2,Sum\n10,8,Total\n", "", "subtotals"),
        ("x;y\n1,5;1.200\n", "", "'1.200'"),
        ("Nov;Dec\n1.100;1.200\n", "--columns all", "two ways"),
        ('x,y\n"1,200",3\n950,4\n', "", "'1,200'"),
        ("x,y\n1700000000000000001,0\n1700000000000000100,0\n", "", "cannot hold exactly"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "", "too many cells on line 3"),
        ("x,y\n1,2\n3,4,5\n", "", "too many cells on line 3"),
        ("x,y\n1,5,2\n3,4,5\n", "", "too many cells on line 2"),
        ("x,y\r\n1,2\r\n3\r\n6,7\r\n", "", "too few cells on line 3"),
        ('x,y,n\n1,2,"a\n3,4,b\n', "", '" that is left open'),
        ("name,x,y\na,1,2\nb,3,4\nNew York", "", "too few cells on line 4"),
        ("x,y,name\n1,2,a\n3,4,b\nNA,NA\n", "", "too few cells on line 4"),
        ("x,y,name\n1,2,a\n3,4,b\n\n$5,$6,Old Town\n", "", "'$5'"),
        ("name,x,y\na,1,2\nb,3,4\nc,5", "", "too few cells on line 4"),
        ("x,y\n1,2\n\nSource: a survey\n3,4\n", "", "too few cells on line 4"),
        ("place,x,y\nA,1,2,7\nB,3,4,8\n", "", "3 names for 4 columns"),
        ("id,a,b\n1,1,2,7\n2,3,4,8\n", "--columns a,b", "3 names for 4 columns"),
        ('"name","x","y"\n"A",1,2,7\n"B",3,4,8\n', "", "3 names for 4 columns"),
        ("p\nSRID=4326;POINT (1 2)\nSRID=3857;POINT (1 2)\n", "", "another coordinate system"),
        ("x,y\n1,2\n#3,4\n", "", "'#3'"),
        ("x,y,x\n1,2,3\n", "", "mistaken for each other"),
        ("x,y\n", "", "no rows"),
        ("\n \n", "", "no rows"),
        ("x,y\nNA,1\n", "", "no row with every coordinate"),
        ("", "", "empty"),
        ("PK\3\4", "", "is a workbook"),
        ("x,y\n1,2\n", "--encoding nonsense", "nonsense"),
        ("x,y\n1,2\n", "--sheet 1", "not a workbook"),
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


@pytest.mark.parametrize("name", ["a.xyz", "a.txt"])
@pytest.mark.parametrize("top", ["", "X Y Z\n", "2\n", "//X Y Z\n", "//X Y Z\n2\n", "# x y z\n"])
def test_points_between_spaces(cli, name, top):
    write(name, top + "0 0 0\n\n0 3 4\n")
    assert cli.numbers(f"query {name} -k 1").tolist() == [[0, 1, 1, 5], [1, 1, 0, 5]]


@pytest.mark.parametrize("first", ["1 2", "1 oops 3"])
def test_a_bad_first_point_is_no_title(cli, first):
    write("a.xyz", f"{first}\n0 0 0\n0 3 4\n1 1 1\n")
    assert "a.xyz" in cli.refusal("query a.xyz -k 1")


def test_standard_input(cli, monkeypatch):
    write("clean.csv", CLEAN)
    expected = cli.run("query clean.csv clean.csv -k 2")
    for files in ("- clean.csv", "clean.csv -"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CONTINENTAL.encode())))
        assert cli.run(f"query {files} -k 2") == expected and "standard input: " in cli.remarks
    assert "only one" in cli.refusal("query - - -k 2")
