"""Tells a team's actor of all that concerns it, and settles waits for a ready ticket."""

from functools import partial

from callboard.agents.conversations.events import Claimed, Paused, Released, Stopped, Turned
from callboard.agents.conversations.state import Conversation
from callboard.agents.subagents.ops import Subagents
from callboard.jobs.events import JobEnded
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.events import Event
from callboard.kernel.feature import Service
from callboard.schedules.events import ScheduleDeleted, SchedulePaused
from callboard.schedules.state import Schedule
from callboard.sessions.events import RunEnded
from callboard.teams import waking
from callboard.teams.actor import Notice, TeamActor
from callboard.teams.events import (
    TeamDisbanded,
    TicketClaimed,
    TicketReopened,
)
from callboard.teams.leaves import BoardLeaf, ReadyLeaf, TicketLeaf
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket
from callboard.teams.waking import MOST_RELEASES
from callboard.waits.events import LeafSettled, WaitCancelled, WaitCreated, WaitTimedOut
from callboard.waits.service import Waits
from callboard.waits.state import Wait


class Dispatcher(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._teams = core.service(Teams)
        self._teams.on_change = self._on_change
        self._actors: dict[str, TeamActor] = {}
        core.service(Waits).kinds.update(
            {"ticket": TicketLeaf(core), "ready:": ReadyLeaf(core), "board:": BoardLeaf(core)}
        )
        core.service(Waits).when_awaited.append(self.look_at)
        for kind in (Turned, Stopped, Claimed, Released, Paused):
            self._teams.subscribe(kind, self._on_agent)
        for change in (WaitCreated, LeafSettled, WaitCancelled, WaitTimedOut):
            self._teams.subscribe(change, self._on_wait)
        for ended in (SchedulePaused, ScheduleDeleted):
            self._teams.subscribe(ended, lambda e: self._on_schedule(e.id))
        self._teams.subscribe(JobEnded, self._on_job)
        self._teams.subscribe(RunEnded, self._on_run)
        self._teams.subscribe(TicketClaimed, self._on_claim)
        self._teams.subscribe(TicketReopened, self._on_release)
        core.subscribe(TeamDisbanded, self._on_disband)

    def recover(self) -> None:
        for team in self._teams.live.values():
            self._notify(team, Notice.CHANGED)

    def look_at(self, lineage: str) -> None:
        if seat := self._teams.seats.get(lineage):
            self._notify(self._teams.of(seat), Notice.CHANGED)

    def _on_agent(self, event: Event) -> None:
        if self._teams.seats:
            self.look_at(lineage := self.core.entities.get(Conversation, event.id).lineage)
            if isinstance(event, Stopped):
                for board in self._teams.boards.values():
                    board.unanswered.discard(lineage)

    def _on_wait(self, event: Event) -> None:
        if self._teams.seats:
            self.look_at(self.core.entities.get(Wait, event.id).spec.lineage)

    def _on_schedule(self, id: str) -> None:
        self.look_at(self.core.entities.get(Schedule, id).spec.lineage)

    def _on_job(self, event: JobEnded) -> None:
        if self._teams.seats:
            self.look_at(self.core.entities.get(Job, event.id).spec.lineage)

    def _on_run(self, _: RunEnded) -> None:
        """It may have been what ran a holder."""
        for team in self._teams.live.values():
            if self._teams.boards[team.id].claimed:
                self._notify(team, Notice.CHANGED)

    def _on_claim(self, event: TicketClaimed) -> None:
        id = self.core.entities.get(Ticket, event.id).team
        if board := self._teams.boards.get(id):
            lineage = self.core.entities.get(Team, id).members[event.holder].lineage
            board.offered.pop(lineage, None)
            board.unanswered.discard(lineage)

    def _on_release(self, event: TicketReopened) -> None:
        ticket = self.core.entities.get(Ticket, event.id)
        if not event.lapsed and len(waking.given_up_by(ticket)) == MOST_RELEASES:
            text = (
                f"{ticket.id} has been released {MOST_RELEASES} times, so no member is woken for "
                "it any more. Read its notes, and then edit, reassign or delete it."
            )
            self.core.service(Subagents).notify(ticket.lead, text)

    def _on_change(self, team: Team, readied: int) -> None:
        if readied or not self._teams.boards[team.id].live:
            self.core.soon(partial(self._offer, team), readied)
        self._notify(team, Notice.CHANGED)

    def _offer(self, team: Team, tickets: int) -> None:
        if board := self._teams.boards.get(team.id):
            board.unoffered += waking.wake_listeners(team, board, tickets)
            if board.unoffered:
                self._notify(team, Notice.TICKETS_READY)

    def _notify(self, team: Team, notice: Notice) -> None:
        if self.core.store.read_only:
            return
        if team.id not in self._actors:
            self._actors[team.id] = self.core.supervisor.actor(
                TeamActor, team.name, self.core, team
            )
        self._actors[team.id].notify(notice)

    def _on_disband(self, event: TeamDisbanded) -> None:
        if actor := self._actors.pop(event.id, None):
            actor.cancel()
