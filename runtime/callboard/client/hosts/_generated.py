# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="no-any-return, misc"
from __future__ import annotations

import os
from collections.abc import (
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from datetime import datetime
from pathlib import Path
from types import TracebackType
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Self,
    TypeVar,
    TypeVarTuple,
    Unpack,
    overload,
)

from callboard.client.hosts.twins import Twin, drive, iterate, wrap
from callboard.client.runtime import Runtime as AsyncRuntime
from callboard.client.session import Session as AsyncSession
from callboard.jobs.commands.options import CommandLike, CommandOptions, StrPath
from callboard.jobs.handles.finding import Statuses
from callboard.jobs.handles.group import Group as AsyncGroup
from callboard.jobs.handles.group import GroupBlock as AsyncGroupBlock
from callboard.jobs.handles.job import Job as AsyncJob
from callboard.jobs.handles.job import JobError
from callboard.jobs.info import JobInfo
from callboard.jobs.options import FunctionOptions, JobOptions, TimeoutOrZero
from callboard.jobs.output.files import Stream
from callboard.jobs.output.values import PAGE_BYTES, OutputPage
from callboard.kernel.pruning import Pruned
from callboard.learning.handles import Learning as AsyncLearning
from callboard.schedules.handles import Schedule as AsyncSchedule
from callboard.sessions import DEFAULT_SESSION
from callboard.tasks.handles import RoundOptions
from callboard.tasks.handles import Task as AsyncTask
from callboard.teams.handles import Ref
from callboard.teams.handles import Team as AsyncTeam
from callboard.waits.conditions import Handle, Target
from callboard.waits.events import Mode
from callboard.waits.handles import Wait as AsyncWait
from callboard.waits.handles import WaitOptions
from callboard.waits.ops import Outcome
from callboard.workflows.handles.flow import Flow as AsyncFlow

if TYPE_CHECKING:
    from pydantic import BaseModel

    from callboard.actors.info import ActorInfo
    from callboard.agents.accounts.ops import UsageLimit
    from callboard.agents.agent import Agent
    from callboard.agents.approvals.ops import ApprovalInfo
    from callboard.agents.conversations.messages import Letter, Sent
    from callboard.agents.conversations.ops import AgentInfo
    from callboard.agents.conversations.values import Message, Permissions, Usage
    from callboard.agents.goals.events import GoalStatus
    from callboard.agents.goals.ops import GoalInfo
    from callboard.agents.images import Picture
    from callboard.agents.mail.events import Lane
    from callboard.agents.models.model import Model
    from callboard.agents.policy import Policy
    from callboard.agents.todos.values import Board
    from callboard.agents.tools.catalogue import ToolChoice
    from callboard.agents.tools.tool import Reply
    from callboard.client.feed.snapshot import Snapshot
    from callboard.handoff.deciding import Advice
    from callboard.handoff.events import Choice
    from callboard.handoff.ops import ChainInfo
    from callboard.handoff.service import Health
    from callboard.handoff.settings import HandoffSettings
    from callboard.jobs.groups.ops import GroupInfo
    from callboard.jobs.pools.ops import PoolInfo
    from callboard.learning.routing import Route
    from callboard.learning.status import LearningStatus
    from callboard.schedules.ops import ScheduleInfo
    from callboard.sessions.ops import SessionInfo
    from callboard.tasks.events import TaskStatus
    from callboard.tasks.history.values import Diff, Restored, Version
    from callboard.tasks.values import (
        Briefing,
        Deletion,
        Document,
        Fact,
        LibraryInfo,
        Passage,
        Reference,
        Saved,
        TaskInfo,
    )
    from callboard.teams.info import TeamInfo, TicketInfo, TicketStatus
    from callboard.workflows.definition import Workflow
    from callboard.workflows.info import StepInfo
    from callboard.writeback.records import Records, Update
    from callboard.writeback.values import Receipt, Standing
