"""The views of a team and of one ticket."""

from collections.abc import Iterator
from typing import Annotated, Literal

from attrs import evolve, frozen
from pydantic import Field

from callboard.agents.conversations.service import Conversations
from callboard.agents.mail.events import RUNTIME, Lane
from callboard.agents.mail.state import Mail
from callboard.agents.view.agent import Reach, reach_of
from callboard.agents.view.nodes import session_address
from callboard.kernel.core import Core
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.text import count, shorten
from callboard.page.graph import Drawn, Layer, drawings
from callboard.page.nodes import Node, first, listed, node_of, nodes, opening
from callboard.teams.board import Board
from callboard.teams.events import Acceptance
from callboard.teams.info import TicketInfo, describe_member, describe_ticket, status_of
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket
from callboard.teams.view.idleness import why_idle

ROWS, LETTERS = 50, 20

Column = Literal["claimed", "ready", "blocked", "done"]


def board_of(core: Core, team: str) -> Board:
    """A disbanded team has no live ticket."""
    return core.service(Teams).boards.get(team) or Board(core.entities.get(Team, team).acceptance)


@node_of.register
def team_node(team: Team, core: Core) -> Node:
    members, left = len(team.members), len(board_of(core, team.id).live)
    detail = f"{count(members, 'member')}, {count(left, 'ticket')} left"
    return Node(team.id, team.name, team.listing().status, "" if team.disbanded else detail)


@node_of.register
def ticket_node(ticket: Ticket, core: Core) -> Node:
    board = board_of(core, ticket.team)
    if unmet := board.unmet(ticket.id):
        detail = f"waiting for {listed(unmet)}"
    elif ticket.status == "done":
        by = ticket.history[-1].by or "a person"
        detail = f"done by {by}" + f": {ticket.result}" * bool(ticket.result)
    elif ticket.submission:
        detail = f"held by {ticket.holder}, and submitted as {ticket.submission.job}"
    else:
        detail = f"held by {ticket.holder}" if ticket.holder else ""
    status, at = status_of(board, ticket), ticket.history[-1].at
    return Node(ticket.id, ticket.work.subject, status, shorten(detail), at)


@frozen
class Seat:
    node: Node
    """Labelled with its name in the team. It leads to its agent, or else to its session."""
    tickets: list[str]
    more_tickets: int
    unread: int
    branch: str | None
    reach: Reach


@frozen
class BoardRow:
    node: Node
    needs: list[str]
    more_needs: int


@frozen
class Posted:
    id: str
    origin: Literal["person", "agent", "runtime"]
    sender: str | None
    """If an agent wrote it: its name in the team, or else its session."""
    to: str
    lane: Lane
    status: str
    text: str
    cut: bool
    at: float


@frozen
class TeamView:
    node: Node
    deadlock: str | None
    acceptance: Acceptance
    seats: list[Seat]
    counts: dict[str, int]
    total: int
    """Of the tickets that pass the filter."""
    offset: int
    tickets: list[BoardRow]
    mail: list[Posted]
    """To its present members, the newest first."""
    older_mail: int | None
    """Pass it as `mail_upto` for the page after this."""


