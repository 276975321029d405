"""Putting tickets on a board, claiming them, and reading them."""

import posixpath
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated

import trio
from attrs import evolve
from pydantic import Field

from callboard.agents.conversations.service import Conversations
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.errors import (
    CallboardError,
    InvalidInputError,
    KeyConflictError,
    NotFoundError,
    StaleError,
)
from callboard.kernel.ids import kind_of, number_of
from callboard.kernel.operations import Model, Name, operation
from callboard.kernel.scopes import off_loop
from callboard.kernel.text import one_line, some_of
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.teams import events as e
from callboard.teams import state
from callboard.teams.board import Board
from callboard.teams.dispatch import Dispatcher
from callboard.teams.info import TicketInfo, TicketStatus, describe_ticket, status_of
from callboard.teams.merging import branches
from callboard.teams.merging.copies import check_original
from callboard.teams.ops import Asker, Check, TeamName
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket, ticket_key

TicketName = Annotated[Name, Field(description="Its id or its key.")]
Subject = Annotated[str, Field(pattern=r"\S", max_length=state.SUBJECT_CHARS)]
Prose = Annotated[str, Field(max_length=state.TEXT_CHARS)]
Needs = Annotated[list[Name], Field(max_length=state.MAX_DEPENDENCIES)]
Scopes = Annotated[list[Name], Field(max_length=state.MAX_SCOPES)]
MAX_BATCH, MAX_PAGE = 10_000, 1000
_PAGE_BYTES = 2 << 20
_MOST_WARNINGS = 10


def find_ticket(core: Core, team: Team, name: str) -> Ticket | None:
    """By its id, or by the key that it was created with."""
    if kind_of(name) == Ticket.kind:
        found = core.entities.find(Ticket, name)
        return found if found and found.team == team.id else None
    key = ticket_key(team.id, name)
    return core.entities.keyed(Ticket, team.lead, [key]).get(key)


def get_ticket(core: Core, team: Team, name: str) -> Ticket:
    if found := find_ticket(core, team, name):
        return found
    live = sorted(core.service(Teams).boards[team.id].live, key=number_of)
    known = some_of(live, 30)
    raise NotFoundError(
        f"{team.name} has no ticket {name!r}. The unfinished ones are: {known or 'none'}."
    )


def needs_of(
    core: Core, team: Team, names: Iterable[str], fresh: Mapping[str, str] = {}
) -> tuple[str, ...]:
    def id_of(name: str) -> str:
        if (ticket := get_ticket(core, team, name)).status == "deleted":
            raise InvalidInputError(f"{ticket.id} is deleted, so nothing can depend on it.")
        return ticket.id

    return tuple(dict.fromkeys(fresh.get(name) or id_of(name) for name in names))


def subject_of(text: str) -> str:
    if subject := one_line(text, state.SUBJECT_CHARS):
        return subject
    raise InvalidInputError(f"The subject {text!r} has no text in it.")


def process_of(core: Core, lineage: str) -> str | None:
    """The run that a session's agent ends with, if there is one."""
    conversations = core.service(Conversations)
    agent = conversations.peek(lineage)
    # A subagent outlives its process: whoever resumes its parent resumes it.
    return agent.driver if conversations.has_loop(agent) and not agent.job else None


def scopes_of(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(posixpath.normpath(path.strip()) for path in paths))


def with_warnings(board: Board, ticket: Ticket) -> TicketInfo:
    def overlap(one: str, other: str) -> bool:
        return (
            "." in (one, other) or f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
        )

    scopes = ticket.work.scopes if ticket.is_live else ()
    warnings = [
        f"{other.id}, which {other.holder} holds, also writes to {theirs}."
        for other in (board.claimed.values() if scopes else ())
        if other is not ticket
        for theirs in other.work.scopes
        if any(overlap(theirs, mine) for mine in scopes)
    ]
    return describe_ticket(board, ticket, warnings[:_MOST_WARNINGS])


class NewTicket(Model):
    subject: Subject
    description: Prose = ""
    blocked_by: Needs = Field(default_factory=list)
    """Ids or keys, of tickets on the board or earlier in the same call."""
    scopes: Scopes = Field(default_factory=list)
    """The paths that it will write to. An overlap with a claimed ticket is a warning."""
    key: Name | None = None
    """A ticket with the same key is created once."""
    check: Check = ""
    """A shell command that must pass before it is done."""


@operation("ticket.create")
def create_tickets(
    core: Core,
    *,
    team: TeamName = None,
    session: Asker = None,
    tickets: Annotated[list[NewTicket], Field(max_length=MAX_BATCH)],
) -> list[TicketInfo]:
    """Put tickets on the board: all of them, or none."""
    teams = core.service(Teams)
    own_team, by = teams.seated(team, session)
    keys = [ticket_key(own_team.id, new.key) for new in tickets if new.key]
    earlier = core.entities.keyed(Ticket, own_team.lead, keys)
    last = core.entities.last_number(Ticket.kind)
    ids, fresh, events = [], dict[str, str](), list[e.TicketCreated]()
    for new in tickets:
        if new.key and (new.key in fresh or kind_of(new.key) == Ticket.kind):
            raise InvalidInputError(f"The key {new.key!r} is given twice, or reads like an id.")
        twin = earlier.get(ticket_key(own_team.id, new.key or ""))
        subject, check = subject_of(new.subject), new.check.strip() or None
        work = e.Work(subject, new.description, (), scopes_of(new.scopes), check)
        if twin and twin.status != "deleted":
            if work != evolve(twin.first, blocked_by=()):
                raise KeyConflictError(
                    f"The key {new.key!r} already names {twin.id}, {twin.work.subject!r}, which "
                    "was made with another subject, description, scopes or check. Use a new key, "
                    "or edit."
                )
            ids.append(twin.id)
        else:
            ids.append(f"ticket-{last + len(events) + 1}")
            work = evolve(work, blocked_by=needs_of(core, own_team, new.blocked_by, fresh))
            events.append(e.TicketCreated(ids[-1], own_team.id, own_team.lead, work, by, new.key))
        if new.key:
            fresh[new.key] = ids[-1]
    if len(own_team.tickets) + len(events) > state.MAX_TICKETS:
        raise CallboardError(f"A team has at most {state.MAX_TICKETS:,} tickets. Start another.")
    if events:
        core.emit(e.TicketsAdded(own_team.id, tuple(core.entities.new_ids(Ticket, len(events)))))
    for event in events:
        teams.change(own_team, event)
    return [with_warnings(teams.boards[own_team.id], t) for t in core.entities.scan(Ticket, ids)]


@operation("ticket.claim")
async def claim_ticket(
    core: Core,
    *,
    team: TeamName = None,
    session: SessionName,
    ticket: Name | None = None,
    run: Name | None = None,
    job: Name | None = None,
) -> TicketInfo | None:
    """Claim a ticket, or the next: one assigned to this member, or the oldest ready, or null.

    In a team that merges, the member's worktree is first given all the merged work.

    Args:
        run: The lease ends with this run. By default, with the process of the session's agent.
        job: And with this job.
    """
    own_team, by = core.service(Teams).seated(team, session)
    assert by
    notes: list[str] = []
    if integration := own_team.acceptance.integration:
        check_original(core, integration)
        # Before the claim, so that no kill leaves a holder without the work that it builds on.
        prepared = None
        while (wanted := _to_prepare(core, own_team, by, ticket)) not in (None, prepared):
            catching_up = partial(branches.catch_up, integration, by, wanted)
            notes, prepared = notes + await off_loop(catching_up, writes=True), wanted
    return await core.decide(partial(_claim, core, team, session, ticket, run, job, notes))


def _in_hand(board: Board, member: str) -> Ticket | None:
    """A member that merges has one worktree, and so one ticket at a time."""
    held = board.held_by(member) if board.acceptance.integration else []
    return next((each for each in held if not each.assignee), None)


def _to_prepare(core: Core, team: Team, member: str, name: str | None) -> str | None:
    """The ticket that a claim would newly take now."""
    board = core.service(Teams).boards.get(team.id)
    if board is None or _in_hand(board, member) or not (name := name or board.next_for(member)):
        return None
    wanted = get_ticket(core, team, name)
    return wanted.id if wanted.id in board.ready or wanted.assignee == member else None


