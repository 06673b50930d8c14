"""What a benchmark is, and how it is timed."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

OURS = "nearwood"

_SHORTEST_SAMPLE = 0.01  # seconds; quicker calls are timed in a loop
_HOPELESS = 2.5  # a peer this many times slower than the fastest is not timed again


class Options(NamedTuple):
    quick: bool
    workers: int
    data: Path | None  # a folder of .npz files with `points`, and perhaps `labels`


@dataclass
class Race:
    """Calls that do the same job. `check(ours, peer_name, theirs)` asserts that they agree."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    check: Callable[[Any, str, Any], None]
    rounds: int = field(default=3)


class Case(NamedTuple):
    """`prepare` runs only if the case is chosen. It gives a race, or a figure in words."""

    group: str
    name: str
    prepare: Callable[[], Race | str]


class Outcome(NamedTuple):
    seconds: float
    peer: str
    peer_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def run(race: Race) -> Outcome:
    """Check every result once, then keep each call's best of some interleaved rounds."""
    ours = race.ours()  # also compiles
    best: dict[str, float] = {}
    for name, call in race.peers.items():
        start = time.perf_counter()
        theirs = call()
        best[name] = time.perf_counter() - start
        race.check(ours, name, theirs)
        del theirs
    del ours
    calls = {OURS: race.ours, **race.peers}
    for done in range(race.rounds):
        fastest = min(best[name] for name in race.peers)
        for name, call in calls.items():
            is_cheap = done == 0 and best.get(name, 0) < 1
            if name == OURS or is_cheap or best[name] < _HOPELESS * fastest:
                best[name] = min(seconds(call), best.get(name, float("inf")))
    peer = min(race.peers, key=best.__getitem__)
    return Outcome(best[OURS], peer, best[peer])


def seconds(call: Callable[[], Any]) -> float:
    """The time of one call, with the garbage of earlier ones out of the way."""
    gc.collect(1)
    start, count = time.perf_counter(), 0
    while True:
        result = call()
        elapsed, count = time.perf_counter() - start, count + 1
        del result
        if elapsed >= _SHORTEST_SAMPLE:
            return elapsed / count


def duration(time_taken: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if time_taken >= size:
            return f"{time_taken / size:.3g} {unit}"
    return f"{time_taken / 1e-6:.3g} µs"
