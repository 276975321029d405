"""Teams, goals and schedules that will not move by themselves."""

from collections.abc import Iterator
from typing import Literal

from callboard.agents.conversations.service import Conversations
from callboard.agents.goals.service import Goals
from callboard.agents.mail.events import RUNTIME
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import Mail
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule
from callboard.teams.board import Board
from callboard.teams.service import Teams
from callboard.teams.state import Entry, Ticket

OVERDUE_S = 120.0
"""The timer looks at the clock once a minute, so less than that is not late."""
_MOST_WATCHED, _MOST_BEHIND = 2000, 100

Stall = tuple[str, Literal["error", "warning"], str, str]
"""A key to dismiss it by, its severity, the reason, and the id of what has stalled."""


def stalls(core: Core) -> Iterator[Stall]:
    teams = core.service(Teams)
    for team in teams.live.values():
        if team.deadlock:
            key = f"deadlock {team.id} {team.seq}"
            yield key, "error", "everyone is waiting, and nothing can wake them", team.id
    for goal in core.service(Goals).live.values():
        if goal.status == "blocked":
            reason = f"{goal.key} is blocked: {goal.reason}"
            yield f"blocked {goal.id} {goal.changed_at}", "error", reason, goal.id
    yield from _schedules(core)
    yield from _unread_prompts(core)
    for board in teams.boards.values():
        for ticket in board.live.values():
            if ticket.leases and (lapse := _lapse(ticket)):
                reason = f"{lapse.by} lost it ({lapse.text}), and nobody has taken it"
                key = f"lapsed {ticket.id} {ticket.leases}"
                yield key, "warning", reason + _behind(board, ticket.id), ticket.id


def _lapse(ticket: Ticket) -> Entry | None:
    moves = (each for each in reversed(ticket.history) if each.what not in ("noted", "edited"))
    last = next(moves, None)
    return last if last and last.what == "lapsed" else None


def _behind(board: Board, id: str) -> str:
    found, frontier = set[str](), [id]
    while frontier and len(found) < _MOST_BEHIND:
        fresh = set(board.dependents(frontier.pop())) - found
        found |= fresh
        frontier += fresh
    count = f"{'at least ' * bool(frontier)}{len(found):,}"
    return f"; {count} blocked behind it" if found else ""


def _schedules(core: Core) -> Iterator[Stall]:
    now, running = core.clock(), core.service(Jobs).live
    for each in core.service(Schedules).live.values():
        if each.status != "active":
            continue
        if now - each.due >= OVERDUE_S:
            reason = f"overdue by {(now - each.due) // 60:,.0f} minutes"
            yield f"overdue {each.id} {each.due}", "warning", reason, each.id
        elif each.skipped and each.last in running and each.changed_at != each.fired_at:
            reason = f"overdue: {each.last} has not ended, so its next runs are skipped"
            yield f"overdue {each.id} {each.last}", "warning", reason, each.id


def _unread_prompts(core: Core) -> Iterator[Stall]:
    notices = (each.sent for each in core.entities.live(Mail) if each.sent.sender == RUNTIME)
    unread = {m.id: m.to for m in notices if core.service(Mailboxes).is_unread(m.to, m.id)}
    cold = [name for name in set(unread.values()) if not _has_reader(core, name)]
    ids = core.journal.select(Schedule.kind, owners=cold, limit=_MOST_WATCHED) if cold else []
    for each in core.entities.scan(Schedule, ids):
        if each.last in unread:
            reason = f"its prompt is unread, since no agent is running in {each.spec.lineage}"
            yield f"unread {each.id} {each.last}", "warning", reason, each.id


def _has_reader(core: Core, name: str) -> bool:
    """A subagent that waits its turn has no loop yet, but its parent's process will start one."""
    conversations = core.service(Conversations)
    agent = conversations.peek(name)
    if agent.commission and agent.request:
        return conversations.is_driven(conversations.peek(name.rpartition("/")[0]))
    return conversations.has_loop(agent)
