"""Runs agents in this process: claims a session, runs its loop, and its subagents beside it."""

import itertools
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio
from attrs import evolve

from callboard.agents.agent import Agent
from callboard.agents.answers import AnswerType
from callboard.agents.conversations.leases import Claim, Lease, release_session
from callboard.agents.conversations.ops import read_transcript, set_budget
from callboard.agents.conversations.values import Budget, Message, Settings
from callboard.agents.loop.completing import Completer
from callboard.agents.loop.history import Histories
from callboard.agents.loop.loop import AgentInterruptedError, Loop
from callboard.agents.models.model import KeyRefusedError, Model
from callboard.agents.slots import Slot
from callboard.agents.subagents.ops import Assignment, next_subagents, start_subagent
from callboard.agents.tools.tool import ToolContext
from callboard.client.client import TrioClient
from callboard.handoff.context import Context, HandedOffError, hand_off
from callboard.handoff.moving import Situation, get_situation
from callboard.jobs.ops import CancelJobs
from callboard.kernel import keys
from callboard.kernel.errors import CallboardError, InvalidInputError, StaleError, StoreError
from callboard.kernel.ids import number_of
from callboard.kernel.scopes import move_on_after_real, open_background
from callboard.queues.tools import allowing
from callboard.sessions.ops import CancelSession, SessionInfo

_NOT_FAILURES = (AgentInterruptedError, KeyRefusedError, StoreError)
_AS_SUBAGENT = (
    "You are a subagent. Your final message is your result, and all that your parent sees."
)


def secrets_of(*models: Model) -> list[str]:
    found = {*keys.of(os.environ), *(s for m in models for s in m.secrets)}
    return sorted((each for each in found if len(each) >= keys.SHORTEST), key=len, reverse=True)


class Host:
    """One for each `open_runtime` block."""

    def __init__(self, client: TrioClient) -> None:
        self._client = client
        self._models: set[Model] = set()
        self._histories = Histories()
        self._limiters: dict[str, trio.CapacityLimiter] = {}

    async def aclose(self) -> None:
        with move_on_after_real(5, shield=True):
            for model in self._models:
                await model.aclose()

    async def ask(self, session: str, agent: Agent, prompt: str | None, output: Any) -> Any:
        _check(agent)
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
        child = (await self._client.call(start_subagent(session=parent, name=name))).session
        try:
            async with Slot(limiter).held() as slot:
                return await self._see_through(
                    child, evolve(agent, budget=None), slot, output, prompt=prompt, key=name
                )
        except trio.Cancelled:
            await self._client.clean_up(CancelSession(session=child))
            raise

    async def prepare(self, parent: str, agent: Agent, output: Any) -> trio.CapacityLimiter:
        """Before `ask_child`: give the parent its budget, and find its children's limiter."""
        _check(agent)
        _answer_type(output)
        self._ctx(parent, agent)
        setting = set_budget(
            session=parent, budget=agent.budget or Budget(), unless_set=agent.budget is None
        )
        return self._limiter(await self._client.call(setting))

    async def serve(self, session: str, agent: Agent, task_status: trio.TaskStatus[None]) -> None:
        """Run the subagents of a session whose own loop is elsewhere."""
        _check(agent)
        async with self._claimed(session, agent, drive=False) as lease:
            task_status.started()
            await self._run_subagents(session, lambda: agent, lease, hosted=True)

    async def _see_through(
        self,
        session: str,
        agent: Agent,
        slot: Slot,
        output: Any = None,
        *,
        is_top: bool = False,
        hosted: bool = False,
        **claim: Any,
    ) -> Any:
        """A refused key is raised up to whoever asked. Under `serve` nobody did, so it waits."""
        answer, given, steps = _answer_type(output), agent, itertools.count(1)
        if isinstance(claim.get("prompt"), str):
            claim["prompt"] = self._ctx(session, agent).redact(claim["prompt"])

        async def inherit() -> Situation:
            nonlocal agent
            situation = await self._client.call(get_situation(session=session))
            agent = _as_successor(given, situation.overrides)
            self._models.add(agent.model)
            return situation

        await inherit()
        async with self._claimed(session, agent, **claim) as lease:
            with _first_refusal():
                async with open_background() as nursery:
                    # Whatever its tools: it may have subagents from when it had others.
                    nursery.start_soon(self._run_subagents, session, lambda: agent, lease, hosted)
                    while True:  # Once for each session of the chain.
                        situation = await inherit()
                        ctx = self._ctx(session, agent)
                        briefed = _briefed(agent, answer, is_top)
                        own = evolve(lease, effort=agent.effort or lease.effort)
                        completer = Completer(briefed, ctx, own, waits_for_key=hosted)
                        context = Context(briefed, ctx, situation, completer, slot)
                        first = lease.first_message if is_top else None
                        history = self._histories.of(situation.session, first)
                        loop = Loop(
                            briefed, ctx, own, slot, completer, answer, context, steps, history
                        )
                        with suppress(HandedOffError):
                            text = await loop.run()
                            break
        return answer.parse(text) if answer else text

    async def hand_off(self, session: str, retiring: str, model: Model) -> SessionInfo:
        """For a session with no loop at work: `model` writes the narrative."""
        agent, messages = Agent(model, tools=()), list[Message]()
        self._models.add(agent.model)
        while page := await self._client.call(
            read_transcript(session=session, start=len(messages))
        ):
            messages += page
        ctx = self._ctx(session, agent)
        completer = Completer(agent, ctx, Lease(0, None, 1, session), waits_for_key=False)
        return await hand_off(ctx, messages, completer.summarise, retiring, by_its_loop=False)

    @asynccontextmanager
    async def _claimed(self, session: str, agent: Agent, **claim: Any) -> AsyncIterator[Lease]:
        run, failed = await self._client.open_run(), None
        self._models.update((agent.model, *agent.models.values()))
        ctx = self._ctx(session, agent)
        settings = Settings(
            agent.model.name,
            agent.effort,
            agent.policy.permissions,
            tuple(ctx.tools),
            str(ctx.cwd),
        )
        claim |= {"settings": settings, "budget": agent.budget, "secrets": list(ctx.secrets)}
        lease = await self._client.call_through(Claim(session=session, run=run, **claim))
        try:
            yield lease
        except Exception as error:
            # A subagent fails. Any other session stays as it is, to be resumed.
            if (claim.get("job") or claim.get("key")) and not isinstance(error, _NOT_FAILURES):
                failed = ctx.redact(_cause(error))[:2000]
            raise
        finally:
            await self._client.clean_up(release_session(session=session, run=run, failed=failed))

    async def _run_subagents(
        self, session: str, agent: Callable[[], Agent], lease: Lease, hosted: bool
    ) -> None:
        after = 0
        turns: dict[str, trio.Lock] = {}  # A child's next job waits until its last has wound up.
        async with open_background() as nursery:
            while True:
                for each in await self._client.call(next_subagents(session=session, after=after)):
                    after, turn = number_of(each.job), turns.setdefault(each.session, trio.Lock())
                    nursery.start_soon(
                        self._run_subagent, each, agent(), self._limiter(lease), turn, hosted
                    )

    async def _run_subagent(
        self,
        assignment: Assignment,
        parent: Agent,
        limiter: trio.CapacityLimiter,
        turn: trio.Lock,
        hosted: bool,
    ) -> None:
        job = assignment.job
        try:
            if assignment.original:
                raise InvalidInputError(
                    f"This store is a copy of {assignment.original}, and its folder, "
                    f"{assignment.settings.cwd}, is the original's. Start a new member."
                )
            agent = _as_child(parent, assignment.settings)
            async with turn, Slot(limiter).held() as slot:
                await self._see_through(assignment.session, agent, slot, hosted=hosted, job=job)
        except (StoreError, KeyRefusedError):
            raise
        except (AgentInterruptedError, StaleError):
            return  # Its job has ended, or is another process's now.
        except Exception as error:  # Its siblings go on. One that never began still has its job.
            reason = self._ctx(assignment.session, parent).redact(_cause(error))[:900]
            await self._client.call(CancelJobs(ids=[job], reason=f"it could not run: {reason}"))

    def _limiter(self, lease: Lease) -> trio.CapacityLimiter:
        limiter = self._limiters.setdefault(lease.tree, trio.CapacityLimiter(lease.concurrency))
        limiter.total_tokens = lease.concurrency
        return limiter

    def _ctx(self, session: str, agent: Agent) -> ToolContext:
        cwd, tools = Path(os.path.abspath(agent.cwd)), allowing(agent.queues, agent.tools)
        if not cwd.is_dir():
            raise InvalidInputError(f"The agent's working directory, {cwd}, is not a folder.")
        secrets = secrets_of(agent.model, *agent.models.values())
        return ToolContext(self._client, session, cwd, secrets, tuple(agent.models), tools)


