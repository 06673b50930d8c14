"""The options that commands share, as plain data. Docstrings here are what --help prints."""

import csv
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

Metric = Literal["euclidean", "manhattan", "chebyshev", "cosine", "geographic", "sky"]

_COLUMNS = Group("Coordinates", sort_key=1)
_TEXT = Group("Reading text files", sort_key=2)
_QUERY_TEXT = Group("Reading QUERIES, where it differs from the first file", sort_key=3)


@Parameter(name="*", group=_TEXT)
@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a text file is written.

    Parameters
    ----------
    header
        Whether the first row holds names. Without names, columns are column1, column2, ...
    delimiter
        What stands between cells: a character, or "tab".
    decimal
        The decimal mark: "." (the default) or ",".
    skip
        Lines to pass over at the top, such as a title.
    encoding
        For a file that is not UTF-8: utf-16, cp1252, ...
    """

    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    delimiter: str | None = None
    decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False)] = None
    skip: int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if (self.skip or 0) < 0:
            raise ValueError(f"--skip must be a number of lines, not {self.skip}")


@Parameter(name="*", group=_QUERY_TEXT)
@dataclass(frozen=True, kw_only=True)
class QueryDialect:
    """What sets the file of queries apart.

    Parameters
    ----------
    query_columns
        Its coordinates, if they have other names: in the same order, but latitude or RA first.
    query_header
        As --header.
    query_delimiter
        As --delimiter.
    query_decimal
        As --decimal.
    query_skip
        As --skip.
    query_encoding
        As --encoding.
    """

    query_columns: str | None = None
    query_header: Annotated[bool | None, Parameter(negative="--query-no-header")] = None
    query_delimiter: str | None = None
    query_decimal: Annotated[Literal[".", ","] | None, Parameter(show_choices=False)] = None
    query_skip: int | None = None
    query_encoding: str | None = None

    def over(self, shared: Dialect) -> Dialect:
        own = {name: getattr(self, f"query_{name}") for name in vars(shared)}
        return replace(shared, **{name: given for name, given in own.items() if given is not None})


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Source:
    """How the first file becomes a tree.

    Parameters
    ----------
    columns
        As a,b,c, or "all" for every numeric one but the label. By default x,y(,z), lat,lon or
        ra,dec.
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