@operation("page.team")
async def view_team(
    core: Core,
    *,
    id: Name,
    status: Column | None = None,
    offset: Seq = 0,
    mail_upto: Annotated[int, Field(ge=1, le=10**18)] | None = None,
) -> TeamView:
    """A team's roster, and a page each of its board and its mail.

    Args:
        id: Or the name of a team that has not been disbanded.
    """
    await core.committed()
    named = None if core.entities.find(Team, id) else core.service(Teams).live.get(id)
    team = named or core.entities.get(Team, id)
    columns = _columns(core, team)
    ids = [found for name, each in columns.items() if status in (None, name) for found in each]
    start = min(offset, max(0, len(ids) - 1) // ROWS * ROWS)
    rows = [
        BoardRow(ticket_node(t, core), list(t.work.blocked_by[:3]), len(t.work.blocked_by[3:]))
        for t in core.entities.scan(Ticket, ids[start : start + ROWS])
    ]
    return TeamView(
        team_node(team, core),
        team.deadlock,
        team.acceptance,
        [_seat(core, team, name) for name in team.members],
        {name: len(each) for name, each in columns.items()},
        len(ids),
        start,
        rows,
        *_mail(core, team, mail_upto),
    )


def _columns(core: Core, team: Team) -> dict[str, list[str]]:
    board, own = board_of(core, team.id), set(team.tickets)
    blocked = board.live.keys() - board.claimed.keys() - set(board.ready)
    done = core.journal.select(Ticket.kind, owners=[team.lead], exactly=["done"])
    return {
        "claimed": sorted(board.claimed, key=number_of),
        "ready": list(board.ready),
        "blocked": sorted(blocked, key=number_of),
        "done": [id for id in done if id in own and id not in board.live],
    }


def _seat(core: Core, team: Team, name: str) -> Seat:
    info = describe_member(core, team.members[name])
    board, said = board_of(core, team.id), [info.doing]
    reach = reach_of(core, core.service(Conversations).peek(info.session))
    is_free = info.status in ("idle", "finished") or info.session in board.listeners.values()
    if is_free and not info.tickets:
        said.append(why_idle(board, info, reach.listening))
    detail = shorten("; ".join(filter(None, said)))
    return Seat(
        Node(session_address(core, info.session), name, info.status, detail),
        info.tickets[:3],
        len(info.tickets[3:]),
        info.unread,
        info.worktree.branch if info.worktree else None,
        reach,
    )


def _mail(core: Core, team: Team, upto: int | None) -> tuple[list[Posted], int | None]:
    if not (names := {member.lineage: name for name, member in team.members.items()}):
        return [], None
    before = upto and upto + 1
    ids = core.journal.select(Mail.kind, owners=list(names), before=before, limit=LETTERS + 1)
    posted = []
    for mail in core.entities.scan(Mail, ids[:LETTERS]):
        sent, text = mail.sent, opening(mail.sent.text)
        letter = Posted(
            mail.id,
            "person",
            None,
            names[sent.to],
            sent.lane,
            mail.status,
            text,
            text != sent.text,
            mail.sent_at,
        )
        if sent.sender == RUNTIME:
            letter = evolve(letter, origin="runtime")
        elif sent.sender:
            letter = evolve(letter, origin="agent", sender=names.get(sent.sender, sent.sender))
        posted.append(letter)
    return posted, number_of(ids[-1]) if len(ids) > LETTERS else None


@frozen
class TicketView:
    node: Node
    info: TicketInfo
    team: Node
    members: list[str]
    holder: str | None
    """The address of its holder, if that is still a member."""
    needs: list[Node]
    more_needs: int
    dependents: list[Node]
    """The unfinished tickets that need this one."""
    more_dependents: int


@operation("page.ticket")
def view_ticket(core: Core, *, id: Name) -> TicketView:
    """A ticket, with its history and the tickets on either side of it."""
    ticket = core.entities.get(Ticket, id)
    team, board = core.entities.get(Team, ticket.team), board_of(core, ticket.team)
    info, dependents = describe_ticket(board, ticket), board.dependents(ticket.id)
    needs = list(dict.fromkeys(info.waiting_on + info.blocked_by))
    holder = team.members.get(info.holder or "")
    return TicketView(
        ticket_node(ticket, core),
        info,
        team_node(team, core),
        list(team.members),
        session_address(core, holder.lineage) if holder else None,
        nodes(core, needs[:ROWS]),
        len(needs[ROWS:]),
        nodes(core, dependents[:ROWS]),
        len(dependents[ROWS:]),
    )


@drawings.register
def _drawn(core: Core) -> Iterator[Drawn]:
    teams = core.service(Teams)
    for team in list(teams.live.values())[-3:]:
        leaves, board = (f"ready:{team.name}", f"board:{team.name}"), teams.boards[team.id]
        yield Drawn(team.id, Layer.HOLDERS, team.lead, aliases=leaves)
        for id in first(4, board.claimed, board.ready[:4], board.live):
            yield Drawn(id, Layer.WORK, after=[team.id])
