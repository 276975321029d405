"""The handles of `callboard.sync`: the same methods as the async ones, and each blocks."""

import os
from collections.abc import Callable, Coroutine, Iterable, Iterator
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

from callboard.api import ahead, group, job, learning, runtime, session, starts, task, team, wait
from callboard.api.launcher import FunctionOptions, JobOptions
from callboard.api.task import HasTasks
from callboard.surfaces.hosts.twins import Giving, Twin, drive, iterate, same
from callboard.waits.ops import Outcome

if TYPE_CHECKING:
    from callboard.agent.agent import Agent

A = TypeVar("A")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Args = TypeVarTuple("Args")


class _Named(Twin):
    @property
    def id(self) -> str:
        return str(self._twin.id)


class Job(_Named, Generic[T_co], of=job.Job):
    __doc__ = job.Job.__doc__
    info = same(job.Job.info)
    wait = same(job.Job.wait)
    cancel = same(job.Job.cancel)
    retry = same(job.Job.retry)
    output = same(job.Job.output)
    raw_output = same(job.Job.raw_output)
    read = same(job.Job.read)
    write = same(job.Job.write)
    close_stdin = same(job.Job.close_stdin)
    follow = Giving[Iterator[str]]()(job.Job.follow)
    printed = Giving[str]()(job.Job.printed)

    def result(self) -> T_co:
        """Wait, and return the stored result. Raises JobError unless the job succeeded."""
        return drive(self._twin.result())  # type: ignore[no-any-return]


class Wait(_Named, of=wait.Wait):
    __doc__ = wait.Wait.__doc__
    info = same(wait.Wait.info)
    outcome = same(wait.Wait.outcome)
    cancel = same(wait.Wait.cancel)


class Group(_Named, Generic[T], of=group.Group):
    __doc__ = group.Group.__doc__
    info = same(group.Group.info)
    wait = same(group.Group.wait)
    cancel = same(group.Group.cancel)
    add = same(group.Group.add)
    remove = same(group.Group.remove)
    rename = same(group.Group.rename)
    delete = same(group.Group.delete)

    def jobs(self) -> list[Job[T]]:
        """Its members, in input order."""
        return [Job(each) for each in drive(self._twin.jobs())]

    def as_completed(self) -> Iterator[Job[T]]:
        """Each member once, when it has settled, in the order in which they did."""
        return iterate(self._twin.as_completed())

    @overload
    def results(self, *, return_exceptions: Literal[False] = False) -> list[T]: ...
    @overload
    def results(self, *, return_exceptions: Literal[True]) -> list[T | job.JobError]: ...
    def results(self, *, return_exceptions: bool = False) -> Any:
        """Wait until every member has settled, and return their results in input order."""
        return drive(self._twin.results(return_exceptions=return_exceptions))


class _StartsJobs(_Named):
    run = Giving[Job[None]]()(starts.StartsJobs.run)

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
    def spawn(self, function: Any, /, *args: Any, **options: Any) -> Job[Any]:  # type: ignore[misc]
        """Start `function(*args)`: a plain `def` in a thread, and an `async def` on Trio."""
        return Job(drive(self._twin.spawn(function, *args, **options)))


class GroupBlock(Group[Any], _StartsJobs, of=group.GroupBlock):
    """The group of a `with session.group(...)` block. No member outlives the block."""

    @property
    def outcome(self) -> Outcome:
        return self._twin.outcome  # type: ignore[no-any-return]

    @property
    def winner(self) -> Job[Any] | None:
        return Job(self._twin.winner) if self._twin.winner else None

    def __enter__(self) -> Self:
        drive(self._twin.__aenter__())
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        at: TracebackType | None,
    ) -> None:
        drive(self._twin.__aexit__(kind, error, at))


class Schedule(_Named, of=ahead.Schedule):
    __doc__ = ahead.Schedule.__doc__
    info = same(ahead.Schedule.info)
    pause = same(ahead.Schedule.pause)
    resume = same(ahead.Schedule.resume)
    delete = same(ahead.Schedule.delete)


