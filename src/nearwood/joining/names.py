"""What a join reads from the names of columns, and which names it gives."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._base import axes

LEFT_PREFIX, RIGHT_PREFIX = "query_", "match_"


def metric_of(names: Sequence[Any]) -> str | None:
    """The metric of two columns that are named as angles."""
    return axes.metric_for(tuple(names)) if len(names) == 2 else None


def is_backwards(names: Sequence[Any], metric: str) -> bool | None:
    """Whether two angles come against their metric's order. `None` if the names do not say."""
    if axes.contradict(tuple(names), metric):
        return True
    return False if axes.contradict(tuple(names)[::-1], metric) else None


def renamed(
    names: Sequence[Any],
    taken: Iterable[Any],
    prefix: str,
    fold: Callable[[Any], Any] = lambda name: name,
    distinct: bool = False,
) -> list[Any]:
    """A name that is `taken` gets `prefix` before it until it is free.

    Two names are the same if `fold` makes them equal. If `distinct`, each name takes itself too.
    """
    clashing = set(map(fold, taken))
    used, result = clashing | set(map(fold, names)), []
    for name in names:
        if fold(name) in clashing:
            while fold(name) in used:
                name = f"{prefix}{name}"
            used.add(fold(name))
        if distinct:
            clashing.add(fold(name))
        result.append(name)
    return result
