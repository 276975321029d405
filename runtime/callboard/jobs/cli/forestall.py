"""Cancelling in a store that has no owner, without first starting what is to be cancelled."""

from contextlib import suppress
from pathlib import Path

from callboard.features import FEATURES
from callboard.jobs.ops import CANCELLED_ON_REQUEST, cancel_live
from callboard.jobs.service import Jobs
from callboard.kernel.errors import InvalidInputError, NotFoundError, StoreTakenError
from callboard.kernel.feature import Feature, Service
from callboard.kernel.owner import open_owner
from callboard.kernel.slices import at_once
from callboard.kernel.store import Store
from callboard.sessions.state import is_within


async def forestall(store: Path, ids: list[str], session: str | None) -> list[str]:
    """Cancel the live jobs among `ids`, or else those of `session`, if nobody owns the store.

    A new owner starts queued commands as soon as it has reached the keeper. Recovery comes before
    that, so this owns the store for one step and cancels as a part of it.
    """
    cancelled: list[str] = []

    class Cancelling(Service):
        def recover(self) -> None:
            live = self.core.service(Jobs).live.values()
            own = [job.id for job in live if session and is_within(job.spec.lineage, session)]
            with suppress(InvalidInputError, NotFoundError):  # The cancel that follows says so.
                stopped = at_once(cancel_live(self.core, ids or own, CANCELLED_ON_REQUEST))
                cancelled.extend(job.id for job in stopped)

    with suppress(StoreTakenError), Store.own(store, serves=True) as held:
        async with open_owner(held, (*FEATURES, Feature((), (), (Cancelling,)))):
            pass
    return cancelled
