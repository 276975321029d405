"""`flow.step`: running the user's function, with its time limit and its retries."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import trio
from attrs import define

from callboard.jobs.functions.calls import is_async
from callboard.jobs.state import backoff_after
from callboard.kernel import tracing, values
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import figure
from callboard.workflows.definition import OutcomeUnknownError, step_here
from callboard.workflows.host import signatures
from callboard.workflows.host.calls import Call
from callboard.workflows.host.execution import Execution


class RunningStep:
    """What `current_step()` gives the function of a step."""

    __slots__ = ("_call", "_execution", "_is_over", "attempt")

    def __init__(self, execution: Execution, call: Call, attempt: int) -> None:
        self._execution, self._call, self._is_over = execution, call, False
        self.attempt = attempt

    @property
    def idempotency_key(self) -> str:
        """The same each time that this step runs, and no other step's in any store."""
        return self._execution.token(self._call)

    @property
    def may_have_run(self) -> bool:
        """Whether it may have run before, in a process that did not live to record it."""
        return self._call.step.may_have_run

    @property
    def cancelled(self) -> bool:
        """Whether its result is no longer wanted. A thread must look; a task is told."""
        return self._is_over or self._execution.end is not None

    @property
    def job(self) -> str:
        """The id of its workflow."""
        return self._execution.job


@define
class Limits:
    once: bool
    retries: int
    backoff_s: float
    timeout_s: float | None

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.retries, int) and 0 <= self.retries <= 1000):
            raise InvalidInputError(f"`retries` is from 0 to 1,000, not {self.retries!r}.")
        check_seconds("backoff", self.backoff_s)
        if self.timeout_s is not None:
            check_seconds("timeout", self.timeout_s)


def is_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 1000 and name.isprintable()


def check_seconds(name: str, seconds: object) -> None:
    if not (isinstance(seconds, int | float) and 0 <= seconds <= 1e9):
        raise InvalidInputError(f"`{name}` is seconds, from 0 to 1,000,000,000, not {seconds!r}.")


async def step(
    execution: Execution,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    keywords: dict[str, Any],
    key: str | None,
    name: str | None,
    limits: Limits,
) -> Any:
    _check_function(function)
    if step_here.get():  # It is a part of that step, whose record stands for both.
        result = function(*args, **keywords)
        return await result if inspect.iscoroutine(result) else result
    if name is None:
        name = signatures.name_of(function)
    elif not is_name(name):
        raise InvalidInputError(f"A step's name is 1 to 1,000 printable characters: {name!r:.100}.")
    if key is None:
        signature = signatures.of_step(name, function, args, keywords)
    else:
        signature = signatures.of_key(key)
    work = partial(_run, execution, partial(function, *args, **keywords), limits)
    outcome = await execution.perform("step", name, signature, work, key=key, function=function)
    return values.load(outcome.result or "null")


def _check_function(function: object) -> None:
    if inspect.iscoroutine(function):
        name = function.__name__
        function.close()
        raise InvalidInputError(
            f"Pass the function and its arguments apart: step({name}, arg), not step({name}(arg))."
        )
    if not callable(function):
        raise InvalidInputError(f"A step is a function, not a {type(function).__name__}.")


async def _run(
    execution: Execution, function: Callable[[], Any], limits: Limits, call: Call
) -> str:
    return values.dump(await run(execution, function, limits, call))


async def run(execution: Execution, function: Callable[[], Any], limits: Limits, call: Call) -> Any:
    """The work of a step, with its result as the function gave it."""
    if call.begun:
        raise OutcomeUnknownError(
            f"The step {call.step.name!r} was cut off, and its outcome is unknown. It has "
            "once=True, so it was not run again. Find out whether it took effect; a retry runs it."
        )
    if limits.once:
        call.step.may_have_run = False
        await execution.begin(call, wait=True)
    try_once = _attempt_in_a_span if tracing.is_on() else _attempt
    while True:
        attempt = call.step.attempts
        is_last = attempt > limits.retries
        try:
            if returned := await try_once(execution, function, limits.timeout_s, call):
                break
        except Exception:
            if is_last:
                raise
        else:
            if is_last or limits.once:  # What timed out may have taken effect.
                raise TimeoutError(
                    f"{call.step.name!r} timed out after {figure(limits.timeout_s or 0)} s."
                )
        delay_s = backoff_after(attempt - 1, limits.backoff_s)
        await execution.on_trio(call, partial(trio.sleep, delay_s))
        call.step.attempts += 1
    return returned[0]


async def _attempt(
    execution: Execution, function: Callable[[], Any], timeout_s: float | None, call: Call
) -> list[Any]:
    """Its result, or nothing if it timed out."""
    running = RunningStep(execution, call, call.step.attempts)
    reset = step_here.set(running)
    try:
        if execution.loop is execution.host.threads_loop:
            return await _from_a_thread(execution, function, timeout_s, call)
        if timeout_s is None:
            return [await _from_a_task(execution, function, call)]
        work = partial(_from_a_task, execution, function, call)
        return await execution.loop.within(timeout_s, work)
    finally:
        running._is_over = True
        step_here.reset(reset)


async def _attempt_in_a_span(
    execution: Execution, function: Callable[[], Any], timeout_s: float | None, call: Call
) -> list[Any]:
    from callboard.kernel import spans

    attributes: spans.Attributes = {
        "callboard.job.id": execution.job,
        "callboard.session": execution.session,
        "callboard.step.attempt": call.step.attempts,
        "callboard.step.may_have_run": call.step.may_have_run,
    }
    with spans.around(spans.begin(f"step {call.step.name}", attributes)) as span:
        if not (returned := await _attempt(execution, function, timeout_s, call)):
            spans.fail(span, "TimeoutError")
    return returned


async def _from_a_task(execution: Execution, function: Callable[[], Any], call: Call) -> Any:
    result = function() if is_async(function) else await execution.in_thread(call, function)
    return await result if inspect.iscoroutine(result) else result


def asyncio_is_running() -> bool:
    import asyncio

    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


async def _from_a_thread(
    execution: Execution, function: Callable[[], Any], timeout_s: float | None, call: Call
) -> list[Any]:
    """A plain function runs right here, unless this thread must be free to give up on it."""
    if timeout_s is None:
        if not inspect.iscoroutine(result := function()):
            return [result]
        if asyncio_is_running():  # The workflow has a loop of its own, which the step may need.
            return [await result]
        function = lambda: result  # noqa: E731
    return await execution.on_trio(call, execution.host.prepare_call(function, timeout_s))
