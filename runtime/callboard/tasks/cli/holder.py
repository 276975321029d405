"""Who a `callboard task` command speaks for, when it names no session.

`advance` and `save` are two processes, and must be one holder. One name for everyone would let two
terminals hold a task at once. So the name comes from the POSIX session, which all the commands of
one terminal or one job share.

`create` and `freeze` with no session are a person's, except inside a job.
"""

import os
import zlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from callboard.cli.subcommands import Act, Shared
from callboard.client.runtime import Runtime
from callboard.keeper.processes import birth, is_inside_a_job
from callboard.kernel.errors import StaleError
from callboard.tasks.handles import Task

T = TypeVar("T")


def holder(shared: Shared) -> str:
    if shared.session is not None:
        return shared.session
    leader = os.getsid(0)
    # A lock can outlast a terminal, whose number may then go to another.
    return f"terminal-{leader}-{zlib.crc32(str(birth(leader)).encode()) & 0xFFFF:04x}"


def author(shared: Shared) -> str | None:
    """None is a person, whom no lock stops, and whom no job may claim to be."""
    return holder(shared) if is_inside_a_job() else shared.session


async def as_author(shared: Shared, runtime: Runtime, _: dict[str, Any]) -> dict[str, Any]:
    name = author(shared)
    return {"session": None if name is None else (await runtime.session(name)).name}


async def as_author_of(shared: Shared, runtime: Runtime, given: dict[str, Any]) -> dict[str, Any]:
    await runtime.task(given["task"])  # So that a misspelt one leaves no session behind.
    return await as_author(shared, runtime, given)


def on_task(name: str, do: Callable[[Task], Awaitable[T]], session: str | None = None) -> Act[T]:
    async def act(runtime: Runtime) -> T:
        task = await runtime.task(name)
        return await do(task if session is None else await _for(runtime, task, session))

    return act


async def _for(runtime: Runtime, task: Task, session: str) -> Task:
    """Only once the task is found, so that a misspelt one leaves no session behind."""
    return await (await runtime.session(session)).task(task.id)


def as_holder(shared: Shared, name: str, do: Callable[[Task], Awaitable[T]]) -> Act[T]:
    async def hinted(task: Task) -> T:
        try:
            return await do(task)
        except StaleError as error:
            if shared.session is not None or not (hold := (await task.info()).hold):
                raise
            hint = f"If you took it yourself, elsewhere, add --session {hold.session}"
            raise StaleError(f"{error} {hint}") from None

    return on_task(name, hinted, holder(shared))
