"""`by` is a member's name, or None for a person."""

from attrs import frozen

from callboard.kernel.events import Event

WORKTREES = ".worktrees"
INTEGRATION = "integration"
CHECK_TIMEOUT_S = 3600.0


@frozen
class Worktree:
    repository: str
    path: str
    branch: str
    original: str | None = None
    """Only in the reply to a dismissal: the store that made it, if this one is a copy of that."""
    merges_into: str | None = None
    """Likewise: the team's integration branch, if it has one."""


@frozen
class Integration:
    """Where a team's finished tickets are merged."""

    repository: str
    branch: str
    folder: str = ""
    """Where members work and checks run, from the top of a worktree."""
    origin: str | None = None
    """Where the store was, so that a copy of it leaves the repository alone."""

    def worktree_of(self, member: str) -> Worktree:
        branch = self.branch.removesuffix(INTEGRATION) + member
        return Worktree(self.repository, f"{self.repository}/{WORKTREES}/{branch}", branch)

    def folder_of(self, member: str) -> str:
        return f"{self.worktree_of(member).path}/{self.folder}".removesuffix("/")


@frozen
class Acceptance:
    """What a team does with each finished ticket before it counts as done."""

    check: str | None = None
    timeout_s: float = CHECK_TIMEOUT_S
    integration: Integration | None = None


@frozen
class TeamCreated(Event):
    tag = "team.created"
    name: str
    lead: str
    limit: int
    acceptance: Acceptance = Acceptance()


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
    check: str | None = None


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
class TicketSubmitted(Event):
    """It stays claimed, and is completed with `result` if `job`, its check or merge, succeeds."""

    tag = "ticket.submitted"
    job: str
    result: str = ""
    by: str | None = None


@frozen
class TicketOrphaned(Event):
    """Its holder has gone since submitting it. The work may still pass; if not, it reopens."""

    tag = "ticket.orphaned"
    why: str


@frozen
class TicketReturned(Event):
    """The job of its submission did not succeed. `report` ends with the tail of its output."""

    tag = "ticket.returned"
    report: str


@frozen
class TicketCompleted(Event):
    tag = "ticket.completed"
    result: str = ""
    by: str | None = None


@frozen
class TicketDeleted(Event):
    tag = "ticket.deleted"
    by: str | None = None
