"""Named arrays in one safetensors file, under a format version and a checksum."""

import hashlib
import json
import os
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy
import xxhash

from .._base import files, memory, threads
from .._base.errors import FormatError, check_version
from .._base.types import FORMAT_VERSION, Array

FORMAT = "nearwood"

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(np.bool_),
    **{f"I{width}": np.dtype(f"<i{width // 8}") for width in (8, 16, 32, 64)},
    **{f"U{width}": np.dtype(f"<u{width // 8}") for width in (8, 16, 32, 64)},
    **{f"F{width}": np.dtype(f"<f{width // 8}") for width in (16, 32, 64)},
}

_PIECE = 2**20  # bytes that are hashed together: part of the format
_STRIPE = 32  # each piece is padded to a multiple of this: part of the format too
_READ_AT_ONCE = 2**26
_LONGEST_HEADER = 2**20


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise FormatError(f"it is damaged: {problem}")


def write(path: str | os.PathLike[str], arrays: dict[str, Array], workers: int) -> None:
    """Write arrays, each of one of `DTYPES`, whole or not at all."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    label = {
        "format": FORMAT,
        "version": str(FORMAT_VERSION),
        "checksum": checksum(arrays, workers),
    }
    with files.replacing(path) as temporary:
        try:
            safetensors.numpy.save_file(arrays, temporary, label)
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None


def read(path: str | os.PathLike[str], mmap: bool, workers: int) -> dict[str, Array]:
    """The arrays as they were written, or a `FormatError`.

    safetensors' own readers copy every array, and would open the path a second time, when a save
    may have replaced the file.
    """
    with open(path, "rb") as file:
        label, entries = _header(file)
        start, size = file.tell(), os.fstat(file.fileno()).st_size
        offsets = [entry["data_offsets"] for entry in entries.values()]
        needed = start + max(last for _, last in offsets)
        if size < needed:
            raise FormatError(f"it is cut off or damaged: it has {size:,} of {needed:,} bytes")
        require(size == needed, "there are bytes after its end")
        spans = [range(size)[start:][first:last] for first, last in offsets]
        require(sum(map(len, spans)) == size - start, "its arrays overlap")
        parts = _mapped(file, spans) if mmap else _copied(file, spans)
    arrays = {
        name: np.require(part.view(DTYPES[entry["dtype"]]).reshape(entry["shape"]), None, "A")
        for (name, entry), part in zip(entries.items(), parts, strict=True)
    }
    require(checksum(arrays, workers) == label["checksum"], "its checksum does not match")
    return arrays


def _header(file: BinaryIO) -> tuple[dict[str, str], dict[str, Any]]:
    length = int.from_bytes(file.read(8), "little")
    try:
        entries = json.loads(file.read(min(length, _LONGEST_HEADER)).decode())
        label = entries.pop("__metadata__")
        is_ours = label["format"] == FORMAT
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        is_ours = False
    if not is_ours:
        raise FormatError("it is not a saved nearwood tree, or its header is cut off or damaged")
    check_version(version := int(label["version"]))
    require(version >= 1, f"there is no format version {version}")
    return label, entries


def _mapped(file: Any, spans: list[range]) -> list[Array]:
    """Copy-on-write shares pages just as read-only does, and needs no second form of a kernel."""
    data = np.asarray(np.memmap(file, mode="c"))
    return [data[span.start : span.stop] for span in spans]


def _copied(file: Any, spans: list[range]) -> list[Array]:
    """Each array gets memory of its own, so that those which the tree does not keep are freed."""
    memory.require(sum(map(len, spans)), "reading the file", "use mmap=True")
    parts: list[Array] = [np.empty(len(span), np.uint8) for span in spans]
    for span, part in zip(spans, parts, strict=True):
        file.seek(span.start)
        for start in range(0, len(part), _READ_AT_ONCE):
            file.readinto(part[start : start + _READ_AT_ONCE])
    return parts


def checksum(arrays: dict[str, Array], workers: int) -> str:
    """SHA-256 of each array's name, type and shape and of the XXH64 of each of its pieces.

    SHA-256 or CRC-32 of all the bytes would take longer than the rest of a load.
    """
    codes = {dtype: code for code, dtype in DTYPES.items()}
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        data = array.reshape(-1).view(np.uint8)
        pieces = [data[start : start + _PIECE] for start in range(0, len(data), _PIECE)]
        digest.update(f"{name} {codes[array.dtype]} {' '.join(map(str, array.shape))}\n".encode())
        digest.update(np.array(threads.each(_hash, pieces, workers), "<u8").tobytes())
    return digest.hexdigest()


def _hash(piece: Array) -> int:
    if spare := -len(piece) % _STRIPE:
        piece = np.concatenate([piece, np.zeros(spare, np.uint8)])
    return xxhash.xxh64_intdigest(piece.data)
