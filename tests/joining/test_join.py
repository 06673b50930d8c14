import datetime
import decimal
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearwood
from nearwood import join
from nearwood.joining import search

KINDS = {
    "pandas": lambda table: table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
    "polars": pl.DataFrame,
    "arrow": lambda table: table,
}
BIG = 2**60 + 1


def frame(kind, **columns):
    return KINDS[kind](pa.table(columns))


def cells(joined):
    if isinstance(joined, pd.DataFrame):
        return pa.Table.from_pandas(joined, preserve_index=False).to_pydict()
    return pa.table(joined).to_pydict()


def table_with_gaps(rng, count):
    def column(numbers):
        return pa.array(numbers, mask=rng.random(count) < 0.08)

    return pa.table(
        {
            "id": BIG + np.arange(count),
            "x": column(rng.integers(6, size=count) * 1.0),
            "y": column(rng.integers(6, size=count)),
            "chain": column(rng.choice(["a", "b", "c"], count)),
            "owner": column(rng.integers(3, size=count)),
            "day": column(np.datetime64("2020-01-01", "us") + rng.integers(5, size=count)),
        }
    )


def brute_force(left, right, k, max_distance, how, one_to_one, **keys):
    tests = {"same": "__eq__", "different": "__ne__", "before": "__lt__"}
    needed = ["x", "y", *keys.values()]
    pairs = sorted(
        (((a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2) ** 0.5, a["id"], b["id"])
        for a, b in itertools.product(left.to_pylist(), right.to_pylist())
        if all(row[name] is not None for row in (a, b) for name in needed)
        and all(getattr(b[name], tests[test])(a[name]) for test, name in keys.items())
    )
    found, used = {own: [] for own in left["id"].to_pylist()}, set()
    for distance, own, other in pairs:
        if distance <= max_distance and len(found[own]) != k and other not in used:
            found[own].append((own, other, len(found[own]) + 1, distance))
            used |= {other} if one_to_one else set()
    blank = how == "left"
    return [line for own in found for line in found[own] or [(own, None, None, None)] * blank]


@given(
    seed=st.integers(0, 1000),
    sizes=st.tuples(*[st.sampled_from([0, 1, 30, 90])] * 2),
    kinds=st.tuples(*[st.sampled_from(list(KINDS))] * 2),
    k=st.sampled_from([1, 3, 70, 10**12, None, "one each"]),
    max_distance=st.sampled_from([0, 1, 2.5, np.inf]),
    how=st.sampled_from(["left", "inner"]),
    keys=st.sets(st.sampled_from([("same", "chain"), ("different", "owner"), ("before", "day")])),
)
def test_a_join_equals_brute_force(seed, sizes, kinds, k, max_distance, how, keys):
    rng = np.random.default_rng(seed)
    tables = [table_with_gaps(rng, size) for size in sizes]
    left, right = (KINDS[kind](table) for kind, table in zip(kinds, tables, strict=True))
    options = {"k": k, "max_distance": max_distance, "how": how, "one_to_one": False, **dict(keys)}
    if k == "one each":
        options |= {"k": 1, "one_to_one": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_MATCHES_A_RUN", 50)
        joined = join(left, right, ["x", "y"], **options)
    assert type(joined) is type(left)
    found, names = cells(joined), tables[0].column_names
    assert list(found) == [*names, *(f"match_{name}" for name in names), "rank", "distance"]
    lines = zip(*(found[name] for name in ("id", "match_id", "rank", "distance")), strict=True)
    assert list(lines) == brute_force(*tables, **options)
    for prefix, table in zip(("", "match_"), tables, strict=True):
        rows = pa.array([own and own - BIG for own in found[f"{prefix}id"]], pa.int64())
        assert {name: found[prefix + name] for name in names} == table.take(rows).to_pydict()


@pytest.mark.parametrize(("ours", "theirs"), list(itertools.product(KINDS, repeat=2)))
def test_no_cell_changes_beside_a_null(ours, theirs):
    moment = datetime.datetime(2020, 3, 1, tzinfo=datetime.UTC)
    columns = {
        "signed": pa.array([BIG, None]),
        "unsigned": pa.array([2**64 - 1, 1], pa.uint64()),
        "flag": pa.array([True, False]),
        "tree": pa.array(["oak", "ash"]).dictionary_encode(),
        "zoned": pa.array([moment] * 2, pa.timestamp("us", "Asia/Tokyo")),
        "date": pa.array([moment.date()] * 2),
        "lasted": pa.array([datetime.timedelta(days=3)] * 2),
        "price": pa.array([decimal.Decimal("0.10")] * 2),
        "raw": pa.array([b"\xff", b""]),
        "parts": pa.array([[BIG, 2], [3]]),
    }
    joined = join(frame(ours, x=[0, None]), frame(theirs, x=[0, 5], **columns), "x")
    found = cells(joined)
    for name, column in columns.items():
        assert found[name] == [column[0].as_py(), None], name
    assert "Asia/Tokyo" in str(pa.table(joined).schema.field("zoned").type)


def test_arrow_views_batches_and_required_fields():
    schema = pa.schema([pa.field("x", pa.int8(), False), pa.field("name", pa.string_view(), False)])
    schema = schema.with_metadata({"geo": "{}", "pandas": "{}"})
    left = pa.record_batch([[0, 9], ["a", "b"]], schema=schema)
    joined = join(left, left[:1], "x", same="name")
    assert joined["match_name"].to_pylist() == ["a", None]
    assert joined.schema.field("match_name") == pa.field("match_name", pa.string_view())
    assert joined.schema.metadata == {b"geo": b"{}"}


def test_pandas_keeps_the_left_labels_and_goes_by_position():
    left = pd.DataFrame({"x": [9, 0, 4]}, index=pd.Index(["b", "a", "b"], name="home"))
    right = pd.DataFrame({"x": [0, 10], "id": [BIG, 7]}, index=[1, 1])
    before = left.copy(), right.copy()
    joined = join(left, right, "x", k=2, max_distance=9)
    assert joined.index.equals(pd.Index(list("bbabb"))) and joined.index.name == "home"
    assert joined["id"].tolist() == [7, BIG, BIG, BIG, 7]
    assert joined["id"].dtype == joined["rank"].dtype == np.int64
    left.index = before[0].index = pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (0, "a")])
    joined = join(left, right, "x", max_distance=1)
    assert joined.index.equals(left.index)
    assert joined["id"].tolist() == [7, BIG, pd.NA]
    assert left.equals(before[0]) and right.equals(before[1])


