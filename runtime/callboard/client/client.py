"""`call` is the one way to send a request, within one `async with open_runtime(...)` block.

| `shield` | If the caller is cancelled |
|---|---|
| None | The waiting stops. Whatever was saved stands |
| "once_sent" | If it has been sent, the caller still gets the reply, and learns what it has made |
| "always" | It is sent all the same, and the caller gets the reply |

A client also holds what lasts as long as the block: its run, its actors and its resources.
"""

import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, Literal, Protocol, TypeVar, TypeVarTuple, cast, runtime_checkable

import trio

from callboard.client.errands import Errands
from callboard.client.hosts.future import Future
from callboard.jobs.functions.runner import OnHost
from callboard.jobs.handles.resuming import Resuming
from callboard.keeper.processes import birth
from callboard.kernel.actor import Root, Supervisor, open_root
from callboard.kernel.bugs import storable
from callboard.kernel.crashes import record_crash
from callboard.kernel.errors import CLOSED, CallboardError
from callboard.kernel.forked import Parent, kept_from_children
from callboard.kernel.journal import BUSY_TIMEOUT_S
from callboard.kernel.operations import Request
from callboard.kernel.oserrors import lack_of_descriptors
from callboard.kernel.owner import Owner
from callboard.kernel.scopes import move_on_after_real, open_background
from callboard.kernel.store import program_name
from callboard.kernel.text import shorten
from callboard.sessions.ops import Ending, end_run, hold_run, open_run

R = TypeVar("R")
C = TypeVar("C")
F = TypeVar("F", bound=Callable[..., object])
Args = TypeVarTuple("Args")
Shield = Literal["once_sent", "always"] | None

_PATIENCE_S = 2 * BUSY_TIMEOUT_S


class Link(Protocol):
    """Only carries requests to a store's owner, in this process or another."""

    @property
    def tenure(self) -> str | None:
        """The owner's, if it is in this process."""

    @property
    def url(self) -> str | None: ...

    async def call(self, request: Request[R]) -> R: ...


@runtime_checkable
class _Closable(Protocol):
    async def aclose(self) -> None: ...


class Client(Protocol):
    """All that handles need. They await nothing else, so they are not tied to Trio."""

    @property
    def run(self) -> str | None:
        """Opened by the first start or wait: only looking writes nothing."""

    @property
    def workflow(self) -> str | None:
        """The job of the workflow whose calls it records, if any."""

    @property
    def url(self) -> str | None: ...

    async def call(self, request: Request[R], *, shield: Shield = None) -> R: ...

    async def checkpoint(self) -> None:
        """Let the caller's other tasks run, and heed a cancel. `call` and `on_trio` do so too."""

    async def open_run(self) -> str: ...

    async def on_trio(
        self, function: Callable[["TrioClient", *Args], Awaitable[R]], *args: *Args
    ) -> R:
        """For work that needs Trio itself: its scopes, its nurseries, or the runner."""

    def send_soon(
        self, function: Callable[["TrioClient", *Args], Awaitable[None]], *args: *Args
    ) -> None:
        """As `on_trio`, from any thread and with no waiting. Later calls wait for it to end."""


def local(function: F) -> F:
    """Marks a function for `on_trio` that only prepares this process, so no workflow records it."""
    vars(function)["is_local"] = True
    return function


def is_local(function: object) -> bool:
    return hasattr(function, "is_local")


async def clean_up(client: Client, request: Request[Any]) -> None:
    """For `finally` blocks. An error is dropped, as another is on its way to the user."""
    with suppress(CallboardError):
        await client.call(request, shield="always")


