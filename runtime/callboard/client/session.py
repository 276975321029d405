from __future__ import annotations

import os
from collections.abc import Callable, Coroutine, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

from callboard.client._generated import GeneratedSession
from callboard.client.client import Client
from callboard.handoff.handles import hand_off
from callboard.jobs.groups.ops import GroupInfo, create_group, list_groups
from callboard.jobs.handles.group import Group, GroupBlock, started_group
from callboard.jobs.handles.job import list_jobs
from callboard.jobs.handles.launcher import (
    Command,
    CommandOptions,
    FunctionOptions,
    Launcher,
    gather,
)
from callboard.jobs.handles.starts import StartsJobs
from callboard.jobs.info import JobInfo
from callboard.jobs.statuses import JobStatus
from callboard.kernel import values
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.ops import SessionInfo, cancel_session, open_session
from callboard.teams.handles import Team
from callboard.waits.conditions import Handle, Target, ids_of
from callboard.waits.events import Mode
from callboard.waits.handles import Wait, WaitOptions, create_wait, wait_for
from callboard.waits.ops import Outcome, list_waits, send_signal

if TYPE_CHECKING:
    from callboard.agents.conversations.values import Permissions
    from callboard.agents.models.model import Model

A = TypeVar("A")
T = TypeVar("T")


class Session(StartsJobs, GeneratedSession):
    """A named context that owns work. The handle addresses its lineage, by `name`."""

    _session: str

    def __init__(self, client: Client, info: SessionInfo) -> None:
        self.id, self.name = info.id, info.name
        self._session = info.name
        self._client, self._launcher = client, Launcher(client, info.name)

    def __repr__(self) -> str:
        return f"<Session {self.id} {self.name!r}>"

    async def child(self, name: str) -> Session:
        """Open, or create, the session `PARENT/name`. Cancelling this one ends its work too."""
        request = open_session(session=f"{self.name}/{name}")
        return Session(self._client, await self._client.call(request))

    async def cancel(self) -> None:
        """End every job and wait of this session and its descendants. It can then be used again."""
        await self._client.call(cancel_session(session=self.name))

    async def handoff(
        self,
        *,
        turns: int | Literal["all"] | None = None,
        summariser: Model | None = None,
        narrative: str = "",
        plan_first: bool | None = None,
        model: str | None = None,
        effort: str | None = None,
        permissions: Permissions | None = None,
        tools: Iterable[str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> Session:
        """Move the lineage to a fresh session that begins with a brief, and return that session.

        All live work carries on, and old handles still work. An agent at work makes the handoff
        at its next safe point, with its own model. Otherwise the narrative is by `summariser`,
        or is your `narrative`, or is left out. The last five options are the successor's.
        """
        from callboard.agents.conversations.values import Settings
        from callboard.agents.in_a_tool import is_awaited_by
        from callboard.handoff.deciding import WantHandoff

        if is_awaited_by(self.name):
            raise InvalidInputError(
                f"A tool cannot hand off its own session, {self.name}: the handoff would wait for "
                "the tool to end. Give the model the built-in `handoff` tool instead."
            )
        if cwd is not None and not os.path.isdir(cwd):
            raise InvalidInputError(f"The successor's working directory, {cwd}, is not a folder.")
        names = None if tools is None else (tools,) if isinstance(tools, str) else tuple(tools)
        folder = os.path.abspath(cwd) if cwd else None
        successor = Settings(model, effort, permissions, names, folder)
        if len(narrative) > 1 << 20:  # Found out later, it would leave the request standing.
            raise InvalidInputError("A narrative has at most 1,048,576 characters.")
        request = WantHandoff(
            session=self.name, turns=turns, plan_first=plan_first, successor=successor
        )
        return Session(
            self._client, await self._client.on_trio(hand_off, request, summariser, narrative)
        )

    async def create_team(self, name: str, *, limit: int = 64) -> Team:
        """Lead a team of up to `limit` others. Asking again gives the same team."""
        from callboard.teams.ops.roster import create_team

        await self._client.call(create_team(session=self.name, team=name, limit=limit))
        return Team(self._client, name, self.name)

    async def join(self, team: str, *, name: str | None = None) -> Team:
        """Take a seat, by default under the last part of this session's name. Safe to repeat."""
        from callboard.teams.ops.roster import join_team

        await self._client.call(join_team(session=self.name, team=team, name=name))
        return Team(self._client, team, self.name)

    # Fanning out

    @overload
    async def map(
        self,
        function: Callable[[A], Coroutine[Any, Any, T]],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[T]: ...
    @overload
    async def map(
        self,
        function: Callable[[A], T],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[T]: ...
    async def map(
        self,
        function: Callable[[A], Any],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[Any]:
        """Start `function(item)` for each item, `limit` at a time. All are saved, or none."""
        arguments = [(item,) for item in gather(items)]
        started, held = await self._launcher.spawn(
            function, arguments, options, batch=True, limit=limit
        )
        return started_group(self._client, self.name, started, held)

    async def run_all(
        self,
        commands: Iterable[Command],
        *,
        limit: int | None = None,
        **options: Unpack[CommandOptions],
    ) -> Group[None]:
        """Start each command, `limit` at a time. All are saved, or none."""
        if isinstance(commands, str):
            raise InvalidInputError("run_all() takes a list of commands. For one, use run().")
        started = await self._launcher.run(gather(commands), options, batch=True, limit=limit)
        assert started.group
        return Group(self._client, started.group, self.name)

    def group(
        self, label: str, *, mode: Mode = "all", limit: int | None = None, check: bool = False
    ) -> GroupBlock:
        """An `async with` block that waits, at its end, for the jobs started in it.

        `all` waits until every one has settled; with `check`, the first failure cancels the rest
        and raises JobError. `any` waits for one success and cancels the rest, and raises JobError
        if there is none. An exception in the block cancels them all.
        """
        return GroupBlock(self._client, self.name, label, mode, limit, check)

    async def create_group(self, label: str, *jobs: Handle | str) -> Group[Any]:
        """Put a label over jobs that already exist."""
        request = create_group(
            session=self.name, label=label, jobs=ids_of(jobs), run=self._client.run
        )
        return Group(self._client, await self._client.call(request), self.name)

    # Fanning in

    async def wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        **options: Unpack[WaitOptions],
    ) -> Outcome:
        """Wait until all targets, or any, have settled. A failure is in the outcome, not raised.

        The wait is saved, and a run that resumes after a crash joins it. Cancelling this call
        cancels the wait and no job.
        """
        return await wait_for(self._client, self.name, targets, mode, options)

    async def create_wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        detach: bool = False,
        **options: Unpack[WaitOptions],
    ) -> Wait:
        """As `wait`, but return at once. With `detach`, it outlives this `open_runtime` block."""
        return await create_wait(self._client, self.name, targets, mode, options, detach=detach)

    async def signal(self, name: str, payload: object = None) -> None:
        """Settle this session's waits on `signal(name)`. With none, it is kept for the next."""
        await self._client.call(
            send_signal(session=self.name, name=name, payload=values.dump(payload))
        )

    # Looking

    async def jobs(
        self, status: JobStatus | list[JobStatus] | None = None, *, last: int | None = None
    ) -> list[JobInfo]:
        """The jobs of this session and its descendants, oldest first."""
        return await list_jobs(self._client, self.name, status, last)

    async def groups(self, *, last: int = 1000) -> list[GroupInfo]:
        return await self._client.call(list_groups(session=self.name, limit=last))

    async def waits(self, *, last: int = 1000) -> list[Outcome]:
        return await self._client.call(list_waits(session=self.name, limit=last))
