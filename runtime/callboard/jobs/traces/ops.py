"""Attempts that no process saw from start to end, kept for a client that can export spans.

The owner may be a daemon with no tracer, and a command may end under a later owner. So its span is
made afterwards, from what the journal has.
"""

from collections import deque

import trio
from attrs import frozen

from callboard.jobs.events import JobEnded
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.operations import Name, Seq, operation
from callboard.sessions.events import RunEnded
from callboard.sessions.service import Sessions

MOST_KEPT = 10_000


@frozen
class PastAttempt:
    job: str
    attempt: int
    session: str
    run: str | None
    trace: str
    name: str
    queue: str | None
    status: str
    exit_code: int | None
    error_type: str | None
    started_at: float
    ended_at: float


def span_name(function: str | None) -> str:
    """Not a command's text, nor a label: those hold arguments."""
    return f"function {function.rpartition(':')[2]}" if function else "command"


class PastAttempts(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.kept = deque[PastAttempt](maxlen=MOST_KEPT)
        self.seq = 0
        """Of the last event that gave a client something to take."""
        self.waiting = trio.lowlevel.ParkingLot()
        core.service(Jobs).on_traced_end = self._keep
        core.subscribe(RunEnded, lambda _: self._announce())

    def _keep(self, job: Job, ending: JobEnded) -> None:
        has_own_span = job.is_hosted and ending.status != "lost"
        if job.started_at is None or has_own_span:
            return
        assert job.terms.trace
        attempt = PastAttempt(
            job=job.id,
            attempt=job.attempt,
            session=job.spec.lineage,
            run=job.run,
            trace=job.terms.trace,
            name=f"workflow {job.spec.workflow}" if job.custody else span_name(job.spec.function),
            queue=job.spec.remote.queue if job.spec.remote else None,
            status=ending.status,
            exit_code=ending.exit_code,
            error_type=ending.error.type if ending.error else None,
            started_at=job.started_at,
            ended_at=max(job.started_at, ending.exited_at or self.core.now),
        )
        self.kept.append(attempt)
        self.core.soon(lambda _: self._announce(), None)

    def _announce(self) -> None:
        if self.kept:
            self.seq = self.core.seq
            self.waiting.unpark_all()


@operation("trace.wait", repeatable=True, has_text=False)
async def wait_for_attempts(core: Core, *, after: Seq = 0) -> int:
    """Wait until `trace.take` may have more. Pass the reply as the next `after`."""
    past = core.service(PastAttempts)
    while past.seq in (0, after):
        await past.waiting.park()
    return past.seq


@operation("trace.take", repeatable=True, has_text=False)
def take_attempts(core: Core, *, run: Name | None = None) -> list[PastAttempt]:
    """Ended attempts that have no span yet. Each is given once, and the last 10,000 are kept.

    Args:
        run: The caller's. Those of another run are left to it, for as long as it is open.
    """
    kept, is_open, taken = core.service(PastAttempts).kept, core.service(Sessions).is_open, []
    for _ in range(len(kept)):
        attempt = kept.popleft()
        if attempt.run == run or not is_open(attempt.run):
            taken.append(attempt)
        else:
            kept.append(attempt)
    return taken
