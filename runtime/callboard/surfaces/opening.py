import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import EllipsisType

from callboard.api.features import FEATURES
from callboard.api.opener import open_opener
from callboard.api.runtime import Runtime
from callboard.kernel.owner import open_onlooker, open_owner
from callboard.kernel.store import Store, default_path

Location = str | os.PathLike[str]


@asynccontextmanager
async def open_runtime(store: Location | EllipsisType | None = ...) -> AsyncIterator[Runtime]:
    """Open a store, by default `$CALLBOARD_STORE` or `.callboard`; with None, one in memory.

    Leaving the block cancels the jobs and waits attached to it. How it is left decides what its
    keys mean to the next run: after finishing that starts afresh, after an exception it reuses
    what succeeded, and after a crash it joins every job as it stands.
    """
    with Store.own(default_path() if store is ... else store) as held:
        async with open_owner(held, FEATURES) as owner, open_opener(owner) as opener:
            yield Runtime(opener)


@asynccontextmanager
async def look_at(store: Location) -> AsyncIterator[Runtime]:
    """A store as it is at this moment. Nothing is written, started or taken."""
    with Store.look(store) as held:
        async with open_onlooker(held, FEATURES) as link, open_opener(link) as opener:
            yield Runtime(opener)
