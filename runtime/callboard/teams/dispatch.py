"""Wakes one member for each ticket that becomes ready, and tells the lead of a deadlock."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from attrs import Factory, define

from callboard.agents.conversations import news
from callboard.agents.conversations.events import Claimed, Stopped, Turned
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.mail.service import Mailboxes
from callboard.agents.subagents.ops import Subagents
from callboard.jobs.events import JobEnded
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.events import Event
from callboard.kernel.feature import Service
from callboard.schedules.events import ScheduleDeleted, SchedulePaused
from callboard.schedules.state import Schedule
from callboard.teams import deadlock
from callboard.teams.events import (
    DeadlockNoticed,
    MemberJoined,
    TeamDisbanded,
    TicketClaimed,
    TicketReopened,
)
from callboard.teams.leaves import BoardLeaf, ReadyLeaf, TicketLeaf
from callboard.teams.service import Teams
from callboard.teams.state import LEAD, Team, Ticket
from callboard.waits.events import LeafSettled, WaitCancelled, WaitCreated, WaitTimedOut
from callboard.waits.service import Waits
from callboard.waits.state import Wait

REVIEW_S = 1.0
"""How long after a change a team is looked over, for tickets left lying and for a deadlock."""
MOST_RELEASES = 5
"""A ticket that is given back this often wakes no member until it is edited. The lead is told."""


@define
class _Offers:
    made: dict[str, int] = Factory(dict)
    """For a lineage that was woken and has claimed nothing since: the board's `readied` then."""
    unanswered: set[str] = Factory(set)
    """Those of them that have not stopped either."""


