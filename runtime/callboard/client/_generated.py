# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="arg-type"
from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from callboard.agents.goals.handles import HasAGoal
from callboard.agents.handles import HasAnAgent
from callboard.handoff.handles import HasAContext
from callboard.learning.handles import Learns
from callboard.schedules.handles import HasSchedules
from callboard.writeback.handles import WritesBack

if TYPE_CHECKING:
    from callboard.client.client import Client
    from callboard.tasks.handles import Task
    from callboard.tasks.values import LibraryInfo, TaskInfo


class GeneratedRuntime:
    _client: Client
    _session: None

    async def configure_tasks(
        self,
        *,
        library: str | os.PathLike[str] | None = None,
        workspaces: str | os.PathLike[str] | None = None,
        lock_for: float | None = None,
    ) -> LibraryInfo:
        """Set where the store's tasks and new workspaces go, and how long a lock lasts.

        What is not given stays as it is. The reply has all three settings.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            library: The folder of tasks. Stores may share one.
            workspaces: Where new workspaces are made. It lies outside the store.
            lock_for: How many seconds a lock lasts.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.keeping import configure_tasks

        return await self._client.call(
            configure_tasks(library=library, workspaces=workspaces, lock_for=lock_for)
        )

    async def create_task(
        self,
        name: str,
        goal: str,
        *,
        workspace: str | os.PathLike[str] | None = None,
        next: str | None = None,
        items: Iterable[str] | None = None,
        references: Iterable[str | os.PathLike[str]] = (),
    ) -> Task:
        """Make a task, with a first snapshot of its workspace.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name, in any script. A name is used once.
            goal: With how to tell that it is met.
            workspace: An existing folder; by default a new one.
            next: The next step, for someone new.
            items: Items for the checklist.
            references: Paths to keep copies of.

        Raises:
            InvalidInputError: A task already has that name, or an argument is not valid.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.keeping import create_task

        reply = await self._client.call(
            create_task(
                task=name,
                goal=goal,
                session=self._session,
                workspace=workspace,
                next=next,
                items=items,
                references=references,
            )
        )
        return Task(self._client, reply, self._session)

    async def tasks(self) -> list[TaskInfo]:
        """Every task of the library. One that cannot be read is `damaged`, with its problem.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.keeping import list_tasks

        return await self._client.call(list_tasks())

    async def task(self, name: str) -> Task:
        """Find a task by its name, in any case. It may be `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            name: The task's name, or a part that no other has.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.looking import find_task

        reply = await self._client.call(find_task(task=name))
        return Task(self._client, reply, self._session)


class GeneratedSession(HasAGoal, HasAnAgent, HasAContext, Learns, HasSchedules, WritesBack):
    _client: Client
    _session: str

    async def configure_tasks(
        self,
        *,
        library: str | os.PathLike[str] | None = None,
        workspaces: str | os.PathLike[str] | None = None,
        lock_for: float | None = None,
    ) -> LibraryInfo:
        """Set where the store's tasks and new workspaces go, and how long a lock lasts.

        What is not given stays as it is. The reply has all three settings.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            library: The folder of tasks. Stores may share one.
            workspaces: Where new workspaces are made. It lies outside the store.
            lock_for: How many seconds a lock lasts.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.keeping import configure_tasks

        return await self._client.call(
            configure_tasks(library=library, workspaces=workspaces, lock_for=lock_for)
        )

    async def create_task(
        self,
        name: str,
        goal: str,
        *,
        workspace: str | os.PathLike[str] | None = None,
        next: str | None = None,
        items: Iterable[str] | None = None,
        references: Iterable[str | os.PathLike[str]] = (),
    ) -> Task:
        """Make a task, with a first snapshot of its workspace.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            name: Its name, in any script. A name is used once.
            goal: With how to tell that it is met.
            workspace: An existing folder; by default a new one.
            next: The next step, for someone new.
            items: Items for the checklist.
            references: Paths to keep copies of.

        Raises:
            InvalidInputError: A task already has that name, or an argument is not valid.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.keeping import create_task

        reply = await self._client.call(
            create_task(
                task=name,
                goal=goal,
                session=self._session,
                workspace=workspace,
                next=next,
                items=items,
                references=references,
            )
        )
        return Task(self._client, reply, self._session)

    async def tasks(self) -> list[TaskInfo]:
        """Every task of the library. One that cannot be read is `damaged`, with its problem.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.keeping import list_tasks

        return await self._client.call(list_tasks())

    async def task(self, name: str) -> Task:
        """Find a task by its name, in any case. It may be `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            name: The task's name, or a part that no other has.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        from callboard.tasks.handles import Task
        from callboard.tasks.ops.looking import find_task

        reply = await self._client.call(find_task(task=name))
        return Task(self._client, reply, self._session)
