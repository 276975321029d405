"""Writes one attempt's output to disk, within a cap that keeps the head and the tail.

stdout and stderr form one byte stream, in arrival order, and an offset into it never changes
its meaning. The stream is stored in segments, which any process may read at any time:

    BASE.log               the head: the first half of the cap
    BASE.tail/OFFSET.log   the newest four eighths of the cap; older ones are deleted
    SEGMENT.err            the offsets at which that segment switches between stdout and stderr
"""

import os
import struct
from contextlib import suppress

SWITCH = struct.Struct("<Q")
_TAIL_SEGMENTS = 4


def segments(base: str) -> list[tuple[int, str]]:
    """The offset and path of each segment that may exist, in order."""
    try:
        names = os.listdir(f"{base}.tail")
    except FileNotFoundError:
        names = []
    tail = [(int(name[:-4]), f"{base}.tail/{name}") for name in names if name.endswith(".log")]
    return [(0, f"{base}.log"), *sorted(tail)]


class Spool:
    """Holds no descriptor between writes, so that thousands of jobs can each have one."""

    def __init__(self, base: str, cap: int) -> None:
        self.size = 0
        self._base = base
        self._tail_segment_size = -(-(cap - cap // 2) // _TAIL_SEGMENTS)
        self._tail: list[str] = []
        self._path = f"{base}.log"
        self._room = cap // 2
        self._on_stderr = False
        self.broken = False

    @property
    def whole(self) -> bool:
        """Whether the head holds every byte, so that nobody need look to see what was kept."""
        return not (self.broken or self._tail)

    def write(self, data: bytes, *, stderr: bool) -> None:
        """Append `data`. Once the disk refuses a write, the rest is only counted, as dropped."""
        offset, self.size = self.size, self.size + len(data)
        try:
            while data and not self.broken:
                if not self._room:
                    self._rotate(offset)
                if stderr != self._on_stderr:
                    _append(f"{self._path}.err", SWITCH.pack(offset))
                    self._on_stderr = stderr
                part, data = data[: self._room], data[self._room :]
                _append(self._path, part)
                self._room -= len(part)
                offset += len(part)
        except OSError:
            self.broken = True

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
            spool.size, spool._path, spool._room = offset + written, path, max(0, room - written)
        spool._on_stderr = _size(f"{spool._path}.err") // SWITCH.size % 2 == 1
        return spool

    def skip(self, count: int) -> None:
        """Count bytes that were dropped before they reached us."""
        if count:
            self.size, self._room = self.size + count, 0

    def _rotate(self, offset: int) -> None:
        if not self._tail:
            os.makedirs(f"{self._base}.tail", 0o700, exist_ok=True)
        if len(self._tail) == _TAIL_SEGMENTS:
            oldest = self._tail.pop(0)
            os.unlink(oldest)
            with suppress(FileNotFoundError):
                os.unlink(f"{oldest}.err")
        self._path = f"{self._base}.tail/{offset}.log"
        self._tail.append(self._path)
        self._room = self._tail_segment_size
        self._on_stderr = False


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:
        return 0


def _append(path: str, data: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    finally:
        os.close(descriptor)
