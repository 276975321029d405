"""One task's folder: its documents, its lock, and changes to them that are all or nothing.

A change is first written whole to `.pending`, and that is its commit. Readers lay that file over
the documents; the next writer, in any process, finishes copying it out. Writers take turns under
a guard that the OS drops when its process dies. The lock, which outlives processes, is one more
file that a change can write or remove.
"""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

import orjson
from attrs import frozen

from callboard.kernel import locks
from callboard.kernel.errors import CallboardError, NotFoundError, StaleError
from callboard.kernel.files import drafted, sync_folder
from callboard.kernel.oserrors import explained
from callboard.tasks.documents import checklist, layout, markdown, meta
from callboard.tasks.documents.meta import Meta
from callboard.tasks.history.versions import History
from callboard.tasks.moving import Moves
from callboard.tasks.values import Hold, TaskInfo

R = TypeVar("R")

MOST_DOCUMENT_BYTES = 8 << 20
LOCK, MARKER = ".lock", ".callboard-task"
_PENDING, _GUARD, _DRAFT = ".pending", ".guard", ".draft"
_TRIES, _LOOKS = 3, 50
_INSIDE = re.compile(r"(?!/|.*\.\.)[^\0]+", re.S)


class _CrossedError(StaleError):
    """A file was edited between being read and being written. Nothing has been written."""


@frozen
class Setting:
    """What a store brings to a library that it may share."""

    store: str
    library: Path
    workspaces: Path
    lock_s: float
    now: float
    moves: Moves
    """Those of this store's project, for a path that is stored with no anchor."""


def revision(text: str | None) -> str:
    return hashlib.sha256((text or "").encode()).hexdigest()


def _most_bytes(file: str) -> int:
    """The lock holds all of `state.md`, and JSON can take six bytes for one."""
    return MOST_DOCUMENT_BYTES * (7 if file == LOCK else 1)


def _with_line_feeds(file: str, data: bytes) -> bytes:
    """In a document a lone carriage return ends a line, as Markdown has it."""
    if file == LOCK or file.startswith("refs/") or b"\r" not in data:
        return data
    return re.sub(rb"\r++\n?", lambda m: m[0] if b"\n" in m[0] else b"\n" * len(m[0]), data)


def guarded(folder: Path) -> AbstractContextManager[int]:
    return locks.locked(folder / _GUARD, guards=folder)