A = TypeVar("A")
Args = TypeVarTuple("Args")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Flow(Twin, of=AsyncFlow):
    """What a workflow does everything through. Each call is recorded, and a replay gets the record.

    So are the calls of the handles that it returns. A call that the workflow cancels is recorded as
    abandoned. Every `key` here is the workflow's own, and names the call in place of its arguments.
    """

    @property
    def id(self) -> str:
        """That of the workflow's job."""
        return self._twin.id

    @property
    def session(self) -> Session:
        """The session that it was started in. The calls of this handle are recorded too."""
        return wrap(self._twin.session)

    @overload
    def step(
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
    def step(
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
    def step(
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
        return drive(
            self._twin.step(
                function,
                *args,
                key=key,
                name=name,
                once=once,
                retries=retries,
                backoff=backoff,
                timeout=timeout,
                **keywords,
            )
        )

    def sleep(self, seconds: float, *, key: str | None = None) -> None:
        """Wait until `seconds` have passed since this was first called, across restarts too.

        Args:
            key: Tells it from other sleeps of the same length.
        """
        drive(self._twin.sleep(seconds, key=key))

    def receive(self, name: str, *, timeout: float | None = None, key: str | None = None) -> Any:
        """Take the oldest message of this `name` from `job.signal`, and return its payload.

        A message that was sent earlier is kept for it. Cancelling this call takes none.

        Args:
            timeout: Seconds to wait, counted across restarts.
            key: Tells it from other calls with the same name.

        Raises:
            TimeoutError: None was sent in time.
        """
        return drive(self._twin.receive(name, timeout=timeout, key=key))

    def now(self, *, key: str | None = None) -> float:
        """The Unix time when this was first called. A `key` tells it from other calls."""
        return drive(self._twin.now(key=key))

    def uuid(self, *, key: str | None = None) -> str:
        """A random UUID, the same at each replay. A `key` tells it from other calls."""
        return drive(self._twin.uuid(key=key))

    def run(self, command: CommandLike, **options: Unpack[CommandOptions]) -> Job[None]:
        """As `Session.run`, with the same `command` and `options`. It is started once."""
        return wrap(drive(self._twin.run(command, **options)))

    def run_all(
        self,
        commands: Iterable[CommandLike],
        *,
        limit: int | None = None,
        **options: Unpack[CommandOptions],
    ) -> Group[None]:
        """As `Session.run_all`, with the same `commands`, `limit` and `options`."""
        return wrap(drive(self._twin.run_all(commands, limit=limit, **options)))

    def spawn(
        self, function: Callable[..., Any], /, *args: Any, **options: Unpack[FunctionOptions]
    ) -> Job[Any]:
        """As `Session.spawn`, with the same `function`, `args` and `options`.

        If its process ends first, the next one that holds the workflow runs it again.
        """
        return wrap(drive(self._twin.spawn(function, *args, **options)))

    def map(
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
        return wrap(drive(self._twin.map(function, items, limit=limit, **options)))

    def start(
        self,
        workflow: Workflow[T] | str,
        /,
        *args: Any,
        keywords: dict[str, Any] | None = None,
        **options: Unpack[JobOptions],
    ) -> Job[T]:
        """As `Session.start`, with the same `workflow`, `args`, `keywords` and `options`."""
        return wrap(drive(self._twin.start(workflow, *args, keywords=keywords, **options)))

    def group(
        self, label: str, *, mode: Mode = "all", limit: int | None = None, check: bool = False
    ) -> GroupBlock:
        """As `Session.group`, with the same `label`, `mode`, `limit` and `check`.

        Its jobs go on while the workflow is parked or paused.
        """
        return wrap(self._twin.group(label, mode=mode, limit=limit, check=check))

    def wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        **options: Unpack[WaitOptions],
    ) -> Outcome:
        """As `Session.wait`, with the same `targets`, `mode` and `options`.

        The wait ends with the workflow, unless that was stopped, and a retry begins it afresh. A
        wait from `flow.session.create_wait` also outlasts a failure, and keeps its first deadline.
        """
        return drive(self._twin.wait(*targets, mode=mode, **options))

    def ask(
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
        return drive(self._twin.ask(agent, prompt, output=output, images=images, key=key))


class Group(Twin, Generic[T], of=AsyncGroup):
    """A durable label over jobs. Only `cancel` touches the jobs themselves.

    Each call raises NotFoundError once the group is deleted or pruned.
    """

    @property
    def id(self) -> str:
        return self._twin.id

    def jobs(self) -> list[Job[T]]:
        """Its members, in input order. It saves nothing, so cancelling it leaves nothing."""
        return wrap(drive(self._twin.jobs()))

    @overload
    def results(self, *, return_exceptions: Literal[False] = False) -> list[T]: ...
    @overload
    def results(self, *, return_exceptions: Literal[True]) -> list[T | JobError]: ...
    def results(self, *, return_exceptions: bool = False) -> list[Any]:
        """Wait until every member has settled, and return their results in input order.

        It saves nothing. If it is cancelled, the jobs go on.

        Args:
            return_exceptions: Put each JobError in its job's place, and raise none.

        Raises:
            JobError: That of the first member that did not succeed.
        """
        return drive(self._twin.results(return_exceptions=return_exceptions))

    def as_completed(self) -> Iterator[Job[T]]:
        """Each member once, when it has settled, in the order in which they did.

        Leaving the loop early leaves nothing to close, and the jobs go on.
        """
        return iterate(self._twin.as_completed())

    def wait(self, *, mode: Mode = "all", **options: Unpack[WaitOptions]) -> Outcome:
        """As `Session.wait`, with each present member as a leaf.

        The wait is saved. Cancelling this call cancels the wait and no job.

        Args:
            mode: Whether `all` members must settle, or `any` one.
            options: The keys of `WaitOptions`.

        Raises:
            InvalidInputError: An argument is not valid, or the wait could never fire.
        """
        return drive(self._twin.wait(mode=mode, **options))

    def cancel(self) -> None:
        """Cancel every live member, and wait until they have ended. Safe to call twice.

        The cancel is saved when this returns, and is sent even if the caller is being cancelled.
        """
        drive(self._twin.cancel())

    def add(self, *jobs: Handle | str) -> None:
        """Add `jobs`, as handles or ids. A group stands for its present members.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            NotFoundError: One of them does not exist.
        """
        drive(self._twin.add(*jobs))

    def remove(self, *jobs: Handle | str) -> None:
        """Take `jobs` out of the group. They go on, and so do the waits on them.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            NotFoundError: One of them does not exist.
        """
        drive(self._twin.remove(*jobs))

    def rename(self, label: str) -> None:
        """Give the group a new `label`.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        drive(self._twin.rename(label))

    def delete(self) -> None:
        """Delete the label. Its jobs go on, and so do the waits on it.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        drive(self._twin.delete())

    def info(self) -> GroupInfo:
        """A group as it stands: its label, and exact counts by status.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.info())


class Job(Twin, Generic[T_co], of=AsyncJob):
    """A command, a function or a workflow. Cancelling a call here never cancels the job.

    Only `cancel`, `retry` and `signal` save anything. Each call raises NotFoundError once the job
    is pruned.
    """

    @property
    def id(self) -> str:
        return self._twin.id

    def info(self) -> JobInfo:
        """The job as it stands. It saves nothing, so cancelling it leaves nothing."""
        return drive(self._twin.info())

    def wait(self) -> JobInfo:
        """The job once it has settled, however it did. If this is cancelled, the job goes on."""
        return drive(self._twin.wait())

    def result(self) -> T_co:
        """Wait, and return a fresh copy of the stored result: None for a command.

        If this is cancelled, the job goes on.

        Raises:
            JobError: The job did not succeed.
        """
        return drive(self._twin.result())

    def cancel(self) -> None:
        """End the job, with its whole process tree, and wait for that. Safe to call twice.

        The cancel is saved when this returns, and is sent even if the caller is being cancelled.
        For a function or a subagent's tool that will not stop, the wait ends after 15 s.
        """
        drive(self._twin.cancel())

    def retry(self, *, step: str | int | None = None, go_on: bool = False) -> None:
        """Give a settled job a new attempt. A workflow goes on from the step that failed.

        The attempt is saved when this returns. A cancelled call may still have queued it.

        Args:
            step: For a workflow: run this step again, and all that were recorded after it. It is a
                name, a key, or a `seq` from `steps()`.
            go_on: For a workflow that stopped because its code did not fit its records: run the
                calls that have none.

        Raises:
            CallboardError: The job is live, is a subagent, or is another process's function.
        """
        drive(self._twin.retry(step=step, go_on=go_on))

    def signal(self, name: str, payload: object = None) -> None:
        """Send a workflow a message, which is kept until its `flow.receive(name)` takes it.

        The message is saved when this returns. A cancelled call may still have sent it.

        Args:
            name: The message's name.
            payload: What `receive` returns.

        Raises:
            InvalidInputError: The job is not a workflow, or the payload cannot be stored.
            CallboardError: The workflow has settled.
        """
        drive(self._twin.signal(name, payload))

    def steps(self) -> list[StepInfo]:
        """A workflow's steps so far, with its messages, recoveries and retries. It saves nothing.

        Raises:
            InvalidInputError: The job is not a workflow.
        """
        return drive(self._twin.steps())

    def output(
        self,
        *,
        stream: Stream | None = None,
        tail: int | None = None,
        grep: str | None = None,
        attempt: int | None = None,
    ) -> str:
        """The cleaned output so far. It saves nothing, so cancelling it leaves nothing.

        Args:
            stream: Only `stdout` or `stderr`. By default both, in order.
            tail: Only the last so many lines.
            grep: Only the lines that match this regular expression.
            attempt: Which attempt's, from 1. By default the last.

        Raises:
            InvalidInputError: An argument is not valid.
            NotFoundError: The job has had no such attempt.
        """
        return drive(self._twin.output(stream=stream, tail=tail, grep=grep, attempt=attempt))

    def raw_output(self, *, stream: Stream | None = None, attempt: int | None = None) -> bytes:
        """The bytes as they were written, less what a `max_output` that you chose has dropped.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            stream: Only `stdout` or `stderr`. By default both, in order.
            attempt: Which attempt's, from 1. By default the last.

        Raises:
            CallboardError: The output has some other gap, which bytes cannot mark.
        """
        return drive(self._twin.raw_output(stream=stream, attempt=attempt))

    def read(
        self,
        cursor: int = 0,
        *,
        limit: int = PAGE_BYTES,
        stream: Stream | None = None,
        raw: bool = False,
        grep: str | None = None,
        attempt: int | None = None,
        wait: bool = False,
    ) -> OutputPage:
        """One page of output. The page has the next cursor, and the job keeps none.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            cursor: Where to begin: 0, or an earlier page's `cursor`.
            limit: How many bytes to read, at most.
            stream: Only `stdout` or `stderr`. By default both, in order.
            raw: Give the bytes as they were written, in `chunks`.
            grep: Only the lines that match this regular expression.
            attempt: Which attempt's, from 1. By default the last.
            wait: Wait until there is something new, or the attempt has ended.

        Raises:
            InvalidInputError: An argument is not valid.
            NotFoundError: The job has had no such attempt.
        """
        return drive(
            self._twin.read(
                cursor, limit=limit, stream=stream, raw=raw, grep=grep, attempt=attempt, wait=wait
            )
        )

    def follow(
        self, *, stream: Stream | None = None, tail: int | None = None, grep: str | None = None
    ) -> Iterator[str]:
        """Each cleaned line, with its newline, as it comes, through retries, to the end.

        Leaving the loop early leaves nothing to close, and the job goes on.

        Args:
            stream: Only `stdout` or `stderr`. By default both, in order.
            tail: Begin with the last so many lines, and not at the start.
            grep: Only the lines that match this regular expression.
        """
        return iterate(self._twin.follow(stream=stream, tail=tail, grep=grep))

    def printed(self, pattern: str) -> str:
        """A leaf that settles when a cleaned line matches `pattern`, a regular expression."""
        return self._twin.printed(pattern)

    def write(self, data: str | bytes) -> None:
        """Write to a command started with `stdin=True`. Returns once its pipe has taken it all.

        Input is not saved. A cancelled call may have written some of it.

        Args:
            data: Bytes, or text to send as UTF-8.

        Raises:
            CallboardError: The command has no open input.
        """
        drive(self._twin.write(data))

    def close_stdin(self) -> None:
        """Give the command its end of file. Safe to call twice.

        Nothing is saved. A cancelled call may still have closed the input.

        Raises:
            CallboardError: The command was not started with `stdin=True`.
        """
        drive(self._twin.close_stdin())


class Learning(Twin, of=AsyncLearning):
    """A GitLearnOS repository, as one session reads and writes it."""

    @property
    def root(self) -> Path:
        return self._twin.root

    def status(self) -> LearningStatus:
        """All that the repository says, with no cap. It only reads."""
        return drive(self._twin.status())

    def route(self, intent: str, operations: Iterable[str] = ()) -> Route:
        """The operations that a request calls for, and what the mode allows. It only reads.

        Args:
            intent: What the learner asked for or did.
            operations: The names of those that it calls for, if you know them.
        """
        return drive(self._twin.route(intent, operations))

    def apply(self, operations: Iterable[Mapping[str, Any]], *, base: str) -> Receipt:
        """Write records as one commit, if the setup and the mode allow. Safe to repeat.

        The receipt says what was written, or why nothing was. Once submitted, a plan goes on
        whether or not this call is cancelled or its process dies.

        Args:
            operations: One for each file, as for the `learning_apply` tool.
            base: The revision that they were planned from, as `status` gave it.

        Raises:
            InvalidInputError: The plan is not valid, or is refused.
        """
        return drive(self._twin.apply(operations, base=base))

    def record(self, subject: str, event_id: str, title: str, body: str, *, base: str) -> Receipt:
        """Write one event. It saves, raises and is cancelled as `apply` is.

        Args:
            subject: The name of its folder under `subjects/`.
            event_id: Of a-z, 0-9 and -. Keep it when you retry.
            title: Its heading.
            body: Its text.
            base: As for `apply`.
        """
        return drive(self._twin.record(subject, event_id, title, body, base=base))


class Runtime(Twin, of=AsyncRuntime):
    """An open store. Its handles work until the `with` block ends."""

    @property
    def url(self) -> str | None:
        """The address of the feed, with its token, or None if there is no feed."""
        return self._twin.url

    def session(self, name: str = DEFAULT_SESSION) -> Session:
        """Open a lineage's head, or create it.

        The session is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name. `a/b` is the child `b` of `a`, which is created too.

        Raises:
            InvalidInputError: The name is not printable text, or sessions nest too deep.
        """
        return wrap(drive(self._twin.session(name)))

    def events(
        self,
        after: int | None = None,
        *,
        session: str | Iterable[str] = (),
        job: str | Iterable[str] = (),
        type: str | Iterable[str] = (),
    ) -> Iterator[dict[str, Any]]:
        """Every event after a `seq`, in order, for ever. Reading them saves nothing.

        Args:
            after: The last `seq` that you have. By default, that at the first `anext`.
            session: Only the events of these sessions.
            job: Only the events of these jobs.
            type: Only the events of these types.

        Raises:
            ReloadError: Those events have been pruned.
        """
        return iterate(self._twin.events(after, session=session, job=job, type=type))

    def prune(
        self, *, older_than: float = 0, everything: bool = False, session: str | None = None
    ) -> Pruned:
        """Delete settled work and its output. Its handles and ids then raise NotFoundError.

        The removal is saved when this returns. A cancelled call may still have made it, and then
        the next pruning deletes its files.

        Args:
            older_than: Keep what settled fewer than so many seconds ago.
            everything: Also delete what a broken-off run could resume, or another open run could
                still read.
            session: Only what this session and its descendants own.

        Raises:
            CallboardError: The removal is saved, but a file cannot be deleted.
        """
        return drive(
            self._twin.prune(older_than=older_than, everything=everything, session=session)
        )

    def actors(self) -> list[ActorInfo]:
        """The live actors of the owner and of every attached run, each before its children.

        It waits up to 2 s for a stopped process, and then lists only that process's `runtime`,
        with `answering` false.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.actors())

    def usage_limits(self) -> list[UsageLimit]:
        """The accounts that are at their usage limits.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.usage_limits())

    def lift_usage_limit(self, account: str) -> list[str]:
        """End a usage limit before its time, and return the sessions that it had paused, which go
        on.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            account: Its name, such as `acp:claude`.

        Raises:
            NotFoundError: It is not at its limit.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.lift_usage_limit(account))

    def goals(self) -> list[GoalInfo]:
        """Every goal that is not complete.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.goals())

    def snapshot(self, *, limit: int = 200) -> Snapshot:
        """The store as of one `seq`, with at most `limit` of each kind of thing.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            limit: How many of each kind. Live things come before the newest.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.snapshot(limit=limit))

    def pool(
        self,
        name: str,
        size: int | None = None,
        *,
        rate: int | None = None,
        per: float | None = None,
        clear_rate: bool = False,
    ) -> PoolInfo:
        """Create or change a limit that jobs of any session share. What you leave out stays as it
        is.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: What those jobs give as their `pool`.
            size: How many may run at once. Shrinking stops no job, and 0 holds every new one back.
            rate: How many may start in any `per` seconds, counting retries, and across restarts.
            per: The seconds to which `rate` applies. At first it is 60.
            clear_rate: Take the rate away.

        Raises:
            InvalidInputError: A new pool has neither a size nor a rate, or `per` has no rate.
        """
        return drive(self._twin.pool(name, size, rate=rate, per=per, clear_rate=clear_rate))

    def pools(self) -> list[PoolInfo]:
        """Every pool, by name.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.pools())

    def schedules(self) -> list[ScheduleInfo]:
        """Every schedule that is active or paused.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.schedules())

    def sessions(self) -> list[SessionInfo]:
        """Every lineage, each before its children.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.sessions())

    def configure_tasks(
        self,
        *,
        library: str | os.PathLike[str] | None = None,
        workspaces: str | os.PathLike[str] | None = None,
        lock_for: float | None = None,
    ) -> LibraryInfo:
        """Set where the store's tasks and new workspaces go, and how long a lock lasts.

        What is not given stays as it is. The reply has all three settings.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            library: The folder of tasks. Stores may share one.
            workspaces: Where new workspaces are made. It lies outside the store.
            lock_for: How many seconds a lock lasts.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        return drive(
            self._twin.configure_tasks(library=library, workspaces=workspaces, lock_for=lock_for)
        )

    def create_task(
        self,
        name: str,
        goal: str,
        *,
        workspace: str | os.PathLike[str] | None = None,
        next: str | None = None,
        items: Iterable[str] | None = None,
        references: Iterable[str | os.PathLike[str]] = (),
    ) -> Task:
        """Make a task, with a first snapshot of its workspace.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name, in any script. A name is used once.
            goal: With how to tell that it is met.
            workspace: An existing folder; by default a new one.
            next: The next step, for someone new.
            items: Items for the checklist.
            references: Paths to keep copies of.

        Raises:
            InvalidInputError: A task already has that name, or an argument is not valid.
        """
        return wrap(
            drive(
                self._twin.create_task(
                    name, goal, workspace=workspace, next=next, items=items, references=references
                )
            )
        )

    def tasks(self) -> list[TaskInfo]:
        """Every task of the library. One that cannot be read is `damaged`, with its problem.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.tasks())

    def task(self, name: str) -> Task:
        """Find a task by its name, in any case. It may be `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            name: The task's name, or a part that no other has.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        return wrap(drive(self._twin.task(name)))

    def teams(self) -> list[TeamInfo]:
        """Every team that has not been disbanded.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.teams())

    def approve(self, id: str, allow: bool = True, *, reason: str = "") -> ApprovalInfo:
        """Answer a pending approval, as a person.

        The answer is saved when this returns. A cancelled call may still have given it.

        Args:
            id: The approval's id.
            allow: Whether the tool call may go ahead.
            reason: What the model is told.

        Raises:
            NotFoundError: There is no such approval.
            StaleError: It is no longer pending.
        """
        return drive(self._twin.approve(id, allow, reason=reason))

    def job(self, id: str) -> Job[Any]:
        """The handle of the job with this `id`. It saves nothing, so cancelling it leaves nothing.

        Raises:
            NotFoundError: There is no such job, or it has been pruned.
        """
        return wrap(drive(self._twin.job(id)))

    def group(self, id: str) -> Group[Any]:
        """The handle of the group with this `id`. It saves nothing, so it is safe to cancel.

        Raises:
            NotFoundError: There is no such group, or it has been deleted or pruned.
        """
        return wrap(drive(self._twin.group(id)))

    def jobs(self, status: Statuses = None, *, last: int | None = None) -> list[JobInfo]:
        """The jobs of every session, oldest first. It saves nothing, so it is safe to cancel.

        Args:
            status: Only those with this status, or with one of these.
            last: Only the newest so many.
        """
        return drive(self._twin.jobs(status, last=last))

    def schedule(self, id: str) -> Schedule:
        """The handle of the schedule with that `id`. It saves nothing.

        Raises:
            NotFoundError: There is no such schedule.
        """
        return wrap(drive(self._twin.schedule(id)))

    def team(self, name: str) -> Team:
        """A handle that acts on the team `name` as a person, with no seat. It saves nothing.

        Raises:
            NotFoundError: There is no such team.
        """
        return wrap(drive(self._twin.team(name)))

    def wait(self, id: str) -> Wait:
        """The handle of the wait with this `id`. It saves nothing, so it is safe to cancel.

        Raises:
            NotFoundError: There is no such wait, or it has been pruned.
        """
        return wrap(drive(self._twin.wait(id)))


class Schedule(Twin, of=AsyncSchedule):
    """As a leaf of a wait, it settles when it next fires."""

    @property
    def id(self) -> str:
        return self._twin.id

    def info(self) -> ScheduleInfo:
        """Its state, when it is next due, and how often it has fired. It saves nothing."""
        return drive(self._twin.info())

    def pause(self) -> ScheduleInfo:
        """Keep it from firing.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            CallboardError: It has ended, and so cannot be paused or resumed.
        """
        return drive(self._twin.pause())

    def resume(self) -> ScheduleInfo:
        """Let it fire again. What recurs does not catch up.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            CallboardError: It has ended, and so cannot be paused or resumed.
        """
        return drive(self._twin.resume())

    def delete(self) -> ScheduleInfo:
        """Delete it. What it has already started goes on.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            CallboardError: It has ended, and so cannot be paused or resumed.
        """
        return drive(self._twin.delete())


class Session(Twin, of=AsyncSession):
    """A named context that owns work. The handle addresses its lineage, by `name`."""

    @property
    def id(self) -> str:
        return self._twin.id

    @property
    def name(self) -> str:
        return self._twin.name

    def child(self, name: str) -> Session:
        """Open, or create, the session `PARENT/name`. Cancelling this one ends its work too.

        The session is saved when this returns. A cancelled call may still have made it.

        Args:
            name: The last part of its name.

        Raises:
            InvalidInputError: The name is not printable text, or sessions nest too deep.
        """
        return wrap(drive(self._twin.child(name)))

    def run(self, command: CommandLike, **options: Unpack[CommandOptions]) -> Job[None]:
        """Start a command, and return without waiting for it to end.

        On return the job is saved. A cancelled call may still have started it.

        It has this process's umask, niceness, CPU affinity and resource limits. If the store's
        keeper was started with less, it gets the nearest that is allowed, and the first line of its
        stderr says what differs.

        Args:
            command: A string goes to `/bin/sh` or to `shell`, and a list is an argv.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool`, `priority`,
                `queue` and `max_output`, as for every job; and `cwd`, `env`, `shell`, `stdin`,
                `keep_children` and `detach`.

        Raises:
            InvalidInputError: The command or an option is not valid.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a live job that has other arguments.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        return wrap(drive(self._twin.run(command, **options)))

    @overload
    def spawn(
        self,
        function: Callable[[*Args], Coroutine[Any, Any, T]],
        /,
        *args: *Args,
        **options: Unpack[FunctionOptions],
    ) -> Job[T]: ...
    @overload
    def spawn(
        self, function: Callable[[*Args], T], /, *args: *Args, **options: Unpack[FunctionOptions]
    ) -> Job[T]: ...
    def spawn(self, function: Any, /, *args: Any, **options: Unpack[FunctionOptions]) -> Job[Any]:
        """Start `function(*args)`, and return without waiting for it to end.

        On return the job is saved. A cancelled call may still have started it.

        It runs with its own copy of the caller's context variables. Two attempts never run at once:
        a retry waits for the last one's thread, and its time-out counts from when that returns. If
        that takes over a minute, and longer than the time-out, the retry fails with the error type
        `StillRunning`.

        With `process`, it has the caller's directory, environment, `sys.path` and `sys.argv`, and
        an `async def` gets a new event loop: asyncio under `callboard.aio`, and otherwise Trio. The
        time-out counts from when the worker has done its imports, for which it has 60 s or the
        time-out if that is longer. If the worker dies, the job fails with the error type
        `ProcessDied`. Workers are reused, so globals, threads and children outlast a call. They
        are killed when the block ends, and run no `atexit` handler.

        Args:
            function: An `async def` runs here as a task, and a plain `def` in a thread. With
                `process` or `queue` it runs in another process, which imports it.
            *args: Its arguments. To pass a keyword, use `functools.partial`.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool`, `priority`,
                `queue` and `max_output`, as for every job; and `process`.

        Raises:
            InvalidInputError: The function or an option is not valid, or another process could not
                import the function or be sent its arguments.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a live job that has other arguments.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        return wrap(drive(self._twin.spawn(function, *args, **options)))

    def approvals(self) -> list[ApprovalInfo]:
        """Those pending in this session and below it. `rt.approve` answers one.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.approvals())

    def interrupt(self) -> bool:
        """Stop what an agent is doing. Its jobs and waits go on. Returns whether it was busy.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        return drive(self._twin.interrupt())

    def agent_info(self) -> AgentInfo:
        """What a session's agent is doing, and what it and its tree have spent.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.agent_info())

    def card(self) -> str:
        """The context card. When it changes, append it to your history, and leave it there.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.card())

    def record(
        self, *messages: Message, usage: Usage | None = None, cost: float | None = None
    ) -> None:
        """For a loop of your own: add to the transcript and the account, which the page shows.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            messages: In order. A tool's result must answer a call that is still open.
            usage: The tokens of the model call that gave them.
            cost: What that call cost.

        Raises:
            CallboardError: An agent is at work in the session, and keeps its own transcript.
            InvalidInputError: An argument is not valid.
        """
        drive(self._twin.record(*messages, usage=usage, cost=cost))

    def set_goal(self, objective: str, *, max_rounds: int = 50) -> GoalInfo:
        """Give a session its goal. Setting the one that it is still working on changes nothing.

        While the goal is active, an agent that answers is told to go on.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            objective: What is to be achieved.
            max_rounds: How often the agent is told to go on.

        Raises:
            CallboardError: The session has another goal that is not complete.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.set_goal(objective, max_rounds=max_rounds))

    def update_goal(
        self,
        status: GoalStatus | None = None,
        reason: str = "",
        *,
        objective: str | None = None,
        max_rounds: int | None = None,
    ) -> GoalInfo:
        """Move or edit the unfinished goal, as a person.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            status: `paused`, `blocked` or `complete`; or `active`, to resume it.
            reason: Why.
            objective: The new wording.
            max_rounds: How often the agent is told to go on.

        Raises:
            NotFoundError: The session has no unfinished goal.
            InvalidInputError: It would be blocked with no reason, or resumed with no rounds left.
        """
        return drive(
            self._twin.update_goal(status, reason, objective=objective, max_rounds=max_rounds)
        )

    def todos(self) -> Board:
        """The session's todos, archives and pins.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.todos())

    def pin(self, text: str, *, remove: bool = False) -> list[str]:
        """Have the model see `text` verbatim on every turn. Returns all the pins.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            text: The rule or the fact. Pinning it twice changes nothing.
            remove: Remove the pin that has exactly this text.

        Raises:
            NotFoundError: The text to remove is not pinned.
            InvalidInputError: The text is blank, or the pins would be too long together.
        """
        return drive(self._twin.pin(text, remove=remove))

    def answer_handoff(self, choice: Choice, proposal: int | None = None) -> None:
        """A person's answer to a proposed handoff.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            choice: `now`, `later`, or `always`, which also stops the asking.
            proposal: As the advice gave it. If given, refuse unless this is still the question.

        Raises:
            StaleError: No handoff is waiting for an answer, or a newer one is.
            InvalidInputError: An argument is not valid.
        """
        drive(self._twin.answer_handoff(choice, proposal))

    def health(self) -> Health:
        """How full a session's context is, from the usage that has been recorded.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.health())

    def chain(self) -> ChainInfo:
        """A lineage's sessions, with its settings and the log of its decisions.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.chain())

    def groups(self, *, last: int = 1000) -> list[GroupInfo]:
        """The newest groups, oldest first.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            last: How many, at most.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.groups(last=last))

    def schedules(self) -> list[ScheduleInfo]:
        """The active and paused schedules of this session and its descendants.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.schedules())

    def cancel(self) -> None:
        """End all that a session and its descendants own, and wait until it has ended.

        The session can then be used again. The cancel is saved before the wait begins.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            NotFoundError: There is no such session.
        """
        drive(self._twin.cancel())

    def configure_tasks(
        self,
        *,
        library: str | os.PathLike[str] | None = None,
        workspaces: str | os.PathLike[str] | None = None,
        lock_for: float | None = None,
    ) -> LibraryInfo:
        """Set where the store's tasks and new workspaces go, and how long a lock lasts.

        What is not given stays as it is. The reply has all three settings.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            library: The folder of tasks. Stores may share one.
            workspaces: Where new workspaces are made. It lies outside the store.
            lock_for: How many seconds a lock lasts.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        return drive(
            self._twin.configure_tasks(library=library, workspaces=workspaces, lock_for=lock_for)
        )

    def create_task(
        self,
        name: str,
        goal: str,
        *,
        workspace: str | os.PathLike[str] | None = None,
        next: str | None = None,
        items: Iterable[str] | None = None,
        references: Iterable[str | os.PathLike[str]] = (),
    ) -> Task:
        """Make a task, with a first snapshot of its workspace.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name, in any script. A name is used once.
            goal: With how to tell that it is met.
            workspace: An existing folder; by default a new one.
            next: The next step, for someone new.
            items: Items for the checklist.
            references: Paths to keep copies of.

        Raises:
            InvalidInputError: A task already has that name, or an argument is not valid.
        """
        return wrap(
            drive(
                self._twin.create_task(
                    name, goal, workspace=workspace, next=next, items=items, references=references
                )
            )
        )

    def tasks(self) -> list[TaskInfo]:
        """Every task of the library. One that cannot be read is `damaged`, with its problem.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.tasks())

    def task(self, name: str) -> Task:
        """Find a task by its name, in any case. It may be `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            name: The task's name, or a part that no other has.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        return wrap(drive(self._twin.task(name)))

    def create_team(
        self,
        name: str,
        *,
        limit: int = 64,
        check: str | None = None,
        check_timeout: float = 3600.0,
        merge: str | os.PathLike[str] | None = None,
    ) -> Team:
        """Make a team with this session as its lead. Its lead may ask again, and gets the same one.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: The team's name.
            limit: How many members it may have, besides the lead.
            check: A shell command that every ticket must pass before it is done.
            check_timeout: Seconds for one ticket's checks, with its merge.
            merge: A folder in a Git repository. Finished tickets are merged there, one at a time,
                into the new branch `TEAM/integration`.

        Raises:
            InvalidInputError: Another session leads a team of that name, or this one has a seat
                elsewhere, or the team exists without that `check` or `merge`.
            CallboardError: Git could not make the branch.
        """
        return wrap(
            drive(
                self._twin.create_team(
                    name, limit=limit, check=check, check_timeout=check_timeout, merge=merge
                )
            )
        )

    def join(self, team: str, *, name: str | None = None) -> Team:
        """Give this session a seat in a team. Whoever has that seat may ask again.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            team: The team's name.
            name: The member's. By default the one that it has, or else the last part of the
                session's.

        Raises:
            NotFoundError: There is no such team.
            InvalidInputError: The name is taken, or the session has another seat.
            CallboardError: The team is full.
        """
        return wrap(drive(self._twin.join(team, name=name)))

    def waits(self, *, last: int = 1000) -> list[Outcome]:
        """The newest waits, oldest first. A nested wait appears inside its parent.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            last: At most so many.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.waits(last=last))

    def receipt(self, plan: str) -> Receipt:
        """The receipt of a plan that was submitted earlier, as it now stands.

        If the plan is being applied, that is waited for; its approval is not.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            plan: The id in an earlier receipt's `plan`.

        Raises:
            NotFoundError: There is no such plan.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.receipt(plan))

    def goal(self) -> GoalInfo | None:
        """The unfinished goal, or else the last one, or None. It saves nothing."""
        return drive(self._twin.goal())

    @overload
    def ask(
        self, agent: Agent, prompt: str | None = None, *, images: Iterable[Picture] = ()
    ) -> str: ...
    @overload
    def ask(
        self,
        agent: Agent,
        prompt: str | None = None,
        *,
        output: type[T],
        images: Iterable[Picture] = (),
    ) -> T: ...
    def ask(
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
        return drive(self._twin.ask(agent, prompt, output=output, images=images))

    @overload
    def ask_each(
        self,
        agent: Agent,
        prompts: Iterable[str],
        *,
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[str]: ...
    @overload
    def ask_each(
        self,
        agent: Agent,
        prompts: Iterable[str],
        *,
        output: type[T],
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[T]: ...
    def ask_each(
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
        return wrap(
            drive(self._twin.ask_each(agent, prompts, output=output, limit=limit, **options))
        )

    def send(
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
        return drive(self._twin.send(text, lane=lane, key=key, images=images))

    def inbox(self) -> list[Letter]:
        """For a script: take the unread mail, in order. To wait for some, wait on `mail:any`.

        The next `inbox` or `next_wake` of this session confirms it, as does finishing the block.
        After a crash or an exception before that, it is given again with `repeated` set.

        Raises:
            CallboardError: An agent is at work in this session, and reads its own mail.
        """
        return drive(self._twin.inbox())

    def call(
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
        return drive(
            self._twin.call(tool, arguments, policy=policy, tools=tools, cwd=cwd, queues=queues)
        )

    def next_wake(self, *, wait: bool = True) -> str | None:
        """Sleep until a tool's wait is ready or a message comes, and return the text for the model.

        None means that there is no news, and that with no open wait none is to be expected. News
        is confirmed, or repeated, as in `inbox`. Cancelling the sleep takes none.

        Args:
            wait: With False, return at once. None then only means that there is no news now.
        """
        return drive(self._twin.next_wake(wait=wait))

    def host(self, agent: Agent) -> None:
        """Run this session's subagents, until the `open_runtime` block ends.

        This returns once they can be started. Any that are unfinished at the end can be resumed.

        Args:
            agent: Each subagent gets its model, and at most its tools and permissions.

        Raises:
            CallboardError: An agent is already at work in this session.
        """
        drive(self._twin.host(agent))

    def transcript(self, id: str | None = None) -> list[Message]:
        """Every message of a session, in order. It saves nothing.

        Args:
            id: One of the sessions of the chain; by default its head.

        Raises:
            NotFoundError: That session is not in this chain.
        """
        return drive(self._twin.transcript(id))

    def handoff(
        self,
        *,
        turns: int | Literal["all"] | None = None,
        summariser: Model | None = None,
        narrative: str = "",
        plan_first: bool | None = None,
        model: str | None = None,
        effort: str | None = None,
        permissions: Permissions | None = None,
        tools: Iterable[str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Move the lineage to a fresh session that begins with a brief, and return that session.

        All live work carries on, and old handles still work. An agent at work makes the handoff
        at its next safe point, with its own model. The handoff is saved when this returns. A
        cancelled call may leave it asked for, or made.

        Args:
            turns: How many of the last requests the narrative covers, each with its work.
            summariser: The model that writes the narrative, if no agent is at work.
            narrative: Your own narrative, for when there is no summariser.
            plan_first: Whether the successor must begin with a plan.
            model: The successor's model.
            effort: The successor's reasoning effort.
            permissions: What the successor may do without asking.
            tools: The tools and sets that the successor keeps.
            cwd: The successor's working directory.

        Raises:
            InvalidInputError: An argument is not valid, or a tool of this session is the caller.
        """
        return wrap(
            drive(
                self._twin.handoff(
                    turns=turns,
                    summariser=summariser,
                    narrative=narrative,
                    plan_first=plan_first,
                    model=model,
                    effort=effort,
                    permissions=permissions,
                    tools=tools,
                    cwd=cwd,
                )
            )
        )

    def brief(self, id: str | None = None) -> str:
        """The Markdown that a session began with. It saves nothing.

        Args:
            id: One of the sessions of the chain; by default that of this handle.

        Raises:
            NotFoundError: It did not begin with a handoff, or its transcript has been pruned.
        """
        return drive(self._twin.brief(id))

    def configure_handoff(self, /, *, reset: Iterable[str] = (), **changes: Any) -> HandoffSettings:
        """Change some settings of this session, and of those below it that have not set them.

        Returns them all. They are saved by then, and apply from an agent's next step. A cancelled
        call may still have changed them.

        Args:
            reset: Settings to inherit again, and overrides to lift, such as `successor.tools`.
            changes: New values for settings such as `window`, `policy` and `asking`.

        Raises:
            InvalidInputError: There is no such setting, or its value is not valid.
        """
        return drive(self._twin.configure_handoff(reset=reset, **changes))

    def advice(self, *, too_long: bool = False, attended: bool = False) -> Advice:
        """Before a model call: `continue`, `compact`, `handoff`, or if `attended`, maybe `ask`.

        The decision is in the chain's log when this returns. Cancelling leaves a question open
        until its time is up.

        Args:
            too_long: The provider has just refused the prompt for its length.
            attended: You can put a question to a person. Otherwise it goes to the page, if one is
                open, and this waits for its answer.
        """
        return drive(self._twin.advice(too_long=too_long, attended=attended))

    def compact(self, narrative: str = "", *, kept_tokens: int = 0) -> str:
        """Record that you are compacting, and get the page to put in place of what you drop.

        The compaction is saved when this returns. A cancelled call may still have recorded it.

        Args:
            narrative: Your own summary, to go in the page.
            kept_tokens: An estimate of the next prompt, apart from the page.

        Raises:
            InvalidInputError: An argument is not valid, or a tool call awaits its result.
        """
        return drive(self._twin.compact(narrative, kept_tokens=kept_tokens))

    @overload
    def map(
        self,
        function: Callable[[A], Coroutine[Any, Any, T]],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[T]: ...
    @overload
    def map(
        self,
        function: Callable[[A], T],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[T]: ...
    def map(
        self,
        function: Callable[[A], Any],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[Any]:
        """Start `function(item)` for each item, as the jobs of one group.

        On return all of them are saved. A cancelled call has started all of them, or none.

        Args:
            function: As for `spawn`.
            items: At most 250,000.
            limit: How many may run at once.
            **options: As for `spawn`, for each job; `key` and `label` name the group. With
                `queue`, `batch` says how many calls travel together.

        Raises:
            InvalidInputError: As for `spawn`, or there are too many items.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a group that has other arguments and a live job.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        return wrap(drive(self._twin.map(function, items, limit=limit, **options)))

    def run_all(
        self,
        commands: Iterable[CommandLike],
        *,
        limit: int | None = None,
        **options: Unpack[CommandOptions],
    ) -> Group[None]:
        """Start commands, as the jobs of one group.

        On return all of them are saved. A cancelled call has started all of them, or none.

        Args:
            commands: Each as for `run`, and at most 250,000.
            limit: How many may run at once.
            **options: As for `run`, for each job; `key` and `label` name the group.

        Raises:
            InvalidInputError: A command or an option is not valid, or there are too many commands.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a group that has other commands and a live job.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        return wrap(drive(self._twin.run_all(commands, limit=limit, **options)))

    def jobs(self, status: Statuses = None, *, last: int | None = None) -> list[JobInfo]:
        """The jobs of this session and its descendants, oldest first.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            status: Only those with this status, or with one of these.
            last: Only the newest so many.
        """
        return drive(self._twin.jobs(status, last=last))

    def group(
        self, label: str, *, mode: Mode = "all", limit: int | None = None, check: bool = False
    ) -> GroupBlock:
        """A `with` block that waits, at its end, for the jobs started in it.

        The group is saved when the block is entered. An exception or a cancel in the block cancels
        all its jobs.

        Args:
            label: What to call the group in listings.
            mode: `all` waits until every job has settled. `any` waits for one success, and
                cancels the rest.
            limit: How many of its jobs may run at once.
            check: In mode `all`, the first failure cancels the rest.

        Raises:
            JobError: At the block's end, if `check` met a failure, or `any` met no success.
        """
        return wrap(self._twin.group(label, mode=mode, limit=limit, check=check))

    def create_group(self, label: str, *jobs: Handle | str) -> Group[Any]:
        """Put a label over jobs that already exist.

        The group is saved when this returns. A cancelled call may still have made it.

        Args:
            label: What to call the group in listings.
            jobs: Handles or ids. A group stands for its present members.

        Raises:
            NotFoundError: One of the jobs does not exist.
        """
        return wrap(drive(self._twin.create_group(label, *jobs)))

    def learning(self, root: str | os.PathLike[str] = ".") -> Learning:
        """The GitLearnOS repository at `root`. Nothing is read until the handle is used."""
        return wrap(self._twin.learning(root))

    def schedule(
        self,
        *,
        prompt: str | None = None,
        command: CommandLike | None = None,
        workflow: Workflow[Any] | str | None = None,
        args: Sequence[Any] = (),
        keywords: Mapping[str, Any] | None = None,
        after: float | None = None,
        at: datetime | str | None = None,
        every: float | None = None,
        cron: str | None = None,
        zone: str | None = None,
        overlap: bool = False,
        label: str | None = None,
        key: str | None = None,
        timeout: TimeoutOrZero | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str | None] | None = None,
        shell: StrPath | None = None,
        with_keys: bool = False,
    ) -> Schedule:
        """Send this session a prompt, or start a command or a workflow in it, when the time comes.

        The schedule is saved when this returns, and outlives this `open_runtime` block, so give a
        `key` in a script that reruns. A cancelled call may still have made it.

        Args:
            prompt: What the session's agent is told.
            command: Or what to run, as for `run`.
            workflow: Or the workflow to start, or its name.
            args: The workflow's arguments, after `flow`. They are stored.
            keywords: Those that go by name.
            after: So many seconds from now.
            at: A datetime, or ISO 8601. With no offset, it is in `zone`.
            every: An interval in seconds. With `after` or `at`, the first occurrence is then.
            cron: A cron line, in `zone`.
            zone: Such as "Europe/Paris" or "UTC".
            overlap: Fire even if its last job still runs, or its last prompt is unread.
            label: What lists show.
            key: While a schedule with this key lives, asking again gives that one.
            timeout: Seconds for each run of the command or workflow. With 0 there is no limit.
            cwd: The command's folder. By default, the present one.
            env: Changes to the command's environment, as for `run`.
            shell: The command's shell, as for `run`.
            with_keys: Save providers' keys in the command's environment. Otherwise they are saved
                only if it runs `callboard agent` or names a key's variable.

        Raises:
            InvalidInputError: It has not exactly one of a prompt, a command and a workflow, or the
                time or the arguments are not valid.
            KeyConflictError: The key names a schedule that differs.
        """
        return wrap(
            drive(
                self._twin.schedule(
                    prompt=prompt,
                    command=command,
                    workflow=workflow,
                    args=args,
                    keywords=keywords,
                    after=after,
                    at=at,
                    every=every,
                    cron=cron,
                    zone=zone,
                    overlap=overlap,
                    label=label,
                    key=key,
                    timeout=timeout,
                    cwd=cwd,
                    env=env,
                    shell=shell,
                    with_keys=with_keys,
                )
            )
        )

    def wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        **options: Unpack[WaitOptions],
    ) -> Outcome:
        """Wait until all targets, or any, have settled. A failure is in the outcome, not raised.

        The wait is saved, and a run that resumes after a crash joins it. Cancelling this call
        cancels the wait and no job.

        Args:
            targets: Handles, ids, leaves such as `timer(60)`, conditions, or lists of these.
            mode: Whether `all` must settle, or `any` one.
            options: The keys of `WaitOptions`.

        Raises:
            InvalidInputError: An argument is not valid, or the wait could never fire.
            NotFoundError: A target does not exist.
        """
        return drive(self._twin.wait(*targets, mode=mode, **options))

    def create_wait(
        self,
        *targets: Target | Iterable[Target],
        mode: Mode = "all",
        detach: bool = False,
        **options: Unpack[WaitOptions],
    ) -> Wait:
        """As `wait`, but return a handle at once.

        The wait is saved when this returns. A cancelled call may still have made it.

        Args:
            targets: Handles, ids, leaves such as `timer(60)`, conditions, or lists of these.
            mode: Whether `all` must settle, or `any` one.
            detach: Let it outlive this `open_runtime` block.
            options: The keys of `WaitOptions`.

        Raises:
            InvalidInputError: An argument is not valid, or the wait could never fire.
            NotFoundError: A target does not exist.
        """
        return wrap(drive(self._twin.create_wait(*targets, mode=mode, detach=detach, **options)))

    def signal(self, name: str, payload: object = None) -> None:
        """Settle this session's waits on `signal(name)`. With none, it is kept for the next.

        The signal is saved when this returns. A cancelled call may still have sent it.

        Args:
            name: The signal's name.
            payload: The `value` that those waits get.

        Raises:
            InvalidInputError: The payload cannot be stored, or too many such signals are pending.
        """
        drive(self._twin.signal(name, payload))

    def start(
        self,
        workflow: Workflow[T] | str,
        /,
        *args: Any,
        keywords: dict[str, Any] | None = None,
        **options: Unpack[JobOptions],
    ) -> Job[T]:
        """Start a workflow, and return without waiting for it to end.

        On return it is saved, and finishes whatever becomes of this process. A cancelled call may
        still have started it.

        The job is `queued` until it first starts, and then `running` until it ends, whether or not
        a process has it. Its `retries` apply to a failure, and not to a time-out or to a workflow
        that was stopped.

        Args:
            workflow: The workflow, or its name. Any process that has registered it may run it.
            *args: Its arguments, after `flow`. They are stored.
            keywords: Those that go by name.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool` and
                `priority`, as for every job. The same `key` gives the same workflow until that is
                pruned.

        Raises:
            InvalidInputError: An option is not valid, or the arguments do not fit or cannot be
                stored.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names other work, or this workflow with other arguments.
        """
        return wrap(drive(self._twin.start(workflow, *args, keywords=keywords, **options)))

    def standing(self, records: Records) -> Standing:
        """The revision to plan from, the mode, and the SHA-256 of each of the `records`.

        It submits nothing, though it first finishes a commit that a crash interrupted.

        Raises:
            CallboardError: The repository cannot be read.
        """
        return drive(self._twin.standing(records))

    def apply(
        self, records: Records, changes: Iterable[BaseModel | Update], *, base: str
    ) -> Receipt:
        """Write records as one commit, if the repository's mode allows. Safe to repeat.

        The receipt says what was written, or why nothing was. Once submitted, a plan goes on
        whether or not this call is cancelled or its process dies.

        Args:
            records: The repository, and the kinds of record that it holds.
            changes: A model for each new record, and an `Update` for each that exists.
            base: The revision that they were planned from, as `standing` gave it.

        Raises:
            InvalidInputError: The plan is refused, as for a path that it may not write.
        """
        return drive(self._twin.apply(records, changes, base=base))


class Task(Twin, of=AsyncTask):
    """It acts for the session that gave it, or as a person if the runtime did.

    As a leaf of a wait, it settles when the task is completed. Cancelling a call does not undo it.
    Every method raises NotFoundError once the task has been deleted.
    """

    @property
    def id(self) -> str:
        return self._twin.id

    @property
    def name(self) -> str:
        return self._twin.name

    def advance(self) -> Briefing:
        """Take the lock, or renew it, and get all that is needed to go on.

        The lock is saved when this returns. A cancelled call may still have taken it.

        Raises:
            InvalidInputError: The runtime gave this handle, and only a session can hold a task.
            StaleError: Another session holds it.
        """
        return drive(self._twin.advance())

    def save(
        self, summary: str, *, status: TaskStatus | None = None, **round: Unpack[RoundOptions]
    ) -> Saved:
        """Log the round, take a snapshot, raise the version and unlock: all of that, or none.

        It is saved when this returns. A cancelled call may still have saved it.

        Args:
            summary: What this round did.
            status: The task's state from now on.
            **round: What has changed: the `next` step; `items` to add or change, and the numbers
                of those to `drop`; `decisions`, `frozen` facts, `blockers`, `errors` and
                `reviews`; and changed `files` outside the workspace.

        Raises:
            InvalidInputError: An argument is not valid, or a fact is not bare.
            StaleError: Another session holds the task, or has saved it since your hold ended.
        """
        return drive(self._twin.save(summary, status=status, **round))

    def complete(self, summary: str = "Completed.", **round: Unpack[RoundOptions]) -> Saved:
        """A last `save`, which also writes a suggestion of lessons to keep.

        It saves, raises and is cancelled as `save` is.

        Args:
            summary: What this round did.
            **round: As for `save`.
        """
        return drive(self._twin.complete(summary, **round))

    def set_status(self, status: TaskStatus) -> TaskInfo:
        """Set its state as a person, whoever holds it.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            status: Such as "review".

        Raises:
            InvalidInputError: There is no such state.
        """
        return drive(self._twin.set_status(status))

    def plan_deletion(self) -> Deletion:
        """What `delete` would remove, and what it would keep.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.plan_deletion())

    def delete(self, plan: Deletion) -> Deletion:
        """Remove the task with its versions, and its workspace if it made that.

        They are gone when this returns. A cancelled call may still have removed them.

        Args:
            plan: What `plan_deletion` returned.

        Raises:
            CallboardError: That list would now differ.
        """
        return drive(self._twin.delete(plan))

    def info(self) -> TaskInfo:
        """The task as it stands. One that cannot be read is `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        return drive(self._twin.info())

    def briefing(self) -> Briefing:
        """What advancing would give, with no lock taken.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.briefing())

    def documents(self) -> list[Document]:
        """The name, size and title of each document, archived log and copied reference.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.documents())

    def read(self, document: str, *, lines: str | None = None, grep: str | None = None) -> Passage:
        """One document: whole, or a range of its lines, or those that match a pattern.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            document: Such as goal or log.
            lines: Only these, as in 120-180, with their numbers.
            grep: Only lines that match this regular expression, with their numbers.

        Raises:
            NotFoundError: The task has no such document.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.read(document, lines=lines, grep=grep))

    def references(self) -> list[Reference]:
        """Where each reference came from, and where its copy is.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.references())

    def versions(self, *, last: int = 50) -> list[Version]:
        """List the versions, newest first.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            last: How many; 50 by default.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.versions(last=last))

    def diff(self, old: int, new: int | None = None) -> Diff:
        """Show how the workspace differs between two versions.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            old: A version.
            new: By default the workspace as it is now.

        Raises:
            NotFoundError: There is no such version.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.diff(old, new))

    def pause(self) -> TaskInfo:
        """Mark it as paused.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        return drive(self._twin.pause())

    def resume(self) -> TaskInfo:
        """Mark it as active.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        return drive(self._twin.resume())

    def unlock(self) -> TaskInfo:
        """Break the lock, whoever holds it.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        return drive(self._twin.unlock())

    def edit(
        self,
        document: Literal["handoff", "goal", "frozen", "state", "log", "notes"],
        text: str,
        *,
        revision: str,
    ) -> Passage:
        """Replace a document, unless it has changed since the `revision` that was read.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            document: Which one.
            text: The whole of its new text.
            revision: As reading it gave.

        Raises:
            StaleError: The document has changed since then.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.edit(document, text, revision=revision))

    def unfreeze(self, words: str) -> Fact:
        """Remove a frozen entry.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            words: Words that only one frozen entry has.

        Raises:
            NotFoundError: No entry has them.
            InvalidInputError: Several entries have them, or they are not one short line.
        """
        return drive(self._twin.unfreeze(words))

    def add_references(self, *paths: str | os.PathLike[str]) -> list[Reference]:
        """Copy files or folders into the task, or copy them again. The reply lists all that it has.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            paths: With none, all that it has are copied again.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.add_references(*paths))

    def freeze(self, *facts: str, section: str | None = None) -> list[str]:
        """Settle bare facts. Reasons, consequences and guesses are refused.

        The reply has those that were new.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            facts: Each a thing, its value and the source.
            section: A heading of frozen.md.

        Raises:
            StaleError: Another session holds the task.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.freeze(*facts, section=section))

    def restore(self, version: int, *, outside: bool = False) -> Restored:
        """Save the present as a version, then make the workspace what it was at an earlier one.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            version: The one to bring back.
            outside: Also its files outside the workspace.

        Raises:
            NotFoundError: There is no such version.
            StaleError: Another session holds the task.
            InvalidInputError: An argument is not valid.
        """
        return drive(self._twin.restore(version, outside=outside))


class Team(Twin, of=AsyncTeam):
    """A team, as one member sees it or as a person does.

    Every method raises NotFoundError once the team is disbanded or this member has no seat, and
    for a ticket or a member that the team does not have.
    """

    @property
    def name(self) -> str:
        return self._twin.name

    @property
    def ready(self) -> str:
        """A leaf that settles when a ticket is ready, and fails when the board is finished."""
        return self._twin.ready

    @property
    def finished(self) -> str:
        """A leaf that settles when no ticket is left to do."""
        return self._twin.finished

    def start(
        self,
        name: str,
        prompt: str,
        *,
        worktree: bool | str | os.PathLike[str] = False,
        model: str | None = None,
        tools: Iterable[str] | None = None,
        permissions: Permissions | None = None,
        detach: bool = False,
        base_url: str | None = None,
        fallback: Iterable[str] = (),
        allow: Iterable[str] = (),
        pass_keys: Iterable[str] = (),
    ) -> Job[str]:
        """Start a member: a subagent of the lead, in the lead's process or in the background.

        Returns the job of this first request. Mail or a ready ticket sets the member going again.
        It is saved when this returns. A cancelled call may still have started it, or left its
        worktree.

        Args:
            name: Its name in the team.
            prompt: Its first request.
            worktree: Give it a Git worktree of the repository here, or of the one at this path.
                In a team that merges, each member has one of the team's repository.
            model: One of the lead's `models`, or by default its own. With `detach`, any name.
            tools: Which of the lead's tools it gets. With `detach`, any built-in tools or sets.
            permissions: By default the lead's, or with `detach`, `ask`.
            detach: Have the store's owner keep it going, with this process's environment.
                Otherwise the lead's session must be running or hosted.
            base_url: With `detach`: its model's endpoint, if not the provider's.
            fallback: With `detach`: as for `Agent`.
            allow: With `detach`: as for `Policy`.
            pass_keys: With `detach`: as for `Agent`.

        Raises:
            InvalidInputError: The name is taken, or an argument is not valid.
            CallboardError: You are neither the lead nor a person, the team is full, or Git failed.
        """
        return wrap(
            drive(
                self._twin.start(
                    name,
                    prompt,
                    worktree=worktree,
                    model=model,
                    tools=tools,
                    permissions=permissions,
                    detach=detach,
                    base_url=base_url,
                    fallback=fallback,
                    allow=allow,
                    pass_keys=pass_keys,
                )
            )
        )

    def send(
        self, text: str, *, to: str | None = None, wake: bool = True, key: str | None = None
    ) -> list[Sent]:
        """Write to one member, or to all the others. All the messages are sent, or none.

        They are saved when this returns. A cancelled call may still have sent them.

        Args:
            text: The message.
            to: A member's name. By default, all the others.
            wake: With False, it waits until the member next runs.
            key: A message with the same key is sent once.

        Raises:
            InvalidInputError: `to` is this member.
        """
        return drive(self._twin.send(text, to=to, wake=wake, key=key))

    def dismiss(self, member: str) -> list[str]:
        """Unseat `member`, and cancel it if the lead started it. Its tickets reopen.

        Returns a sentence about its worktree, if that holds work and so is kept. It is saved when
        this returns. A cancelled call may still have unseated the member, and left its worktree.

        Raises:
            InvalidInputError: That is the lead.
            CallboardError: You are neither the lead nor a person.
        """
        return drive(self._twin.dismiss(member))

    def disband(self) -> list[str]:
        """Dismiss everyone, and delete the unfinished tickets.

        Returns a sentence about each worktree that holds work, and so is kept. It is saved when
        this returns. A cancelled call may still have disbanded the team, and left its worktrees.

        Raises:
            CallboardError: You are neither the lead nor a person.
        """
        return drive(self._twin.disband())

    def add(
        self,
        subject: str,
        description: str = "",
        *,
        blocked_by: Ref | Iterable[Ref] = (),
        scopes: Iterable[str] = (),
        key: str | None = None,
        check: str = "",
    ) -> TicketInfo:
        """Put a ticket on the board.

        It is saved when this returns. A cancelled call may still have added it.

        Args:
            subject: One line.
            description: What is to be done.
            blocked_by: The tickets that must be done first.
            scopes: The paths that it will write to. An overlap with a claimed ticket is a warning.
            key: With a key it is made once, however often you ask.
            check: A shell command that must pass before it is done, as well as the team's.

        Raises:
            KeyConflictError: The key names a ticket that was made with other arguments.
        """
        return drive(
            self._twin.add(
                subject, description, blocked_by=blocked_by, scopes=scopes, key=key, check=check
            )
        )

    def add_all(self, tickets: Iterable[Mapping[str, Any]]) -> list[TicketInfo]:
        """Put several tickets on the board: all of them, or none.

        It saves, raises and is cancelled as `add` is.

        Args:
            tickets: Each has the arguments of `add`, and can be blocked by an earlier one's key.
        """
        return drive(self._twin.add_all(tickets))

    def ticket(self, ticket: Ref) -> TicketInfo:
        """One `ticket` as it is now, by its id or its key. It saves nothing."""
        return drive(self._twin.ticket(ticket))

    def tickets(
        self, status: TicketStatus | list[TicketStatus] | None = None, *, holder: str | None = None
    ) -> list[TicketInfo]:
        """The board's tickets, oldest first. It saves nothing.

        Args:
            status: Only these. By default, all but the deleted.
            holder: Only this member's.
        """
        return drive(self._twin.tickets(status, holder=holder))

    def claim(self, ticket: Ref, *, detach: bool = False) -> TicketInfo:
        """Claim a ticket that is ready, or was assigned to you.

        It is saved when this returns. A cancelled call may still have claimed it.

        Args:
            ticket: Its id, its key, or the ticket as it was shown to you.
            detach: Keep the claim after this `open_runtime` block, or this function job, has ended.

        Raises:
            InvalidInputError: The runtime gave this handle, and only a member can claim.
            StaleError: It is blocked, done or held by another.
        """
        return drive(self._twin.claim(ticket, detach=detach))

    def claim_next(self, *, detach: bool = False) -> TicketInfo | None:
        """Claim a ticket that was assigned to you, or else the oldest ready one, if any.

        `detach`, saving and cancelling are as for `claim`.
        """
        return drive(self._twin.claim_next(detach=detach))

    def next_ticket(self, *, detach: bool = False) -> TicketInfo | None:
        """Wait for a ready ticket and claim it. Returns None when the board is finished.

        `detach` and saving are as for `claim`. Cancelled while it waits, it has claimed nothing.
        """
        return drive(self._twin.next_ticket(detach=detach))

    def complete(self, ticket: Ref, result: str = "") -> TicketInfo:
        """Mark a ticket that you hold as done, once it has passed its checks and been merged.

        It is saved when this returns. A cancelled call may still have completed it, or left its
        job running, which then decides.

        Args:
            ticket: Its id, its key, or the ticket as it was shown to you.
            result: What came of it.

        Raises:
            StaleError: You do not hold it, or the claim has ended meanwhile.
            CheckFailedError: A check or the merge failed. You still hold the ticket.
        """
        return drive(self._twin.complete(ticket, result))

    def release(self, ticket: Ref, note: str = "") -> TicketInfo:
        """Put a claimed `ticket` back on the board, with a `note` for whoever holds it next.

        It is saved when this returns. A cancelled call may still have released it.

        Raises:
            StaleError: The claim has ended meanwhile, or is another's and you are not the lead.
        """
        return drive(self._twin.release(ticket, note))

    def note(self, ticket: Ref, note: str) -> TicketInfo:
        """Leave a `note`, which stays with the `ticket` for whoever holds it next.

        It is saved when this returns. A cancelled call may still have left it.

        Raises:
            InvalidInputError: The note is empty.
            StaleError: The ticket is done or deleted.
        """
        return drive(self._twin.note(ticket, note))

    def edit(
        self,
        ticket: Ref,
        *,
        subject: str | None = None,
        description: str | None = None,
        blocked_by: Ref | Iterable[Ref] | None = None,
        scopes: Iterable[str] | None = None,
        check: str | None = None,
    ) -> TicketInfo:
        """Change an unfinished `ticket`.

        Each of `subject`, `description`, `blocked_by`, `scopes` and `check` that is given replaces
        what it had, and means what it does for `add`. It is saved when this returns. A cancelled
        call may still have changed it.

        Raises:
            InvalidInputError: Nothing is given, or the tickets would need each other.
            StaleError: It has changed since it was shown to you, is finished, or is another's and
                you are not the lead.
            CallboardError: It is claimed, and would be blocked; or it has a check, which only the
                lead or a person can change.
        """
        return drive(
            self._twin.edit(
                ticket,
                subject=subject,
                description=description,
                blocked_by=blocked_by,
                scopes=scopes,
                check=check,
            )
        )

    def reopen(self, ticket: Ref, note: str = "") -> TicketInfo:
        """Put a done `ticket` back on the board, with a `note` for whoever holds it next.

        It is saved when this returns. A cancelled call may still have reopened it.

        Raises:
            StaleError: It has changed since it was shown to you, is not done, or was another's and
                you are not the lead.
            CallboardError: A claimed ticket depends on it.
        """
        return drive(self._twin.reopen(ticket, note))

    def reassign(self, ticket: Ref, member: str) -> TicketInfo:
        """As the lead or a person, give a `ticket` to a `member`, and wake that member.

        It is saved when this returns. A cancelled call may still have reassigned it.

        Raises:
            StaleError: It has changed since it was shown to you, or is finished. To take a ticket
                from its holder, the lead must give it as it was shown.
            CallboardError: It is blocked, or you are neither the lead nor a person.
        """
        return drive(self._twin.reassign(ticket, member))

    def delete(self, ticket: Ref) -> TicketInfo:
        """Delete a `ticket` that no other needs.

        It is saved when this returns. A cancelled call may still have deleted it.

        Raises:
            StaleError: It has changed since it was shown to you, or is another's and you are not
                the lead.
            CallboardError: Another ticket depends on it.
        """
        return drive(self._twin.delete(ticket))

    def leave(self) -> None:
        """Give up this seat. Its tickets reopen.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            InvalidInputError: The lead cannot leave. It can disband the team.
        """
        drive(self._twin.leave())

    def info(self) -> TeamInfo:
        """A team's roster, with what each member is doing, and its counts of tickets.

        It saves nothing, so cancelling it leaves nothing.

        Raises:
            NotFoundError: There is no such team, or the session is not in it.
        """
        return drive(self._twin.info())


class Wait(Twin, of=AsyncWait):
    """A durable wait. It fires once, whether or not anyone is listening."""

    @property
    def id(self) -> str:
        return self._twin.id

    def outcome(self) -> Outcome:
        """Wait until it has ended, and mark it resumed, which uses up the signals that it got.

        The mark is saved when this returns. Cancelling this call leaves the wait waiting.
        """
        return drive(self._twin.outcome())

    def info(self) -> Outcome:
        """A wait as it stands.

        It saves nothing, so cancelling it leaves nothing.
        """
        return drive(self._twin.info())

    def cancel(self) -> None:
        """Call a wait off. What it waited for goes on.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        drive(self._twin.cancel())


