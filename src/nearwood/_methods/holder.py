"""What every group of methods may count on."""

from .._base import inputs, threads
from .._index.snapshot import Snapshot


class Holder:
    _snapshot: Snapshot
    _workers: int | None

    def _threads(self, workers: int | None = None) -> int:
        return threads.count(self._workers if workers is None else inputs.workers(workers))
