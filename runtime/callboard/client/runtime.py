from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING, Any

from callboard.client._generated import GeneratedRuntime
from callboard.client.client import Client
from callboard.client.feed.watching import read_events
from callboard.client.pages import Pages
from callboard.client.session import Session
from callboard.jobs.groups.ops import get_group_info
from callboard.jobs.handles.group import Group
from callboard.jobs.handles.job import Job, list_jobs
from callboard.jobs.info import JobInfo
from callboard.jobs.pools.ops import PoolInfo, list_pools, set_pool
from callboard.jobs.statuses import JobStatus
from callboard.kernel.pruning import Pruned, prune
from callboard.schedules.handles import Schedule
from callboard.sessions.ops import SessionInfo, list_sessions, open_session
from callboard.teams.handles import Team
from callboard.waits.handles import Wait

if TYPE_CHECKING:
    from callboard.actors.info import ActorInfo
    from callboard.agents.approvals.ops import ApprovalInfo
    from callboard.agents.goals.ops import GoalInfo
    from callboard.client.feed.snapshot import Snapshot
    from callboard.schedules.ops import ScheduleInfo
    from callboard.teams.info import TeamInfo

DEFAULT_SESSION = "default"


class Runtime(GeneratedRuntime):
    """An open store. Its handles work until the `async with` block ends."""

    _session: None = None

    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def url(self) -> str | None:
        """The address of the feed, with its token, or None if there is no feed."""
        return self._client.url

    async def session(self, name: str = DEFAULT_SESSION) -> Session:
        """Open the lineage's head, or create it. `a/b` is the child `b` of `a`."""
        return Session(self._client, await self._client.call(open_session(session=name)))

    async def sessions(self) -> list[SessionInfo]:
        return await self._client.call(list_sessions())

    async def actors(self) -> list[ActorInfo]:
        """The live actors of every process that has the store open, each before its children.

        Nothing is saved, so it is safe to cancel. It waits up to 2 s for a stopped process, and
        then lists only that process's `runtime`, with `answering` false.
        """
        from callboard.actors.ops import list_actors

        return await self._client.call(list_actors())

    async def job(self, id: str) -> Job[Any]:
        """The handle for an id. Raises NotFoundError if there is no such job."""
        await (job := Job[Any](self._client, id)).info()
        return job

    async def group(self, id: str) -> Group[Any]:
        return Group(self._client, id, (await self._client.call(get_group_info(group=id))).session)

    async def wait(self, id: str) -> Wait:
        await (wait := Wait(self._client, id)).info()
        return wait

    async def jobs(
        self, status: JobStatus | list[JobStatus] | None = None, *, last: int | None = None
    ) -> list[JobInfo]:
        """The jobs of every session, oldest first."""
        return await list_jobs(self._client, None, status, last)

    async def pool(self, name: str, size: int) -> PoolInfo:
        """Create or resize a limit that jobs of any session share, by `pool=name`."""
        return await self._client.call(set_pool(name=name, size=size))

    async def pools(self) -> list[PoolInfo]:
        return await self._client.call(list_pools())

    async def team(self, name: str) -> Team:
        """A handle that acts on a team as a person, with no seat."""
        await (team := Team(self._client, name, None)).info()
        return team

    async def teams(self) -> list[TeamInfo]:
        from callboard.teams.ops.roster import list_teams

        return await self._client.call(list_teams())

    async def goals(self) -> list[GoalInfo]:
        """Every goal that is not complete."""
        from callboard.agents.goals.ops import list_goals

        return await self._client.call(list_goals())

    async def schedule(self, id: str) -> Schedule:
        await (schedule := Schedule(self._client, id)).info()
        return schedule

    async def schedules(self) -> list[ScheduleInfo]:
        """Every schedule that is active or paused."""
        from callboard.schedules.ops import list_schedules

        return await self._client.call(list_schedules())

    async def approve(self, id: str, allow: bool = True, *, reason: str = "") -> ApprovalInfo:
        """Answer a pending approval, as a person."""
        from callboard.agents.approvals.ops import decide_approval

        return await self._client.call(decide_approval(approval=id, allow=allow, reason=reason))

    async def snapshot(self, *, limit: int = 200) -> Snapshot:
        """The store as of one `seq`, with up to `limit` of each kind of thing."""
        from callboard.client.feed.snapshot import get_snapshot

        return await self._client.call(get_snapshot(limit=limit))

    def events(
        self,
        after: int | None = None,
        *,
        session: str | Iterable[str] = (),
        job: str | Iterable[str] = (),
        type: str | Iterable[str] = (),
    ) -> AsyncIterator[dict[str, Any]]:
        """Every event after a `seq`, in order, for ever; by default, from the first `anext` on.

        Raises ReloadError if those events have been pruned.
        """
        given = {"session": session, "job": job, "type": type}
        only: Any = {k: [v] if isinstance(v, str) else list(v) for k, v in given.items()}

        async def fetch() -> list[dict[str, Any]]:
            nonlocal after
            page = await self._client.call(read_events(after=after, only=only))
            after = page.seq
            return page.events

        return Pages(self._client, fetch)

    async def prune(
        self, *, older_than: float = 0, everything: bool = False, session: str | None = None
    ) -> Pruned:
        """Delete settled work and its output. Its handles and ids then raise NotFoundError.

        What a broken-off run could resume, or another open run could still read, stays, unless
        you ask for `everything`.
        """
        request = prune(
            older_than=older_than, everything=everything, session=session, run=self._client.run
        )
        return await self._client.call(request)
