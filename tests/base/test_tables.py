"""The same data gives the same answer, or the same refusal, whatever holds it."""

import collections
import datetime
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import astropy.units
import dask.dataframe
import numpy as np
import oracle
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st

import nearwood
from nearwood import KDTree, spatial

BIG = 2**60 + 1
LINE = np.arange(6.0).reshape(3, 2)


def masked(cells):
    filled = [-9999 if cell is None else cell for cell in cells]
    return np.ma.array(filled, object, mask=[cell is None for cell in cells])


def exactly(kind):
    return lambda cells: [cell if cell is None else kind(cell) for cell in cells]


def arrow_backed(cells):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells)))


# Each takes a list of cells of one type, with None for a missing one.
PANDAS_COLUMNS = {
    "pandas objects": lambda cells: pd.Series(cells, dtype=object),
    "pandas nullable": lambda cells: pd.Series(pd.array(cells)),
    "pandas on Arrow": arrow_backed,
    "pandas categorical": lambda cells: pd.Series(pd.array(cells)).astype("category"),
}
ARROW_COLUMNS = {
    "Arrow": pa.array,
    "Arrow in chunks": lambda cells: pa.chunked_array([pa.array(cells)[:1], pa.array(cells)[1:]]),
    "Arrow dictionary": lambda cells: pa.array(cells).dictionary_encode(),
}
COLUMNS = {
    "list": list,
    "objects": lambda cells: np.array(cells, object),
    "pandas array": pd.array,
    "pandas index": lambda cells: pd.Index(pd.array(cells)),
    "Polars": pl.Series,
    **PANDAS_COLUMNS,
    **ARROW_COLUMNS,
}
NUMBER_COLUMNS = {
    **COLUMNS,
    "masked": masked,
    "Decimal": exactly(Decimal),
    "Fraction": exactly(Fraction),
}


def frame_of(make, column):
    return lambda table: make({name: column(cells) for name, cells in table.items()})


def rows_of(row):
    return lambda table: [row(list(cells)) for cells in zip(*table.values(), strict=True)]


# Each takes a dict of such lists.
FRAMES = {
    "Polars": pl.DataFrame,
    "Polars struct": lambda table: pl.DataFrame(table).to_struct(),
    "Arrow batch": pa.record_batch,
    **{name: frame_of(pd.DataFrame, column) for name, column in PANDAS_COLUMNS.items()},
    **{name: frame_of(pa.table, column) for name, column in ARROW_COLUMNS.items()},
}
NAMED_TABLES = {
    **FRAMES,
    "rows of pandas": lambda table: [row for _, row in FRAMES["pandas objects"](table).iterrows()],
}
TABLES = {
    **NAMED_TABLES,
    "lists": rows_of(list),
    "tuples": rows_of(tuple),
    "masked rows": rows_of(masked),
    "rows of Decimal": rows_of(exactly(Decimal)),
    "rows of Fraction": rows_of(exactly(Fraction)),
    "a series of rows": lambda table: pd.Series(rows_of(list)(table)),
}


@st.composite
def tables(draw):
    """Three rows of numbers, of which one cell may be missing or too large for float64."""
    kinds = st.sampled_from([st.integers(0, 9), st.integers(0, 99).map(lambda n: n / 8)])
    table = {name: draw(st.lists(draw(kinds), min_size=3, max_size=3)) for name in "ab"}
    cells, row = table[draw(st.sampled_from("ab"))], draw(st.integers(0, 2))
    odd = [cells[row], None, *([BIG, 2**60] if isinstance(cells[row], int) else [])]
    cells[row] = draw(st.sampled_from(odd))
    return table


def assert_outcome(call, data, cells_by_row, expected, refused=(None, BIG)):
    """The first row with a refused cell is named. Without one, `expected()` comes out."""
    bad = [row for row, cells in enumerate(cells_by_row) if any(c in refused for c in cells)]
    if bad:
        with pytest.raises(ValueError, match=f": row {bad[0]} "):
            call(data)
    else:
        np.testing.assert_array_equal(call(data), expected())


