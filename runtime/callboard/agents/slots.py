from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio


class Slot:
    """A subagent's place among those at work. It gives it up to sleep, so parents starve nobody."""

    def __init__(self, limiter: trio.CapacityLimiter | None) -> None:
        self._limiter, self._held = limiter, False

    @asynccontextmanager
    async def held(self) -> AsyncIterator["Slot"]:
        await self.take()
        try:
            yield self
        finally:
            self.leave()

    @asynccontextmanager
    async def given_up(self) -> AsyncIterator[None]:
        self.leave()
        yield
        await self.take()

    async def take(self) -> None:
        if self._limiter is not None and not self._held:
            await self._limiter.acquire_on_behalf_of(self)
            self._held = True

    def leave(self) -> None:
        if self._limiter is not None and self._held:
            self._limiter.release_on_behalf_of(self)
            self._held = False