def _claim(
    core: Core,
    team: str | None,
    session: str,
    ticket: str | None,
    run: str | None,
    job: str | None,
    notes: list[str],
) -> TicketInfo | None:
    teams, conversations = core.service(Teams), core.service(Conversations)
    own_team, by = teams.seated(team, session)
    assert by
    board = teams.boards[own_team.id]
    core.service(Sessions).check(session, run)
    if job and job not in core.service(Jobs).live:
        raise StaleError(f"{job} has ended, so it can claim nothing.")
    if run is None:
        conversations.check_not_stopped(session)
        run = process_of(core, session)
    in_hand = _in_hand(board, by)
    if (name := ticket or (in_hand.id if in_hand else board.next_for(by))) is None:
        return None
    wanted = get_ticket(core, own_team, name)
    if in_hand and in_hand.id != wanted.id:
        raise StaleError(
            f"You hold {in_hand.id}, and your worktree takes one ticket at a time. Complete or "
            "release that first."
        )
    if wanted.submission or (wanted.id not in board.ready and wanted.assignee != by):
        held = wanted.claim if wanted.status == "claimed" else None
        # Two jobs or processes can share a seat, and only one of them may have the ticket.
        if held and held.holder == by and held.run in (None, run) and held.job == job:
            return with_warnings(board, wanted)
        raise StaleError(f"It cannot be claimed: {describe_ticket(board, wanted).row()}")
    claimed = teams.change(own_team, e.TicketClaimed(wanted.id, by, by, run, job))
    info = with_warnings(board, claimed)
    return evolve(info, warnings=[*dict.fromkeys(notes), *info.warnings])


@operation("ticket.await")
async def await_ticket(core: Core, *, team: TeamName = None, session: SessionName) -> bool:
    """Wait until a ticket is ready. Replies with false when the board is finished instead."""
    teams, woken = core.service(Teams), trio.Event()
    own_team, by = teams.seated(team, session)
    board = teams.boards[own_team.id]

    def wake() -> None:
        board.listeners.pop(wake, None)
        woken.set()

    if not board.next_for(by) and (board.live or not own_team.tickets):
        board.listeners[wake] = session
        board.seekers.append(session)
        core.service(Dispatcher).look_at(session)
        try:
            await woken.wait()
        finally:
            wake()
            board.seekers.remove(session)
            core.service(Dispatcher).look_at(session)
    return bool(board.live)


@operation("ticket.get", reads=True)
def read_ticket(
    core: Core, ticket: TicketName, *, team: TeamName = None, session: Asker = None
) -> TicketInfo:
    """One ticket, with its history."""
    teams = core.service(Teams)
    own_team, _ = teams.seated(team, session)
    return with_warnings(teams.boards[own_team.id], get_ticket(core, own_team, ticket))


@operation("ticket.list", reads=True)
def list_tickets(
    core: Core,
    *,
    team: TeamName = None,
    session: Asker = None,
    status: list[TicketStatus] = ["ready", "blocked", "claimed", "done"],
    holder: Name | None = None,
    after: Annotated[str, Field(pattern=r"^ticket-[0-9]{1,18}$")] = "ticket-0",
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = MAX_PAGE,
) -> list[TicketInfo]:
    """A page of tickets, oldest first. An empty page is the end."""
    teams = core.service(Teams)
    own_team, _ = teams.seated(team, session)
    board, page, size = teams.boards[own_team.id], list[TicketInfo](), 0
    start = bisect_right(own_team.tickets, number_of(after), key=number_of)
    ids = own_team.tickets[start:]
    if not {"done", "deleted"} & {*status}:
        ids = [id for id in ids if id in board.live]
    for ticket in core.entities.scan(Ticket, ids):
        if status_of(board, ticket) in status and holder in (None, ticket.holder):
            page.append(describe_ticket(board, ticket))
            if len(page) == limit or (size := size + ticket.stored_bytes) > _PAGE_BYTES:
                break
    return page
