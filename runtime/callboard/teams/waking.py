"""Whom to wake for a ready ticket: one member for each, and first those who wait for one.

A member is not woken for a ticket that it has released. One that has itself released a ticket
`MOST_RELEASES` times is not woken for later tickets either. Editing the ticket offers it afresh.
"""

from collections.abc import Iterator
from itertools import islice, takewhile

from callboard.agents.conversations import news
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.mail.service import Mailboxes
from callboard.agents.subagents.ops import Subagents
from callboard.kernel.core import Core
from callboard.teams import deadlock
from callboard.teams.board import Board
from callboard.teams.events import MemberJoined
from callboard.teams.service import Teams
from callboard.teams.state import LEAD, Team, Ticket

MOST_RELEASES = 5
"""A ticket that is given back this often wakes no member until it is edited. The lead is told."""


def wake_listeners(team: Team, board: Board, tickets: int) -> int:
    """Returns how many of the tickets are left over. A finished board wakes them all."""
    if team.tickets and not board.live:
        board.wake_all()
    tickets = max(0, min(tickets, len(board.ready)))
    while tickets and board.listeners:
        wake, lineage = next(iter(board.listeners.items()))
        wake()
        board.note_offer(lineage)
        tickets -= 1
    return tickets


def offer(core: Core, team: Team, tickets: int) -> None:
    board = core.service(Teams).boards[team.id]
    for member, id in islice(_idle(core, team, board), wake_listeners(team, board, tickets)):
        which = "the next" if id == board.ready[0] else id
        text = f"A ticket is ready in {team.name}. Claim {which} with the ticket tool."
        core.service(Subagents).notify(member.lineage, text)
        board.note_offer(member.lineage)


def on_their_way(core: Core, team: Team) -> int:
    """How many were woken for a ticket, and have yet to claim one. A pause may last for hours."""
    woken, peek = core.service(Teams).boards[team.id].unanswered, core.service(Conversations).peek
    agents = (peek(each.lineage) for each in team.members.values() if each.lineage in woken)
    return sum(deadlock.is_at_work(core, agent) and not agent.pause for agent in agents)


def wake_for_old_mail(core: Core, team: Team) -> None:
    """A notice that came while no process had the lead's model could start no job."""
    for member in team.members.values():
        unread = core.service(Mailboxes).queued(member.lineage)
        sent = next((each for each in unread if each.lane != "quiet"), None)
        if sent and (agent := resting(core, member)) and agent.commission:
            core.service(Subagents).assign(member.lineage, sent.text, asked=False)


def given_up_by(ticket: Ticket) -> list[str | None]:
    since = takewhile(lambda e: e.what not in ("edited", "reopened"), reversed(ticket.history))
    return [entry.by for entry in since if entry.what == "released"]


def _idle(core: Core, team: Team, board: Board) -> Iterator[tuple[MemberJoined, str]]:
    """Each with a ready ticket that it has not turned down. The lead's own come first."""
    busy = {LEAD, *(ticket.holder for ticket in board.claimed.values())}
    idle = [
        (member, agent)
        for member in team.members.values()
        if member.name not in busy and board.offered.get(member.lineage) != board.readied
        if (agent := resting(core, member)) and not news.gather(core, agent).wakes
    ]
    for member, _ in sorted(idle, key=lambda each: each[1].commission is None):
        if id := _first_for(board, member.name):
            yield member, id


def resting(core: Core, member: MemberJoined) -> Conversation | None:
    agent = core.service(Conversations).find(member.lineage)
    if agent and agent.stopped and agent.stopped.how == "finished":
        return agent if core.service(Subagents).can_wake(agent) else None
    return None


def _first_for(board: Board, member: str) -> str | None:
    """Without this, members that cannot do a ticket would be woken to give it back for ever."""
    for id in board.ready:
        gave_up = given_up_by(board.live[id])
        if gave_up.count(member) >= MOST_RELEASES:  # It takes this one, whichever it is woken for.
            return None
        if member not in gave_up and len(gave_up) < MOST_RELEASES:
            return id
    return None
