"""The journal's tables, and the way to them from format 1.

SQLite has no checksums, and a damaged b-tree can hide a row as easily as change it. So:

1. What is large, an event or a receipt, is stored once, with a checksum.
2. Every b-tree that is searched has a twin: an index with the same keys, on pages of its own,
   that answers without a look at the table. A search is made in both, and they must agree.

Damage to one page can thus stop an answer, but not change it. Nothing is checked before it is
read, so opening a store costs no more for its history.
"""

from functools import lru_cache
from zlib import crc32

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"CLBD")

# What a query reads FROM. Each names its b-tree, or SQLite might choose the twin both times.
EVENTS = "events NOT INDEXED"
EVENTS_BY_STREAM = "events INDEXED BY events_by_stream"
STREAMS = "streams INDEXED BY sqlite_autoindex_streams_1"
LIVE_STREAMS = "streams INDEXED BY live_streams"
KEYED_STREAMS = "streams INDEXED BY keyed_streams"
COUNTERS = "counters INDEXED BY sqlite_autoindex_counters_1"
RECEIPTS = "receipts INDEXED BY sqlite_autoindex_receipts_1"

_TWINS = {
    EVENTS: "events INDEXED BY events_twin",
    EVENTS_BY_STREAM: "events INDEXED BY events_by_stream_twin",
    STREAMS: "streams INDEXED BY streams_twin",
    LIVE_STREAMS: "streams INDEXED BY live_streams_twin",
    KEYED_STREAMS: "streams INDEXED BY keyed_streams_twin",
    COUNTERS: "counters INDEXED BY counters_twin",
    RECEIPTS: "receipts INDEXED BY receipts_twin",
}

_AS_IN_FORMAT_1 = (
    """CREATE TABLE streams (
    kind TEXT, number INTEGER, live INTEGER, status TEXT, owner TEXT, key TEXT,
    seq INTEGER, at REAL,
    PRIMARY KEY (kind, number)
) WITHOUT ROWID""",
    "CREATE INDEX live_streams ON streams (kind) WHERE live",
    "CREATE INDEX keyed_streams ON streams (kind, owner, key) WHERE key IS NOT NULL",
    "CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID",
)
_CHECKSUMMED = (
    "CREATE TABLE events "
    "(seq INTEGER PRIMARY KEY, stream TEXT NOT NULL, body TEXT NOT NULL, checksum INTEGER)",
    "CREATE TABLE receipts "
    "(token TEXT PRIMARY KEY, op TEXT, reply TEXT, at REAL, checksum INTEGER)",
)
_INDEXES = (
    "CREATE INDEX events_by_stream ON events (stream)",
    "CREATE INDEX receipts_by_age ON receipts (at)",
    "CREATE INDEX events_twin ON events (seq, stream)",
    "CREATE INDEX events_by_stream_twin ON events (stream)",
    "CREATE INDEX streams_twin ON streams (kind, number, live, status, owner, key, seq, at)",
    "CREATE INDEX live_streams_twin ON streams (kind, number, live) WHERE live",
    "CREATE INDEX keyed_streams_twin ON streams (kind, owner, key) WHERE key IS NOT NULL",
    "CREATE INDEX counters_twin ON counters (name, value)",
    "CREATE INDEX receipts_twin ON receipts (token)",
)
DEFINITIONS = (*_AS_IN_FORMAT_1, *_CHECKSUMMED, *_INDEXES)

CREATION = (
    *DEFINITIONS,
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
MIGRATION = (
    "ALTER TABLE events RENAME TO old_events",
    "ALTER TABLE receipts RENAME TO old_receipts",
    *_CHECKSUMMED,
    "INSERT INTO events SELECT *, checksum(seq, stream, body) FROM old_events",
    "INSERT INTO receipts SELECT *, checksum(token, op, reply) FROM old_receipts",
    "DROP TABLE old_events",
    "DROP TABLE old_receipts",
    *_INDEXES,
    f"PRAGMA user_version = {FORMAT}",
)


def checksum(key: object, subject: object, text: object) -> int:
    """Of the first three columns of an event or a receipt. Damage can give them any type."""
    return crc32(f"{key} {subject} {text}".encode())


@lru_cache(maxsize=256)
def in_twins(sql: str) -> str:
    """The same query, of the twins."""
    assert any(source in sql for source in _TWINS), sql
    for source, twin in _TWINS.items():
        sql = sql.replace(source, twin)
    return sql
