"""The blocking handles of jobs, waits and groups."""

from collections.abc import Callable, Coroutine, Iterator
from types import TracebackType
from typing import (
    Any,
    Generic,
    Literal,
    Self,
    TypeVar,
    TypeVarTuple,
    Unpack,
    overload,
)

from callboard.client.hosts.twins import Giving, Named, drive, iterate, same
from callboard.jobs.handles import group, job, starts
from callboard.jobs.handles.launcher import FunctionOptions
from callboard.waits import handles as wait
from callboard.waits.ops import Outcome

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Args = TypeVarTuple("Args")


class Job(Named, Generic[T_co], of=job.Job):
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


class Wait(Named, of=wait.Wait):
    __doc__ = wait.Wait.__doc__
    info = same(wait.Wait.info)
    outcome = same(wait.Wait.outcome)
    cancel = same(wait.Wait.cancel)


class Group(Named, Generic[T], of=group.Group):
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


class StartsJobs(Named):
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


class GroupBlock(Group[Any], StartsJobs, of=group.GroupBlock):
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
