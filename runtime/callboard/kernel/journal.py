"""The append-only event log, in SQLite, and the index that is written with it: opening and writing.

One connection writes and checkpoints, on whichever thread calls `commit`. Another reads, on the
event loop: in WAL mode it never waits for the writer, and sees only what is committed.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import Factory, define

from callboard.kernel.errors import StoreError
from callboard.kernel.queries import EACH, ID, Queries, array

FORMAT = 1
BUSY_TIMEOUT_S = 60
RECEIPTS_LAST_S = 3600
_APPLICATION_ID = int.from_bytes(b"CLBD")
_ROWS_PER_STATEMENT = 256

_SCHEMA = f"""
BEGIN;
CREATE TABLE events (seq INTEGER PRIMARY KEY, stream TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX events_by_stream ON events (stream);
CREATE TABLE streams (
    kind TEXT, number INTEGER, live INTEGER, status TEXT, owner TEXT, key TEXT,
    seq INTEGER, at REAL,
    PRIMARY KEY (kind, number)
) WITHOUT ROWID;
CREATE INDEX live_streams ON streams (kind) WHERE live;
CREATE INDEX keyed_streams ON streams (kind, owner, key) WHERE key IS NOT NULL;
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID;
CREATE TABLE receipts (token TEXT PRIMARY KEY, op TEXT, reply TEXT, at REAL);
CREATE INDEX receipts_by_age ON receipts (at);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@define
class Transaction:
    """Rows are flat lists of values, ready to bind."""

    events: list[Any] = Factory(list)
    streams: list[Any] = Factory(list)
    counters: list[Any] = Factory(list)
    receipts: list[Any] = Factory(list)
    pruned: list[str] = Factory(list)


class Journal(Queries):
    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self._name = str(path or "in memory")
        self._connections: list[sqlite3.Connection] = []
        try:
            with self._explained():
                self._open(path, read_only)
        except BaseException:
            self.close()
            raise

    def _open(self, path: Path | None, read_only: bool) -> None:
        uri = path.as_uri() + ("?mode=ro" if read_only else "") if path else "file::memory:"
        self._writer = self._reader = self._connect(uri)
        if read_only:
            self._reader.execute("BEGIN")  # One snapshot, for as long as we look.
        self.is_new = self._check_format()
        if read_only:
            if self.is_new:
                raise StoreError(f"The journal {self._name} is empty: nothing has run here yet.")
            return
        if self.is_new:
            self._writer.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self._writer.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA journal_size_limit = 16777216"
        )
        if self.is_new:
            self._writer.executescript(_SCHEMA)
        if path:
            self._reader = self._connect(uri)

    def _connect(self, uri: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, uri=True, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
        )
        self._connections.append(connection)
        return connection

    def _check_format(self) -> bool:
        """Returns whether the database is empty."""
        application, version, tables = self._reader.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != _APPLICATION_ID:
            raise StoreError(f"{self._name} is not a Callboard journal. Choose another store.")
        if version > FORMAT:
            raise StoreError(
                f"The journal {self._name} has store format {version}, and this Callboard reads "
                f"up to format {FORMAT}. Upgrade Callboard; the store was left untouched."
            )
        return not tables

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()  # The writer goes last, and checkpoints.

    # Writing

    def commit(self, transaction: Transaction) -> None:
        """Save all of it with fsync, or raise StoreError."""
        with self._explained():
            try:
                self._writer.execute("BEGIN IMMEDIATE")
                self._insert("INSERT INTO events", 3, transaction.events)
                self._insert("REPLACE INTO streams", 8, transaction.streams)
                self._insert("REPLACE INTO counters", 2, transaction.counters)
                if transaction.receipts:
                    expired = (transaction.receipts[-1] - RECEIPTS_LAST_S,)
                    self._writer.execute("DELETE FROM receipts WHERE at < ?", expired)
                    self._insert("INSERT INTO receipts", 4, transaction.receipts)
                if transaction.pruned:
                    self._delete(transaction.pruned)
                self._writer.execute("COMMIT")
            except BaseException:
                self._writer.rollback()
                raise
        if transaction.pruned:
            with suppress(sqlite3.Error):  # The commit stands; the next pruning shrinks the file.
                self._writer.executescript(
                    "PRAGMA incremental_vacuum; PRAGMA busy_timeout = 1000;"
                    "PRAGMA wal_checkpoint(TRUNCATE)"
                )
            self._writer.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_S * 1000}")

    def _insert(self, into: str, width: int, values: Sequence[Any]) -> None:
        # Not executemany: it gives up the GIL for every row, and waits for a busy loop each time.
        row = f"({','.join('?' * width)})"
        for start in range(0, len(values), width * _ROWS_PER_STATEMENT):
            chunk = values[start : start + width * _ROWS_PER_STATEMENT]
            self._writer.execute(f"{into} VALUES {','.join([row] * (len(chunk) // width))}", chunk)

    def _delete(self, ids: list[str]) -> None:
        listed = (array(ids),)
        self._writer.execute(
            "REPLACE INTO counters SELECT 'pruned_seq', max(seq) FROM (SELECT seq FROM events "
            f"WHERE stream IN {EACH} UNION ALL SELECT value FROM counters "
            "WHERE name = 'pruned_seq')",
            listed,
        )
        self._writer.execute(f"DELETE FROM events WHERE stream IN {EACH}", listed)
        self._writer.execute(f"DELETE FROM streams WHERE {ID} IN {EACH}", listed)

    # Failure

    def _explain(self, error: sqlite3.Error) -> StoreError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return self.damaged(str(error))
            case sqlite3.SQLITE_FULL:
                advice = "The disk is full: free some space, then try again."
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                advice = f"Another program has had it locked for {BUSY_TIMEOUT_S} s: close that."
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                advice = "Make the store writable, or choose another."
            case _:
                advice = "Check the disk for free space, quota and faults, then try again."
        return StoreError(f"Cannot use the journal {self._name}: {error}. {advice}")

    def damaged(self, cause: str) -> StoreError:
        return StoreError(
            f"The journal {self._name} is damaged: {cause}. Restore the store from a backup, "
            "or move it aside to start an empty one."
        )
