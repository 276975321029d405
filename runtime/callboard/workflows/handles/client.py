"""The client beneath a workflow's session, which makes each call of any handle a recorded one.

So a workflow has all of a session's methods, and none of them knows of workflows. Three kinds of
call need more than a record:

- A start gets a lasting key, so that it happens once even if its record is lost.
- A call that only waits says what for, so that the workflow can park.
- An agent goes on from its transcript.
"""

import os
import shlex
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

import orjson

from callboard.agents.handles import ask_agent
from callboard.client.client import Shield, TrioClient, is_local
from callboard.client.hosts.future import Future
from callboard.jobs.functions import calls as functions
from callboard.jobs.handles import hosting
from callboard.jobs.handles.resuming import Inputs
from callboard.jobs.ops import get_jobs
from callboard.jobs.start import Started
from callboard.kernel import api_keys, tracing, values
from callboard.kernel.codec import to_wire, wire
from callboard.kernel.errors import CallboardError
from callboard.kernel.operations import Request
from callboard.kernel.text import one_line
from callboard.waits.handles import see_through
from callboard.waits.ops import Outcome, await_wait, get_wait
from callboard.workflows.children import agents_session
from callboard.workflows.definition import flow_here, step_here
from callboard.workflows.handles import requests
from callboard.workflows.host import signatures, steps, waiting
from callboard.workflows.host.calls import Call
from callboard.workflows.host.execution import Execution

R = TypeVar("R")
Args = TypeVarTuple("Args")


