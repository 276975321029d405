"""What callers are shown of a team and its tickets."""

from typing import Literal

from attrs import Factory, frozen

from callboard.agents.conversations.ops import Activity, activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.mail.service import Mailboxes
from callboard.kernel.core import Core
from callboard.teams.board import Board
from callboard.teams.events import Integration, MemberJoined, Worktree
from callboard.teams.service import Teams
from callboard.teams.state import Entry, Team, Ticket

TicketStatus = Literal["ready", "blocked", "claimed", "done", "deleted"]


@frozen
class TicketInfo:
    id: str
    subject: str
    status: TicketStatus
    revision: int
    holder: str | None
    """The member that holds it, or that held it when it was completed."""
    lease: int
    """Counts its claims, so that an earlier holder can be told from the present one."""
    description: str
    blocked_by: list[str]
    waiting_on: list[str]
    """Those of `blocked_by` that are not done."""
    scopes: list[str]
    result: str | None
    history: list[Entry]
    warnings: list[str] = Factory(list)
    checks: list[str] = Factory(list)
    """The commands that must pass before it is done: its own, and then the team's."""
    merges_into: str | None = None
    """The team's integration branch."""
    folder: str | None = None
    """Where its holder must work, if the team merges."""
    job: str | None = None
    """The job that is checking or merging it."""

    @property
    def needs_a_job(self) -> bool:
        """Whether completing it takes a check or a merge."""
        return bool(self.checks or self.merges_into)

    def row(self) -> str:
        holder = f" by {self.holder}" if self.holder else ""
        holder += f", submitted as {self.job}" if self.job else ""
        waiting = f" on {', '.join(self.waiting_on[:10])}" if self.waiting_on else ""
        return (
            f"{self.id} [{self.status}{holder}{waiting}; revision {self.revision}] {self.subject}"
        )


def status_of(board: Board, ticket: Ticket) -> TicketStatus:
    if ticket.status == "open":
        return "ready" if ticket.id in board.ready else "blocked"
    return ticket.status


def describe_ticket(board: Board, ticket: Ticket, warnings: list[str] | None = None) -> TicketInfo:
    work, integration = ticket.work, board.acceptance.integration
    return TicketInfo(
        ticket.id,
        work.subject,
        status_of(board, ticket),
        ticket.revision,
        ticket.holder,
        ticket.leases,
        work.description,
        list(work.blocked_by),
        board.unmet(ticket.id),
        list(work.scopes),
        ticket.result,
        list(ticket.history),
        warnings or [],
        board.checks_of(ticket),
        integration.branch if integration else None,
        integration.folder_of(ticket.holder) if integration and ticket.holder else None,
        ticket.submission.job if ticket.submission else None,
    )


@frozen
class MemberInfo:
    name: str
    session: str
    status: Activity
    doing: str
    tickets: list[str]
    unread: int
    worktree: Worktree | None


@frozen
class TeamInfo:
    id: str
    name: str
    lead: str
    """The lead's session. Its name in the team is `lead`."""
    members: list[MemberInfo]
    counts: dict[TicketStatus, int]
    deadlock: str | None
    check: str | None = None
    """The command that every ticket must pass."""
    integration: Integration | None = None


def describe_member(core: Core, member: MemberJoined) -> MemberInfo:
    board, agent = core.service(Teams).boards[member.id], core.service(Conversations)
    held = [ticket.id for ticket in board.held_by(member.name)]
    status, doing = activity(core, agent.peek(member.lineage))
    if status == "idle" and member.lineage in board.listeners.values():
        status, doing = "waiting", "waiting for a ticket"
    elif status == "idle" and held:  # A script, of which the board is all that we know.
        status = "working"
    unread = len(core.service(Mailboxes).queued(member.lineage))
    integration, worktree = board.acceptance.integration, member.worktree
    if integration and held:  # One that has joined gets it with its first ticket.
        worktree = integration.worktree_of(member.name)
    return MemberInfo(member.name, member.lineage, status, doing, held, unread, worktree)


def describe_team(core: Core, team: Team) -> TeamInfo:
    board = core.service(Teams).boards[team.id]
    stored, ready, claimed = core.entities.count(Ticket, team.tickets), board.ready, board.claimed
    counts: dict[TicketStatus, int] = {
        "ready": len(ready),
        "blocked": len(board.live) - len(ready) - len(claimed),
        "claimed": len(claimed),
        "done": stored["done"],
    }
    members = [describe_member(core, member) for member in team.members.values()]
    check, integration = team.acceptance.check, team.acceptance.integration
    return TeamInfo(
        team.id, team.name, team.lead, members, counts, team.deadlock, check, integration
    )
