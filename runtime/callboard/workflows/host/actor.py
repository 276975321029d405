"""The actor that has this block's workflows, and takes and stops them as the owner orders.

Like the runner of functions, it speaks to the owner only through operations, and repeats them until
they succeed. So its workflows go on undisturbed when the owner is replaced.
"""

import inspect
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from contextvars import copy_context
from functools import cached_property, partial
from importlib import import_module
from typing import Any, Never, TypeVar, TypeVarTuple

import outcome
import trio

from callboard.client.client import Client, TrioClient
from callboard.client.hosts.future import Future
from callboard.jobs.events import Failure
from callboard.jobs.functions.actor import HostCancelled
from callboard.jobs.functions.calls import is_async
from callboard.jobs.functions.service import MAX_THREADS
from callboard.jobs.functions.threads import Mailslot, Threads
from callboard.jobs.handles.tracing import export_spans
from callboard.kernel import api_keys, tracing
from callboard.kernel.actor import Actor
from callboard.kernel.errors import BugError, CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.forked import Parent
from callboard.kernel.operations import Request
from callboard.kernel.scopes import clock_is_virtual, move_on_after_real
from callboard.workflows.definition import Workflow, step_here
from callboard.workflows.exchange import HoldEnd, WorkflowOrders, take_workflows
from callboard.workflows.host.job import GRACE_S, WorkflowJob
from callboard.workflows.host.lookout import Lookout
from callboard.workflows.host.loops import Loop, TrioLoop
from callboard.workflows.host.reporter import Reporter

T = TypeVar("T")
Args = TypeVarTuple("Args")

MAX_HELD = 2000
"""Of each name. For a plain `def` it is `MAX_THREADS`."""
_TRY_AGAIN_S = 0.5
_LEAVE_WITHIN_S = GRACE_S + 10


