"""Turns the keyword arguments of `run`, `spawn` and `map` into requests."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from attrs import Factory, frozen

from callboard.client.client import Client, TrioClient
from callboard.jobs.commands import environment
from callboard.jobs.commands.ops import StartCommands
from callboard.jobs.functions import calls
from callboard.jobs.functions.attempt import current_job_id
from callboard.jobs.functions.calls import Call, Function
from callboard.jobs.functions.ops import StartFunctions
from callboard.jobs.handles import hosting
from callboard.jobs.handles.resuming import Work
from callboard.jobs.start import Started
from callboard.jobs.state import MAX_PER_CALL
from callboard.kernel.errors import InvalidInputError
from callboard.waits.conditions import Target, condition

if TYPE_CHECKING:
    from callboard.jobs.processes.errands import Address

T = TypeVar("T")
Command = str | Sequence[str | os.PathLike[str]]


class JobOptions(TypedDict, total=False):
    key: str | None
    """Makes the start idempotent in this session, so that a broken-off run can be resumed."""
    label: str | None
    timeout: float | None
    """Seconds for each attempt, from its start."""
    retries: int
    backoff: float
    """Seconds before the first retry. It doubles with each."""
    after: Target | Iterable[Target] | None
    """What must succeed first. If one of them does not, this job is cancelled."""
    pool: str | None
    max_output: int
    """Bytes of output to keep: half from the start, and half from the end."""


class QueueOptions(JobOptions, total=False):
    queue: str | None
    """Run it on a worker of this Temporal task queue."""


class FunctionOptions(QueueOptions, total=False):
    process: bool
    """Run it in a worker process, which can use another core and can really be cancelled."""
    batch: int | None
    """With `queue`: how many calls of a `map` travel together."""


class CommandOptions(QueueOptions, total=False):
    cwd: str | os.PathLike[str] | None
    env: Mapping[str, str | None] | None
    """Changes to the caller's environment. None unsets a variable."""
    shell: str | os.PathLike[str] | None
    """For a string, in place of `/bin/sh`: a name, a path, or "auto" for bash where it exists."""
    stdin: bool
    keep_children: bool
    """Leave running what the command leaves running."""
    detach: bool
    """Do not cancel it when this `open_runtime` block ends."""


_RENAMED = {"timeout": "timeout_s", "backoff": "backoff_s", "batch": "together"}


