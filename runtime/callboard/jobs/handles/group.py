from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from types import TracebackType
from typing import Any, Generic, Literal, Self, TypeVar, TypeVarTuple, Unpack, overload

from callboard.client.client import Client, clean_up
from callboard.client.pages import Pages
from callboard.jobs.functions.calls import Call
from callboard.jobs.groups.ops import (
    create_group,
    edit_group,
    get_members,
    next_settled,
)
from callboard.jobs.handles._generated import GeneratedGroup
from callboard.jobs.handles.backlog import Backlog
from callboard.jobs.handles.job import Job, JobError, load_result
from callboard.jobs.handles.starts import StartsJobs
from callboard.jobs.ops import PAGE, cancel_jobs, get_results
from callboard.jobs.options import Placement
from callboard.jobs.start import Started
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.waits.conditions import Handle, ids_of
from callboard.waits.events import Mode
from callboard.waits.handles import WaitOptions, wait_for
from callboard.waits.ops import Outcome

T = TypeVar("T")
Args = TypeVarTuple("Args")

_RESULTS_AT_A_TIME = 400
"""The loop serves nothing else while a page is read from the disk."""


class Group(GeneratedGroup, Generic[T]):
    """A durable label over jobs. Only `cancel` touches the jobs themselves.

    Each call raises NotFoundError once the group is deleted or pruned.
    """

    _group: str

    def __init__(
        self, client: Client, id: str, session: str, calls: Mapping[str, Call | None] | None = None
    ) -> None:
        self.id = self._group = id
        self._client, self._session, self._calls = client, session, calls or {}

    def __repr__(self) -> str:
        return f"<Group {self.id}>"

    async def jobs(self) -> list[Job[T]]:
        """Its members, in input order. It saves nothing, so cancelling it leaves nothing."""
        members = await self._members()
        jobs: list[Job[T]] = []
        while ids := members[len(jobs) : len(jobs) + PAGE]:
            await self._client.checkpoint()
            jobs += map(self._job, ids)
        return jobs

    @overload
    async def results(self, *, return_exceptions: Literal[False] = False) -> list[T]: ...
    @overload
    async def results(self, *, return_exceptions: Literal[True]) -> list[T | JobError]: ...
    async def results(self, *, return_exceptions: bool = False) -> list[Any]:
        """Wait until every member has settled, and return their results in input order.

        It saves nothing. If it is cancelled, the jobs go on.

        Args:
            return_exceptions: Put each JobError in its job's place, and raise none.

        Raises:
            JobError: That of the first member that did not succeed.
        """
        members = await self._members()
        results: list[Any] = []
        errors: dict[str, JobError] = {}
        while ids := members[len(results) : len(results) + _RESULTS_AT_A_TIME]:
            page = await self._client.call(get_results(jobs=ids))
            errors.update((info.id, JobError(info)) for info in page.failures)
            pairs = zip(ids, page.values, strict=False)
            results += [errors.get(id) or load_result(stored) for id, stored in pairs]
        if errors and not return_exceptions:
            first = next(iter(errors.values()))
            first.add_note(f"\n{len(errors):,} of {len(members):,} in {self.id} did not succeed.")
            raise first
        return results

    def as_completed(self) -> AsyncIterator[Job[T]]:
        """Each member once, when it has settled, in the order in which they did.

        Leaving the loop early leaves nothing to close, and the jobs go on.
        """
        batches = self._settling()

        async def fetch() -> list[Job[T]] | None:
            ids = await anext(batches, None)
            return None if ids is None else [self._job(id) for id in ids]

        return Pages(self._client, fetch)

    def _settling(self) -> Pages[list[str]]:
        cursor, pending, seen = 0, set[str](), set[str]()

        async def fetch() -> list[list[str]] | None:
            nonlocal cursor, pending
            if cursor and not pending:
                # The loop's body may have added members while it dealt with the last.
                if seen.issuperset(await self._members()):
                    return None
                cursor = 0
            news = await self._client.call(next_settled(group=self.id, cursor=cursor))
            cursor = news.cursor
            if news.members is not None:
                pending = set(news.members) - seen
            fresh = [id for id in news.jobs if id in pending]
            seen.update(fresh)
            pending.difference_update(fresh)
            return [fresh]

        return Pages(self._client, fetch)

    async def wait(self, *, mode: Mode = "all", **options: Unpack[WaitOptions]) -> Outcome:
        """As `Session.wait`, with each present member as a leaf.

        The wait is saved. Cancelling this call cancels the wait and no job.

        Args:
            mode: Whether `all` members must settle, or `any` one.
            options: The keys of `WaitOptions`.

        Raises:
            InvalidInputError: An argument is not valid, or the wait could never fire.
        """
        members = await self._members()
        return await wait_for(self._client, self._session, members, mode, options)

    async def cancel(self) -> None:
        """Cancel every live member, and wait until they have ended. Safe to call twice.

        The cancel is saved when this returns, and is sent even if the caller is being cancelled.
        """
        await self._client.call(cancel_jobs(ids=[self.id]))

    async def add(self, *jobs: Handle | str) -> None:
        """Add `jobs`, as handles or ids. A group stands for its present members.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            NotFoundError: One of them does not exist.
        """
        await self._client.call(edit_group(group=self.id, add=ids_of(jobs)))

    async def remove(self, *jobs: Handle | str) -> None:
        """Take `jobs` out of the group. They go on, and so do the waits on them.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            NotFoundError: One of them does not exist.
        """
        await self._client.call(edit_group(group=self.id, remove=ids_of(jobs)))

    async def rename(self, label: str) -> None:
        """Give the group a new `label`.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        await self._client.call(edit_group(group=self.id, label=label))

    async def _members(self) -> list[str]:
        return await self._client.call(get_members(group=self.id))

    def _job(self, id: str) -> Job[T]:
        return Job(self._client, id, self._calls.get(id))


def started_group(
    client: Client, session: str, started: Started, held: Iterable[Call | None]
) -> Group[Any]:
    """The handle of a batch of functions, with the call that a retry of each needs."""
    assert started.group
    return Group(client, started.group, session, dict(zip(started.jobs, held, strict=True)))


class GroupBlock(Group[Any], StartsJobs):
    """The group of an `async with session.group(...)` block. No member outlives the block."""

    outcome: Outcome
    """Set when the block ends."""
    winner: Job[Any] | None = None
    """In mode `any`, the first member to succeed."""

    def __init__(
        self, client: Client, session: str, label: str, mode: Mode, limit: int | None, check: bool
    ) -> None:
        if mode not in ("all", "any"):
            raise InvalidInputError(f"A group's mode is 'all' or 'any', not {mode!r}.")
        super().__init__(client, "", session)
        self._label, self._mode, self._limit, self._check = label, mode, limit, check
        self._open = False
        self._backlog = Backlog(client)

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
        self._backlog.add(function, args, self._placement)

    async def _members(self) -> list[str]:
        members = await super()._members()
        self._backlog.check()
        return members

    def _placement(self) -> Placement:
        if not self._open:
            raise CallboardError(
                f"The group {self._label!r} starts jobs only inside its `async with` block."
            )
        return {"session": self._session, "group": self.id, "limit": self._limit}

    async def __aenter__(self) -> Self:
        run = await self._client.open_run()
        request = create_group(session=self._session, label=self._label, run=run)
        self.id = self._group = await self._client.call(request)
        self._open = True
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        try:
            if error is None:
                await self._conclude()
        finally:
            self._open = False
            self._backlog.close()
            why = "another job won its race" if self.winner else "its group's block was left"
            await clean_up(self._client, cancel_jobs(ids=[self.id], reason=why))

    async def _conclude(self) -> None:
        race = self._mode == "any"
        while True:
            self.outcome = outcome = await self.wait(
                mode=self._mode, successes=race, fail_fast=self._check and not race
            )
            decided = outcome.ok if race else self._check and not outcome.ok
            if decided or outcome.status == "cancelled":
                break
            # A member may have started more members meanwhile.
            members = await self._members()
            if {each.leaf for each in outcome.leaves}.issuperset(members):
                break
        if self.outcome.ok and self.outcome.winner:
            self.winner = self._job(self.outcome.winner)
        elif (race or self._check) and not self.outcome.ok:
            if not self.outcome.failed:
                raise CallboardError(f"The wait for {self.id} ({self._label!r}) was cancelled.")
            error = JobError(await self._job(self.outcome.failed[0]).info())
            if race:
                error.add_note(f"\nNo job in {self.id} ({self._label!r}) succeeded.")
            raise error