class GroupBlock(Group[Any], of=AsyncGroupBlock):
    """The group of a `with session.group(...)` block. No member outlives the block."""

    @property
    def outcome(self) -> Outcome:
        """Set when the block ends."""
        return self._twin.outcome

    @property
    def winner(self) -> Job[Any] | None:
        """In mode `any`, the first member to succeed."""
        return wrap(self._twin.winner)

    def start_soon(self, function: Callable[[*Args], object], /, *args: *Args) -> None:
        """Add the job `function(*args)`, with no waiting. Any task or thread may call this.

        The job is not yet saved on return. It is saved before it starts, before the block ends,
        and before this program's next request is served. Calls of one function in a row share a
        commit. If the store refuses a job, no later one is started, and the block raises the error.

        Args:
            function: An `async def` runs here as a task, and a plain `def` in a thread.
            *args: Its arguments, which are not copied. To pass a keyword, use `functools.partial`.
                For a handle, a key or other options, use `spawn`.

        Raises:
            InvalidInputError: The function is not valid, or the group is full.
            CallboardError: The block is not open or is a workflow's, or an earlier job was refused.
        """
        self._twin.start_soon(function, *args)

    def __enter__(self) -> Self:
        drive(self._twin.__aenter__())
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        drive(self._twin.__aexit__(kind, error, _))

    def run(self, command: CommandLike, **options: Unpack[CommandOptions]) -> Job[None]:
        """Start a command, and return without waiting for it to end.

        On return the job is saved. A cancelled call may still have started it.

        It has this process's umask, niceness, CPU affinity and resource limits. If the store's
        keeper was started with less, it gets the nearest that is allowed, and the first line of its
        stderr says what differs.

        Args:
            command: A string goes to `/bin/sh` or to `shell`, and a list is an argv.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool`, `priority`,
                `queue` and `max_output`, as for every job; and `cwd`, `env`, `shell`, `stdin`,
                `keep_children` and `detach`.

        Raises:
            InvalidInputError: The command or an option is not valid.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a live job that has other arguments.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        return wrap(drive(self._twin.run(command, **options)))

    @overload
    def spawn(
        self,
        function: Callable[[*Args], Coroutine[Any, Any, T]],
        /,
        *args: *Args,
        **options: Unpack[FunctionOptions],
    ) -> Job[T]: ...
    @overload
    def spawn(
        self, function: Callable[[*Args], T], /, *args: *Args, **options: Unpack[FunctionOptions]
    ) -> Job[T]: ...
    def spawn(self, function: Any, /, *args: Any, **options: Unpack[FunctionOptions]) -> Job[Any]:
        """Start `function(*args)`, and return without waiting for it to end.

        On return the job is saved. A cancelled call may still have started it.

        It runs with its own copy of the caller's context variables. Two attempts never run at once:
        a retry waits for the last one's thread, and its time-out counts from when that returns. If
        that takes over a minute, and longer than the time-out, the retry fails with the error type
        `StillRunning`.

        With `process`, it has the caller's directory, environment, `sys.path` and `sys.argv`, and
        an `async def` gets a new event loop: asyncio under `callboard.aio`, and otherwise Trio. The
        time-out counts from when the worker has done its imports, for which it has 60 s or the
        time-out if that is longer. If the worker dies, the job fails with the error type
        `ProcessDied`. Workers are reused, so globals, threads and children outlast a call. They
        are killed when the block ends, and run no `atexit` handler.

        Args:
            function: An `async def` runs here as a task, and a plain `def` in a thread. With
                `process` or `queue` it runs in another process, which imports it.
            *args: Its arguments. To pass a keyword, use `functools.partial`.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool`, `priority`,
                `queue` and `max_output`, as for every job; and `process`.

        Raises:
            InvalidInputError: The function or an option is not valid, or another process could not
                import the function or be sent its arguments.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a live job that has other arguments.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        return wrap(drive(self._twin.spawn(function, *args, **options)))
