"""The task that a request names, and the two ways to reach it: to read, or to change."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from callboard.kernel.core import Core
from callboard.kernel.operations import ABSOLUTE
from callboard.kernel.oserrors import explained
from callboard.kernel.scopes import off_loop
from callboard.tasks import library
from callboard.tasks.events import HowChanged, TaskChanged
from callboard.tasks.folder import Folder
from callboard.tasks.following import Note
from callboard.tasks.rounds import Lines
from callboard.tasks.service import Tasks

R = TypeVar("R")


def _check_name(name: str) -> str:
    if not (name := name.strip()) or len(name.splitlines()) > 1 or min(name) < " ":
        raise ValueError("a task's name is one line of text")
    return name


def _listed(paths: object) -> object:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


TaskName = Annotated[
    str,
    Field(max_length=200, description="The task's name, or a part that no other has."),
    AfterValidator(_check_name),
]
FullPath = Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096), ABSOLUTE]
Paths = Annotated[list[FullPath], Field(max_length=100), BeforeValidator(_listed)]
Facts = Annotated[Lines, Field(min_length=1)]
Goal = Annotated[str, Field(pattern=r"\S", max_length=64_000)]
Section = Annotated[str, Field(pattern=r"[^\s#]", max_length=200)]
Number = Annotated[int, Field(ge=1, lt=10**9)]
Once = Annotated[str, Field(pattern=r"^\w{0,64}$")]
"""A request that comes again with the same one, its reply having been lost, is not done again."""


async def locate(core: Core, name: str) -> Path:
    return await aside(partial(library.find, core.service(Tasks).setting(), name))


async def aside(work: Callable[[], R]) -> R:
    with explained("read the tasks"):
        return await off_loop(work)


async def read(core: Core, name: str, look: Callable[[Folder], R]) -> R:
    setting = core.service(Tasks).setting()
    return await aside(lambda: look(Folder(library.find(setting, name), setting)))


async def change(core: Core, name: str, work: Callable[[Folder], R], note: Note | None = None) -> R:
    return await core.service(Tasks).change(await locate(core, name), work, note)


def noted(how: HowChanged) -> Note:
    return lambda task: TaskChanged(task.id, how)