def test_big_endian_columns_are_read():
    stars = pd.DataFrame({"x": np.array([0, 5, np.nan], ">f8"), "id": np.array([7, 8, 9], ">i4")})
    joined = join(stars, stars, "x", different="id")
    assert joined["match_id"].tolist() == [8, 7, pd.NA]
    assert stars["x"].dtype == ">f8"


def test_the_rarer_pandas_columns_survive():
    right = pd.DataFrame(
        {
            "x": pd.Series([0, None], dtype=object),
            "mixed": pd.Series([BIG, "a"], dtype=object),
            "words": pd.Series(["a", "b"], dtype=object),
            "span": pd.arrays.IntervalArray.from_breaks([BIG, BIG + 1, BIG + 2]),
            "sparse": pd.arrays.SparseArray([BIG, 0]),
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "grade": pd.Categorical([BIG, 1], ordered=True),
            "small": np.float32([0.1, 2]),
        }
    )
    joined = join(pd.DataFrame({"x": [0, np.nan]}), right, "x")
    for name in right.columns[1:]:
        assert joined[name].tolist()[0] == right[name].tolist()[0], name
        assert joined[name].isna().tolist() == [False, True], name
    kept = ["words", "month", "grade", "small"]
    assert joined[kept].dtypes.equals(right[kept].dtypes)
    with pytest.raises(TypeError, match=r"right\['mixed'\] fits only in a pandas frame"):
        join(pl.DataFrame({"x": [0]}), right, "x")


@pytest.mark.parametrize("kind", KINDS)
def test_names_never_clash(kind):
    left = frame(kind, x=[0], match_x=[1], distance=[2], query_distance=[3])
    right = frame(kind, x=[4], rank=[5], match_rank=[6], distance=[7])
    assert cells(join(left, right, "x")) == {
        "x": [0],
        "match_x": [1],
        "query_query_distance": [2],
        "query_distance": [3],
        "match_match_x": [4],
        "match_match_rank": [5],
        "match_rank": [6],
        "match_distance": [7],
        "rank": [1],
        "distance": [4.0],
    }


@pytest.mark.parametrize("kind", KINDS)
def test_names_that_repeat_or_are_not_text(kind):
    numbered = pd.DataFrame([[0, 0], [3, 4]])
    assert list(join(numbered, numbered, [0, 1])) == [
        0,
        1,
        "match_0",
        "match_1",
        "rank",
        "distance",
    ]
    twice = pd.DataFrame([[0, 1, 2]], columns=["x", "a", "a"])
    found = cells(join(frame(kind, x=[0]), twice, "x"))
    assert (found["a"], found["match_a"]) == ([1], [2])
    assert list(join(twice, frame(kind, x=[0]), "x"))[:4] == ["x", "a", "a", "match_x"]
    with pytest.raises(ValueError, match="left has 2 columns called 'a'"):
        join(twice, twice, "a")