class Team(Twin, of=team.Team):
    __doc__ = team.Team.__doc__
    info = same(team.Team.info)
    start = same(team.Team.start)
    send = same(team.Team.send)
    leave = same(team.Team.leave)
    dismiss = same(team.Team.dismiss)
    disband = same(team.Team.disband)
    add = same(team.Team.add)
    add_all = same(team.Team.add_all)
    ticket = same(team.Team.ticket)
    tickets = same(team.Team.tickets)
    claim = same(team.Team.claim)
    claim_next = same(team.Team.claim_next)
    next_ticket = same(team.Team.next_ticket)
    complete = same(team.Team.complete)
    release = same(team.Team.release)
    note = same(team.Team.note)
    edit = same(team.Team.edit)
    reopen = same(team.Team.reopen)
    reassign = same(team.Team.reassign)
    delete = same(team.Team.delete)

    @property
    def name(self) -> str:
        return str(self._twin.name)

    @property
    def ready(self) -> str:
        return str(self._twin.ready)

    @property
    def finished(self) -> str:
        return str(self._twin.finished)


class Task(_Named, of=task.Task):
    __doc__ = task.Task.__doc__
    advance = same(task.Task.advance)
    save = same(task.Task.save)
    complete = same(task.Task.complete)
    freeze = same(task.Task.freeze)
    restore = same(task.Task.restore)
    set_status = same(task.Task.set_status)
    pause = same(task.Task.pause)
    resume = same(task.Task.resume)
    unlock = same(task.Task.unlock)
    unfreeze = same(task.Task.unfreeze)
    edit = same(task.Task.edit)
    add_references = same(task.Task.add_references)
    plan_deletion = same(task.Task.plan_deletion)
    delete = same(task.Task.delete)
    info = same(task.Task.info)
    briefing = same(task.Task.briefing)
    documents = same(task.Task.documents)
    read = same(task.Task.read)
    references = same(task.Task.references)
    versions = same(task.Task.versions)
    diff = same(task.Task.diff)

    @property
    def name(self) -> str:
        return str(self._twin.name)


class Learning(Twin, of=learning.Learning):
    __doc__ = learning.Learning.__doc__
    status = same(learning.Learning.status)
    route = same(learning.Learning.route)
    apply = same(learning.Learning.apply)
    record = same(learning.Learning.record)

    @property
    def root(self) -> Path:
        return Path(self._twin.root)


class _HasTasks(Twin):
    create_task = Giving[Task]()(HasTasks.create_task)
    task = Giving[Task]()(HasTasks.task)
    tasks = same(HasTasks.tasks)
    configure_tasks = same(HasTasks.configure_tasks)


