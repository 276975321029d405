"""What the page asks for again and again, kept until something could have changed them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from callboard.jobs.events import JobRetried
from callboard.jobs.groups.state import Group
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.feature import Service
from callboard.kernel.ids import kind_of
from callboard.waits.state import Wait

E = TypeVar("E", bound=Entity)

_REMEMBERED = 1000
COUNTED_LEAVES = 500
"""Past this many leaves, a settled wait from `skim` may lack some of their endings."""


def skim(core: Core, kind: type[E], ids: Sequence[str]) -> list[E]:
    """As `scan`, for things to be shown as one line, however many members or leaves they have."""
    found: dict[str, Entity | None] = {}
    for id in ids:
        if kind_of(id) == Wait.kind:
            found[id] = core.entities.abridged(id, 2 * COUNTED_LEAVES)
        elif kind_of(id) == Group.kind:
            found[id] = core.entities.find(Group, id)
    rest = core.entities.scan(kind, [id for id in ids if id not in found])
    found |= {each.id: each for each in rest}
    return [each for id in ids if isinstance(each := found.get(id), kind)]


class Tallies(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._groups: dict[str, tuple[int | None, int, Counter[str]]] = {}
        self._sessions: tuple[int, dict[str, Counter[str]]] = (-1, {})
        core.subscribe(JobRetried, lambda _: self._groups.clear())

    def of(self, group: Group) -> Counter[str]:
        """A settled group's counts hold until it is edited or a job is retried; others, one seq."""
        seq, revision, counts = self._groups.get(group.id, (-1, -1, Counter[str]()))
        if seq not in (None, self.core.seq) or revision != group.revision:
            if len(self._groups) >= _REMEMBERED:
                self._groups.clear()
            counts = self.core.entities.count(Job, group.members)
            live = counts["queued"] or counts["running"]
            self._groups[group.id] = (self.core.seq if live else None, group.revision, counts)
        return counts

    def live_by_session(self) -> dict[str, Counter[str]]:
        if self._sessions[0] != self.core.seq:
            live = self.core.service(Jobs).live.values()
            found = defaultdict[str, Counter[str]](Counter)
            for (name, status), count in Counter((j.spec.lineage, j.status) for j in live).items():
                found[name][status] = count
            self._sessions = (self.core.seq, found)
        return self._sessions[1]
