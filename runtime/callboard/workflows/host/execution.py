"""One hold of one workflow: the recorded call that every method of `flow` is made of.

1. An outcome reaches the code only once it is saved, and as it is read back from what was saved.
   One that may be lost is saved instead before any record that follows it.
2. A call that the code cancels is recorded as abandoned, before any call that follows it.
3. Once `end` is set, nothing more starts and nothing more is recorded. It is set before the code is
   unwound, so a `finally` can do no harm.
4. Its state changes under its lock, which is never held across an `await`. Orders arrive on Trio's
   thread, while the code runs on its loop's, or on several of its own.
"""

import threading
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

from callboard.client.hosts.future import Future
from callboard.jobs.custody import Awaited
from callboard.jobs.events import Failure
from callboard.jobs.functions.attempt import failure_of
from callboard.jobs.functions.digests import fingerprint
from callboard.jobs.handles import hosting
from callboard.kernel import api_keys
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.workflows.definition import step_here
from callboard.workflows.events import Kind, Step
from callboard.workflows.exchange import HoldEnd, Recorded, WorkflowAssignment
from callboard.workflows.history import IN_PART, History, Message
from callboard.workflows.host import raised, signatures
from callboard.workflows.host.beside import Beside
from callboard.workflows.host.calls import Call, OpenCalls
from callboard.workflows.host.inbox import Inbox
from callboard.workflows.host.loops import Loop
from callboard.workflows.host.marks import FirstSight
from callboard.workflows.host.timers import Timers
from callboard.workflows.matcher import Marks, Matcher

if TYPE_CHECKING:
    from callboard.workflows.host.actor import WorkflowHost

T = TypeVar("T")
Work = Callable[[Call], Awaitable[str]]
"""Does what a call asks, and returns its result as it is to be stored."""

MAX_CALLS = 1_000_000
_REPLAYED_AT_A_TIME = 100
_ERRORS_KEPT = 100


def without_key(result: str) -> str:
    if api_keys.is_in(result):
        raise InvalidInputError("The result holds a provider's key, which is never saved.")
    return result


class Parts(Protocol):
    """Code that saves its own progress, as a graph does, skips its finished parts at a replay."""

    def part(self) -> str | None:
        """That of the caller. Its calls are counted apart, and need not be made again."""


