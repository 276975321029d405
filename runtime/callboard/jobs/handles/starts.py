from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, TypeVarTuple, Unpack, overload

from callboard.jobs.handles.job import Job
from callboard.jobs.handles.launcher import Command, CommandOptions, FunctionOptions, Launcher

T = TypeVar("T")
Args = TypeVarTuple("Args")


class StartsJobs:
    """What a session and a group block have in common.

    On return the job is saved. A cancelled call may still have started it.
    """

    _launcher: Launcher

    def _check_open(self) -> None:
        """Refuse if no job may start here now."""

    async def run(self, command: Command, **options: Unpack[CommandOptions]) -> Job[None]:
        """Start a command: a string goes to `/bin/sh` or to `shell`, and a list is an argv."""
        self._check_open()
        started = await self._launcher.run([command], options)
        return Job(self._launcher.client, started.jobs[0])

    @overload
    async def spawn(
        self,
        function: Callable[[*Args], Coroutine[Any, Any, T]],
        /,
        *args: *Args,
        **options: Unpack[FunctionOptions],
    ) -> Job[T]: ...
    @overload
    async def spawn(
        self, function: Callable[[*Args], T], /, *args: *Args, **options: Unpack[FunctionOptions]
    ) -> Job[T]: ...
    async def spawn(  # type: ignore[misc]  # mypy cannot match *Args to Any.
        self, function: Any, /, *args: Any, **options: Unpack[FunctionOptions]
    ) -> Job[Any]:
        """Start `function(*args)` here: `async def` as a task, and plain `def` in a thread.

        With `process` or `queue` it runs in another process, which imports the function.
        """
        self._check_open()
        started, (call,) = await self._launcher.spawn(function, [args], options)
        return Job(self._launcher.client, started.jobs[0], call)
