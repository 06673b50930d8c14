"""Computing the result of a data frame's shuffle once, since its rows have no fixed order.

A merge, a sort or a `set_index` puts rows in the order in which they happen to arrive. Dask also
shuffles anew for each choice of columns, so even within one computation `frame[["x", "y"]]` and
`frame["label"]` need not line up. Their unoptimised graphs do share the shuffle.
"""

import warnings
from collections.abc import Container
from typing import Any

import dask
import dask.array as da
from dask.core import get_dependencies

from .._base import frames, labels
from .blocks import is_frame
from .graph import Graph, Key

# Dask's names for a step of each kind of shuffle.
_SHUFFLES = (
    "zpartd",  # on disk
    "shuffle-transfer",
    "hash-join-transfer",
    "split-taskshuffle",
    "inter-broadcastjoin",
)
_ROWS_A_PARTITION = 2**21


def paired(rows: Any, name: str, *besides: tuple[str, Any]) -> list[Any]:
    """Some rows and what goes beside them, in a form whose order can be checked.

    Each of `besides` is a name and its data, which may be `None`.
    """
    named = [(name, rows), *besides]
    if any(is_frame(data) for _, data in named):
        named = [(own, _with_index_kept(data)) for own, data in named]
    else:
        for own, data in besides:
            labels.check_aligned(rows, name, data, own)
    given = [(own, data) for own, data in named if data is not None]
    pinned = iter(_pinned([data for _, data in given], [own for own, _ in given]))
    return [None if data is None else next(pinned) for _, data in named]


def refuse_shuffled(data: Any, name: str) -> None:
    """For data that must line up with points that were read earlier."""
    graph = Graph()
    if dask.is_dask_collection(data):
        graph.include(data, optimize=False)
    if _has_shuffle(graph.tasks):
        raise ValueError(
            f"{name}: the rows come out of a shuffle (a merge or a sort, for example), and may not "
            "line up with the points; call persist() on one frame that holds both, and take them "
            "from the result"
        )


def _with_index_kept(data: Any) -> Any:
    """A pandas object as a Dask one, so that its index is compared with its partner's."""
    if frames.index_of(data) is None:
        return data
    import dask.dataframe as dd

    data = data.set_axis(data.index.to_flat_index())  # Dask has no MultiIndex
    with dask.config.set({"dataframe.convert-string": False}):  # it would turn any object to text
        return dd.from_pandas(data, chunksize=_ROWS_A_PARTITION, sort=False)


def _pinned(given: list[Any], names: list[str]) -> list[Any]:
    """The same, with any shuffle behind them computed and kept."""
    graphs = [Graph() for _ in given]
    outputs = [
        graph.include(data, optimize=False) if dask.is_dask_collection(data) else []
        for graph, data in zip(graphs, given, strict=True)
    ]
    if not any(_has_shuffle(graph.tasks) for graph in graphs):
        return given
    if len(given) == 1:  # there is nothing to share, so unused columns can be optimised away
        graphs = [Graph()]
        outputs = [graphs[0].include(given[0])]

    whole = Graph({key: task for graph in graphs for key, task in graph.tasks.items()})
    shared = set(graphs[0].tasks).intersection(*(graph.tasks for graph in graphs))
    later, last_shared = _walk_back(whole, [key for keys in outputs for key in keys], shared)
    if _has_shuffle(later):
        raise ValueError(
            f"{' and '.join(names)} do not come out of the same shuffle (a merge or a sort, for "
            "example), so their rows may not line up; call persist() on one frame that holds them, "
            "and take them from the result"
        )
    warnings.warn(
        f"{names[0]}: the rows come out of a shuffle, which may order them anew each time. They "
        "were computed once and kept, and row numbers refer to that computation. To match the "
        "numbers to your rows, call persist() on the frame and pass columns of the result",
        stacklevel=4,
    )
    kept = Graph({**later, **whole.hold(last_shared)})
    return [_rebuilt(data, kept, keys) for data, keys in zip(given, outputs, strict=True)]


def _has_shuffle(tasks: dict[Key, Any]) -> bool:
    names = {key[0] if isinstance(key, tuple) else key for key in tasks}
    return any(step in str(name) for name in names for step in _SHUFFLES)


def _walk_back(
    graph: Graph, outputs: list[Key], shared: Container[Key]
) -> tuple[dict[Key, Any], list[Key]]:
    """The tasks between the `shared` ones and the outputs, and the shared ones that they read."""
    reached, waiting = set(outputs), list(outputs)
    while waiting:
        if (key := waiting.pop()) not in shared:
            needed = get_dependencies(graph.tasks, key) - reached
            reached |= needed
            waiting += needed
    later = {key: graph.tasks[key] for key in reached if key not in shared}
    return later, list(reached - later.keys())


def _rebuilt(data: Any, graph: Graph, keys: list[Key]) -> Any:
    if is_frame(data):
        return graph.frame(keys, data._meta)
    return da.Array(dict(graph.tasks), data.name, data.chunks, meta=data._meta)
