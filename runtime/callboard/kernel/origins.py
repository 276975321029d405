"""A copy of a store remembers the original's folders, and must leave them alone."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from callboard.kernel.store import JOURNAL, Store

_FIRST_ALIKE = """
SELECT a.body = b.body FROM main.events a JOIN other.events b USING (seq) ORDER BY a.seq LIMIT 1
"""


def origin_of(store: Store) -> str | None:
    """To be saved beside the path of a folder that the store will later change."""
    return str(store.path) if store.path else None


def original(store: Store, origin: str | None, folder: str | None) -> str | None:
    """The other store that `folder` was saved by, if this one is a copy and that one still exists.

    Format 1 saved no origin. There it is a store of the same name and the same first events, in a
    project that holds `folder` and does not hold this store. Work with no folder needs an origin.
    """
    if (own := store.path) is None:
        return None
    if origin:
        candidates = [Path(origin)]
    elif folder is None or (path := Path(folder)).is_relative_to(own.parent):
        candidates = []
    else:
        projects = (each for each in (path, *path.parents) if not own.is_relative_to(each))
        candidates = [each / own.name for each in projects]
    for each in candidates:
        with suppress(OSError):
            theirs, ours = each / JOURNAL, own / JOURNAL
            if not theirs.samefile(ours) and (origin or _began_alike(theirs, ours)):
                return str(each)
    return None


def _began_alike(one: Path, other: Path) -> bool:
    """Each event has its time, so unrelated journals differ in the first `seq` that both have."""
    first, second = (f"{each.as_uri()}?mode=ro" for each in (one, other))
    try:
        with closing(sqlite3.connect(first, uri=True)) as connection:
            connection.execute("ATTACH ? AS other", (second,))
            return connection.execute(_FIRST_ALIKE).fetchall() == [(1,)]
    except sqlite3.Error:
        return True  # Taking it for the original is the mistake that changes no file.
