"""What can be asked of the journal and its index. Every answer is as of the last commit."""

from collections.abc import Collection, Iterator
from typing import Any, TypedDict, Unpack

import orjson

from callboard.kernel.ids import number_of
from callboard.kernel.reading import CheckedReader
from callboard.kernel.schema import (
    COUNTERS,
    EVENTS,
    EVENTS_BY_STREAM,
    KEYED_STREAMS,
    LIVE_STREAMS,
    RECEIPTS,
    STREAMS,
)

ID = "kind || '-' || number"
EACH = "(SELECT value FROM json_each(?))"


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
    "owners": f"owner IN {EACH}",
    "statuses": f"(live OR status IN {EACH})",
    "exactly": f"status IN {EACH}",
    "among": "number IN (SELECT 0 + substr(value, instr(value, '-') + 1) FROM json_each(?))",
    "after": "number > ?",
    "before": "number < ?",
    "changed_after": "seq > ?",
}


def _from(kind: str, where: Where) -> tuple[str, list[object]]:
    given: dict[str, Any] = {name: value for name, value in where.items() if value is not None}
    sql = " AND ".join([f"FROM {STREAMS} WHERE kind = ?", *map(_CONDITIONS.__getitem__, given)])
    return sql, [
        kind,
        *(each if isinstance(each, int) else array(each) for each in given.values()),
    ]


