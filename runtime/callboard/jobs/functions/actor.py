"""The actor of one attempt of a function: one task and its cancel scope, under its session.

1. However its task ends, and even if it never gets one, the attempt's end is reported once.
2. Its scope is the only way to stop it. A time-out is that scope's deadline.
3. A thread cannot be stopped, so the attempt ends without it, and the next attempt waits for it.
"""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

import trio

from callboard.jobs.events import Failure
from callboard.jobs.functions.attempt import RunningJob, _current, ended, raised, returned
from callboard.jobs.functions.reports import AttemptEnd
from callboard.kernel.actor import Node
from callboard.kernel.forked import Parent
from callboard.kernel.text import figure
from callboard.sessions.actor import SessionActor

if TYPE_CHECKING:
    from opentelemetry.trace import Span

    from callboard.jobs.functions.runner import Runner

_THREAD_PATIENCE_S = 60.0

Work = Callable[[], Awaitable[Any]]
Rest = Coroutine[Any, Any, Any]
"""What a plain function returned for us to await, as `lambda: fetch(url)` does."""


class HostCancelled(BaseException):
    """The host cancelled a job's task itself, as asyncio does to all when it shuts down."""


class FunctionJob(Node):
    kind = "job"

    _end: AttemptEnd | None = None
    _span: "Span | None" = None
    _in_thread = False
    _waiting: trio.lowlevel.Task | None = None
    _from_thread: AttemptEnd | Rest | None = None

    def __init__(self, runner: "Runner", session: SessionActor, job: RunningJob) -> None:
        super().__init__(runner.supervisor, session, job.id)
        self._runner, self._job, self._function = runner, job, job._call[0]
        self.context = self._function.context

    def begin(self) -> None:
        self.wake()
        if self.scope is None:  # It was cancelled while it waited for its slice.
            self.cancel()
            self.retired()

    def cancel(self) -> None:
        self._job._stopped_by = self._job._stopped_by or "cancelled"
        super().cancel()

    async def live(self) -> None:
        _current.set(self._job)
        if self._function.trace:
            from callboard.jobs.traces.spans import begin_function

            self._span = begin_function(self._job, self._function)
        try:
            self._end = await self._run()
        except HostCancelled:
            self.cancel()
        except BaseException as error:  # Whatever a function raises ends only its own job.
            self._end = self._ending_for(error)

    def retired(self) -> None:
        job = self._job
        end = self._end or ended(job, job._stopped_by or "failed")
        self._close_rest()
        if self._in_thread:
            end.lingers, self._runner.lingering[job.id] = True, trio.Event()
        self._runner.finish(end)
        if self._span:
            from callboard.jobs.traces.spans import end_function

            end_function(self._span, end)

    async def _run(self) -> AttemptEnd | None:
        """None if it was stopped."""
        job, function, rest = self._job, self._function, None
        if job.id in self._runner.lingering and (refusal := await self._outwait_earlier_thread()):
            return refusal
        if job._stopped_by:
            return None
        if function.timeout_s is not None:
            assert self.scope
            self.scope.deadline = trio.current_time() + function.timeout_s
        if function.threaded:
            self._in_thread, self._waiting = True, trio.lowlevel.current_task()
            self._runner.threads.submit(copy_context(), _call_plain, job, self._on_thread_returned)
            await trio.lowlevel.wait_task_rescheduled(self._stop_waiting)
            result = self._from_thread
            if job._stopped_by:
                return None
            if isinstance(result, AttemptEnd):
                return result
            rest = result
        if self._runner.on_host and not function.on_trio:
            end: AttemptEnd = await self._runner.on_host(partial(_call, job, rest))
            return end
        return await _call(job, rest)

    def _ending_for(self, error: BaseException) -> AttemptEnd | None:
        """None if `error` only says that the attempt was stopped."""
        assert self.scope
        errors = BaseExceptionGroup("", [error])
        if errors.subgroup(KeyboardInterrupt):  # It landed here by chance, and is for the program.
            self._runner.raise_in_block(KeyboardInterrupt())
            self.cancel()
            return None
        if self.scope.cancel_called:
            _, others = errors.split(trio.Cancelled)
            if others is None:
                self._job._stopped_by = self._job._stopped_by or "timed_out"
                return None
            error = others.exceptions[0]
        return raised(self._job, error)

    # Threads

    async def _outwait_earlier_thread(self) -> AttemptEnd | None:
        patience_s = max(_THREAD_PATIENCE_S, self._function.timeout_s or 0)
        with trio.move_on_after(patience_s):
            await self._runner.lingering[self._job.id].wait()
            return None
        why = (
            f"This attempt never began: an earlier one's thread was still running after "
            f"{figure(patience_s)} s more. Check current_job().cancelled, or use process=True."
        )
        return ended(self._job, "failed", error=Failure("StillRunning", why))

    def _stop_waiting(self, _: object) -> trio.lowlevel.Abort:
        self._waiting = None
        return trio.lowlevel.Abort.SUCCEEDED

    def _on_thread_returned(self, result: AttemptEnd | Rest) -> None:
        self._in_thread, self._from_thread = False, result
        if task := self._waiting:
            self._waiting = None
            trio.lowlevel.reschedule(task)
        elif self.scope is None:
            self._close_rest()
            self._runner.thread_returned(self._job)

    def _close_rest(self) -> None:
        """A cancel may have come before it was awaited."""
        if inspect.iscoroutine(self._from_thread):
            self._from_thread.close()


@trio.lowlevel.disable_ki_protection
async def _call(job: RunningJob, rest: Rest | None) -> AttemptEnd:
    """The result is copied on the job's own loop, before another task there can change it."""
    function, args = job._call
    try:
        with Parent():
            value = await (rest or function.call(*args))
    except Exception as error:
        return raised(job, error)
    return value if type(value) is AttemptEnd else returned(job, value)  # From another process.


def _call_plain(job: RunningJob) -> AttemptEnd | Rest:
    function, args = job._call
    try:
        with Parent():
            value = None if job._stopped_by else function.call(*args)
    except BaseException as error:
        return raised(job, error)
    return value if inspect.iscoroutine(value) else returned(job, value)