class FlowClient:
    def __init__(self, execution: Execution) -> None:
        self.execution, self._inner = execution, execution.host.client
        self.id, self.session, self.head = execution.job, execution.session, execution.head
        self._is_asking = False

    @property
    def run(self) -> str | None:
        return self._inner.run

    @property
    def workflow(self) -> str:
        return self.id

    @property
    def url(self) -> str | None:
        return self._inner.url

    async def checkpoint(self) -> None:
        await self.execution.loop.checkpoint()

    async def open_run(self) -> str:
        assert self._inner.run
        return self._inner.run

    async def call(self, request: Request[R], *, shield: Shield = None) -> R:
        if step_here.get():
            return await self.unrecorded(partial(self._inner.call, request, shield=shield))
        if shield or request.operation.cleans_up:
            with self.execution.loop.shielded():
                return await self._call(request)
        return await self._call(request)

    async def on_trio(
        self, function: Callable[[TrioClient, *Args], Awaitable[R]], *args: *Args
    ) -> R:
        work = partial(function, self._inner, *args)
        if step_here.get() or is_local(function):
            return await self.unrecorded(work)
        special: Any = {
            hosting.start: self._start,
            see_through: self._wait,
            ask_agent: self._ask,
        }.get(function)
        result: R = await (special(*args) if special else self._record(function, args, work))
        return result

    def send_soon(
        self, function: Callable[[TrioClient, *Args], Awaitable[None]], *args: *Args
    ) -> None:
        if not step_here.get():
            raise CallboardError(
                "A workflow records each start as it is made, so it cannot use start_soon(). "
                "Use `await group.spawn(...)`, or `map` for many jobs."
            )
        self._inner.send_soon(function, *args)

    async def unrecorded(self, work: Callable[[], Awaitable[R]]) -> R:
        cancel = self.execution.host.submit(work, done := Future[R]())
        try:
            await self.execution.loop.wait(done)
        except BaseException:
            cancel()
            raise
        return done.result()

    # For `Flow`, which every sync program imports

    async def step(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        keywords: dict[str, Any],
        key: str | None,
        name: str | None,
        limits: tuple[bool, int, float, float | None],
    ) -> Any:
        checked = steps.Limits(*limits)
        return await steps.step(self.execution, function, args, keywords, key, name, checked)

    async def sleep(self, seconds: float, key: str | None) -> None:
        await waiting.sleep(self.execution, seconds, key)

    async def receive(self, name: str, timeout: float | None, key: str | None) -> str:
        return await waiting.receive(self.execution, name, timeout, key)

    async def value(self, name: str, key: str | None, value: object) -> Any:
        """Record `value`, or with None, the time."""

        async def work(call: Call) -> str:
            return values.dump(call.step.started_at if value is None else value)

        outcome = await self.execution.perform(
            "value", name, signatures.of(name, key), work, key=key
        )
        return values.load(outcome.result or "null")

    async def ask_own(
        self, session: Callable[[str], Any], question: tuple[Any, ...], key: str | None
    ) -> Any:
        own, is_first = agents_session(self.id, self.session), not self._is_asking

        def choose(call: Call) -> Any:
            apart = own if is_first else f"{own}/{self.execution.token(call)[-8:]}"
            return session((call.begun and call.begun.result) or apart)

        self._is_asking = True
        try:
            return await self._ask_in("", choose, question, key)
        finally:
            self._is_asking = self._is_asking and not is_first

    # Recorded calls

    async def _send(self, call: Call, request: Request[R]) -> R:
        send = partial(requests.outlast_faults, partial(self._inner.call, request))
        reply = await self.execution.on_trio(call, send, requests.awaited_by(request))
        call.step.unsuccessful = requests.unsuccessful_in(request, reply)
        call.child = call.child or requests.made_by(request, reply)
        return reply

    async def _call(self, request: Request[R]) -> R:
        async def work(call: Call) -> str:
            sent: Request[Any] = request
            if request.op == "workflow.start":
                trace = tracing.current(mark=f"start {request.name}")
                sent = self._keyed(call, request.model_copy(update={"trace": trace}))
            return _stored(await self._send(call, requests.detached(sent)))

        name, key = requests.name_of(request), requests.key_of(request)
        signature = signatures.of(name, key, requests.identity(request))
        outcome = await self.execution.perform("call", name, signature, work, key=key)
        reply: R = _reply(outcome.result, request.operation.reply)
        return reply

    async def _record(
        self, function: Any, args: tuple[Any, ...], work: Callable[[], Awaitable[Any]]
    ) -> Any:
        """Like a step, it is done again if it is cut off."""

        async def do(call: Call) -> str:
            return values.dump(await self.execution.on_trio(call, work))

        name = signatures.name_of(function).lstrip("_")
        plain = [each for each in args if isinstance(each, str | int | dict)]
        outcome = await self.execution.perform("call", name, signatures.of_call(name, *plain), do)
        return values.load(outcome.result or "null")

    def _keyed(self, call: Call, request: Request[R], count: int | None = None) -> Request[R]:
        """`count` is that of a function's calls. The signature has told them from any others."""
        changes: dict[str, Any] = {"key": self.execution.token(call), "lasting": True}
        if count is not None:
            changes |= {"digests": list(map(str, range(count))), "former_digests": None}
        changes |= {"workflow": self.execution.job, "script": None, "caller": None}
        return request.model_copy(update=changes)

    async def _start(
        self, request: Request[Started], inputs: Inputs | None, held: list[functions.Call] | None
    ) -> Started:
        """Functions are handed to this process at each replay, in case their last one has gone."""
        execution, sent = self.execution, list[Call]()
        items = inputs.items if inputs else [args for _, args in held or ()]
        function = (inputs.function or None) if inputs else held[0][0].call if held else None
        if held:
            held[0][0].context.run(flow_here.set, None)

        def start(call: Call) -> Callable[[], Awaitable[Started]]:
            is_commands = inputs is not None and inputs.function is None
            keyed = self._keyed(call, request, None if is_commands else len(items))
            keyed = keyed if held is not None else requests.detached(keyed)
            send = partial(hosting.start, self._inner, keyed, None, held)
            return partial(requests.outlast_faults, send)

        async def work(call: Call) -> str:
            sent.append(call)
            return to_wire(await execution.on_trio(call, start(call)))

        verb = _VERBS[function is not None or held is not None, bool(request.batch)]
        name = f"{verb} {signatures.name_of(function)}" if function else verb
        where = [_from_here(inputs.cwd), sorted(inputs.env)] if inputs else []
        signature = signatures.of(name, request.key, list(items), *where)
        if verb == "run":
            name = f"run {one_line(request.label or _as_text(items[0]), 60)}"
        outcome = await execution.perform("call", name, signature, work, key=request.key)
        started: Started = _reply(outcome.result, Started)
        if held:
            execution.functions += started.jobs
            if not sent:
                await self.unrecorded(start(Call(outcome, None, None)))
        return started

    async def _wait(self, request: Request[str]) -> Outcome:
        """The wait is the store's, and no run's. Its id is recorded before it is awaited."""
        execution = self.execution

        async def work(call: Call) -> str:
            id = call.begun and call.begun.result
            if not id or await execution.on_trio(call, partial(self._ended_with_it, id)):
                own = request.model_copy(update={"key": execution.token(call), "run": None})
                id = await self._send(call, own)
                await execution.begin(call, result=id, wait=True)
            return _stored(await self._send(call, await_wait(wait=id)))

        signature = signatures.of("wait", request.key, request.condition.model_dump_json())
        outcome = await execution.perform("call", "wait", signature, work, key=request.key)
        reply: Outcome = _reply(outcome.result, Outcome)
        return reply

    async def _ended_with_it(self, wait: str) -> bool:
        """Whether the wait was cancelled as an earlier attempt ended, which is no outcome."""
        found = await self.execution.host.insist(get_wait(wait=wait))
        if found.status != "cancelled":
            return False
        [job] = await self.execution.host.insist(get_jobs(jobs=[self.id]))
        return (found.ended_at or 0) <= (job.started_at or 0)

    async def _ask(self, session: Any, *question: Any) -> Any:
        return await self._ask_in(session.name, lambda _: session, question, None)

    async def _ask_in(
        self,
        name: str,
        choose: Callable[[Call], Any],
        question: tuple[Any, ...],
        key: str | None,
    ) -> Any:
        """`question` is what `ask_agent` takes. The token keeps its prompt from being put twice."""
        execution = self.execution

        async def work(call: Call) -> str:
            session, coming_back = choose(call), self.id if call.begun else None
            if not call.begun:
                await execution.begin(call, result=session.name, wait=True)
            token = execution.token(call)
            ask = partial(requests.ask_in, self._inner, session, question, token, coming_back)
            return values.dump(await execution.on_trio(call, ask))

        signature = signatures.of("ask", key, name, question[1])
        outcome = await execution.perform("call", "ask", signature, work, key=key)
        return values.load(outcome.result or "null")


_VERBS = {
    (False, False): "run",
    (False, True): "run_all",
    (True, False): "spawn",
    (True, True): "map",
}


def _stored(reply: object) -> str:
    """It may quote output, which nothing has screened."""
    return api_keys.redact(to_wire(reply))


def _reply(stored: str | None, kind: Any) -> Any:
    reply = orjson.loads(stored or "null")
    return None if reply is None else wire.structure(reply, kind)


def _as_text(command: Any) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def _from_here(folder: str | None) -> str | None:
    """A deploy may move the program, and its folders with it."""
    here = os.getcwd()
    inside = folder and os.path.commonpath([folder, here]) == here
    return os.path.relpath(folder, here) if folder and inside else folder
