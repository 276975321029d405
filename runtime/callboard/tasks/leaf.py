"""`task:NAME` settles when that task is completed, and fails if it is deleted."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.oserrors import explained
from callboard.tasks import library
from callboard.tasks.folder import Folder, Setting
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.state import Wait

_LOOK_AGAIN_S = 2.0
"""Nothing tells us of a hand edit, or of another store's save."""


class TaskLeaf(LeafKind):
    timed = True

    def __init__(
        self, core: Core, setting: Callable[[], Setting], libraries: Callable[[], list[Path]]
    ) -> None:
        super().__init__(core)
        self._setting, self._libraries = setting, libraries
        self._armed: dict[Callable[[], None], Path | None] = {}

    def bind(self, leaf: str) -> Binding:
        library.find(self._setting(), leaf)
        return Binding()

    def look_at(self, path: Path) -> None:
        for look in [look for look, its in self._armed.items() if its == path]:
            if look in self._armed:  # An earlier one may have ended its wait.
                look()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        alarms: list[Disarm] = []

        def disarm() -> None:
            while alarms:
                alarms.pop()()
            self._armed.pop(look, None)

        def look() -> None:
            path, verdict = self._armed.get(look), None
            disarm()
            with suppress(CallboardError):  # A person may be halfway through an edit.
                path = path or self._find(leaf)
                verdict = self._verdict(path)
            if verdict:
                settle(verdict)
            else:
                alarms.append(self.core.alarms.set(_LOOK_AGAIN_S, look))
                self._armed[look] = path

        look()
        return disarm

    def _find(self, leaf: str) -> Path | None:
        """A wait outlasts a change of library, and its task stays in the earlier one."""
        setting = self._setting()
        with suppress(NotFoundError):
            return library.find(setting, leaf)
        for earlier in self._libraries():
            with suppress(NotFoundError):
                return library.find(evolve(setting, library=earlier), leaf)
        return None

    def _verdict(self, path: Path | None) -> Verdict | None:
        with explained(f"read {path}"):
            if path is None or not path.exists():
                return Verdict("deleted", False, self.core.now)
        if (now := Folder(path, self._setting()).meta).status == "completed":
            return Verdict("completed", True, self.core.now, values.dump(now.version))
        return None
