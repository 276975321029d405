"""The state of the whole store as of one `seq`, from which a watcher starts."""

from typing import Annotated, TypeVar

from attrs import frozen
from pydantic import Field

from callboard.agents.goals.ops import GoalInfo, list_goals
from callboard.jobs.groups import ops as groups
from callboard.jobs.groups.state import Group
from callboard.jobs.info import JobInfo, describe_job
from callboard.jobs.pools import ops as pools
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import STATUSES
from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.ids import number_of
from callboard.kernel.methods import method
from callboard.kernel.operations import operation
from callboard.schedules.ops import ScheduleInfo, list_schedules
from callboard.sessions import ops as sessions
from callboard.sessions.state import Lineage
from callboard.teams.info import TeamInfo
from callboard.teams.ops.roster import list_teams
from callboard.waits import ops as waits
from callboard.waits.state import Wait

E = TypeVar("E", bound=Entity)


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


@method("Runtime.snapshot")
@operation("store.snapshot", reads=True)
def get_snapshot(core: Core, *, limit: Annotated[int, Field(ge=0, le=5000)] = 200) -> Snapshot:
    """The store as of one `seq`, with at most `limit` of each kind of thing.

    Args:
        limit: How many of each kind. Live things come before the newest.
    """

    def pick(kind: type[E], first: list[str]) -> list[E]:
        last = core.entities.last_number(kind.kind)
        newest = (f"{kind.kind}-{n}" for n in range(last, max(0, last - limit), -1))
        ids = list(dict.fromkeys([*first[:limit], *newest]))[:limit]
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
        pools.list_pools.function(core),
        list_teams.function(core)[:limit],
        list_goals.function(core)[:limit],
        list_schedules.function(core)[:limit],
    )
