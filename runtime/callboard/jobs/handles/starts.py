"""`run` and `spawn`, which a session and a group block both have."""

import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar, TypeVarTuple, Unpack, overload

from callboard.client.client import Client
from callboard.jobs.commands import environment
from callboard.jobs.commands.ops import run_commands
from callboard.jobs.commands.options import CommandLike, CommandOptions, CommandStart, paths_as_text
from callboard.jobs.handles import hosting
from callboard.jobs.handles.functions import start_functions
from callboard.jobs.handles.job import Job
from callboard.jobs.handles.resuming import Inputs
from callboard.jobs.options import FunctionOptions, Placement
from callboard.jobs.start import Started
from callboard.jobs.state import MAX_PER_CALL
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.slices import in_turns, listed

T = TypeVar("T")
Args = TypeVarTuple("Args")


class StartsJobs:
    _client: Client
    _session: str

    def _placement(self) -> Placement:
        """Where a job that is started now belongs. Raises if none may start."""
        return {"session": self._session}

    async def run(self, command: CommandLike, **options: Unpack[CommandOptions]) -> Job[None]:
        """Start a command, and return without waiting for it to end.

        On return the job is saved. A cancelled call may still have started it.

        It has this process's umask, niceness, CPU affinity and resource limits. If the store's
        keeper was started with less, it gets the nearest that is allowed, and the first line of its
        stderr says what differs.

        Args:
            command: A string goes to `/bin/sh` or to `shell`, and a list is an argv.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool`, `priority`,
                `queue` and `max_output`, as for every job; and `cwd`, `env`, `shell`, `stdin`,
                `keep_children` and `detach`.

        Raises:
            InvalidInputError: The command or an option is not valid.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a live job that has other arguments.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        check_names(options, CommandOptions)
        started = await start_commands(self._client, [command], **self._placement(), **options)
        return Job(self._client, started.jobs[0])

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
        """Start `function(*args)`, and return without waiting for it to end.

        On return the job is saved. A cancelled call may still have started it.

        It runs with its own copy of the caller's context variables. Two attempts never run at once:
        a retry waits for the last one's thread, and its time-out counts from when that returns. If
        that takes over a minute, and longer than the time-out, the retry fails with the error type
        `StillRunning`.

        With `process`, it has the caller's directory, environment, `sys.path` and `sys.argv`, and
        an `async def` gets a new event loop: asyncio under `callboard.aio`, and otherwise Trio. The
        time-out counts from when the worker has done its imports, for which it has 60 s or the
        time-out if that is longer. If the worker dies, the job fails with the error type
        `ProcessDied`. Workers are reused, so globals, threads and children outlast a call. They
        are killed when the block ends, and run no `atexit` handler.

        Args:
            function: An `async def` runs here as a task, and a plain `def` in a thread. With
                `process` or `queue` it runs in another process, which imports it.
            *args: Its arguments. To pass a keyword, use `functools.partial`.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool`, `priority`,
                `queue` and `max_output`, as for every job; and `process`.

        Raises:
            InvalidInputError: The function or an option is not valid, or another process could not
                import the function or be sent its arguments.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names a live job that has other arguments.
            StaleError: `key` would reuse a broken-off run's work, but something has changed.
        """
        check_names(options, FunctionOptions)
        started, (call,) = await start_functions(
            self._client, function, [args], **self._placement(), **options
        )
        return Job(self._client, started.jobs[0], call)


async def start_commands(
    client: Client,
    commands: Iterable[CommandLike],
    *,
    queue: str | None = None,
    stdin: bool = False,
    **start: Unpack[CommandStart],
) -> Started:
    """Start commands with this process's directory and environment, or else on a queue."""
    await hosting.add_origin(client, start)
    texts = await in_turns(listed(map(paths_as_text, commands)), client.checkpoint)
    if queue is None:
        start["cwd"] = os.path.abspath(start.get("cwd") or os.curdir)
        request = run_commands(
            commands=texts,
            stdin=stdin,
            inherited=environment.capture(),
            **environment.traits(),
            **start,
        )
        inputs = Inputs(texts, cwd=request.cwd, env=tuple(request.env.items()))
    elif stdin:
        raise InvalidInputError("A command on a queue has no stdin.")
    else:
        from callboard.queues.ops import send_jobs, temporal_settings

        request = send_jobs(queue=queue, settings=temporal_settings(), commands=texts, **start)
        inputs = Inputs(texts)
    return await client.on_trio(hosting.start, request, inputs, None)


def check_names(options: Mapping[str, object], allowed: type) -> None:
    """An operation has more arguments than a method, and would accept those too."""
    if unknown := options.keys() - allowed.__annotations__.keys():
        hint = " To pass a keyword to a function, use functools.partial."
        raise InvalidInputError(
            f"{min(unknown)!r} is not an option here. The options are: "
            f"{', '.join(allowed.__annotations__)}.{hint if allowed is FunctionOptions else ''}"
        )


def gather(items: Iterable[T]) -> list[T]:
    """Stops early, so that an endless iterator is refused too."""
    gathered = list(islice(items, MAX_PER_CALL + 1))
    if len(gathered) > MAX_PER_CALL:
        raise InvalidInputError(f"One call starts at most {MAX_PER_CALL:,} jobs. Use batches.")
    return gathered
