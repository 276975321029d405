"""The actor of a team at work. It wakes idle members, and looks the team over after each change.

What must share a transaction with its cause is done in that step: a lease lapses with its run, and
a wait for a ready ticket settles. The actor keeps nothing that the journal and the board do not
have, so its first review after a restart makes up for any message that was lost.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, assert_never

from callboard.agents.conversations.service import Conversations
from callboard.agents.subagents.ops import Subagents
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.core import Core
from callboard.teams import absence, deadlock, holding, waking
from callboard.teams.events import DeadlockNoticed
from callboard.teams.service import Teams
from callboard.teams.state import Team

REVIEW_S = 1.0
"""How long after a change a team is looked over, for tickets left lying, absences and deadlock."""


class Notice(Enum):
    CHANGED = auto()
    """A ticket, a seat, or what a member is doing."""
    TICKETS_READY = auto()
    """The board has `unoffered` tickets, for which nobody was waiting."""
    REVIEW_DUE = auto()


class TeamActor(Actor[Notice]):
    kind = "team"

    def __init__(
        self, supervisor: Supervisor, parent: Actor[Any], name: str, core: Core, team: Team
    ) -> None:
        super().__init__(supervisor, parent, name)
        self._core, self._team, self._board = core, team, core.service(Teams).boards[team.id]
        self._unread: set[Notice] = set()
        self._call_off_review: Callable[[], None] | None = None
        self._absent_since: dict[str, float] = {}
        self._lying_since: dict[str, float] = {}

    def notify(self, notice: Notice) -> None:
        """Tell it, unless it knows. One step may change more tickets than a mailbox holds."""
        if notice not in self._unread and not (notice is Notice.CHANGED and self._call_off_review):
            self.tell(notice)
            self._unread.add(notice)

    async def run(self) -> None:
        self._review_soon()

    async def handle(self, message: Notice) -> None:
        self._unread.discard(message)
        if self._core.failure:
            return
        match message:
            case Notice.CHANGED:
                self._review_soon()
            case Notice.TICKETS_READY:
                tickets, self._board.unoffered = self._board.unoffered, 0
                with self._core.step():
                    waking.offer(self._core, self._team, tickets)
            case Notice.REVIEW_DUE:
                with self._core.step():
                    self._review()
            case _:
                assert_never(message)

    def has_work(self) -> bool:
        if self._call_off_review or self._board.ready or self._board.claimed:
            return True
        peek = self._core.service(Conversations).peek
        agents = (peek(member.lineage) for member in self._team.members.values())
        return any(deadlock.is_at_work(self._core, agent) for agent in agents)

    def gave_up(self, error: Exception) -> None:
        self._unread.clear()

    def retired(self) -> None:
        if self._call_off_review:
            self._call_off_review()

    def _review_soon(self) -> None:
        if self._call_off_review is None:
            self._call_off_review = self._core.alarms.set(REVIEW_S, self._ring)

    def _ring(self) -> None:
        self._call_off_review = None
        self.notify(Notice.REVIEW_DUE)

    def _look_for_absences(self) -> None:
        absent, now = absence.find(self._core, self._team), self._core.now
        self._absent_since = {each: self._absent_since.get(each, now) for each in absent}
        for lineage, since in self._absent_since.items():
            if now - since >= absence.GRACE_S:
                self._core.service(Teams).note_gone(lineage, absent[lineage])
        if absent:
            self._review_soon()

    def _look_for_idle_holders(self) -> None:
        lying, now = holding.left_lying(self._core, self._team), self._core.now
        self._lying_since = {each.id: self._lying_since.get(each.id, now) for each in lying}
        for ticket in lying:
            if now - self._lying_since[ticket.id] >= holding.GRACE_S:
                del self._lying_since[ticket.id]
                holding.follow_up(self._core, self._team, ticket)

    def _review(self) -> None:
        core, team, board = self._core, self._team, self._board
        seq, listeners, board.unoffered = core.seq, len(board.listeners), 0
        self._look_for_absences()
        waking.wake_for_old_mail(core, team)
        self._look_for_idle_holders()
        waking.offer(core, team, len(board.ready) - waking.on_their_way(core, team))
        if core.seq != seq or len(board.listeners) != listeners or self._lying_since:
            self._review_soon()
        elif team.deadlock:
            if deadlock.has_passed(core, team):
                core.emit(DeadlockNoticed(team.id, None))
        elif report := deadlock.find(core, team):
            core.emit(DeadlockNoticed(team.id, report))
            text = f"Everyone in {team.name} is waiting, and nothing can wake them:\n{report}"
            core.service(Subagents).notify(team.lead, text)
