"""The task that a request names, and the two ways to reach it: to read, or to change."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from callboard.kernel.core import Core
from callboard.kernel.operations import Request
from callboard.kernel.oserrors import explained
from callboard.kernel.scopes import off_loop
from callboard.tasks import library
from callboard.tasks.events import HowChanged, TaskChanged
from callboard.tasks.folder import Folder
from callboard.tasks.service import Note, Tasks

R = TypeVar("R")


def _check_name(name: str) -> str:
    if not (name := name.strip()) or len(name.splitlines()) > 1 or min(name) < " ":
        raise ValueError("a task's name is one line of text")
    return name


TaskName = Annotated[str, Field(max_length=200), AfterValidator(_check_name)]
FullPath = Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)]
Paths = Annotated[list[FullPath], Field(max_length=100)]
Number = Annotated[int, Field(ge=1, lt=10**9)]
Once = Annotated[str, Field(pattern=r"^\w{0,64}$")]
"""A request that comes again with the same one, its reply having been lost, is not done again."""


class About(Request[R]):
    task: TaskName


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
