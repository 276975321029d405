"""The append-only event log, in SQLite, and the index that is written with it: opening and writing.

One connection writes and checkpoints, on whichever thread calls `commit`. Another reads, on the
event loop: in WAL mode it never waits for the writer, and sees only what is committed.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from attrs import Factory, define

from callboard.kernel import schema
from callboard.kernel.errors import StoreError
from callboard.kernel.queries import EACH, ID, Queries, array
from callboard.kernel.reading import DISAGREEMENT
from callboard.kernel.schema import COUNTERS, EVENTS, EVENTS_BY_STREAM, FORMAT, STREAMS

BUSY_TIMEOUT_S = 60
RECEIPTS_LAST_S = 3600
_ROWS_PER_STATEMENT = 256


@define
class Transaction:
    """Rows are flat lists of values, ready to bind."""

    events: list[Any] = Factory(list)
    streams: list[Any] = Factory(list)
    counters: list[Any] = Factory(list)
    receipts: list[Any] = Factory(list)
    pruned: list[str] = Factory(list)


def _in_chunks(width: int, values: Sequence[Any]) -> Iterator[tuple[str, Sequence[Any]]]:
    """Placeholders and their values, for statements of many rows.

    Not executemany: it gives up the GIL for every row, and waits for a busy loop each time.
    """
    row = f"({','.join('?' * width)})"
    for start in range(0, len(values), width * _ROWS_PER_STATEMENT):
        chunk = values[start : start + width * _ROWS_PER_STATEMENT]
        yield ",".join([row] * (len(chunk) // width)), chunk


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
        self.format = self._check_format()
        self.is_new = not self.format
        self._check_end(0 if self.is_new else self.last_seq())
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
            self._define(schema.CREATION)
        elif self.format < FORMAT:
            self._check_room_to_migrate()
            self.verify()  # Or the new checksums and twins would vouch for old damage.
            self._writer.create_function("checksum", 3, schema.checksum)
            self._define(schema.MIGRATION)
            self._shrink()
        # Or a large commit writes pages out early, and what would undo each statement to a file.
        self._writer.executescript("PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY")
        if path:
            self._reader = self._connect(uri)

    def _define(self, statements: Sequence[str]) -> None:
        with self._writing():
            for statement in statements:
                self._writer.execute(statement)
        self.format = FORMAT

    def _check_end(self, last_seq: int) -> None:
        """A chance to refuse the journal, before anything is written to it."""

    def _check_room_to_migrate(self) -> None:
        """A chance to refuse a migration that the disk could not see through."""

    def _connect(self, uri: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, uri=True, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
        )
        self._connections.append(connection)
        return connection

    def _check_format(self) -> int:
        """Returns the format, or 0 if the database is empty."""
        application, version = self._reader.execute(
            "SELECT * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        defined = {sql for [sql] in self._reader.execute("SELECT sql FROM sqlite_master")}
        if not (defined or application or version):
            return 0
        is_ours = defined.issuperset(schema.DEFINITIONS)
        if application != schema.APPLICATION_ID and not is_ours:
            raise StoreError(f"{self._name} is not a Callboard journal. Choose another store.")
        if version > FORMAT:
            raise StoreError(
                f"The journal {self._name} has store format {version}, and this Callboard reads "
                f"up to format {FORMAT}. Upgrade Callboard; the store was left untouched. If no "
                "later version has used it, its header is damaged: restore it from a backup."
            )
        if application != schema.APPLICATION_ID or version != (FORMAT if is_ours else 1):
            raise self.damaged("its header does not fit its tables")
        return int(version)

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()  # The writer goes last, and checkpoints.

    # Writing

    def commit(self, transaction: Transaction) -> None:
        """Save all of it with fsync, or raise StoreError.

        A failure undoes the whole, so `OR FAIL` spares SQLite the means to undo one statement.
        """
        with self._writing():
            self._insert("INSERT OR FAIL INTO events", 4, transaction.events)
            self._list(transaction.streams)
            self._insert("REPLACE INTO counters", 2, transaction.counters)
            if transaction.receipts:
                self._expire_receipts(transaction.receipts[-2] - RECEIPTS_LAST_S)
                self._insert("REPLACE INTO receipts", 5, transaction.receipts)
            if transaction.pruned:
                self._delete(transaction.pruned)
        if transaction.pruned:
            self._shrink()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._explained():
            try:
                self._writer.execute("BEGIN IMMEDIATE")
                yield
                self._writer.execute("COMMIT")
            except BaseException:
                self._writer.rollback()
                raise

    def _shrink(self) -> None:
        with suppress(sqlite3.Error):  # The commit stands; the next pruning shrinks the file.
            self._writer.executescript(
                "PRAGMA incremental_vacuum; PRAGMA busy_timeout = 1000;"
                "PRAGMA wal_checkpoint(TRUNCATE)"
            )
        self._writer.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_S * 1000}")

    def _insert(self, into: str, width: int, values: Sequence[Any]) -> None:
        for rows, chunk in _in_chunks(width, values):
            self._writer.execute(f"{into} VALUES {rows}", chunk)

    def _list(self, streams: Sequence[Any]) -> None:
        """Owners and keys seldom change, and to leave their indexes alone halves a commit."""
        for rows, chunk in _in_chunks(8, streams):
            written = self._writer.execute(
                f"INSERT OR FAIL INTO streams VALUES {rows} ON CONFLICT (kind, number) DO UPDATE "
                "SET live = excluded.live, status = excluded.status, seq = excluded.seq, "
                "at = excluded.at WHERE owner IS excluded.owner AND key IS excluded.key",
                chunk,
            ).rowcount
            if written < len(chunk) // 8:
                self._writer.execute(f"REPLACE INTO streams VALUES {rows}", chunk)

    # A deletion leaves no trace to check later, so it never goes by the word of one b-tree.

    def _expire_receipts(self, before: float) -> None:
        self._writer.execute(
            "DELETE FROM receipts NOT INDEXED WHERE at < ?1 AND rowid IN "
            "(SELECT rowid FROM receipts INDEXED BY receipts_by_age WHERE at < ?1)",
            (before,),
        )

    def _delete(self, ids: list[str]) -> None:
        listed, writer = array(ids), self._writer
        earlier = f"SELECT max(value) FROM {COUNTERS} WHERE name = 'pruned_seq'"
        highest = self._query(earlier, on=writer)[0][0] or 0
        events = f"SELECT json_group_array(seq) FROM {EVENTS_BY_STREAM} WHERE stream IN {EACH}"
        streams = f"FROM {STREAMS} WHERE {ID} IN {EACH}"
        [[seqs]] = self._query(events, listed, on=writer)
        [(count, last)] = self._query(f"SELECT count(*), max(seq) {streams}", listed, on=writer)
        # By the table, so that each index must have the entry. SQLite passes over a missing row.
        deleted = (
            writer.execute(f"DELETE FROM {EVENTS} WHERE seq IN {EACH}", (seqs,)).rowcount,
            writer.execute(f"DELETE {streams}", (listed,)).rowcount,
        )
        if deleted != (len(orjson.loads(seqs)), count):
            raise self.damaged(DISAGREEMENT)
        writer.execute("REPLACE INTO counters VALUES ('pruned_seq', ?)", (max(highest, last or 0),))

    # Failure

    def _explain(self, error: sqlite3.Error) -> StoreError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return self.damaged(str(error))
            case sqlite3.SQLITE_ERROR if "unsupported file format" in str(error):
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
