"""The append-only event log, in SQLite, and the index that is written with it.

One connection writes and checkpoints, on whichever thread calls `commit`. Another reads, on the
event loop: in WAL mode it never waits for the writer, and sees only what is committed.
"""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict, Unpack

import orjson
from attrs import Factory, define

from callboard.kernel.errors import StoreError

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
_ID = "kind || '-' || number"
_EACH = "(SELECT value FROM json_each(?))"


@define
class Transaction:
    """Rows are flat lists of values, ready to bind."""

    events: list[Any] = Factory(list)
    streams: list[Any] = Factory(list)
    counters: list[Any] = Factory(list)
    receipts: list[Any] = Factory(list)
    pruned: list[str] = Factory(list)


class Where(TypedDict, total=False):
    owners: Collection[str] | None
    statuses: Collection[str] | None
    """Live streams pass too, since memory may be ahead of the index."""
    exactly: Collection[str] | None
    """Statuses, as the index has them."""
    among: Collection[str] | None
    after: int | None
    """A number."""
    before: int | None
    """A number."""
    changed_after: int | None
    """A seq."""


_CONDITIONS = {
    "owners": f"owner IN {_EACH}",
    "statuses": f"(live OR status IN {_EACH})",
    "exactly": f"status IN {_EACH}",
    "among": "number IN (SELECT 0 + substr(value, instr(value, '-') + 1) FROM json_each(?))",
    "after": "number > ?",
    "before": "number < ?",
    "changed_after": "seq > ?",
}


def _from(kind: str, where: Where) -> tuple[str, list[object]]:
    given: dict[str, Any] = {name: value for name, value in where.items() if value is not None}
    sql = " AND ".join(["FROM streams WHERE kind = ?", *map(_CONDITIONS.__getitem__, given)])
    return sql, [
        kind,
        *(each if isinstance(each, int) else _array(each) for each in given.values()),
    ]


