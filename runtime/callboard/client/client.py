"""One `async with open_runtime(...)` block: its run, its functions, and its orderly end."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, Literal, Protocol, TypeVar, TypeVarTuple, cast

import trio

from callboard.jobs.commands import environment
from callboard.jobs.functions.calls import Call
from callboard.jobs.functions.runner import OnHost, Runner
from callboard.jobs.handles.resuming import Resuming, Work
from callboard.jobs.ops import retry_jobs
from callboard.jobs.start import Start, Started
from callboard.keeper.processes import birth
from callboard.kernel.actor import Root, Supervisor, open_root
from callboard.kernel.crashes import record_crash, storable
from callboard.kernel.errors import CallboardError
from callboard.kernel.forked import Parent, kept_from_children
from callboard.kernel.journal import BUSY_TIMEOUT_S
from callboard.kernel.operations import Request
from callboard.kernel.oserrors import lack_of_descriptors
from callboard.kernel.owner import Owner
from callboard.kernel.scopes import move_on_after_real, open_background
from callboard.kernel.store import program_name
from callboard.sessions.ops import EndRun, OpenRun, hold_run

R = TypeVar("R")
Args = TypeVarTuple("Args")

_PATIENCE_S = 2 * BUSY_TIMEOUT_S


class Link(Protocol):
    """The way to a store's owner."""

    @property
    def tenure(self) -> str | None:
        """The owner's, if it is in this process."""

    @property
    def url(self) -> str | None: ...

    async def call(self, request: Request[R]) -> R: ...


class Companion(Protocol):
    async def aclose(self) -> None: ...


C = TypeVar("C", bound=Companion)


class Client(Protocol):
    """All that handles need. They await nothing else, so they are not tied to Trio."""

    @property
    def run(self) -> str | None:
        """Opened by the first start or wait: only looking writes nothing."""

    @property
    def url(self) -> str | None: ...

    async def call(self, request: Request[R]) -> R: ...

    async def checkpoint(self) -> None:
        """Let the caller's other tasks run, and heed a cancel. `call` and `on_trio` do so too."""

    async def clean_up(self, request: Request[Any]) -> None:
        """Call even when cancelled. An error is dropped, as another is on its way to the user."""

    async def open_run(self) -> str: ...

    async def on_trio(
        self, function: Callable[["TrioClient", *Args], Awaitable[R]], *args: *Args
    ) -> R:
        """For work that needs Trio itself: its scopes, its nurseries, or the runner."""


