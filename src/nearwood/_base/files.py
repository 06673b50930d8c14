"""Writing a file whole or not at all."""

import contextlib
import errno
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, with its ending, that takes its place if all goes well.

    It keeps the old file's permissions, and its owner and group if it may. Links are followed.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not a regular file, so it cannot be replaced")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{target.suffix}")
    try:
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        old = (target if target.exists() else temporary).stat()
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written)  # or a power cut could keep the new name and lose the data
        _set_access(temporary, old)
        temporary.replace(target)
        _sync_folder(target.parent)  # or a power cut could bring back the old file
    finally:
        temporary.unlink(missing_ok=True)


def _set_access(path: Path, like: os.stat_result) -> None:
    path.chmod(stat.S_IMODE(like.st_mode))
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # only a member may set the group, only root the owner
            os.chown(path, -1, like.st_gid)
            os.chown(path, like.st_uid, -1)


def _sync_folder(folder: Path) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows cannot open a folder, and some network file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise
