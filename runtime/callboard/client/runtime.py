from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from typing import Any

from callboard.client._generated import GeneratedRuntime
from callboard.client.client import Client
from callboard.client.feed.watching import read_events
from callboard.client.pages import Pages
from callboard.client.session import Session
from callboard.kernel.pruning import Pruned, prune
from callboard.sessions import DEFAULT_SESSION as DEFAULT_SESSION
from callboard.sessions.ops import open_session


class Runtime(GeneratedRuntime):
    """An open store. Its handles work until the `async with` block ends."""

    _session: None = None

    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def url(self) -> str | None:
        """The address of the feed, with its token, or None if there is no feed."""
        return self._client.url

    async def session(self, name: str = DEFAULT_SESSION) -> Session:
        """Open a lineage's head, or create it.

        The session is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name. `a/b` is the child `b` of `a`, which is created too.

        Raises:
            InvalidInputError: The name is not printable text, or sessions nest too deep.
        """
        return Session(self._client, await self._client.call(open_session(session=name)))

    def events(
        self,
        after: int | None = None,
        *,
        session: str | Iterable[str] = (),
        job: str | Iterable[str] = (),
        type: str | Iterable[str] = (),
    ) -> AsyncIterator[dict[str, Any]]:
        """Every event after a `seq`, in order, for ever. Reading them saves nothing.

        Args:
            after: The last `seq` that you have. By default, that at the first `anext`.
            session: Only the events of these sessions.
            job: Only the events of these jobs.
            type: Only the events of these types.

        Raises:
            ReloadError: Those events have been pruned.
        """
        given = {"session": session, "job": job, "type": type}
        only: Any = {k: [v] if isinstance(v, str) else list(v) for k, v in given.items()}

        async def fetch() -> list[dict[str, Any]]:
            nonlocal after
            page = await self._client.call(read_events(after=after, only=only))
            after = page.seq
            return page.events

        return Pages(self._client, fetch)

    async def prune(
        self, *, older_than: float = 0, everything: bool = False, session: str | None = None
    ) -> Pruned:
        """Delete settled work and its output. Its handles and ids then raise NotFoundError.

        The removal is saved when this returns. A cancelled call may still have made it, and then
        the next pruning deletes its files.

        Args:
            older_than: Keep what settled fewer than so many seconds ago.
            everything: Also delete what a broken-off run could resume, or another open run could
                still read.
            session: Only what this session and its descendants own.

        Raises:
            CallboardError: The removal is saved, but a file cannot be deleted.
        """
        request = prune(
            older_than=older_than, everything=everything, session=session, run=self._client.run
        )
        return await self._client.call(request)
