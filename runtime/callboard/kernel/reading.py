"""Reading the journal so that damage raises, by the two rules in `schema`.

A journal of format 1, which only a reader can meet, has nothing to check against.
"""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from callboard.kernel.errors import StoreError
from callboard.kernel.schema import checksum, in_twins

NOT_TEXT = "some of its text is not UTF-8"
DISAGREEMENT = "its tables and indexes disagree"


class CheckedReader(ABC):
    _reader: sqlite3.Connection
    format: int

    def _query(self, sql: str, *values: object, on: sqlite3.Connection | None = None) -> list[Any]:
        """For columns that the twins hold."""
        with self._snapshot(connection := on or self._reader):
            rows = connection.execute(sql, values).fetchall()
            if self.format > 1 and rows != connection.execute(in_twins(sql), values).fetchall():
                raise self.damaged(DISAGREEMENT)
        return rows

    def _column(self, sql: str, *values: object) -> list[str]:
        return [row[0] for row in self._query(sql, *values)]

    def _records(
        self, key: str, source: str, *values: object, page: int | None = None
    ) -> list[tuple[Any, str, str]]:
        """Events or receipts, without their checksums: all, or about `page` characters."""
        with self._snapshot(self._reader):
            with closing(self._reader.execute(f"SELECT * FROM {source}", values)) as found:
                rows, whole = (found.fetchall(), True) if page is None else _page(found, page)
            if self.format > 1:
                twin = in_twins(f"SELECT {key} FROM {source} LIMIT ?")
                keys = self._reader.execute(twin, (*values, len(rows) + whole)).fetchall()
                if keys != [row[:1] for row in rows]:
                    raise self.damaged(DISAGREEMENT)
                for row in rows:
                    self._check(row)
        return [row[:3] for row in rows]

    def _check(self, row: Sequence[Any]) -> None:
        if checksum(row[0], row[1], row[2]) != row[-1]:
            raise self.damaged(f"record {row[0]!r} of {row[1]!r:.100} fails its checksum")

    def verify(self) -> None:
        """Read the whole journal, and raise StoreError if any of it is damaged."""
        with self._snapshot(self._reader):
            [verdict] = self._reader.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise self.damaged(verdict.rpartition("\n")[2])
            for table in ("events", "receipts") if self.format > 1 else ():
                with closing(self._reader.execute(f"SELECT * FROM {table}")) as rows:
                    for row in rows:
                        self._check(row)

    @contextmanager
    def _snapshot(self, connection: sqlite3.Connection) -> Iterator[None]:
        """Or a commit could fall between a query and its twin."""
        with self._explained():
            if connection.in_transaction:
                yield
                return
            try:
                connection.execute("BEGIN")
                yield
            finally:
                connection.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from error
        except UnicodeDecodeError as error:  # SQLite's complaint quotes the damage.
            raise self.damaged(NOT_TEXT) from error

    @abstractmethod
    def _explain(self, error: sqlite3.Error) -> StoreError: ...

    @abstractmethod
    def damaged(self, cause: str) -> StoreError: ...


def _page(found: sqlite3.Cursor, characters: int) -> tuple[list[Any], bool]:
    """Some rows, and whether they are all that there are."""
    rows = []
    for row in found:
        rows.append(row)
        if (characters := characters - len(str(row[2]))) <= 0:
            return rows, False
    return rows, True
