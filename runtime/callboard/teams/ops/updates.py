"""Who may change a ticket, and how."""

from typing import Annotated, Literal, Unpack

from attrs import evolve
from pydantic import Field
from typing_extensions import TypedDict

from callboard.agents.subagents.ops import Subagents
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, StaleError
from callboard.kernel.operations import Default, Name, operation
from callboard.teams import events as e
from callboard.teams import state
from callboard.teams.board import Board
from callboard.teams.info import TicketInfo, describe_ticket
from callboard.teams.ops import Asker, Check, TeamName, tickets
from callboard.teams.service import Teams
from callboard.teams.state import LEAD, Team, Ticket

Action = Literal["complete", "release", "note", "edit", "reopen", "reassign", "delete"]
_FROM: dict[Action, tuple[str, ...]] = {
    "complete": ("claimed",),
    "release": ("claimed",),
    "note": ("open", "claimed"),
    "edit": ("open", "claimed"),
    "reopen": ("done",),
    "reassign": ("open", "claimed"),
    "delete": ("open", "claimed", "done"),
}
EDITABLE = ("subject", "description", "blocked_by", "scopes", "check")
_GOES_WITH = {"result": "complete", "member": "reassign", **dict.fromkeys(EDITABLE, "edit")}


class TicketUpdate(TypedDict, total=False):
    """What goes with an action. A note goes with any.

    Args:
        revision: Refuse unless the ticket is still at this revision.
        lease: Refuse if it has been claimed again since this lease.
        job: With `run`, who asks. Refuse to complete or release if its claim has passed to another
            in its seat.
        result: What came of it.
        note: Kept in its history, for whoever holds it next.
        member: To whom it is reassigned.
        subject: One line.
        description: What is to be done.
        blocked_by: The tickets that must be done first.
        scopes: The paths that it will write to.
        check: A shell command that must pass before it is done. A blank one takes it away.
    """

    revision: Annotated[Annotated[int, Field(ge=1)] | None, Default(None)]
    lease: Annotated[Annotated[int, Field(ge=0)] | None, Default(None)]
    run: Annotated[Name | None, Default(None)]
    job: Annotated[Name | None, Default(None)]
    result: Annotated[tickets.Prose, Default("")]
    note: Annotated[str, Field(max_length=state.NOTE_CHARS), Default("")]
    member: Annotated[Name | None, Default(None)]
    subject: Annotated[tickets.Subject | None, Default(None)]
    description: Annotated[tickets.Prose | None, Default(None)]
    blocked_by: Annotated[tickets.Needs | None, Default(None)]
    scopes: Annotated[tickets.Scopes | None, Default(None)]
    check: Annotated[Check | None, Default(None)]


@operation("ticket.update")
def update_ticket(
    core: Core,
    ticket: tickets.TicketName,
    *,
    team: TeamName = None,
    session: Asker = None,
    action: Action,
    **update: Unpack[TicketUpdate],
) -> TicketInfo:
    """Change a ticket. A refusal for being out of date shows the ticket as it is."""
    teams = core.service(Teams)
    own_team, by = teams.seated(team, session)
    board, target = teams.boards[own_team.id], tickets.get_ticket(core, own_team, ticket)
    _check_fields(action, update, by)
    check_allowed(board, target, action, update, by)
    id, dependents = target.id, board.dependents(target.id)
    match action:
        case "complete" if describe_ticket(board, target).needs_a_job:
            raise StaleError(f"{id} must be checked or merged first. Submit it: ticket.submit.")
        case "complete":
            teams.change(own_team, e.TicketCompleted(id, update["result"], by))
        case "edit":
            teams.change(own_team, e.TicketEdited(id, _edited(core, own_team, target, update), by))
        case "reopen" if claimed := [each for each in dependents if each in board.claimed]:
            raise CallboardError(f"{claimed[0]} depends on {id}, and is claimed. Release it first.")
        case "release" | "reopen":
            teams.change(own_team, e.TicketReopened(id, update["note"], by))
        case "reassign":
            _reassign(core, own_team, target, update, by)
        case "delete" if dependents:
            raise CallboardError(
                f"{', '.join(dependents[:10])} cannot do without {id}. Edit or delete those first."
            )
        case "delete":
            teams.change(own_team, e.TicketDeleted(id, by))
    if update["note"].strip() and action not in ("release", "reopen"):
        teams.change(own_team, e.TicketNoted(id, update["note"], by))
    return tickets.with_warnings(board, core.entities.get(Ticket, id))


def check_allowed(
    board: Board, ticket: Ticket, action: Action, update: TicketUpdate, by: str | None
) -> None:
    if objection := _objection(ticket, action, update, by):
        raise StaleError(f"{objection} It is now: {describe_ticket(board, ticket).row()}")
    drops_check = action == "delete" or update.get("check") not in (None, ticket.work.check)
    if ticket.work.check and drops_check and by not in (None, LEAD):
        raise CallboardError(f"Only the lead, or a person, can do away with {ticket.id}'s check.")


