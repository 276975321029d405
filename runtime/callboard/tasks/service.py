"""Where the library is, which tasks a lineage holds, and the way to each task's actor."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakSet

from attrs import evolve

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.events import Entity
from callboard.kernel.feature import Service
from callboard.kernel.scopes import off_loop
from callboard.sessions.events import LineageCancelled
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.tasks import following
from callboard.tasks.actor import ChangeFolder, Flush, TaskActor
from callboard.tasks.documents import facts
from callboard.tasks.events import (
    LibrarySet,
    TaskReleased,
    TaskTaken,
)
from callboard.tasks.folder import LOCK, Folder, Setting, cut_short
from callboard.tasks.following import Note
from callboard.tasks.leaf import TaskLeaf
from callboard.tasks.moving import Moves, earlier_places
from callboard.tasks.state import LibrarySetting, Task
from callboard.waits.service import Waits

R = TypeVar("R")
E = TypeVar("E", bound=Entity)

DEFAULT_LOCK_S = 24 * 3600.0
_MOST_QUEUED = 1000


class Tasks(Service):
    card_in_brief = True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._held = {task.id: None for task in core.entities.live(Task)}
        self._moves = Moves(core.store.path or Path.cwd() / "memory")
        self._actors: WeakSet[TaskActor] = WeakSet()
        core.service(Waits).kinds["task:"] = self._leaf = TaskLeaf(
            core, self.setting, self._libraries, self._actor_of
        )
        core.service(Sessions).after_cancel.append(self._drained)
        core.subscribe(TaskTaken, lambda event: self._held.setdefault(event.id))
        core.subscribe(LineageCancelled, self._on_cancel)

    async def catch_up(self) -> None:
        if store := self.core.store.path:
            folders = [Path(task.path) for task in self._every(Task)]
            stores = [Path(s) for each in self._every(LibrarySetting) if (s := each.chosen.store)]
            self._moves = await off_loop(partial(_moves_of, store, folders, stores))
        for task in self._holding():
            with suppress(CallboardError):
                await self._follow(task)
        await self._leaf.find_tasks()
        if self.core.entities.last_number(Task.kind) and not self.core.store.read_only:
            with suppress(CallboardError, OSError):
                # People read the files themselves, so a kill must not leave them of two versions.
                for path in await off_loop(partial(cut_short, self.setting().library)):
                    if following.recorded(self.core, path):
                        with self.core.step():
                            self._change_after_commit(path, lambda _: None)

    async def _follow(self, task: Task) -> None:
        path = Path(await off_loop(partial(self._moves.follow, task.path)))
        files = await off_loop(partial(following.read, path, self.setting()))
        with self.core.step():
            if str(path) != task.path:  # The folder that it held is the original project's.
                self.core.emit(TaskReleased(task.id))
            if files:
                following.record(self.core, path, files)

    def _every(self, kind: type[E]) -> list[E]:
        return list(self.core.entities.all(kind, self.core.every(kind)))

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

    def began(self, path: Path, lineage: str | None) -> int | None:
        """The version at which that lineage took the task, if it has not saved since."""
        task = following.recorded(self.core, path)
        return task.began.get(lineage or "") if task else None

    # The actors

    async def change(self, path: Path, work: Callable[[Folder], R], note: Note | None = None) -> R:
        """Cancelling this call does not stop the change, or keep it from being recorded."""
        return await self.ask(path, partial(_within_guard, path, self.setting(), work), note)

    async def ask(self, path: Path, work: Callable[[], R], note: Note | None = None) -> R:
        if self.core.store.read_only:
            raise CallboardError("This store is open only for looking.")
        if len((actor := self._actor_of(path)).mailbox) >= _MOST_QUEUED:
            raise CallboardError(
                f"{path.name} is {_MOST_QUEUED:,} changes behind. Try again later."
            )
        reply: R = await actor.ask(ChangeFolder(work, note))
        return reply

    def _change_after_commit(self, path: Path, work: Callable[[Folder], None]) -> None:
        """For a change that nobody waits for, and so nobody could be told that it failed."""
        setting = self.setting()

        def attempt() -> None:
            with suppress(CallboardError):
                _within_guard(path, setting, work)

        self.core.after_commit(partial(self._actor_of(path).tell, ChangeFolder(attempt)))

    def _actor_of(self, path: Path) -> TaskActor:
        actor = self.core.supervisor.actor(TaskActor, str(path), self.core, self.setting)
        self._actors.add(actor)
        return actor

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
                self._change_after_commit(Path(task.path), partial(release, task.holder))

    async def _drained(self, lineage: str) -> None:
        for actor in [each for each in self._actors if each.scope]:
            with suppress(CallboardError):
                await actor.ask(Flush())

    def card(self, lineage: str) -> list[str]:
        """From the files, so that a fact frozen by hand binds at once."""
        held = tuple(Path(task.path) for task in self._holding() if task.holder == lineage)
        if not held:
            return []
        read = partial(_card, held, self.setting(), lineage)
        return self.core.readings.get((lineage, held), read)

    def prepare_card(self, lineage: str) -> None:
        self.card(lineage)


def _card(held: Iterable[Path], setting: Setting, lineage: str) -> list[str]:
    sections = []
    for path in held:
        try:
            if (folder := Folder(path, setting)).holder == lineage:
                pins = [f"- {facts.show(f)}" for f in facts.parse(folder["frozen"]) if f.hard]
                head = f"You hold the task {folder.meta.name!r} until you call task_save."
                sections.append("\n".join([head + " Frozen, and binding:" * bool(pins), *pins]))
        except CallboardError as error:
            sections.append(f"You hold a task whose frozen facts cannot be read: {error}")
    return sections


def _moves_of(store: Path, folders: list[Path], stores: list[Path]) -> Moves:
    """From every place where the journal shows that this store's project has been."""
    named = (each.parent for each in stores if each.name == store.name)
    return Moves.from_any([*earlier_places(folders, store.parent), *named], store)


def _within_guard(path: Path, setting: Setting, work: Callable[[Folder], R]) -> R:
    return Folder(path, setting).change(work)
