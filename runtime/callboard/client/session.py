from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar, Unpack, overload

from callboard.client._generated import GeneratedSession
from callboard.client.client import Client
from callboard.jobs.handles.group import Group, started_group
from callboard.jobs.handles.launcher import (
    Command,
    CommandOptions,
    FunctionOptions,
    Launcher,
    gather,
)
from callboard.jobs.handles.starts import StartsJobs
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.ops import SessionInfo, open_session

A = TypeVar("A")
T = TypeVar("T")


class Session(StartsJobs, GeneratedSession):
    """A named context that owns work. The handle addresses its lineage, by `name`."""

    _session: str

    def __init__(self, client: Client, info: SessionInfo) -> None:
        self.id, self.name = info.id, info.name
        self._session = info.name
        self._client, self._launcher = client, Launcher(client, info.name)

    def __repr__(self) -> str:
        return f"<Session {self.id} {self.name!r}>"

    async def child(self, name: str) -> Session:
        """Open, or create, the session `PARENT/name`. Cancelling this one ends its work too.

        The session is saved when this returns. A cancelled call may still have made it.

        Args:
            name: The last part of its name.

        Raises:
            InvalidInputError: The name is not printable text, or sessions nest too deep.
        """
        request = open_session(session=f"{self.name}/{name}")
        return Session(self._client, await self._client.call(request))

    @overload
    async def map(
        self,
        function: Callable[[A], Coroutine[Any, Any, T]],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[T]: ...
    @overload
    async def map(
        self,
        function: Callable[[A], T],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[T]: ...
    async def map(
        self,
        function: Callable[[A], Any],
        items: Iterable[A],
        /,
        *,
        limit: int | None = None,
        **options: Unpack[FunctionOptions],
    ) -> Group[Any]:
        """Start `function(item)` for each item, `limit` at a time. All are saved, or none."""
        arguments = [(item,) for item in gather(items)]
        started, held = await self._launcher.spawn(
            function, arguments, options, batch=True, limit=limit
        )
        return started_group(self._client, self.name, started, held)

    async def run_all(
        self,
        commands: Iterable[Command],
        *,
        limit: int | None = None,
        **options: Unpack[CommandOptions],
    ) -> Group[None]:
        """Start each command, `limit` at a time. All are saved, or none."""
        if isinstance(commands, str):
            raise InvalidInputError("run_all() takes a list of commands. For one, use run().")
        started = await self._launcher.run(gather(commands), options, batch=True, limit=limit)
        assert started.group
        return Group(self._client, started.group, self.name)
