"""Runs agents in this process: claims a session, and keeps its actors until it has answered."""

import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import trio
from attrs import evolve

from callboard.agents.actor import AgentActor, OwnTurns
from callboard.agents.agent import Agent, check_fallbacks, narrowed
from callboard.agents.answers import AnswerType
from callboard.agents.conversations.leases import Asker, Lease, claim_session, release_session
from callboard.agents.conversations.ops import reconfigure_agent, set_budget
from callboard.agents.conversations.steps import Step
from callboard.agents.conversations.values import Budget, Image, Settings
from callboard.agents.drafts import DraftSender
from callboard.agents.driver import DriverContext
from callboard.agents.ending import Ending
from callboard.agents.equipping import Connections
from callboard.agents.history import TranscriptCopies
from callboard.agents.models.model import KeyRefusedError, Model, secrets_of
from callboard.agents.slots import Slot
from callboard.agents.subagents.ops import Assignment, start_subagent
from callboard.agents.tools.tool import ToolContext
from callboard.agents.turns import Handoff, Turns
from callboard.client.client import TrioClient, clean_up
from callboard.jobs.ops import cancel_jobs
from callboard.kernel import api_keys
from callboard.kernel.actor import Supervisor
from callboard.kernel.errors import CallboardError, InvalidInputError, StaleError, StoreError
from callboard.kernel.scopes import move_on_after_real
from callboard.queues.tools import allowing
from callboard.sessions.ops import cancel_session

_AS_SUBAGENT = (
    "You are a subagent. Your final message is your result, and all that your parent sees."
)


class AgentInterruptedError(CallboardError):
    """A person or a parent stopped the agent. Its transcript is whole, and its jobs go on."""


_NOT_FAILURES = (AgentInterruptedError, KeyRefusedError, StoreError)


