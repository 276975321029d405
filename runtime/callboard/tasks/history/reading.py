"""Turning files into manifest entries, without reading those that have not changed.

The cache is a set of facts: "a file with this inode, size, mode and times had this entry". A fact
is used only to confirm the entry in the previous version. So a cache that is stale, torn, left by
an abandoned version or copied from another machine costs time, and cannot give a wrong answer.
"""

import os
import stat
import struct
import time
from contextlib import suppress
from pathlib import Path

from callboard.tasks.history import manifests
from callboard.tasks.history.archive import BlobArchive
from callboard.tasks.history.manifests import CONTENT, Manifest, digest, held, skipped
from callboard.tasks.history.values import Limits

_FACT = struct.Struct("<QQqdd70s")
# A second write within one tick of the file system's clock would leave the times as they are.
_TICK_S = 0.05
_COARSE_TICK_S = 2.05


def read(path: bytes, limit: int) -> tuple[os.stat_result, bytes]:
    """A link's target, or up to `limit` bytes of a file and one more. Nothing else is opened."""
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        return status, os.readlink(path)
    if not stat.S_ISREG(status.st_mode):
        return status, b""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        data = file.read(min(status.st_size, limit) + 1)
        if len(data) > status.st_size:
            data += file.read(limit + 1 - len(data))
        return status, data


def entry_of(status: os.stat_result, data: bytes) -> bytes:
    # Some systems give links a mode, which not all can set.
    mode = stat.S_IFLNK | 0o777 if stat.S_ISLNK(status.st_mode) else status.st_mode
    return held(mode, digest(data))


def unreadable(error: OSError, size: int = 0) -> bytes:
    return skipped(size, f"cannot be read: {error.strerror}")


class Reader:
    """Serves one scan. With `keep`, new content goes into the archive's open transaction."""

    def __init__(
        self, archive: BlobArchive, previous: Manifest, cache: Path, limits: Limits, *, keep: bool
    ) -> None:
        self._archive, self._previous, self._cache = archive, previous, cache
        self._limits, self._keep = limits, keep
        self._room = limits.new_bytes
        self._began = time.time()
        data = b""
        with suppress(OSError):
            data = cache.read_bytes()
        self._cached_bytes = len(data)
        self._known = {data[at : at + _FACT.size] for at in range(0, len(data), _FACT.size)}
        self._confirmed: list[bytes] = []
        self._learned: list[bytes] = []

    def entry(self, root: bytes, path: bytes, status: os.stat_result) -> bytes:
        """For anything but a folder."""
        before = self._previous.get(path, b"")
        fact = _fact(status, before)
        if fact in self._known:
            self._confirmed.append(fact)
            return before
        size = status.st_size
        if refusal := self._refusal(status.st_mode, size):
            return refusal
        if size > self._room and not before.startswith(CONTENT):
            return self._no_room(size)
        try:
            status, data = read(root + path, self._limits.file_bytes)
        except OSError as error:
            return unreadable(error, size)
        if refusal := self._refusal(status.st_mode, len(data)):
            return refusal
        entry = entry_of(status, data)
        if not self._archive.has(name := manifests.digest_of(entry)):
            if len(data) > self._room:
                return self._no_room(size)
            self._room -= len(data)
            if self._keep:
                self._archive.put(name, data)
        tick = _TICK_S if status.st_ctime % 1 else _COARSE_TICK_S
        if max(status.st_mtime, status.st_ctime) < self._began - tick:
            self._learned.append(_fact(status, entry))
        return entry

    def remember(self) -> None:
        """Append what was learned, or write the cache anew once half of it is stale."""
        size = self._cached_bytes
        anew = size % _FACT.size or size > 2 * len(self._confirmed) * _FACT.size
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | (os.O_TRUNC if anew else os.O_APPEND)
        with suppress(OSError), open(os.open(self._cache, flags, 0o600), "wb") as file:
            file.write(b"".join(self._confirmed + self._learned if anew else self._learned))

    def _refusal(self, mode: int, size: int) -> bytes | None:
        if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            return skipped(0, "is not a file or a link")
        if size > self._limits.file_bytes:
            return skipped(size, f"is over {self._limits.file_bytes:,} bytes")
        return None

    def _no_room(self, size: int) -> bytes:
        return skipped(size, f"one version takes {self._limits.new_bytes:,} new bytes at most")


def _fact(s: os.stat_result, entry: bytes) -> bytes:
    return _FACT.pack(s.st_ino, s.st_mode, s.st_size, s.st_mtime, s.st_ctime, entry)
