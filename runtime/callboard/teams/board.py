"""An index of a team's live tickets, so that a claim costs the same on any size of board."""

from collections.abc import Callable, Iterable

from sortedcontainers import SortedSet

from callboard.kernel.ids import number_of
from callboard.teams.events import Acceptance
from callboard.teams.state import Ticket


class Board:
    def __init__(self, acceptance: Acceptance, tickets: Iterable[Ticket] = ()) -> None:
        self.acceptance = acceptance
        self.live = {ticket.id: ticket for ticket in tickets}
        self.ready: SortedSet[str] = SortedSet(key=number_of)
        self.claimed: dict[str, Ticket] = {}
        self._assignees: dict[str, str] = {}
        self._assigned: dict[str, SortedSet[str]] = {}
        self._lessors: dict[str, tuple[str, ...]] = {}
        self._leased: dict[str, dict[str, Ticket]] = {}
        self.readied = 0
        """How many times a ticket has become ready."""
        self.unoffered = 0
        """How many of those the team's actor has yet to wake a member for."""
        self.offered: dict[str, int] = {}
        """For a lineage that was woken and has claimed nothing since: `readied` at that time."""
        self.unanswered: set[str] = set()
        """Those of them that have not stopped either."""
        self.listeners: dict[Callable[[], None], str] = {}
        """Those who wait for a ready ticket, longest first, each with its lineage."""
        self.seekers: list[str] = []
        """Those of the listeners that are blocked in `next_ticket`, with no wait."""
        self.onlookers: dict[Callable[[], None], None] = {}
        """Those who wait for the board to be finished."""
        self._needs: dict[str, tuple[str, ...]] = {}
        self._unmet: dict[str, set[str]] = {}
        self._dependents: dict[str, set[str]] = {}
        for ticket in list(self.live.values()):
            self.index(ticket)

    def index(self, ticket: Ticket) -> None:
        """Call this after each change. A dependency is met once it is no longer live."""
        id, needs = ticket.id, ticket.work.blocked_by if ticket.is_live else ()
        if ticket.is_live:
            self.live[id] = ticket
        else:
            self.live.pop(id, None)
        if needs != self._needs.get(id, ()):
            self._link(id, needs)
        if ticket.status == "claimed":
            self.claimed[id] = ticket
        else:
            self.claimed.pop(id, None)
        self._assign(id, ticket.assignee)
        self._lease(ticket)
        self._sort(id)
        for dependent in self._dependents.get(id, ()):
            if ticket.is_live:
                self._unmet[dependent].add(id)
            else:
                self._unmet[dependent].discard(id)
            self._sort(dependent)

    def next_for(self, member: str | None) -> str | None:
        """The oldest ticket that was given to this member, or else the oldest that is ready."""
        return next(iter(self._assigned.get(member or "") or self.ready), None)

    def checks_of(self, ticket: Ticket) -> list[str]:
        """Its own, and then the team's."""
        return list(dict.fromkeys(filter(None, (ticket.work.check, self.acceptance.check))))

    def wake_all(self) -> None:
        """No ticket is left, so nobody has anything to wait for."""
        for wake in (*self.listeners, *self.onlookers):
            wake()

    def note_offer(self, lineage: str) -> None:
        self.offered[lineage] = self.readied
        self.unanswered.add(lineage)

    def unmet(self, id: str) -> list[str]:
        return sorted(self._unmet.get(id, ()), key=number_of)

    def dependents(self, id: str) -> list[str]:
        """The live tickets that depend on this one."""
        return sorted(self._dependents.get(id, ()), key=number_of)

    def held_by(self, member: str) -> list[Ticket]:
        return [ticket for ticket in self.claimed.values() if ticket.holder == member]

    def ending_with(self, id: str) -> list[Ticket]:
        """The tickets whose claims last only as long as this run or job."""
        return list(self._leased.get(id, {}).values())

    def _lease(self, ticket: Ticket) -> None:
        for lessor in self._lessors.pop(ticket.id, ()):
            del self._leased[lessor][ticket.id]
            if not self._leased[lessor]:
                del self._leased[lessor]
        if ticket.claim and ticket.status == "claimed":
            self._lessors[ticket.id] = tuple(filter(None, (ticket.claim.run, ticket.claim.job)))
            for lessor in self._lessors[ticket.id]:
                self._leased.setdefault(lessor, {})[ticket.id] = ticket

    def _assign(self, id: str, member: str | None) -> None:
        if earlier := self._assignees.pop(id, None):
            self._assigned[earlier].remove(id)
            if not self._assigned[earlier]:
                del self._assigned[earlier]
        if member:
            self._assignees[id] = member
            self._assigned.setdefault(member, SortedSet(key=number_of)).add(id)

    def _link(self, id: str, needs: tuple[str, ...]) -> None:
        for need in self._needs.pop(id, ()):
            self._dependents[need].remove(id)
            if not self._dependents[need]:
                del self._dependents[need]
        self._unmet.pop(id, None)
        if needs:
            self._needs[id], self._unmet[id] = needs, {n for n in needs if n in self.live}
            for need in needs:
                self._dependents.setdefault(need, set()).add(id)

    def _sort(self, id: str) -> None:
        if id not in self.live or self.live[id].status != "open" or self._unmet.get(id):
            self.ready.discard(id)
        elif id not in self.ready:
            self.ready.add(id)
            self.readied += 1
