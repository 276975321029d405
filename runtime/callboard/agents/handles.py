"""The part of a session's handle that is about models: ours to run, or the user's own."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from pydantic import TypeAdapter

from callboard.client.client import TrioClient
from callboard.client.parts import SessionPart
from callboard.jobs.functions.attempt import current_job
from callboard.jobs.handles.functions import start_functions
from callboard.jobs.handles.group import Group, started_group
from callboard.jobs.handles.starts import check_names, gather
from callboard.jobs.options import JobOptions
from callboard.kernel.errors import InvalidInputError

if TYPE_CHECKING:
    from callboard.agents.agent import Agent
    from callboard.agents.conversations.messages import Letter
    from callboard.agents.conversations.ops import AgentInfo
    from callboard.agents.conversations.values import Message, Usage
    from callboard.agents.mail.events import Lane
    from callboard.agents.policy import Policy
    from callboard.agents.runner import AgentRunner
    from callboard.agents.tools.catalogue import ToolChoice
    from callboard.agents.tools.tool import Reply

T = TypeVar("T")


class HasAnAgent(SessionPart):
    if TYPE_CHECKING:

        def _agent_runner(self, client: TrioClient) -> AgentRunner:
            """Handoff, the layer above, supplies it with its own actor plugged in."""

    # Our loop

    @overload
    async def ask(self, agent: Agent, prompt: str | None = None) -> str: ...
    @overload
    async def ask(self, agent: Agent, prompt: str | None = None, *, output: type[T]) -> T: ...
    async def ask(self, agent: Agent, prompt: str | None = None, *, output: Any = None) -> Any:
        """Run an agent until it has answered, and has no open wait or live subagent.

        With no prompt, or the one that it was still working on, it resumes. Cancelling this call
        leaves it to be resumed, and its jobs running.
        """
        return await self._client.on_trio(
            lambda client: self._agent_runner(client).ask(self.name, agent, prompt, output)
        )

    @overload
    async def ask_each(
        self,
        agent: Agent,
        prompts: Iterable[str],
        *,
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[str]: ...
    @overload
    async def ask_each(
        self,
        agent: Agent,
        prompts: Iterable[str],
        *,
        output: type[T],
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[T]: ...
    async def ask_each(
        self,
        agent: Agent,
        prompts: Iterable[str],
        *,
        output: Any = None,
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[Any]:
        """As `map`, with a subagent for each prompt. By key, each resumes from its transcript."""
        arguments = [] if isinstance(prompts, str) else [(prompt,) for prompt in gather(prompts)]
        if isinstance(prompts, str) or not all(isinstance(each, str) for (each,) in arguments):
            raise InvalidInputError("ask_each() takes a list of prompts. For one, use ask().")
        if elsewhere := options.keys() & {"queue", "process", "batch"}:
            raise InvalidInputError(
                f"ask_each() takes no {min(elsewhere)}=: subagents run in this process."
            )
        check_names(options, JobOptions)
        ask_child = await self._client.on_trio(
            lambda client: self._agent_runner(client).prepare(self.name, agent, output)
        )

        async def subagent(_: object, prompt: str) -> Any:
            return await ask_child(current_job().id, prompt)

        started, held = await start_functions(
            self._client,
            partial(subagent, _question(agent, output)),  # A key sees arguments, and no closure.
            arguments,
            on_trio=True,
            session=self.name,
            grouped=True,
            limit=limit,
            **options,
        )
        return started_group(self._client, self.name, started, held)

    async def send(self, text: str, *, lane: Lane = "queue", key: str | None = None) -> str:
        """Write to the agent as a person: `queue` for when it is free, `steer` for next step."""
        from callboard.agents.conversations.messages import send_message

        return (
            await self._client.call(send_message(to=self.name, text=text, lane=lane, key=key))
        ).id

    async def inbox(self) -> list[Letter]:
        """For a script: take the unread mail, in order. To wait for some, wait on `mail:any`.

        The next `inbox` or `next_wake` of this session confirms it, as does finishing the block.
        After a crash or an exception before that, it is given again with `repeated` set.
        """
        return await self._client.on_trio(_inbox, self.name)

    async def interrupt(self) -> bool:
        """Stop what the agent is doing; its jobs and waits go on. Returns whether it was busy."""
        from callboard.agents.conversations.messages import interrupt_agent

        return await self._client.call(interrupt_agent(session=self.name))

    # Your own loop

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str = "{}",
        *,
        policy: Policy | None = None,
        tools: Iterable[ToolChoice] | None = None,
        cwd: str | os.PathLike[str] = ".",
        queues: Iterable[str] = (),
    ) -> Reply:
        """Call a tool as a model would, with a dict or the model's JSON. A mistake is in the reply.

        It is trusted, unless you give a `policy`. `tools` narrows or extends what can be called.
        `queues` are those that `job_start` may name.
        """
        return await self._client.on_trio(
            _call, self.name, tool, arguments, policy, tools, cwd, queues
        )

    async def next_wake(self, *, wait: bool = True) -> str | None:
        """Sleep until a tool's wait is ready or a message comes, and return the text for the model.

        None means that there is no news, and that with no open wait none is to be expected;
        without `wait`, only that there is none now. News is confirmed, or repeated, as in `inbox`.
        """
        return await self._client.on_trio(_next_wake, self.name, wait)

    async def card(self) -> str:
        """The context card, to put last in each request and keep out of the transcript."""
        from callboard.agents.conversations.ops import get_card

        return await self._client.call(get_card(session=self.name))

    async def record(
        self, *messages: Message, usage: Usage | None = None, cost: float | None = None
    ) -> None:
        """Add to the transcript and the account, which the page shows."""
        from callboard.agents.conversations.steps import record_messages

        await self._client.call(
            record_messages(session=self.name, messages=list(messages), usage=usage, cost=cost)
        )

    async def host(self, agent: Agent) -> None:
        """Run this session's subagents with `agent`, until the `open_runtime` block ends."""
        await self._client.on_trio(
            lambda client: client.start_beside(self._agent_runner(client).serve, self.name, agent)
        )

    # Looking

    async def agent_info(self) -> AgentInfo:
        """What its agent is doing, and what it and its tree have spent."""
        from callboard.agents.conversations.ops import get_agent

        return await self._client.call(get_agent(session=self.name))

    async def transcript(self, id: str | None = None) -> list[Message]:
        """Of the lineage's head, or of the session in its chain with that `id`."""
        from callboard.agents.conversations.ops import read_transcript

        messages: list[Message] = []
        while page := await self._client.call(
            read_transcript(session=self.name, start=len(messages), id=id)
        ):
            messages += page
        return messages


