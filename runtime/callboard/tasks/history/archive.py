"""One SQLite file with a task's contents, manifests and versions. A version is one transaction.

Contents and manifests are only ever added, so taking a number again cannot harm another version.
A manifest is stored as its difference from the one before. Once a chain of those costs more to
read than a whole manifest, a whole one is stored, so no read grows with the number of versions.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import attrs

from callboard.kernel.codec import converter
from callboard.kernel.errors import StoreError
from callboard.kernel.files import sync_folder
from callboard.kernel.oserrors import NO_ROOM, describe
from callboard.tasks.history import manifests
from callboard.tasks.history.manifests import Manifest, digest
from callboard.tasks.history.values import Version

_FORMAT = 1
# Small pages, or a file of a few KB would waste half of one.
_SCHEMA = f"""
PRAGMA page_size = 512;
BEGIN IMMEDIATE;
CREATE TABLE contents (digest BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE manifests (id INTEGER PRIMARY KEY, parent INTEGER, cost INTEGER, entries BLOB);
CREATE TABLE versions (number INTEGER PRIMARY KEY, manifest INTEGER, record TEXT);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
_CHAIN = """
WITH RECURSIVE chain AS (
    SELECT * FROM manifests WHERE id = ?
    UNION ALL SELECT m.* FROM manifests m JOIN chain c ON m.id = c.parent AND m.id < c.id
) SELECT parent, CAST(cost AS INTEGER), CAST(IFNULL(entries, '') AS BLOB) FROM chain ORDER BY id
"""
_LATEST = """
SELECT number, manifest, CASE WHEN json_valid(record) THEN json_extract(record, '$.library') END
FROM versions WHERE number <= ? ORDER BY number DESC LIMIT 1
"""
_ROW_COST = 20  # Reading a row takes about as long as reading this many entries.


class Stored(NamedTuple):
    number: int | None
    id: int | None
    cost: int
    manifest: Manifest
    library: str | None = None
    """Where the task's library was. It anchors the paths of files outside the workspace."""


class BlobArchive:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute

    def has(self, name: bytes) -> bool:
        return bool(self._sql("SELECT 1 FROM contents WHERE digest = ?", (name,)).fetchone())

    def put(self, name: bytes, data: bytes) -> None:
        self._sql("INSERT INTO contents VALUES (?, ?)", (name, data))

    def content(self, name: bytes, of: str) -> bytes:
        query = "SELECT CAST(data AS BLOB) FROM contents WHERE digest = ?"
        row = self._sql(query, (name,)).fetchone()
        if row is None or digest(row[0]) != name:
            raise StoreError(
                f"The stored copy of {of!r} is damaged: it is missing, or does not match its hash. "
                "Restore the task's history folder from a backup, or use another version."
            )
        return bytes(row[0])

    def latest(self, upto: int) -> Stored:
        row = self._sql(_LATEST, (_clamped(upto),)).fetchone()
        if row is None:
            return Stored(None, None, 0, {})
        links = self._sql(_CHAIN, (row[1],)).fetchall()
        if not links or links[0][0] is not None:
            raise sqlite3.DatabaseError(f"part of the manifest of version {row[0]} is missing")
        manifest = _unpacked(links[0][2])
        for _, _, entries in links[1:]:
            for path, entry in _unpacked(entries).items():
                if entry:
                    manifest[path] = entry
                else:
                    manifest.pop(path, None)
        return Stored(row[0], row[1], links[-1][1], manifest, row[2])

    def commit(self, version: Version, base: Stored, whole: Manifest, library: Path) -> None:
        delta = manifests.delta(base.manifest, whole)
        parent, cost, entries = base.id, base.cost + _ROW_COST + len(delta), delta
        if parent is None or cost > len(whole) + 10 * _ROW_COST:
            parent, cost, entries = None, 0, whole
        packed = zlib.compress(b"\0".join(chain.from_iterable(entries.items())), 1)
        row = self._sql("INSERT INTO manifests VALUES (NULL, ?, ?, ?)", (parent, cost, packed))
        record = attrs.asdict(version) | {"library": str(library)}
        self._sql(
            "INSERT OR REPLACE INTO versions VALUES (?, ?, ?)",
            (
                version.number,
                row.lastrowid,
                json.dumps(record),
            ),
        )
        self._sql("COMMIT")

    def versions(self, upto: int, last: int) -> list[Version]:
        query = "SELECT record FROM versions WHERE number <= ? ORDER BY number DESC LIMIT ?"
        rows = self._sql(query, (_clamped(upto), _clamped(last))).fetchall()
        try:
            return [converter.structure(json.loads(text), Version) for (text,) in rows]
        except Exception as error:  # For a literal that is wrong, cattrs raises the base class.
            raise sqlite3.DatabaseError(f"a version's record has {error!r}") from error


@contextmanager
def open_archive(folder: Path, *, write: bool = False) -> Iterator[BlobArchive]:
    """A reader creates nothing. What a writer has not committed is gone when the block ends."""
    path = folder / "history.db"
    try:
        if write and not path.exists():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            sync_folder(folder.parent)
        exists = path.exists() and path.stat().st_size
        location = path if write or exists else ":memory:"
        with closing(sqlite3.connect(location, timeout=60, isolation_level=None)) as database:
            # Without a write-ahead log the history is one file at rest, which a copy cannot split.
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;")
            found = database.execute("PRAGMA user_version").fetchone()[0]
            if found == 0:
                database.executescript(_SCHEMA)
            elif found != _FORMAT:
                raise StoreError(f"{path} has format {found}, which needs a newer Callboard.")
            if write:
                database.execute("BEGIN IMMEDIATE")
            yield BlobArchive(database)
    except OSError as error:
        raise StoreError(f"Cannot use the history in {folder}: {describe(error)}") from error
    except sqlite3.OperationalError as error:
        is_full = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
        advice = f" {NO_ROOM}" if is_full else ""
        raise StoreError(f"Cannot use the history in {folder}: {error}.{advice}") from error
    except (sqlite3.DatabaseError, zlib.error) as error:
        raise StoreError(
            f"The history {path} is damaged: {error}. Restore it from a backup, or move it aside "
            "to go on without the earlier versions."
        ) from error


def _unpacked(packed: bytes) -> Manifest:
    fields = iter(zlib.decompress(packed).split(b"\0"))
    return dict(zip(fields, fields, strict=False))


def _clamped(number: int) -> int:
    return max(0, min(number, 2**63 - 1))
