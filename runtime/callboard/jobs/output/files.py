"""Reads the segments that `callboard.keeper.spool` writes, while it may still be writing."""

import os
import time
from bisect import bisect_right
from contextlib import suppress
from itertools import pairwise
from typing import Literal

from attrs import frozen

from callboard.keeper.spool import SWITCH, segments

Stream = Literal["stdout", "stderr"]


@frozen
class Chunk:
    """Bytes of one stream, or a count of the bytes that were dropped at this place."""

    stream: Stream
    data: bytes = b""
    dropped: int = 0

    @property
    def span(self) -> int:
        return self.dropped or len(self.data)


@frozen
class Extent:
    size: int = 0
    kept: int = 0
    idle_s: float | None = None

    @property
    def dropped(self) -> int:
        return self.size - self.kept


def measure(base: str) -> Extent:
    extent = Extent()
    for offset, path in segments(base):
        with suppress(FileNotFoundError):
            stat = os.stat(path)
            idle_s = max(0.0, time.time() - stat.st_mtime)
            extent = Extent(offset + stat.st_size, extent.kept + stat.st_size, idle_s)
    return extent


def head_size(base: str) -> int:
    return os.path.getsize(f"{base}.log")


def read(base: str, cursor: int, limit: int) -> list[Chunk]:
    """Up to `limit` kept bytes from `cursor` on. The chunks' spans add up to how far we came."""
    chunks: list[Chunk] = []
    for offset, path in segments(base):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            size, skip = os.fstat(file.fileno()).st_size, max(0, cursor - offset)
            if skip >= size or not limit:
                continue
            if offset > cursor:
                chunks.append(Chunk("stdout", dropped=offset - cursor))
            file.seek(skip)
            data = file.read(min(limit, size - skip))
            chunks += _by_stream(path, offset + skip, data)
            cursor, limit = offset + skip + len(data), limit - len(data)
    return chunks


def read_head(base: str, limit: int) -> list[Chunk]:
    """Up to `limit` bytes from the start, and never past the first segment."""
    try:
        with open(path := f"{base}.log", "rb", buffering=0) as file:
            return _by_stream(path, 0, file.read(limit))
    except FileNotFoundError:
        return []


def _by_stream(path: str, start: int, data: bytes) -> list[Chunk]:
    # Read after the data, as it is written before: so it covers all of `data`.
    switches: list[int] = []
    with suppress(FileNotFoundError), open(f"{path}.err", "rb") as file:
        packed = file.read()
        whole = packed[: len(packed) - len(packed) % SWITCH.size]
        switches = [offset for (offset,) in SWITCH.iter_unpack(whole)]
    first, end = bisect_right(switches, start), start + len(data)
    edges = [start, *switches[first : bisect_right(switches, end - 1)], end]
    return [
        Chunk("stderr" if index % 2 else "stdout", data[left - start : right - start])
        for index, (left, right) in enumerate(pairwise(edges), first)
        if right > left
    ]
