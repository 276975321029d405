from collections import Counter
from collections.abc import Iterable
from typing import Literal, Self, assert_never

from attrs import Factory, define, frozen

from callboard.kernel.events import Entity, Listing
from callboard.teams import events as e

LEAD = "lead"
DEFAULT_MEMBERS = 64
MAX_MEMBERS = 1000
MAX_TICKETS, MAX_DEPENDENCIES, MAX_SCOPES = 100_000, 1000, 100
SUBJECT_CHARS, TEXT_CHARS, NOTE_CHARS = 200, 16_384, 2000
HISTORY = 50

TeamEvent = (
    e.MemberJoined
    | e.MemberLeft
    | e.MemberWoken
    | e.WakesForgiven
    | e.TicketsAdded
    | e.DeadlockNoticed
    | e.TeamDisbanded
)
TicketEvent = (
    e.TicketEdited
    | e.TicketClaimed
    | e.TicketNoted
    | e.TicketReopened
    | e.TicketSubmitted
    | e.TicketOrphaned
    | e.TicketReturned
    | e.TicketCompleted
    | e.TicketDeleted
)


@define
class Team(Entity):
    kind = "team"
    events = (e.TeamCreated, *TeamEvent.__args__)

    name: str
    lead: str
    limit: int
    acceptance: e.Acceptance
    created_seq: int
    members: dict[str, e.MemberJoined] = Factory(dict)
    """By name. The lead is one of them."""
    tickets: list[str] = Factory(list)
    wakes: dict[str, Counter[str]] = Factory(dict)
    """For a member's lineage, how often each other has woken it."""
    deadlock: str | None = None
    disbanded: bool = False

    @classmethod
    def create(cls, event: e.TeamCreated, seq: int, at: float) -> Self:
        return cls(event.id, event.name, event.lead, event.limit, event.acceptance, seq)

    def apply(self, event: TeamEvent, seq: int, at: float) -> None:
        match event:
            case e.MemberJoined():
                self.members[event.name] = event
            case e.MemberLeft():
                self.wakes.pop(self.members.pop(event.name).lineage, None)
            case e.MemberWoken():
                self.wakes.setdefault(event.lineage, Counter())[event.sender] += 1
            case e.WakesForgiven():
                self.wakes.pop(event.lineage, None)
                for senders in self.wakes.values():
                    del senders[event.lineage]
                self.wakes = {to: senders for to, senders in self.wakes.items() if senders}
            case e.TicketsAdded():
                self.tickets += event.tickets
            case e.DeadlockNoticed():
                self.deadlock = event.report
            case e.TeamDisbanded():
                self.disbanded, self.deadlock = True, None
            case _:
                assert_never(event)

    def listing(self) -> Listing:
        status = "disbanded" if self.disbanded else "deadlocked" if self.deadlock else "active"
        return Listing(not self.disbanded, status, None, self.name)

    def names(self) -> Iterable[str]:
        return self.tickets


@frozen
class Entry:
    at: float
    by: str | None
    """A member's name, or None for a person."""
    what: Literal[
        "created",
        "edited",
        "claimed",
        "assigned",
        "noted",
        "released",
        "lapsed",
        "reopened",
        "submitted",
        "orphaned",
        "returned",
        "completed",
        "deleted",
    ]
    text: str = ""


@define
class Ticket(Entity):
    kind = "ticket"
    events = (e.TicketCreated, *TicketEvent.__args__)

    team: str
    lead: str
    key: str | None
    work: e.Work
    first: e.Work
    """The work as it was created, which is what its key stands for."""
    history: list[Entry]
    status: Literal["open", "claimed", "done", "deleted"] = "open"
    revision: int = 1
    claim: e.TicketClaimed | None = None
    """Of a ticket that is claimed, or that was when it was completed."""
    claimants: set[tuple[str | None, str | None]] = Factory(set)
    """The run and job of each claim so far."""
    leases: int = 0
    undone: int = 0
    """How many times it has stopped being done."""
    result: str | None = None
    submission: e.TicketSubmitted | None = None
    """While it is being checked or merged."""
    orphaned: str | None = None
    """Why its holder has gone meanwhile."""

    @classmethod
    def create(cls, event: e.TicketCreated, seq: int, at: float) -> Self:
        key = event.key and ticket_key(event.team, event.key)
        history = [Entry(at, event.by, "created")]
        return cls(event.id, event.team, event.lead, key, event.work, event.work, history)

    def apply(self, event: TicketEvent, seq: int, at: float) -> None:
        self.revision += 1
        if self.status == "done" and isinstance(event, e.TicketReopened | e.TicketDeleted):
            self.undone += 1
        if not isinstance(event, e.TicketNoted | e.TicketOrphaned):
            self.submission = self.orphaned = None
        match event:
            case e.TicketEdited():
                self.work, entry = event.work, Entry(at, event.by, "edited")
            case e.TicketClaimed():
                if event.holder != self.holder:  # Taking up an assignment continues its lease.
                    self.leases += 1
                self.status, self.claim = "claimed", event
                self.claimants.add((event.run, event.job))
                entry = Entry(at, event.by, "claimed")
                if event.by != event.holder:
                    entry = Entry(at, event.by, "assigned", event.holder)
            case e.TicketNoted():
                entry = Entry(at, event.by, "noted", event.note)
            case e.TicketReopened():
                if self.status == "done":
                    entry = Entry(at, event.by, "reopened", event.note)
                else:
                    entry = Entry(
                        at, event.by, "lapsed" if event.lapsed else "released", event.note
                    )
                self.status, self.claim, self.result = "open", None, None
            case e.TicketSubmitted():
                self.submission, entry = event, Entry(at, event.by, "submitted", event.job)
            case e.TicketOrphaned():
                self.orphaned, entry = event.why, Entry(at, self.holder, "orphaned", event.why)
            case e.TicketReturned():
                entry = Entry(at, self.holder, "returned", event.report)
            case e.TicketCompleted():
                self.status, self.result = "done", event.result
                entry = Entry(at, event.by, "completed")
            case e.TicketDeleted():
                self.status, self.claim, entry = "deleted", None, Entry(at, event.by, "deleted")
            case _:
                assert_never(event)
        self.history.append(entry)
        del self.history[:-HISTORY]

    @property
    def holder(self) -> str | None:
        return self.claim.holder if self.claim else None

    @property
    def assignee(self) -> str | None:
        """The member that it was given to, until that member claims it."""
        given = self.status == "claimed" and self.claim and self.claim.by != self.holder
        return self.holder if given else None

    @property
    def is_live(self) -> bool:
        return self.status in ("open", "claimed")

    def listing(self) -> Listing:
        return Listing(self.is_live, self.status, self.lead, self.key)


def ticket_key(team: str, key: str) -> str:
    return f"{team}:{key}"
