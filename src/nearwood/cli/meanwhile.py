"""Work that goes on in a second thread, unless --workers allows only one."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

_Item = TypeVar("_Item")


@contextlib.contextmanager
def doing(work: Callable[[], object]) -> Iterator[None]:
    """Start work, such as an import, that is needed later. Its errors are left to that time."""
    with ThreadPoolExecutor(1) as helper:
        if pa.cpu_count() > 1:
            helper.submit(work)
        yield


@contextlib.contextmanager
def one_ahead(items: Iterator[_Item]) -> Iterator[Iterator[_Item]]:
    """The same items. Each is made while the one before it is in use."""

    def generate() -> Iterator[_Item]:
        coming = helper.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = helper.submit(next, items, None)
            yield item

    with ThreadPoolExecutor(1) as helper:
        yield generate() if pa.cpu_count() > 1 else items