def discard(path: Path) -> None:
    """Remove whatever is there. A link is not followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def cut_short(library: Path) -> list[Path]:
    """The tasks with a change that is committed, and not yet copied out."""
    return [pending.parent for pending in library.glob(f"*/{_PENDING}")]


class Folder:
    """Each file is read at most once, until `reread`."""

    def __init__(self, path: Path, setting: Setting) -> None:
        self.path, self.setting = path, setting
        self.reread()

    def reread(self) -> None:
        self._texts: dict[str, str | None] = {n: new for n, (_, new) in self._pending().items()}

    # Reading

    def read(self, file: str) -> str | None:
        if file not in self._texts:
            self._texts[file] = self._from_disk(file)
        return self._texts[file]

    def look(self, see: Callable[["Folder"], R]) -> R:
        """`see` starts over if a change overlaps it, so that all it reads is of one version."""
        for _ in range(_LOOKS):
            before, seen = self["meta"], see(self)  # Each change writes `meta.md`, and last.
            self.reread()
            if self["meta"] == before:
                return seen
        raise StaleError(f"{self.path} keeps changing while it is read. Try again.")

    def __getitem__(self, document: str) -> str:
        return self.read(f"{document}.md") or ""

    def _from_disk(self, file: str) -> str | None:
        path = self.path / file
        with explained(f"read {path}"), suppress(FileNotFoundError):
            status = path.stat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > _most_bytes(file):
                raise CallboardError(
                    f"{path} is not a file of up to {MOST_DOCUMENT_BYTES >> 20} MB."
                )
            data = _with_line_feeds(file, path.read_bytes())
            if b"\0" in data[:2] and file != LOCK:
                raise CallboardError(f"{path} is not UTF-8. It may be UTF-16.")
            try:
                return data.decode(errors="replace" if file == LOCK else "strict")
            except UnicodeDecodeError as error:
                raise CallboardError(f"{path} is not UTF-8, from byte {error.start}.") from None
        return None

    def _pending(self) -> dict[str, tuple[str, str | None]]:
        """For each file: the revision that the change was made from, and its new text."""
        with explained(f"read {self.path}"), suppress(FileNotFoundError):
            try:
                change = orjson.loads((self.path / _PENDING).read_bytes())
                if all(
                    _INSIDE.fullmatch(file) and isinstance(new, str | None)
                    for file, (_, new) in change.items()
                ):
                    return {file: (base, new) for file, (base, new) in change.items()}
            except (ValueError, TypeError, AttributeError):
                pass
            raise CallboardError(f"{self.path / _PENDING} is damaged. Remove it, to drop one save.")
        return {}

    @property
    def meta(self) -> Meta:
        if (text := self.read("meta.md")) is None:
            raise NotFoundError(f"{self.path / 'meta.md'} is missing.")
        if self.older_documents and self.read("state.md") is None:
            raise CallboardError(
                f"{self.path} has the older layout of dsh-lt-tasks. {layout.FROM_OLDER}"
            )
        return meta.parse(text, self.path.name)

    @property
    def older_documents(self) -> list[str]:
        return [file for file in layout.OLDER if os.path.exists(self.path / file)]

    def moves_since(self, library: str | None) -> Moves:
        """What has moved since the task was in that library. With None, since any time."""
        ours = self.setting.moves
        if library:
            return Moves.of_anchor(Path(library), self.path.parent, ours.store)
        return ours if self.path.is_relative_to(ours.project) else Moves(ours.store)

    @property
    def moves(self) -> Moves:
        """For the paths in the documents and the lock."""
        library, workspace = meta.places(self["meta"])
        moves, ours = self.moves_since(library), self.setting.moves
        # A library outside the project stays where it is, and shows no move.
        if not moves.folders and ours.folders and not os.path.lexists(workspace):
            return ours if os.path.isdir(ours.follow(workspace)) else moves
        return moves

    @property
    def _workspace(self) -> str:
        return self.moves.follow(self.meta.workspace)

    @property
    def workspace(self) -> Path:
        if not (path := Path(os.path.expanduser(self._workspace))).is_absolute():
            raise CallboardError(
                f"In {self.path / 'meta.md'}, set workspacePath to a full path on this machine."
            )
        return path

    @property
    def history(self) -> History:
        never = [Path(self.setting.store), self.setting.library, self.workspace / MARKER]
        return History(self.path / "history", self.workspace, never, moves=self.moves_since)

    def info(self) -> TaskInfo:
        now, items = self.meta, checklist.items(self["state"])
        return TaskInfo(
            self.path.name,
            now.name,
            now.status,
            str(self.path),
            now.version,
            self._workspace,
            sum(item.status == "closed" for item in items),
            len(items),
            markdown.body(self["state"], checklist.NEXT),
            self.hold,
            now.last_session,
            now.created_at,
            now.saved_at,
        )

    # Who saved, and for which request

    def signed(self, lineage: str) -> str:
        """Stores that share a library are likely to have sessions of the same name."""
        return f"{lineage}@{hashlib.sha256(os.fsencode(self.setting.store)).hexdigest()[:8]}"

    @property
    def saver(self) -> str | None:
        """The lineage that made the last save, if that is in this store."""
        lineage = (self.meta.saved_by or "").rpartition("@")[0]
        return lineage if self.meta.saved_by == self.signed(lineage) else None

    def version_made_by(self, once: str) -> int | None:
        made = re.search(rf"\b{once}:(\d{{1,9}})\b", self.meta.last_request) if once else None
        return int(made[1]) if made else None

    # The lock

    def _lock(self) -> tuple[Hold, str | None] | None:
        """One that cannot be read is free."""
        with suppress(CallboardError, ValueError, TypeError, LookupError, OverflowError, OSError):
            lock = orjson.loads(self.read(LOCK) or "")
            since, seen = lock["ts"] / 1000, lock.get("seen")
            until = float(lock.get("until", since + self.setting.lock_s))
            meta.stamp(since), meta.stamp(until)  # A refusal must be able to show them.
            store = self.moves.follow(str(lock.get("store", "")))
            hold = Hold(str(lock["sessionId"]), store, since, until)
            return hold, seen if isinstance(seen, str) else None
        return None

    @property
    def hold(self) -> Hold | None:
        lock = self._lock()
        return lock[0] if lock and lock[0].until > self.setting.now else None

    @property
    def holder(self) -> str | None:
        """The lineage that holds it, if that is in this store."""
        hold = self.hold
        return hold.session if hold and hold.store == self.setting.store else None

    def seen_by(self, lineage: str | None) -> str | None:
        """`state.md` as it was when that lineage took the lock, even one that has expired."""
        lock = self._lock()
        mine = lock and (lock[0].session, lock[0].store) == (lineage, self.setting.store)
        return lock[1] if lock and mine else None

    def check_hold(self, lineage: str | None) -> None:
        if (hold := self.hold) and (lineage is None or self.holder != lineage):
            where = f" of {hold.store or 'another program'}" * (self.holder is None)
            raise StaleError(
                f"The task {self.meta.name!r} is held by the session {hold.session!r}{where} since "
                f"{meta.stamp(hold.since)}. It is free when that session saves, at "
                f"{meta.stamp(hold.until)}, or when a person runs `callboard task unlock`."
            )

    def lock_for(self, lineage: str) -> str:
        now, hold = self.setting.now, self.hold
        lock = {"sessionId": lineage, "store": self.setting.store, "seen": self["state"]}
        times = {
            "ts": round((hold.since if hold else now) * 1000),
            "until": now + self.setting.lock_s,
        }
        return orjson.dumps(lock | times).decode()

    # Writing

    def change(self, work: Callable[["Folder"], R]) -> R:
        """`work` starts over if a person edits a file that it is about to commit."""
        if not self.path.is_dir():
            raise NotFoundError(f"The task {self.path.name!r} has been deleted.")
        with explained(f"change the task {self.path.name!r}"), guarded(self.path):
            self._finish(self._pending())
            for _ in range(_TRIES - 1):
                self.reread()
                with suppress(_CrossedError):
                    return work(self._settled())
            self.reread()
            return work(self._settled())

    def _settled(self) -> "Folder":
        """Write down where things have moved to, before a commit renews the anchor."""
        if (moves := self.moves).folders:
            was = meta.places(self["meta"])[1]
            now = moves.follow(was)
            texts = {n: layout.with_workspace(self[n], was, now) for n in ("handoff", "index")}
            texts["notes"] = layout.with_sources(self["notes"], moves.follow)
            files = {f"{name}.md": text for name, text in texts.items() if text}
            if lock := self._lock():
                moved = orjson.loads(self.read(LOCK) or "") | {"store": lock[0].store}
                files[LOCK] = orjson.dumps(moved).decode()
            self.commit(files, workspacePath=now)
        return self

    def commit(self, files: Mapping[str, str | None], **fields: object) -> None:
        """Write or remove `files`, and set `fields` in `meta.md`. Only within `change`."""
        fields |= {"libraryPath": self.path.parent, "updatedAt": meta.stamp(self.setting.now)}
        files = {
            file: text and _with_line_feeds(file, text.encode()).decode()
            for file, text in {**files, "meta.md": meta.update(self["meta"], fields)}.items()
        }
        change = {n: (revision(self.read(n)), t) for n, t in files.items() if t != self.read(n)}
        for file, text in files.items():
            if text and len(text.encode()) > _most_bytes(file):
                raise CallboardError(
                    f"{file} would pass {MOST_DOCUMENT_BYTES >> 20} MB. Shorten it."
                )
        if edited := [file for file in change if self._from_disk(file) != self.read(file)]:
            raise _CrossedError(f"{edited[0]} keeps being edited, so nothing was saved. Try again.")
        self._replace(self.path / _PENDING, orjson.dumps(change))
        sync_folder(self.path)
        self._texts.update(files)
        with suppress(OSError):  # It is saved. The next writer goes on from here, or says why not.
            self._finish(change)

    def _finish(self, change: Mapping[str, tuple[str, str | None]]) -> None:
        if not change and not (self.path / _PENDING).exists():
            return
        for file, (base, new) in change.items():
            path = self.path / file
            path.parent.mkdir(exist_ok=True)
            present = path.read_bytes() if path.exists() else b""
            found = hashlib.sha256(_with_line_feeds(file, present)).hexdigest()
            if present and file != LOCK and found not in (base, revision(new)):
                # Edited by hand in the instant of the save, or after a crash cut it short.
                aside = f"{path.stem}.edited-{found[:8]}.md"
                self._replace(self.path / aside, present)
            if new is None:
                path.unlink(missing_ok=True)
            elif b"\r" in present and b"\n" not in present:
                self._replace(path, new.replace("\n", "\r").encode())
            else:
                self._replace(path, new.encode())
        for folder in {(self.path / file).parent for file in change}:
            sync_folder(folder)
        (self.path / _PENDING).unlink()
        sync_folder(self.path)

    def _replace(self, path: Path, data: bytes) -> None:
        (draft := self.path / _DRAFT).unlink(missing_ok=True)
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
        with drafted(draft, data, mode=mode):  # Not its owner, as a library may be shared.
            draft.replace(path)
