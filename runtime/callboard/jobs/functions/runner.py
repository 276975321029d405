"""Runs a caller's functions in its own process, when the owner orders it, and reports their ends.

It speaks to the owner only through operations, and repeats them until they succeed. So it
carries on, with no function run twice, when the owner reloads its state.
"""

import inspect
import itertools
import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import trio

from callboard.jobs.events import Failure
from callboard.jobs.functions.attempt import RunningJob, _current, ended, raised, returned
from callboard.jobs.functions.calls import Call
from callboard.jobs.functions.ops import AttemptEnd, AttemptNews, NextOrders, report_functions
from callboard.jobs.functions.service import Orders
from callboard.jobs.functions.tasks import Tasks
from callboard.jobs.functions.threads import Mailslot, Threads
from callboard.kernel import secrets
from callboard.kernel.errors import CallboardError
from callboard.kernel.forked import Parent
from callboard.kernel.operations import Request

KEPT_FOR_RETRY = 10_000
_THREAD_PATIENCE_S = 60.0
_NEWS_EVERY_S = 0.1
_TRY_AGAIN_S = 0.5
_REPORT_BYTES = 8 << 20

Attempt = tuple[str, int]
Work = Callable[[], Awaitable[Any]]
OnHost = Callable[[Work], Awaitable[Any]]
"""Runs a coroutine job somewhere other than on Trio."""


class HostCancelled(BaseException):
    """The host cancelled a job's task itself, as asyncio does to all when it shuts down."""


