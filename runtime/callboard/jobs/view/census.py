"""All of a store's jobs by status, at a cost that does not grow with its history.

The index has no order by status, so a count reads every row. But a settled job changes status only
by a retry, and goes only by a pruning. Until either, the jobs before the oldest live one are read
once. Every answer is as of the last commit.
"""

from collections import Counter

from attrs import Factory, define

from callboard.jobs.events import JobRetried
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.events import Pruning
from callboard.kernel.feature import Service
from callboard.kernel.ids import kind_of, number_of

BAD = ("failed", "timed_out", "lost")


@define
class _Past:
    prunings: int = -1
    upto: int = 0
    """Every job up to this number has settled."""
    counts: Counter[str] = Factory(Counter)
    bad: list[str] = Factory(list)


class Census(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._past = _Past()
        self._retried_seq = core.seq  # We may be loaded while a retry is still unsaved.
        core.subscribe(JobRetried, self._forget)

    def counts(self) -> Counter[str]:
        past = self._caught_up()
        return past.counts + self._count(past.upto, self.core.journal.last_number(Job.kind))

    def bad(self, changed_after: int) -> list[str]:
        """Those that failed, timed out or were lost, the newest first."""
        past, select = self._caught_up(), self.core.journal.select
        old = past.bad
        if old and changed_after:
            old = select(Job.kind, among=old, changed_after=changed_after)
        return select(Job.kind, exactly=BAD, after=past.upto, changed_after=changed_after) + old

    def changed(self, after: int) -> list[tuple[str, int]]:
        """Counts, by their present status, of those with an event after a seq."""
        journal = self.core.journal
        # An event is slower to read than a row of the index.
        if 10 * (self.core.saved_seq - after) > journal.last_number(Job.kind):
            return journal.changed(Job.kind, after)
        ids = (id for id in journal.touched_after(after) if kind_of(id) == Job.kind)
        return journal.statuses(Job.kind, list(map(number_of, ids)))

    def _forget(self, _: JobRetried) -> None:
        self._past, self._retried_seq = _Past(), self.core.seq

    def _count(self, after: int, upto: int) -> Counter[str]:
        return Counter(dict(self.core.journal.statuses(Job.kind, range(after + 1, upto + 1))))

    def _caught_up(self) -> _Past:
        core, journal = self.core, self.core.journal
        if self._past.prunings != (prunings := journal.last_number(Pruning.kind)):
            self._past = _Past(prunings)
        past, upto = self._past, journal.last_number(Job.kind)
        if core.saved_seq < self._retried_seq:  # The index still shows that job as settled.
            return past
        if core.service(Jobs).live or core.saved_seq < core.seq:
            live = ("queued", "running")
            for id in journal.select(Job.kind, exactly=live, after=past.upto, oldest=True, limit=1):
                upto = min(upto, number_of(id) - 1)
        if upto > past.upto:
            past.counts += (counts := self._count(past.upto, upto))
            if any(counts[status] for status in BAD):
                past.bad[:0] = journal.select(
                    Job.kind, exactly=BAD, after=past.upto, before=upto + 1
                )
            past.upto = upto
        return past
