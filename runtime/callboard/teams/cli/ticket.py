"""`callboard ticket`: a team's board."""

from collections.abc import Iterator
from typing import Annotated, Any

from cyclopts import App, Parameter

from callboard.cli.subcommands import SHARED, Shared, TeamName, listing
from callboard.cli.text import local_time, plain, quoted
from callboard.client.runtime import Runtime
from callboard.kernel.errors import InvalidInputError
from callboard.teams.handles import Team
from callboard.teams.info import TicketInfo, TicketStatus
from callboard.teams.ops.roster import get_team
from callboard.teams.ops.updates import Action, update_ticket

app = App(name="ticket")

Ticket = Annotated[str, Parameter(help="Its id or its key.")]
Description = Annotated[str | None, Parameter(help="What is to be done.")]
Needs = Annotated[list[str] | None, Parameter(help="A ticket that must be done first; repeat it.")]
Scopes = Annotated[list[str] | None, Parameter(help="A path that it will write to; repeat it.")]
Note = Annotated[str, Parameter(help="For whoever holds it next.")]
Revision = Annotated[int | None, Parameter(help="Refuse unless it is still at this revision.")]
Lease = Annotated[int | None, Parameter(help="Refuse if it has been claimed since this lease.")]


async def _team(runtime: Runtime, shared: Shared, name: str | None) -> Team:
    info = await runtime._client.call(get_team(**await shared.seat(runtime, name)))
    return Team(runtime._client, info.name, shared.session)


@app.default
@app.command(name="list")
def list_tickets(
    *,
    status: Annotated[list[TicketStatus] | None, Parameter(help="Only these; repeat it.")] = None,
    holder: Annotated[str | None, Parameter(help="Only this member's.")] = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """List the tickets, oldest first."""

    async def act(runtime: Runtime) -> list[TicketInfo]:
        return await (await _team(runtime, shared, team)).tickets(status, holder=holder)

    def lines(tickets: list[TicketInfo]) -> list[str]:
        rows = [
            (t.id, t.status, t.holder or "", ",".join(t.waiting_on), t.subject) for t in tickets
        ]
        return listing("ID STATUS HOLDER NEEDS SUBJECT", rows, "No tickets.")

    shared.look(act, lines)


@app.command
def show(ticket: Ticket, /, *, team: TeamName = None, shared: Shared = SHARED) -> None:
    """Show a ticket, with its history."""

    async def act(runtime: Runtime) -> TicketInfo:
        return await (await _team(runtime, shared, team)).ticket(ticket)

    shared.look(act, _in_full)


@app.command
def add(
    subject: Annotated[str, Parameter(help="One line.")],
    /,
    *,
    description: Description = None,
    blocked_by: Needs = None,
    scope: Scopes = None,
    key: Annotated[str | None, Parameter(help="Make it once, however often you ask.")] = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """Put a ticket on the board."""

    async def act(runtime: Runtime) -> TicketInfo:
        return await (await _team(runtime, shared, team)).add(
            subject, description or "", blocked_by=blocked_by or (), scopes=scope or (), key=key
        )

    shared.change_team(act, _in_brief)


@app.command
def claim(
    ticket: Annotated[str | None, Parameter(help="By default the oldest ready one.")] = None,
    /,
    *,
    wait: Annotated[bool, Parameter(help="Until one is ready, or the board is finished.")] = False,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> int:
    """Claim a ticket for --session. Exits with 1 if there is none to claim."""
    shared.member("Claiming a ticket")
    if wait and ticket is not None:
        raise InvalidInputError("--wait takes the next ready ticket, so name none.")
    claimed: TicketInfo | None = None

    async def act(runtime: Runtime) -> TicketInfo | None:
        nonlocal claimed
        board = await _team(runtime, shared, team)
        if ticket is not None:
            claimed = await board.claim(ticket, detach=True)
        else:
            claimed = await (board.next_ticket if wait else board.claim_next)(detach=True)
        return claimed

    nothing = "The board is finished." if wait else "No ticket is ready."
    shared.change(act, lambda found: _in_full(found) if found else [nothing])
    return 0 if claimed else 1


@app.command
def complete(
    ticket: Ticket,
    result: Annotated[str, Parameter(help="What came of it.")] = "",
    *,
    lease: Lease = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """Mark a claimed ticket as done."""
    _update(shared, team, ticket, "complete", result=result, lease=lease)


@app.command
def release(
    ticket: Ticket,
    note: Note = "",
    *,
    lease: Lease = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """Put a claimed ticket back."""
    _update(shared, team, ticket, "release", note=note, lease=lease)


@app.command
def note(ticket: Ticket, note: Note, *, team: TeamName = None, shared: Shared = SHARED) -> None:
    """Leave a note on a ticket."""
    _update(shared, team, ticket, "note", note=note)


@app.command
def edit(
    ticket: Ticket,
    *,
    subject: Annotated[str | None, Parameter(help="One line.")] = None,
    description: Description = None,
    blocked_by: Needs = None,
    scope: Scopes = None,
    revision: Revision = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """Change a ticket. --blocked-by and --scope replace the list, and '' empties it."""
    fields = {
        "subject": subject,
        "description": description,
        "blocked_by": blocked_by and list(filter(None, blocked_by)),
        "scopes": scope and list(filter(None, scope)),
    }
    if all(each is None for each in fields.values()):
        raise InvalidInputError("Give --subject, --description, --blocked-by or --scope.")
    _update(shared, team, ticket, "edit", revision=revision, **fields)


@app.command
def reopen(
    ticket: Ticket,
    note: Note = "",
    *,
    revision: Revision = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """Put a done ticket back on the board."""
    _update(shared, team, ticket, "reopen", note=note, revision=revision)


@app.command
def reassign(
    ticket: Ticket,
    member: Annotated[str, Parameter(help="Who gets it.")],
    *,
    revision: Revision = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """As the lead or a person, give a ticket to a member."""
    _update(shared, team, ticket, "reassign", member=member, revision=revision)


@app.command
def delete(
    ticket: Ticket, *, revision: Revision = None, team: TeamName = None, shared: Shared = SHARED
) -> None:
    """Delete a ticket that no other needs."""
    _update(shared, team, ticket, "delete", revision=revision)


def _update(shared: Shared, team: str | None, ticket: str, action: Action, **fields: Any) -> None:
    async def act(runtime: Runtime) -> TicketInfo:
        seat = await shared.seat(runtime, team)
        request = update_ticket(ticket=ticket, action=action, **fields, **seat)
        return await runtime._client.call(request)

    shared.change_team(act, _in_brief)


def _in_brief(ticket: TicketInfo) -> list[str]:
    return [plain(ticket.row()), *(plain(f"Warning: {each}") for each in ticket.warnings)]


def _in_full(ticket: TicketInfo) -> Iterator[str]:
    yield from _in_brief(ticket)
    if ticket.description:
        yield quoted(ticket.description)
    if ticket.status == "claimed":
        yield f"Lease: {ticket.lease}"
    for name, values in (("Depends on", ticket.blocked_by), ("Writes to", ticket.scopes)):
        if values:
            yield plain(f"{name}: {', '.join(values)}")
    for entry in ticket.history:
        by = "" if entry.what == "lapsed" and not entry.by else f" ({entry.by or 'a person'})"
        yield plain(f"{local_time(entry.at)} {entry.what}{by}")
        if entry.text and entry.text != ticket.result:
            yield quoted(entry.text)
    if ticket.result:
        yield f"Result:\n{quoted(ticket.result)}"
