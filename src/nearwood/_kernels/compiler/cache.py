"""The disk cache of compiled kernels.

Numba's own cache watches only the file that defines a kernel, shares one unlocked index between
processes, and raises on a torn file or a read-only disk. Here each compiled form is one file,
named by a hash of all it depends on and checked before use; any trouble only costs a compilation.

Several versions may share a folder, so files are evicted by their last use, whoever wrote them.
That is kept as the time of modification, since many disks do not record the time of access.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from ..._base.files import replacing

_SOURCES = Path(__file__).parent.parent
_CONSTANTS = _SOURCES.parent / "_base" / "types.py"  # compiled into kernels too
_DIGEST_BYTES = hashlib.sha256().digest_size

_MOST_BYTES = 256 * 2**20
_MOST_IDLE_SECONDS = 90 * 24 * 3600
_SECONDS_BETWEEN_MARKS = 3600


class KernelCache(NullCache):
    """Stands in for the cache of one Numba dispatcher."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__name__

    def holds(self, signature: Any, context: Any) -> bool:
        name = self._file_name(signature, context.codegen())
        return any(os.path.exists(folder / name) for folder in _folders())

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache would `refresh` the context here, which loads much that no kernel uses.
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == digest:
                    _mark_as_used(folder / name)
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        payload = dumps(compiled._reduce())
        name = self._file_name(signature, compiled.codegen)
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as draft:
                    draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                _evict(folder)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")  # Windows has none
        versions = source_digest(), python, numba.__version__, llvmlite.__version__
        target = numba.config.BOUNDSCHECK, codegen.magic_tuple()
        key = repr((versions, target, self._module, signature))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


def _folders() -> Iterator[Path]:
    """Where kernels may be, in order of preference."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "nearwood")
        return
    yield _SOURCES / "__pycache__"
    import platformdirs  # here, since the first folder usually serves

    yield platformdirs.user_cache_path("nearwood", appauthor=False)


def _mark_as_used(path: Path) -> None:
    with contextlib.suppress(OSError):  # a read-only cache still serves
        if time.time() - path.stat().st_mtime > _SECONDS_BETWEEN_MARKS:
            path.touch()


def _evict(folder: Path) -> None:
    """Delete the kernels that have long been idle, and the least recently used of too many."""
    statuses, total = {}, 0
    for path in folder.glob("*.kernel"):
        with contextlib.suppress(OSError):  # another process may be evicting too
            statuses[path] = path.stat()
    for path, status in sorted(statuses.items(), key=lambda entry: -entry[1].st_mtime):
        total += status.st_size
        if total > _MOST_BYTES or time.time() - status.st_mtime > _MOST_IDLE_SECONDS:
            with contextlib.suppress(OSError):
                path.unlink()


@functools.cache
def source_digest() -> str:
    sources = (path.read_bytes() for path in [_CONSTANTS, *sorted(_SOURCES.rglob("*.py"))])
    return hashlib.sha256(b"".join(sources)).hexdigest()


# Now, and not at the first compilation: an upgrade may by then have replaced the files.
source_digest()