class AgentRunner:
    """One for each `open_runtime` block. `handoff` makes the handoff actor of a session."""

    def __init__(
        self,
        client: TrioClient,
        handoff: Callable[[Supervisor, TrioClient, str, Ending, Slot], Handoff],
    ) -> None:
        self._client, self._handoff = client, handoff
        self._models: set[Model] = set()
        self._histories, self._connections = TranscriptCopies(), Connections(client)
        self._limiters: dict[str, trio.CapacityLimiter] = {}

    async def aclose(self) -> None:
        with move_on_after_real(5, shield=True):
            while self._models:  # An `ask` that is still ending may add to them.
                await self._models.pop().aclose()

    def forget(self, model: Model) -> None:
        """It has served its one request, and has nothing to close."""
        self._models.discard(model)

    async def ask(
        self,
        session: str,
        agent: Agent,
        prompt: str | None,
        output: Any,
        images: tuple[Image, ...] = (),
        key: str | None = None,
        workflow: str | None = None,
    ) -> Any:
        """A prompt with a `key` that has been given before is answered, and not given again.

        A `workflow` that comes back to its request hears of an interrupt that came meanwhile.
        """
        agent, asker = await self._ready(session, agent), Asker(workflow) if workflow else None
        claim: dict[str, Any] = {"prompt": prompt, "images": images, "key": key, "asker": asker}
        return await self._run(session, agent, Slot(None), output, is_top=True, **claim)

    async def prepare(
        self, parent: str, agent: Agent, output: Any, workflow: str | None
    ) -> Callable[[str, str], Awaitable[Any]]:
        """Give the parent its budget. Returns a function that asks a child, given its name."""
        agent = await self._ready(parent, agent)
        _answer_type(output)
        setting = set_budget(
            session=parent, budget=agent.budget or Budget(), unless_set=agent.budget is None
        )
        limiter = self._limiter(await self._client.call(setting))

        async def ask_child(name: str, prompt: str) -> Any:
            """As a function job, whose new attempt finds the same child and goes on with it."""
            child = (await self._client.call(start_subagent(session=parent, name=name))).session
            asker = Asker(workflow or name, name)
            claim: dict[str, Any] = {"prompt": prompt, "key": name, "asker": asker}
            try:
                async with Slot(limiter).held() as slot:
                    return await self._run(child, evolve(agent, budget=None), slot, output, **claim)
            except trio.Cancelled:
                await clean_up(self._client, cancel_session(session=child, cut_off=True))
                raise

        return ask_child

    async def serve(self, session: str, agent: Agent, task_status: trio.TaskStatus[None]) -> None:
        """Run the subagents of a session whose own loop is elsewhere."""
        agent = await self._ready(session, agent)
        supervisor = self._client.supervisor.nested()
        async with self._claimed(session, agent, drive=False) as lease:
            task_status.started()
            ending, run = Ending(supervisor), self._subagent_runner(lambda: agent, lease, True)
            await ending.wait_for(AgentActor(supervisor, self._client, session, ending, run, None))

    async def run_assigned(self, parent: Agent, lease: Lease, assignment: Assignment) -> None:
        """Run one job of a subagent whose parent has no process, as if that were `parent`."""
        _check(parent)
        await self._subagent_runner(lambda: parent, lease, True)(assignment)

    async def _ready(self, session: str, agent: Agent) -> Agent:
        _check(agent)
        self.tool_context(session, agent)
        return await self._connections.equip(agent)

    def tool_context(self, session: str, agent: Agent) -> ToolContext:
        """The agent's models are then closed with the block."""
        cwd, tools = Path(os.path.abspath(agent.cwd)), allowing(agent.queues, agent.tools)
        if not cwd.is_dir():
            raise InvalidInputError(f"The agent's working directory, {cwd}, is not a folder.")
        self._models.update(models := (agent.model, *agent.fallback, *agent.models.values()))
        secrets = secrets_of(*models)
        names, keys = tuple(agent.models), agent.pass_keys
        return ToolContext(self._client, session, cwd, secrets, names, tools, pass_keys=keys)

    async def _run(
        self,
        session: str,
        given: Agent,
        slot: Slot,
        output: Any = None,
        *,
        is_top: bool = False,
        hosted: bool = False,
        **claim: Any,
    ) -> Any:
        """A refused key is raised up to whoever asked. If `hosted`, nobody did, so it waits."""
        answer, supervisor = _answer_type(output), self._client.supervisor.nested()
        if isinstance(claim.get("prompt"), str):
            claim["prompt"] = self.tool_context(session, given).redact(claim["prompt"])
        ending = Ending(supervisor)
        handoff = self._handoff(supervisor, self._client, session, ending, slot)
        in_threads, draft = list[str](), DraftSender()
        claimed, agent = await handoff.head(given)

        async def open_head() -> DriverContext:
            nonlocal agent
            id, agent = await handoff.head(given)
            history = self._histories.of(id, lease.first_message if is_top else None)
            briefed, tools = _briefed(agent, answer, is_top), self.tool_context(session, agent)
            tools = evolve(tools, in_threads=in_threads)
            if id != claimed:
                run, settings = await self._client.open_run(), _settings(agent, tools)
                await self._client.call(
                    reconfigure_agent(session=session, run=run, settings=settings)
                )
            draft.reset()
            context = DriverContext(briefed, tools, lease, history, hosted=hosted, draft=draft)
            if agent.agents_md:
                context.read_agents_md()
            return context

        async with self._claimed(session, agent, in_threads, not is_top, **claim) as lease:
            turns = Turns(open_head, handoff, slot, answer)
            # Whatever its tools: it may have subagents from when it had others.
            run = self._subagent_runner(lambda: agent, lease, hosted)
            work = OwnTurns(lease.epoch, turns, handoff, slot)
            actor = AgentActor(supervisor, self._client, session, ending, run, work)
            try:
                async with draft.sending(self.tool_context(session, agent), lease.epoch):
                    step: Step = await ending.wait_for(actor) or await turns.last_step()
            finally:
                await turns.close()
            if step.move == "interrupted":
                raise interruption(session, step.detail)
        return answer.parse(step.detail) if answer else step.detail

    @asynccontextmanager
    async def _claimed(
        self,
        session: str,
        agent: Agent,
        in_threads: Sequence[str] = (),
        is_subagent: bool = False,
        **claim: Any,
    ) -> AsyncIterator[Lease]:
        run, failed = await self._client.open_run(), None
        ctx = self.tool_context(session, agent)
        settings = _settings(agent, ctx)
        claim |= {"settings": settings, "budget": agent.budget, "secrets": list(ctx.secrets)}
        lease = await self._client.call(
            claim_session(session=session, run=run, **claim), shield="once_sent"
        )
        if lease.interrupted:
            raise interruption(session, lease.interrupted)
        try:
            yield lease
        except Exception as error:
            # A subagent fails. Any other session stays as it is, to be resumed.
            if is_subagent and not isinstance(error, _NOT_FAILURES):
                failed = ctx.redact(_cause(error))[:2000]
            raise
        finally:
            releasing = release_session(
                session=session, run=run, failed=failed, still_running=list(in_threads)
            )
            await clean_up(self._client, releasing)

    def _subagent_runner(
        self, parent: Callable[[], Agent], lease: Lease, hosted: bool
    ) -> Callable[[Assignment], Awaitable[None]]:
        locks = defaultdict[str, trio.Lock](trio.Lock)
        return partial(self._run_subagent, parent, lease, hosted, locks)

    async def _run_subagent(
        self,
        parent: Callable[[], Agent],
        lease: Lease,
        hosted: bool,
        locks: dict[str, trio.Lock],
        assignment: Assignment,
    ) -> None:
        session, job = assignment.session, assignment.job
        try:
            if assignment.original:
                raise InvalidInputError(
                    f"This store is a copy of {assignment.original}, and its folder, "
                    f"{assignment.settings.cwd}, is the original's. Start a new member."
                )
            agent = narrowed(parent(), assignment.settings)
            # A child's next job waits until its last has wound up.
            async with locks[session], Slot(self._limiter(lease)).held() as slot:
                await self._run(session, agent, slot, hosted=hosted, job=job)
        except (StoreError, KeyRefusedError):
            raise
        except (AgentInterruptedError, StaleError):
            return  # Its job has ended, or is another process's now.
        except Exception as error:  # Its siblings go on. One that never began still has its job.
            reason = self.tool_context(session, parent()).redact(_cause(error))[:900]
            await self._client.call(cancel_jobs(ids=[job], reason=f"it could not run: {reason}"))

    def _limiter(self, lease: Lease) -> trio.CapacityLimiter:
        limiter = self._limiters.setdefault(lease.tree, trio.CapacityLimiter(lease.concurrency))
        limiter.total_tokens = lease.concurrency
        return limiter


def _check(agent: object) -> None:
    if not isinstance(agent, Agent):
        raise InvalidInputError(
            f"The first argument is a callboard.Agent(model), not a {type(agent).__name__}."
        )
    check_fallbacks(agent)
    api_keys.check_set(agent.pass_keys)


def _settings(agent: Agent, ctx: ToolContext) -> Settings:
    return Settings(
        agent.model.name, agent.effort, agent.policy.permissions, tuple(ctx.tools), str(ctx.cwd)
    )


def _answer_type(output: Any) -> AnswerType | None:
    return None if output in (None, str) else AnswerType(output)


def interruption(session: str, why: str) -> AgentInterruptedError:
    return AgentInterruptedError(f"The agent in {session} was stopped: {why}.")


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, CallboardError) else f"{type(error).__name__}: {error}"


def _briefed(agent: Agent, answer: AnswerType | None, is_top: bool) -> Agent:
    parts = [agent.instructions, "" if is_top else _AS_SUBAGENT]
    if agent.models:
        parts.append(f"A subagent's model can be: {', '.join(agent.models)}.")
    if answer:
        parts.append(answer.instruction)
    return evolve(agent, instructions="\n\n".join(filter(None, parts)))
