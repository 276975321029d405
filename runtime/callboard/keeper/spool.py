"""Writes one attempt's output to disk, within a cap that keeps the head and the tail.

stdout and stderr form one byte stream, in arrival order, and an offset into it never changes
its meaning. The stream is stored in segments, which any process may read at any time:

    BASE.log               the head: the first half of the cap
    BASE.tail/OFFSET.log   the newest four eighths of the cap; older ones are deleted
    SEGMENT.err            the offsets at which that segment switches between stdout and stderr
"""

import errno
import os
import struct
from contextlib import suppress

SWITCH = struct.Struct("<Q")
_TAIL_SEGMENTS = 4
_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_MOST_BACKLOG = 4 << 20
_ENTRY_BYTES = 128  # What Python takes to hold a write, however short.


def segments(base: str) -> list[tuple[int, str]]:
    """The offset and path of each segment that may exist, in order."""
    try:
        names = os.listdir(f"{base}.tail")
    except FileNotFoundError:
        names = []
    tail = [(int(name[:-4]), f"{base}.tail/{name}") for name in names if name.endswith(".log")]
    return [(0, f"{base}.log"), *sorted(tail)]


class Spool:
    """Holds no descriptor between writes, so that thousands of jobs can each have one.

    What the disk refuses waits in memory for the next `write` or `flush`. Only what overflows
    that backlog is dropped, and the stream goes on after the gap.
    """

    def __init__(self, base: str, cap: int) -> None:
        self.size = 0
        self.stored = 0
        """The offset that the files have reached."""
        self._base = base
        self._tail_segment_size = -(-(cap - cap // 2) // _TAIL_SEGMENTS)
        self._tail: list[str] = []
        self._path, self._start, self._room = f"{base}.log", 0, cap // 2
        self._switches = 0
        self._backlog: list[tuple[int, bytes, bool]] = []
        self._backlog_bytes = 0
        self._refusal: int | None = None

    @property
    def whole(self) -> bool:
        """Whether the head holds every byte, so that nobody need look to see what was kept."""
        return self.stored == self.size and not self._tail

    @property
    def awaits_room(self) -> bool:
        """Whether a shortage holds up the backlog. That may pass, unlike a deleted folder."""
        return bool(self._backlog) and self._refusal in _SHORTAGES

    def write(self, data: bytes, *, stderr: bool) -> None:
        if self.flush() or self._backlog_bytes < _MOST_BACKLOG:
            self._backlog.append((self.size, bytes(data), stderr))
            self._backlog_bytes += len(data) + _ENTRY_BYTES
        self.size += len(data)
        self.flush()

    def flush(self) -> bool:
        """Returns whether the disk has taken the whole backlog."""
        done = 0
        try:
            for offset, data, stderr in self._backlog:
                self._store(offset, data, stderr)
                done, self._backlog_bytes = done + 1, self._backlog_bytes - len(data) - _ENTRY_BYTES
        except OSError as error:
            self._refusal = error.errno
        del self._backlog[:done]
        return not self._backlog

    def _store(self, offset: int, data: bytes, stderr: bool) -> None:
        """After a failure it can be called again, since each write names its place."""
        if offset > self.stored:
            self.stored, self._room = offset, 0
        while self.stored < offset + len(data):
            if not self._room:
                self._rotate()
            if stderr != self._switches % 2:
                _put(f"{self._path}.err", self._switches * SWITCH.size, SWITCH.pack(self.stored))
                self._switches += 1
            done = self.stored - offset
            _put(self._path, self.stored - self._start, part := data[done : done + self._room])
            self._room -= len(part)
            self.stored += len(part)

    @classmethod
    def afresh(cls, base: str, cap: int) -> "Spool":
        """For a copy of output that is kept elsewhere, which an earlier process may have begun."""
        for _, path in segments(base):
            for each in (path, f"{path}.err"):
                with suppress(FileNotFoundError):
                    os.unlink(each)
        return cls(base, cap)

    @classmethod
    def resume(cls, base: str, cap: int) -> "Spool":
        """Go on from the last byte that an earlier process wrote."""
        spool = cls(base, cap)
        for offset, path in segments(base):
            if offset:
                spool._tail.append(path)
            written, room = _size(path), spool._tail_segment_size if offset else cap // 2
            spool._path, spool._start, spool._room = path, offset, max(0, room - written)
            spool.size = spool.stored = offset + written
        spool._switches = _size(f"{spool._path}.err") // SWITCH.size
        return spool

    def skip(self, count: int) -> None:
        """Count bytes that were dropped before they reached us."""
        self.size += count

    def _rotate(self) -> None:
        if not self._tail:
            os.makedirs(f"{self._base}.tail", 0o700, exist_ok=True)
        # By size and not by count, because a gap ends a segment early.
        while sum(map(_size, self._tail)) > (_TAIL_SEGMENTS - 1) * self._tail_segment_size:
            oldest = self._tail.pop(0)
            for each in (oldest, f"{oldest}.err"):
                with suppress(FileNotFoundError):
                    os.unlink(each)
        self._path, self._start = f"{self._base}.tail/{self.stored}.log", self.stored
        self._tail.append(self._path)
        self._room, self._switches = self._tail_segment_size, 0


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:
        return 0


def _put(path: str, at: int, data: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        while data:
            written = os.pwrite(descriptor, data, at)
            data, at = data[written:], at + written
    finally:
        os.close(descriptor)
