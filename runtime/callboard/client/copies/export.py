"""The journal as JSON Lines."""

import os
import sys
from collections.abc import Iterator

from callboard.kernel.errors import InvalidInputError, ReloadError
from callboard.kernel.store import Store

_PAGE_BYTES = 256 << 10


def export(store: str | os.PathLike[str], *, after: int = 0) -> Iterator[str]:
    """Each event past `after`, whole, as a line of JSON. All are from the moment of the first.

    It writes nothing. This blocks: from Trio or asyncio, read it in a thread.

    Args:
        store: The store's folder.
        after: The last `seq` that you already have.

    Raises:
        InvalidInputError: The store has no event `after`.
        ReloadError: Going on from `after` would skip events that have been pruned.
    """
    with Store.look(store) as held:
        journal = held.journal
        last, pruned = journal.last_seq(), journal.counter("pruned_seq")
        if not 0 <= after <= last:
            raise InvalidInputError(f"This store has no event {after}: it is at {last}.")
        if 0 < after < pruned:
            raise ReloadError(
                f"Some events between {after} and {pruned} have been pruned. Export from the "
                "start to get all that are left."
            )
        while rows := journal.events(after, last, _PAGE_BYTES, sys.maxsize):
            yield from (f'{{"seq":{seq},{body[1:]}\n' for seq, _, body in rows)
            after = rows[-1][0]
