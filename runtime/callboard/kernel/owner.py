"""Keeps a core running on a store, and builds a new one from the journal whenever it stops."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, closing, nullcontext
from typing import TypeVar

import trio

from callboard.kernel.actor import Root, open_root
from callboard.kernel.bugs import Bugs
from callboard.kernel.calls import Call
from callboard.kernel.core import Core, as_refusal
from callboard.kernel.disk import StoreGoneError
from callboard.kernel.errors import CLOSED, BugError, CallboardError
from callboard.kernel.feature import Feature
from callboard.kernel.manifest import Manifest
from callboard.kernel.operations import Request
from callboard.kernel.scopes import open_background
from callboard.kernel.store import Store, explained

R = TypeVar("R")

_REBUILD_AFTER_S = 1.0
_FIRST_PAUSE_S = 0.01


class Owner:
    def __init__(self, store: Store, features: Sequence[Feature | Manifest], root: Root) -> None:
        self.store, self.root = store, root
        self.tenure = store.tenure
        self.url: str | None = None
        self.features = features
        self.gone: StoreGoneError | None = None
        """The last refusal to commit to a store that was deleted or moved."""
        self._gone_seq = -1
        self._went = trio.Event()
        self._core: Core | None = None
        self._failure: CallboardError | None = None
        self._bugs = Bugs()
        self._in_flight: dict[str, trio.Event] = {}
        self._wanted = trio.Event()
        self._built = trio.Event()
        self._life = trio.CancelScope(shield=True)

    async def core(self) -> Core:
        """The running core. After a failure, asking is what makes us try again soon."""
        if not self._life.cancel_called and (self._core is None or self._core.failure):
            self._wanted.set()
            await self._built.wait()
        if self._failure:
            raise self._failure
        assert self._core
        return self._core

    @trio.lowlevel.enable_ki_protection
    async def call(self, request: Request[R], once: str | None = None) -> R:
        """A later call with the same `once` gets the same reply, and changes nothing."""
        if once is None:
            return await self._see_through(Call(request))
        while once in self._in_flight:
            await self._in_flight[once].wait()
        self._in_flight[once] = trio.Event()
        try:
            return await self._see_through(Call(request, once))
        finally:
            self._in_flight.pop(once).set()

    async def _see_through(self, call: Call[R]) -> R:
        """Try a call on core after core, for as long as the bugs that stop them are not its own."""
        while True:
            core = await self.core()
            try:
                return await core.perform(call)
            except BugError as error:
                if error is not core.failure or call.met_bug or self._bugs.is_storm:
                    raise

    def record_crash(self, actor: str, traceback: str, gave_up: bool) -> None:
        """For the actors that outlive a core."""
        if self._core:
            self._core.record_crash(actor, traceback, gave_up)

    async def until_gone(self) -> None:
        await self._went.wait()

    def has_work_to_start(self) -> bool:
        if not self._core or self._core.failure or self._core.saved_seq == self._gone_seq:
            return False
        return any(service.has_work_to_start() for service in self._core.services.values())

    @trio.lowlevel.enable_ki_protection
    async def _run(self) -> None:
        with self._life, closing(self):
            pause_s = 0.0
            while True:
                try:
                    with explained(self.store.path) if self.store.path else nullcontext():
                        fresh = Core(self.store, self.features, self.root, self._bugs)
                        await fresh.loadout.catch_up()
                    self._core, self._failure = fresh, None
                except CallboardError as error:
                    self._core, self._failure = None, error
                except Exception as error:
                    self._core, self._failure = None, as_refusal(error)
                built, self._built, self._wanted = self._built, trio.Event(), trio.Event()
                built.set()
                if core := self._core:
                    first_seq, core.supervisor.on_shortage = core.saved_seq, core.stop
                    async with aclosing(core.supervisor):
                        await core.run()
                    if core.saved_seq > first_seq and not self._bugs.is_storm:
                        pause_s = 0.0
                    if isinstance(core.failure, StoreGoneError):
                        self.gone, self._gone_seq = core.failure, core.saved_seq
                        self._went.set()
                # Those who ask again at once must not make a busy loop of a fault that lasts.
                await trio.sleep(pause_s)
                pause_s = min(_REBUILD_AFTER_S, 2 * pause_s or _FIRST_PAUSE_S)
                with trio.move_on_after(_REBUILD_AFTER_S):
                    await self._wanted.wait()

    def close(self) -> None:
        self._failure = CallboardError(CLOSED)
        if self._core:
            self._core.stop(self._failure)
        self._built.set()
        self._life.cancel()


class ReadOnlyLink:
    """A core that recovers in memory, so that it tells the truth, and never commits or acts."""

    tenure = url = None

    def __init__(self, core: Core) -> None:
        self.core = core

    async def call(self, request: Request[R]) -> R:
        return await self.core.perform(Call(request))


@asynccontextmanager
async def open_read_only(
    store: Store, features: Sequence[Feature | Manifest]
) -> AsyncIterator[ReadOnlyLink]:
    async with open_root() as root:
        core = Core(store, features, root)
        await core.loadout.catch_up()
        yield ReadOnlyLink(core)


@asynccontextmanager
async def open_owner(store: Store, features: Sequence[Feature | Manifest]) -> AsyncIterator[Owner]:
    """The core is shielded until the block ends, so that a cancelled block can still clean up."""
    owner: Owner
    async with (
        open_root(lambda *crash: owner.record_crash(*crash)) as root,
        open_background() as nursery,
    ):
        owner = Owner(store, features, root)
        nursery.start_soon(owner._run)
        try:
            await (await owner.core()).committed()
            yield owner
        finally:
            owner.close()
