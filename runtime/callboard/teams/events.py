"""`by` is a member's name, or None for a person."""

from attrs import frozen

from callboard.kernel.events import Event


@frozen
class Worktree:
    repository: str
    path: str
    branch: str
    original: str | None = None
    """Only in the reply to a dismissal: the store that made it, if this one is a copy of that."""


@frozen
class TeamCreated(Event):
    tag = "team.created"
    name: str
    lead: str
    limit: int


@frozen
class MemberJoined(Event):
    tag = "team.member_joined"
    name: str
    lineage: str
    worktree: Worktree | None = None


@frozen
class MemberLeft(Event):
    tag = "team.member_left"
    name: str


@frozen
class MemberWoken(Event):
    """By another's mail. Both are lineages."""

    tag = "team.member_woken"
    lineage: str
    sender: str


@frozen
class WakesForgiven(Event):
    """The wakes that a lineage has given and got no longer count."""

    tag = "team.wakes_forgiven"
    lineage: str


@frozen
class TicketsAdded(Event):
    tag = "team.tickets_added"
    tickets: tuple[str, ...]


@frozen
class DeadlockNoticed(Event):
    """Who waits on what; or None, when the team has moved again."""

    tag = "team.deadlock_noticed"
    report: str | None


@frozen
class TeamDisbanded(Event):
    tag = "team.disbanded"


@frozen
class Work:
    subject: str
    description: str = ""
    blocked_by: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()


@frozen
class TicketCreated(Event):
    tag = "ticket.created"
    team: str
    lead: str
    work: Work
    by: str | None = None
    key: str | None = None


@frozen
class TicketEdited(Event):
    tag = "ticket.edited"
    work: Work
    by: str | None = None


@frozen
class TicketClaimed(Event):
    """A lease, which also ends with `run` or `job`."""

    tag = "ticket.claimed"
    holder: str
    by: str | None = None
    run: str | None = None
    job: str | None = None


@frozen
class TicketNoted(Event):
    tag = "ticket.noted"
    note: str
    by: str | None = None


@frozen
class TicketReopened(Event):
    """It was claimed or done. With `lapsed`, nobody chose this: its lease ran out."""

    tag = "ticket.reopened"
    note: str = ""
    by: str | None = None
    lapsed: bool = False


@frozen
class TicketCompleted(Event):
    tag = "ticket.completed"
    result: str = ""
    by: str | None = None


@frozen
class TicketDeleted(Event):
    tag = "ticket.deleted"
    by: str | None = None
