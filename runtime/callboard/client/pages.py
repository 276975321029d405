from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, Self, TypeVar

from callboard.client.client import Opener

T = TypeVar("T")


class Pages(Generic[T]):
    """Iterates over what `fetch` returns, until that is None.

    Not an async generator, so that leaving the loop early leaves nothing to close.
    """

    def __init__(self, opener: Opener, fetch: Callable[[], Awaitable[Iterable[T] | None]]) -> None:
        self._opener, self._fetch = opener, fetch
        self._ready: deque[T] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        await self._opener.checkpoint()
        while not self._ready:
            if (page := await self._fetch()) is None:
                raise StopAsyncIteration
            self._ready.extend(page)
        return self._ready.popleft()
