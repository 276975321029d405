from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from callboard.client.client import Client, TrioClient
from callboard.client.parts import RuntimePart
from callboard.jobs.functions.attempt import current_job_id
from callboard.jobs.handles.job import Job
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.teams._generated import GeneratedTeam
from callboard.waits.conditions import Handle, flatten, id_of, ids_of

if TYPE_CHECKING:
    from callboard.agents.conversations.messages import Sent
    from callboard.agents.conversations.values import Permissions
    from callboard.agents.subagents.ops import StartedSubagent
    from callboard.kernel.operations import Request
    from callboard.teams.events import Worktree
    from callboard.teams.info import TicketInfo, TicketStatus
    from callboard.teams.ops.updates import Action

Ref = Handle | str
"""A ticket as it was shown to you, its id, or its key."""


class CheckFailedError(CallboardError):
    """A ticket did not pass its check, or could not be merged. The message ends with the output."""


class Team(GeneratedTeam):
    """A team, as one member sees it or as a person does.

    Every method raises NotFoundError once the team is disbanded or this member has no seat, and
    for a ticket or a member that the team does not have.
    """

    _team: str
    _session: str | None

    def __init__(self, client: Client, name: str, session: str | None) -> None:
        self.name, self._client = name, client
        self._team, self._session = name, session
        self._as: dict[str, Any] = {"team": name, "session": session}

    def __repr__(self) -> str:
        return f"<Team {self.name!r} as {self._session or 'a person'}>"

    @property
    def ready(self) -> str:
        """A leaf that settles when a ticket is ready, and fails when the board is finished."""
        return f"ready:{self.name}"

    @property
    def finished(self) -> str:
        """A leaf that settles when no ticket is left to do."""
        return f"board:{self.name}"

    # The roster, and mail

    async def start(
        self,
        name: str,
        prompt: str,
        *,
        worktree: bool | str | os.PathLike[str] = False,
        model: str | None = None,
        tools: Iterable[str] | None = None,
        permissions: Permissions | None = None,
        detach: bool = False,
        base_url: str | None = None,
        fallback: Iterable[str] = (),
        allow: Iterable[str] = (),
        pass_keys: Iterable[str] = (),
    ) -> Job[str]:
        """Start a member: a subagent of the lead, in the lead's process or in the background.

        Returns the job of this first request. Mail or a ready ticket sets the member going again.
        It is saved when this returns. A cancelled call may still have started it, or left its
        worktree.

        Args:
            name: Its name in the team.
            prompt: Its first request.
            worktree: Give it a Git worktree of the repository here, or of the one at this path.
                In a team that merges, each member has one of the team's repository.
            model: One of the lead's `models`, or by default its own. With `detach`, any name.
            tools: Which of the lead's tools it gets. With `detach`, any built-in tools or sets.
            permissions: By default the lead's, or with `detach`, `ask`.
            detach: Have the store's owner keep it going, with this process's environment.
                Otherwise the lead's session must be running or hosted.
            base_url: With `detach`: its model's endpoint, if not the provider's.
            fallback: With `detach`: as for `Agent`.
            allow: With `detach`: as for `Policy`.
            pass_keys: With `detach`: as for `Agent`.

        Raises:
            InvalidInputError: The name is taken, or an argument is not valid.
            CallboardError: You are neither the lead nor a person, the team is full, or Git failed.
        """
        from callboard.agents.background.events import TOOLS, Recipe
        from callboard.agents.background.making import detached
        from callboard.agents.conversations.values import Settings
        from callboard.jobs.commands import environment
        from callboard.kernel import api_keys
        from callboard.teams.ops.roster import start_member

        names, fields = None if tools is None else _names(tools), dict(self._as)
        fallback, allow, pass_keys = _names(fallback), _names(allow), _names(pass_keys)
        if detach and model:
            recipe = Recipe(
                model,
                sys.executable,
                base_url,
                fallback,
                permissions or "ask",
                allow,
                TOOLS if names is None else names,
                pass_keys,
            )
            settings = Settings(cwd=os.getcwd())
            fields.update(detached(recipe, environment.capture()))
            api_keys.check_set(pass_keys)
        elif detach:
            raise InvalidInputError("A detached member needs a model's name, such as 'acp:claude'.")
        elif base_url or fallback or allow or pass_keys:
            raise InvalidInputError(
                "base_url, fallback, allow and pass_keys go with detach=True. Any other member has "
                "those of the lead's Agent."
            )
        else:
            settings = Settings(model, permissions=permissions, tools=names)
        request = start_member(name=name, prompt=prompt, settings=settings, **fields)
        within = None if worktree is False else os.curdir if worktree is True else worktree
        if within is None and not (await self.info()).integration:
            job = (await self._client.call(request)).job
        else:
            folder = os.path.abspath(within or os.curdir)
            job = await self._client.on_trio(_start_in_worktree, request, folder)
        assert job
        return Job(self._client, job)

    async def send(
        self, text: str, *, to: str | None = None, wake: bool = True, key: str | None = None
    ) -> list[Sent]:
        """Write to one member, or to all the others. All the messages are sent, or none.

        They are saved when this returns. A cancelled call may still have sent them.

        Args:
            text: The message.
            to: A member's name. By default, all the others.
            wake: With False, it waits until the member next runs.
            key: A message with the same key is sent once.

        Raises:
            InvalidInputError: `to` is this member.
        """
        from callboard.teams.ops.roster import mail_team

        request = mail_team(
            to=to, text=text, lane="steer" if wake else "quiet", key=key, **self._as
        )
        return await self._client.call(request)

    async def dismiss(self, member: str) -> list[str]:
        """Unseat `member`, and cancel it if the lead started it. Its tickets reopen.

        Returns a sentence about its worktree, if that holds work and so is kept. It is saved when
        this returns. A cancelled call may still have unseated the member, and left its worktree.

        Raises:
            InvalidInputError: That is the lead.
            CallboardError: You are neither the lead nor a person.
        """
        from callboard.teams.ops.roster import leave_team

        worktrees = await self._client.call(leave_team(member=member, **self._as))
        return await self._client.on_trio(_clear, worktrees)

    async def disband(self) -> list[str]:
        """Dismiss everyone, and delete the unfinished tickets.

        Returns a sentence about each worktree that holds work, and so is kept. It is saved when
        this returns. A cancelled call may still have disbanded the team, and left its worktrees.

        Raises:
            CallboardError: You are neither the lead nor a person.
        """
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
        check: str = "",
    ) -> TicketInfo:
        """Put a ticket on the board.

        It is saved when this returns. A cancelled call may still have added it.

        Args:
            subject: One line.
            description: What is to be done.
            blocked_by: The tickets that must be done first.
            scopes: The paths that it will write to. An overlap with a claimed ticket is a warning.
            key: With a key it is made once, however often you ask.
            check: A shell command that must pass before it is done, as well as the team's.

        Raises:
            KeyConflictError: The key names a ticket that was made with other arguments.
        """
        new = {"subject": subject, "description": description, "key": key, "check": check}
        more = {"blocked_by": blocked_by, "scopes": scopes}
        return (await self.add_all([new | more]))[0]

    async def add_all(self, tickets: Iterable[Mapping[str, Any]]) -> list[TicketInfo]:
        """Put several tickets on the board: all of them, or none.

        It saves, raises and is cancelled as `add` is.

        Args:
            tickets: Each has the arguments of `add`, and can be blocked by an earlier one's key.
        """
        from callboard.teams.ops.tickets import MAX_BATCH, create_tickets

        given: Any = [_plain(each) for each in islice(tickets, MAX_BATCH + 1)]
        return await self._client.call(create_tickets(tickets=given, **self._as))

    async def ticket(self, ticket: Ref) -> TicketInfo:
        """One `ticket` as it is now, by its id or its key. It saves nothing."""
        from callboard.teams.ops.tickets import read_ticket

        return await self._client.call(read_ticket(ticket=id_of(ticket), **self._as))

    async def tickets(
        self, status: TicketStatus | list[TicketStatus] | None = None, *, holder: str | None = None
    ) -> list[TicketInfo]:
        """The board's tickets, oldest first. It saves nothing.

        Args:
            status: Only these. By default, all but the deleted.
            holder: Only this member's.
        """
        from callboard.teams.ops.tickets import list_tickets

        only: dict[str, Any] = {"status": flatten([status])} if status else {}
        found: list[TicketInfo] = []
        while page := await self._client.call(
            list_tickets(
                holder=holder, after=found[-1].id if found else "ticket-0", **only, **self._as
            )
        ):
            found += page
        return found

    async def claim(self, ticket: Ref, *, detach: bool = False) -> TicketInfo:
        """Claim a ticket that is ready, or was assigned to you.

        It is saved when this returns. A cancelled call may still have claimed it.

        Args:
            ticket: Its id, its key, or the ticket as it was shown to you.
            detach: Keep the claim after this `open_runtime` block, or this function job, has ended.

        Raises:
            InvalidInputError: The runtime gave this handle, and only a member can claim.
            StaleError: It is blocked, done or held by another.
        """
        claimed = await self._claim(id_of(ticket), detach)
        assert claimed
        return claimed

    async def claim_next(self, *, detach: bool = False) -> TicketInfo | None:
        """Claim a ticket that was assigned to you, or else the oldest ready one, if any.

        `detach`, saving and cancelling are as for `claim`.
        """
        return await self._claim(None, detach)

    async def next_ticket(self, *, detach: bool = False) -> TicketInfo | None:
        """Wait for a ready ticket and claim it. Returns None when the board is finished.

        `detach` and saving are as for `claim`. Cancelled while it waits, it has claimed nothing.
        """
        from callboard.teams.ops.tickets import await_ticket

        while (ticket := await self._claim(None, detach)) is None:
            if not await self._client.call(await_ticket(**self._as)):
                break
        return ticket

    async def _claim(self, ticket: str | None, detach: bool) -> TicketInfo | None:
        from callboard.teams.ops.tickets import claim_ticket

        if self._session is None:
            raise InvalidInputError("Only a member can claim. Join the team, or use reassign().")
        run = None if detach else self._client.run or await self._client.open_run()
        job = None if detach else current_job_id()
        return await self._client.call(claim_ticket(ticket=ticket, run=run, job=job, **self._as))

    async def complete(self, ticket: Ref, result: str = "") -> TicketInfo:
        """Mark a ticket that you hold as done, once it has passed its checks and been merged.

        It is saved when this returns. A cancelled call may still have completed it, or left its
        job running, which then decides.

        Args:
            ticket: Its id, its key, or the ticket as it was shown to you.
            result: What came of it.

        Raises:
            StaleError: You do not hold it, or the claim has ended meanwhile.
            CheckFailedError: A check or the merge failed. You still hold the ticket.
        """
        return await self._complete(ticket, result=result, **_guard(ticket, "complete"))

    async def _complete(self, ticket: Ref, **fields: Any) -> TicketInfo:
        from callboard.jobs.commands import environment
        from callboard.teams.ops.submitting import await_verdict, submit_ticket

        fields |= {"run": self._client.run, "job": current_job_id(), **self._as}
        inherited, cwd = environment.capture(), os.curdir
        request = submit_ticket(id_of(ticket), cwd=cwd, inherited=inherited, **fields)
        info = await self._client.call(request)
        if (job := info.job) is None:
            return info
        info = await self._client.call(await_verdict(info.id, job=job, **self._as))
        if info.status == "done":
            return info
        reports = (entry.text for entry in info.history if entry.what == "returned")
        report = next((each for each in reports if each.startswith(f"{job} ")), info.row())
        raise CheckFailedError(f"{info.id} is not done: {report}")

    async def release(self, ticket: Ref, note: str = "") -> TicketInfo:
        """Put a claimed `ticket` back on the board, with a `note` for whoever holds it next.

        It is saved when this returns. A cancelled call may still have released it.

        Raises:
            StaleError: The claim has ended meanwhile, or is another's and you are not the lead.
        """
        return await self._update(ticket, "release", note=note)

    async def note(self, ticket: Ref, note: str) -> TicketInfo:
        """Leave a `note`, which stays with the `ticket` for whoever holds it next.

        It is saved when this returns. A cancelled call may still have left it.

        Raises:
            InvalidInputError: The note is empty.
            StaleError: The ticket is done or deleted.
        """
        return await self._update(ticket, "note", note=note)

    async def edit(
        self,
        ticket: Ref,
        *,
        subject: str | None = None,
        description: str | None = None,
        blocked_by: Ref | Iterable[Ref] | None = None,
        scopes: Iterable[str] | None = None,
        check: str | None = None,
    ) -> TicketInfo:
        """Change an unfinished `ticket`.

        Each of `subject`, `description`, `blocked_by`, `scopes` and `check` that is given replaces
        what it had, and means what it does for `add`. It is saved when this returns. A cancelled
        call may still have changed it.

        Raises:
            InvalidInputError: Nothing is given, or the tickets would need each other.
            StaleError: It has changed since it was shown to you, is finished, or is another's and
                you are not the lead.
            CallboardError: It is claimed, and would be blocked; or it has a check, which only the
                lead or a person can change.
        """
        return await self._update(
            ticket,
            "edit",
            subject=subject,
            description=description,
            check=check,
            scopes=None if scopes is None else flatten([scopes]),
            blocked_by=None if blocked_by is None else ids_of([blocked_by]),
        )

    async def reopen(self, ticket: Ref, note: str = "") -> TicketInfo:
        """Put a done `ticket` back on the board, with a `note` for whoever holds it next.

        It is saved when this returns. A cancelled call may still have reopened it.

        Raises:
            StaleError: It has changed since it was shown to you, is not done, or was another's and
                you are not the lead.
            CallboardError: A claimed ticket depends on it.
        """
        return await self._update(ticket, "reopen", note=note)

    async def reassign(self, ticket: Ref, member: str) -> TicketInfo:
        """As the lead or a person, give a `ticket` to a `member`, and wake that member.

        It is saved when this returns. A cancelled call may still have reassigned it.

        Raises:
            StaleError: It has changed since it was shown to you, or is finished. To take a ticket
                from its holder, the lead must give it as it was shown.
            CallboardError: It is blocked, or you are neither the lead nor a person.
        """
        return await self._update(ticket, "reassign", member=member)

    async def delete(self, ticket: Ref) -> TicketInfo:
        """Delete a `ticket` that no other needs.

        It is saved when this returns. A cancelled call may still have deleted it.

        Raises:
            StaleError: It has changed since it was shown to you, or is another's and you are not
                the lead.
            CallboardError: Another ticket depends on it.
        """
        return await self._update(ticket, "delete")

    async def _update(self, ticket: Ref, action: Action, **fields: Any) -> TicketInfo:
        from callboard.teams.ops.updates import update_ticket

        fields |= {"run": self._client.run, "job": current_job_id(), **_guard(ticket, action)}
        request = update_ticket(ticket=id_of(ticket), action=action, **fields, **self._as)
        return await self._client.call(request)


