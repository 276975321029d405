"""What one keeper instance has done, written down for a runtime that was not there to hear it.

The log is fsynced only when the keeper leaves, and `closed` is written after that. So an attempt
that a closed log does not name never ran, while an unclosed log proves nothing by its silence: a
power cut may have taken its last lines. Blank lines at the top hold the place for `closed`, so
that a full disk has room for it.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress

from callboard.keeper.processes import birth, has_died

TYPE_CHECKING = False  # Importing `typing` would add a third to the keeper's start-up.
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Message = dict[str, Any]

_COMPACT_AT_BYTES = 1 << 20


def line(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


_CLOSED = line({"op": "closed"})


def _folder_of(path: str) -> list[int]:
    """The same after a rename, and not in a copy."""
    stat = os.stat(os.path.dirname(path))
    return [stat.st_dev, stat.st_ino]


class Log:
    def __init__(self, path: str) -> None:
        self._path = path
        self._rewrite(())

    def append(self, record: bytes) -> None:
        """`record` is a `line`. Raises OSError if the disk refuses."""
        # The newline in front keeps this record apart from one that a full disk cut short.
        data = b"\n" + record
        self._size += len(data)
        while data:
            data = data[os.write(self._descriptor, data) :]

    @property
    def overgrown(self) -> bool:
        return self._size > _COMPACT_AT_BYTES

    def compact(self, remembered: Iterable[bytes]) -> None:
        stale = self._descriptor
        with suppress(OSError):
            self._rewrite(remembered)
            os.close(stale)

    def close(self) -> None:
        with suppress(OSError):
            os.fsync(self._descriptor)
            os.pwrite(self._descriptor, _CLOSED, 0)
            os.fsync(self._descriptor)

    def _rewrite(self, records: Iterable[bytes]) -> None:
        pid, folder = os.getpid(), _folder_of(self._path)
        header = {"op": "opened", "pid": pid, "birth": birth(pid), "folder": folder}
        with open(f"{self._path}.new", "wb") as file:
            file.write(b"\n" * len(_CLOSED))
            file.writelines((line(header), *records))
        descriptor = os.open(f"{self._path}.new", os.O_WRONLY)
        os.lseek(descriptor, 0, os.SEEK_END)  # Under O_APPEND, Linux would append a `pwrite` too.
        os.replace(f"{self._path}.new", self._path)
        self._descriptor, self._size = descriptor, 0


class History:
    """A log read back: the last word on each attempt."""

    def __init__(self, path: str) -> None:
        self.attempts: dict[str, Message] = {}
        self.closed = False
        self._path = path
        self._keeper: Message | None = None
        with suppress(FileNotFoundError), open(path, "rb") as file:
            for text in file:
                with suppress(ValueError, TypeError, KeyError):  # A blank line, or a damaged one.
                    self._note(json.loads(text))

    @property
    def keeper_lives(self) -> bool:
        if self.closed or self._keeper is None:
            return False
        return not has_died(self._keeper["pid"], self._keeper["birth"])

    @property
    def is_borrowed(self) -> bool:
        """Whether this is a copy of the log of a keeper that still serves the original store."""
        folder = self._keeper and self._keeper.get("folder")
        return bool(folder) and self.keeper_lives and folder != _folder_of(self._path)

    def _note(self, message: Message) -> None:
        if message["op"] == "opened":
            self._keeper = message
        elif message["op"] == "closed":
            self.closed = True
        else:
            self.attempts[message["name"]] = message