@pytest.mark.parametrize("form", TABLES)
@given(table=tables())
def test_points_and_queries_in_any_table(form, table):
    rows, data = rows_of(list)(table), TABLES[form](table)

    def inserted(points):
        tree = KDTree(np.empty((0, 2)))
        return tree.points[:] if len(tree.insert(points)) else None

    assert_outcome(lambda points: KDTree(points).points[:], data, rows, lambda: rows)
    assert_outcome(inserted, data, rows, lambda: rows)
    assert_outcome(
        lambda x: KDTree(LINE).nearest(x).distances,
        data,
        rows,
        lambda: oracle.norms(rows, LINE).min(axis=1),
    )


@pytest.mark.parametrize("form", NUMBER_COLUMNS)
@given(table=tables())
def test_radii_and_weights_in_any_column(form, table):
    cells, tree = table["a"], KDTree(LINE)
    data, rows = NUMBER_COLUMNS[form](cells), [[cell] for cell in cells]
    for call, refused in (
        (lambda r: tree.count_radius(LINE, r), [None]),
        (lambda r: tree.query(LINE + 1, 2, max_distance=r).indices, [None]),
        (lambda weights: tree.count_pairs([3, 9], weights=weights), [None, BIG]),
    ):
        assert_outcome(call, data, rows, lambda call=call: call(np.array(cells, float)), refused)


def plain(values):
    """Nested lists with None for any kind of null. Python compares their numbers exactly."""
    if isinstance(values, list | np.ndarray):
        return [plain(cell) for cell in values]
    return None if pd.isna(values) else values.item() if isinstance(values, np.generic) else values


@pytest.mark.parametrize("form", FRAMES)
@given(table=tables())
def test_values_in_any_frame_stay_whole(form, table):
    tree = KDTree(LINE, FRAMES[form](table))
    tree.insert(LINE, FRAMES[form](table))
    assert plain(tree.values[:]) == 2 * rows_of(list)(table)
    assert tree.value_columns == ("a", "b")


@pytest.mark.parametrize("form", COLUMNS)
@pytest.mark.parametrize(
    "cells", [[BIG, None, 3], [BIG, 2, 3], [0.5, None, 1.5], ["a", None, "b"], [True, None, False]]
)
def test_values_in_any_column_stay_whole(form, cells):
    assert plain(KDTree(LINE, COLUMNS[form](cells)).values[:]) == cells


@pytest.mark.parametrize("form", COLUMNS)
def test_masks_and_indices_in_any_column(form):
    tree, column = KDTree(LINE), COLUMNS[form]
    assert tree.nearest(LINE[0], allowed=column([False, False, True])).indices == 2
    assert tree.points[column([2, 0])].tolist() == LINE[[2, 0]].tolist()
    with pytest.raises(ValueError, match="allowed: row 1 is missing"):
        tree.query(LINE, allowed=column([True, None, True]))
    with pytest.raises(ValueError, match="indices: row 1 is missing"):
        tree.remove(column([0, None]))
    with pytest.raises(TypeError, match="booleans"):
        tree.remove(column([True, False]))
    with pytest.raises(TypeError, match="boolean for each"):
        tree.query(LINE, allowed=column([1, 0, 1]))


@pytest.mark.parametrize(
    "column",
    [
        lambda rows: pl.Series(rows),
        lambda rows: pl.Series(rows, dtype=pl.Array(pl.Int64, 2)),
        lambda rows: pa.array(rows, pa.list_(pa.int64(), 2)),
        lambda rows: [pl.Series(row) for row in rows],
    ],
)
def test_a_column_of_rows_serves_as_points(column):
    assert KDTree(column([[1, 2], [3, 4]])).points[:].tolist() == [[1, 2], [3, 4]]
    for bad in (BIG, None):
        with pytest.raises(ValueError, match="points: row 1 "):
            KDTree(column([[1, 2], [3, bad]]))


