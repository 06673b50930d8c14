"""A file is replaced whole or not at all."""

import errno
import os
import stat

import pytest

from nearwood._base.files import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def write(path, text):
    with replacing(path) as temporary:
        temporary.write_text(text)


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert (temporary.suffix, path.read_text()) == (".csv", "old")
    assert (path.read_text(), os.listdir(tmp_path)) == ("new", ["table.csv"])


def test_a_failure_leaves_nothing_behind(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)


@posix
def test_a_private_file_stays_private_and_a_link_a_link(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.touch()
    path.chmod(0o640)
    link.symlink_to(path)
    with replacing(link) as temporary:
        temporary.write_text("new")
        assert not temporary.stat().st_mode & 0o077
    assert link.is_symlink()
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)


@posix
def test_the_data_is_synced_before_the_rename_and_the_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "file", []

    def record(file):
        descriptor = file if isinstance(file, int) else file.fileno()
        synced.append((os.fstat(descriptor).st_ino, path.exists()))

    monkeypatch.setattr(os, "fsync", record)
    write(path, "new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_folder_that_cannot_be_synced_is_no_failure(tmp_path, monkeypatch):
    def sync_files_only(file):
        if isinstance(file, int):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync_files_only)
    write(tmp_path / "file", "new")
    assert (tmp_path / "file").read_text() == "new"


def test_errors_name_the_target(tmp_path):
    with pytest.raises(FileNotFoundError, match="wanted"):
        write(tmp_path / "absent" / "wanted", "")
    with pytest.raises(OSError, match="not a regular file"):
        write(tmp_path, "")


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_and_group(tmp_path):
    (path := tmp_path / "shared").touch(0o660)
    os.chown(path, 1234, 5678)
    with replacing(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == ("new", 1234, 5678)