class Journal:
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
        listed = (_array(ids),)
        self._writer.execute(
            "REPLACE INTO counters SELECT 'pruned_seq', max(seq) FROM (SELECT seq FROM events "
            f"WHERE stream IN {_EACH} UNION ALL SELECT value FROM counters "
            "WHERE name = 'pruned_seq')",
            listed,
        )
        self._writer.execute(f"DELETE FROM events WHERE stream IN {_EACH}", listed)
        self._writer.execute(f"DELETE FROM streams WHERE {_ID} IN {_EACH}", listed)

    # Reading

    def last_seq(self) -> int:
        return self._query("SELECT max(seq) FROM events")[0][0] or 0

    def counter(self, name: str) -> int:
        return self._query("SELECT max(value) FROM counters WHERE name = ?", name)[0][0] or 0

    def last_number(self, kind: str) -> int:
        """Pruning saves the counters, so this never goes back."""
        listed = self._query("SELECT max(number) FROM streams WHERE kind = ?", kind)[0][0]
        return max(listed or 0, self.counter(kind))

    def read(self, ids: Collection[str]) -> list[tuple[int, str, str]]:
        """The records of these streams, each stream in order."""
        return self._query(
            f"SELECT * FROM events WHERE stream IN {_EACH} ORDER BY stream, seq", _array(ids)
        )

    def read_ends(self, id: str, last: int) -> list[tuple[int, str, str]]:
        """The first record of a stream, and its last so many."""
        seqs = "SELECT seq FROM events WHERE stream = ?1 ORDER BY seq"
        return self._query(
            f"SELECT * FROM events WHERE seq = ({seqs} LIMIT 1) "
            f"OR seq IN ({seqs} DESC LIMIT ?2) ORDER BY seq",
            id, last,
        )  # fmt: skip

    def events(self, after: int, upto: int, page: int, largest: int) -> list[tuple[int, str, str]]:
        """About `page` bytes of records. One over `largest` gives only its type, time and id."""
        rows, sql = [], (
            "SELECT seq, stream, CASE WHEN length(CAST(body AS BLOB)) <= ? THEN body ELSE "
            "json_object('id', stream, 'type', json_extract(body, '$.type'), 'at', "
            "json_extract(body, '$.at'), 'truncated', json('true')) END "
            "FROM events WHERE seq > ? AND seq <= ?"
        )  # fmt: skip
        with self._explained(), closing(self._reader.execute(sql, (largest, after, upto))) as found:
            for row in found:
                rows.append(row)
                if (page := page - len(row[2])) <= 0:
                    break
        return rows

    def receipt(self, token: str) -> tuple[str, str] | None:
        return next(
            iter(self._query("SELECT op, reply FROM receipts WHERE token = ?", token)), None
        )

    def owners(self, ids: Collection[str]) -> list[tuple[str, str | None, str | None]]:
        """The id, owner and key of each."""
        return self._query(
            f"SELECT {_ID}, owner, streams.key FROM json_each(?) CROSS JOIN streams ON kind = "
            "json_extract(value, '$[0]') AND number = CAST(json_extract(value, '$[1]') AS INTEGER)",
            _array([id.split("-") for id in ids]),
        )

    def touched_after(self, seq: int) -> set[str]:
        return set(self._column("SELECT stream FROM events WHERE seq > ?", seq))

    def live(self) -> list[str]:
        return self._column(f"SELECT {_ID} FROM streams INDEXED BY live_streams WHERE live")

    def settled(self, kind: str, before: float, owner: str | None) -> list[str]:
        """Owners are paths, and `owner` takes in those below it."""
        return self._column(
            f"SELECT {_ID} FROM streams WHERE kind = ? AND NOT live AND at <= ? "
            "AND coalesce(instr(owner || '/', ? || '/') = 1, ? IS NULL)",
            kind, before, owner, owner,
        )  # fmt: skip

    def keyed(self, kind: str, owner: str | None, keys: Collection[str]) -> dict[str, str]:
        """The newest stream under each key."""
        rows = self._query(
            "SELECT key, kind || '-' || max(number) FROM streams INDEXED BY keyed_streams "
            f"WHERE kind = ? AND owner IS ? AND key IS NOT NULL AND key IN {_EACH} GROUP BY key",
            kind, owner, _array(keys),
        )  # fmt: skip
        return dict(rows)

    def statuses(
        self, kind: str, numbers: Collection[int], *, but: bool = False
    ) -> list[tuple[str, int]]:
        """Counts by status of these streams, or of all `but` these."""
        low, high = min(numbers, default=1), max(numbers, default=0)
        bounds: tuple[object, ...] = (low, high)
        among = "BETWEEN ?2 AND ?3"  # A fan-out's numbers are a range, which is quicker to read.
        if len(set(numbers)) != high - low + 1:
            among, bounds = "IN (SELECT value FROM json_each(?2))", (_array(numbers),)
        rows = f"FROM streams WHERE kind = ?1 AND number {'NOT' * but} {among}"
        # Grouping sorts its rows. Most share one status, so that one is found by subtraction.
        (usual, total), *others = self._query(
            f"WITH usual AS (SELECT status {rows} LIMIT 1) "
            f"SELECT (SELECT * FROM usual), count(*) {rows} UNION ALL "
            f"SELECT status, count(*) {rows} AND status != (SELECT * FROM usual) GROUP BY status",
            kind, *bounds,
        )  # fmt: skip
        return [(usual, total - sum(count for _, count in others)), *others] if total else []

    def select(
        self, kind: str, *, limit: int = -1, oldest: bool = False, **where: Unpack[Where]
    ) -> list[str]:
        """Ids, the newest first unless you ask for the `oldest`."""
        sql, values = _from(kind, where)
        order = "number" if oldest else "number DESC"
        return self._column(f"SELECT {_ID} {sql} ORDER BY {order} LIMIT ?", *values, limit)

    def window(
        self, kind: str, offset: int, limit: int, **where: Unpack[Where]
    ) -> tuple[int, list[str]]:
        """How many there are, and some of their ids, the newest first."""
        sql, values = _from(kind, where)
        page = f"SELECT {_ID} {sql} ORDER BY number DESC LIMIT ? OFFSET ?"
        total = self._query(f"SELECT count(*) {sql}", *values)[0][0]
        return total, self._column(page, *values, limit, offset)

    def changed(self, kind: str, after: int) -> list[tuple[str, int]]:
        """Counts, by their present status, of the streams with an event after a seq."""
        sql, values = _from(kind, {"changed_after": after})
        return self._query(f"SELECT status, count(*) {sql} GROUP BY status", *values)

    def recent(self, events: int) -> list[str]:
        """The streams of the last so many events, the latest first."""
        latest = self._column("SELECT stream FROM events ORDER BY seq DESC LIMIT ?", events)
        return list(dict.fromkeys(latest))

    def _query(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._reader.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _column(self, sql: str, *values: object) -> list[str]:
        return [row[0] for row in self._query(sql, *values)]

    # Failure

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from error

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


def _array(values: Collection[object]) -> str:
    return orjson.dumps(list(values)).decode()
