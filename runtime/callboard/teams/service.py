"""Who sits where, and the leases on tickets. It also tells mail whom a member can reach.

An MCP client goes, with its subagents, when the last server of its session does. A ticket that was
assigned to a script is tied to its process only once the script claims it, and an idle started
member keeps a ticket that it has only been assigned.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from callboard.agents.background.service import Backgrounds
from callboard.agents.conversations.events import Paused, Stopped, Tracked
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.mail.events import MailSent
from callboard.agents.mail.service import Mailboxes
from callboard.agents.subagents.ops import Subagents
from callboard.jobs.events import JobEnded
from callboard.kernel.core import Core
from callboard.kernel.errors import NotFoundError
from callboard.kernel.events import Event
from callboard.kernel.feature import Service
from callboard.kernel.secrets import brief
from callboard.kernel.text import count, some_of
from callboard.sessions.events import LineageCancelled, RunEnded
from callboard.sessions.state import is_within
from callboard.teams.board import Board
from callboard.teams.events import (
    DeadlockNoticed,
    MemberJoined,
    MemberLeft,
    MemberWoken,
    TicketCompleted,
    TicketCreated,
    TicketOrphaned,
    TicketReopened,
    WakesForgiven,
)
from callboard.teams.state import LEAD, Team, Ticket, TicketEvent

E = TypeVar("E", bound=Event)
WAKE_LIMIT = 20
"""How often one member can wake another while neither works and no person writes to them.

