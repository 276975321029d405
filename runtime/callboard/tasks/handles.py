"""A task's handle, and the part of a session or a runtime that makes and finds tasks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from callboard.client.client import Client
from callboard.client.parts import RuntimePart, SessionPart
from callboard.kernel.errors import InvalidInputError

if TYPE_CHECKING:
    from callboard.tasks.events import TaskStatus
    from callboard.tasks.history.values import Diff, Restored, Version
    from callboard.tasks.values import (
        Briefing,
        Deletion,
        Document,
        Fact,
        LibraryInfo,
        Passage,
        Reference,
        Saved,
        TaskInfo,
    )

PathLike = str | os.PathLike[str]
Editable = Literal["handoff", "goal", "frozen", "state", "log", "notes"]


class RoundOptions(TypedDict, total=False):
    next: str | None
    items: Sequence[str]
    """`text` adds one. `[x] #3`, `[~] #4 other text` and `[x] #5 —— moved to #9` change one."""
    drop: Sequence[int]
    decisions: Sequence[str]
    frozen: Sequence[str]
    blockers: Sequence[str]
    errors: Sequence[str]
    reviews: Sequence[str]
    files: Sequence[PathLike]
    """Changed files outside the workspace."""


def _full(path: PathLike) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _all_full(paths: Iterable[PathLike] | PathLike) -> list[str]:
    return list(map(_full, [paths] if isinstance(paths, str | os.PathLike) else paths))


class Task:
    """It acts for the session that gave it, or as a person if the runtime did.

    As a leaf of a wait, it settles when the task is completed. Cancelling a call does not undo it.
    """

    def __init__(self, client: Client, info: TaskInfo, session: str | None) -> None:
        self.id, self.name = f"task:{info.slug}", info.name
        self._client, self._session = client, session

    def __repr__(self) -> str:
        return f"<Task {self.name!r}>"

    # Rounds

    async def advance(self) -> Briefing:
        """Take the lock, or renew it. Raises StaleError if another session holds it."""
        from callboard.tasks.ops import advance_task

        session = self._session
        if session is None:
            raise InvalidInputError("Only a session can hold a task. Use `session.task(name)`.")
        return await self._client.call(advance_task(task=self.id, session=session))

    async def save(
        self, summary: str, *, status: TaskStatus | None = None, **round: Unpack[RoundOptions]
    ) -> Saved:
        """Log the round, take a snapshot, raise the version and unlock: all of that, or none."""
        from callboard.tasks.ops import save_task

        files = _all_full(round.get("files", ()))
        given: Any = {**round, "summary": summary, "status": status, "files": files}
        return await self._client.call(
            save_task(
                task=self.id, session=self._session, round=given,
                once=os.urandom(8).hex(),
            )
        )  # fmt: skip

    async def complete(self, summary: str = "Completed.", **round: Unpack[RoundOptions]) -> Saved:
        """A last save, which also writes a suggestion of lessons to keep."""
        return await self.save(summary, status="completed", **round)

    async def freeze(self, *facts: str, section: str | None = None) -> list[str]:
        """Append bare facts, and return those that were new."""
        from callboard.tasks.ops import FreezeFacts

        return await self._client.call(
            FreezeFacts(task=self.id, session=self._session, facts=[*facts], section=section)
        )

    async def restore(self, version: int, *, outside: bool = False) -> Restored:
        """Save the present as a version, then bring back an earlier one."""
        from callboard.tasks.ops import restore_task

        return await self._client.call(
            restore_task(
                task=self.id, session=self._session, version=version, outside=outside,
                once=os.urandom(8).hex(),
            )
        )  # fmt: skip

    # As a person, whoever holds it

    async def set_status(self, status: TaskStatus) -> TaskInfo:
        from callboard.tasks.ops import steer_task

        return await self._client.call(steer_task(task=self.id, status=status))

    async def pause(self) -> TaskInfo:
        return await self.set_status("paused")

    async def resume(self) -> TaskInfo:
        return await self.set_status("active")

    async def unlock(self) -> TaskInfo:
        from callboard.tasks.ops import steer_task

        return await self._client.call(steer_task(task=self.id, unlock=True))

    async def unfreeze(self, words: str) -> Fact:
        """Remove the one frozen entry that has these words."""
        from callboard.tasks.ops import unfreeze_fact

        return await self._client.call(unfreeze_fact(task=self.id, words=words))

    async def edit(self, document: Editable, text: str, *, revision: str) -> Passage:
        """Raises StaleError if the document has changed since `read` gave that revision."""
        from callboard.tasks.ops import EditDocument

        return await self._client.call(
            EditDocument(task=self.id, document=document, text=text, revision=revision)
        )

    async def add_references(self, *paths: PathLike) -> list[Reference]:
        """Copy these into the task, or copy them again. With none, refresh all that it has."""
        from callboard.tasks.ops import add_references

        return await self._client.call(add_references(task=self.id, paths=_all_full(paths)))

    async def plan_deletion(self) -> Deletion:
        from callboard.tasks.ops import delete_task

        return await self._client.call(delete_task(task=self.id))

    async def delete(self, plan: Deletion) -> Deletion:
        """Remove what `plan_deletion` listed. It is refused if that list would now differ."""
        from callboard.tasks.ops import delete_task

        return await self._client.call(delete_task(task=self.id, agreed=plan.removes))

    # Looking

    async def info(self) -> TaskInfo:
        from callboard.tasks.ops import find_task

        return await self._client.call(find_task(task=self.id))

    async def briefing(self) -> Briefing:
        """What `advance` would give, with no lock taken."""
        from callboard.tasks.ops import get_task

        return await self._client.call(get_task(task=self.id))

    async def documents(self) -> list[Document]:
        from callboard.tasks.ops import list_documents

        return await self._client.call(list_documents(task=self.id))

    async def read(
        self, document: str, *, lines: str | None = None, grep: str | None = None
    ) -> Passage:
        """Whole; or only `lines` such as "120-180", or those that match `grep`, with numbers."""
        from callboard.tasks.ops import read_document

        return await self._client.call(
            read_document(task=self.id, document=document, lines=lines, grep=grep)
        )

    async def references(self) -> list[Reference]:
        from callboard.tasks.ops import list_references

        return await self._client.call(list_references(task=self.id))

    async def versions(self, *, last: int = 50) -> list[Version]:
        """Newest first."""
        from callboard.tasks.ops import list_versions

        return await self._client.call(list_versions(task=self.id, last=last))

    async def diff(self, old: int, new: int | None = None) -> Diff:
        """Between two versions, or between one and the workspace as it is now."""
        from callboard.tasks.ops import diff_versions

        return await self._client.call(diff_versions(task=self.id, old=old, new=new))


class HasTasks(SessionPart, RuntimePart):
    _acts_for: str | None = None

    async def create_task(
        self,
        name: str,
        goal: str,
        *,
        workspace: PathLike | None = None,
        next: str | None = None,
        items: list[str] | None = None,
        references: Iterable[PathLike] = (),
    ) -> Task:
        """Its `workspace` is an existing folder, or by default a new one. A name is used once."""
        from callboard.tasks.ops import CreateTask

        request = CreateTask(
            task=name, goal=goal, session=self._acts_for, next=next, items=items or [],
            workspace=None if workspace is None else _full(workspace),
            references=_all_full(references), once=os.urandom(8).hex(),
        )  # fmt: skip
        return Task(self._client, await self._client.call(request), self._acts_for)

    async def task(self, name: str) -> Task:
        """By its name in any case, or by a part of it that no other task has."""
        from callboard.tasks.ops import find_task

        return Task(self._client, await self._client.call(find_task(task=name)), self._acts_for)

    async def tasks(self) -> list[TaskInfo]:
        """All in the library. One that cannot be read is `damaged`, and says why."""
        from callboard.tasks.ops import list_tasks

        return await self._client.call(list_tasks())

    async def configure_tasks(
        self,
        *,
        library: PathLike | None = None,
        workspaces: PathLike | None = None,
        lock_for: float | None = None,
    ) -> LibraryInfo:
        """Set, for the whole store, where tasks and new workspaces go and how long a lock lasts."""
        from callboard.tasks.ops import configure_tasks

        home, root = (None if each is None else _full(each) for each in (library, workspaces))
        return await self._client.call(
            configure_tasks(library=home, workspaces=root, lock_s=lock_for)
        )
