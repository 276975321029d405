"""The part of a session's handle that is about models: ours to run, or the user's own."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from pydantic import TypeAdapter

from callboard.client.client import Client, TrioClient, local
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
    from callboard.agents.conversations.values import Message
    from callboard.agents.images import Picture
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
    async def ask(
        self, agent: Agent, prompt: str | None = None, *, images: Iterable[Picture] = ()
    ) -> str: ...
    @overload
    async def ask(
        self,
        agent: Agent,
        prompt: str | None = None,
        *,
        output: type[T],
        images: Iterable[Picture] = (),
    ) -> T: ...
    async def ask(
        self,
        agent: Agent,
        prompt: str | None = None,
        *,
        output: Any = None,
        images: Iterable[Picture] = (),
    ) -> Any:
        """Run an agent until it has answered, and has no open wait or live subagent.

        Each message is saved as it comes, and the answer is saved when this returns. Cancelling
        this call leaves the request to be resumed, and its jobs running.

        An answer that does not fit `output` is sent back with the reasons, up to three times. An
        agent in a process that is attached to another's store carries on when that owner dies.

        Args:
            agent: The model, with its tools and its limits.
            prompt: With none, or the one that it was still working on, it resumes.
            output: A type for the answer, which the model then gives as JSON. By default, text.
            images: Up to 8 that go with the prompt: each a path, bytes or a `models.Image`.

        Raises:
            AgentInterruptedError: Someone interrupted the agent, or cancelled its session.
            BudgetError: The budget or `max_steps` is used up.
            StuckError: The agent kept repeating a call that fails.
            ModelError: The model's call failed for good, or its answer does not fit `output`.
            InvalidInputError: An argument is not valid, or there is nothing to resume.
            CallboardError: An agent is already at work in this session, or one of its MCP servers
                does not start.
        """
        from callboard.agents.images import images_of

        if (shown := images_of(images)) and not prompt:
            raise InvalidInputError("Images go with a prompt. Say what to do with them.")
        return await self._client.on_trio(ask_agent, self, agent, prompt, output, shown)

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
        """As `map`, with a subagent for each prompt. By key, each resumes from its transcript.

        The jobs are saved when this returns. A cancelled call may still have started them.

        A key compares the prompts, the output type, and the agent's model, instructions, folder,
        permissions and tools' names. It does not compare a tool's code, rules or limits, so you can
        mend those and keep what had finished. Interrupting or cancelling a subagent's session fails
        its job, and a retry of the job resumes it.

        Args:
            agent: The model of every subagent, with its tools and its limits.
            prompts: One for each subagent.
            output: A type for each answer. By default, text.
            limit: How many may run at once, within the budget's `concurrency`.
            options: As for `map`, but for `queue`, `process` and `batch`.

        Raises:
            InvalidInputError: An argument is not valid.
            KeyConflictError: The key already names other work.
        """
        arguments = [] if isinstance(prompts, str) else [(prompt,) for prompt in gather(prompts)]
        if isinstance(prompts, str) or not all(isinstance(each, str) for (each,) in arguments):
            raise InvalidInputError("ask_each() takes a list of prompts. For one, use ask().")
        if elsewhere := options.keys() & {"queue", "process", "batch"}:
            raise InvalidInputError(
                f"ask_each() takes no {min(elsewhere)}=: subagents run in this process."
            )
        check_names(options, JobOptions)
        asking = (self.name, agent, output, self._client.workflow)
        ask_child = await self._client.on_trio(
            local(lambda client: self._agent_runner(client).prepare(*asking))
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

    async def send(
        self,
        text: str,
        *,
        lane: Lane = "queue",
        key: str | None = None,
        images: Iterable[Picture] = (),
    ) -> str:
        """Write to the agent as a person, and return the message's id.

        The message is saved when this returns. A cancelled call may still have sent it.

        Messages arrive in order within their lane. An agent that is paused by a rate limit reads
        none until the pause ends. `next_wake` and MCP clients get only the text, with a note that
        there were images; `inbox` has those.

        Args:
            text: The message.
            lane: `queue` is read when the agent is free, and `steer` at its next step. `quiet` is
                read then too, but wakes nobody.
            key: A message with the same key is sent once.
            images: Up to 8 that go with it: each a path, bytes or a `models.Image`.

        Raises:
            InvalidInputError: An argument is not valid.
            CallboardError: The mailbox is full, or this is a one-shot subagent that has ended.
        """
        from callboard.agents.conversations.messages import send_message
        from callboard.agents.images import images_of

        sending = send_message(text, to=self.name, lane=lane, key=key, images=images_of(images))
        return (await self._client.call(sending)).id

    async def inbox(self) -> list[Letter]:
        """For a script: take the unread mail, in order. To wait for some, wait on `mail:any`.

        The next `inbox` or `next_wake` of this session confirms it, as does finishing the block.
        After a crash or an exception before that, it is given again with `repeated` set.

        Raises:
            CallboardError: An agent is at work in this session, and reads its own mail.
        """
        return await self._client.on_trio(_inbox, self.name)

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
        """Call a tool as a model would. A mistake or a refusal is in the reply.

        What the tool did is saved when this returns, but the call is not added to the transcript.
        Cancelling withdraws a pending approval, and undoes nothing.

        Args:
            tool: Its name.
            arguments: A dict, or the model's JSON.
            policy: What may run without asking. With none, the call is trusted.
            tools: Narrows or extends what can be called. By default, every built-in tool.
            cwd: The folder for commands and files.
            queues: Those that `job_start` may name.

        Raises:
            InvalidInputError: `tools` or `queues` is not valid.
        """
        return await self._client.on_trio(
            _call, self.name, tool, arguments, policy, tools, cwd, queues
        )

    async def next_wake(self, *, wait: bool = True) -> str | None:
        """Sleep until a tool's wait is ready or a message comes, and return the text for the model.

        None means that there is no news, and that with no open wait none is to be expected. News
        is confirmed, or repeated, as in `inbox`. Cancelling the sleep takes none.

        Args:
            wait: With False, return at once. None then only means that there is no news now.
        """
        return await _next_wake(self._client, self.name, wait)

    async def host(self, agent: Agent) -> None:
        """Run this session's subagents, until the `open_runtime` block ends.

        This returns once they can be started. Any that are unfinished at the end can be resumed.

        Args:
            agent: Each subagent gets its model, and at most its tools and permissions.

        Raises:
            CallboardError: An agent is already at work in this session.
        """
        await self._client.on_trio(_serve, self, agent)

    async def transcript(self, id: str | None = None) -> list[Message]:
        """Every message of a session, in order. It saves nothing.

        Args:
            id: One of the sessions of the chain; by default its head.

        Raises:
            NotFoundError: That session is not in this chain.
        """
        from callboard.agents.history import read_all

        return await read_all(self._client, self.name, id=id)


async def ask_agent(
    client: TrioClient,
    session: HasAnAgent,
    agent: Agent,
    prompt: str | None,
    output: Any,
    images: Any,
    key: str | None = None,
    workflow: str | None = None,
) -> Any:
    runner = session._agent_runner(client)
    return await runner.ask(session.name, agent, prompt, output, images, key, workflow)


@local
async def _serve(client: TrioClient, session: HasAnAgent, agent: Agent) -> None:
    await client.start_beside(session._agent_runner(client).serve, session.name, agent)


def _question(agent: Agent, output: Any) -> list[object]:
    """What a key compares beside the prompt. A tool's code and limits may be mended meanwhile."""
    model = [agent.model.name, getattr(agent.model, "_url", None), agent.effort]
    schema = None if output is None else TypeAdapter(output).json_schema()
    names = [*(each.name for each in agent.tools), *(f"mcp__{name}" for name in agent.mcp_servers)]
    means = [sorted(names), agent.policy.permissions]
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
    from callboard.agents.models.model import secrets_of
    from callboard.agents.tools.calling import call_tool
    from callboard.agents.tools.gathering import BuiltInTools
    from callboard.agents.tools.tool import Tool, ToolContext
    from callboard.queues.tools import allowing

    tools: Mapping[str, Tool[Any]]
    if choices is None:
        tools = BuiltInTools(queues)
    else:
        from callboard.agents.tools.catalogue import choose

        tools = allowing(queues, choose(choices))
    ctx = ToolContext(client, session, Path(os.path.abspath(cwd)), secrets_of(), (), tools)
    return await call_tool(ctx, name, arguments, policy, os.urandom(8).hex(), resumable=False)


async def _inbox(client: TrioClient, session: str) -> list[Letter]:
    from callboard.agents.conversations.messages import take_mail

    return await client.call(
        take_mail(session=session, run=await client.open_run()), shield="once_sent"
    )


async def _next_wake(client: Client, session: str, wait: bool) -> str | None:
    from callboard.agents.conversations.offers import await_news, take_news

    run = await client.open_run()
    while True:
        wake = await client.call(
            take_news(session=session, run=run, waking=wait), shield="once_sent"
        )
        if wake.text or not (wait and wake.more_may_come):
            return wake.text
        await client.call(await_news(session=session))