@frozen
class Launcher:
    """Starts jobs in one session. `fixed` holds the fields that its owner sets for all of them."""

    client: Client
    session: str
    fixed: dict[str, Any] = Factory(dict)

    async def run(self, commands: list[Command], options: CommandOptions, **more: Any) -> Started:
        fields = await self._fields(options, CommandOptions, more)
        texts = [paths_as_text(command) for command in commands]
        fields["env"] = paths_as_text(fields.get("env") or {})
        fields["shell"] = paths_as_text(fields.get("shell"))
        if "queue" in fields:
            if fields.pop("stdin", False):
                raise InvalidInputError("A command on a queue has no stdin.")
            return await self._send(
                fields | {"cwd": paths_as_text(fields.get("cwd"))}, Work(texts), commands=texts
            )
        fields["cwd"] = os.path.abspath(fields.get("cwd") or os.curdir)
        fields |= environment.traits()
        request = StartCommands(commands=texts, inherited=environment.capture(), **fields)
        work = Work(texts, cwd=request.cwd, env=tuple(request.env.items()))
        return await self.client.on_trio(hosting.start, request, work, None)

    async def spawn(
        self,
        call: Callable[..., Any],
        arguments: list[tuple[Any, ...]],
        options: FunctionOptions,
        *,
        on_trio: bool = False,
        **more: Any,
    ) -> tuple[Started, Iterable[Call | None]]:
        """With each job's call, which a retry needs if it is this process that makes it."""
        calls.check_function(call)
        fields = await self._fields(options, FunctionOptions, more)
        process, together = fields.pop("process", False), fields.pop("together", None)
        if together is not None and not more.get("batch"):
            raise InvalidInputError("`batch` is for map(). spawn() starts one call.")
        if together is not None and "queue" not in fields:
            raise InvalidInputError("`batch` is for jobs on a queue. Give queue= too.")
        if options.get("key"):
            digests = calls.digests(call, arguments)
            fields |= {"digests": digests.each, "former_digests": digests.former}
            fields["script"] = calls.main_script() if digests.names_main else None
        if not process and "queue" not in fields:
            fields |= {"function": calls.name_of(call), "threaded": not calls.is_async(call)}
            # Our own functions run agents, which go on from their transcripts whatever has changed.
            work = None if on_trio else Work(arguments, call)
            return await self._host(call, arguments, fields, work, on_trio)
        return await self._spawn_elsewhere(call, arguments, fields, together)

    async def _spawn_elsewhere(
        self,
        call: Callable[..., Any],
        arguments: list[tuple[Any, ...]],
        fields: dict[str, Any],
        together: object,
    ) -> tuple[Started, Iterable[Call | None]]:
        from callboard.jobs.processes import errands

        address, texts = errands.pack(call, arguments)
        address = replace(address, on_asyncio=await self.client.on_trio(_serves_asyncio))
        work = Work(arguments, call)
        if "queue" not in fields:
            main = errands.main_program()
            return await self._host_in_processes(address, main, texts, fields, work)
        from callboard.queues.protocol import MOST_BATCH

        together = 1 if together is None else together
        if not isinstance(together, int) or not 1 <= together <= MOST_BATCH:
            raise InvalidInputError(f"`batch` is from 1 to {MOST_BATCH:,}; got {together!r}.")
        started = await self._send(
            fields, work, function=address, arguments=texts, together=together
        )
        return started, [None] * len(texts)

    async def in_processes(
        self, address: "Address", texts: list[str], options: JobOptions, at_once: int, **more: Any
    ) -> Started:
        """For calls that are already packed. A key alone tells them apart."""
        fields = await self._fields(options, JobOptions, more)
        fields["digests"] = [str(place) for place in range(len(texts))]
        main = address.module if address.is_main else None
        return (await self._host_in_processes(address, main, texts, fields, None, at_once))[0]

    async def _host_in_processes(
        self,
        address: "Address",
        main: str | None,
        texts: list[str],
        fields: dict[str, Any],
        work: Work | None,
        at_once: int | None = None,
    ) -> tuple[Started, Iterable[Call]]:
        call = await self.client.on_trio(_caller, address, main, at_once)
        fields |= {"function": str(address), "process": True}
        return await self._host(call, [(text,) for text in texts], fields, work, on_trio=True)

    async def _host(
        self,
        call: Callable[..., Any],
        arguments: list[tuple[Any, ...]],
        fields: dict[str, Any],
        work: Work | None,
        on_trio: bool,
    ) -> tuple[Started, Iterable[Call]]:
        request = StartFunctions(count=len(arguments), **fields)
        timeout_s = request.timeout_s
        if request.process:  # It is timed by the real clock, once its worker is ready.
            call, timeout_s = partial(call, timeout_s), None
        function = Function(
            call,
            request.threaded,
            copy_context(),
            timeout_s,
            request.max_output,
            on_trio,
            self.session,
        )
        held = [(function, args) for args in arguments]
        return await self.client.on_trio(hosting.start, request, work, held), held

    async def _send(self, fields: dict[str, Any], work: Work, **more: Any) -> Started:
        from callboard.queues.ops import StartRemote, settings_in

        settings = settings_in(environment.capture())
        request = StartRemote(settings=settings, **fields, **more)
        return await self.client.on_trio(hosting.start, request, work, None)

    async def _fields(
        self, options: Mapping[str, Any], allowed: type, more: dict[str, Any]
    ) -> dict[str, Any]:
        if unknown := options.keys() - allowed.__annotations__.keys():
            hint = " To pass a keyword to a function, use functools.partial."
            raise InvalidInputError(
                f"{min(unknown)!r} is not an option here. The options are: "
                f"{', '.join(allowed.__annotations__)}.{hint if allowed is FunctionOptions else ''}"
            )
        fields = {_RENAMED.get(name, name): value for name, value in options.items()}
        if fields.get("queue") is None:
            fields.pop("queue", None)
        if (after := fields.get("after")) is not None:
            needed = condition([after], "all", fail_fast=True)
            fields["after"] = needed if needed.targets else None
        fields["caller"] = current_job_id()
        run = self.client.run or await self.client.open_run()
        return {**fields, **self.fixed, **more, "session": self.session, "run": run}


async def _serves_asyncio(client: TrioClient) -> bool:
    return client.on_host is not None


async def _caller(
    client: TrioClient, address: "Address", main: str | None, at_once: int | None
) -> Callable[..., Any]:
    from callboard.jobs.processes.pool import Processes

    return client.companion(Processes).caller(address, main, at_once)


def gather(items: Iterable[T]) -> list[T]:
    """Stops early, so that an endless iterator is refused too."""
    gathered = list(islice(items, MAX_PER_CALL + 1))
    if len(gathered) > MAX_PER_CALL:
        raise InvalidInputError(f"One call starts at most {MAX_PER_CALL:,} jobs. Use batches.")
    return gathered


def paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: paths_as_text(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
