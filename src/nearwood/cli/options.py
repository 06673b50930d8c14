"""The options that commands share, as plain data. Docstrings here are what --help prints."""

import csv
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from cyclopts import Group, Parameter

Metric = Literal["euclidean", "manhattan", "chebyshev", "cosine", "geographic", "sky"]

_COLUMNS = Group("Coordinates", sort_key=1)
_TEXT = Group("Reading the first file, where it leaves room for doubt", sort_key=2)
_QUERY_TEXT = Group("Reading QUERIES", sort_key=3)

STANDARD_INPUT = Path("-")


class Hints(NamedTuple):
    """The first file's options. They settle only what the file of queries leaves open."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None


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
    decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False)] = None
    quotes: Annotated[bool | None, Parameter(negative="--no-quotes")] = None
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
    query_decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False)] = None
    query_quotes: Annotated[bool | None, Parameter(negative="--query-no-quotes")] = None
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


@dataclass(frozen=True, kw_only=True)
class Job:
    """What `query` and `classify` have in common."""

    data: Path
    queries: Path | None
    output: Path | None
    source: Source
    query_dialect: QueryDialect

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

    def __post_init__(self) -> None:
        if (self.k is None) == (self.radius is None):
            raise ValueError("give either -k K, for the K nearest, or --radius R, for all within R")


@dataclass(frozen=True, kw_only=True)
class ClassifyJob(Job):
    label: str | None
    k: int
    weights: str
    plot: Path | None

    def __post_init__(self) -> None:
        if self.queries and self.plot:
            raise ValueError("--plot draws the leave-one-out scores, so it goes without QUERIES")


def names(option: str | None) -> list[str]:
    """The names in a,b,c. One that holds a comma goes in double quotes, as in a CSV file."""
    return next(csv.reader([option.replace("\n", " ")], skipinitialspace=True)) if option else []
