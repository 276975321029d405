"""Tasks in the overview and the explorer. Their views ask `task.*`, which reads their files."""

from pathlib import Path

from callboard.kernel.core import Core
from callboard.kernel.text import shorten
from callboard.page.explorer import Heading, headings
from callboard.page.nodes import Node, node_of
from callboard.tasks.state import Task


@node_of.register
def task_node(task: Task, core: Core) -> Node:
    slug = Path(task.path).name
    detail = f"version {task.version:,}" + f", held by {task.holder}" * bool(task.holder)
    return Node(f"task:{slug}", slug, task.listing().status, shorten(detail))


@headings.register
def tasks_heading(core: Core) -> Heading:
    return Heading("Tasks", "tasks")