class Execution:
    def __init__(
        self,
        host: "WorkflowHost",
        assignment: WorkflowAssignment,
        history: History,
        inbox: Inbox,
        loop: Loop,
        unwind: Callable[[], None],
    ) -> None:
        assert history.created
        self.host, self.loop, self.inbox = host, loop, inbox
        self.job, self.hold, self.session = assignment.job, assignment.hold, assignment.session
        self.head, self.is_suspect = assignment.head, assignment.is_suspect
        self.lock = threading.RLock()
        self.calls = OpenCalls(Matcher(history.records))
        self.timers = Timers()
        self.end: HoldEnd | None = None
        self.first_branch: Any = None
        self.parts: Parts | None = None
        self.made = 0
        """How many calls the code has made."""
        self.moves = 0
        """It grows whenever a call opens or closes."""
        self.functions: list[str] = []
        """The jobs that it has started which run in this process."""
        self.errors: deque[tuple[BaseException, Step]] = deque(maxlen=_ERRORS_KEPT)
        """The last that it has raised in the code."""
        self.setbacks: list[Step] = []
        """The outcomes that have told it of jobs that did not succeed."""
        self.beside: set[Beside] = set()
        self._unsent: list[Recorded] = []
        self.on_move: Callable[[], object] | None = None
        self._salt, self._redone = history.created.salt, history.redone
        self._cut_off, self._unwind = history.cut_off, unwind
        self._twins: dict[str, Call] = {}
        self._marks = FirstSight()

    def token(self, call: Call) -> str:
        """Names a call to the world: the same at each replay, and new if a person has it redone."""
        id = call.step.call
        return f"{self._salt}-{fingerprint((id, self._redone[id]))}"

    def has_functions(self) -> bool:
        """Whether a job that it has started is still running in this process, or waiting to."""
        return bool(self.functions) and hosting.has_any(self.host.client, self.functions)

    def deliver(self, messages: list[Message]) -> None:
        """On Trio's thread."""
        with self.lock:
            self.inbox.add(messages)

    # The recorded call

    async def perform(
        self,
        kind: Kind,
        name: str,
        signature: str,
        work: Work,
        *,
        key: str | None = None,
        function: Any = None,
    ) -> Step:
        """The call's outcome, from its record or else from `work`. A failure is raised."""
        await self.loop.heed_cancel()
        if step_here.get():
            raise CallboardError(
                f"{name} cannot be called inside a step, which a replay skips. Call it from the "
                "workflow itself."
            )
        if self.parts and (part := self.parts.part()):
            signature = f"{part}{IN_PART}{signature}"
        self.loop.watch_timers(self.first_branch)
        with self.lock:
            branch = self._marks.of_branch(self.loop.coroutine_beside(self.first_branch))
            marks = self._marks.of_function(function) + branch
        if branch and self.calls.matcher.has_only_others(signature, marks):
            await self.loop.settle()  # The branches that made those records ask first.
        if (call := self._open(kind, name, signature, key, function, marks, branch)) is None:
            await self._leave()
        try:
            outcome, cause = await self._outcome(call, work)
        except BaseException:
            self._abandon(call)
            raise
        finally:
            self._close(call, signature)
        if outcome.unsuccessful:
            self.setbacks.append(outcome)
        if outcome.error:
            await self._raise(outcome, cause)
        return outcome

    def _open(
        self,
        kind: Kind,
        name: str,
        signature: str,
        key: str | None,
        function: Any,
        marks: Marks,
        branch: Marks,
    ) -> Call | None:
        with self.lock:
            if marks and not branch and self.calls.matcher.was_given_away(signature, marks):
                self.halt(
                    "Mismatch",
                    f"The record of {name!r} went to an identical call on another object, which "
                    "the code has put before it. Put new ones last, and retry it.",
                )
            if self.end or self.loop.is_ending:
                return None
            self._check(name, self._twins.get(signature), function)
            id, marks = self.calls.matcher.identify(signature, marks)
            step = Step(id, name, self.host.clock(), kind, key=key, marks=marks)
            step.may_have_run = self._cut_off and kind == "step"
            call = Call(step, self.calls.matcher.claim(id), self.loop.branch(), function, branch)
            self.made, self.moves, self._twins[signature] = self.made + 1, self.moves + 1, call
            self.calls.add(call)
            return call

    def _check(self, name: str, twin: Call | None, function: Any) -> None:
        if self.made >= MAX_CALLS:
            raise InvalidInputError(
                f"A workflow makes at most {MAX_CALLS:,} calls. Start another one to carry on."
            )
        if twin and not signatures.is_same(twin.function, function):
            raise InvalidInputError(
                f"Two calls of {name!r} at the same time have equal arguments, but different "
                "closures or objects, so a replay could swap their results. Give each a `key=`."
            )

    async def _outcome(self, call: Call, work: Work) -> tuple[Step, Exception | None]:
        timers, rung = self.timers, self.timers.rung
        if call.record and call.record.abandoned:
            with self.lock:
                cancelled = call.block("abandoned")
            await self._until(cancelled, notice=True)
        if not (call.record and call.record.outcome):
            with self.lock:
                released = self.calls.hold(call)
            if released:
                await self._until(released, notice=True)
        if call.record and (outcome := call.record.outcome):
            if outcome.timers:
                await self._let_timers_ring(rung + outcome.timers)
            if call.place is not None:
                await self._take_turn(call)
            elif not self.made % _REPLAYED_AT_A_TIME:
                await self.loop.checkpoint()
            return outcome, None
        cause = await self._work(call, work)
        call.step.timers, timers.handing[call] = timers.rung - rung, []
        try:
            await self._save(call, call.step)
            if call.step.raced:
                await self._take_turn(call)
        finally:
            timers.handed(call)
        self._cut_off = False
        return call.step, cause

    async def _let_timers_ring(self, count: int) -> None:
        """Until so many have rung in all, unless the code has been edited to set fewer."""
        await self.loop.settle()
        while self.timers.rung < count and self.timers.any_armed():
            await self.timers.next_ring(self.loop)
            await self.loop.settle()

    async def _work(self, call: Call, work: Work) -> Exception | None:
        step = call.step
        if begun := call.begun:
            step.started_at, step.until = begun.started_at, begun.until
        try:
            result = without_key(await work(call))
        except Exception as error:
            step.status, step.error, step.raised = "failed", failure_of(error), raised.dump(error)
            return error
        step.result = result
        return None

    async def _take_turn(self, call: Call) -> None:
        with self.lock:
            turn = self.calls.await_turn(call)
        if turn:
            await self._until(turn, notice=True)
        await self.loop.settle()

    def _abandon(self, call: Call) -> None:
        with self.lock:
            if self.end or self.loop.is_ending or call.state in ("abandoned", "held"):
                return
            step = call.step
            left = Step(step.call, step.name, step.started_at, step.kind, "abandoned", step.key)
            left.raced, left.marks = step.raced, step.marks
            self._report(Recorded(self.job, self.hold, left))

    def _close(self, call: Call, signature: str) -> None:
        with self.lock:
            self.calls.remove(call)
            self.moves += 1
            if self._twins.get(signature) is call:
                del self._twins[signature]
        if self.on_move:
            self.on_move()
        if self.calls.all:
            self.host.lookout.notice(self)

    async def _raise(self, outcome: Step, cause: Exception | None) -> NoReturn:
        """An error that cannot be rebuilt is raised only once: a replay stops there."""
        assert outcome.error
        error, why = cause, "it cannot be stored"
        if outcome.raised:
            try:
                error = raised.load(outcome.raised)
            except Exception as refusal:
                why = str(refusal).removesuffix(".")
        if error is None:
            self.halt(
                "ErrorNotRebuilt",
                f"{outcome.name!r} had raised {outcome.error.type}, which cannot be raised again: "
                f"{why}. Catch it inside the step, then retry from that step.",
            )
            await self._leave()
        self.errors.append((error, outcome))
        if error is cause:
            raise error
        if cause is None:
            error.add_note(f"\nAs recorded for {outcome.name!r}:\n{outcome.error.traceback}")
        raise error from cause

    # For the work of a call

    async def begin(self, call: Call, *, result: str | None = None, wait: bool = False) -> None:
        """Record that the call has begun. With `wait`, return only once that is saved."""
        begun = replace(call.step, status="begun", result=result)
        if wait:
            await self._save(call, begun)
            return
        with self.lock:
            if not self.end:
                self._report(Recorded(self.job, self.hold, begun, call.child))

    def _report(self, recorded: Recorded) -> Future[bool]:
        if self._unsent:
            for each in self._unsent:
                self.host.reporter.add(each)
            self._unsent.clear()
        return self.host.reporter.add(recorded)

    async def _save(self, call: Call, step: Step) -> None:
        with self.lock:
            if not self.end:
                if step is call.step:
                    self.calls.stand_in_line(call)
                recorded = Recorded(self.job, self.hold, step, call.child, call.also or None)
                if call.may_be_lost:
                    self._unsent.append(recorded)
                    return
                call.woken = self._report(recorded)
        try:
            if not await self._until(call.woken):
                self.close(HoldEnd(self.job, self.hold, "cut_off"))  # It is another's by now.
        except CallboardError as refusal:
            self.halt(type(refusal).__name__, f"{step.name!r} could not be saved. {refusal}")
        if self.end:
            await self._leave()

    async def on_trio(
        self, call: Call, work: Callable[[], Awaitable[T]], awaited: Awaited | None = None
    ) -> T:
        """Do `work` on Callboard's own loop. If it only waits, for `awaited`, the call can park."""
        with self.lock:
            call.awaited, done = awaited, call.block("waiting" if awaited else "working")
        if self.end:
            await self._leave()
        cancel = self.host.submit(work, done)
        try:
            result: T = await self._until(done, notice=bool(awaited))
        except BaseException:
            cancel()
            raise
        finally:
            call.state = "working"
        return result

    async def in_thread(self, call: Call, work: Callable[[], T]) -> T:
        """A cancel leaves the thread to finish unheard."""
        with self.lock:
            done = call.block("working")
        if not self.end:
            self.host.in_thread(work, done)
        result: T = await self._until(done)
        return result

    async def _until(self, future: Future[Any], *, notice: bool = False) -> Any:
        if notice:
            self.host.lookout.notice(self)
            if self.on_move:
                self.on_move()
        if not self.end:
            await self.loop.wait(future)
        if self.end:
            await self._leave()
        return future.result()

    async def _leave(self) -> NoReturn:
        # The cancel from the top comes first, or a task group would take this for one task's own.
        await self.loop.settle()
        raise self.loop.unwound

    # Ending

    def halt(self, kind: str, why: str) -> None:
        self.close(HoldEnd(self.job, self.hold, "halted", error=Failure(kind, why)))

    def close(self, end: HoldEnd, *, unwind: bool = True) -> None:
        """From any thread. The first end stands."""
        with self.lock:
            if self.end:
                return
            self.end, calls = end, list(self.calls.all)
            if self.first_branch:
                self.loop.cancel([self.first_branch])
        for call in calls:
            call.woken.set()
        if unwind:
            self._unwind()

    def cancel_strays(self) -> None:
        """Once the code has ended: the tasks that it has left behind in calls."""
        with self.lock:
            self.loop.cancel({call.branch for call in self.calls.all})