def test_columns_with_two_levels():
    both = pd.DataFrame([[0, 1], [5, 2]], columns=pd.MultiIndex.from_product([["a"], ["x", "id"]]))
    joined = join(both, both[1:], [("a", "x")])
    assert joined[("a", "id")].tolist() == [1, 2] and joined["distance"].tolist() == [5, 0]


@pytest.mark.parametrize(
    ("on", "right_on"),
    [
        (["lat", "lon"], None),
        (["lon", "lat"], None),
        (["lat", "lon"], ["lon", "lat"]),
        (["lon", "lat"], ["b1", "a1"]),
        (["a1", "b1"], ["lat", "lon"]),
        (["y", "x"], ["lon", "lat"]),
    ],
)
def test_degrees_are_measured_on_the_globe_in_any_order(on, right_on):
    def places(lat, lon):
        return frame("polars", lat=lat, lon=lon, a1=lat, b1=lon, y=lat, x=lon)

    left, right = places([0, 80.0], [179.5, 0]), places([0, 0, 78, 80.0], [178, -179.5, 0, 6])
    joined = join(left, right, on, right_on=right_on)
    assert joined["match_lon"].to_list() == [-179.5, 6]
    assert joined["distance"][0] == pytest.approx(111_195.08)


def test_the_metric_can_be_chosen():
    left, right = pl.DataFrame({"dec": [0], "ra": [359]}), pl.DataFrame({"ra": [1], "dec": [0]})
    assert join(left, right, ["dec", "ra"])["distance"][0] == pytest.approx(2)
    flat = join(left, right, ["dec", "ra"], right_on=["ra", "dec"], metric="euclidean")
    assert flat["distance"][0] == 358
    left, right = pl.DataFrame({"x": [100], "y": [0]}), pl.DataFrame({"x": [100], "y": [90]})
    unit = nearwood.metrics.Geographic(radius=2)
    assert join(left, right, ["x", "y"], metric=unit)["distance"][0] == pytest.approx(np.pi)
    assert join(left, right, ["x", "y"], metric=lambda a, b: 7.0)["distance"][0] == 7


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_of_lists_is_a_point(kind):
    left = frame(kind, v=[[0.0, 0.0], None, [None, 1.0]])
    right = frame(kind, v=[None, [3.0, 4.0]])
    assert cells(join(left, right, "v"))["distance"] == [5, None, None]
    assert cells(join(left, right[:1], "v"))["distance"] == [None] * 3


def test_keys_compare_across_kinds_units_and_zones():
    noon = pd.to_datetime(["2020-01-01 12:00"] * 2)
    left = pd.DataFrame(
        {"x": 0, "t": noon.tz_localize("Europe/Paris"), "c": pd.Categorical(["b", None]), "n": 1.0}
    )
    times = [datetime.datetime(2020, 1, 1, hour, tzinfo=datetime.UTC) for hour in (11, 10, 10, 10)]
    right = pl.DataFrame({"x": range(4), "t": times, "c": list("babb"), "n": [1, 1, 2, 1]})
    right = right.cast({"c": pl.Enum(["b", "a"])})
    joined = join(left, right, "x", same=["c", "n"], before="t")
    assert joined["match_x"].tolist() == [3, pd.NA]


def test_geopandas_frames_join_on_their_points():
    import geopandas
    from shapely import LineString, Point

    def places(*shapes):
        return geopandas.GeoDataFrame({"n": range(len(shapes))}, geometry=[*shapes], crs=4326)

    left, right = places(Point(179.5, 0), None, Point()), places(Point(178, 0), Point(-179.5, 0))
    joined = join(left, right, "geometry")
    assert isinstance(joined, geopandas.GeoDataFrame) and joined.geometry.name == "geometry"
    assert joined.crs == joined["match_geometry"].crs == left.crs
    assert joined["match_geometry"].tolist() == [Point(-179.5, 0), None, None]
    assert joined["distance"][0] == pytest.approx(111_195.08)
    plain = pd.DataFrame({"lat": [0], "lon": [179.5]})
    for ours in (plain, pl.DataFrame(plain)):
        mixed = join(ours, right, ["lat", "lon"], right_on="geometry")
        assert type(mixed) is type(ours) and list(mixed["n"]) == [1]
    assert join(left.to_crs(3857), right.to_crs(3857), "geometry")["match_n"][0] == 0
    with pytest.raises(ValueError, match=r"right in WGS 84 / Pseudo-Mercator; pass right\.to_crs"):
        join(left, right.to_crs(3857), "geometry")
    with pytest.raises(ValueError, match="Pseudo-Mercator, and geographic points are degrees"):
        join(plain, right.to_crs(3857), ["lat", "lon"], right_on="geometry")
    with pytest.raises(ValueError, match=r"right\['geometry'\]: row 1 is not a point"):
        join(left, places(None, LineString([(0, 0), (1, 1)])), "geometry")


