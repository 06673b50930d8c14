"""One round of questions: blocks of queries write to the holders of the data, and hear back."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from ..results import offsets_of
from .exchange import Mail, Parcel, exchange
from .graph import Graph, Key, call

Questions = Mapping[int, tuple[Array, ...]]  # by holder; the first array has the askers' rows


class Desks(NamedTuple):
    """The tasks that answer. A holder in much demand has several, which other workers can take."""

    offsets: Array  # by holder

    @classmethod
    def for_loads(cls, loads: Array, blocks: int) -> "Desks":
        """`loads` is how many tasks' worth of questions each holder should expect."""
        return cls(offsets_of(np.clip(np.rint(loads), 1, blocks).astype(np.int64)))

    def serving(self, holder: int, block: int) -> int:
        first, stop = self.offsets[holder : holder + 2].tolist()
        return first + block % (stop - first)


def ask(
    graph: Graph,
    holders: list[Key],
    desks: Desks,
    pose: Callable[..., Questions],
    answer: Callable[..., Mail],
    *blocks: list[Key],
) -> list[Key]:
    """Each block's replies, when it asks `pose(*block)` and gets `answer(holder, mail)`."""
    outboxes = graph.step(
        "ask",
        ((call(_post, pose, desks, at), *row) for at, row in enumerate(zip(*blocks, strict=True))),
    )
    served = [holders[at] for at in np.arange(len(holders)).repeat(np.diff(desks.offsets))]
    replies = graph.map("answer", answer, served, exchange(graph, outboxes, len(served)))
    return exchange(graph, replies, len(outboxes))


def _post(pose: Callable[..., Questions], desks: Desks, block: int, *data: object) -> Mail:
    return Mail(
        Parcel(block, desks.serving(holder, block), contents)
        for holder, contents in pose(*data).items()
    )
