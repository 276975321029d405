"""Operations for watchers: the state as of one `seq`, and the events after it. They only read."""

from typing import Annotated, Any, ClassVar, TypeVar

import orjson
from attrs import frozen
from pydantic import Field

from callboard.goals.ops import GoalInfo, ListGoals, list_goals
from callboard.jobs.actor import Jobs
from callboard.jobs.groups import ops as groups
from callboard.jobs.groups.state import Group
from callboard.jobs.info import JobInfo, describe_job
from callboard.jobs.pools import ops as pools
from callboard.jobs.state import Job
from callboard.jobs.statuses import STATUSES
from callboard.kernel.core import Core
from callboard.kernel.errors import ReloadError
from callboard.kernel.events import Entity
from callboard.kernel.feature import Feature
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Model, Name, Operation, Request, Seq
from callboard.schedules.ops import ListSchedules, ScheduleInfo, list_schedules
from callboard.sessions import ops as sessions
from callboard.sessions.state import Lineage, is_within
from callboard.teams.info import TeamInfo
from callboard.teams.roster import ListTeams, list_teams
from callboard.waits import ops as waits
from callboard.waits.state import Wait

E = TypeVar("E", bound=Entity)

PAGE_BYTES = 256 << 10
EVENT_BYTES = 64 << 10

Names = Annotated[tuple[Name, ...], Field(max_length=1000)]


@frozen
class Snapshot:
    """Each list is oldest first. Where `limit` cuts it, live things come before the newest."""

    seq: int
    counts: dict[str, int]
    """Of all the store's jobs, by status."""
    sessions: list[sessions.SessionInfo]
    groups: list[groups.GroupInfo]
    jobs: list[JobInfo]
    waits: list[waits.Outcome]
    pools: list[pools.PoolInfo]
    teams: list[TeamInfo]
    goals: list[GoalInfo]
    schedules: list[ScheduleInfo]
    """These three hold only what is unfinished."""


class GetSnapshot(Request[Snapshot]):
    """The store as of one `seq`, with at most `limit` of each kind of thing."""

    op: ClassVar[str] = "store.snapshot"
    limit: Annotated[int, Field(ge=0, le=5000)] = 200


def get_snapshot(core: Core, request: GetSnapshot) -> Snapshot:
    def pick(kind: type[E], first: list[str]) -> list[E]:
        last = core.entities.last_number(kind.kind)
        newest = (f"{kind.kind}-{n}" for n in range(last, max(0, last - request.limit), -1))
        ids = list(dict.fromkeys([*first[: request.limit], *newest]))[: request.limit]
        return list(core.entities.scan(kind, sorted(ids, key=number_of)))

    live = core.service(Jobs).live.values()
    running = [job.id for job in live if job.status == "running"]
    busy_groups = list(dict.fromkeys(job.terms.group for job in live if job.terms.group))
    waiting = [wait.id for wait in core.entities.live(Wait) if wait.spec.digest]
    counts = core.count(Job)
    return Snapshot(
        core.seq,
        {status: counts[status] for status in STATUSES},
        [sessions.describe(each) for each in pick(Lineage, [])],
        [groups.describe(core, each) for each in pick(Group, busy_groups) if not each.deleted],
        [describe_job(core, each) for each in pick(Job, running + list(core.service(Jobs).live))],
        [waits.describe(core, each) for each in pick(Wait, waiting) if each.spec.digest],
        pools.list_pools(core, pools.ListPools()),
        list_teams(core, ListTeams())[: request.limit],
        list_goals(core, ListGoals())[: request.limit],
        list_schedules(core, ListSchedules())[: request.limit],
    )


class Filter(Model):
    """An event must pass each filter that is given, by matching any of its values."""

    session: Names = ()
    """Lineages, with their descendants."""
    job: Names = ()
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
        jobs = set(only.job)
        rows = [row for row in rows if row[1] in jobs]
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


class ReadEvents(Request[EventPage]):
    """Wait for events after a seq. With none, reply at once with the present seq."""

    op: ClassVar[str] = "store.events"
    after: Seq | None = None
    only: Filter = Field(default_factory=Filter)


async def read_events(core: Core, request: ReadEvents) -> EventPage:
    if request.after is None:
        return EventPage([], core.saved_seq)
    after = request.after
    while True:
        events, after = events_after(core, after, core.saved_seq, request.only)
        if events or after < core.saved_seq:
            return EventPage([orjson.loads(event) for event in events], after)
        await core.next_commit()


WATCHING = Feature((), (Operation(GetSnapshot, get_snapshot), Operation(ReadEvents, read_events)))
