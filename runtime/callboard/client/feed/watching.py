"""The saved events after a `seq`, for watchers."""

from typing import Annotated, Any

import orjson
from attrs import frozen
from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.errors import ReloadError
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Model, Name, Seq, operation
from callboard.sessions.state import Lineage, is_within

PAGE_BYTES = 256 << 10
EVENT_BYTES = 64 << 10

Names = Annotated[tuple[Name, ...], Field(max_length=1000)]


class Filter(Model):
    """An event must pass each filter that is given, by matching any of its values."""

    session: Names = ()
    """Lineages, with their descendants."""
    job: Names = ()
    """Jobs, with the steps of those that are workflows."""
    type: Names = ()
    """Whole types such as `job.ended`, or families such as `job`."""


def events_after(core: Core, after: int, upto: int, only: Filter) -> tuple[list[str], int]:
    """A page of saved events as JSON texts, and the seq that it goes up to."""
    if after > core.saved_seq:
        raise ReloadError(f"This store has no event {after}: it is at {core.saved_seq}. Reload.")
    rows = core.journal.events(after, upto, PAGE_BYTES, EVENT_BYTES)
    if after < (pruned := core.journal.counter("pruned_seq")):
        raise ReloadError(f"Events up to {pruned} have been pruned. Reload from a snapshot.")
    reached = rows[-1][0] if rows else max(after, upto)
    if only.job:
        streams = set(only.job)
        if "workflow" in core.entities.kinds:
            from callboard.workflows.state import log_of

            streams.update(log_of(id) for id in only.job if kind_of(id) == "job")
        rows = [row for row in rows if row[1] in streams]
    if only.type:
        types = ((row, orjson.loads(row[2])["type"]) for row in rows)
        rows = [row for row, tag in types if {tag, tag.partition(".")[0]} & set(only.type)]
    if only.session and rows:
        owners = {
            id: key if id.startswith(f"{Lineage.kind}-") else owner
            for id, owner, key in core.journal.owners({row[1] for row in rows})
        }
        wanted = {
            o for o in set(owners.values()) if o and any(is_within(o, s) for s in only.session)
        }
        rows = [row for row in rows if owners.get(row[1]) in wanted]
    return [f'{{"seq":{seq},{body[1:]}' for seq, _, body in rows], reached


@frozen
class EventPage:
    events: list[dict[str, Any]]
    seq: int
    """Pass it as `after` to go on."""


@operation("store.events", repeatable=True)
async def read_events(
    core: Core, *, after: Seq | None = None, only: Filter = Filter()
) -> EventPage:
    """Wait for events after a seq. With none, reply at once with the present seq.

    Args:
        after: The `seq` of the last reply.
        only: Which events to return.

    Raises:
        ReloadError: Those events have been pruned, or this store never had that `seq`.
    """
    if after is None:
        return EventPage([], core.saved_seq)
    while True:
        events, after = events_after(core, after, core.saved_seq, only)
        if events or after < core.saved_seq:
            return EventPage([orjson.loads(event) for event in events], after)
        await core.next_commit()
