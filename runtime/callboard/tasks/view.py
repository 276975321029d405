"""Tasks in the overview and the explorer. Their views ask `task.*`, which reads their files."""

from operator import attrgetter
from pathlib import Path

from attrs import frozen

from callboard.agents.conversations.messages import is_closed
from callboard.agents.view.nodes import conversation_of
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.text import shorten
from callboard.page.explorer import Heading, headings
from callboard.page.nodes import Node, node_of
from callboard.sessions.state import Lineage
from callboard.tasks.state import Task

_MOST_TAKERS = 300


@node_of.register
def task_node(task: Task, core: Core) -> Node:
    slug = Path(task.path).name
    is_held = task.holder and (task.held_until is None or task.held_until > core.clock())
    detail = f"version {task.version:,}" + f", held by {task.holder}" * bool(is_held)
    return Node(f"task:{slug}", slug, task.listing().status, shorten(detail))


@frozen
class Taker:
    name: str
    address: str
    obstacle: str | None
    """Why it is no use to ask."""


@operation("page.task_takers")
async def list_takers(core: Core, *, tool: Name) -> list[Taker]:
    """The newest sessions, any of which might be asked to use a task `tool`. Agents come first."""
    await core.committed()
    newest = core.entities.scan(Lineage, core.journal.select(Lineage.kind, limit=_MOST_TAKERS))
    return sorted((_taker(core, each.name, tool) for each in newest), key=attrgetter("address"))


def _taker(core: Core, name: str, tool: str) -> Taker:
    if (conversation := conversation_of(core, name)) is None:
        return Taker(name, f"session:{name}", None)
    obstacle, tools = None, conversation.settings.tools
    if is_closed(conversation):
        obstacle = "has ended"
    elif tools is not None and not {"tasks", tool} & {*tools}:
        obstacle = f"lacks {tool}"
    return Taker(name, f"agent:{name}", obstacle)


@headings.register
def tasks_heading(core: Core) -> Heading:
    return Heading("Tasks", "tasks")