class Queries(CheckedReader):
    def last_seq(self) -> int:
        last = self._query(f"SELECT seq FROM {EVENTS} ORDER BY seq DESC LIMIT 1")
        return last[0][0] if last else 0

    def counter(self, name: str) -> int:
        return self._query(f"SELECT max(value) FROM {COUNTERS} WHERE name = ?", name)[0][0] or 0

    def last_number(self, kind: str) -> int:
        """Pruning saves the counters, so this never goes back."""
        listed = self._query(f"SELECT max(number) FROM {STREAMS} WHERE kind = ?", kind)[0][0]
        return max(listed or 0, self.counter(kind))

    def read(self, ids: Collection[str]) -> list[tuple[int, str, str]]:
        """The records of these streams, each stream in order."""
        source = f"{EVENTS_BY_STREAM} WHERE stream IN {EACH} ORDER BY stream, seq"
        return self._records("seq", source, array(ids))

    def read_page(
        self, ids: Collection[str], after: int, page: int
    ) -> tuple[list[tuple[int, str, str]], str | None]:
        """As `read`, past a seq, for about `page` bytes. Also the stream at which that was cut."""
        source = f"{EVENTS_BY_STREAM} WHERE stream IN {EACH} AND seq > ? ORDER BY stream, seq"
        rows = self._records("seq", source, array(ids), after, page=page)
        return rows, rows[-1][1] if sum(len(row[2]) for row in rows) >= page else None

    def read_ends(self, id: str, last: int) -> list[tuple[int, str, str]]:
        """The first record of a stream, and its last so many."""
        seqs = f"SELECT seq FROM {EVENTS_BY_STREAM} WHERE stream = ?1 ORDER BY seq"
        ends = f"SELECT ({seqs} LIMIT 1) UNION SELECT * FROM ({seqs} DESC LIMIT ?2)"
        return self._records("seq", f"{EVENTS} WHERE seq IN ({ends}) ORDER BY seq", id, last)

    def events(self, after: int, upto: int, page: int, largest: int) -> list[tuple[int, str, str]]:
        """About `page` bytes of records. One over `largest` gives only its type, time and id."""
        source = f"{EVENTS} WHERE seq > ? AND seq <= ? ORDER BY seq"
        return [
            (seq, id, body if len(body.encode()) <= largest else _truncated(body))
            for seq, id, body in self._records("seq", source, after, upto, page=page)
        ]

    def receipt(self, token: str) -> tuple[str, str] | None:
        found = self._records("token", f"{RECEIPTS} WHERE token = ?", token)
        return found[0][1:] if found else None

    def owners(self, ids: Collection[str]) -> list[tuple[str, str | None, str | None]]:
        """The id, owner and key of each."""
        return self._query(
            f"SELECT {ID}, owner, streams.key FROM json_each(?) CROSS JOIN {STREAMS} ON kind = "
            "json_extract(value, '$[0]') AND number = CAST(json_extract(value, '$[1]') AS INTEGER)",
            array([id.split("-") for id in ids]),
        )

    def touched_after(self, seq: int) -> set[str]:
        return set(self._column(f"SELECT stream FROM {EVENTS} WHERE seq > ?", seq))

    def live(self) -> list[str]:
        return self._column(f"SELECT {ID} FROM {LIVE_STREAMS} WHERE live")

    def settled(self, kind: str, before: float, owner: str | None) -> Iterator[str]:
        """Read a page at a time. Owners are paths, and `owner` takes in those below it."""
        query = (
            f"SELECT {ID} FROM {STREAMS} WHERE kind = ? AND number > ? AND NOT live AND at <= ? "
            "AND coalesce(instr(owner || '/', ? || '/') = 1, ? IS NULL) ORDER BY number LIMIT 2000"
        )
        last = 0
        while ids := self._column(query, kind, last, before, owner, owner):
            yield from ids
            last = number_of(ids[-1])

    def settled_at(self, kind: str) -> Iterator[tuple[float, str]]:
        """When each stream settled, and its id. Each page is short, however few are old."""
        query = (
            f"SELECT at, {ID} FROM {STREAMS} WHERE kind = ? AND number > ? AND NOT live "
            "ORDER BY number LIMIT 1000"
        )
        last = 0
        while rows := self._query(query, kind, last):
            yield from rows
            last = number_of(rows[-1][1])

    def keyed(self, kind: str, owner: str | None, keys: Collection[str]) -> dict[str, str]:
        """The newest stream under each key."""
        rows = self._query(
            f"SELECT key, kind || '-' || max(number) FROM {KEYED_STREAMS} "
            f"WHERE kind = ? AND owner IS ? AND key IS NOT NULL AND key IN {EACH} GROUP BY key",
            kind,
            owner,
            array(keys),
        )
        return dict(rows)

    def statuses(
        self, kind: str, numbers: Collection[int], *, but: bool = False
    ) -> list[tuple[str, int]]:
        """Counts by status of these streams, or of all `but` these."""
        low, high = min(numbers, default=1), max(numbers, default=0)
        bounds: tuple[object, ...] = (low, high)
        among = "BETWEEN ?2 AND ?3"  # A fan-out's numbers are a range, which is quicker to read.
        if len(set(numbers)) != high - low + 1:
            among, bounds = "IN (SELECT value FROM json_each(?2))", (array(numbers),)
        rows = f"FROM {STREAMS} WHERE kind = ?1 AND number {'NOT' * but} {among}"
        # Grouping sorts its rows. Most share one status, so that one is found by subtraction.
        (usual, total), *others = self._query(
            f"WITH usual AS (SELECT status {rows} LIMIT 1) "
            f"SELECT (SELECT * FROM usual), count(*) {rows} UNION ALL "
            f"SELECT status, count(*) {rows} AND status != (SELECT * FROM usual) GROUP BY status",
            kind,
            *bounds,
        )
        return [(usual, total - sum(count for _, count in others)), *others] if total else []

    def select(
        self, kind: str, *, limit: int = -1, oldest: bool = False, **where: Unpack[Where]
    ) -> list[str]:
        """Ids, the newest first unless you ask for the `oldest`."""
        sql, values = _from(kind, where)
        order = "number" if oldest else "number DESC"
        return self._column(f"SELECT {ID} {sql} ORDER BY {order} LIMIT ?", *values, limit)

    def pages(self, kind: str, size: int, **where: Unpack[Where]) -> Iterator[list[str]]:
        """Ids, the newest first. Each page is read only when it is asked for."""
        while page := self.select(kind, limit=size, **where):
            yield page
            if len(page) < size:
                return
            where["before"] = number_of(page[-1])

    def window(
        self, kind: str, offset: int, limit: int, **where: Unpack[Where]
    ) -> tuple[int, list[str]]:
        """How many there are, and some of their ids, the newest first."""
        sql, values = _from(kind, where)
        page = f"SELECT {ID} {sql} ORDER BY number DESC LIMIT ? OFFSET ?"
        total = self._query(f"SELECT count(*) {sql}", *values)[0][0]
        return total, self._column(page, *values, limit, offset)

    def changed(self, kind: str, after: int) -> list[tuple[str, int]]:
        """Counts, by their present status, of the streams with an event after a seq."""
        sql, values = _from(kind, {"changed_after": after})
        return self._query(f"SELECT status, count(*) {sql} GROUP BY status", *values)

    def recent(self, events: int) -> list[str]:
        """The streams of the last so many events, the latest first."""
        latest = self._column(f"SELECT stream FROM {EVENTS} ORDER BY seq DESC LIMIT ?", events)
        return list(dict.fromkeys(latest))


def _truncated(body: str) -> str:
    fields = orjson.loads(body)
    kept = {name: fields[name] for name in ("id", "type", "at")}
    return orjson.dumps(kept | {"truncated": True}).decode()


def array(values: Collection[object]) -> str:
    return orjson.dumps(list(values)).decode()