def _question(agent: Agent, output: Any) -> list[object]:
    """What a key compares beside the prompt. A tool's code and limits may be mended meanwhile."""
    model = [agent.model.name, getattr(agent.model, "_url", None), agent.effort]
    schema = None if output is None else TypeAdapter(output).json_schema()
    means = [sorted(each.name for each in agent.tools), agent.policy.permissions]
    return [model, agent.instructions, os.path.abspath(agent.cwd), schema, means]


async def _call(
    client: TrioClient,
    session: str,
    name: str,
    arguments: Mapping[str, Any] | str,
    policy: Policy | None,
    choices: Iterable[ToolChoice] | None,
    cwd: str | os.PathLike[str],
    queues: Iterable[str],
) -> Reply:
    from callboard.agents.agent import secrets_of
    from callboard.agents.tools.calling import call_tool
    from callboard.agents.tools.catalogue import BUILT_IN, choose
    from callboard.agents.tools.tool import ToolContext
    from callboard.queues.tools import allowing

    tools = allowing(queues, BUILT_IN.values() if choices is None else choose(choices))
    ctx = ToolContext(client, session, Path(os.path.abspath(cwd)), secrets_of(), (), tools)
    return await call_tool(ctx, name, arguments, policy, os.urandom(8).hex(), resumable=False)


async def _inbox(client: TrioClient, session: str) -> list[Letter]:
    from callboard.agents.conversations.messages import take_mail

    return await client.call_through(take_mail(session=session, run=await client.open_run()))


async def _next_wake(client: TrioClient, session: str, wait: bool) -> str | None:
    from callboard.agents.conversations.offers import await_news, take_news

    run = await client.open_run()
    while True:
        wake = await client.call_through(take_news(session=session, run=run, waking=wait))
        if wake.text or not (wait and wake.more_may_come):
            return wake.text
        await client.call(await_news(session=session))