GOOD = {"x": [None, 1.0], "y": [0, 1], "lat": [None, 1], "lon": [0, 1], "key": [1, 2]}


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        ({}, {"on": ["x", "z"]}, ValueError, "left has no column 'z'"),
        ({}, {"right_on": ["x", "z"]}, ValueError, "right has no column 'z'"),
        ({"c": [1, 2]}, {"same": "c"}, ValueError, "left has no column 'c'"),
        ({}, {"right_on": "y"}, ValueError, "left has 2 coordinates in .*, and right has 1"),
        ({}, {"on": ["x", "x"]}, ValueError, "each of left's coordinates once"),
        ({}, {"on": []}, ValueError, "each of left's coordinates once"),
        ({}, {"on": {"x", "y"}}, TypeError, "a set has no order"),
        ({}, {"on": {"x": "y"}}, TypeError, "not a mapping; name right's in right_on"),
        ({}, {"same": {"key": "y"}}, TypeError, "same takes names of columns, not a mapping"),
        ({}, {"before": pd.Series([1, 2])}, TypeError, "before takes names of columns, not Series"),
        ({}, {"on": [["x", "y"]]}, TypeError, "on takes names of columns, not list"),
        ({}, {"on": ["lat", "lon", "y"]}, ValueError, "degrees are not lengths"),
        ({"ra": [1, 2], "dec": [1, 2]}, {"on": ["lat", "lon"], "right_on": ["ra", "dec"]},
         ValueError, "on the Earth and in the sky"),
        ({"key": ["1", "2"]}, {"different": "key"}, TypeError,
         r"right\['key'\] are text and left\['key'\] are numbers, which cannot be compared"),
        ({"key": ["1", "2"]}, {"before": "key"}, TypeError, "must be numbers or times, not text"),
        ({"key": [[1], [2]]}, {"same": "key"}, TypeError, "must be numbers, text or times"),
        ({"x": [None, "1"]}, {}, TypeError, r"right\['x'\]"),
        ({"x": [None, np.inf]}, {}, ValueError, "right: row 1 has a NaN or infinite"),
        ({"x": [None, BIG]}, {}, ValueError, r"right\['x'\]: row 1 has an integer that float64"),
        ({"lat": [None, 91]}, {"on": ["lat", "lon"]}, ValueError, "right: row 1 has a latitude"),
        ({}, {"k": 0}, ValueError, "k must be at least 1"),
        ({}, {"k": 2, "one_to_one": True}, ValueError, "k must be 1"),
        ({}, {"max_distance": -1}, ValueError, "max_distance must not be negative"),
        ({}, {"how": "outer"}, ValueError, "how must be one of 'left', 'inner'"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(change, options, error, message):
    with pytest.raises(error, match=message):
        join(pl.DataFrame(GOOD), pl.DataFrame(GOOD | change), **{"on": ["x", "y"], **options})


def test_a_bad_left_row_is_named_by_its_place():
    with pytest.raises(ValueError, match="left: row 1 has a latitude beyond"):
        join(pl.DataFrame(GOOD | {"lat": [None, 91]}), pl.DataFrame(GOOD), ["lat", "lon"])


def test_only_eager_frames_are_joined():
    import dask.dataframe as dd

    good = pd.DataFrame(GOOD)
    for lazy in (pl.LazyFrame(GOOD), dd.from_pandas(good)):
        with pytest.raises(TypeError, match="right is a lazy frame; collect it first"):
            join(good, lazy, "x")
    with pytest.raises(TypeError, match="left must be a pandas, Polars or Arrow frame, not dict"):
        join(GOOD, good, "x")


def test_a_result_that_cannot_fit_is_refused_and_one_that_only_might_not_is_given():
    many = pl.DataFrame({"x": np.arange(200_000.0)})
    with pytest.raises(MemoryError, match=r"40,000,000,000 rows.*lower k or max_distance"):
        join(many, many, "x", k=None)
    assert len(join(many, many, "x", k=100_000, max_distance=0)) == len(many)
