"""One round of questions from blocks of queries to *holders*: pieces, or blocks of values."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from ..results import offsets_of
from .exchange import Mail, Parcel, exchange
from .graph import Graph, Key, call

Questions = Mapping[int, tuple[Array, ...]]  # by holder; the first array has the askers' rows


class AnswerTasks(NamedTuple):
    """Which tasks answer for each holder. A busy one has several, for other workers to take."""

    offsets: Array  # holder h has the tasks offsets[h] to offsets[h + 1]

    @classmethod
    def for_loads(cls, loads: Array, blocks: int) -> "AnswerTasks":
        """`loads` is how many tasks' worth of questions each holder should expect."""
        return cls(offsets_of(np.clip(np.rint(loads), 1, blocks).astype(np.int64)))

    def task_for(self, holder: int, block: int) -> int:
        first, stop = self.offsets[holder : holder + 2].tolist()
        return first + block % (stop - first)


def ask(
    graph: Graph,
    holders: list[Key],
    answerers: AnswerTasks,
    pose: Callable[..., Questions],
    answer: Callable[..., Mail],
    *blocks: list[Key],
) -> list[Key]:
    """Each block's replies, when it asks `pose(*block)` and gets `answer(holder, mail)`."""
    outboxes = graph.step(
        "ask",
        (
            (call(_post, pose, answerers, at), *row)
            for at, row in enumerate(zip(*blocks, strict=True))
        ),
    )
    served = [holders[at] for at in np.arange(len(holders)).repeat(np.diff(answerers.offsets))]
    replies = graph.map("answer", answer, served, exchange(graph, outboxes, len(served)))
    return exchange(graph, replies, len(outboxes))


def _post(
    pose: Callable[..., Questions], answerers: AnswerTasks, block: int, *data: object
) -> Mail:
    return Mail(
        Parcel(block, answerers.task_for(holder, block), contents)
        for holder, contents in pose(*data).items()
    )