class Session(_StartsJobs, _HasTasks, of=session.Session):
    __doc__ = session.Session.__doc__
    create_wait = Giving[Wait]()(session.Session.create_wait)
    create_group = Giving[Group[Any]]()(session.Session.create_group)
    group = Giving[GroupBlock]()(session.Session.group)
    run_all = Giving[Group[None]]()(session.Session.run_all)
    create_team = Giving[Team]()(session.Session.create_team)
    join = Giving[Team]()(session.Session.join)
    schedule = Giving[Schedule]()(session.Session.schedule)
    cancel = same(session.Session.cancel)
    schedules = same(session.Session.schedules)
    goal = same(session.Session.goal)
    set_goal = same(session.Session.set_goal)
    update_goal = same(session.Session.update_goal)
    inbox = same(session.Session.inbox)
    wait = same(session.Session.wait)
    signal = same(session.Session.signal)
    jobs = same(session.Session.jobs)
    groups = same(session.Session.groups)
    waits = same(session.Session.waits)
    send = same(session.Session.send)
    interrupt = same(session.Session.interrupt)
    call = same(session.Session.call)
    next_wake = same(session.Session.next_wake)
    card = same(session.Session.card)
    record = same(session.Session.record)
    host = same(session.Session.host)
    agent_info = same(session.Session.agent_info)
    transcript = same(session.Session.transcript)
    todos = same(session.Session.todos)
    pin = same(session.Session.pin)
    brief = same(session.Session.brief)
    health = same(session.Session.health)
    chain = same(session.Session.chain)
    configure_handoff = same(session.Session.configure_handoff)
    advice = same(session.Session.advice)
    answer_handoff = same(session.Session.answer_handoff)
    compact = same(session.Session.compact)
    handoff = Giving["Session"]()(session.Session.handoff)
    approvals = same(session.Session.approvals)
    standing = same(session.Session.standing)
    apply = same(session.Session.apply)
    receipt = same(session.Session.receipt)

    @property
    def name(self) -> str:
        return str(self._twin.name)

    def learning(self, root: str | os.PathLike[str] = ".") -> Learning:
        """The GitLearnOS repository at `root`. Nothing is read until the handle is used."""
        return Learning(self._twin.learning(root))

    def child(self, name: str) -> "Session":
        """Open, or create, the session `PARENT/name`."""
        return Session(drive(self._twin.child(name)))

    @overload
    def ask(self, agent: "Agent", prompt: str | None = None) -> str: ...
    @overload
    def ask(self, agent: "Agent", prompt: str | None = None, *, output: type[T]) -> T: ...
    def ask(self, agent: "Agent", prompt: str | None = None, *, output: Any = None) -> Any:
        """Run an agent until it has answered. With no prompt, or an unfinished one, it resumes."""
        return drive(self._twin.ask(agent, prompt, output=output))

    @overload
    def ask_each(
        self,
        agent: "Agent",
        prompts: Iterable[str],
        *,
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[str]: ...
    @overload
    def ask_each(
        self,
        agent: "Agent",
        prompts: Iterable[str],
        *,
        output: type[T],
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[T]: ...
    def ask_each(
        self,
        agent: "Agent",
        prompts: Iterable[str],
        *,
        output: Any = None,
        limit: int | None = None,
        **options: Any,
    ) -> Group[Any]:
        """As `map`, with a subagent for each prompt."""
        return Group(
            drive(self._twin.ask_each(agent, prompts, output=output, limit=limit, **options))
        )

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
        self, function: Any, items: Any, /, *, limit: int | None = None, **options: Any
    ) -> Group[Any]:
        """Start `function(item)` for each item, `limit` at a time. All are saved, or none."""
        return Group(drive(self._twin.map(function, items, limit=limit, **options)))


class Runtime(_HasTasks):
    """An open store. Its handles work until the `with` block ends."""

    session = Giving[Session]()(runtime.Runtime.session)
    job = Giving[Job[Any]]()(runtime.Runtime.job)
    group = Giving[Group[Any]]()(runtime.Runtime.group)
    wait = Giving[Wait]()(runtime.Runtime.wait)
    events = Giving[Iterator[dict[str, Any]]]()(runtime.Runtime.events)
    team = Giving[Team]()(runtime.Runtime.team)
    schedule = Giving[Schedule]()(runtime.Runtime.schedule)
    teams = same(runtime.Runtime.teams)
    goals = same(runtime.Runtime.goals)
    schedules = same(runtime.Runtime.schedules)
    sessions = same(runtime.Runtime.sessions)
    jobs = same(runtime.Runtime.jobs)
    pool = same(runtime.Runtime.pool)
    pools = same(runtime.Runtime.pools)
    prune = same(runtime.Runtime.prune)
    approve = same(runtime.Runtime.approve)
    snapshot = same(runtime.Runtime.snapshot)

    @property
    def url(self) -> str | None:
        """The address of the feed, with its token, or None if there is no feed."""
        return self._twin.url  # type: ignore[no-any-return]