def _check_fields(action: Action, update: TicketUpdate, by: str | None) -> None:
    for field, its_action in _GOES_WITH.items():
        if update.get(field) and action != its_action:
            raise InvalidInputError(f"{field} goes with the action {its_action}, not {action}.")
    if action == "note" and not update["note"].strip():
        raise InvalidInputError("Give the text of the note.")
    if action == "edit" and all(update.get(field) is None for field in EDITABLE):
        raise InvalidInputError(f"Give something to change: {', '.join(EDITABLE)}.")
    if action == "reassign" and by not in (None, LEAD):
        raise CallboardError("Only the lead, or a person, can reassign a ticket.")


def _objection(ticket: Ticket, action: Action, update: TicketUpdate, by: str | None) -> str | None:
    holder = ticket.holder
    if update["revision"] not in (None, ticket.revision):
        return f"{ticket.id} has changed since revision {update['revision']}."
    if update["lease"] not in (None, ticket.leases):
        return f"That claim on {ticket.id} has ended."
    if ticket.status not in _FROM[action]:
        return f"To {action} a ticket, it must be {' or '.join(_FROM[action])}."
    if ticket.submission and action not in ("note", "complete"):
        return f"Wait for {ticket.submission.job}, which decides on {ticket.id}, or cancel it."
    if by is None or action == "note":
        return None
    if action == "complete" and by != holder:  # The lead too may have lost its claim.
        return f"You do not hold {ticket.id}."
    if action in ("complete", "release") and by == holder and _is_late(ticket, update):
        return f"That claim on {ticket.id} has ended."
    if action == "reassign" and holder and update["revision"] is None:
        return "To take a ticket from its holder, give its revision."
    if by != LEAD and holder not in (None, by):
        return f"Only its holder or the lead can {action} {ticket.id}."
    return None


def _is_late(ticket: Ticket, update: TicketUpdate) -> bool:
    """A detached claim or an assignment has no run, so it may well be the asker's."""
    claim, asker = ticket.claim, (update["run"], update["job"])
    if update["lease"] is not None or not (update["run"] and claim and claim.run):
        return False
    return asker in ticket.claimants and asker != (claim.run, claim.job)


def _edited(core: Core, team: Team, ticket: Ticket, update: TicketUpdate) -> e.Work:
    work = ticket.work
    if update["subject"] is not None:
        work = evolve(work, subject=tickets.subject_of(update["subject"]))
    if update["description"] is not None:
        work = evolve(work, description=update["description"])
    if update["scopes"] is not None:
        work = evolve(work, scopes=tickets.scopes_of(update["scopes"]))
    if update["check"] is not None:
        work = evolve(work, check=update["check"].strip() or None)
    if update["blocked_by"] is not None:
        work = evolve(work, blocked_by=tickets.needs_of(core, team, update["blocked_by"]))
        _check_acyclic(core, ticket.id, work.blocked_by)
        live = core.service(Teams).boards[team.id].live
        if ticket.status == "claimed" and any(id in live for id in work.blocked_by):
            raise CallboardError(f"{ticket.id} is claimed, so it cannot be blocked. Release it.")
    return work


def _check_acyclic(core: Core, id: str, needs: tuple[str, ...]) -> None:
    """Through done tickets too, since any of them may be reopened."""
    reached_from, frontier = dict.fromkeys(needs, id), list(needs)
    while frontier and id not in reached_from:
        level, frontier = frontier, []
        for ticket in core.entities.scan(Ticket, level):
            fresh = [need for need in ticket.work.blocked_by if need not in reached_from]
            reached_from.update(dict.fromkeys(fresh, ticket.id))
            frontier += fresh
    if id in reached_from:
        cycle = [id, reached_from[id]]
        while cycle[-1] != id:
            cycle.append(reached_from[cycle[-1]])
        raise InvalidInputError(f"That would be a cycle: {' needs '.join(cycle[::-1][:20])}.")


def _reassign(core: Core, team: Team, ticket: Ticket, update: TicketUpdate, by: str | None) -> None:
    teams, subagents = core.service(Teams), core.service(Subagents)
    member, earlier = teams.member(team, update["member"] or ""), ticket.holder
    board = teams.boards[team.id]
    if unmet := board.unmet(ticket.id):
        raise CallboardError(f"{ticket.id} is blocked on {', '.join(unmet[:10])}.")
    if member.name == earlier:
        return
    run = tickets.process_of(core, member.lineage)
    teams.change(team, e.TicketClaimed(ticket.id, member.name, by, run))
    if member.name != by:
        for wake in [wake for wake, who in board.listeners.items() if who == member.lineage]:
            wake()
        verb = "Claim" if team.acceptance.integration else "Read"
        text = f"{ticket.id} is now yours. {verb} it with the ticket tool."
        subagents.notify(member.lineage, text)
    if earlier and earlier != by:
        text = f"{ticket.id} has been reassigned to {member.name}. Stop your work on it."
        subagents.notify(team.members[earlier].lineage, text, "quiet")
