"""Writing a Dask task graph step by step, and handing it to Dask."""

import functools
import operator
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.task_spec import Alias, DataNode, List, Task, TaskRef
from distributed import Future, futures_of

Key: TypeAlias = Any


class Graph:
    """Tasks by key. Each step of the work is one group of tasks, under a name of its own."""

    # Dask's scheduler never moves a task of this name to another worker, so trivial steps use it.
    INSTANT = "split-shuffle"

    def __init__(self, tasks: dict[Key, Any] | None = None) -> None:
        self.tasks = {} if tasks is None else tasks

    def include(self, collection: Any, optimize: bool = True) -> list[Key]:
        """Take in a Dask array or data frame, and return the keys of its blocks."""
        blocks = collection.to_delayed(optimize_graph=optimize)
        blocks = blocks.ravel() if isinstance(blocks, np.ndarray) else blocks
        self.tasks.update(blocks[0].dask)
        # Optimising drops the futures of persisted data, without which a cluster would free it.
        self.tasks.update({future.key: future for future in futures_of(collection)})
        return [block.key for block in blocks]

    def step(self, label: str, calls: Iterable[tuple[Any, ...]]) -> list[Key]:
        """Add tasks. Each is a function, then a key or a list of keys for each argument."""
        name = f"{label}-{uuid.uuid4().hex}"
        tasks = {
            (name, at): Task((name, at), function, *map(_reference, arguments))
            for at, (function, *arguments) in enumerate(calls)
        }
        self.tasks.update(tasks)
        return list(tasks)

    def map(self, label: str, function: Callable[..., Any], *keys: Sequence[Key]) -> list[Key]:
        return self.step(label, ((function, *row) for row in zip(*keys, strict=True)))

    def constants(self, items: Iterable[Any]) -> list[Key]:
        name = f"constant-{uuid.uuid4().hex}"
        nodes = {(name, at): DataNode((name, at), item) for at, item in enumerate(items)}
        self.tasks.update(nodes)
        return list(nodes)

    def item(self, at: int, keys: list[Key]) -> list[Key]:
        return self.map(self.INSTANT, operator.itemgetter(at), keys)

    def compute(self, keys: list[Key], here: bool = False) -> list[Any]:
        """Run some tasks, whose results are small, and bring those here."""
        (key,) = self.step("collect", [(list, keys)])
        return Delayed(key, dict(self.tasks)).compute(scheduler="sync" if here else None)

    def persist(self, keys: list[Key]) -> da.Array:
        """Run one step and keep its results where they are. Dask can redo any that it loses."""
        return self.array(keys, ((1,) * len(keys),), np.dtype(object)).persist()

    def hold(self, keys: list[Key]) -> dict[Key, Any]:
        """Run some tasks, and return stand-ins for them that hold their results or futures."""
        results = (get_scheduler() or dask.threaded.get)(self.tasks, keys, sync=False)
        return {
            key: result if isinstance(result, Future) else DataNode(key, result)
            for key, result in zip(keys, results, strict=True)
        }

    def array(self, keys: list[Key], chunks: tuple[Any, ...], dtype: np.dtype[Any]) -> da.Array:
        """The results of one step as an array that is chunked along its first axis."""
        rest = (0,) * (len(chunks) - 1)
        name = f"{self.INSTANT}-{uuid.uuid4().hex}"
        blocks = {(name, at, *rest): Alias((name, at, *rest), key) for at, key in enumerate(keys)}
        return da.Array({**self.tasks, **blocks}, name, chunks, meta=np.empty((0, *rest), dtype))

    def frame(self, keys: list[Key], no_rows: Any) -> Any:
        """The results of one step as a data frame with the columns of `no_rows`."""
        import dask.dataframe as dd

        return dd.from_graph(dict(self.tasks), no_rows, (None,) * (len(keys) + 1), keys, "table")


def _reference(argument: Key | list[Key]) -> Any:
    return List(*map(TaskRef, argument)) if isinstance(argument, list) else TaskRef(argument)


def call(function: Callable[..., Any], *constants: Any) -> Callable[..., Any]:
    """A function with its first arguments fixed, for a task that gives it the rest."""
    return functools.partial(function, *constants)