@pytest.mark.parametrize("form", FRAMES)
@pytest.mark.parametrize("zone", [None, datetime.UTC])
def test_times_are_not_taken_for_numbers(form, zone, tmp_path):
    times = [datetime.datetime(2020, 1, day, tzinfo=zone) for day in (1, 2, 3)]
    frame = FRAMES[form]({"when": times, "mass": [0.5, 1.5, 2.5]})
    with pytest.raises(TypeError, match="not a real number"):
        KDTree(frame)
    KDTree(LINE, frame).save(tmp_path / "tree")
    assert nearwood.load(tmp_path / "tree").values[:, 0].tolist() == times


@pytest.mark.parametrize("form", [form for form in FRAMES if form != "pandas objects"])
def test_a_frame_of_booleans_stays_boolean(form):
    flags = FRAMES[form]({"a": [True, False, True], "b": [False, False, True]})
    assert KDTree(LINE, flags).values.dtype == np.bool_


def test_polars_keeps_its_nanoseconds():
    times = np.array([1, 2, 3], "M8[ns]")
    assert list(KDTree(LINE, pl.DataFrame({"t": times, "n": [1, 2, 3]})).values[:, 0]) == [*times]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda times: times.dt.replace_time_zone("UTC"),
        lambda times: times.dt.time(),
        lambda times: times.to_frame().to_struct().reshape((3, 1)),
        lambda times: times.reshape((3, 1)).arr.to_list(),
        lambda times: times.dt.replace_time_zone("UTC").reshape((3, 1)),
    ],
    ids=["zone", "time of day", "struct", "list", "array with a zone"],
)
def test_nanoseconds_that_polars_would_drop_are_refused(wrap):
    times = np.array([1000, 2000, 3000], "M8[ns]")
    whole = wrap(pl.Series("t", times))
    assert KDTree(LINE, whole).values[:].tolist() == whole.to_list()
    with pytest.raises(ValueError, match="values has nanoseconds"):
        KDTree(LINE, wrap(pl.Series("t", times + 1)))


@pytest.mark.parametrize("form", [pl.Series, lambda texts: pl.DataFrame({"text": texts})])
@pytest.mark.parametrize(("odd", "kind"), [("b", "U"), ("b" * 65, "O"), ("b\0", "O")])
def test_polars_text_has_a_fixed_width_only_if_that_suits_it(form, odd, kind):
    values = KDTree(LINE, form(["a", odd, ""])).values[:]
    assert (values.ravel().tolist(), values.dtype.kind) == (["a", odd, ""], kind)


@pytest.mark.parametrize(
    ("dtype", "new", "stored"),
    [
        ("M8[s]", pd.Timestamp("2020-01-01 00:00:00.000000001"), "2020-01-01T00:00:00.000000001"),
        ("M8[s]", datetime.datetime(2020, 1, 1, 12), "2020-01-01T12"),
        ("M8[D]", datetime.date(2020, 1, 1), "2020-01-01"),
        ("M8[s]", pd.NaT, "NaT"),
        ("m8[s]", pd.Timedelta(3, "ns"), 3),
        ("m8[s]", datetime.timedelta(microseconds=2), 2000),
    ],
)
def test_a_time_object_joins_numpy_times(dtype, new, stored, tmp_path):
    tree = KDTree(LINE, np.arange(3).astype(dtype))
    tree.insert((9, 9), new)
    tree.save(tmp_path / "tree")
    values = nearwood.load(tmp_path / "tree").values
    assert values.dtype.kind == dtype[0]
    np.testing.assert_array_equal(values[3], np.array(stored, f"{dtype[:2]}[ns]"))


