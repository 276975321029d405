"""The owner's side of function jobs: slots for each run, and the orders it has yet to fetch."""

import itertools
import os
import sys
from collections import defaultdict
from functools import partial

import trio
from attrs import Factory, define, frozen

from callboard.jobs.events import JobEnded, JobStarted
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import CANCEL_PATIENCE_S, Jobs
from callboard.jobs.slots import Claim, Gate
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.sessions.events import RunEnded
from callboard.sessions.service import Sessions

MAX_TASKS = 10_000
MAX_THREADS = 256
MAX_PROCESSES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
_LOOK_AGAIN_S = 0.25

Attempt = tuple[str, int]
"""A job, and the number of one of its attempts."""


@frozen
class Orders:
    start: list[Attempt] = Factory(list)
    """One that has been started before is to be ignored."""
    stop: list[Attempt] = Factory(list)
    release: list[str] = Factory(list)
    """These have settled without success, and will get no further attempt by themselves."""
    output_folder: str = ""
    receipt: str = ""


@define
class RunSlots:
    """The slots of a run that has functions, and the orders that wait for it."""

    tasks: Gate = Factory(lambda: Gate("a task slot", MAX_TASKS))
    threads: Gate = Factory(lambda: Gate("a thread", MAX_THREADS))
    processes: Gate = Factory(lambda: Gate("a process", MAX_PROCESSES))
    orders: Orders = Factory(Orders)
    ordered: trio.lowlevel.ParkingLot = Factory(trio.lowlevel.ParkingLot)
    receipt: str | None = None
    lingering: dict[Attempt, Claim] = Factory(dict)
    """Attempts that have ended on paper, and whose threads still hold their slots."""


class Functions(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._runs = defaultdict[str | None, RunSlots](RunSlots)
        self._receipts = map(f"{os.urandom(8).hex()}.{{}}".format, itertools.count())
        self._jobs = core.service(Jobs)
        self._jobs.functions = self
        core.subscribe(RunEnded, self._on_run_ended)
        core.service(Sessions).after_run.append(self._after_run)
        core.service(Sessions).when_gone.append(self._miss)

    def recover(self) -> None:
        for run in {job.run for job in self._jobs.live.values() if job.is_hosted}:
            if not self.core.service(Sessions).is_open(run):
                self._miss(run)

    def of_run(self, run: str | None) -> RunSlots:
        return self._runs[run]

    # As an executor

    def capacity(self, job: Job) -> Gate:
        slots = self._runs[job.run]
        if job.spec.process:
            return slots.processes
        return slots.threads if job.spec.threaded else slots.tasks

    def start(self, job: Job) -> None:
        if self.core.entities.is_live(job.run or ""):
            self.core.emit(JobStarted(job.id, job.attempt + 1))
            self._orders(job).start.append((job.id, job.attempt))

    def stop(self, job: Job) -> None:
        self._orders(job).stop.append((job.id, job.attempt))

    def settled(self, job: Job) -> None:
        if job.status != "succeeded":
            self._orders(job).release.append(job.id)

    def _orders(self, job: Job) -> Orders:
        slots = self._runs[job.run]
        if slots.ordered:
            slots.ordered.unpark_all()
        return slots.orders

    # For the run

    async def next_orders(self, run: str, receipt: str, doubted: list[str]) -> Orders:
        """A receipt that is not our last one means that orders were lost: give them all again."""
        slots = self.of_run(run)
        slots.orders.release.extend(doubted)
        if receipt != slots.receipt:
            running = [job for job in self._hosted(run) if job.status == "running"]
            slots.orders.start[:] = [(job.id, job.attempt) for job in running]
            slots.orders.stop[:] = [(job.id, job.attempt) for job in running if job.cancelling]
        while not (slots.orders.start or slots.orders.stop or slots.orders.release):
            await slots.ordered.park()
        orders, slots.orders, slots.receipt = slots.orders, Orders(), next(self._receipts)
        folder = str(self.core.service(Outputs).folder)
        live = self._jobs.live  # A job may have been retried since it settled.
        release = [id for id in orders.release if id not in live or live[id].run != run]
        return Orders(orders.start, orders.stop, release, folder, slots.receipt)

    def _miss(self, run: str | None, waited_s: float = 0) -> None:
        """An ended run has no connection. If it was the owner that went, the run will be back."""
        expected = self._hosted(run) and self.core.service(Sessions).may_report(run)
        if expected and waited_s < CANCEL_PATIENCE_S:
            self.core.alarms.set(_LOOK_AGAIN_S, partial(self._miss, run, waited_s + _LOOK_AGAIN_S))
        else:
            self.abandon(run)

    def abandon(self, run: str | None) -> None:
        """The run's process has gone, and its functions with it."""
        for job in self._hosted(run):
            self._cut_off(job)
        for claim in self._runs.pop(run, RunSlots()).lingering.values():
            self._jobs.slots.leave(claim)

    def _cut_off(self, job: Job) -> None:
        ending = JobEnded(job.id, "lost", reason=_CUT_OFF[job.status], cut_off=True)
        if job.status == "running":
            ending = self.core.service(Outputs).measured(job, ending)
        if job.terms.workflow in self._jobs.live and not job.cancelling:
            self._jobs.put_back(job, ending)
        else:
            self._jobs.end(job, ending)

    def _hosted(self, run: str | None) -> list[Job]:
        return [job for job in self._jobs.live.values() if job.is_hosted and job.run == run]

    def _on_run_ended(self, event: RunEnded) -> None:
        if event.how == "crashed":
            self.abandon(event.id)
            return
        for job in self._hosted(event.id):
            if job.terms.workflow:  # Another process may take its workflow up in this very step.
                self._cut_off(job)

    async def _after_run(self, run: str) -> None:
        with self.core.step():
            self.abandon(run)


_CUT_OFF = {
    "running": "the process that was running it ended first",
    "queued": "the process that had it ended before it could start",
}
