"""The actor that holds a run's functions, and starts and stops their jobs as the owner orders.

It speaks to the owner only through operations, and repeats them until they succeed. So it carries
on, with no function run twice, when the owner reloads its state or the runner itself restarts.
"""

from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Never, Protocol

import trio

from callboard.jobs.functions.actor import FunctionJob, Work
from callboard.jobs.functions.attempt import RunningJob
from callboard.jobs.functions.calls import Call
from callboard.jobs.functions.ops import next_orders
from callboard.jobs.functions.reporter import Reporter
from callboard.jobs.functions.reports import AttemptEnd
from callboard.jobs.functions.service import Attempt, Orders
from callboard.jobs.functions.threads import Threads
from callboard.kernel import secrets
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.errors import BugError, CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.operations import Request
from callboard.sessions.actor import SessionActor, session_actor

KEPT_FOR_RETRY = 10_000
_TRY_AGAIN_S = 0.5
_SLICE = 16
"""The jobs begun in one turn of the loop, which serves its other callers between slices.

The tasks of so few short jobs are gone before the garbage collector has cause to look at them.
"""
_RELEASED_AT_A_TIME = 5000


class OnHost(Protocol):
    """Does `work` somewhere other than on Trio. With `shield`, a cancel does not reach it."""

    async def __call__(self, work: Work, *, shield: bool = False) -> Any: ...


class Runner(Actor[Never]):
    kind = "runner"

    def __init__(
        self,
        supervisor: Supervisor,
        run: str,
        call: Callable[[Request[Any]], Awaitable[Any]],
        raise_in_block: Callable[[BaseException], None],
        on_host: OnHost | None,
    ) -> None:
        super().__init__(supervisor, supervisor.root, run)
        self.raise_in_block, self.on_host = raise_in_block, on_host
        self.threads = Threads(self.start_soon)
        self.lingering: dict[str, trio.Event] = {}
        """Stopped jobs whose threads have not returned."""
        self._call = call
        self._calls: dict[str, Call] = {}
        self._unsuccessful: OrderedDict[str, Call] = OrderedDict()
        self._held_again: set[str] = set()
        """Since orders were last asked for. A release in those may be for the attempt before."""
        self._doubted: list[str] = []
        """The releases of those, about which the owner is to be asked again."""
        self._jobs: dict[Attempt, FunctionJob] = {}
        self._due: deque[FunctionJob] = deque()
        self._is_slicing = False
        self._begun: set[Attempt] = set()  # Until the owner can no longer order them again.
        self._early: list[Orders] = []
        self._starts_in_flight = 0
        self._following = trio.CancelScope()
        """Cancel it to have the owner give all its orders again."""
        self._reporter = Reporter(supervisor, self, run, self._insist, raise_in_block)

    # For the caller

    @contextmanager
    def starting(self) -> Iterator[None]:
        """An order can overtake the reply that tells us a job's id. It is kept until then."""
        secrets.had_so_far()  # A function may be given one that is unset before it runs.
        self._starts_in_flight += 1
        try:
            yield
        finally:
            self._starts_in_flight -= 1
            early, self._early = self._early, []
            try:
                for orders in early:
                    self._obey(orders)
            except Exception as bug:  # The start is saved, so this is not the caller's to hear of.
                self.supervisor.report(self, bug, gave_up=False)
                self._following.cancel()

    def hold(self, calls: Iterable[tuple[str, Call]]) -> None:
        for id, call in calls:
            if id in self._calls:
                self._held_again.add(id)
            self._calls[id] = call

    def has(self, id: str) -> bool:
        return id in self._calls

    def recall(self, id: str) -> Call | None:
        return self._calls.get(id) or self._unsuccessful.get(id)

    # For its jobs

    def finish(self, end: AttemptEnd) -> None:
        del self._jobs[end.job, end.attempt]
        if end.status == "succeeded":
            self._calls.pop(end.job, None)
        self._reporter.end(end)

    def thread_returned(self, job: RunningJob) -> None:
        self.lingering.pop(job.id).set()
        self._reporter.thread_returned(job)

    # Its life

    async def run(self) -> None:
        self._reporter.wake()
        while True:
            with trio.CancelScope() as self._following:
                await self._follow_orders()

    async def _follow_orders(self) -> None:
        receipt = ""
        while True:
            self._begun.difference_update(self._reporter.delivered)
            self._reporter.delivered.clear()
            hidden = secrets.had_so_far()  # A function may write or return any of them.
            doubted, self._doubted, self._held_again = self._doubted, [], set()
            orders = await self._insist(
                next_orders(run=self.name, receipt=receipt, doubted=doubted, hidden=hidden)
            )
            receipt = orders.receipt
            await self._obey_in_turns(orders)

    async def _obey_in_turns(self, orders: Orders) -> None:
        """A cancel may release a whole fan-out. No checkpoint unless they are many."""
        released, folder = orders.release, orders.output_folder
        self._obey(Orders(orders.start, orders.stop, released[:_RELEASED_AT_A_TIME], folder))
        for at in range(_RELEASED_AT_A_TIME, len(released), _RELEASED_AT_A_TIME):
            await trio.lowlevel.cancel_shielded_checkpoint()
            self._obey(Orders([], [], released[at : at + _RELEASED_AT_A_TIME], folder))

    def gave_up(self, error: Exception) -> None:
        self.raise_in_block(error)  # Its jobs would be waited on for ever.

    def retired(self) -> None:
        self.threads.close()

    async def _insist(self, request: Request[Any]) -> Any:
        while True:
            try:
                return await self._call(request)
            except (InvalidInputError, NotFoundError, BugError):
                raise  # It would be refused for ever. This is a crash, with a budget.
            except CallboardError:  # Whoever waits on these jobs has been told why.
                await trio.sleep(_TRY_AGAIN_S)

    # Orders

    def _obey(self, orders: Orders) -> None:
        later, announce = Orders(output_folder=orders.output_folder), self._reporter.announce
        sessions: dict[str, SessionActor] = {}
        for attempt in orders.start:
            if attempt in self._begun:
                continue
            if attempt[0] not in self._calls and self._starts_in_flight:
                later.start.append(attempt)
            elif call := self.recall(attempt[0]):
                if (name := call[0].session) not in sessions:
                    sessions[name] = session_actor(self.supervisor.root, name)
                job = RunningJob(*attempt, call, orders.output_folder, announce)
                self._jobs[attempt] = actor = FunctionJob(self, sessions[name], job)
                self._begun.add(attempt)
                self._due.append(actor)
            else:
                self._reporter.end(AttemptEnd(*attempt, "lost"))
        for attempt in orders.stop:
            if attempt in self._jobs:
                self._jobs[attempt].cancel()
            elif self._starts_in_flight:
                later.stop.append(attempt)
        for id in orders.release:
            if id in self._held_again:
                self._doubted.append(id)
            elif call := self._calls.pop(id, None):
                self._unsuccessful[id] = call
                if len(self._unsuccessful) > KEPT_FOR_RETRY:
                    self._unsuccessful.popitem(last=False)
            elif self._starts_in_flight:
                later.release.append(id)
        if later.start or later.stop or later.release:
            self._early.append(later)
        if not self._is_slicing:
            self._begin_slice()

    def _begin_slice(self) -> None:
        for _ in range(min(_SLICE, len(self._due))):
            self._due.popleft().begin()
        self._is_slicing = bool(self._due)
        if self._is_slicing:
            self.start_soon(self._begin_next_slice)

    @trio.lowlevel.enable_ki_protection
    async def _begin_next_slice(self) -> None:
        self._begin_slice()
