"""`flow.sleep` and `flow.receive`. A deadline is recorded as the wait begins, so it never moves."""

import math
from functools import partial

import trio

from callboard.jobs.custody import Awaited
from callboard.kernel.errors import InvalidInputError
from callboard.workflows.history import Message
from callboard.workflows.host import signatures
from callboard.workflows.host.calls import Call
from callboard.workflows.host.execution import Execution
from callboard.workflows.host.steps import check_seconds, is_name


async def sleep(execution: Execution, seconds: float, key: str | None) -> None:
    check_seconds("seconds", seconds)

    async def work(call: Call) -> str:
        until = await _deadline(execution, call, seconds)
        assert until is not None
        while (left_s := until - execution.host.clock()) > 0:
            await execution.on_trio(call, partial(trio.sleep, left_s), Awaited(until))
        return "null"

    signature = signatures.of("sleep", key, float(seconds))
    await execution.perform("sleep", "sleep", signature, work, key=key)


async def receive(execution: Execution, name: str, timeout: float | None, key: str | None) -> str:
    """Returns the stored payload."""
    if not is_name(name):
        raise InvalidInputError(f"A message's name is printable text, not {name!r:.100}.")
    if timeout is not None:
        check_seconds("timeout", timeout)
    inbox, taken = execution.inbox, list[Message]()

    async def work(call: Call) -> str:
        until = await _deadline(execution, call, timeout)
        while True:
            with execution.lock:
                changes, message = inbox.changes, inbox.take(name, until)
            if message:
                taken.append(message)
                call.step.message = message.seq
                return message.payload
            left_s = math.inf if until is None else until - execution.host.clock()
            if left_s <= 0:
                raise TimeoutError(f"No message named {name!r} came in time.")
            wait = partial(_change_within, left_s, execution, changes)
            await execution.on_trio(call, wait, Awaited(until, (name,)))

    try:
        signature = signatures.of("receive", key, name)
        return (await execution.perform("receive", name, signature, work, key=key)).result or "null"
    except BaseException:
        if taken:
            execution.host.soon(execution.deliver, taken)
        raise


async def _deadline(execution: Execution, call: Call, seconds: float | None) -> float | None:
    if not call.begun:
        call.step.until = None if seconds is None else call.step.started_at + seconds
        await execution.begin(call)
    return call.step.until


async def _change_within(seconds: float, execution: Execution, since: int) -> None:
    with trio.move_on_after(seconds):
        await execution.inbox.changed(since)
