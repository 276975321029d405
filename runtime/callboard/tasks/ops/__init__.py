"""Every request about tasks."""

from callboard.kernel.feature import Feature
from callboard.kernel.operations import Operation
from callboard.tasks.ops import keeping, looking, steering, working
from callboard.tasks.ops.keeping import ConfigureTasks, CreateTask, DeleteTask, ListTasks
from callboard.tasks.ops.looking import (
    DiffVersions,
    FindTask,
    GetTask,
    ListDocuments,
    ListReferences,
    ListVersions,
    ReadDocument,
)
from callboard.tasks.ops.steering import AddReferences, EditDocument, SteerTask, UnfreezeFact
from callboard.tasks.ops.working import AdvanceTask, FreezeFacts, RestoreTask, SaveTask
from callboard.tasks.service import Tasks
from callboard.tasks.state import LibrarySetting, Task

__all__ = [
    "TASKS",
    "AddReferences",
    "AdvanceTask",
    "ConfigureTasks",
    "CreateTask",
    "DeleteTask",
    "DiffVersions",
    "EditDocument",
    "FindTask",
    "FreezeFacts",
    "GetTask",
    "ListDocuments",
    "ListReferences",
    "ListTasks",
    "ListVersions",
    "ReadDocument",
    "RestoreTask",
    "SaveTask",
    "SteerTask",
    "UnfreezeFact",
]

TASKS = Feature(
    entities=(Task, LibrarySetting),
    operations=(
        Operation(ConfigureTasks, keeping.configure_tasks),
        Operation(CreateTask, keeping.create_task),
        Operation(ListTasks, keeping.list_tasks),
        Operation(DeleteTask, keeping.delete_task),
        Operation(AdvanceTask, working.advance_task),
        Operation(SaveTask, working.save_task),
        Operation(FreezeFacts, working.freeze_facts),
        Operation(RestoreTask, working.restore_task),
        Operation(SteerTask, steering.steer_task),
        Operation(EditDocument, steering.edit_document),
        Operation(UnfreezeFact, steering.unfreeze_fact),
        Operation(AddReferences, steering.add_references),
        Operation(FindTask, looking.find_task),
        Operation(GetTask, looking.get_task),
        Operation(ListDocuments, looking.list_documents),
        Operation(ReadDocument, looking.read_document),
        Operation(ListReferences, looking.list_references),
        Operation(ListVersions, looking.list_versions),
        Operation(DiffVersions, looking.diff_versions),
    ),
    services=(Tasks,),
)
