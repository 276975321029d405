"""`callboard ticket`: a team's board."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

from cyclopts import App, Parameter

from callboard.cli.derived import Commands
from callboard.cli.subcommands import SHARED, Shared, listing
from callboard.cli.text import local_time, plain, quoted
from callboard.client.runtime import Runtime
from callboard.kernel.errors import InvalidInputError
from callboard.teams.cli.asker import TeamFlag, member, on_team, to_change, to_read
from callboard.teams.handles import CheckFailedError, Team
from callboard.teams.info import TicketInfo, TicketStatus
from callboard.teams.ops.tickets import read_ticket
from callboard.teams.ops.updates import EDITABLE, Action, TicketUpdate, update_ticket

app = App(name="ticket")
commands = Commands(app, {"scopes": "--scope"})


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
    yield from (plain(f"Check: {each}") for each in ticket.checks)
    if ticket.folder and ticket.status == "claimed":
        yield plain(f"Work in: {ticket.folder}")
    for entry in ticket.history:
        by = "" if entry.what == "lapsed" and not entry.by else f" ({entry.by or 'a person'})"
        yield plain(f"{local_time(entry.at)} {entry.what}{by}")
        if entry.text and entry.text != ticket.result:
            yield quoted(entry.text)
    if ticket.result:
        yield f"Result:\n{quoted(ticket.result)}"


@app.default
@app.command(name="list")
def list_tickets(
    *,
    status: Annotated[list[TicketStatus] | None, Parameter(help="Only these; repeat it.")] = None,
    holder: Annotated[str | None, Parameter(help="Only this member's.")] = None,
    team: TeamFlag = None,
    shared: Shared = SHARED,
) -> None:
    """List the tickets, oldest first."""

    def lines(tickets: list[TicketInfo]) -> list[str]:
        rows = [
            (t.id, t.status, t.holder or "", ",".join(t.waiting_on), t.subject) for t in tickets
        ]
        return listing("ID STATUS HOLDER NEEDS SUBJECT", rows, "No tickets.")

    act = on_team(shared, team, lambda board: board.tickets(status, holder=holder), reads=True)
    shared.look(act, lines)


commands.add("show", read_ticket, _in_full, help="Show a ticket, with its history.", supply=to_read)


@app.command
def add(
    subject: Annotated[str, Parameter(help="One line.")],
    /,
    *,
    description: Annotated[str | None, Parameter(help="What is to be done.")] = None,
    blocked_by: Annotated[
        list[str] | None, Parameter(help="A ticket that must be done first; repeat it.")
    ] = None,
    scope: Annotated[
        list[str] | None, Parameter(help="A path that it will write to; repeat it.")
    ] = None,
    key: Annotated[str | None, Parameter(help="Make it once, however often you ask.")] = None,
    check: Annotated[str, Parameter(help="A command that must pass before it is done.")] = "",
    team: TeamFlag = None,
    shared: Shared = SHARED,
) -> None:
    """Put a ticket on the board."""

    async def act(board: Team) -> TicketInfo:
        return await board.add(
            subject,
            description or "",
            blocked_by=blocked_by or (),
            scopes=scope or (),
            key=key,
            check=check,
        )

    shared.change(on_team(shared, team, act), _in_brief)


@app.command
def claim(
    ticket: Annotated[str | None, Parameter(help="By default the oldest ready one.")] = None,
    /,
    *,
    wait: Annotated[bool, Parameter(help="Until one is ready, or the board is finished.")] = False,
    team: TeamFlag = None,
    shared: Shared = SHARED,
) -> int:
    """Claim a ticket for --session. Exits with 1 if there is none to claim."""
    member(shared, "Claiming a ticket")
    if wait and ticket is not None:
        raise InvalidInputError("--wait takes the next ready ticket, so name none.")
    claimed: TicketInfo | None = None

    async def act(board: Team) -> TicketInfo | None:
        nonlocal claimed
        if ticket is not None:
            claimed = await board.claim(ticket, detach=True)
        else:
            claimed = await (board.next_ticket if wait else board.claim_next)(detach=True)
        return claimed

    nothing = "The board is finished." if wait else "No ticket is ready."
    shared.change(on_team(shared, team, act), lambda it: _in_full(it) if it else [nothing])
    return 0 if claimed else 1


@app.command
def complete(
    ticket: Annotated[str, Parameter(help="Its id or its key.")],
    result: Annotated[str, Parameter(help="What came of it.")] = "",
    *,
    lease: Annotated[
        int | None, Parameter(help="Refuse if it has been claimed again since this lease.")
    ] = None,
    team: TeamFlag = None,
    shared: Shared = SHARED,
) -> int:
    """Mark a claimed ticket as done. Exits with 1 if its check or its merge fails."""
    act = on_team(shared, team, lambda board: board._complete(ticket, result=result, lease=lease))
    try:
        shared.change(act, _in_brief)
    except CheckFailedError as error:
        print(plain(str(error), lines=True), file=sys.stderr)
        return 1
    return 0


async def _to_edit(shared: Shared, runtime: Runtime, given: dict[str, Any]) -> dict[str, Any]:
    if given.keys().isdisjoint(EDITABLE):
        raise InvalidInputError("Give --subject, --description, --blocked-by, --scope or --check.")
    lists = {it: list(filter(None, given[it])) for it in ("blocked_by", "scopes") if it in given}
    return await to_change(shared, runtime, given) | lists


def _update(
    action: Action, help: str, *flags: str, second: str | None = None, required: bool = False
) -> None:
    """Add the command for one action. `second` is the argument that may follow the ticket."""
    commands.add(
        action,
        update_ticket,
        _in_brief,
        help=help,
        spelled={it: f"{it.upper()} --{it}" for it in ("ticket", second) if it},
        fixed={"action": action},
        without=tuple(TicketUpdate.__annotations__.keys() - {second, *flags}),
        required=(second,) if second and required else (),
        supply=_to_edit if action == "edit" else to_change,
    )


_update("release", "Put a claimed ticket back.", "lease", second="note")
_update("note", "Leave a note on a ticket.", second="note", required=True)
_update(
    "edit",
    "Change a ticket. --blocked-by and --scope replace the list, and '' empties it.",
    "revision",
    *EDITABLE,
)
_update("reopen", "Put a done ticket back on the board.", "revision", second="note")
_update(
    "reassign",
    "As the lead or a person, give a ticket to a member.",
    "revision",
    second="member",
    required=True,
)
_update("delete", "Delete a ticket that no other needs.", "revision")
