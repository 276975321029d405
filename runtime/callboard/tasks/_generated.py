# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="arg-type"
from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from callboard.client.client import Client
    from callboard.tasks.history.values import Diff, Restored, Version
    from callboard.tasks.values import Briefing, Document, Fact, Passage, Reference, TaskInfo


class GeneratedTask:
    _client: Client
    _task: str
    _session: str | None

    async def info(self) -> TaskInfo:
        """The task as it stands. One that cannot be read is `damaged`.

        It saves nothing, so cancelling it leaves nothing.

        Raises:
            NotFoundError: No task has that name.
            InvalidInputError: Several tasks match, or it is not a name.
        """
        from callboard.tasks.ops.looking import find_task

        return await self._client.call(find_task(task=self._task))

    async def briefing(self) -> Briefing:
        """What advancing would give, with no lock taken.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.looking import get_task

        return await self._client.call(get_task(task=self._task))

    async def documents(self) -> list[Document]:
        """The name, size and title of each document, archived log and copied reference.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.looking import list_documents

        return await self._client.call(list_documents(task=self._task))

    async def read(
        self, document: str, *, lines: str | None = None, grep: str | None = None
    ) -> Passage:
        """One document: whole, or a range of its lines, or those that match a pattern.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            document: Such as goal or log.
            lines: Only these, as in 120-180, with their numbers.
            grep: Only lines that match this regular expression, with their numbers.

        Raises:
            NotFoundError: The task has no such document.
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.looking import read_document

        return await self._client.call(
            read_document(task=self._task, document=document, lines=lines, grep=grep)
        )

    async def references(self) -> list[Reference]:
        """Where each reference came from, and where its copy is.

        It saves nothing, so cancelling it leaves nothing.
        """
        from callboard.tasks.ops.looking import list_references

        return await self._client.call(list_references(task=self._task))

    async def versions(self, *, last: int = 50) -> list[Version]:
        """List the versions, newest first.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            last: How many; 50 by default.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.looking import list_versions

        return await self._client.call(list_versions(task=self._task, last=last))

    async def diff(self, old: int, new: int | None = None) -> Diff:
        """Show how the workspace differs between two versions.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            old: A version.
            new: By default the workspace as it is now.

        Raises:
            NotFoundError: There is no such version.
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.looking import diff_versions

        return await self._client.call(diff_versions(task=self._task, old=old, new=new))

    async def pause(self) -> TaskInfo:
        """Mark it as paused.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        from callboard.tasks.ops.steering import steer_task

        return await self._client.call(steer_task(task=self._task, status="paused", unlock=False))

    async def resume(self) -> TaskInfo:
        """Mark it as active.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        from callboard.tasks.ops.steering import steer_task

        return await self._client.call(steer_task(task=self._task, status="active", unlock=False))

    async def unlock(self) -> TaskInfo:
        """Break the lock, whoever holds it.

        The change is saved when this returns. A cancelled call may still have made it.
        """
        from callboard.tasks.ops.steering import steer_task

        return await self._client.call(steer_task(task=self._task, status=None, unlock=True))

    async def edit(
        self,
        document: Literal["handoff", "goal", "frozen", "state", "log", "notes"],
        text: str,
        *,
        revision: str,
    ) -> Passage:
        """Replace a document, unless it has changed since the `revision` that was read.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            document: Which one.
            text: The whole of its new text.
            revision: As reading it gave.

        Raises:
            StaleError: The document has changed since then.
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.steering import edit_document

        return await self._client.call(
            edit_document(task=self._task, document=document, text=text, revision=revision)
        )

    async def unfreeze(self, words: str) -> Fact:
        """Remove a frozen entry.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            words: Words that only one frozen entry has.

        Raises:
            NotFoundError: No entry has them.
            InvalidInputError: Several entries have them, or they are not one short line.
        """
        from callboard.tasks.ops.steering import unfreeze_fact

        return await self._client.call(unfreeze_fact(task=self._task, words=words))

    async def add_references(self, *paths: str | os.PathLike[str]) -> list[Reference]:
        """Copy files or folders into the task, or copy them again. The reply lists all that it has.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            paths: With none, all that it has are copied again.

        Raises:
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.steering import add_references

        return await self._client.call(add_references(task=self._task, paths=paths))

    async def freeze(self, *facts: str, section: str | None = None) -> list[str]:
        """Settle bare facts. Reasons, consequences and guesses are refused.

        The reply has those that were new.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            facts: Each a thing, its value and the source.
            section: A heading of frozen.md.

        Raises:
            StaleError: Another session holds the task.
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.working import freeze_facts

        return await self._client.call(
            freeze_facts(task=self._task, facts=facts, session=self._session, section=section)
        )

    async def restore(self, version: int, *, outside: bool = False) -> Restored:
        """Save the present as a version, then make the workspace what it was at an earlier one.

        The change is saved when this returns. A cancelled call may still have made it.

        Args:
            version: The one to bring back.
            outside: Also its files outside the workspace.

        Raises:
            NotFoundError: There is no such version.
            StaleError: Another session holds the task.
            InvalidInputError: An argument is not valid.
        """
        from callboard.tasks.ops.working import restore_task

        return await self._client.call(
            restore_task(task=self._task, version=version, session=self._session, outside=outside)
        )