def test_objects_that_are_times_or_exact_numbers_are_saved(tmp_path):
    zoned = pd.Timestamp("2020-10-25 01:30:00.000000001", tz="UTC").tz_convert("Europe/Paris")
    items = [
        *(zoned, zoned.floor("s", ambiguous=False).to_pydatetime(), pd.Timestamp(0, unit="s")),
        *(pd.NaT, pd.Timedelta(1), datetime.date(1, 2, 3), datetime.time(4, 5)),
        *(datetime.timedelta(-1, 2, 3), np.datetime64("3000-01"), np.timedelta64(5, "10ms")),
        *(Decimal("0.10"), Fraction(1, 3)),
    ]
    KDTree(np.zeros((len(items), 1)), items).save(tmp_path / "tree")
    assert repr(list(nearwood.load(tmp_path / "tree").values)) == repr(items)


# Names

STRAIGHT, SWAPPED = {"a": [1, 2], "b": [3, 4]}, {"b": [3, 4], "a": [1, 2]}


@pytest.mark.parametrize("form", NAMED_TABLES)
@pytest.mark.parametrize("start", [np.empty((0, 2)), LINE])
def test_the_first_frame_sets_the_names(form, start, tmp_path):
    straight, swapped = NAMED_TABLES[form](STRAIGHT), NAMED_TABLES[form](SWAPPED)
    built = KDTree(start, start)
    built.insert(straight, straight)
    built.save(tmp_path / "tree")
    for tree in (built, nearwood.load(tmp_path / "tree")):
        assert tree.columns == tree.value_columns == ("a", "b")
        for call, arguments in (
            (tree.insert, (swapped, straight)),
            (tree.insert, (straight, swapped)),
            (tree.insert, ((0, 0), pd.Series({"b": 3, "a": 1}))),
            (tree.update, ([0, 1], swapped)),
            (tree.query, (swapped,)),
        ):
            with pytest.raises(ValueError, match=r"columns \['b', 'a'\]"):
                call(*arguments)
        assert tree.values[:].tolist() == [*start.tolist(), [1, 3], [2, 4]]


def test_rows_in_a_deque_keep_their_names():
    rows = collections.deque(row for _, row in pd.DataFrame(SWAPPED).iterrows())
    with pytest.raises(ValueError, match="x has the columns"):
        KDTree(pd.DataFrame(STRAIGHT)).query(rows)


def test_a_refused_insert_sets_no_names():
    tree = KDTree(LINE)
    with pytest.raises(ValueError, match="NaN"):
        tree.insert(pd.DataFrame({"a": [np.nan], "b": [0.0]}))
    assert tree.columns is None


def test_arguments_that_go_together_have_the_same_names():
    ab, ba, tree = pd.Series({"a": 1, "b": 2}), pd.Series({"b": 2, "a": 1}), KDTree(LINE)
    for call in (
        lambda: KDTree([ab, ba]),
        lambda: tree.query_box(ab, ba),
        lambda: tree.metric(pl.DataFrame(STRAIGHT), pa.table(SWAPPED)),
        lambda: KDTree(pd.DataFrame(STRAIGHT), period=ba),
    ):
        with pytest.raises(ValueError, match=r"columns \['b', 'a'\]"):
            call()


def test_names_may_repeat_or_be_those_of_attributes():
    for names in (["a", "a"], ["unit", "units"], ["toarray", "columns"]):
        frame = pd.DataFrame(LINE, columns=names)
        for table in (frame, pa.table(list(LINE.T.copy()), names=names)):
            tree = KDTree(table, table)
            assert (tree.columns, tree.nearest(frame.iloc[1]).indices) == (tuple(names), 1)


