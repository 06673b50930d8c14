"""Making an error about a row of a part speak of the argument that the caller gave."""

import contextlib
from collections.abc import Callable, Iterator

from .errors import BadRowError


@contextlib.contextmanager
def renumbered(
    rows: int | Callable[[int], int] = 0, *, only: str | None = None, name: str | None = None
) -> Iterator[None]:
    """Reword a `BadRowError` that the block raises.

    `rows` is the row at which the part starts, or a function from the part's rows to the caller's.
    Errors about other arguments than `only` pass unchanged. `name` replaces the argument's name.
    """
    try:
        yield
    except BadRowError as error:
        if only not in (None, error.name):
            raise
        row = rows(error.row) if callable(rows) else rows + error.row
        raise type(error)(name or error.name, int(row), error.problem) from None
