"""`callboard task list` is run often, so it imports no runtime when an owner can answer."""

from callboard.cli.asking import ask_owner_for
from callboard.cli.subcommands import SHARED, Shared, listing
from callboard.tasks.values import TaskInfo


def list_tasks(*, shared: Shared = SHARED) -> None:
    """List the tasks."""
    found = ask_owner_for(list[TaskInfo], shared.store, "task.list")
    if found is None:
        shared.look(lambda runtime: runtime.tasks(), _lines)
    else:
        shared.show(found, _lines)


def _lines(found: list[TaskInfo]) -> list[str]:
    rows = [
        (
            t.name,
            t.status,
            t.version or "",
            f"{t.closed}/{t.total}" if t.total else "",
            t.hold.session if t.hold else "",
            t.problem or t.next.partition("\n")[0],
        )
        for t in found
    ]
    return listing("TASK STATUS VERSION CLOSED HOLDER NEXT", rows, "No tasks.")
