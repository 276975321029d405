"""Every request about tasks."""

from callboard.tasks.ops.keeping import configure_tasks, create_task, delete_task, list_tasks
from callboard.tasks.ops.looking import (
    diff_versions,
    find_task,
    get_task,
    list_documents,
    list_references,
    list_versions,
    read_document,
)
from callboard.tasks.ops.steering import add_references, edit_document, steer_task, unfreeze_fact
from callboard.tasks.ops.working import advance_task, freeze_facts, restore_task, save_task

__all__ = [
    "add_references",
    "advance_task",
    "configure_tasks",
    "create_task",
    "delete_task",
    "diff_versions",
    "edit_document",
    "find_task",
    "freeze_facts",
    "get_task",
    "list_documents",
    "list_references",
    "list_tasks",
    "list_versions",
    "read_document",
    "restore_task",
    "save_task",
    "steer_task",
    "unfreeze_fact",
]
