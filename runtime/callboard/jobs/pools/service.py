"""Keeps each pool's starts within its rate, in every window of its length.

1. A job that passes the pool's gate may yet wait for a thread or a worker. So it is promised a
   start, and the promise counts against the rate until the job starts or leaves.
2. A start is saved in the transaction of its `JobStarted`, and counts until the window has passed.
3. A pool has one alarm, and only while its rate holds a job back.

Starts from before the pool had a rate do not count. Nor does a job that a key finds finished, or a
workflow that wakes. A command whose owner was killed between its saved start and its launch is not
counted again, nor is a job that a queue's worker hands back unstarted.
"""

from collections import deque
from collections.abc import Callable, Iterator

from callboard.jobs.events import JobStarted
from callboard.jobs.pools.events import StartCounted
from callboard.jobs.pools.state import CountedStart, Pool
from callboard.jobs.service import Jobs
from callboard.jobs.slots import Claim
from callboard.kernel.core import Core
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.slices import Sliced

_PAST_THE_EDGE_S = 0.001
_READ_AT_A_TIME = 500


class Rate:
    """The pace of one pool's gate."""

    def __init__(self, core: Core, pool: str, most: int, per_s: float) -> None:
        self.most, self.per_s = most, per_s
        self.starts = deque[float]()
        """The times of those that may still count, oldest first."""
        self._core, self._jobs, self._pool = core, core.service(Jobs), pool
        self._gate = self._jobs.pools[pool]
        self._promised: dict[Claim, int] = {}  # With the attempts that its job had made by then.
        self._call_off: Callable[[], None] | None = None

    def admit(self, claim: Claim) -> bool:
        if self._jobs.live[claim.job].status == "running":  # A workflow that goes on is no start.
            return True
        self._forget_old(self._core.now)
        if len(self.starts) + len(self._promised) >= self.most:
            self._set_alarm()
            return False
        self.force(claim)
        return True

    def force(self, claim: Claim) -> None:
        if (job := self._jobs.live[claim.job]).status == "queued":
            self._promised[claim] = job.attempt

    def leave(self, claim: Claim) -> None:
        self.count_if_started(claim)  # It may end in the step that starts it.
        self._promised.pop(claim, None)

    def count_if_started(self, claim: Claim) -> None:
        if claim in self._promised and self._jobs.live[claim.job].attempt > self._promised[claim]:
            del self._promised[claim]
            self.starts.append(self._core.now)
            self._core.emit(StartCounted(self._core.entities.new_id(CountedStart), self._pool))
            if self._gate.line:
                self._set_alarm()

    def delay_s(self, place: int) -> float:
        now = self._core.clock()
        # Its turn comes one window after the start that is `most` before its own.
        behind = len(self.starts) + len(self._promised) + place - 1 - self.most
        windows = 0
        if behind >= len(self.starts) + len(self._promised):
            windows = (place - 1) // self.most
            behind -= windows * self.most
        delay_s = 0.0
        if behind >= len(self.starts):
            delay_s = self.per_s
        elif behind >= 0:
            delay_s = max(0.0, min(self.starts[behind], now) + self.per_s - now)
        return delay_s + windows * self.per_s

    def stop_alarm(self) -> None:
        if self._call_off:
            self._call_off()
        self._call_off = None

    def _forget_old(self, now: float) -> None:
        if self.starts and self.starts[-1] > now:  # The clock has been set back.
            self.starts = deque(min(at, now) for at in self.starts)
        while self.starts and self.starts[0] + self.per_s < now:
            self.starts.popleft()

    def _set_alarm(self) -> None:
        if self.starts and not self._call_off:
            delay_s = max(0.0, self.starts[0] + self.per_s - self._core.now) + _PAST_THE_EDGE_S
            self._call_off = self._core.alarms.set(delay_s, self._ring)

    def _ring(self) -> None:
        self._call_off = None
        self._jobs.slots.look_again(self._gate)


class Rates(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._jobs = core.service(Jobs)
        self._rates: dict[str, Rate] = {}
        # Not in `recover`, since by then the queued jobs have been let through.
        for pool in core.entities.live(Pool):
            if pool.rate:
                self._add(pool.name, pool.rate, pool.per_s)
        for start in self._recent_starts():
            if rate := self._rates.get(start.pool):
                rate.starts.appendleft(start.at)

    def follow(self, pool: Pool) -> None:
        """Put a change of its rate into effect. The starts that still count go on counting."""
        gate = self._jobs.pools[pool.name]
        if rate := self._rates.get(pool.name):
            rate.stop_alarm()
        if rate and pool.rate:
            rate.most, rate.per_s = pool.rate, pool.per_s
        elif pool.rate:
            rate = self._add(pool.name, pool.rate, pool.per_s)
            for claim in self._jobs.claims.values():
                if gate in claim.gates[: claim.held]:
                    rate.force(claim)
        elif rate:
            gate.pace = None
            del self._rates[pool.name]
            if not self._rates:
                self.core.unsubscribe(JobStarted, self._on_started)
        self._jobs.slots.look_again(gate)

    def protect(self, sweep: Sweep) -> Sliced[None]:
        for start in self._recent_starts():
            sweep.doomed.discard(start.id)
            yield

    def _add(self, pool: str, most: int, per_s: float) -> Rate:
        if not self._rates:  # A store with no rate pays nothing for each start.
            self.core.subscribe(JobStarted, self._on_started)
        self._jobs.pools[pool].pace = self._rates[pool] = rate = Rate(self.core, pool, most, per_s)
        return rate

    def _on_started(self, event: JobStarted) -> None:
        claim = self._jobs.claims.get(event.id)
        if claim and (rate := self._rates.get(self._jobs.live[event.id].terms.pool or "")):
            rate.count_if_started(claim)

    def _recent_starts(self) -> Iterator[CountedStart]:
        """The saved ones within the longest window, newest first."""
        if not self._rates:
            return
        since = self.core.now - max(rate.per_s for rate in self._rates.values())
        for ids in self.core.journal.pages(CountedStart.kind, _READ_AT_A_TIME):
            for start in self.core.entities.scan(CountedStart, ids):
                if start.at < since:
                    return
                yield start
