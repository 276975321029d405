"""The actor of one workflow that this process holds: one task, under its session.

1. However the task ends, the hold's end is reported once, and after all of its steps.
2. The flow is closed before the code is cancelled, whoever asks for that.
"""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

import trio

from callboard.client.hosts.future import Future
from callboard.client.hosts.twins import drive, wrap
from callboard.jobs.events import Failure
from callboard.jobs.functions.actor import HostCancelled
from callboard.jobs.functions.attempt import failure_of
from callboard.kernel import tracing, values
from callboard.kernel.actor import Node
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.forked import Parent
from callboard.kernel.scopes import move_on_after_real
from callboard.sessions.actor import session_actor
from callboard.workflows.definition import Workflow, flow_here
from callboard.workflows.events import WorkflowCreated
from callboard.workflows.exchange import HoldEnd, LogPage, WorkflowAssignment, read_log
from callboard.workflows.handles.client import FlowClient
from callboard.workflows.handles.flow import Flow
from callboard.workflows.history import History
from callboard.workflows.host import blame
from callboard.workflows.host.execution import Execution, without_key
from callboard.workflows.host.inbox import Inbox
from callboard.workflows.host.timers import timers_here
from callboard.workflows.state import decode

if TYPE_CHECKING:
    from callboard.workflows.host.actor import WorkflowHost

GRACE_S = 5.0
"""How long running steps get to finish, when their workflow is paused or has failed."""
_THREAD_PATIENCE_S = 1.0


