"""Search in the library's tasks. It reads their files, which the journal may never have seen."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.text import shorten
from callboard.page.nodes import Node
from callboard.page.search import Hit, Needle, first_match, in_files
from callboard.tasks import library
from callboard.tasks.folder import Folder, Setting
from callboard.tasks.ops.naming import aside
from callboard.tasks.service import Tasks
from callboard.tasks.values import TaskInfo

_DOCUMENTS = ("goal", "state", "frozen", "notes", "log", "handoff")
"""The handoff is last, because it repeats parts of the others."""


@in_files.register
async def _search_tasks(core: Core, needle: Needle, owners: list[str] | None) -> list[Hit]:
    setting = core.service(Tasks).setting()
    return await aside(lambda: list(_hits(setting, needle, owners)))


def _hits(setting: Setting, needle: Needle, owners: list[str] | None) -> Iterator[Hit]:
    for task in library.list_tasks(setting):
        sessions = {task.last_session, task.hold and task.hold.session}
        if owners is not None and sessions.isdisjoint(owners):
            continue
        for where, text in _texts(task, setting):
            if found := first_match(needle, text):
                node = Node(f"task:{task.slug}", shorten(task.name), task.status)
                place = None if where == "name" else f"{node.id}/{where}/{found.match}"
                yield Hit(node, where, found, place)
                break


def _texts(task: TaskInfo, setting: Setting) -> Iterator[tuple[str, str]]:
    yield "name", task.name
    for document in _DOCUMENTS:
        with suppress(CallboardError):  # The rest of a damaged task can still be found.
            yield f"{document}.md", Folder(Path(task.folder), setting)[document]
