"""Callboard for plain programs: each handle wraps its async twin, and each call blocks.

The twins run on the caller's thread. Their opener blocks instead of suspending, so a single
`send` takes any of their coroutines to its end.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from functools import wraps
from types import TracebackType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Self,
    TypeVar,
    TypeVarTuple,
    Unpack,
    overload,
)

from callboard.api import group, job, runtime, session, starts, wait
from callboard.api.launcher import JobOptions
from callboard.surfaces import opening
from callboard.surfaces.hosts.future import Future
from callboard.surfaces.hosts.portal import Portal, PortalOpener
from callboard.waits.ops import Outcome

if TYPE_CHECKING:
    from callboard.agent.agent import Agent

A = TypeVar("A")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
P = ParamSpec("P")
Args = TypeVarTuple("Args")


def open_runtime(
    store: opening.Location | None = ..., *, serve: bool | None = None, port: int | None = None
) -> AbstractContextManager["Runtime"]:
    """`callboard.open_runtime` for a `with` block. Its handles work from any thread."""
    return _hosted(opening.open_runtime(store, serve=serve, port=port))


def connect(store_or_url: opening.Location = ...) -> AbstractContextManager["Runtime"]:
    """`callboard.connect` for a `with` block."""
    return _hosted(opening.connect(store_or_url))


@contextmanager
def _hosted(opened: AbstractAsyncContextManager[runtime.Runtime]) -> Iterator["Runtime"]:
    portal, error = Portal(opened), None
    try:
        portal.thread.start()
        portal.opened.block()
        yield Runtime(runtime.Runtime(PortalOpener(portal, _block)))
    except BaseException as leaving:
        error = leaving
        raise
    finally:
        portal.leave(error)
        portal.closed.block()
        portal.conclude()


async def _block(future: Future[Any]) -> None:
    future.block()


def _drive(awaitable: Awaitable[T]) -> T:
    try:
        awaitable.__await__().send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("A handle awaited something other than its opener.")


def _iterate(items: AsyncIterator[Any]) -> Iterator[Any]:
    """Not a generator: after one error or Ctrl-C, that would claim to have reached the end."""
    return iter(lambda: _wrap(_drive(anext(items, None))), None)


def _wrap(value: Any) -> Any:
    if isinstance(value, list) and value and type(value[0]) in _TWINS:
        return [_wrap(each) for each in value]
    return _TWINS[type(value)](value) if type(value) in _TWINS else value


def _blocking(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def call(self: "_Twin", /, *args: Any, **kwargs: Any) -> Any:
        result = method(self._twin, *args, **kwargs)
        if isinstance(result, Coroutine):
            return _wrap(_drive(result))
        return _iterate(result) if isinstance(result, AsyncIterator) else _wrap(result)

    return call


# These two give `_blocking` its types: the twin's parameters, and its result or the one named.


def _same(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    return _blocking(method)  # type: ignore[no-any-return]


class _Giving(Generic[T]):
    def __call__(
        self, method: Callable[Concatenate[Any, P], Any]
    ) -> Callable[Concatenate[Any, P], T]:
        return _blocking(method)  # type: ignore[no-any-return]


class _Twin:
    def __init__(self, twin: Any) -> None:
        self._twin = twin

    def __repr__(self) -> str:
        return repr(self._twin)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Twin) and bool(self._twin == other._twin)

    def __hash__(self) -> int:
        return hash(self._twin)


class _Named(_Twin):
    @property
    def id(self) -> str:
        return str(self._twin.id)


class Job(_Named, Generic[T_co]):
    __doc__ = job.Job.__doc__
    info = _same(job.Job.info)
    wait = _same(job.Job.wait)
    cancel = _same(job.Job.cancel)
    retry = _same(job.Job.retry)
    output = _same(job.Job.output)
    raw_output = _same(job.Job.raw_output)
    read = _same(job.Job.read)
    write = _same(job.Job.write)
    close_stdin = _same(job.Job.close_stdin)
    follow = _Giving[Iterator[str]]()(job.Job.follow)
    printed = _Giving[str]()(job.Job.printed)

    def result(self) -> T_co:
        """Wait, and return the stored result. Raises JobError unless the job succeeded."""
        return _drive(self._twin.result())  # type: ignore[no-any-return]


class Wait(_Named):
    __doc__ = wait.Wait.__doc__
    info = _same(wait.Wait.info)
    outcome = _same(wait.Wait.outcome)
    cancel = _same(wait.Wait.cancel)


class Group(_Named, Generic[T]):
    __doc__ = group.Group.__doc__
    info = _same(group.Group.info)
    wait = _same(group.Group.wait)
    cancel = _same(group.Group.cancel)
    add = _same(group.Group.add)
    remove = _same(group.Group.remove)
    rename = _same(group.Group.rename)
    delete = _same(group.Group.delete)

    def jobs(self) -> list[Job[T]]:
        """Its members, in input order."""
        return [Job(each) for each in _drive(self._twin.jobs())]

    def as_completed(self) -> Iterator[Job[T]]:
        """Each member once, when it has settled, in the order in which they did."""
        return _iterate(self._twin.as_completed())

    @overload
    def results(self, *, return_exceptions: Literal[False] = False) -> list[T]: ...
    @overload
    def results(self, *, return_exceptions: Literal[True]) -> list[T | job.JobError]: ...
    def results(self, *, return_exceptions: bool = False) -> Any:
        """Wait until every member has settled, and return their results in input order."""
        return _drive(self._twin.results(return_exceptions=return_exceptions))


class _StartsJobs(_Named):
    run = _Giving[Job[None]]()(starts.StartsJobs.run)

    @overload
    def spawn(
        self,
        function: Callable[[*Args], Coroutine[Any, Any, T]],
        /,
        *args: *Args,
        **options: Unpack[JobOptions],
    ) -> Job[T]: ...
    @overload
    def spawn(
        self, function: Callable[[*Args], T], /, *args: *Args, **options: Unpack[JobOptions]
    ) -> Job[T]: ...
    def spawn(self, function: Any, /, *args: Any, **options: Any) -> Job[Any]:  # type: ignore[misc]
        """Start `function(*args)`: a plain `def` in a thread, and an `async def` on Trio."""
        return Job(_drive(self._twin.spawn(function, *args, **options)))


class GroupBlock(Group[Any], _StartsJobs):
    """The group of a `with session.group(...)` block. No member outlives the block."""

    @property
    def outcome(self) -> Outcome:
        return self._twin.outcome  # type: ignore[no-any-return]

    @property
    def winner(self) -> Job[Any] | None:
        return Job(self._twin.winner) if self._twin.winner else None

    def __enter__(self) -> Self:
        _drive(self._twin.__aenter__())
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        at: TracebackType | None,
    ) -> None:
        _drive(self._twin.__aexit__(kind, error, at))


class Session(_StartsJobs):
    __doc__ = session.Session.__doc__
    create_wait = _Giving[Wait]()(session.Session.create_wait)
    create_group = _Giving[Group[Any]]()(session.Session.create_group)
    group = _Giving[GroupBlock]()(session.Session.group)
    run_all = _Giving[Group[None]]()(session.Session.run_all)
    cancel = _same(session.Session.cancel)
    wait = _same(session.Session.wait)
    signal = _same(session.Session.signal)
    jobs = _same(session.Session.jobs)
    groups = _same(session.Session.groups)
    waits = _same(session.Session.waits)
    send = _same(session.Session.send)
    interrupt = _same(session.Session.interrupt)
    call = _same(session.Session.call)
    next_wake = _same(session.Session.next_wake)
    card = _same(session.Session.card)
    record = _same(session.Session.record)
    host = _same(session.Session.host)
    agent_info = _same(session.Session.agent_info)
    transcript = _same(session.Session.transcript)
    todos = _same(session.Session.todos)
    pin = _same(session.Session.pin)
    brief = _same(session.Session.brief)
    health = _same(session.Session.health)
    chain = _same(session.Session.chain)
    configure_handoff = _same(session.Session.configure_handoff)
    advice = _same(session.Session.advice)
    answer_handoff = _same(session.Session.answer_handoff)
    compact = _same(session.Session.compact)
    handoff = _Giving["Session"]()(session.Session.handoff)
    approvals = _same(session.Session.approvals)

    @property
    def name(self) -> str:
        return str(self._twin.name)

    def child(self, name: str) -> "Session":
        """Open, or create, the session `PARENT/name`."""
        return Session(_drive(self._twin.child(name)))

    @overload
    def ask(self, agent: "Agent", prompt: str | None = None) -> str: ...
    @overload
    def ask(self, agent: "Agent", prompt: str | None = None, *, output: type[T]) -> T: ...
    def ask(self, agent: "Agent", prompt: str | None = None, *, output: Any = None) -> Any:
        """Run an agent until it has answered. With no prompt, or an unfinished one, it resumes."""
        return _drive(self._twin.ask(agent, prompt, output=output))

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
            _drive(self._twin.ask_each(agent, prompts, output=output, limit=limit, **options))
        )

    @overload
    def map(
        self,
        function: Callable[[A], Coroutine[Any, Any, T]],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[T]: ...
    @overload
    def map(
        self,
        function: Callable[[A], T],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Group[T]: ...
    def map(
        self, function: Any, items: Any, /, *, limit: int | None = None, **options: Any
    ) -> Group[Any]:
        """Start `function(item)` for each item, `limit` at a time. All are saved, or none."""
        return Group(_drive(self._twin.map(function, items, limit=limit, **options)))


class Runtime(_Twin):
    """An open store. Its handles work until the `with` block ends."""

    session = _Giving[Session]()(runtime.Runtime.session)
    job = _Giving[Job[Any]]()(runtime.Runtime.job)
    group = _Giving[Group[Any]]()(runtime.Runtime.group)
    wait = _Giving[Wait]()(runtime.Runtime.wait)
    events = _Giving[Iterator[dict[str, Any]]]()(runtime.Runtime.events)
    sessions = _same(runtime.Runtime.sessions)
    jobs = _same(runtime.Runtime.jobs)
    pool = _same(runtime.Runtime.pool)
    pools = _same(runtime.Runtime.pools)
    prune = _same(runtime.Runtime.prune)
    approve = _same(runtime.Runtime.approve)
    snapshot = _same(runtime.Runtime.snapshot)

    @property
    def url(self) -> str | None:
        """The address of the feed, with its token, or None if there is no feed."""
        return self._twin.url  # type: ignore[no-any-return]


_TWINS: dict[type, type[_Twin]] = {
    job.Job: Job,
    wait.Wait: Wait,
    group.Group: Group,
    group.GroupBlock: GroupBlock,
    session.Session: Session,
}