class TrioClient:
    def __init__(
        self,
        link: Link,
        root: Root,
        nursery: trio.Nursery,
        on_host: OnHost | None,
        resuming: Resuming | None,
    ) -> None:
        self.run: str | None = None
        self.resuming = resuming
        self.supervisor = Supervisor(root, self._record_crash)
        """For actors that end with this block, and outlive any core."""
        self._link, self._nursery, self.on_host = link, nursery, on_host
        self._companions: dict[object, Companion] = {}
        self._runner: Runner | None = None
        self._opening = trio.Lock()
        self._parent = Parent()

    @property
    def url(self) -> str | None:
        return self._link.url

    async def call(self, request: Request[R]) -> R:
        try:
            await self.checkpoint()  # An owner in this process answers from memory, with none.
        except trio.Cancelled:
            if request.cleans_up:  # Not awaited: the caller may be a job that it waits for.
                with suppress(RuntimeError):  # The block has ended, and has cleaned up.
                    self._nursery.start_soon(self.clean_up, request)
            raise
        return await self._link.call(request)

    async def checkpoint(self) -> None:
        self._parent.check()
        await trio.lowlevel.checkpoint()

    async def clean_up(self, request: Request[Any]) -> None:
        with suppress(CallboardError):
            self._parent.check()
            await _shielded(self._link.call, request)

    async def call_through(self, request: Request[R]) -> R:
        """Once sent it is not cancelled, so its caller always learns what it has made."""
        await trio.lowlevel.checkpoint_if_cancelled()
        return cast(R, await _shielded(self._link.call, request))

    async def on_trio(
        self, function: Callable[["TrioClient", *Args], Awaitable[R]], *args: *Args
    ) -> R:
        await self.checkpoint()
        return await function(self, *args)

    def companion(self, cls: Callable[["TrioClient"], C]) -> C:
        """The one of its kind for this block, made on first use and closed with the block."""
        if cls not in self._companions:
            self._companions[cls] = cls(self)
        return cast(C, self._companions[cls])

    async def start_beside(self, function: Callable[..., Awaitable[None]], *args: object) -> None:
        """As `nursery.start`, for a task that ends with the block."""
        await self._nursery.start(function, *args)

    async def open_run(self) -> str:
        self._parent.check()
        if self.run is None:
            async with self._opening:
                if self.run is None:
                    await self._open_run()
        assert self.run
        return self.run

    @trio.lowlevel.enable_ki_protection
    async def _open_run(self) -> None:
        pid, tenure = os.getpid(), self._link.tenure
        try:
            born = None if tenure else birth(pid)
        except OSError as error:
            raise lack_of_descriptors(error) or error from None
        request = OpenRun(program=program_name(), pid=pid, tenure=tenure, birth=born)
        self.run = run = await _shielded(self._link.call, request)
        if tenure is None:
            self._stay_attached(run)

    def _stay_attached(self, run: str) -> None:
        """One open call shows the owner that we live, and another lets it ask for our actors."""
        from callboard.actors.info import describe
        from callboard.actors.ops import offer_actors

        def offer() -> Request[None]:
            return offer_actors(run=run, actors=describe(self.supervisor.root, run))

        hold = partial(self._keep_calling, partial(hold_run, run=run))
        link = self.supervisor.start("link", hold, name=run, on_give_up=self._raise)
        self.supervisor.start("inspector", partial(self._keep_calling, offer), under=link)

    async def _keep_calling(self, request: Callable[[], Request[None]]) -> None:
        while True:
            try:
                await self._link.call(request())
            except CallboardError:
                await trio.sleep(0.5)

    async def start(self, request: Start, work: Work | None, calls: list[Call] | None) -> Started:
        """`work` is None if a key is to be reused unchecked. With `calls`, the jobs run here."""
        send = self._link.call if calls is None else partial(self._spawn, calls)
        if self.resuming is None:
            return await send(request)
        return await self.resuming.start(request, work, send, self.call)

    @trio.lowlevel.enable_ki_protection
    async def _spawn(self, calls: list[Call], request: Start) -> Started:
        runner = await self._get_runner()
        with runner.starting():
            started = await self.call_through(request)
            if started.unchecked:
                return started
            elsewhere, pairs = set(started.elsewhere), zip(started.jobs, calls, strict=True)
            runner.hold(pair for pair in pairs if pair[0] not in elsewhere)
        return started

    @trio.lowlevel.enable_ki_protection
    async def retry(self, job: str, call: Call | None) -> None:
        run = await self.open_run()
        call = call or (self._runner.recall(job) if self._runner else None)
        if call is None:
            await self.call(retry_jobs(ids=[job], run=run, inherited=environment.capture()))
            return
        with (runner := await self._get_runner()).starting():
            await _shielded(self._link.call, retry_jobs(ids=[job], run=run, has_function=True))
            runner.hold([(job, call)])

    async def _get_runner(self) -> Runner:
        run = self.run or await self.open_run()
        if self._runner is None:
            self._runner = Runner(self.supervisor, run, self._link.call, self._raise, self.on_host)
            self._runner.wake()
        return self._runner

    def _record_crash(self, actor: str, traceback: str, gave_up: bool) -> None:
        request = record_crash(
            actor=storable(actor), traceback=storable(traceback), gave_up=gave_up
        )
        self._nursery.start_soon(self.clean_up, request)

    def _raise(self, error: BaseException) -> None:
        """End the user's block with an error that came up in one of its actors."""

        async def fail() -> None:
            raise error

        if not self._nursery.cancel_scope.cancel_called:
            self._nursery.start_soon(fail)

    @trio.lowlevel.enable_ki_protection
    async def _close(self, how: Literal["finished", "interrupted"]) -> None:
        refused = sorted(self.resuming.refused) if self.resuming else []
        try:
            if self.run and how == "finished":
                await _shielded(self._link.call, EndRun(run=self.run, how=how, refused=refused))
            elif self.run:
                await self.clean_up(EndRun(run=self.run, how=how, refused=refused))
        finally:
            await self.supervisor.aclose()
            for companion in self._companions.values():
                await companion.aclose()
            if self.resuming:
                await self.resuming.close(finished=how == "finished")


@asynccontextmanager
async def open_client(
    link: Link, on_host: OnHost | None = None, resuming: Resuming | None = None
) -> AsyncIterator[Client]:
    # In the owner's process there is one tree, so a session has one actor for all its work.
    tree = nullcontext(link.root) if isinstance(link, Owner) else open_root()
    async with tree as root, open_background() as nursery:
        client, finished = TrioClient(link, root, nursery, on_host, resuming), False
        try:
            with kept_from_children():
                yield client
            finished = not nursery.cancel_scope.cancel_called
        except SystemExit as leaving:
            finished = finishes(leaving)
            raise
        finally:
            await client._close("finished" if finished else "interrupted")


def finishes(error: BaseException | None) -> bool:
    """Whether leaving a block this way counts as finishing."""
    return error is None or (isinstance(error, SystemExit) and not error.code)


async def _shielded(call: Callable[[Any], Awaitable[Any]], argument: Any) -> Any:
    with move_on_after_real(_PATIENCE_S, shield=True):
        return await call(argument)
    raise CallboardError(f"The store's owner has not answered for {_PATIENCE_S} s.")
