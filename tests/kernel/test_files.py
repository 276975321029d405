import errno
import os
import stat

import pytest

from callboard.kernel.files import make_folder, sync_tree, write_private


def fail_syncs(monkeypatch, is_of_kind, code):
    fsync = os.fsync

    def failing(descriptor):
        if is_of_kind(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)


def test_a_file_in_the_way_of_a_folder_is_named_as_the_cause(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError):
        make_folder(tmp_path / "file/a/b")


def test_a_file_system_that_syncs_no_folder_can_be_written(tmp_path, monkeypatch):
    fail_syncs(monkeypatch, stat.S_ISDIR, errno.EINVAL)
    make_folder(tmp_path / "a/b")
    write_private(tmp_path / "a/b/file", b"kept")
    assert (tmp_path / "a/b/file").read_bytes() == b"kept"


@pytest.mark.parametrize(
    ("kind", "code"), [(stat.S_ISDIR, errno.EIO), (stat.S_ISREG, errno.EINVAL)]
)
def test_any_other_failed_sync_is_raised(kind, code, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    fail_syncs(monkeypatch, kind, code)
    with pytest.raises(OSError, match=os.strerror(code)):
        sync_tree(tmp_path)


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads and writes everything")
def test_a_folder_can_be_made_in_one_that_cannot_be_listed(tmp_path):
    (box := tmp_path / "box").mkdir(0o300)
    try:
        make_folder(box / "new")
    finally:
        box.chmod(0o700)
    assert (box / "new").is_dir()
