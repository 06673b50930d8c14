"""`query` with conditions and limits is `nearwood.join`, which is tested against brute force."""

import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv
from terminal import write

import nearwood


@pytest.fixture
def both(cli, rng, small_pieces):
    """The same two tables as CSV and as Parquet."""

    def table(name, count):
        def column(cells):
            return pa.array(cells, mask=rng.random(count) < 0.06)

        made = pa.table(
            {
                "id": np.arange(count),
                "x": column(rng.integers(8, size=count) / 2),
                "y": rng.integers(8, size=count),
                "chain": column(rng.choice(["007", "7", "NA", name], count)),
                "owner": column(2**60 + rng.integers(3, size=count)),
                "day": column(np.datetime64("2020-01-01", "ms") + rng.integers(9, size=count)),
            }
        )
        csv.write_csv(made, f"{name}.csv")
        pq.write_table(made, f"{name}.parquet")
        return made

    return table("asked", 70), table("data", 120)


SEARCHES = [
    ("-k 3 --radius 0.5", {"k": 3, "max_distance": 0.5}),
    ("-k 2 --same chain", {"k": 2, "same": "chain"}),
    ("-k 1 --same chain,owner --before day", {"same": ["chain", "owner"], "before": "day"}),
    ("--radius 1 --different owner", {"k": None, "max_distance": 1, "different": "owner"}),
    ("-k 100 --before owner", {"k": 100, "before": "owner"}),
    ("--one-to-one", {"one_to_one": True}),
    (
        "--one-to-one --radius 1 --different chain",
        {"one_to_one": True, "max_distance": 1, "different": "chain"},
    ),
]


def lines_of(table, *names):
    return [tuple(row[name] for name in names) for row in table.to_pylist()]


@pytest.mark.parametrize(("line", "options"), SEARCHES)
@pytest.mark.parametrize(
    ("files", "how"),
    [
        ("data.csv asked.csv", "left"),
        ("data.parquet asked.csv", "inner"),
        ("data.csv asked.parquet", "left"),
    ],
)
def test_query_is_the_join(cli, both, line, options, files, how):
    cli.run(f"query {files} {line} --how {how} -o out.parquet")
    found, joined = (
        pq.read_table("out.parquet"),
        nearwood.join(*both, ["x", "y"], how=how, **options),
    )
    expected = lines_of(joined, "id", "rank", "match_id", "distance")
    assert lines_of(found, "query", "rank", "index", "distance") == expected


@pytest.mark.parametrize(("line", "options"), SEARCHES[:5])
@pytest.mark.parametrize("more", ["", "--keep-query id"])
def test_without_queries_a_row_is_not_its_own_match(cli, both, line, options, more):
    cli.run(f"query data.csv {line} {more} --how inner -o out.parquet")
    options = options | {"different": ["id", *filter(None, [options.get("different")])]}
    joined = nearwood.join(both[1], both[1], ["x", "y"], how="inner", **options)
    expected = lines_of(joined, "id", "rank", "match_id", "distance")
    assert lines_of(pq.read_table("out.parquet"), "query", "rank", "index", "distance") == expected


def test_which_rows_keep_their_place(cli):
    write("shops.csv", "x,y,chain\n0,0,a\n1,0,\n")
    write("homes.csv", "x,y,chain\n0,1, a\n9,9,b\n,,a\n2,0,\n")

    def lines(options):
        found = cli.rows(f"query shops.csv homes.csv {options}")
        return [row["query"] + ":" + row["index"] for row in found]

    assert lines("-k 1 --radius 1") == ["0:0", "2:", "3:1"]
    assert lines("-k 1 --same chain") == ["0:0", "1:", "2:", "3:"]
    assert "left out 1 row with an empty or NA coordinate, or no key" in cli.remarks
    assert "no answer for 2 rows" in cli.remarks and "no match for 1 row" in cli.remarks
    assert lines("--one-to-one") == ["0:0", "1:", "2:", "3:1"]


def test_all_columns_are_kept_under_names_of_their_own(cli):
    write("shops.csv", "x,y,Distance,match_x,name\n0,0,far,m,Ash\n")
    write("homes.csv", "x,y,rank,query_y\n3,4,first,q\n")
    [found] = cli.rows("query shops.csv homes.csv -k 1 --keep all --keep-query all")
    assert list(found.items())[3:] == [
        ("distance", "5"),
        *[("query_x", "3"), ("query_query_y", "4"), ("query_rank", "first"), ("query_y", "q")],
        *[("match_match_x", "0"), ("match_y", "0"), ("match_Distance", "far"), ("match_x", "m")],
        ("name", "Ash"),
    ]
    write("shops.csv", "x,y,all\n0,0,yes\n")
    assert list(cli.rows("query shops.csv homes.csv -k 1 --keep all")[0])[4:] == ["all"]


@pytest.mark.parametrize(
    ("option", "stored", "asked", "match"),
    [
        ("--same", ["007", "7"], "7", 1),
        ("--same", ["8", "7"], "7.0", 1),
        ("--same", ["1.1", "1.10"], "1.10", 1),
        ("--same", [8, 7], "007", 1),
        ("--same", [datetime.date(2020, 1, 2), datetime.date(2020, 1, 1)], "2020-01-01", 1),
        ("--before", ["10", "9"], "9.5", 1),
        ("--before", ["NA", "-1e3"], "0", 1),
        ("--before", [str(2**60 + 1), str(2**60)], str(2**60 + 1), 1),
        ("--before", ["2020-01-01 12:00", "1500-01-01"], "2020-01-01T12:00:00", 1),
        ("--before", ["2020-01-01T11:00Z", "2020-01-01T13:00+05:00"], "2020-01-01T12:00+01", 1),
    ],
)
def test_keys_in_text_mean_what_they_spell(cli, option, stored, asked, match):
    pq.write_table(pa.table({"x": [0, 1], "y": [0, 0], "key": stored}), "data.parquet")
    write("asked.csv", f"x,y,Key\n0,0,{asked}\n")
    assert cli.numbers(f"query data.parquet asked.csv -k 1 {option} key")[0, 2] == match


def test_keys_with_decimal_commas(cli):
    write("t.csv", "x;y;depth\n0,5;0;10,5\n1,5;0;9,5\n")
    assert [row["index"] for row in cli.rows("query t.csv -k 1 --before depth")] == ["1", ""]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2020-01-02", "01/02/2020"], "asked.csv: row 1 (from 0) has '01/02/2020' for --before t"),
        (["2020-01-02 10:00", "2020-01-02 10:00Z"], "row 1 (from 0)"),
        (["2020-01-02 10:00Z"], "times without a zone and the queries have times with a zone"),
        (["5"], "the queries have numbers, which cannot be compared"),
    ],
)
def test_keys_that_cannot_be_compared(cli, cells, message):
    write("data.csv", "x,y,t\n0,0,2020-01-01\n")
    write("asked.csv", "x,y,t\n" + "".join(f"0,0,{cell}\n" for cell in cells))
    assert message in cli.refusal("query data.csv asked.csv -k 1 --before t")


def test_a_saved_tree_s_label_is_a_key(cli, both):
    cli.run("build data.csv --label chain -o data.tree")
    for line in ("asked.csv -k 2 --same chain", "-k 2 --different chain"):
        assert cli.run(f"query data.tree {line}") == cli.run(f"query data.csv {line}")
    assert list(cli.rows("query data.tree -k 1 --keep all")[0])[4:] == ["x", "y", "chain"]
    assert "use the table" in cli.refusal("query data.tree -k 1 --same owner")