The count starts again when either completes a ticket, calls `job_start` or gets a person's message.
A restart keeps it.
"""


class Teams(Service):
    card_in_brief = True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.live = {team.name: team for team in core.entities.live(Team)}
        tickets = core.entities.live(Ticket)
        self.boards = {
            team.id: Board(team.acceptance, (each for each in tickets if each.team == team.id))
            for team in self.live.values()
        }
        self.seats = {m.lineage: m for team in self.live.values() for m in team.members.values()}
        self.on_change: Callable[[Team, int], None] = lambda team, readied: None
        self._reactions: list[tuple[type[Any], Callable[[Any], object]]] = []
        core.service(Conversations).teammates = self
        self.subscribe(RunEnded, lambda e: self._lapse_with(e.id, f"its process has {e.how}"))
        self.subscribe(JobEnded, lambda e: self._lapse_with(e.id, f"its job has ended, {e.status}"))
        self.subscribe(LineageCancelled, self._on_cancel)
        self.subscribe(Stopped, self._on_stop)
        self.subscribe(Paused, self._on_pause)
        self.subscribe(MailSent, self._on_mail)
        self.subscribe(Tracked, self._on_work)

    def subscribe(self, cls: type[E], reaction: Callable[[E], object]) -> None:
        """React only while there is a team, so that a store with none pays nothing for each job."""
        self._reactions.append((cls, reaction))
        if self.live:
            self.core.subscribe(cls, reaction)

    # Finding

    def get(self, name: str) -> Team:
        if name in self.live:
            return self.live[name]
        known = ", ".join(list(self.live)[:50]) or "none"
        raise NotFoundError(f"There is no team {name!r}. The teams are: {known}.")

    def of(self, seat: MemberJoined) -> Team:
        return self.core.entities.get(Team, seat.id)

    def team_of(self, ticket: Ticket) -> Team:
        return self.core.entities.get(Team, ticket.team)

    def seated(self, name: str | None, lineage: str | None) -> tuple[Team, str | None]:
        """The team that is meant, and the name there of whoever asks: None for a person."""
        if lineage is None:
            return self.get(name or ""), None
        seat, meant = self.seats.get(lineage), self.get(name) if name else None
        if seat is None or (meant and meant.id != seat.id):
            where = f"not in the team {name}" if name else "in no team"
            raise NotFoundError(f"{lineage} is {where}. Create or join one first.")
        return self.of(seat), seat.name

    def member(self, team: Team, name: str) -> MemberJoined:
        if name in team.members:
            return team.members[name]
        known = ", ".join(list(team.members)[:100])
        raise NotFoundError(f"{team.name} has no member {name!r}. Its members are: {known}.")

    # Changing

    def add(self, team: Team) -> None:
        for cls, reaction in () if self.live else self._reactions:
            self.core.subscribe(cls, reaction)
        self.live[team.name], self.boards[team.id] = team, Board(team.acceptance)

    def remove(self, team: Team) -> None:
        del self.live[team.name], self.boards[team.id]
        for cls, reaction in () if self.live else self._reactions:
            self.core.unsubscribe(cls, reaction)

    def seat(self, joined: MemberJoined) -> None:
        self.seats[joined.lineage] = joined
        self._moved(self.core.emit(joined))

    def unseat(self, team: Team, name: str) -> None:
        self._lapse_all(team.members[name], "it has left the team")
        del self.seats[lineage := team.members[name].lineage]
        self._moved(self.core.emit(MemberLeft(team.id, name)))
        self.core.service(Backgrounds).review(lineage)

    def change(self, team: Team, event: TicketCreated | TicketEvent) -> Ticket:
        board = self.boards[team.id]
        readied = board.readied
        ticket: Ticket = self.core.emit(event)
        board.index(ticket)
        if isinstance(event, TicketCompleted) and event.by in team.members:
            self._forgive(team.members[event.by].lineage)
        self._moved(team, board.readied - readied)
        return ticket

    def _moved(self, team: Team, readied: int = 0) -> None:
        if team.deadlock:
            self.core.emit(DeadlockNoticed(team.id, None))
        self.on_change(team, readied)

    # Leases

    def note_gone(self, lineage: str, why: str) -> None:
        """Nobody will go on as this member, if it is one. The lead hears, tickets or none."""
        if seat := self.seats.get(lineage):
            self._tell_lead(self.of(seat), seat.name, why, self._take_back(self._held(seat), why))

    def lose(self, tickets: list[Ticket], why: str) -> None:
        """These have one holder, whose going is news only if it leaves some of them undone."""
        team, holder = self.team_of(tickets[0]), tickets[0].holder
        if lost := self._take_back(tickets, why):
            self._tell_lead(team, holder, why, lost)

    def _held(self, seat: MemberJoined) -> list[Ticket]:
        return self.boards[seat.id].held_by(seat.name)

    def _take_back(self, tickets: list[Ticket], why: str) -> list[str]:
        """Returns those that reopen. What has been submitted may still pass."""
        for ticket in tickets:
            if ticket.submission and not ticket.orphaned:
                self.change(self.team_of(ticket), TicketOrphaned(ticket.id, why))
        lost = [ticket for ticket in tickets if not ticket.submission]
        for ticket in lost:
            self._lapse(ticket, why)
        return [ticket.id for ticket in lost]

    def _tell_lead(self, team: Team, member: str | None, why: str, lost: list[str]) -> None:
        text = f"{member} has gone ({brief(why, 500)})."
        if lost:
            text += f" {some_of(lost, 10)} {'are' if lost[1:] else 'is'} back on the board."
        if member != LEAD:
            self.core.service(Subagents).notify(team.lead, text)

    def _lapse(self, ticket: Ticket, why: str) -> None:
        lapsed = TicketReopened(ticket.id, why, ticket.holder, lapsed=True)
        self.change(self.team_of(ticket), lapsed)

    def _lapse_all(self, seat: MemberJoined, why: str) -> None:
        for ticket in self._held(seat):
            self._lapse(ticket, why)

    def _lapse_with(self, id: str, why: str) -> None:
        for board in self.boards.values():
            ending = board.ending_with(id)
            for holder in dict.fromkeys(ticket.holder for ticket in ending):
                self.lose([ticket for ticket in ending if ticket.holder == holder], why)

    def _on_cancel(self, event: LineageCancelled) -> None:
        for lineage, seat in self.seats.items():
            if is_within(lineage, event.name):
                self._lapse_all(seat, "its session was cancelled")

    def _on_stop(self, event: Stopped) -> None:
        """A member that has only gone idle keeps its tickets, if a message can wake it again."""
        conversation = self.core.entities.get(Conversation, event.id)
        closed = conversation.commission and not conversation.commission.continuable
        if (seat := self.seats.get(conversation.lineage)) is None:
            return
        why = f"its agent has stopped: {event.reason or event.how}"
        if event.how == "failed":
            self.note_gone(seat.lineage, why)
        elif event.how == "interrupted":  # Someone chose that, so it is no news.
            self._take_back(self._held(seat), why)
        elif closed and (held := self._held(seat)):
            self.lose(held, why)

    def _on_pause(self, event: Paused) -> None:
        """One with a ticket to lose is first given a moment, by the team's actor."""
        seat = self.seats.get(self.core.entities.get(Conversation, event.id).lineage)
        if seat and event.until is None and all(each.orphaned for each in self._held(seat)):
            self.note_gone(seat.lineage, f"it needs a person: {event.reason}")

    # As the circle of a conversation

    def peers(self, lineage: str) -> dict[str, str]:
        seat = self.seats.get(lineage)
        return {m.name: m.lineage for m in self.of(seat).members.values()} if seat else {}

    def may_wake(self, sender: str, to: str) -> bool:
        senders = self.of(self.seats[to]).wakes.get(to) if to in self.seats else None
        return not senders or senders[sender] < WAKE_LIMIT

    def _on_mail(self, sent: MailSent) -> None:
        if seat := self.seats.get(sent.to):
            if sent.sender is None:
                self._forgive(sent.to)
            elif sent.sender in self.seats and sent.lane != "quiet":
                unread = self.core.service(Mailboxes).queued(sent.to)
                waking = sum(m.sender == sent.sender and m.lane != "quiet" for m in unread)
                if waking == 1:  # Messages that are read together make one wake.
                    self.core.emit(MemberWoken(seat.id, sent.to, sent.sender))
            else:
                return
            self._moved(self.of(seat))

    def _on_work(self, event: Tracked) -> None:
        if not event.subagents and any(id.startswith("job-") for id in event.ids):
            self._forgive(self.core.entities.get(Conversation, event.id).lineage)

    def _forgive(self, lineage: str) -> None:
        for team in self.live.values():
            if lineage in team.wakes or any(lineage in senders for senders in team.wakes.values()):
                self.core.emit(WakesForgiven(team.id, lineage))

    def card(self, lineage: str) -> list[str]:
        if (seat := self.seats.get(lineage)) is None:
            return []
        team, board = self.of(seat), self.boards[seat.id]
        others = brief(", ".join(name for name in team.members if name != seat.name), 400)
        left = f"{count(len(board.live), 'ticket')} {'is' if len(board.live) == 1 else 'are'} left"
        lines = [
            f"Team {team.name}: you are {seat.name}, with {others or 'nobody yet'}. "
            f"{left}: {len(board.ready):,} ready, {len(board.claimed):,} claimed."
        ]
        for ticket in board.held_by(seat.name)[:10]:
            lines.append(f"- You hold {ticket.id}: {ticket.work.subject}")
            if ticket.submission:
                lines.append(
                    f"  You have submitted it. It is done if {ticket.submission.job} succeeds."
                )
        return ["\n".join(lines)]
