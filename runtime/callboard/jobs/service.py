"""Takes each live job from its queue to its end: dependencies, back-off, slots and cancels.

A queued job is only a record with a claim. Running it is the business of an `Executor`.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from typing import TYPE_CHECKING, Protocol
from weakref import WeakValueDictionary

from attrs import evolve

from callboard.jobs.dependencies import Dependencies
from callboard.jobs.dormant import Dormant
from callboard.jobs.events import JobCancelRequested, JobEnded
from callboard.jobs.pools.state import Pool
from callboard.jobs.slots import BEFORE_ALL, Claim, Gate, Slots, turn_of
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import NotFoundError
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.scopes import move_on_after_real
from callboard.kernel.slices import Sliced, at_once
from callboard.sessions.events import LineageCancelled, RunEnded
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.waits.service import Waits
from callboard.waits.state import Wait

if TYPE_CHECKING:
    from callboard.queues.service import Remotes
    from callboard.workflows.service import Workflows

CANCEL_PATIENCE_S = 15.0


class Executor(Protocol):
    def capacity(self, job: Job) -> Gate:
        """The last gate that `job` must pass."""

    def start(self, job: Job) -> None:
        """Emit JobStarted, and launch the attempt once that is saved."""

    def stop(self, job: Job) -> None:
        """Make a running attempt end. Its end is reported like any other."""

    def settled(self, job: Job) -> None:
        """`job` is no longer live."""


class Jobs(Service):
    commands: Executor
    functions: Executor
    agents: Executor
    workflows: "Workflows"
    until_agents_stop: Callable[[list[str]], Awaitable[None]]

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.live = {job.id: job for job in core.entities.live(Job)}
        self.cancelling = {job.id for job in self.live.values() if job.cancelling}
        self.slots = Slots(self._grant, lambda fill: core.soon(lambda _: fill(), None))
        self.pools = {
            pool.name: _pool_gate(pool.name, pool.size) for pool in core.entities.live(Pool)
        }
        self.queue_link: Remotes | None = None
        """Set by the feature that sends jobs to queues, when it joins."""
        self.claims: dict[str, Claim] = {}
        self._limits: WeakValueDictionary[str, Gate] = WeakValueDictionary()
        self._backoffs: dict[str, Callable[[], None]] = {}
        self._blocked: dict[str, dict[str, Job]] = {}
        self._blocked_by: dict[str, str] = {}
        self._awaited: dict[str, tuple[int, str]] = {}  # A whole fan-out may share one long wait.
        self._held: set[str] = set()
        """Those that would be in line for a slot, but for `_hindrance`."""
        self._successors: dict[str, Job] = {}
        self._halting: set[str] = set()
        """Groups whose jobs are to be cancelled later in this step, and so must not start."""
        self.on_traced_end: Callable[[Job, JobEnded], None] = lambda job, ending: None
        """Called before the end is applied, for a job that has a trace context."""
        self.dependencies = Dependencies(core)
        self.dormant = Dormant(core, self._release)
        self._sessions = core.service(Sessions)
        self._sessions.after_cancel.append(self._sweep_lineage)
        self._sessions.after_run.append(self._await_run)
        core.subscribe(LineageCancelled, lambda event: self._cancel_lineage(event.name))
        core.subscribe(RunEnded, self._on_run_ended)

    def recover(self) -> None:
        self.dormant.recover(self.live.values())
        self.admit(self.live.values())

    def protect(self, sweep: Sweep) -> None:
        self.dependencies.clear()  # They may name what is about to go.

    def is_busy(self) -> bool:
        """A subagent or a workflow is not: it runs in a program's process, or not at all."""
        return any(
            job.is_under_way or job.id not in self.dormant
            for job in self.live.values()
            if not (job.spec.agent or job.custody)
        )

    def has_work_to_start(self) -> bool:
        return any(
            job.spec.remote or job.status == "queued" or job.retries_used < job.terms.retries
            for job in self.live.values()
            if job.outlives_its_run and job.id not in self.dormant
        )

    @property
    def remotes(self) -> "Remotes":
        if self.queue_link is None:
            self.core.loadout.load_until(lambda: self.queue_link is not None)
        assert self.queue_link
        return self.queue_link

    def executor(self, job: Job) -> Executor:
        if job.spec.remote:
            return self.remotes
        if job.spec.function:
            return self.functions
        if job.custody:
            return self.workflows
        return self.commands if job.spec.command else self.agents

    def pool(self, name: str) -> Gate:
        if gate := self.pools.get(name):
            return gate
        raise NotFoundError(
            f"There is no pool named {name!r}. Create it with `await rt.pool({name!r}, size)` or "
            f"`callboard pool`. This store has: {', '.join(sorted(self.pools)) or 'none'}."
        )

    def size_pool(self, name: str, size: int) -> None:
        self.slots.resize(self.pools.setdefault(name, _pool_gate(name, size)), size)

    # Queueing

    def admit(self, jobs: Iterable[Job]) -> None:
        """Queue new jobs, or queue again those whose terms have changed."""
        at_once(self.admit_in_slices(jobs))

    def admit_in_slices(self, jobs: Iterable[Job]) -> Sliced[None]:
        ordered = sorted(jobs, key=turn_of)
        for job in ordered:
            if job.id in self.live:
                self.withdraw(job)
            elif job.revision:
                self.dependencies.forget(job.id)
            self.live[job.id] = job
            if job.custody.run if job.custody else job.is_under_way:
                self.slots.force(self._claim(job))
            yield
        for job in ordered:
            if job.status == "queued" and not job.sent:
                self._queue(job)
            yield

    def waiting_for(self, job: Job) -> tuple[str | None, int | None]:
        """Why a queued job has not started, and its place in that line, from 1."""
        if job.sent:
            return self.remotes.waiting_for(job), None
        if (claim := self.claims.get(job.id)) and (gate := claim.stopped_at):
            what = f"the rate of {gate.name}" if _only_paces(gate) else gate.name
            return what, gate.line.index(claim.turn) + 1
        if job.id in self._held:
            return self._hindrance(job), None
        if job.id in self._backoffs:
            return "its next attempt", None
        if after := self._blocked_by.get(job.id):
            wait = self.core.entities.get(Wait, after)
            if self._awaited.get(after, (None,))[0] != wait.seq:
                pending = wait.pending
                text = ", ".join(pending[:5]) + (", ..." if pending[5:] else "")
                self._awaited[after] = (wait.seq, text)
            return self._awaited[after][1], None
        return None, None

    def rate_delay_s(self, job: Job) -> float | None:
        """How long a job that waits for its pool's rate has yet to wait, as the line stands."""
        if (claim := self.claims.get(job.id)) and (gate := claim.stopped_at) and _only_paces(gate):
            assert gate.pace
            return gate.pace.delay_s(gate.line.index(claim.turn) + 1)
        return None

    def _queue(self, job: Job) -> None:
        if job.retry_at is not None and job.retry_at > self.core.now:
            delay_s, rested = job.retry_at - self.core.now, partial(self._rested, job)
            self._backoffs[job.id] = self.core.alarms.set(delay_s, rested, awaited_by=job.id)
        elif after := job.terms.after:
            self.guard(after)[job.id] = job
            self._blocked_by[job.id] = after
        else:
            self.line_up(job)

    def line_up(self, job: Job) -> None:
        """Have its executor start it, once it has its slots."""
        if self._hindrance(job) is None:
            self.slots.enter(self._claim(job))
            return
        self._held.add(job.id)
        if job.spec.replaces in self.live:
            self._successors[job.spec.replaces] = job

    def _hindrance(self, job: Job) -> str | None:
        if job.id in self.dormant:
            return "its run to be resumed"
        if job.terms.workflow and job.is_hosted and not self._sessions.is_open(job.run):
            return f"a process to take up {job.terms.workflow}, which started it"
        return f"{job.spec.replaces} to end" if job.spec.replaces in self.live else None

    def _release(self, job: Job) -> None:
        if job.id in self._held:
            self._held.remove(job.id)
            self.line_up(self.live[job.id])

    def guard(self, after: str) -> dict[str, Job]:
        """The jobs held back by the wait `after`, which is cancelled when there are none."""
        if after not in self._blocked:
            self._blocked[after] = {}
            self.core.watch(after, self._on_dependencies)
            self.core.soon(self._on_dependencies, after)
        return self._blocked[after]

    def _rested(self, job: Job) -> None:
        self.line_up(job)
        self._backoffs.pop(job.id, None)  # Last, so that a cancel can call off a second ring.

    def _on_dependencies(self, id: str) -> Sliced[None]:
        wait = self.core.entities.get(Wait, id)
        if id not in self._blocked or (wait.status == "waiting" and self._blocked[id]):
            return
        self.core.unwatch(id, self._on_dependencies)
        self._awaited.pop(id, None)
        jobs, waits = self._blocked.pop(id).values(), self.core.service(Waits)
        for job in jobs:
            del self._blocked_by[job.id]
        waits.cancel(wait)  # If it still waits, its last job has gone.
        waits.resume(wait)
        if wait.ok:
            for job in jobs:
                self.line_up(job)
                yield
            return
        reason, cut_off = "the wait for its dependencies was cancelled", False
        if bad := next((end for end in wait.settled.values() if not end.ok), None):
            culprit = self.core.entities.find(Job, bad.source or bad.leaf)
            name, status = (culprit.id, culprit.status) if culprit else (bad.leaf, bad.status)
            reason = f"its dependency {name} {_PAST.get(status, status)}"
            cut_off = bool(culprit and culprit.ending and culprit.ending.cut_off)
        for job in jobs:
            self.end(job, JobEnded(job.id, "cancelled", reason=reason, cut_off=cut_off))
            yield

    def _claim(self, job: Job) -> Claim:
        terms, turn = job.terms, turn_of(job)
        gates: tuple[Gate, ...] = (self.executor(job).capacity(job),)
        if terms.pool is not None:
            gates = (self.pools[terms.pool], *gates)
            if gates[0].pace and job.status == "running":  # The rate must not hold it up.
                turn += BEFORE_ALL
        if terms.limit is not None and terms.group:
            gate = self._limits.get(terms.group)
            if gate is None:
                gate = self._limits[terms.group] = Gate(f"a slot in {terms.group}", terms.limit)
            self.slots.resize(gate, terms.limit)
            gates = (gate, *gates)
        claim = self.claims[job.id] = Claim(job.id, turn, gates)
        return claim

    def _grant(self, claim: Claim) -> None:
        job = self.live[claim.job]
        if not (self.core.store.read_only or job.terms.group in self._halting):
            self.executor(job).start(job)

    def withdraw(self, job: Job) -> None:
        """Take it out of every line, and free its slots."""
        self._held.discard(job.id)
        if claim := self.claims.pop(job.id, None):
            self.slots.leave(claim)
        elif call_off := self._backoffs.pop(job.id, None):
            call_off()
        elif after := self._blocked_by.pop(job.id, None):
            del self._blocked[after][job.id]
            self.core.soon(self._on_dependencies, after)

    # Ending

    def end(self, job: Job, ending: JobEnded) -> None:
        """Record the end of an attempt, or of a queued job, and free its slots."""
        if (backoff_s := job.backoff_s(ending)) is not None:
            ending = evolve(ending, retry_at=self.core.now + backoff_s)
        if job.is_hosted and ending.status != "succeeded" and not self._sessions.is_open(job.run):
            ending = evolve(ending, with_its_run=True)
        if job.terms.trace:
            self.on_traced_end(job, ending)
        self.withdraw(job)
        self.core.emit(ending)
        if backoff_s is None:
            del self.live[job.id]
            self.cancelling.discard(job.id)
            self.dormant.forget(job)
            self.executor(job).settled(job)
            self.halt_if_failed(job)
            if successor := self._successors.pop(job.id, None):
                self.core.soon(self._release, successor)
        else:
            self._queue(job)

    def halt_if_failed(self, job: Job) -> None:
        """A client would hear of the failure too late: this step gives its slot to the next job."""
        failed = job.ending and job.status not in ("succeeded", "cancelled")
        group = job.terms.group
        if failed and job.terms.halt and group and group not in self._halting:
            self._halting.add(group)
            self.core.soon(self._halt, job)

    def _halt(self, failed: Job) -> Sliced[None]:
        group, reason = failed.terms.group, f"{failed.id} {_PAST.get(failed.status, failed.status)}"
        assert group
        try:
            for job in [job for job in self.live.values() if job.terms.group == group]:
                if job.status == "queued" or failed.terms.halt == "now":
                    self.cancel(job, reason)
                yield
        finally:
            self._halting.remove(group)

    def put_back(self, job: Job, ending: JobEnded) -> None:
        """Queue a workflow's function again, for the next process that holds the workflow."""
        self.withdraw(job)
        if job.status == "running":
            self.core.emit(evolve(ending, retry_at=self.core.now))
        self._queue(job)

    def cancel(self, job: Job, reason: str) -> None:
        has_children = job.custody and job.custody.children  # A workflow between two attempts.
        if job.status == "queued" and not (job.sent or has_children):
            self.end(job, JobEnded(job.id, "cancelled", reason=reason))
        elif not (job.ending or job.cancelling):
            self.core.emit(JobCancelRequested(job.id, reason))
            self.cancelling.add(job.id)
            self.executor(job).stop(job)

    async def until_settled(self, ids: Collection[str]) -> None:
        """Return at a moment when none is live: one may be retried while we wait for another."""
        self.dormant.wake(ids)
        await self._until_none_live(ids)

    async def _until_none_live(self, ids: Collection[str]) -> None:
        while not self.live.keys().isdisjoint(ids):
            for id in ids:
                while id in self.live:
                    await self.core.changed(id)

    async def until_cancelled(self, ids: Collection[str]) -> None:
        """With all that they started as workflows, to any depth.

        A function can shield itself from a cancel, so this gives up in the end.
        """
        if self.cancelling:
            roots = set(ids)
            with move_on_after_real(CANCEL_PATIENCE_S):
                while ids:
                    for id in ids:
                        while id in self.cancelling:
                            await self.core.changed(id)
                    ids = [id for id in self.cancelling if self._descends(self.live[id], roots)]

    def _descends(self, job: Job | None, roots: set[str]) -> bool:
        """The workflows between may have ended already."""
        while job and (parent := job.terms.workflow):
            if parent in roots:
                return True
            job = self.core.entities.find(Job, parent)
        return False

    def _cancel_lineage(self, name: str) -> Sliced[list[str]]:
        owned = [job for job in self.live.values() if is_within(job.spec.lineage, name)]
        for job in owned:
            self.cancel(job, f"session {name!r} was cancelled")
            yield
        return [job.id for job in owned]

    async def _sweep_lineage(self, name: str) -> None:
        """Cancel again until nothing is left: a function may start a job as it is cancelled."""
        with move_on_after_real(CANCEL_PATIENCE_S):
            while True:
                with self.core.step():
                    owned = at_once(self._cancel_lineage(name))
                if not owned:
                    return
                await self._until_none_live(owned)

    def _on_run_ended(self, event: RunEnded) -> Sliced[None]:
        if event.how == "crashed":
            return
        for job in list(self.live.values()):
            yield
            attached = (job.run,) if job.is_hosted else job.attached
            if job.terms.detached or event.id not in attached:
                continue
            if event.keys_as == "crashed" and job.reused and job.outlives_its_run:
                continue  # A refused run hands back what it had taken over.
            if not any(map(self._sessions.is_open, attached)):
                left = "finished" if event.how == "finished" else "was interrupted"
                self.cancel(job, f"the run that it was attached to {left}")

    async def _await_run(self, run: str) -> None:
        live = (self.live[id] for id in self.cancelling)
        await self.until_cancelled([job.id for job in live if run in job.attached])


class ResumeAll(Service):
    """For an owner that is there to get every job done, those of crashed runs too."""

    def recover(self) -> None:
        self.core.service(Jobs).dormant.wake_all()


_PAST = {"timed_out": "timed out", "cancelled": "was cancelled", "lost": "was lost"}


def _only_paces(gate: Gate) -> bool:
    return gate.pace is not None and gate.taken < gate.limit


def _pool_gate(name: str, size: int) -> Gate:
    return Gate(f"pool {name}", size)
