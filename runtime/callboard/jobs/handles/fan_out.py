"""The part of a session's handle that starts many jobs as one group."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar, Unpack, overload

from callboard.client.parts import SessionPart
from callboard.jobs.commands.options import CommandLike, CommandOptions
from callboard.jobs.handles.functions import start_functions
from callboard.jobs.handles.group import Group, started_group
from callboard.jobs.handles.starts import check_names, gather, start_commands
from callboard.jobs.options import FunctionOptions
from callboard.kernel.errors import InvalidInputError

A = TypeVar("A")
T = TypeVar("T")


class FansOut(SessionPart):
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
        """Start `function(item)` for each item, as the jobs of one group.

        On return all of them are saved. A cancelled call has started all of them, or none.

        Args:
            function: As for `spawn`.
            items: At most 250,000.
            limit: How many may run at once.
            **options: As for `spawn`, for each job; `key` and `label` name the group. With
                `queue`, `batch` says how many calls travel together.

        Raises:
            InvalidInputError: As for `spawn`, or there are too many items.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a group that has other arguments and a live job.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        check_names(options, FunctionOptions)
        client, arguments = self._client, [(item,) for item in gather(items)]
        started, held = await start_functions(
            client, function, arguments, session=self.name, grouped=True, limit=limit, **options
        )
        return started_group(client, self.name, started, held)

    async def run_all(
        self,
        commands: Iterable[CommandLike],
        *,
        limit: int | None = None,
        **options: Unpack[CommandOptions],
    ) -> Group[None]:
        """Start commands, as the jobs of one group.

        On return all of them are saved. A cancelled call has started all of them, or none.

        Args:
            commands: Each as for `run`, and at most 250,000.
            limit: How many may run at once.
            **options: As for `run`, for each job; `key` and `label` name the group.

        Raises:
            InvalidInputError: A command or an option is not valid, or there are too many commands.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a group that has other commands and a live job.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        if isinstance(commands, str):
            raise InvalidInputError("run_all() takes a list of commands. For one, use run().")
        check_names(options, CommandOptions)
        started = await start_commands(
            self._client, gather(commands), session=self.name, grouped=True, limit=limit, **options
        )
        assert started.group
        return Group(self._client, started.group, self.name)