class FindsTeams(RuntimePart):
    async def team(self, name: str) -> Team:
        """A handle that acts on the team `name` as a person, with no seat. It saves nothing.

        Raises:
            NotFoundError: There is no such team.
        """
        await (team := Team(self._client, name, None)).info()
        return team


def _guard(ticket: Ref, action: Action) -> dict[str, int]:
    """What must not have changed, if the ticket is given as it was shown."""
    from callboard.teams.info import TicketInfo

    if not isinstance(ticket, TicketInfo) or action == "note":
        return {}
    if action not in ("complete", "release"):
        return {"revision": ticket.revision}
    # A ticket as it was before anyone claimed it stands for no claim.
    return {"lease": ticket.lease} if ticket.status == "claimed" else {}


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str, flatten([given])))


def _plain(new: object) -> object:
    if not isinstance(new, Mapping):  # The request says what is wrong with it.
        return new
    needs, scopes = ids_of([new.get("blocked_by", ())]), flatten([new.get("scopes", ())])
    return {**new, "blocked_by": needs, "scopes": scopes}


async def _start_in_worktree(
    client: TrioClient, request: Request[StartedSubagent], within: str
) -> str | None:
    from callboard.teams import members

    return (await members.start(client.call, request, within)).job


async def _clear(_: TrioClient, worktrees: list[Worktree]) -> list[str]:
    from callboard.teams import members

    return await members.clear(worktrees)
