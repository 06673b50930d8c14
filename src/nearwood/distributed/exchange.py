"""Getting parcels from any of many tasks to any of many others, in a small task graph.

A task for each pair would make senders × receivers of them. Instead parcels change hands in
stages, as in a butterfly network, where a task hears from and speaks to `FAN_OUT` others at most.
Stages only regroup the parcels, so their arrays are copied only to cross the network.
"""

import operator
from collections.abc import Iterable
from typing import NamedTuple

from .._base.types import Array
from .graph import Graph, Key, call

FAN_OUT = 32


class Parcel(NamedTuple):
    sender: int
    receiver: int
    contents: tuple[Array, ...]

    def reply(self, *contents: Array) -> "Parcel":
        return Parcel(self.receiver, self.sender, contents)


class Mail:
    """Parcels in order of sender. Unlike a list, it tells Dask its size, for timely spilling."""

    def __init__(self, parcels: Iterable[Parcel]) -> None:
        self.parcels = sorted(parcels, key=operator.attrgetter("sender"))

    def __sizeof__(self) -> int:
        return sum(array.nbytes for parcel in self.parcels for array in parcel.contents)

    def column(self, at: int) -> list[Array]:
        """One item of the contents, from each parcel."""
        return [parcel.contents[at] for parcel in self.parcels]


def exchange(graph: Graph, outboxes: list[Key], receivers: int) -> list[Key]:
    """From each sender's outgoing `Mail` to each receiver's incoming one."""
    stages = 1
    while FAN_OUT**stages < max(len(outboxes), receivers):
        stages += 1
    fan_in, fan_out = _root(len(outboxes), stages), _root(receivers, stages)
    # depots[group][run] has what a group of senders sent to a run of receivers. A group's
    # members are far apart, or sorted data would all pass through the same few depots.
    depots = [[outbox] for outbox in outboxes]
    for stage in reversed(range(stages)):
        width, groups = fan_out**stage, -(-len(depots) // fan_in)
        starts = range(0, receivers, width)
        shares = graph.step(
            Graph.INSTANT,
            (
                (call(_share, range(start, start + width)), held[run // fan_out])
                for held in depots
                for run, start in enumerate(starts)
            ),
        )
        runs, count = len(starts), groups * len(starts)
        joined = graph.step("deliver", ((_join, shares[at::count]) for at in range(count)))
        depots = [joined[at : at + runs] for at in range(0, count, runs)]
    return depots[0]


def _root(count: int, degree: int) -> int:
    return next(base for base in range(1, FAN_OUT + 1) if base**degree >= count)


def _share(receivers: range, mail: Mail) -> Mail:
    return Mail(parcel for parcel in mail.parcels if parcel.receiver in receivers)


def _join(shares: list[Mail]) -> Mail:
    return Mail(parcel for share in shares for parcel in share.parcels)
