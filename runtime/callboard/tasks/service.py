"""One actor for each task that is being changed. It writes the files, then the journal.

The journal follows the files: after each change the actor records how the folder differs from what
was last recorded. So a hand edit, another store's save, and a save whose process died before it
could be recorded all arrive the same way.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import outcome
import trio
from attrs import Factory, define, evolve

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.events import Entity, Event
from callboard.kernel.feature import Service
from callboard.kernel.oserrors import explained
from callboard.kernel.scopes import off_loop
from callboard.sessions.events import LineageCancelled
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.tasks.documents import facts
from callboard.tasks.events import (
    LibrarySet,
    TaskDeleted,
    TaskMoved,
    TaskOpened,
    TaskReleased,
    TaskSaved,
    TaskTaken,
)
from callboard.tasks.folder import LOCK, Folder, Setting, cut_short
from callboard.tasks.leaf import TaskLeaf
from callboard.tasks.moving import Moves, earlier_places
from callboard.tasks.state import LibrarySetting, Task
from callboard.waits.service import Waits

R = TypeVar("R")
E = TypeVar("E", bound=Entity)
Note = Callable[[Task], Event]

DEFAULT_LOCK_S = 24 * 3600.0
_MOST_QUEUED = 1000


@define
class _Message:
    work: Callable[[], Any]
    note: Note | None
    done: trio.Event = Factory(trio.Event)
    result: "outcome.Maybe[Any] | None" = None


class Tasks(Service):
    card_in_brief = True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._held = {task.id: None for task in core.entities.live(Task)}
        self._mailboxes: dict[Path, deque[_Message]] = {}
        core.service(Waits).kinds["task:"] = self._leaf = TaskLeaf(
            core, self.setting, self._libraries
        )
        core.service(Sessions).after_cancel.append(self._drained)
        core.subscribe(TaskTaken, lambda event: self._held.setdefault(event.id))
        core.subscribe(LineageCancelled, self._on_cancel)

    def recover(self) -> None:
        for task in self._holding():
            with suppress(CallboardError):
                if (key := self._moves.follow(task.key)) != task.key:
                    with self.core.step():  # The folder that it held is the original project's.
                        self.core.emit(TaskReleased(task.id))
                self.record(Path(key))
        if self.core.entities.last_number(Task.kind) and not self.core.store.read_only:
            with suppress(CallboardError, OSError):
                # People read the files themselves, so a kill must not leave them of two versions.
                for path in filter(self.recorded, cut_short(self.setting().library)):
                    self._change_after_commit(path, lambda _: None)

    def _every(self, kind: type[E]) -> list[E]:
        numbers = range(1, self.core.entities.last_number(kind.kind) + 1)
        return list(self.core.entities.all(kind, [f"{kind.kind}-{n}" for n in numbers]))

    @cached_property
    def _moves(self) -> Moves:
        """From every place where the journal shows that this store's project has been."""
        if (store := self.core.store.path) is None:
            return Moves(Path.cwd() / "memory")
        folders = (Path(task.key) for task in self._every(Task))
        stores = (Path(s) for each in self._every(LibrarySetting) if (s := each.chosen.store))
        named = (each.parent for each in stores if each.name == store.name)
        return Moves.from_any([*earlier_places(folders, store.parent), *named], store)

    def _followed(self, chosen: LibrarySet) -> LibrarySet:
        moves, store = self._moves, self.core.store.path
        if chosen.store and store:
            moves = Moves.of_anchor(Path(chosen.store), store, store)
        library, root = (e and moves.follow(e) for e in (chosen.library, chosen.workspaces))
        return evolve(chosen, library=library, workspaces=root)

    def chosen(self) -> LibrarySet:
        latest = f"{LibrarySetting.kind}-{self.core.entities.last_number(LibrarySetting.kind)}"
        found = self.core.entities.find(LibrarySetting, latest)
        return self._followed(found.chosen) if found else LibrarySet("", None, None, DEFAULT_LOCK_S)

    def _libraries(self) -> list[Path]:
        """Those that have been in use, the latest first."""
        chosen = (self._followed(each.chosen).library for each in self._every(LibrarySetting))
        return [self.core.store.folder("tasks"), *map(Path, filter(None, chosen))][::-1]

    def setting(self) -> Setting:
        chosen, store = self.chosen(), self.core.store
        library = Path(chosen.library) if chosen.library else store.folder("tasks")
        beside = (store.path.parent if store.path else Path.cwd()) / "callboard-workspaces"
        home = str(store.path or f"memory-{store.tenure}")
        root = Path(chosen.workspaces or beside)
        return Setting(home, library, root, chosen.lock_s, self.core.clock(), self._moves)

    def recorded(self, path: Path) -> Task | None:
        task = self.core.entities.keyed(Task, None, [str(path)]).get(str(path))
        return None if task is None or task.deleted else task

    def began(self, path: Path, lineage: str | None) -> int | None:
        """The version at which that lineage took the task, if it has not saved since."""
        return task.began.get(lineage or "") if (task := self.recorded(path)) else None

    # The actors

    async def change(self, path: Path, work: Callable[[Folder], R], note: Note | None = None) -> R:
        """Cancelling this call does not stop the change, or keep it from being recorded."""
        return await self.ask(path, partial(_within_guard, path, self.setting(), work), note)

    async def ask(self, path: Path, work: Callable[[], R], note: Note | None = None) -> R:
        if len(self._mailboxes.get(path, ())) >= _MOST_QUEUED:
            raise CallboardError(
                f"{path.name} is {_MOST_QUEUED:,} changes behind. Try again later."
            )
        await self._send(path, message := _Message(work, note)).done.wait()
        assert message.result
        return message.result.unwrap()  # type: ignore[no-any-return]

    def _change_after_commit(self, path: Path, work: Callable[[Folder], None]) -> None:
        """For a change that nobody waits for."""
        message = _Message(partial(_within_guard, path, self.setting(), work), None)
        self.core.after_commit(partial(self._send, path, message))

    def _send(self, path: Path, message: _Message) -> _Message:
        if self.core.store.read_only:
            raise CallboardError("This store is open only for looking.")
        if path not in self._mailboxes:
            mailbox = self._mailboxes[path] = deque()
            self.core.supervisor.start(f"task {path.name}", partial(self._run, path, mailbox))
        self._mailboxes[path].append(message)
        return message

    async def _run(self, path: Path, mailbox: deque[_Message]) -> None:
        """However this ends, every caller has an answer and the next one starts a new actor."""
        try:
            while mailbox and not self.core.failure:
                await self._serve(path, mailbox[0])
                mailbox.popleft().done.set()
        finally:
            if self._mailboxes.get(path) is mailbox:
                del self._mailboxes[path]
            while mailbox:
                message = mailbox.popleft()
                dropped = CallboardError(f"The change to {path.name} was not begun. Try again.")
                message.result = message.result or outcome.Error(dropped)
                message.done.set()

    async def _serve(self, path: Path, message: _Message) -> None:
        message.result = await off_loop(partial(outcome.capture, message.work), writes=True)
        with suppress(CallboardError):  # A damaged task is recorded once it is mended.
            self.record(path, message.note if isinstance(message.result, outcome.Value) else None)

    def record(self, path: Path, note: Note | None = None) -> None:
        task, folder = self.recorded(path), Folder(path, self.setting())
        with explained(f"read {path}"):
            now = folder.meta if path.exists() else None
        with self.core.step():
            if now:
                if task is None:
                    id = self.core.entities.new_id(Task)
                    opened = TaskOpened(id, now.name, str(path), now.status, now.version)
                    task = self.core.emit(opened)
                assert task
                for event in _differences(task, folder):
                    self.core.emit(event)
                if note:
                    self.core.emit(note(task))
            elif task:
                self.core.emit(TaskDeleted(task.id))
            self._leaf.look_at(path)

    # What a lineage holds

    def _holding(self) -> list[Task]:
        self._held = dict.fromkeys(filter(self.core.entities.is_live, self._held))
        return list(self.core.entities.all(Task, list(self._held)))

    def _on_cancel(self, event: LineageCancelled) -> None:
        def release(lineage: str, folder: Folder) -> None:
            if folder.holder == lineage:
                folder.commit({LOCK: None})

        for task in self._holding():
            if task.holder and is_within(task.holder, event.name):
                self._change_after_commit(Path(task.key), partial(release, task.holder))

    async def _drained(self, lineage: str) -> None:
        for mailbox in list(self._mailboxes.values()):
            if mailbox:
                await mailbox[-1].done.wait()

    def card(self, lineage: str) -> list[str]:
        """From the files, so that a fact frozen by hand binds at once."""
        sections = []
        for task in (each for each in self._holding() if each.holder == lineage):
            try:
                if (folder := Folder(Path(task.key), self.setting())).holder == lineage:
                    pins = [f"- {facts.show(f)}" for f in facts.parse(folder["frozen"]) if f.hard]
                    head = f"You hold the task {folder.meta.name!r} until you call task_save."
                    sections.append("\n".join([head + " Frozen, and binding:" * bool(pins), *pins]))
            except CallboardError as error:
                sections.append(f"You hold a task whose frozen facts cannot be read: {error}")
        return sections


def _within_guard(path: Path, setting: Setting, work: Callable[[Folder], R]) -> R:
    return Folder(path, setting).change(work)


def _differences(task: Task, folder: Folder) -> Iterator[Event]:
    now, holder = folder.meta, folder.holder
    if now.version != task.version:
        yield TaskSaved(task.id, now.version, folder.saver)
    if now.status != task.status:
        yield TaskMoved(task.id, now.status)
    if holder and (holder != task.holder or task.began.get(holder) != now.version):
        yield TaskTaken(task.id, holder, now.version)
    elif task.holder and not holder:
        yield TaskReleased(task.id)