class WorkflowJob(Node):
    kind = "job"

    def __init__(
        self, host: "WorkflowHost", assignment: WorkflowAssignment, workflow: Workflow[Any]
    ):
        session = session_actor(host.supervisor.root, assignment.session)
        super().__init__(host.supervisor, session, assignment.job)
        self.hold = assignment.hold
        self._host, self._assignment, self._workflow = host, assignment, workflow
        self._execution: Execution | None = None
        self._inbox = Inbox()
        self._has_mail = self._is_reading = False
        self._end: HoldEnd | None = None

    def begin(self) -> None:
        self.wake()
        if self.scope is None:  # It was cancelled before it had a task.
            self.retired()

    def _ending(self, how: Any, **rest: Any) -> HoldEnd:
        return HoldEnd(self.name, self.hold, how, **rest)

    # Orders

    def cancel(self) -> None:
        self._close(self._ending("cut_off"))

    def _close(self, end: HoldEnd) -> None:
        self._end = self._end or end
        if self._execution:
            self._execution.close(end, unwind=False)
        super().cancel()

    async def pause(self) -> None:
        """Begin no further call, and give those that are running some time."""
        is_whole = True
        if execution := self._execution:
            is_whole = await self._let_steps_finish(execution)
        self._close(self._ending("paused" if is_whole else "cut_off"))

    async def _let_steps_finish(self, execution: Execution) -> bool:
        """Returns whether they all did."""
        execution.calls.is_pausing = True
        with move_on_after_real(GRACE_S):
            while True:
                with execution.lock:
                    execution.on_move = (moved := Future[None]()).set
                    if execution.end or not execution.calls.having("working"):
                        return True
                await self._host.trio_loop.wait(moved)
        return False

    def check_mail(self) -> None:
        self._has_mail = True
        if self._execution and not self._is_reading:
            self._is_reading = True
            self._host.start_soon(partial(self._read_mail, self._execution))

    async def _read_mail(self, execution: Execution) -> None:
        while self._has_mail and not execution.end:
            self._has_mail, news = False, History()
            page = await self._host.insist(read_log(job=self.name, after=self._inbox.heard))
            heard = await self._read(page, news)
            with execution.lock:
                execution.deliver(news.messages)
                self._inbox.heard = heard
        self._is_reading = False

    async def _read(self, page: LogPage, history: History) -> int:
        """Fold this page and those after it. Returns the seq that they go up to."""
        while True:
            for seq, body in zip(page.seqs, page.entries, strict=True):
                event, at = decode(body)
                history.apply(event, seq, at)  # type: ignore[arg-type]
            if not page.more:
                return page.upto
            page = await self._host.insist(read_log(job=self.name, after=page.upto))

    # Its life

    async def live(self) -> None:
        try:
            await self._replay()
        except Exception as bug:  # Given up like any other, it would be taken up again for ever.
            self._close(self._ending("halted", error=failure_of(bug)))
            raise
        finally:
            for each in list(self._execution.beside if self._execution else ()):
                each.cancel()
                with trio.CancelScope(shield=True):  # The next holder may need what it gives up.
                    await self._host.trio_loop.wait(each.ended)

    async def _replay(self) -> None:
        host, history, is_async = self._host, History(), self._workflow.is_async
        self._inbox.heard = await self._read(self._assignment.log, history)
        self._assignment.log.entries.clear()
        self._inbox.add(history.unread())
        loop, unwind = host.loop if is_async else host.threads_loop, super().cancel
        execution = self._execution = Execution(
            host, self._assignment, history, self._inbox, loop, partial(host.soon, unwind)
        )
        if self._has_mail:
            self.check_mail()
        if self.cancelled:
            return
        assert history.created
        run = partial(self._run, execution, history.created)
        try:
            if not is_async:
                error = await self._in_thread(run)
            elif on_host := host.client.on_host:
                # Closing the flow cancels the task. A second cancel would cut its clean-up.
                error = await on_host(run, shield=True)
            else:
                error = await run()
        except HostCancelled:
            return
        if isinstance(error, KeyboardInterrupt):  # It landed here by chance, and is the program's.
            host.client.fail(error)
        elif error and not execution.end:
            await self._let_steps_finish(execution)  # Those of branches that it has left behind.
            execution.close(blame.ending_for(execution, error), unwind=False)

    async def _in_thread(self, run: Callable[[], Any]) -> BaseException | None:
        host, done = self._host, Future[BaseException | None]()
        host.workflow_threads.submit(copy_context(), lambda _: drive(run()), None, done.set)
        try:
            await host.trio_loop.wait(done)
        except trio.Cancelled:
            with move_on_after_real(_THREAD_PATIENCE_S, shield=True):  # It may be inside a step.
                await host.trio_loop.wait(done)
            raise
        return done.result()

    @trio.lowlevel.disable_ki_protection
    async def _run(self, execution: Execution, created: WorkflowCreated) -> BaseException | None:
        """Where the code runs. Returns the error that ended it, if that is its own."""
        workflow, flow = self._workflow, Flow(FlowClient(execution))
        with execution.lock:
            if execution.end:
                return None
            execution.first_branch = execution.loop.branch()
        tracing.go_on_in(self._assignment.trace or tracing.new_trace(f"run {workflow.name}"))
        timers_here.set(execution.timers)
        flow_here.set(given := flow if workflow.is_async else wrap(flow))
        try:
            args, keywords = values.load(created.arguments), values.load(created.keywords)
            with Parent():
                result = workflow.function(given, *args, **keywords)
                result = await result if workflow.is_async else result
        except BaseException as error:
            return None if execution.end or execution.loop.is_ending else error
        execution.close(self._returned(execution, result), unwind=False)
        return None

    def _returned(self, execution: Execution, value: object) -> HoldEnd:
        if mismatch := blame.thwarted(execution):
            return mismatch
        try:
            result = without_key(values.dump(value))
        except InvalidInputError as error:
            return self._ending("failed", error=Failure("UnstorableResult", str(error)))
        except Exception as error:  # From a property or a serializer of the user's.
            return self._ending("failed", error=failure_of(error))
        return self._ending("succeeded", result=result)

    def retired(self) -> None:
        end = self._end or self._ending("cut_off")
        if execution := self._execution:
            execution.close(end, unwind=False)
            execution.cancel_strays()
            end = execution.end or end
            self._host.lookout.forget(execution)
            # Each leads back here, and a cycle lasts until the program's next full collection.
            self._execution = execution.first_branch = None
        self._host.finish(self, end, has_functions=bool(execution and execution.has_functions()))
