"""A crashed run's jobs, as a new owner finds them: none starts until someone asks for that run.

Opening a store, to prune it or to do other work, is no such request. Resuming the run is, and so
are waiting on one of its jobs and `callboard serve`.
"""

from collections.abc import Callable, Iterable

from callboard.jobs.slots import turn_of
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.sessions.service import Sessions
from callboard.waits.events import WaitCreated, WaitJoined
from callboard.waits.service import Waits
from callboard.waits.state import Wait


class Dormant:
    """`release` is told of each job that is dormant no more."""

    def __init__(self, core: Core, release: Callable[[Job], None]) -> None:
        self._core, self._release = core, release
        self._by_run: dict[str, list[Job]] = {}
        self._run_of: dict[str, str] = {}
        core.subscribe(WaitCreated, lambda event: self.wake([event.id]))
        core.subscribe(WaitJoined, lambda event: self.wake([event.id]))
        core.service(Waits).when_awaited.append(self._wake_awaited)

    def __contains__(self, id: str) -> bool:
        return id in self._run_of

    def recover(self, live: Iterable[Job]) -> None:
        is_open, wanted = self._core.service(Sessions).is_open, dict[str, None]()
        for job in sorted(live, key=turn_of):
            attended = job.terms.detached or job.is_held(is_open)
            if job.run and job.outlives_its_run and not attended:
                self._by_run.setdefault(job.run, []).append(job)
                self._run_of[job.id] = job.run
            elif job.terms.after and attended:
                wanted[job.terms.after] = None
        if self._run_of:
            waits = self._core.entities.live(Wait)
            heard = (w.id for w in waits if w.spec.digest and (w.run is None or is_open(w.run)))
            self.wake([*wanted, *heard])

    def forget(self, job: Job) -> None:
        """It has settled."""
        self._run_of.pop(job.id, None)

    def wake(self, ids: Iterable[str]) -> None:
        """Wake the runs that these jobs belong to, or that these waits depend on."""
        pending, seen = list(ids) if self._run_of else [], set[str]()
        while pending and self._run_of:
            if (id := pending.pop()) in self._run_of:
                self.wake_run(self._run_of[id])
            elif kind_of(id) == Wait.kind and id not in seen and self._core.entities.is_live(id):
                seen.add(id)
                pending += self._core.entities.get(Wait, id).names()

    def wake_run(self, run: str | None) -> None:
        with self._core.step():
            found = self._by_run.pop(run or "", [])
            jobs = [job for job in found if self._run_of.pop(job.id, None)]
            for job in jobs:
                self._release(job)
            if guards := {job.terms.after for job in jobs if job.terms.after}:
                self._core.soon(self.wake, guards)

    def wake_all(self) -> None:
        for run in list(self._by_run):
            self.wake_run(run)

    def _wake_awaited(self, lineage: str) -> None:
        if self._run_of and not self._core.failure:
            waits = self._core.service(Waits)
            self.wake(wait.id for wait in waits.waiting_in(lineage) if waits.is_awaited(wait))