class Runner:
    def __init__(
        self,
        run: str,
        call: Callable[[Request[Any]], Awaitable[Any]],
        nursery: trio.Nursery,
        interrupt: Callable[[], None],
        on_host: OnHost | None,
    ) -> None:
        """`interrupt` passes on a Ctrl-C that happened to land in a job."""
        self._run, self._call, self._nursery, self._interrupt = run, call, nursery, interrupt
        self._on_host = on_host
        self._calls: dict[str, Call] = {}
        self._unsuccessful: OrderedDict[str, Call] = OrderedDict()
        self._running: dict[Attempt, RunningJob] = {}
        self._begun: set[Attempt] = set()  # Until the owner can no longer order them again.
        self._lingering: dict[str, trio.Event] = {}  # Stopped jobs whose threads have not returned.
        self._timers: dict[RunningJob, trio.CancelScope] = {}
        self._reported: list[Attempt] = []
        self._early: list[Orders] = []
        self._starts_in_flight = 0
        self._ends: list[AttemptEnd] = []
        self._returned: list[Attempt] = []
        self._newsworthy: dict[RunningJob, None] = {}
        self._has_ends, self._has_news = trio.Event(), trio.Event()
        self._mailslot = Mailslot()
        self._tasks, self._threads = Tasks(nursery), Threads(nursery, self._mailslot)
        for task in (self._take_orders, self._report_ends, self._report_news):
            nursery.start_soon(task)

    def close(self) -> None:
        self._nursery.cancel_scope.cancel()
        self._threads.close()
        for job in self._running.values():
            job._stopped_by = "cancelled"

    # For the caller

    @contextmanager
    def starting(self) -> Iterator[None]:
        """An order can overtake the reply that tells us a job's id. It is kept until then."""
        self._starts_in_flight += 1
        try:
            yield
        finally:
            self._starts_in_flight -= 1
            early, self._early = self._early, []
            for orders in early:
                self._obey(orders)

    def hold(self, calls: Iterable[tuple[str, Call]]) -> None:
        self._calls.update(calls)

    def recall(self, id: str) -> Call | None:
        return self._calls.get(id) or self._unsuccessful.get(id)

    # Orders

    @trio.lowlevel.enable_ki_protection
    async def _take_orders(self) -> None:
        receipt, hidden = "", secrets.of()  # A function may write or return any of them.
        while True:
            reported, self._reported = self._reported, []
            self._begun.difference_update(reported)
            asking = NextOrders(run=self._run, receipt=receipt, hidden=hidden)
            orders: Orders = await self._insist(asking)
            receipt = orders.receipt
            self._obey(orders)

    def _obey(self, orders: Orders) -> None:
        later = Orders(output_folder=orders.output_folder)
        for attempt in orders.start:
            if attempt in self._begun:
                continue
            if call := self._calls.get(attempt[0]):
                self._begin(RunningJob(*attempt, call, orders.output_folder, self._announce))
            elif self._starts_in_flight:
                later.start.append(attempt)
            elif call := self._unsuccessful.get(attempt[0]):
                self._begin(RunningJob(*attempt, call, orders.output_folder, self._announce))
            else:
                self._report(AttemptEnd(*attempt, "lost"))
        for attempt in orders.stop:
            if job := self._running.get(attempt):
                self._stop(job)
            elif self._starts_in_flight:
                later.stop.append(attempt)
        for id in orders.release:
            if call := self._calls.pop(id, None):
                self._unsuccessful[id] = call
                if len(self._unsuccessful) > KEPT_FOR_RETRY:
                    self._unsuccessful.popitem(last=False)
            elif self._starts_in_flight:
                later.release.append(id)
        if later.start or later.stop or later.release:
            self._early.append(later)

    def _begin(self, job: RunningJob) -> None:
        self._begun.add(attempt := (job.id, job.attempt))
        self._running[attempt] = job
        if (thread_returned := self._lingering.get(job.id)) is not None:
            patience_s = max(_THREAD_PATIENCE_S, job._call[0].timeout_s or 0)
            job._scope = trio.CancelScope(deadline=trio.current_time() + patience_s)
            self._nursery.start_soon(self._launch_after, job, thread_returned, patience_s)
        else:
            self._launch(job)

    @trio.lowlevel.enable_ki_protection
    async def _launch_after(
        self, job: RunningJob, thread_returned: trio.Event, patience_s: float
    ) -> None:
        """A thread cannot be killed, and two attempts of one job must never run at once."""
        assert job._scope
        with job._scope:
            await thread_returned.wait()
        job._scope = None
        if job._stopped_by:
            self._finish(job, ended(job, job._stopped_by))
        elif thread_returned.is_set():
            self._launch(job)
        else:
            why = (
                f"This attempt never began: an earlier one's thread was still running after "
                f"{patience_s:g} s more. Check current_job().cancelled, or use process=True."
            )
            self._finish(job, ended(job, "failed", error=Failure("StillRunning", why)))

    def _launch(self, job: RunningJob) -> None:
        function = job._call[0]
        timeout_s = function.timeout_s
        deadline = math.inf if timeout_s is None else trio.current_time() + timeout_s
        if not function.threaded:
            self._as_task(job, None, deadline)
            return
        self._threads.submit(partial(function.context.copy().run, self._in_thread, job, deadline))
        if timeout_s is not None:
            self._timers[job] = timer = trio.CancelScope()
            self._nursery.start_soon(self._time_thread, job, timer, deadline)

    def _stop(self, job: RunningJob, why: Literal["cancelled", "timed_out"] = "cancelled") -> None:
        if job._stopped_by:
            return
        job._stopped_by = why
        if job._scope:
            job._scope.cancel()
        else:
            end = ended(job, why)
            end.lingers, self._lingering[job.id] = True, trio.Event()
            self._report(end)

    # Running

    def _as_task(self, job: RunningJob, coroutine: Any, deadline: float) -> None:
        job._scope = trio.CancelScope(deadline=deadline)
        self._tasks.submit(job._call[0].context, partial(self._in_task, job, coroutine))

    @trio.lowlevel.enable_ki_protection
    async def _in_task(self, job: RunningJob, coroutine: Coroutine[Any, Any, Any] | None) -> None:
        assert job._scope
        end = None
        _current.set(job)
        try:
            with job._scope:
                if coroutine or not job._stopped_by:
                    if self._on_host and not job._call[0].on_trio:
                        end = await self._on_host(partial(_attempt, job, coroutine))
                    else:
                        end = await _attempt(job, coroutine)
        except HostCancelled:
            job._stopped_by = job._stopped_by or "cancelled"
        except BaseException as error:
            wrapped = BaseExceptionGroup("", [error])
            if self._nursery.cancel_scope.cancel_called and wrapped.subgroup(trio.Cancelled):
                raise
            if wrapped.subgroup(KeyboardInterrupt):
                self._interrupt()
                job._stopped_by = "cancelled"
            else:
                end = raised(job, error)
        finally:
            if coroutine:
                coroutine.close()  # A cancel may have come before it began.
        self._finish(job, end or ended(job, job._stopped_by or "timed_out"))

    def _in_thread(self, job: RunningJob, deadline: float) -> None:
        function, args = job._call
        _current.set(job)
        try:
            with Parent():
                value = None if job._stopped_by else function.call(*args)
        except BaseException as error:
            done = partial(self._thread_done, job, raised(job, error))
        else:
            if inspect.iscoroutine(value):  # As from `lambda: fetch(url)`.
                done = partial(self._continue_as_task, job, value, deadline)
            else:
                done = partial(self._thread_done, job, returned(job, value))
        self._mailslot.post(done)

    def _thread_done(self, job: RunningJob, end: AttemptEnd) -> None:
        self._stop_timer(job)
        if job._stopped_by:
            del self._running[job.id, job.attempt]
            if job.id in self._lingering:
                self._lingering.pop(job.id).set()
            self._returned.append((job.id, job.attempt))
            self._has_ends.set()
        else:
            self._finish(job, end)

    def _continue_as_task(self, job: RunningJob, coroutine: Any, deadline: float) -> None:
        if job._stopped_by:
            coroutine.close()
            self._thread_done(job, ended(job, job._stopped_by))
        else:
            self._stop_timer(job)
            self._as_task(job, coroutine, deadline)

    async def _time_thread(self, job: RunningJob, timer: trio.CancelScope, deadline: float) -> None:
        with timer:
            await trio.sleep_until(deadline)
            if job in self._timers:
                self._stop(job, "timed_out")

    def _stop_timer(self, job: RunningJob) -> None:
        if timer := self._timers.pop(job, None):
            timer.cancel()

    # Reports

    def _finish(self, job: RunningJob, end: AttemptEnd) -> None:
        del self._running[job.id, job.attempt]
        if end.status == "succeeded":
            self._calls.pop(job.id, None)
        self._report(end)

    def _report(self, end: AttemptEnd) -> None:
        self._ends.append(end)
        self._has_ends.set()

    def _announce(self, job: RunningJob) -> None:
        """From any thread."""
        if job not in self._newsworthy:
            self._newsworthy[job] = None
            self._mailslot.post(lambda: self._has_news.set())

    @trio.lowlevel.enable_ki_protection
    async def _report_ends(self) -> None:
        while True:
            if not (self._ends or self._returned):
                self._has_ends = trio.Event()
                await self._has_ends.wait()
            sizes = itertools.accumulate(len(end.result or "") + 1000 for end in self._ends)
            count = 1 + sum(1 for _ in itertools.takewhile(lambda n: n < _REPORT_BYTES, sizes))
            ends, self._ends, back = self._ends[:count], self._ends[count:], []
            if not self._ends:  # A thread's return must not overtake its end.
                back, self._returned = self._returned, []
            await self._insist(report_functions(run=self._run, ends=ends, returned=back))
            self._reported += ((end.job, end.attempt) for end in ends)

    @trio.lowlevel.enable_ki_protection
    async def _report_news(self) -> None:
        while True:
            await self._has_news.wait()
            self._has_news, news = trio.Event(), []
            for _ in range(len(self._newsworthy)):
                job, _ = self._newsworthy.popitem()
                news.append(AttemptNews(job.id, job.attempt, job._progress))
            await self._insist(report_functions(run=self._run, news=news))
            await trio.sleep(_NEWS_EVERY_S)

    async def _insist(self, request: Request[Any]) -> Any:
        while True:
            try:
                return await self._call(request)
            except CallboardError:  # Whoever waits on these jobs has been told why.
                await trio.sleep(_TRY_AGAIN_S)


@trio.lowlevel.disable_ki_protection
async def _attempt(job: RunningJob, coroutine: Awaitable[Any] | None) -> AttemptEnd:
    """The result is copied on the job's own loop, before another task there can change it."""
    function, args = job._call
    try:
        with Parent():
            value = await (coroutine or function.call(*args))
    except Exception as error:
        return raised(job, error)
    return value if type(value) is AttemptEnd else returned(job, value)  # From another process.
