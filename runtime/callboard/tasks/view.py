"""A task in recent activity. Its views ask the `task.*` operations, which read its files."""

from pathlib import Path

from callboard.kernel.core import Core
from callboard.kernel.text import shorten
from callboard.page.nodes import Node, node_of
from callboard.tasks.state import Task


@node_of.register
def task_node(task: Task, core: Core) -> Node:
    slug = Path(task.path).name
    detail = f"version {task.version:,}" + f", held by {task.holder}" * bool(task.holder)
    return Node(f"task:{slug}", slug, task.listing().status, shorten(detail))
