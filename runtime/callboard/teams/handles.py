from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from callboard.client.client import Client, TrioClient
from callboard.client.parts import RuntimePart
from callboard.jobs.functions.attempt import current_job_id
from callboard.jobs.handles.job import Job
from callboard.kernel.errors import InvalidInputError
from callboard.waits.conditions import Handle, flatten, id_of, ids_of

if TYPE_CHECKING:
    from callboard.agents.conversations.messages import Sent
    from callboard.agents.conversations.values import Permissions
    from callboard.agents.subagents.ops import StartedSubagent
    from callboard.kernel.operations import Request
    from callboard.teams.events import Worktree
    from callboard.teams.info import TeamInfo, TicketInfo, TicketStatus
    from callboard.teams.ops.updates import Action

Ref = Handle | str
"""A ticket as it was shown to you, its id, or its key."""


class Team:
    """A team, as one member sees it or as a person does."""

    def __init__(self, client: Client, name: str, session: str | None) -> None:
        self.name, self._client = name, client
        self._as: dict[str, Any] = {"team": name, "session": session}

    def __repr__(self) -> str:
        return f"<Team {self.name!r} as {self._as['session'] or 'a person'}>"

    @property
    def ready(self) -> str:
        """A leaf that settles when a ticket is ready, and fails when the board is finished."""
        return f"ready:{self.name}"

    @property
    def finished(self) -> str:
        """A leaf that settles when no ticket is left to do."""
        return f"board:{self.name}"

    # The roster, and mail

    async def info(self) -> TeamInfo:
        from callboard.teams.ops.roster import get_team

        return await self._client.call(get_team(**self._as))

    async def start(
        self,
        name: str,
        prompt: str,
        *,
        worktree: bool | str | os.PathLike[str] = False,
        model: str | None = None,
        tools: Iterable[str] | None = None,
        permissions: Permissions | None = None,
    ) -> Job[str]:
        """Start a member: a subagent of the lead, whose session must be running or hosted.

        With `worktree`, it works in a Git worktree of the repository here, or at that path.
        Returns the job of this first request. Mail or a ready ticket sets it going again.
        """
        from callboard.agents.conversations.values import Settings
        from callboard.teams.ops.roster import start_member

        names = None if tools is None else tuple(map(str, flatten([tools])))
        settings = Settings(model, permissions=permissions, tools=names)
        request = start_member(name=name, prompt=prompt, settings=settings, **self._as)
        if worktree is False:
            started = await self._client.call(request)
        else:
            within = os.path.abspath(os.curdir if worktree is True else worktree)
            started = await self._client.on_trio(_start_in_worktree, request, self.name, within)
        assert started.job
        return Job(self._client, started.job)

    async def send(
        self, text: str, *, to: str | None = None, wake: bool = True, key: str | None = None
    ) -> list[Sent]:
        """Write to one member, or by default to all the others."""
        from callboard.teams.ops.roster import mail_team

        request = mail_team(
            to=to, text=text, lane="steer" if wake else "quiet", key=key, **self._as
        )
        return await self._client.call(request)

    async def leave(self) -> None:
        """Give up this seat. Its tickets reopen."""
        from callboard.teams.ops.roster import leave_team

        await self._client.call(leave_team(**self._as))

    async def dismiss(self, member: str) -> list[str]:
        """Unseat a member, and cancel it if the lead started it. Says which worktrees are kept."""
        from callboard.teams.ops.roster import leave_team

        worktrees = await self._client.call(leave_team(member=member, **self._as))
        return await self._client.on_trio(_clear, worktrees)

    async def disband(self) -> list[str]:
        """Dismiss everyone, and delete the unfinished tickets. Says which worktrees are kept."""
        from callboard.teams.ops.roster import disband_team

        return await self._client.on_trio(_clear, await self._client.call(disband_team(**self._as)))

    # The board

    async def add(
        self,
        subject: str,
        description: str = "",
        *,
        blocked_by: Ref | Iterable[Ref] = (),
        scopes: Iterable[str] = (),
        key: str | None = None,
    ) -> TicketInfo:
        """Put a ticket on the board. With a `key` it is made once, however often you ask."""
        new = {"subject": subject, "description": description, "key": key}
        more = {"blocked_by": blocked_by, "scopes": scopes}
        return (await self.add_all([new | more]))[0]

    async def add_all(self, tickets: Iterable[Mapping[str, Any]]) -> list[TicketInfo]:
        """All or none, each with the arguments of `add`. One can be blocked by an earlier's key."""
        from callboard.teams.ops.tickets import MAX_BATCH, create_tickets

        given: Any = [_plain(each) for each in islice(tickets, MAX_BATCH + 1)]
        return await self._client.call(create_tickets(tickets=given, **self._as))

    async def ticket(self, ticket: Ref) -> TicketInfo:
        from callboard.teams.ops.tickets import read_ticket

        return await self._client.call(read_ticket(ticket=id_of(ticket), **self._as))

    async def tickets(
        self, status: TicketStatus | list[TicketStatus] | None = None, *, holder: str | None = None
    ) -> list[TicketInfo]:
        """Oldest first. By default, all but the deleted."""
        from callboard.teams.info import TicketInfo
        from callboard.teams.ops.tickets import list_tickets

        only: dict[str, Any] = {"status": flatten([status])} if status else {}
        found = list[TicketInfo]()
        while page := await self._client.call(
            list_tickets(
                holder=holder, after=found[-1].id if found else "ticket-0", **only, **self._as
            )
        ):
            found += page
        return found

    async def claim(self, ticket: Ref, *, detach: bool = False) -> TicketInfo:
        """Claim a ready ticket, or raise StaleError.

        It reopens when this `open_runtime` block ends, or this function job does, unless `detach`.
        """
        claimed = await self._claim(id_of(ticket), detach)
        assert claimed
        return claimed

    async def claim_next(self, *, detach: bool = False) -> TicketInfo | None:
        """Claim a ticket that was assigned to you, or else the oldest ready one, if any."""
        return await self._claim(None, detach)

    async def next_ticket(self, *, detach: bool = False) -> TicketInfo | None:
        """Wait for a ready ticket and claim it. Returns None when the board is finished."""
        from callboard.teams.ops.tickets import await_ticket

        while (ticket := await self._claim(None, detach)) is None:
            if not await self._client.call(await_ticket(**self._as)):
                break
        return ticket

    async def _claim(self, ticket: str | None, detach: bool) -> TicketInfo | None:
        from callboard.teams.ops.tickets import claim_ticket

        if self._as["session"] is None:
            raise InvalidInputError("Only a member can claim. Join the team, or use reassign().")
        run = None if detach else self._client.run or await self._client.open_run()
        job = None if detach else current_job_id()
        return await self._client.call(claim_ticket(ticket=ticket, run=run, job=job, **self._as))

    async def complete(self, ticket: Ref, result: str = "") -> TicketInfo:
        """Raises StaleError if the claim has ended meanwhile."""
        return await self._update(ticket, "complete", lease=_lease(ticket), result=result)

    async def release(self, ticket: Ref, note: str = "") -> TicketInfo:
        return await self._update(ticket, "release", lease=_lease(ticket), note=note)

    async def note(self, ticket: Ref, note: str) -> TicketInfo:
        """Leave a note, which stays with the ticket for whoever holds it next."""
        return await self._update(ticket, "note", note=note)

    # Given a ticket as it was shown, these raise StaleError if it has changed since.

    async def edit(
        self,
        ticket: Ref,
        *,
        subject: str | None = None,
        description: str | None = None,
        blocked_by: Ref | Iterable[Ref] | None = None,
        scopes: Iterable[str] | None = None,
    ) -> TicketInfo:
        return await self._update(
            ticket, "edit", revision=_revision(ticket), subject=subject,
            description=description, scopes=None if scopes is None else flatten([scopes]),
            blocked_by=None if blocked_by is None else ids_of([blocked_by]),
        )  # fmt: skip

    async def reopen(self, ticket: Ref, note: str = "") -> TicketInfo:
        return await self._update(ticket, "reopen", revision=_revision(ticket), note=note)

    async def reassign(self, ticket: Ref, member: str) -> TicketInfo:
        """As the lead or a person, give a ticket to a member, and wake it."""
        revision = _revision(ticket)
        return await self._update(ticket, "reassign", revision=revision, member=member)

    async def delete(self, ticket: Ref) -> TicketInfo:
        return await self._update(ticket, "delete", revision=_revision(ticket))

    async def _update(self, ticket: Ref, action: Action, **fields: Any) -> TicketInfo:
        from callboard.teams.ops.updates import update_ticket

        fields |= {"run": self._client.run, "job": current_job_id()}
        request = update_ticket(ticket=id_of(ticket), action=action, **fields, **self._as)
        return await self._client.call(request)


