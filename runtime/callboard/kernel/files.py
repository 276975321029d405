"""Writing a file so that a crash or a power cut leaves the old one or the new one, whole."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

PRIVATE = 0o600
_NO_WAY_TO_SYNC = (errno.EACCES, errno.EBADF, errno.EINVAL)
"""Of a folder that may be written but not listed, or whose file system syncs only files."""


def beside(path: Path) -> Path:
    """An unused, hidden name in the same folder, which fits however long that of `path` is."""
    return path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}")


@contextmanager
def drafted(
    draft: Path,
    data: bytes | Iterable[bytes],
    *,
    mode: int | None = None,
    like: Path | None = None,
    sync: bool = True,
) -> Iterator[Path]:
    """A new file that is on the disk, for the block to move into place. If left, it is removed.

    It takes the owner, mode and extended attributes of `like`, if that exists. Otherwise it has
    exactly `mode`, or what the umask allows. Nobody else can open it before it has those.
    With `sync=False`, putting it on the disk is left to the caller.
    """
    old = like.stat() if like and like.exists() else None
    at_first = 0o666 if mode is None and old is None else PRIVATE
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, at_first)
    try:
        with open(descriptor, "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            if like and old:
                os.fchown(descriptor, old.st_uid, old.st_gid)
                shutil.copystat(like, draft)
                os.utime(draft)
            elif mode is not None:
                os.fchmod(descriptor, mode)
            if sync:
                os.fsync(descriptor)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    """Replace a file atomically and durably, with mode 0600."""
    with drafted(beside(path), data, mode=PRIVATE) as draft:
        draft.replace(path)
    sync_folder(path.parent)


def make_folder(path: Path) -> None:
    """With any missing parents, so that a power cut cannot take it and all that it has synced."""
    missing = list(takewhile(lambda each: not each.exists(), (path, *path.parents)))
    path.mkdir(parents=True, exist_ok=True)
    for each in reversed(missing):
        sync_folder(each.parent)


def sync_tree(path: Path) -> None:
    """Put a file on the disk, or a folder with all that it holds. It must have no links."""
    for each in (*path.rglob("*"), path):
        sync_folder(each)  # It serves for a file as well.


def sync_folder(path: Path) -> None:
    """Put its list of names on the disk, if there is a way to."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if not (error.errno in _NO_WAY_TO_SYNC and path.is_dir()):
            raise
