"""Errors that several layers raise or catch."""

from .types import FORMAT_VERSION, Array


class BadRowError(ValueError):
    """A row of an argument that cannot be used."""

    def __init__(self, name: str, row: int, problem: str) -> None:
        super().__init__(name, row, problem)
        self.name, self.row, self.problem = name, row, problem

    def __str__(self) -> str:
        return f"{self.name}: row {self.row} {self.problem}"


class NullCellError(BadRowError, TypeError):
    """`None` among numbers. It is of the wrong type, and it is also a missing value, like NaN."""


class FormatError(ValueError):
    """Why a file or a pickle cannot be loaded."""


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise FormatError(
            f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade nearwood"
        )


def refuse_rows(bad: Array, name: str, problem: str) -> None:
    """Raise for the first row that has a true entry in `bad`."""
    if bad.any():
        width = bad.shape[-1] if bad.ndim > 1 else 1
        raise BadRowError(name, int(bad.argmax()) // width, problem)
