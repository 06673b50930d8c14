"""The disk cache of compiled kernels.

Numba's own cache watches only the file that defines a kernel, shares one unlocked index between
processes, and raises on a torn file or a read-only disk. Here each compiled form is one file,
named by a hash of all it depends on and checked before use; any trouble only costs a compilation.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

_SOURCES = Path(__file__).parent.parent
_CONSTANTS = _SOURCES.parent / "_base" / "types.py"  # compiled into kernels too
_DIGEST_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """Stands in for the cache of one Numba dispatcher."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache would `refresh` the context here, which loads much that no kernel uses.
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == digest:
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        payload = dumps(compiled._reduce())
        name = self._file_name(signature, compiled.codegen)
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=folder) as staging:
                    draft = Path(staging, name)
                    draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                    os.replace(draft, folder / name)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = (_source_digest(), numba.__version__, sys.implementation.cache_tag)
        key = repr((versions, numba.config.BOUNDSCHECK, codegen.magic_tuple(), signature))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "nearwood")]
    return [_SOURCES / "__pycache__", Path(AppDirs("nearwood", appauthor=False).user_cache_dir)]


@functools.cache
def _source_digest() -> str:
    sources = (path.read_bytes() for path in [_CONSTANTS, *sorted(_SOURCES.rglob("*.py"))])
    return hashlib.sha256(b"".join(sources)).hexdigest()
