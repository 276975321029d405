"""Every request about tasks."""

from callboard.kernel.operations import Operation
from callboard.tasks.ops import keeping, steering, working
from callboard.tasks.ops.keeping import CreateTask, configure_tasks, delete_task, list_tasks
from callboard.tasks.ops.looking import (
    diff_versions,
    find_task,
    get_task,
    list_documents,
    list_references,
    list_versions,
    read_document,
)
from callboard.tasks.ops.steering import EditDocument, add_references, steer_task, unfreeze_fact
from callboard.tasks.ops.working import FreezeFacts, advance_task, restore_task, save_task

__all__ = [
    "CreateTask",
    "EditDocument",
    "FreezeFacts",
    "add_references",
    "advance_task",
    "configure_tasks",
    "delete_task",
    "diff_versions",
    "find_task",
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

OPERATIONS = (
    Operation(CreateTask, keeping.create_task),
    Operation(FreezeFacts, working.freeze_facts),
    Operation(EditDocument, steering.edit_document),
)
