"""Keeps a core running on a store, and builds a new one from the journal whenever it stops."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from typing import TypeVar

import trio

from callboard.kernel.core import Core
from callboard.kernel.errors import CLOSED, CallboardError
from callboard.kernel.feature import Deferred, Feature
from callboard.kernel.operations import Request
from callboard.kernel.scopes import open_background
from callboard.kernel.store import Store

R = TypeVar("R")

_REBUILD_AFTER_S = 1.0


class Owner:
    def __init__(self, store: Store, features: Sequence[Feature | Deferred]) -> None:
        self.store = store
        self.tenure = store.tenure
        self.url: str | None = None
        self.features = features
        self._core: Core | None = None
        self._failure: CallboardError | None = None
        self._wanted = trio.Event()
        self._built = trio.Event()
        self._life = trio.CancelScope(shield=True)

    async def core(self) -> Core:
        """The running core. After a failure, asking is what makes us try again at once."""
        if not self._life.cancel_called and (self._core is None or self._core.failure):
            self._wanted.set()
            await self._built.wait()
        if self._failure:
            raise self._failure
        assert self._core
        return self._core

    async def call(self, request: Request[R]) -> R:
        return await (await self.core()).perform(request)

    def has_work_to_start(self) -> bool:
        services = self._core.services.values() if self._core and not self._core.failure else ()
        return any(service.has_work_to_start() for service in services)

    @trio.lowlevel.enable_ki_protection
    async def _run(self) -> None:
        with self._life, closing(self):
            while True:
                async with open_background() as actors:
                    try:
                        self._core, self._failure = Core(self.store, self.features, actors), None
                    except CallboardError as error:
                        self._core, self._failure = None, error
                    built, self._built, self._wanted = self._built, trio.Event(), trio.Event()
                    built.set()
                    if self._core:
                        await self._core.run()
                with trio.move_on_after(_REBUILD_AFTER_S):
                    await self._wanted.wait()

    def close(self) -> None:
        self._failure = CallboardError(CLOSED)
        if self._core:
            self._core.stop(self._failure)
        self._built.set()
        self._life.cancel()


class Onlooker:
    """A core that recovers in memory, so that it tells the truth, and never commits or acts."""

    tenure = url = None

    def __init__(self, core: Core) -> None:
        self._core = core

    async def call(self, request: Request[R]) -> R:
        return await self._core.perform(request)


@asynccontextmanager
async def open_onlooker(
    store: Store, features: Sequence[Feature | Deferred]
) -> AsyncIterator[Onlooker]:
    async with open_background() as nursery:
        yield Onlooker(Core(store, features, nursery))


@asynccontextmanager
async def open_owner(store: Store, features: Sequence[Feature | Deferred]) -> AsyncIterator[Owner]:
    """The core is shielded until the block ends, so that a cancelled block can still clean up."""
    owner = Owner(store, features)
    async with open_background() as nursery:
        nursery.start_soon(owner._run)
        try:
            await (await owner.core()).committed()
            yield owner
        finally:
            owner.close()