class Dispatcher(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._teams, self._conversations = core.service(Teams), core.service(Conversations)
        self._teams.on_change = self._on_change
        self._reviewing: set[str] = set()
        self._offers: dict[str, _Offers] = {}
        core.service(Waits).kinds.update(
            {"ticket": TicketLeaf(core), "ready:": ReadyLeaf(core), "board:": BoardLeaf(core)}
        )
        core.service(Waits).when_awaited.append(self.look_at)
        for kind in (Turned, Stopped, Claimed):
            self._teams.subscribe(kind, self._on_agent)
        for change in (WaitCreated, LeafSettled, WaitCancelled, WaitTimedOut):
            self._teams.subscribe(change, self._on_wait)
        for ended in (SchedulePaused, ScheduleDeleted):
            self._teams.subscribe(ended, lambda e: self._on_schedule(e.id))
        self._teams.subscribe(JobEnded, self._on_job)
        self._teams.subscribe(TicketClaimed, self._on_claim)
        self._teams.subscribe(TicketReopened, self._on_release)
        self._teams.subscribe(TeamDisbanded, self._on_disband)

    def recover(self) -> None:
        for team in self._teams.live.values():
            self._review_soon(team)

    def look_at(self, lineage: str) -> None:
        if seat := self._teams.seats.get(lineage):
            self._review_soon(self._teams.of(seat))

    def _on_agent(self, event: Event) -> None:
        if self._teams.seats:
            self.look_at(lineage := self.core.entities.get(Conversation, event.id).key)
            if isinstance(event, Stopped):
                for offers in self._offers.values():
                    offers.unanswered.discard(lineage)

    def _on_wait(self, event: Event) -> None:
        if self._teams.seats:
            self.look_at(self.core.entities.get(Wait, event.id).spec.lineage)

    def _on_schedule(self, id: str) -> None:
        self.look_at(self.core.entities.get(Schedule, id).spec.lineage)

    def _on_job(self, event: JobEnded) -> None:
        if self._teams.seats:
            self.look_at(self.core.entities.get(Job, event.id).spec.lineage)

    def _on_claim(self, event: TicketClaimed) -> None:
        id = self.core.entities.get(Ticket, event.id).team
        if offers := self._offers.get(id):
            lineage = self.core.entities.get(Team, id).members[event.holder].lineage
            offers.made.pop(lineage, None)
            offers.unanswered.discard(lineage)

    def _on_release(self, event: TicketReopened) -> None:
        ticket = self.core.entities.get(Ticket, event.id)
        if not event.lapsed and len(_given_up_by(ticket)) == MOST_RELEASES:
            text = (
                f"{ticket.id} has been released {MOST_RELEASES} times, so no member is woken for "
                "it any more. Read its notes, and then edit, reassign or delete it."
            )
            lead = self.core.entities.get(Team, ticket.team).lead
            self.core.service(Subagents).notify(lead, text)

    def _on_disband(self, event: TeamDisbanded) -> None:
        self._offers.pop(event.id, None)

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
        offers = self._offers.setdefault(team.id, _Offers())
        idle = self._idle(team, offers)
        for _ in range(min(tickets, len(board.ready))):
            if board.listeners:
                wake, lineage = next(iter(board.listeners.items()))
                wake()
            elif member := next(idle, None):
                lineage = member.lineage
                text = f"A ticket is ready in {team.key}. Claim the next with the ticket tool."
                self.core.service(Subagents).notify(lineage, text)
            else:
                break
            offers.made[lineage] = board.readied
            offers.unanswered.add(lineage)

    def _idle(self, team: Team, offers: _Offers) -> Iterator[MemberJoined]:
        """Those that have not turned the ready tickets down. The lead's own come first."""
        board = self._teams.boards[team.id]
        busy = {LEAD, *(ticket.holder for ticket in board.claimed.values())}
        resting = [
            (member, agent)
            for member in team.members.values()
            if member.name not in busy and offers.made.get(member.lineage) != board.readied
            if (agent := self._resting(member)) and not news.gather(self.core, agent).wakes
        ]
        for member, _ in sorted(resting, key=lambda each: each[1].commission is None):
            if any(_is_for(board.live[id], member.name) for id in board.ready):
                yield member

    def _resting(self, member: MemberJoined) -> Conversation | None:
        agent = self._conversations.find(member.lineage)
        if agent and agent.stopped and agent.stopped.how == "finished":
            return agent if self.core.service(Subagents).can_wake(agent) else None
        return None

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
        listeners = len(board.listeners)
        self._wake_for_old_mail(team)
        self._offer(team, len(board.ready) - self._coming(team))
        if self.core.seq != seq or len(board.listeners) != listeners:
            self._review_soon(team)
        elif team.deadlock:
            if deadlock.has_passed(self.core, team):
                self.core.emit(DeadlockNoticed(team.id, None))
        elif report := deadlock.find(self.core, team):
            self.core.emit(DeadlockNoticed(team.id, report))
            text = f"Everyone in {team.key} is waiting, and nothing can wake them:\n{report}"
            self.core.service(Subagents).notify(team.lead, text)

    def _wake_for_old_mail(self, team: Team) -> None:
        """A notice that came while no process had the lead's model could start no job."""
        for member in team.members.values():
            unread = self.core.service(Mailboxes).queued(member.lineage)
            sent = next((each for each in unread if each.lane != "quiet"), None)
            if sent and (agent := self._resting(member)) and agent.commission:
                self.core.service(Subagents).assign(member.lineage, sent.text, asked=False)

    def _coming(self, team: Team) -> int:
        """How many were woken for a ticket, and are still on their way to claim one."""
        woken = self._offers.get(team.id, _Offers()).unanswered
        agents = (self._conversations.peek(m.lineage) for m in team.members.values())
        return sum(each.key in woken and deadlock.is_at_work(self.core, each) for each in agents)


def _is_for(ticket: Ticket, member: str) -> bool:
    """Without this, members that cannot do a ticket would be woken to give it back for ever."""
    gave_up = _given_up_by(ticket)
    return member not in gave_up and len(gave_up) < MOST_RELEASES


def _given_up_by(ticket: Ticket) -> list[str | None]:
    since = takewhile(lambda e: e.what not in ("edited", "reopened"), reversed(ticket.history))
    return [entry.by for entry in since if entry.what == "released"]