@pytest.mark.parametrize("index", [[0, 1, 2], ["a", "a", "b"], [(0, 1), (1, 0), (1, 1)]])
def test_rows_that_do_not_line_up_are_refused(index):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "n": [0, 1, 2]}, pd.Index(index))
    x, other, tree = frame[["x"]], frame[::-1], KDTree([[0], [1], [2]], [1, 2, 3])
    for call in (
        lambda: KDTree(x, other.n),
        lambda: tree.insert(x, other.n),
        lambda: tree.update(other.n, x),
        lambda: tree.query(x, max_distance=other.x),
        lambda: tree.regress(x, max_distance=other.x),
        lambda: tree.query_radius(x, other.x),
        lambda: tree.iter_radius(x, other.x),
        lambda: tree.count_radius(x, other.x),
        lambda: tree.query_box(x, other[["x"]] + 9),
        lambda: tree.query_self(max_distance=frame.x, allowed=other.x > 1),
        lambda: tree.metric(x, other[["x"]]),
    ):
        with pytest.raises(ValueError, match=r"row 0 .* different orders"):
            call()
    for values in (other.n.to_numpy(), other.n.set_axis([7, 8, 9])):
        assert list(KDTree(x, values).values) == [2, 1, 0]


def test_lazy_frames():
    lazy = dask.dataframe.from_pandas(pd.DataFrame(STRAIGHT), 2)
    assert KDTree(lazy).columns == ("a", "b")
    with pytest.raises(TypeError, match="compute their frame once"):
        KDTree(lazy, lazy.a)
    with pytest.raises(TypeError, match="collect it first"):
        KDTree(pl.LazyFrame(STRAIGHT))


# Masks and units


@pytest.mark.parametrize(
    "row",
    [np.ma.masked_equal([3, -9999], -9999), [3, np.ma.masked], Masked([3, -9999], [False, True])],
    ids=type,
)
@pytest.mark.parametrize("holder", [list, collections.deque])
def test_a_mask_in_a_later_row_is_seen(row, holder):
    rows = holder([[1, 2], row])
    for call in (lambda: KDTree(rows), lambda: KDTree(LINE[:2], rows)):
        with pytest.raises(ValueError, match=r"row 1 .*masked"):
            call()
    with pytest.raises(ValueError, match="row 3 has a masked"):
        KDTree(LINE).query([LINE[:2], rows])


@pytest.mark.parametrize("km", [astropy.units.km, pint.get_application_registry().km], ids=type)
def test_units_are_refused_in_any_argument(km):
    tree, one = KDTree(LINE, [1, 2, 3]), 1 * km
    for call in (
        lambda: KDTree(LINE * km),
        lambda: KDTree([[1, 2], [3, one]]),
        lambda: KDTree([[1, 2], LINE[0] * km]),
        lambda: KDTree(LINE, LINE[:, 0] * km),
        lambda: KDTree(LINE, [1, 2, one]),
        lambda: KDTree(LINE, period=one),
        lambda: tree.insert((0, 0), one),
        lambda: tree.query(LINE[0] * km),
        lambda: tree.query(LINE, one),
        lambda: tree.query(LINE, eps=one),
        lambda: tree.query(LINE, max_distance=300 * km),
        lambda: tree.query_radius(LINE, [one] * 3),
        lambda: tree.query_box(LINE, LINE * km),
        lambda: tree.pairs(one),
        lambda: tree.count_pairs(1, weights=LINE[:, 0] * km),
        lambda: tree.regress(LINE, fill=one),
        lambda: tree.remove(one),
        lambda: spatial.KDTree(LINE).query(LINE, distance_upper_bound=one),
        lambda: spatial.KDTree(LINE).query_ball_point(LINE[0], one),
    ):
        with pytest.raises(TypeError, match=r"carries a unit .*(to_value|magnitude)"):
            call()


def test_arrays_and_lists_never_import_narwhals():
    program = """
import sys, numpy, nearwood
tree = nearwood.KDTree(numpy.eye(2), ["a", "b"])
tree.insert((1, 1), "c")
tree.query([[0, 1]], max_distance=numpy.float64(3), allowed=[True] * 3)
tree.remove(range(1))
print("narwhals" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