class WorkflowHost(Actor[Never]):
    kind = "workflows"

    def __init__(self, client: TrioClient, run: str, workflows: dict[str, Workflow[Any]]) -> None:
        super().__init__(client.supervisor, client.supervisor.root, run)
        self.client, self._workflows = client, workflows
        self._mailslot = Mailslot()
        self.trio_loop, self.threads_loop = TrioLoop(), Loop()
        self.loop: Loop = self.trio_loop
        """The program's own, where an `async def` runs."""
        self.clock: Callable[[], float] = time.time
        self.reporter = Reporter(self.supervisor, self, self.insist)
        self.lookout = Lookout(self)
        self._step_threads = Threads(self.start_soon, MAX_THREADS)
        self._jobs: dict[str, WorkflowJob] = {}
        self._last_end: Future[bool] | None = None
        self._after = 0
        self._following = trio.CancelScope()
        self._is_leaving = False
        self._emptied = trio.lowlevel.ParkingLot()

    @cached_property
    def workflow_threads(self) -> Threads:
        """Apart from those of steps, which they may wait for."""
        import_module("callboard.client.hosts._generated")  # The handles that block.
        return Threads(self.start_soon)

    # Its life

    async def run(self) -> None:
        self.reporter.wake()
        self.lookout.wake()
        if self.client.on_host and self.loop is self.trio_loop:
            await self._join_asyncio()
        while True:
            room = {} if self._is_leaving else self._room()
            with trio.CancelScope() as self._following:
                request = take_workflows(run=self.name, room=room, after=self._after)
                self._obey(await self.insist(request))

    def _room(self) -> dict[str, int]:
        return {
            name: MAX_HELD if it.is_async else MAX_THREADS for name, it in self._workflows.items()
        }

    async def _join_asyncio(self) -> None:
        from callboard.workflows.host.asyncio_loop import AsyncioLoop

        joined = Future[Loop]()

        async def stand_sentinel() -> None:
            joined.set(loop := AsyncioLoop())
            await loop.wait(Future())

        async def until_it_ends() -> None:
            with suppress(HostCancelled):
                await self.on_host(stand_sentinel)
            self._take_no_more()

        self.start_soon(until_it_ends)
        await self.trio_loop.wait(joined)
        self.loop = joined.result()

    def _obey(self, orders: WorkflowOrders) -> None:
        self._after = orders.seq
        if clock_is_virtual():
            clock, epoch = trio.lowlevel.current_clock(), orders.now - trio.current_time()
            self.clock = lambda: epoch + clock.current_time()
        export_spans(self.client)  # The tracer may have been set since the block began.
        for assignment in orders.take:
            if earlier := self._jobs.get(assignment.job):
                earlier.cancel()  # Its hold is void, and it has yet to hear of that.
            if self._is_leaving:
                self._last_end = self.reporter.add(
                    HoldEnd(assignment.job, assignment.hold, "paused")
                )
                continue
            job = WorkflowJob(self, assignment, self._workflows[assignment.workflow])
            self._jobs[job.name] = job
            job.begin()
        for id, hold in orders.stop:
            if (stopped := self._jobs.get(id)) and stopped.hold == hold:
                stopped.cancel()
        for id in orders.mail:
            if id in self._jobs:
                self._jobs[id].check_mail()

    def finish(self, job: WorkflowJob, end: HoldEnd, *, has_functions: bool) -> None:
        if self._jobs.get(job.name) is job:
            del self._jobs[job.name]
        # The end of the run gives up a paused one together with its functions.
        if not (self._is_leaving and has_functions and end.how in ("paused", "cut_off")):
            self._last_end = saved = self.reporter.add(end)
            saved.when_done(partial(self._check_saved, end, saved))
        if not self._jobs:
            self._emptied.unpark_all()

    def _check_saved(self, end: HoldEnd, saved: Future[bool]) -> None:
        try:
            saved.result()
        except CallboardError as refusal:
            if end.how != "halted":
                error = Failure(type(refusal).__name__, f"Its end could not be saved. {refusal}")
                self.reporter.add(HoldEnd(end.job, end.hold, "halted", error=error))

    def _take_no_more(self) -> None:
        self._is_leaving = True
        self._following.cancel()

    async def pause(self) -> None:
        """Give up every workflow. What is left when the time is up goes with the run."""
        self._take_no_more()
        with move_on_after_real(_LEAVE_WITHIN_S, shield=True):
            async with trio.open_nursery() as nursery:
                for job in list(self._jobs.values()):
                    nursery.start_soon(job.pause)
            while self._jobs:
                await self._emptied.park()
            if self._last_end:
                await self.trio_loop.wait(self._last_end)

    def gave_up(self, error: Exception) -> None:
        self.client.fail(error)  # Its workflows would be waited on for ever.

    def retired(self) -> None:
        self._step_threads.close()
        if "workflow_threads" in vars(self):
            self.workflow_threads.close()

    async def insist(self, request: Request[T]) -> T:
        while True:
            try:
                return await self.client.call(request)
            except (InvalidInputError, NotFoundError, BugError):
                raise  # It would be refused for ever.
            except CallboardError:
                await trio.sleep(_TRY_AGAIN_S)

    async def on_host(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work` on the program's own loop."""
        result: T = await (self.client.on_host(work) if self.client.on_host else work())
        return result

    # For its workflows, from any thread

    def soon(self, function: Callable[[*Args], object], *args: *Args) -> None:
        """Call `function` on Trio's thread."""
        self._mailslot.post(function, *args)

    def submit(self, work: Callable[[], Awaitable[T]], done: Future[T]) -> Callable[[], None]:
        """Do `work` as a task on Trio. Returns a function that cancels it."""
        scope, trace = trio.CancelScope(), tracing.current()

        async def answer() -> None:
            tracing.go_on_in(trace)
            with scope:
                try:
                    done.set(await work())
                except (Exception, HostCancelled) as error:
                    done.set(error=error)

        self.soon(self.context.copy().run, self.start_soon, answer)
        return partial(self.soon, scope.cancel)

    def in_thread(self, work: Callable[[], T], done: Future[T]) -> None:
        def answer(_: None) -> None:
            if (step := step_here.get()) and step.cancelled:
                return  # That was while it waited for a thread.
            result = outcome.capture(work)
            if isinstance(result, outcome.Error):
                done.set(error=result.error)
            else:
                done.set(result.unwrap())

        self._step_threads.submit(copy_context(), answer, None, None)

    def prepare_call(
        self, function: Callable[[], Any], timeout_s: float | None
    ) -> Callable[[], Awaitable[list[Any]]]:
        """For `submit`: a step of a plain `def`. It gives its result, or none if it times out."""
        context = copy_context()

        async def call() -> list[Any]:
            for variable, value in context.items():
                variable.set(value)
            with trio.move_on_after(math.inf if timeout_s is None else timeout_s):
                if is_async(function):
                    return [await self.on_host(function)]
                self.in_thread(function, done := Future[Any]())
                await self.trio_loop.wait(done)
                result = done.result()
                return [
                    await self.on_host(lambda: result) if inspect.iscoroutine(result) else result
                ]
            return []

        return call


def _by_name(workflows: Iterable[Workflow[Any]]) -> dict[str, Workflow[Any]]:
    """Refuses what `workflows=` cannot mean."""
    if not isinstance(workflows, Iterable) or isinstance(workflows, str):
        raise InvalidInputError("`workflows` is a list, as in workflows=[order].")
    named: dict[str, Workflow[Any]] = {}
    for each in workflows:
        if not isinstance(each, Workflow):
            raise InvalidInputError(
                f"{each!r:.100} is not a workflow. Mark it @callboard.workflow."
            )
        if named.setdefault(each.name, each) is not each:
            raise InvalidInputError(
                f"Two workflows are named {each.name!r}. Give one a name of its own, with "
                "@callboard.workflow(name=...)."
            )
    return named


@asynccontextmanager
async def open_host(client: Client, workflows: Iterable[Workflow[Any]]) -> AsyncIterator[None]:
    """Run these workflows while the block lasts, and pause them as it ends."""
    host = await client.on_trio(_start, _by_name(workflows))
    try:
        with Parent():
            yield
    finally:
        await host.pause()


async def _start(client: TrioClient, workflows: dict[str, Workflow[Any]]) -> WorkflowHost:
    api_keys.known()  # So that the first result is checked for them.
    host = WorkflowHost(client, await client.open_run(), workflows)
    host.wake()
    return host
