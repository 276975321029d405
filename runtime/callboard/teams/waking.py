"""Whom to wake for a ready ticket: one member for each, and first those who wait for one."""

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
        for finished in (*board.listeners, *board.onlookers):
            finished()
    tickets = max(0, min(tickets, len(board.ready)))
    while tickets and board.listeners:
        wake, lineage = next(iter(board.listeners.items()))
        wake()
        board.note_offer(lineage)
        tickets -= 1
    return tickets


def offer(core: Core, team: Team, tickets: int) -> None:
    board = core.service(Teams).boards[team.id]
    text = f"A ticket is ready in {team.name}. Claim the next with the ticket tool."
    for member in islice(_idle(core, team, board), wake_listeners(team, board, tickets)):
        core.service(Subagents).notify(member.lineage, text)
        board.note_offer(member.lineage)


def on_their_way(core: Core, team: Team) -> int:
    """How many were woken for a ticket, and have yet to claim one."""
    woken = core.service(Teams).boards[team.id].unanswered
    agents = (core.service(Conversations).peek(each.lineage) for each in team.members.values())
    return sum(agent.lineage in woken and deadlock.is_at_work(core, agent) for agent in agents)


def wake_for_old_mail(core: Core, team: Team) -> None:
    """A notice that came while no process had the lead's model could start no job."""
    for member in team.members.values():
        unread = core.service(Mailboxes).queued(member.lineage)
        sent = next((each for each in unread if each.lane != "quiet"), None)
        if sent and (agent := _resting(core, member)) and agent.commission:
            core.service(Subagents).assign(member.lineage, sent.text, asked=False)


def given_up_by(ticket: Ticket) -> list[str | None]:
    since = takewhile(lambda e: e.what not in ("edited", "reopened"), reversed(ticket.history))
    return [entry.by for entry in since if entry.what == "released"]


def _idle(core: Core, team: Team, board: Board) -> Iterator[MemberJoined]:
    """Those that have not turned the ready tickets down. The lead's own come first."""
    busy = {LEAD, *(ticket.holder for ticket in board.claimed.values())}
    resting = [
        (member, agent)
        for member in team.members.values()
        if member.name not in busy and board.offered.get(member.lineage) != board.readied
        if (agent := _resting(core, member)) and not news.gather(core, agent).wakes
    ]
    for member, _ in sorted(resting, key=lambda each: each[1].commission is None):
        if any(_is_for(board.live[id], member.name) for id in board.ready):
            yield member


def _resting(core: Core, member: MemberJoined) -> Conversation | None:
    agent = core.service(Conversations).find(member.lineage)
    if agent and agent.stopped and agent.stopped.how == "finished":
        return agent if core.service(Subagents).can_wake(agent) else None
    return None


def _is_for(ticket: Ticket, member: str) -> bool:
    """Without this, members that cannot do a ticket would be woken to give it back for ever."""
    gave_up = given_up_by(ticket)
    return member not in gave_up and len(gave_up) < MOST_RELEASES
