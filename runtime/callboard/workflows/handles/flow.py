from __future__ import annotations

import uuid
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

from callboard.client.session import Session
from callboard.jobs.commands.options import CommandLike, CommandOptions
from callboard.jobs.handles.group import Group, GroupBlock
from callboard.jobs.handles.job import Job
from callboard.jobs.options import FunctionOptions, JobOptions
from callboard.kernel import values
from callboard.sessions.ops import SessionInfo
from callboard.waits.conditions import Target
from callboard.waits.events import Mode
from callboard.waits.handles import WaitOptions
from callboard.waits.ops import Outcome

if TYPE_CHECKING:
    from callboard.agents.agent import Agent
    from callboard.agents.images import Picture
    from callboard.workflows.definition import Workflow
    from callboard.workflows.handles.client import FlowClient

T = TypeVar("T")


class Flow:
    """What a workflow does everything through. Each call is recorded, and a replay gets the record.

    So are the calls of the handles that it returns. A call that the workflow cancels is recorded as
    abandoned. Every `key` here is the workflow's own, and names the call in place of its arguments.
    """

    id: str
    """That of the workflow's job."""

    def __init__(self, client: FlowClient) -> None:
        self._client, self.id = client, client.id

    def __repr__(self) -> str:
        return f"<Flow {self.id}>"

    @property
    def session(self) -> Session:
        """The session that it was started in. The calls of this handle are recorded too."""
        return _session(self._client, self._client.session)

    @overload
    async def step(
        self,
        function: Callable[..., Coroutine[Any, Any, T]],
        /,
        *args: Any,
        key: str | None = None,
        name: str | None = None,
        once: bool = False,
        retries: int = 0,
        backoff: float = 1.0,
        timeout: float | None = None,
        **keywords: Any,
    ) -> T: ...
    @overload
    async def step(
        self,
        function: Callable[..., T],
        /,
        *args: Any,
        key: str | None = None,
        name: str | None = None,
        once: bool = False,
        retries: int = 0,
        backoff: float = 1.0,
        timeout: float | None = None,
        **keywords: Any,
    ) -> T: ...
    async def step(
        self,
        function: Callable[..., Any],
        /,
        *args: Any,
        key: str | None = None,
        name: str | None = None,
        once: bool = False,
        retries: int = 0,
        backoff: float = 1.0,
        timeout: float | None = None,
        **keywords: Any,
    ) -> Any:
        """Call `function(*args, **keywords)`, unless that has finished before.

        Its result or its error is saved when this returns, and is what a replay gets. A step that
        is cut off by a crash runs again, with the same `current_step().idempotency_key`.

        A call is matched by the function's name, without its module, and its arguments. A method's
        object and a closure are left out, so two concurrent calls that differ only in those are
        refused: give each a `key`. Inside a step, handles work but are not recorded, this only
        calls its function, and `sleep`, `receive`, `now` and `uuid` raise.

        A crash starts the count of retries again. A thread cannot be stopped at its time-out, and
        should look at `current_step().cancelled`. With `once`, a step that timed out is not
        retried. A rebuilt HTTP error's `response` keeps its `status_code`, and the first 65,536
        characters of its body as `text` and `json()`.

        Args:
            function: An `async def` runs on the program's loop, and a plain `def` in a thread.
            *args: They are not stored. Their fingerprint tells this call from others.
            key: Tells it from others in place of its name and arguments. A client or a connection
                as an argument needs one.
            name: In place of the function's, so that the function can be renamed.
            once: Save its start too, and never run it again if it is cut off.
            retries: Further attempts if it raises or times out.
            backoff: Seconds before the first retry. It doubles with each.
            timeout: Seconds for each attempt.
            **keywords: As `args`.

        Raises:
            Exception: Whatever the function raised, rebuilt from its record.
            TimeoutError: The last attempt took too long.
            OutcomeUnknownError: It has `once`, and was cut off.
            InvalidInputError: An option is not valid, the arguments need a `key`, or the result
                cannot be stored.
        """
        limits = (once, retries, backoff, timeout)
        return await self._client.step(function, args, keywords, key, name, limits)

    async def sleep(self, seconds: float, *, key: str | None = None) -> None:
        """Wait until `seconds` have passed since this was first called, across restarts too.

        Args:
            key: Tells it from other sleeps of the same length.
        """
        await self._client.sleep(seconds, key)

    async def receive(
        self, name: str, *, timeout: float | None = None, key: str | None = None
    ) -> Any:
        """Take the oldest message of this `name` from `job.signal`, and return its payload.

        A message that was sent earlier is kept for it. Cancelling this call takes none.

        Args:
            timeout: Seconds to wait, counted across restarts.
            key: Tells it from other calls with the same name.

        Raises:
            TimeoutError: None was sent in time.
        """
        return values.load(await self._client.receive(name, timeout, key))

    async def now(self, *, key: str | None = None) -> float:
        """The Unix time when this was first called. A `key` tells it from other calls."""
        now: float = await self._client.value("now", key, None)
        return now

    async def uuid(self, *, key: str | None = None) -> str:
        """A random UUID, the same at each replay. A `key` tells it from other calls."""
        text: str = await self._client.value("uuid", key, str(uuid.uuid4()))
        return text

    # A session's

    async def run(self, command: CommandLike, **options: Unpack[CommandOptions]) -> Job[None]:
        """As `Session.run`, with the same `command` and `options`. It is started once."""
        return await self.session.run(command, **options)

    async def run_all(
        self,
        commands: Iterable[CommandLike],
        *,
        limit: int | None = None,
        **options: Unpack[CommandOptions],
    ) -> Group[None]:
        """As `Session.run_all`, with the same `commands`, `limit` and `options`."""
        return await self.session.run_all(commands, limit=limit, **options)

    async def spawn(
        self, function: Callable[..., Any], /, *args: Any, **options: Unpack[FunctionOptions]
    ) -> Job[Any]:
        """As `Session.spawn`, with the same `function`, `args` and `options`.

        If its process ends first, the next one that holds the workflow runs it again.
        """
        return await self.session.spawn(function, *args, **options)

    async def map(
        self,
        function: Callable[[Any], Any],
        items: Iterable[Any],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[Any]:
        """As `Session.map`, with the same `function`, `items`, `limit` and `options`.

        If their process ends, the next one that holds the workflow runs those that are unfinished.
        """
        return await self.session.map(function, items, limit=limit, **options)

    async def start(
        self,
        workflow: Workflow[T] | str,
        /,
        *args: Any,
        keywords: dict[str, Any] | None = None,
        **options: Unpack[JobOptions],
    ) -> Job[T]:
        """As `Session.start`, with the same `workflow`, `args`, `keywords` and `options`."""
        return await self.session.start(workflow, *args, keywords=keywords, **options)

    def group(
        self, label: str, *, mode: Mode = "all", limit: int | None = None, check: bool = False
    ) -> GroupBlock:
        """As `Session.group`, with the same `label`, `mode`, `limit` and `check`.

        Its jobs go on while the workflow is parked or paused.
        """
        return self.session.group(label, mode=mode, limit=limit, check=check)

    async def wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        **options: Unpack[WaitOptions],
    ) -> Outcome:
        """As `Session.wait`, with the same `targets`, `mode` and `options`.

        The wait ends with the workflow, unless that was stopped, and a retry begins it afresh. A
        wait from `flow.session.create_wait` also outlasts a failure, and keeps its first deadline.
        """
        return await self.session.wait(*targets, mode=mode, **options)

    async def ask(
        self,
        agent: Agent,
        prompt: str,
        *,
        output: Any = None,
        images: Iterable[Picture] = (),
        key: str | None = None,
    ) -> Any:
        """As `Session.ask`, with the same `agent`, `prompt`, `output` and `images`.

        The agent works in a child session that is named after the workflow's job, so it remembers
        this workflow's earlier questions and no other's. After a crash it goes on from its
        transcript. A question that is asked while another is open gets a session of its own.

        If someone has interrupted or cancelled the agent meanwhile, this raises
        AgentInterruptedError, and a retry goes on. Its sessions are pruned with the workflow.

        Args:
            key: Tells it from other questions in place of its prompt.
        """
        from callboard.agents.images import images_of

        question = (agent, prompt, output, images_of(images))
        return await self._client.ask_own(partial(_session, self._client), question, key)


def _session(client: FlowClient, name: str) -> Session:
    return Session(client, SessionInfo(client.head, name, None, 0))
