from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, Self, TypeVar

from callboard.client.client import Client

T = TypeVar("T")


class Pages(Generic[T]):
    """Iterates over what `fetch` returns, until that is None.

    Not an async generator, so that leaving the loop early leaves nothing to close.
    """

    def __init__(self, client: Client, fetch: Callable[[], Awaitable[Iterable[T] | None]]) -> None:
        self._client, self._fetch = client, fetch
        self._ready: deque[T] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        await self._client.checkpoint()
        while not self._ready:
            if (page := await self._fetch()) is None:
                raise StopAsyncIteration
            self._ready.extend(page)
        return self._ready.popleft()