def _check(agent: object) -> None:
    if not isinstance(agent, Agent):
        raise InvalidInputError(
            f"The first argument is a callboard.Agent(model), not a {type(agent).__name__}."
        )


def _answer_type(output: Any) -> AnswerType | None:
    return None if output in (None, str) else AnswerType(output)


def _as_child(parent: Agent, wanted: Settings) -> Agent:
    """Cut from its parent as that is now, so no restart gives it more than its parent has."""
    if wanted.model is not None and wanted.model not in parent.models:
        raise InvalidInputError(f"Its model, {wanted.model!r}, is no longer among the agent's.")
    return evolve(
        parent,
        model=parent.model if wanted.model is None else parent.models[wanted.model],
        tools=[
            t for t in parent.tools if wanted.tools is None or {t.name, t.set} & {*wanted.tools}
        ],
        policy=parent.policy.for_child(wanted.permissions),
        budget=None,
        cwd=wanted.cwd or parent.cwd,
    )


def _as_successor(agent: Agent, overrides: Settings) -> Agent:
    """Overrides are stored, so they never give more permissions or tools than the caller has."""
    if overrides == Settings():
        return agent
    name, model = overrides.model, agent.model
    if name and name != model.name:
        model = agent.models.get(name) or model.named(name.removeprefix("anthropic:"))
    return evolve(
        _as_child(agent, replace(overrides, model=None)),
        model=model,
        budget=agent.budget,
        effort=overrides.effort or agent.effort,
    )


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, CallboardError) else f"{type(error).__name__}: {error}"


@contextmanager
def _first_refusal() -> Iterator[None]:
    """One bad key or full disk fails many tasks at once, and is still one error."""
    try:
        yield
    except ExceptionGroup as group:
        if group.split(CallboardError)[1]:
            raise
        first: Exception = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None


def _briefed(agent: Agent, answer: AnswerType | None, is_top: bool) -> Agent:
    parts = [agent.instructions, "" if is_top else _AS_SUBAGENT]
    if agent.models:
        parts.append(f"A subagent's model can be: {', '.join(agent.models)}.")
    if answer:
        parts.append(answer.instruction)
    return evolve(agent, instructions="\n\n".join(filter(None, parts)))
