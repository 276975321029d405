"""Wakes one member for each ticket that becomes ready, and notices when nobody can move."""

from collections.abc import Iterator
from functools import partial

from callboard.conversations import news
from callboard.conversations.actor import Conversations, brief
from callboard.conversations.events import Claimed, Stopped, Turned
from callboard.conversations.ops import activity
from callboard.conversations.state import Conversation
from callboard.conversations.subagents import Subagents
from callboard.jobs.actor import Jobs
from callboard.kernel.core import Core
from callboard.kernel.events import Event
from callboard.kernel.feature import Service
from callboard.kernel.ids import kind_of
from callboard.schedules.actor import Schedules
from callboard.teams.actor import Teams
from callboard.teams.events import DeadlockNoticed, MemberJoined
from callboard.teams.leaves import BoardLeaf, ReadyLeaf, TicketLeaf
from callboard.teams.state import LEAD, Team
from callboard.waits.actor import Waits
from callboard.waits.events import WaitCreated
from callboard.waits.state import Wait

REVIEW_S = 1.0
"""How long after a change a team is looked over, for tickets left lying and for a deadlock."""
_FROM_THE_TEAM = ("ticket-", "ready:", "board:", "mail:")


class Dispatcher(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._teams, self._conversations = core.service(Teams), core.service(Conversations)
        self._teams.on_change = self._on_change
        self._reviewing: set[str] = set()
        self._offered: dict[str, int] = {}
        """For a lineage, its board's `readied` when it was last woken. It may have declined."""
        core.service(Waits).kinds.update(
            {"ticket": TicketLeaf(core), "ready:": ReadyLeaf(core), "board:": BoardLeaf(core)}
        )
        for kind in (Turned, Stopped, Claimed):
            core.subscribe(kind, self._on_agent)
        core.subscribe(WaitCreated, lambda event: self.look_at(event.lineage))

    def recover(self) -> None:
        for team in self._teams.live.values():
            self._review_soon(team)

    def look_at(self, lineage: str) -> None:
        if seat := self._teams.seats.get(lineage):
            self._review_soon(self._teams.of(seat))

    def _on_agent(self, event: Event) -> None:
        if self._teams.seats:
            self.look_at(self.core.entities.get(Conversation, event.id).key)

    def _on_change(self, team: Team, readied: int) -> None:
        if readied or not self._teams.boards[team.id].live:
            self.core.soon(partial(self._offer, team), readied)
        self._review_soon(team)

    def _offer(self, team: Team, tickets: int) -> None:
        board = self._teams.boards.get(team.id)
        if board is None:
            return
        if team.tickets and not board.live:
            for finished in (*board.listeners, *board.onlookers):
                finished()
        idle = self._idle(team)
        for _ in range(min(tickets, len(board.ready))):
            if board.listeners:
                next(iter(board.listeners))()
            elif member := next(idle, None):
                self._offered[member.lineage] = board.readied
                text = f"A ticket is ready in {team.key}. Claim the next with the ticket tool."
                self.core.service(Subagents).notify(member.lineage, text)
            else:
                break

    def _idle(self, team: Team) -> Iterator[MemberJoined]:
        board = self._teams.boards[team.id]
        busy = {LEAD, *(ticket.holder for ticket in board.claimed.values())}
        for member in team.members.values():
            if member.name in busy or self._offered.get(member.lineage) == board.readied:
                continue
            if (agent := self._conversations.find(member.lineage)) and agent.stopped:
                rests = agent.stopped.how == "finished" and not news.gather(self.core, agent).wakes
                if rests and self.core.service(Subagents).can_wake(agent):
                    yield member

    # Looking a team over

    def _review_soon(self, team: Team) -> None:
        if team.id not in self._reviewing and not self.core.store.read_only:
            self._reviewing.add(team.id)
            self.core.alarms.set(REVIEW_S, partial(self._review, team))

    def _review(self, team: Team) -> None:
        self._reviewing.remove(team.id)
        if team.disbanded:
            return
        board, seq = self._teams.boards[team.id], self.core.seq
        coming = sum(self._is_coming(member) for member in team.members.values())
        listeners = len(board.listeners)
        self._offer(team, len(board.ready) - coming)
        if self.core.seq != seq or len(board.listeners) != listeners:
            self._review_soon(team)
        elif team.deadlock is None and (report := self._deadlock(team)):
            self.core.emit(DeadlockNoticed(team.id, report))
            text = f"Everyone in {team.key} is waiting, and nothing can wake them:\n{report}"
            self.core.service(Subagents).notify(team.lead, text)

    def _is_coming(self, member: MemberJoined) -> bool:
        """Whether it was woken for a ticket, and has yet to claim one or to stop."""
        if member.lineage not in self._offered:
            return False
        agent = self._conversations.peek(member.lineage)
        at_work = agent.request and activity(self.core, agent)[0] == "working"
        return bool(at_work) and not self._teams.boards[member.id].held_by(member.name)

    def _deadlock(self, team: Team) -> str | None:
        lines, anyone_waits = [], False
        for member in team.members.values():
            if (leaves := self._stuck_on(team, member)) is None:
                return None
            anyone_waits |= bool(leaves)
            held = ", ".join(t.id for t in self._teams.boards[team.id].held_by(member.name)[:5])
            state = f"waits for {brief(', '.join(leaves[:10]), 200)}" if leaves else "is idle"
            lines.append(f"- {member.name} {state}" + (f", and holds {held}" if held else ""))
        return "\n".join(lines[:100]) if anyone_waits else None

    def _stuck_on(self, team: Team, member: MemberJoined) -> list[str] | None:
        """What it waits for, or None if anything but a stuck teammate could set it going."""
        core, lineage = self.core, member.lineage
        waits = core.service(Waits).waiting_in(lineage)
        leaves = [leaf for wait in waits for leaf in self._leaves(wait)]
        if lineage in self._teams.boards[team.id].listeners.values():
            leaves = list(dict.fromkeys([*leaves, f"ready:{team.key}"]))
        agent = self._conversations.find(lineage)
        if agent and (agent.request or agent.stopped):
            if activity(core, agent)[0] in ("working", "asking", "paused", "unattended"):
                return None
            if news.gather(core, agent).wakes:
                return None
            live = core.service(Jobs).live
            leaves += (id for id, is_agent in agent.tracked.items() if is_agent and id in live)
        elif not leaves:  # A script, or a loop that is not ours: it may be at work.
            return None
        if core.service(Schedules).may_wake(lineage):
            return None
        return leaves if all(self._is_internal(team, leaf) for leaf in leaves) else None

    def _leaves(self, wait: Wait) -> Iterator[str]:
        if wait.deadline is not None:
            yield "its time-out"
        for leaf in wait.pending:
            if kind_of(leaf) == Wait.kind:
                yield from self._leaves(self.core.entities.get(Wait, leaf))
            else:
                yield leaf

    def _is_internal(self, team: Team, leaf: str) -> bool:
        job = self.core.service(Jobs).live.get(leaf)
        seat = self._teams.seats.get(job.spec.agent or "") if job else None
        return leaf.startswith(_FROM_THE_TEAM) or (seat is not None and seat.id == team.id)
