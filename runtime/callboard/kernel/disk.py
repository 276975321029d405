"""The journal as files, and the harm to them that SQLite does not report.

SQLite goes on writing to a file that has been deleted, and takes a write-ahead log that is missing
or cut short for one that ended there. Either would lose acknowledged work in silence.
"""

import os
import shutil
import sqlite3
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from callboard.kernel.errors import StoreError
from callboard.kernel.files import sync_folder
from callboard.kernel.journal import Journal, Transaction
from callboard.kernel.oserrors import NO_DESCRIPTORS, NO_ROOM, explained, lack_of_descriptors
from callboard.kernel.reading import NOT_TEXT

_LEAST_ROOM = 256 << 10
_MIGRATION_ROOM = 3
"""Times the journal's size: the new tables lie beside the old, and pass through the log."""
_MARK_BYTES = 20
_TICK_S = 0.05


class StoreGoneError(StoreError):
    """The files that this process has open are no longer the store's."""


def has_free_descriptor() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return not lack_of_descriptors(error)
    return True


def is_full(folder: Path) -> bool:
    """Whether there is too little room to open a journal and commit to it."""
    return shutil.disk_usage(folder).free < _LEAST_ROOM


class JournalFile(Journal):
    """Refuses a journal that ends before its mark: the last `seq` known to have been saved.

    The mark is written after its commit and never synced, so it can be behind, but not ahead.
    """

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._path, self._wal, self._mark = path, Path(f"{path}-wal"), Path(f"{path}-seq")
        self._marked = self._read_mark()  # First, as an owner may be committing.
        super().__init__(path, read_only=read_only)

    def _check_end(self, last_seq: int) -> None:
        if last_seq < self._marked:
            raise StoreError(
                f"The journal {self._path} is damaged: it ends at event {last_seq}, but "
                f"{self._marked} were saved. Put back {self._wal.name} if you have it, or restore "
                f"the store from a backup. To go on without those events, delete "
                f"{self._mark.name}; jobs that they recorded may then run again."
            )

    def _check_room_to_migrate(self) -> None:
        """One that just fits leaves the disk full, and a journal that no version can prune."""
        needed = _MIGRATION_ROOM * self._path.stat().st_size
        if (free := shutil.disk_usage(self._path.parent).free) < needed:
            raise StoreError(
                f"Upgrading the journal {self._path} from format {self.format} needs "
                f"{needed / 1e6:,.1f} MB of free space, and its disk has {free / 1e6:,.1f} MB. "
                "It was not upgraded. Free some space, or prune it with the earlier Callboard."
            )

    def _read_mark(self) -> int:
        with suppress(FileNotFoundError, ValueError):  # A power cut may leave it blank.
            return int(self._mark.read_bytes())
        return 0

    def _explain(self, error: sqlite3.Error) -> StoreError:
        """SQLite gives no errno, so ask the system."""
        if str(error).startswith("Could not decode"):
            return self.damaged(NOT_TEXT)
        vague = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL)
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in vague:
            what = f"Cannot use the journal {self._path}: {error}."
            if not has_free_descriptor():
                return StoreError(f"{what} {NO_DESCRIPTORS}")
            with suppress(OSError):
                if is_full(self._path.parent):
                    return StoreError(f"{what} {NO_ROOM}")
        return super()._explain(error)


class UnsharedJournal(JournalFile):
    """Reads with no shared-memory file, which a full or read-only disk cannot give.

    SQLite takes no lock either, so the caller must keep owners away.
    """

    def _connect(self, uri: str) -> sqlite3.Connection:
        if not (self._wal.exists() and self._wal.stat().st_size):
            return super()._connect(f"{uri}&immutable=1")
        connection = super()._connect(f"{uri}&vfs=unix-none")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection


class OwnedJournal(JournalFile):
    """Commits only to files that the next open would find, and keeps the mark."""

    def __init__(self, path: Path) -> None:
        self.unsynced: deque[Path] = deque()
        """Files and folders that must be on the disk before the next transaction is."""
        self._marker: int | None = None
        self._folder = str(path.parent)
        self._folder_seen: tuple[int, int] | None = None
        super().__init__(path, read_only=False)
        try:
            self._opened = {str(file): file.stat() for file in (path, self._wal)}
            self._marker = os.open(self._mark, os.O_WRONLY | os.O_CREAT, 0o600)
            self._set_mark(self.last_seq())
        except BaseException:
            self.close()
            raise

    def commit(self, transaction: Transaction) -> None:
        self.check_in_place()
        self._sync_files()
        super().commit(transaction)
        with suppress(OSError):  # The commit stands, and a mark may be behind.
            if transaction.events:
                self._set_mark(transaction.events[-4])

    def _sync_files(self) -> None:
        while self.unsynced:
            path = self.unsynced.popleft()
            saving = explained(f"save {path}", StoreError, "Check the disk, then try again.")
            with saving, suppress(FileNotFoundError):  # Its jobs have ended or been pruned already.
                sync_folder(path)  # It serves for a file as well.

    def _set_mark(self, seq: int) -> None:
        assert self._marker is not None
        os.pwrite(self._marker, b"%*d" % (_MARK_BYTES, seq), 0)

    def is_gone(self) -> bool:
        """Unlike `check_in_place` it saves nothing, so it is safe during a commit."""
        try:
            return not os.path.samestat(self._path.stat(), self._opened[str(self._path)])
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)

    def check_in_place(self) -> None:
        """Asking for the log's own times makes the next fsync dearer, so ask the folder first."""
        with suppress(OSError):
            folder = os.stat(self._folder)
            if (now := (folder.st_ino, folder.st_ctime_ns)) != self._folder_seen:
                self._check_files()
                # A second change within the same tick of the clock would look like none.
                self._folder_seen = now if time.time() - folder.st_ctime > _TICK_S else None
            return
        self._check_files()

    def _check_files(self) -> None:
        for name, opened in self._opened.items():
            try:
                if os.path.samestat(os.stat(name), opened):
                    continue
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError as error:
                raise StoreError(
                    f"Cannot use the journal {name}: {error.strerror}. Make the store's folder "
                    "reachable, then try again."
                ) from error
            with suppress(sqlite3.Error):  # Ours may be the only copy of what is in the log.
                self._writer.execute("PRAGMA wal_checkpoint(FULL)")
            raise StoreGoneError(
                f"{name} was deleted, moved or replaced while the store was open, so nothing "
                "more is saved. Open the store again, where it is now."
            )

    def close(self) -> None:
        super().close()
        if self._marker is not None:
            os.close(self._marker)
            self._marker = None
