"""Every request about tasks."""

from callboard.kernel.feature import Feature
from callboard.kernel.operations import Operation
from callboard.tasks.ops import keeping, looking, steering, working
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
from callboard.tasks.service import Tasks
from callboard.tasks.state import LibrarySetting, Task

__all__ = [
    "TASKS",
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

TASKS = Feature(
    entities=(Task, LibrarySetting),
    operations=(
        keeping.configure_tasks,
        Operation(CreateTask, keeping.create_task),
        keeping.list_tasks,
        keeping.delete_task,
        working.advance_task,
        working.save_task,
        Operation(FreezeFacts, working.freeze_facts),
        working.restore_task,
        steering.steer_task,
        Operation(EditDocument, steering.edit_document),
        steering.unfreeze_fact,
        steering.add_references,
        looking.find_task,
        looking.get_task,
        looking.list_documents,
        looking.read_document,
        looking.list_references,
        looking.list_versions,
        looking.diff_versions,
    ),
    services=(Tasks,),
)