def _plain(new: object) -> object:
    if not isinstance(new, Mapping):  # The request says what is wrong with it.
        return new
    needs, scopes = ids_of([new.get("blocked_by", ())]), flatten([new.get("scopes", ())])
    return {**new, "blocked_by": needs, "scopes": scopes}


def _revision(ticket: Ref) -> int | None:
    from callboard.teams.info import TicketInfo

    return ticket.revision if isinstance(ticket, TicketInfo) else None


def _lease(ticket: Ref) -> int | None:
    """A ticket as it was before anyone claimed it stands for no claim."""
    from callboard.teams.info import TicketInfo

    return ticket.lease if isinstance(ticket, TicketInfo) and ticket.status == "claimed" else None


class FindsTeams(RuntimePart):
    async def team(self, name: str) -> Team:
        """A handle that acts on the team called `name` as a person, with no seat.

        It saves nothing, so cancelling it leaves nothing.

        Raises:
            NotFoundError: There is no such team.
        """
        await (team := Team(self._client, name, None)).info()
        return team


async def _start_in_worktree(
    client: TrioClient, request: Request[StartedSubagent], team: str, within: str
) -> StartedSubagent:
    from callboard.teams import members

    return await members.start_in_worktree(client.call, request, team, within)


async def _clear(_: TrioClient, worktrees: list[Worktree]) -> list[str]:
    from callboard.teams import members

    return await members.clear(worktrees)
