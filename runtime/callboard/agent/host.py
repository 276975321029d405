"""Runs agents in this process: claims a session, runs its loop, and its subagents beside it."""

import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import trio
from attrs import evolve
from pydantic import TypeAdapter, ValidationError

from callboard.agent.agent import Agent
from callboard.agent.completing import Completer
from callboard.agent.loop import AgentInterruptedError, Loop
from callboard.agent.models.model import Model, ModelError
from callboard.agent.slots import Slot
from callboard.agent.tools.jobs import PROVIDER_KEYS
from callboard.agent.tools.tool import Caller, Way
from callboard.conversations.ops import SetBudget
from callboard.conversations.steps import Claim, Lease, Record, Release
from callboard.conversations.subagents import Assignment, NextSubagents, StartSubagent
from callboard.conversations.values import Budget, Message, Settings
from callboard.kernel.errors import CallboardError, InvalidInputError, StoreError
from callboard.kernel.scopes import move_on_after_real, open_background
from callboard.sessions.ops import CancelSession

_CORRECTIONS = 3
_SHORTEST_SECRET = 8  # Local servers take keys such as "x", which must not be blanked everywhere.
_AS_SUBAGENT = (
    "You are a subagent. Your final message is your result, and all that your parent sees."
)


def secrets_of(*models: Model) -> list[str]:
    found = {
        *(os.environ.get(name, "") for name in PROVIDER_KEYS),
        *(s for m in models for s in m.secrets),
    }
    return sorted((each for each in found if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)


class Host:
    """One for each `open_runtime` block."""

    def __init__(self, way: Way) -> None:
        self._way = way
        self._models: set[Model] = set()
        self._limiters: dict[str, trio.CapacityLimiter] = {}

    async def aclose(self) -> None:
        with move_on_after_real(5, shield=True):
            for model in self._models:
                await model.aclose()

    async def ask(self, session: str, agent: Agent, prompt: str | None, output: Any) -> Any:
        return await self._see_through(
            session, agent, Slot(None), output, is_top=True, prompt=prompt
        )

    async def ask_child(
        self,
        parent: str,
        name: str,
        agent: Agent,
        prompt: str,
        output: Any,
        limiter: trio.CapacityLimiter,
    ) -> Any:
        """As a function job, whose new attempt finds the same child and goes on with it."""
        child = (await self._way.call(StartSubagent(session=parent, name=name))).session
        try:
            async with Slot(limiter).held() as slot:
                return await self._see_through(
                    child, evolve(agent, budget=None), slot, output, prompt=prompt, key=name
                )
        except trio.Cancelled:
            await self._way.clean_up(CancelSession(session=child))
            raise

    async def prepare(self, parent: str, agent: Agent) -> trio.CapacityLimiter:
        """Before `ask_child`: give the parent its budget, and find its children's limiter."""
        setting = SetBudget(
            session=parent, budget=agent.budget or Budget(), unless_set=agent.budget is None
        )
        return self._limiter(await self._way.call(setting))

    async def serve(self, session: str, agent: Agent, task_status: trio.TaskStatus[None]) -> None:
        """Run the subagents of a session whose own loop is elsewhere."""
        async with self._claimed(session, agent, drive=False) as lease:
            task_status.started()
            await self._run_subagents(session, agent, lease)

    async def _see_through(
        self,
        session: str,
        agent: Agent,
        slot: Slot,
        output: Any = None,
        *,
        is_top: bool = False,
        **claim: Any,
    ) -> Any:
        adapter = None if output in (None, str) else TypeAdapter(output)
        caller, briefed = self._caller(session, agent), _briefed(agent, adapter, is_top)
        if isinstance(claim.get("prompt"), str):
            claim["prompt"] = caller.redact(claim["prompt"])
        async with self._claimed(session, agent, **claim) as lease, open_background() as nursery:
            if "subagent_start" in caller.tools:
                nursery.start_soon(self._run_subagents, session, agent, lease)
            loop = Loop(
                briefed, caller, lease, slot, Completer(briefed, caller, lease, is_top=is_top)
            )
            for corrections in range(_CORRECTIONS + 1):
                text = await loop.run()
                try:
                    return adapter.validate_json(_unfenced(text)) if adapter else text
                except ValidationError as error:
                    problems = "; ".join(
                        f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5]
                    )
                if corrections < _CORRECTIONS:
                    again = f"That does not fit the schema ({problems}). Give only the JSON."
                    await self._way.call(
                        Record(
                            session=session,
                            messages=[Message("user", again, sender="runtime")],
                            epoch=lease.epoch,
                        )
                    )
        raise ModelError(
            f"The answer does not match its type, after {_CORRECTIONS} corrections: {problems}"
        )

    @asynccontextmanager
    async def _claimed(self, session: str, agent: Agent, **claim: Any) -> AsyncIterator[Lease]:
        run, failed = await self._way.open_run(), None
        self._models.update((agent.model, *agent.models.values()))
        caller = self._caller(session, agent)
        settings = Settings(
            agent.model.name,
            agent.effort,
            agent.policy.permissions,
            tuple(caller.tools),
            str(caller.cwd),
        )
        lease = await self._way.call_through(
            Claim(session=session, run=run, settings=settings, budget=agent.budget, **claim)
        )
        try:
            yield lease
        except Exception as error:
            # A subagent's job fails. Any other session stays as it is, to be resumed.
            if claim.get("job") and not isinstance(error, AgentInterruptedError | StoreError):
                known = isinstance(error, CallboardError)
                failed = caller.redact(str(error) if known else f"{type(error).__name__}: {error}")[
                    :2000
                ]
            raise
        finally:
            await self._way.clean_up(Release(session=session, run=run, failed=failed))

    async def _run_subagents(self, session: str, agent: Agent, lease: Lease) -> None:
        known: list[str] = []
        turns: dict[str, trio.Lock] = {}  # A child's next job waits until its last has wound up.
        async with open_background() as nursery:
            while True:
                assignments = await self._way.call(NextSubagents(session=session, known=known))
                for each in assignments:
                    if each.job not in known:
                        turn = turns.setdefault(each.session, trio.Lock())
                        nursery.start_soon(
                            self._run_subagent, each, agent, self._limiter(lease), turn
                        )
                known = [each.job for each in assignments]

    async def _run_subagent(
        self, assignment: Assignment, parent: Agent, limiter: trio.CapacityLimiter, turn: trio.Lock
    ) -> None:
        wanted = assignment.settings
        agent = evolve(
            parent,
            model=parent.models.get(wanted.model or "", parent.model),
            tools=[
                t for t in parent.tools if wanted.tools is None or {t.name, t.set} & {*wanted.tools}
            ],
            policy=parent.policy.for_child(wanted.permissions),
            budget=None,
        )
        try:
            async with turn, Slot(limiter).held() as slot:
                await self._see_through(assignment.session, agent, slot, job=assignment.job)
        except StoreError:
            raise
        except Exception:  # Its job has ended with the cause, and its siblings go on.
            return

    def _limiter(self, lease: Lease) -> trio.CapacityLimiter:
        limiter = self._limiters.setdefault(lease.tree, trio.CapacityLimiter(lease.concurrency))
        limiter.total_tokens = lease.concurrency
        return limiter

    def _caller(self, session: str, agent: Agent) -> Caller:
        cwd, tools = Path(os.path.abspath(agent.cwd)), {tool.name: tool for tool in agent.tools}
        if not cwd.is_dir():
            raise InvalidInputError(f"The agent's working directory, {cwd}, is not a folder.")
        secrets = secrets_of(agent.model, *agent.models.values())
        return Caller(self._way, session, cwd, secrets, tuple(agent.models), tools)


def _briefed(agent: Agent, adapter: "TypeAdapter[Any] | None", is_top: bool) -> Agent:
    parts = [agent.instructions, "" if is_top else _AS_SUBAGENT]
    if agent.models:
        parts.append(f"A subagent's model can be: {', '.join(agent.models)}.")
    if adapter:
        parts.append(f"End with only JSON, of this schema: {json.dumps(adapter.json_schema())}")
    return evolve(agent, instructions="\n\n".join(filter(None, parts)))


def _unfenced(text: str) -> str:
    fenced = re.fullmatch(r"\s*```\w*\s*(.*?)```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text
