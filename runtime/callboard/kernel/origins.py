"""A copy of a store remembers the original's folders, and must leave them alone."""

from contextlib import suppress
from pathlib import Path

from callboard.kernel.store import JOURNAL, Store


def origin_of(store: Store) -> str | None:
    """To be saved beside the path of a folder that the store will later change."""
    return str(store.path) if store.path else None


def original(store: Store, origin: str | None, folder: str) -> str | None:
    """The other store that `folder` was saved by, if this one is a copy and that one still exists.

    Format 1 saved no origin. There it is a store of the same name in a project that holds
    `folder`, and does not hold this store.
    """
    if (own := store.path) is None:
        return None
    if origin:
        candidates = [Path(origin)]
    elif (path := Path(folder)).is_relative_to(own.parent):
        candidates = []
    else:
        projects = (each for each in (path, *path.parents) if not own.is_relative_to(each))
        candidates = [each / own.name for each in projects]
    for each in candidates:
        with suppress(OSError):
            if not (each / JOURNAL).samefile(own / JOURNAL):
                return str(each)
    return None
