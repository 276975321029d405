"""A task's handle. Its plain methods are generated from the operations."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from callboard.client.client import Client
from callboard.kernel.errors import InvalidInputError
from callboard.tasks._generated import GeneratedTask

if TYPE_CHECKING:
    from callboard.tasks.events import TaskStatus
    from callboard.tasks.values import (
        Briefing,
        Deletion,
        Saved,
        TaskInfo,
    )

PathLike = str | os.PathLike[str]


class RoundOptions(TypedDict, total=False):
    """What a save records. What it does not mention stays as it is.

    Args:
        next: The next step.
        items: `text` adds one. `[x] #3`, `[~] #4 other text` and `[x] #5 —— moved to #9` change
            one.
        drop: The numbers of items to remove.
        decisions: What was decided in this round.
        frozen: Bare facts to freeze.
        blockers: What stands in the way. With no `status`, they make the task `blocked`.
        errors: What went wrong.
        reviews: What reviews found.
        files: Changed files outside the workspace.
    """

    next: str | None
    items: Sequence[str]
    drop: Sequence[int]
    decisions: Sequence[str]
    frozen: Sequence[str]
    blockers: Sequence[str]
    errors: Sequence[str]
    reviews: Sequence[str]
    files: Sequence[PathLike]


class Task(GeneratedTask):
    """It acts for the session that gave it, or as a person if the runtime did.

    As a leaf of a wait, it settles when the task is completed. Cancelling a call does not undo it.
    Every method raises NotFoundError once the task has been deleted.
    """

    _task: str
    _session: str | None

    def __init__(self, client: Client, info: TaskInfo, session: str | None) -> None:
        self.id, self.name = f"task:{info.slug}", info.name
        self._client, self._task, self._session = client, self.id, session

    def __repr__(self) -> str:
        return f"<Task {self.name!r}>"

    async def advance(self) -> Briefing:
        """Take the lock, or renew it, and get all that is needed to go on.

        The lock is saved when this returns. A cancelled call may still have taken it.

        Raises:
            InvalidInputError: The runtime gave this handle, and only a session can hold a task.
            StaleError: Another session holds it.
        """
        from callboard.tasks.ops.working import advance_task

        if self._session is None:
            raise InvalidInputError("Only a session can hold a task. Use `session.task(name)`.")
        return await self._client.call(advance_task(task=self.id, session=self._session))

    async def save(
        self, summary: str, *, status: TaskStatus | None = None, **round: Unpack[RoundOptions]
    ) -> Saved:
        """Log the round, take a snapshot, raise the version and unlock: all of that, or none.

        It is saved when this returns. A cancelled call may still have saved it.

        Args:
            summary: What this round did.
            status: The task's state from now on.
            **round: What has changed: the `next` step; `items` to add or change, and the numbers
                of those to `drop`; `decisions`, `frozen` facts, `blockers`, `errors` and
                `reviews`; and changed `files` outside the workspace.

        Raises:
            InvalidInputError: An argument is not valid, or a fact is not bare.
            StaleError: Another session holds the task, or has saved it since your hold ended.
        """
        from callboard.tasks.ops.working import save_task

        files = round.get("files", ())
        files = [files] if isinstance(files, str | os.PathLike) else files
        files = [os.path.abspath(os.path.expanduser(each)) for each in files]
        given: Any = {**round, "summary": summary, "status": status, "files": files}
        return await self._client.call(save_task(task=self.id, session=self._session, round=given))

    async def complete(self, summary: str = "Completed.", **round: Unpack[RoundOptions]) -> Saved:
        """A last `save`, which also writes a suggestion of lessons to keep.

        It saves, raises and is cancelled as `save` is.

        Args:
            summary: What this round did.
            **round: As for `save`.
        """
        return await self.save(summary, status="completed", **round)

    async def set_status(self, status: TaskStatus) -> TaskInfo:
        """Set its state as a person, whoever holds it.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            status: Such as "review".

        Raises:
            InvalidInputError: There is no such state.
        """
        from callboard.tasks.ops.steering import steer_task

        return await self._client.call(steer_task(self.id, status=status))

    async def plan_deletion(self) -> Deletion:
        """What `delete` would remove, and what it would keep.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.keeping import delete_task

        return await self._client.call(delete_task(task=self.id))

    async def delete(self, plan: Deletion) -> Deletion:
        """Remove the task with its versions, and its workspace if it made that.

        They are gone when this returns. A cancelled call may still have removed them.

        Args:
            plan: What `plan_deletion` returned.

        Raises:
            CallboardError: That list would now differ.
        """
        from callboard.tasks.ops.keeping import delete_task

        return await self._client.call(delete_task(task=self.id, agreed=plan.removes))