class TrioClient:
    """The client as actors have it, and as `on_trio` gives it."""

    workflow: str | None = None

    def __init__(
        self,
        link: Link,
        root: Root,
        nursery: trio.Nursery,
        on_host: OnHost | None,
        resuming: Resuming | None,
    ) -> None:
        self.run: str | None = None
        self.title: str | None = None
        self.exit_code: int | None = None
        self.resuming = resuming
        self.supervisor = Supervisor(root, self._record_crash)
        """For actors that end with this block, and outlive any core."""
        self._link, self._nursery, self.on_host = link, nursery, on_host
        self._resources: dict[object, Any] = {}
        self._opening = trio.Lock()
        self._errands = Errands(nursery)
        self._parent = Parent()
        self.thread, self._token = threading.current_thread(), trio.lowlevel.current_trio_token()

    @property
    def url(self) -> str | None:
        return self._link.url

    async def call(self, request: Request[R], *, shield: Shield = None) -> R:
        self._parent.check()
        try:
            if self._errands and not request.operation.urgent:
                await self._errands.wait(shield=shield == "always")
            if not (shield or request.operation.urgent):
                await trio.lowlevel.checkpoint()  # An owner in this process may answer with none.
            elif shield != "always":
                await trio.lowlevel.checkpoint_if_cancelled()
        except trio.Cancelled:
            if request.operation.cleans_up:  # Not awaited: it may wait for the caller's own job.
                with suppress(RuntimeError):  # The block has ended, and has cleaned up.
                    self._nursery.start_soon(clean_up, self, request)
            raise
        return await (self._send_shielded(request) if shield else self._link.call(request))

    def call_soon(self, request: Request[R]) -> Future[R]:
        """From any thread, whatever loop it has. It never blocks, and the future always ends."""
        self._parent.check()
        future = Future[R]()

        async def answer() -> None:
            try:
                future.set(await self.call(request))
            except Exception as error:
                future.set(error=error)
            finally:
                if not future.done:
                    future.set(error=CallboardError(CLOSED))

        def start() -> None:
            try:
                self._nursery.start_soon(answer)
            except RuntimeError:  # The block has ended.
                future.set(error=CallboardError(CLOSED))

        try:
            self._token.run_sync_soon(start)
        except trio.RunFinishedError:
            raise CallboardError(CLOSED) from None
        return future

    async def checkpoint(self) -> None:
        self._parent.check()
        await trio.lowlevel.checkpoint()

    async def _send_shielded(self, request: Request[R]) -> R:
        with move_on_after_real(_PATIENCE_S, shield=True):
            return await self._link.call(request)
        raise CallboardError(f"The store's owner has not answered for {_PATIENCE_S} s.")

    async def on_trio(
        self, function: Callable[["TrioClient", *Args], Awaitable[R]], *args: *Args
    ) -> R:
        await self.checkpoint()
        return await function(self, *args)

    def send_soon(
        self, function: Callable[["TrioClient", *Args], Awaitable[None]], *args: *Args
    ) -> None:
        self._errands.add(partial(function, self, *args))

    def resource(self, make: Callable[["TrioClient"], C]) -> C:
        """The one of its kind for this block, made on first use and closed with the block."""
        if make not in self._resources:
            self._resources[make] = make(self)
        return cast(C, self._resources[make])

    def has_resource(self, make: Callable[["TrioClient"], object]) -> bool:
        return make in self._resources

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
        request = open_run(
            program=program_name(),
            pid=pid,
            tenure=tenure,
            born=born,
            title=self.title or _subcommand(),
        )
        self.run = run = await self._send_shielded(request)
        if tenure is None:
            self._stay_attached(run)

    def _stay_attached(self, run: str) -> None:
        """One open call shows the owner that we live, and another lets it ask for our actors."""
        from callboard.actors.info import describe
        from callboard.actors.ops import offer_actors

        def offer() -> Request[None]:
            return offer_actors(run=run, actors=describe(self.supervisor.root, run))

        hold = partial(self._keep_calling, partial(hold_run, run=run))
        link = self.supervisor.start("link", hold, name=run, on_give_up=self.fail)
        self.supervisor.start("inspector", partial(self._keep_calling, offer), under=link)

    async def _keep_calling(self, request: Callable[[], Request[None]]) -> None:
        while True:
            try:
                await self._link.call(request())
            except CallboardError:
                await trio.sleep(0.5)

    def _record_crash(self, actor: str, traceback: str, gave_up: bool) -> None:
        request = record_crash(
            actor=storable(actor), traceback=storable(traceback), gave_up=gave_up
        )
        self._nursery.start_soon(clean_up, self, request)

    def fail(self, error: BaseException) -> None:
        """End the user's block with an error that came up in one of its actors."""

        async def raise_it() -> None:
            raise error

        if not self._nursery.cancel_scope.cancel_called:
            self._nursery.start_soon(raise_it)

    @trio.lowlevel.enable_ki_protection
    async def _close(self, how: Ending) -> None:
        refused = sorted(self.resuming.refused) if self.resuming else []
        try:
            if self.run:
                send = self._send_shielded if how == "finished" else partial(clean_up, self)
                await send(
                    end_run(run=self.run, how=how, refused=refused, exit_code=self.exit_code)
                )
        finally:
            await self.supervisor.aclose()
            for resource in self._resources.values():
                if isinstance(resource, _Closable):
                    await resource.aclose()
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


def name_run(client: Client, about: str) -> None:
    """For our own commands, before they start anything: say what this run is about."""
    assert isinstance(client, TrioClient)
    client.title = storable(shorten(f"{_subcommand() or program_name()}: {about}"))


def will_exit(client: Client, code: int) -> None:
    """For our own commands, within their block: save their exit code with the run's end."""
    assert isinstance(client, TrioClient)
    client.exit_code = code


def _subcommand() -> str | None:
    """Such as `callboard agent`. Any later argument may hold a secret."""
    words = [program_name(), *sys.argv[1:2]]
    return " ".join(words) if words[0] == "callboard" and words[-1].isalpha() else None


def finishes(error: BaseException | None) -> bool:
    """Whether leaving a block this way counts as finishing."""
    return error is None or (isinstance(error, SystemExit) and not error.code)
