"""The options that commands share, as plain data. Docstrings here are what --help prints."""

import csv
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from cyclopts import Group, Parameter

Metric = Literal["euclidean", "manhattan", "chebyshev", "cosine", "geographic", "sky"]
Mark = Literal[".", ","]

_MATCHING = Group("Matching", sort_key=0)
_COLUMNS = Group("Coordinates", sort_key=1)
_TEXT = Group("Reading the first file, where it leaves room for doubt", sort_key=2)
_QUERY_TEXT = Group("Reading QUERIES", sort_key=3)

STANDARD_INPUT = Path("-")


class Hints(NamedTuple):
    """The first file's options. They settle only what the file of queries leaves open."""

    header: bool | None = None
    separator: str | None = None
    decimal: Mark | None = None


@Parameter(name="*", group=_TEXT)
@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a file is written. What is None is left to the file itself.

    Parameters
    ----------
    sheet
        The sheet of a workbook: its name, or its number from 1.
    header
        Whether the first row holds names. Without names, columns are column1, column2, ...
    delimiter
        What stands between cells: a character, or "tab".
    decimal
        The decimal mark: "." or ",".
    quotes
        Whether a " at the start of a cell quotes it, or is text.
    totals
        Whether a last row that equals the sum of the others is left out, or is a point.
    skip
        Lines to pass over at the top.
    encoding
        For a file that is not UTF-8: utf-16, cp1252, ...
    crs
        The coordinate system, such as EPSG:25832, or "none" to ignore the one that is declared.
    """

    sheet: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    delimiter: str | None = None
    decimal: Annotated[Mark | None, Parameter(show_choices=False)] = None
    quotes: Annotated[bool | None, Parameter(negative="--no-quotes")] = None
    totals: Annotated[bool | None, Parameter(negative="--no-totals")] = None
    skip: int | None = None
    encoding: str | None = None
    crs: str | None = None
    hints: Annotated[Hints, Parameter(parse=False)] = field(default_factory=Hints)

    def __post_init__(self) -> None:
        if (self.skip or 0) < 0:
            raise ValueError(f"--skip must be a number of lines, not {self.skip}")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f'--delimiter must be one character or "tab", not {self.delimiter!r}')

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", r"\t") else self.delimiter


@Parameter(name="*", group=_QUERY_TEXT)
@dataclass(frozen=True, kw_only=True)
class QueryDialect:
    """How the file of queries is written.

    Parameters
    ----------
    query_columns
        Its coordinates, if they have other names: in the same order, but latitude or RA first.
    query_sheet
        As --sheet.
    query_header
        As --header.
    query_delimiter
        As --delimiter.
    query_decimal
        As --decimal.
    query_quotes
        As --quotes.
    query_totals
        As --totals.
    query_skip
        As --skip.
    query_encoding
        As --encoding.
    query_crs
        As --crs.
    """

    query_columns: str | None = None
    query_sheet: str | None = None
    query_header: Annotated[bool | None, Parameter(negative="--query-no-header")] = None
    query_delimiter: str | None = None
    query_decimal: Annotated[Mark | None, Parameter(show_choices=False)] = None
    query_quotes: Annotated[bool | None, Parameter(negative="--query-no-quotes")] = None
    query_totals: Annotated[bool | None, Parameter(negative="--query-no-totals")] = None
    query_skip: int | None = None
    query_encoding: str | None = None
    query_crs: str | None = None

    def over(self, base: Dialect) -> Dialect:
        own = {name.removeprefix("query_"): given for name, given in vars(self).items()}
        del own["columns"]
        return replace(base, **{name: given for name, given in own.items() if given is not None})


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Source:
    """How the first file becomes a tree.

    Parameters
    ----------
    columns
        As a,b,c, or "all" for every numeric one but the label. By default x,y(,z), lat,lon,
        ra,dec or the geometry. A column of lists or of points stands for all its numbers.
    metric
        By default euclidean, but geographic (metres) for lat and lon, and sky (degrees) for RA
        and Dec.
    scale
        Standardise each coordinate by the first file's mean and standard deviation.
    workers
        Threads. By default, every core.
    """

    columns: Annotated[str | None, Parameter(group=_COLUMNS)] = None
    metric: Annotated[Metric | None, Parameter(group=_COLUMNS)] = None
    scale: Annotated[bool, Parameter(group=_COLUMNS, show_default=False)] = False
    workers: int | None = None
    dialect: Dialect = field(default_factory=Dialect)

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1 and self.workers != -1:
            raise ValueError(f"--workers must be at least 1, or -1 for all, not {self.workers}")


class Condition(NamedTuple):
    """One column of --same, --different or --before."""

    test: str
    name: str

    def __str__(self) -> str:
        return f"--{self.test} {self.name}"


@Parameter(name="*", group=_MATCHING)
@dataclass(frozen=True, kw_only=True)
class Matching:
    """Which rows may match a query.

    Parameters
    ----------
    same
        Columns of both files, as a,b, in which a row must equal the query.
    different
        Columns in which it must differ from the query.
    before
        Columns of numbers or times, such as 2024-05-31 14:00, in which it must be less.
    one_to_one
        Give each query a row of its own, nearest pairs first.
    how
        With left, a query that has no match gets a line with an empty answer; with inner, none.
        By default it has that line unless --radius is given.
    """

    same: str | None = None
    different: str | None = None
    before: str | None = None
    one_to_one: Annotated[bool, Parameter(show_default=False)] = False
    how: Literal["left", "inner"] | None = None

    @property
    def conditions(self) -> list[Condition]:
        tests = ("same", "different", "before")
        return [Condition(test, name) for test in tests for name in names(getattr(self, test))]


@dataclass(frozen=True, kw_only=True)
class Job:
    """What all the commands that write rows have in common."""

    data: Path
    output: Path | None
    source: Source
    scheduler: str | None
    queries: Path | None = None
    query_dialect: QueryDialect = field(default_factory=QueryDialect)

    @property
    def dialect_of_queries(self) -> Dialect:
        first = self.source.dialect
        is_same = self.queries == self.data and self.query_dialect.query_sheet is None
        if is_same and self.data == STANDARD_INPUT:
            raise ValueError("standard input can be only one of the two files")
        hints = Hints(first.header, first.separator, first.decimal)
        return self.query_dialect.over(first if is_same else Dialect(hints=hints))


@dataclass(frozen=True, kw_only=True)
class QueryJob(Job):
    k: int | None
    radius: str | None
    keep: list[str]
    keep_query: list[str]
    matching: Matching

    def __post_init__(self) -> None:
        if self.matching.one_to_one and (self.k or 1) != 1:
            raise ValueError("--one-to-one gives each query one row, so it goes without -k")
        if self.matching.one_to_one and not self.queries:
            raise ValueError("--one-to-one matches the rows of two files, so it needs QUERIES")
        if not self.matching.one_to_one:
            check_reach(self.k, self.radius)


@dataclass(frozen=True, kw_only=True)
class ClassifyJob(Job):
    label: str | None
    k: int
    weights: str
    plot: Path | None

    def __post_init__(self) -> None:
        if self.queries and self.plot:
            raise ValueError("--plot draws the leave-one-out scores, so it goes without QUERIES")
        if self.scheduler and not self.queries:
            raise ValueError("--scheduler needs QUERIES; leave-one-out scores are for one machine")


def check_reach(k: int | None, radius: str | None) -> None:
    if k is None and radius is None:
        raise ValueError("give -k K, for the K nearest, --radius R, for all within R, or both")


def names(option: str | None) -> list[str]:
    """The names in a,b,c. One that holds a comma goes in double quotes, as in a CSV file."""
    return next(csv.reader([option.replace("\n", " ")], skipinitialspace=True)) if option else []
