"""Turns the keyword arguments of `run`, `spawn` and `map` into requests."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import copy_context
from itertools import islice
from typing import Any, TypedDict, TypeVar

from attrs import Factory, frozen

from callboard.api.conditions import Target, condition
from callboard.api.opener import Opener, TrioOpener
from callboard.jobs.commands import environment
from callboard.jobs.commands.ops import StartCommands
from callboard.jobs.functions import calls
from callboard.jobs.functions.calls import Function
from callboard.jobs.functions.ops import StartFunctions
from callboard.jobs.start import Started
from callboard.jobs.state import MAX_PER_CALL
from callboard.kernel.errors import InvalidInputError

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


class CommandOptions(JobOptions, total=False):
    cwd: str | os.PathLike[str] | None
    env: Mapping[str, str | None] | None
    """Changes to the caller's environment. None unsets a variable."""
    stdin: bool
    keep_children: bool
    """Leave running what the command leaves running."""
    detach: bool
    """Do not cancel it when this `open_runtime` block ends."""


_RENAMED = {"timeout": "timeout_s", "backoff": "backoff_s"}


@frozen
class Launcher:
    """Starts jobs in one session. `fixed` holds the fields that its owner sets for all of them."""

    opener: Opener
    session: str
    fixed: dict[str, Any] = Factory(dict)

    async def run(self, commands: list[Command], options: CommandOptions, **more: Any) -> Started:
        fields = await self._fields(options, CommandOptions, more)
        fields["cwd"] = os.path.abspath(fields.get("cwd") or os.curdir)
        fields["env"] = paths_as_text(fields.get("env") or {})
        fields["umask"] = environment.umask()
        texts = [paths_as_text(command) for command in commands]
        request = StartCommands(commands=texts, inherited=environment.capture(), **fields)
        return await self.opener.call(request)

    async def spawn(
        self,
        call: Callable[..., Any],
        arguments: list[tuple[Any, ...]],
        options: JobOptions,
        *,
        on_trio: bool = False,
        **more: Any,
    ) -> tuple[Started, Function]:
        calls.check_function(call)
        request = StartFunctions(
            function=calls.name_of(call),
            threaded=not calls.is_async(call),
            count=len(arguments),
            digests=calls.digests(call, arguments) if options.get("key") else None,
            **await self._fields(options, JobOptions, more),
        )
        function = Function(
            call, request.threaded, copy_context(), request.timeout_s, request.max_output, on_trio
        )
        return await self.opener.on_trio(TrioOpener.spawn, request, function, arguments), function

    async def _fields(
        self, options: Mapping[str, Any], allowed: type, more: dict[str, Any]
    ) -> dict[str, Any]:
        if unknown := options.keys() - allowed.__annotations__.keys():
            hint = " To pass a keyword to a function, use functools.partial."
            raise InvalidInputError(
                f"{min(unknown)!r} is not an option here. The options are: "
                f"{', '.join(allowed.__annotations__)}.{hint if allowed is JobOptions else ''}"
            )
        fields = {_RENAMED.get(name, name): value for name, value in options.items()}
        if (after := fields.get("after")) is not None:
            needed = condition([after], "all", fail_fast=True)
            fields["after"] = needed if needed.targets else None
        run = self.opener.run or await self.opener.open_run()
        return {**fields, **self.fixed, **more, "session": self.session, "run": run}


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
