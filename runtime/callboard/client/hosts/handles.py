"""The blocking handles of sessions and the runtime. Each has its async twin's methods."""

import os
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import (
    TYPE_CHECKING,
    Any,
    TypeVar,
    Unpack,
    overload,
)

from callboard.client import runtime, session
from callboard.client.hosts.feature_handles import Learning, Schedule, Task, Team
from callboard.client.hosts.job_handles import Group, GroupBlock, Job, StartsJobs, Wait
from callboard.client.hosts.twins import Giving, Twin, drive, same
from callboard.jobs.handles.launcher import FunctionOptions, JobOptions
from callboard.tasks.handles import HasTasks

if TYPE_CHECKING:
    from callboard.agents.agent import Agent

A = TypeVar("A")
T = TypeVar("T")


class _HasTasks(Twin):
    create_task = Giving[Task]()(HasTasks.create_task)
    task = Giving[Task]()(HasTasks.task)
    tasks = same(HasTasks.tasks)
    configure_tasks = same(HasTasks.configure_tasks)


class Session(StartsJobs, _HasTasks, of=session.Session):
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
