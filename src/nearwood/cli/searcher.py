"""What the commands ask of DATA, whether it is in one tree or on a cluster."""

import abc
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

import pyarrow as pa

from .._base.types import Array
from ..joining.terms import Terms
from ..results import Matches
from ..shape import LocalShape
from .batches import Batch, Reader
from .keys import Kinds
from .queries import FileRows
from .space import Space
from .tables import Table

_Found = TypeVar("_Found")
# Called with each batch of rows in turn, it answers for those that are complete.
Answer: TypeAlias = Callable[[Batch], _Found]


class Run(NamedTuple):
    """The matches of some queries. `look_up` gives the row numbers of `indices`, and kept cells."""

    matches: Matches
    look_up: Callable[[pa.Array], list[pa.Array]]


class Searcher(abc.ABC):
    """It has `count` points, out of the `row_count` rows of `table`. A saved tree has no table."""

    space: Space
    count: int
    row_count: int
    table: Table | None
    reader: Reader
    kept_fields: list[pa.Field]
    key_kinds: Kinds

    @abc.abstractmethod
    def matches(self, asked: FileRows | None, terms: Terms) -> Answer[Iterator[Run]]:
        """Without `asked`, each row's matches among the others."""

    @abc.abstractmethod
    def votes(self, asked: FileRows, k: int, weights: str) -> tuple[Answer[Array], pa.DataType]: ...

    # These answer for the rows of DATA itself.

    @abc.abstractmethod
    def clusters(self, r: float, min_points: int) -> Answer[Array]: ...

    @abc.abstractmethod
    def shapes(
        self, k: int | None, r: float | None, toward: Array | None
    ) -> Answer[LocalShape]: ...

    @abc.abstractmethod
    def spaced(self, spacing: float) -> Answer[Array]:
        """Whether `thin` keeps each row."""

    @abc.abstractmethod
    def farthest(self, count: int) -> Answer[Array]:
        """Whether `farthest` chooses each row."""
