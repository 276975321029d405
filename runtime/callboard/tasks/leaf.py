"""`task:NAME` settles when that task is completed, and fails if it is deleted."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from attrs import define, evolve

from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.scopes import off_loop
from callboard.tasks import following, library
from callboard.tasks.actor import REREAD_S, TaskActor
from callboard.tasks.folder import Setting
from callboard.tasks.following import OnDisk
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.state import Wait

_Found = tuple[Path, OnDisk | None]


@define(eq=False)
class _Armed:
    leaf: str
    settle: Settle
    core: Core
    actor: TaskActor | None = None

    def look(self, files: OnDisk) -> None:
        if files.meta is None:
            self.settle(Verdict("deleted", False, self.core.now))
        elif files.meta.status == "completed":
            self.settle(Verdict("completed", True, self.core.now, values.dump(files.meta.version)))
        else:
            return
        self.stop()

    def stop(self) -> None:
        if self.actor:
            self.actor.unwatch(self.look)


class TaskLeaf(LeafKind):
    timed = True

    def __init__(
        self,
        core: Core,
        setting: Callable[[], Setting],
        libraries: Callable[[], list[Path]],
        actor_of: Callable[[Path], TaskActor],
    ) -> None:
        super().__init__(core)
        self._setting, self._libraries, self._actor_of = setting, libraries, actor_of
        self._unfound: dict[_Armed, None] = {}
        """Of waits that an earlier core made."""

    def bind(self, leaf: str) -> Binding:
        self.core.readings.check(leaf, partial(_find, self._setting(), leaf))
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        armed = _Armed(leaf, settle, self.core)

        def disarm() -> None:
            self._unfound.pop(armed, None)
            armed.stop()

        if leaf in self.core.readings:
            self._watch(armed, *self._read(leaf))
        else:
            if not self._unfound:
                # By an alarm, since none rings before the service knows where the library is.
                self.core.alarms.set(0, self._start_finding)
            self._unfound[armed] = None
        return disarm

    def _read(self, leaf: str) -> _Found:
        return self.core.readings.get(leaf, partial(_find, self._setting(), leaf))

    def _watch(self, armed: _Armed, path: Path, files: OnDisk | None) -> None:
        if not self.core.store.read_only:
            armed.actor = self._actor_of(path)
            armed.actor.watch(armed.look)
        if files:
            armed.look(files)

    async def find_tasks(self) -> None:
        """Hand each wait of an earlier core to its task's actor."""
        for armed in list(self._unfound):
            search = partial(_find_anywhere, self._setting(), self._libraries(), armed.leaf)
            with suppress(CallboardError):  # A person may be halfway through an edit.
                found = await off_loop(search)
                with self.core.step():
                    if armed in self._unfound:
                        del self._unfound[armed]
                        if found:
                            self._watch(armed, *found)
                        else:
                            armed.look(OnDisk(None))

    def _start_finding(self) -> None:
        if self._unfound:
            self.core.supervisor.start("task finder", self._keep_finding)

    async def _keep_finding(self) -> None:
        await self.find_tasks()
        while self._unfound:
            await trio.sleep(REREAD_S)
            await self.find_tasks()


def _find(setting: Setting, leaf: str) -> _Found:
    path = library.find(setting, leaf)
    return path, following.read(path, setting)


def _find_anywhere(setting: Setting, libraries: Sequence[Path], leaf: str) -> _Found | None:
    """A wait outlasts a change of library, and its task stays in the earlier one."""
    for each in (setting.library, *libraries):
        with suppress(NotFoundError):
            return _find(evolve(setting, library=each), leaf)
    return None
