"""The actor of a task that is being changed or waited for. It writes the files, then the journal.

All of its reading and writing is done in a thread.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, assert_never

import outcome
from attrs import frozen

from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.core import Core
from callboard.kernel.scopes import off_loop
from callboard.tasks import following
from callboard.tasks.folder import Setting
from callboard.tasks.following import Note, OnDisk

REREAD_S = 2.0
"""Nothing tells us of a hand edit, or of another store's save."""

Watcher = Callable[[OnDisk], None]


@frozen
class ChangeFolder:
    """Run `work`, and record what the files then say. The reply is that of `work`."""

    work: Callable[[], Any]
    note: Note | None = None


@frozen
class Reread:
    """Show the files to the watchers. Only looking, it records nothing."""


@frozen
class Flush:
    """The reply says that all earlier messages have been handled."""


Message = ChangeFolder | Reread | Flush


class TaskActor(Actor[Message]):
    """Its name is the task's folder."""

    kind = "task"

    def __init__(
        self,
        supervisor: Supervisor,
        parent: Actor[Any],
        name: str,
        core: Core,
        setting: Callable[[], Setting],
    ) -> None:
        super().__init__(supervisor, parent, name)
        self._core, self._path, self._setting = core, Path(name), setting
        self._unrecorded = False
        self._watchers: dict[Watcher, None] = {}
        self._call_off_reread: Callable[[], None] = lambda: None

    def watch(self, watcher: Watcher) -> None:
        """Call `watcher` in a step after each change, and every `REREAD_S`."""
        self._watchers[watcher] = None
        self._reread_now()

    def unwatch(self, watcher: Watcher) -> None:
        self._watchers.pop(watcher, None)
        if not self._watchers:
            self._call_off_reread()
            self.stir()

    def has_work(self) -> bool:
        return bool(self._watchers)

    async def run(self) -> None:
        if self._unrecorded:  # It crashed, perhaps after writing.
            await self._change(ChangeFolder(lambda: None))

    async def handle(self, message: Message) -> Any:
        if self._core.failure:
            raise self._core.failure
        match message:
            case ChangeFolder():
                return await self._change(message)
            case Reread():
                if files := await off_loop(partial(following.read, self._path, self._setting())):
                    with self._core.step():
                        self._show(files)
            case Flush():
                pass
            case _:
                assert_never(message)
        return None

    async def _change(self, change: ChangeFolder) -> Any:
        self._unrecorded = True
        result = await off_loop(partial(outcome.capture, change.work), writes=True)
        # A damaged task is recorded once it is mended.
        if files := await off_loop(partial(following.read, self._path, self._setting())):
            note = change.note if isinstance(result, outcome.Value) else None
            with self._core.step():
                following.record(self._core, self._path, files, note)
                self._show(files)
        self._unrecorded = False
        return result.unwrap()

    def _show(self, files: OnDisk) -> None:
        for watcher in list(self._watchers):
            if watcher in self._watchers:  # An earlier one may have ended its wait.
                watcher(files)

    def _reread_now(self) -> None:
        self._call_off_reread()
        self._call_off_reread = self._core.alarms.set(REREAD_S, self._reread_now)
        if not self.mailbox:
            self.tell(Reread())
