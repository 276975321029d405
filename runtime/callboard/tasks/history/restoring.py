"""Turning the present into an earlier version.

Nothing is deleted or overwritten unless the present version holds a sound copy of exactly what is
there. No write passes through a link. Each file is replaced atomically, so a restore that is cut
short can be run again.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from callboard.kernel.files import beside, drafted, make_folder, sync_folder
from callboard.tasks.history import manifests
from callboard.tasks.history.archive import BlobArchive
from callboard.tasks.history.manifests import (
    CONTENT,
    FOLDER,
    HELD,
    LINK,
    SKIPPED,
    Manifest,
    digest_of,
    is_outside,
    mode_of,
    shown,
)
from callboard.tasks.history.reading import entry_of, read
from callboard.tasks.history.scanning import located
from callboard.tasks.history.values import Restored, Skipped


class _LeftError(Exception):
    """Why a path stays as it is."""


class Restoration:
    """`theirs` has the folders that are other tasks' workspaces."""

    def __init__(
        self,
        archive: BlobArchive,
        root: bytes,
        present: Manifest,
        target: Manifest,
        theirs: set[bytes],
    ) -> None:
        self._archive, self._root, self._theirs = archive, root, theirs
        self._present, self._target = present, target
        self._result = dict(present)
        self._left: dict[bytes, Skipped] = {}
        self._touched: set[bytes] = set()
        self._modes: dict[bytes, int] = {}  # Folders get these last, as they may forbid writing.

    def run(self, *, outside: bool) -> Restored:
        paths = self._plan(outside)
        for path in paths:
            for entry in (self._present.get(path, b""), self._target.get(path, b"")):
                if entry.startswith(CONTENT):
                    self._archive.content(digest_of(entry), shown(path))
        try:
            for path in reversed(paths):
                self._attempt(self._remove, path)
            for path in paths:
                self._attempt(self._create, path)
        finally:
            for place in sorted(self._touched | self._modes.keys(), reverse=True):
                self._finish(place)
        done = manifests.delta(self._present, self._result)
        changes = manifests.changes(self._present, self._result, done)
        return Restored(list(changes.values()), [self._left[path] for path in sorted(self._left)])

    def _plan(self, outside: bool) -> list[bytes]:
        paths = []
        for path, entry in self._present.items():
            if entry.startswith(SKIPPED):
                self._left[path] = manifests.as_skipped(path, entry)
        for path in sorted(manifests.delta(self._present, self._target)):
            now, then = self._present.get(path, b""), self._target.get(path, b"")
            if path in self._left:
                continue
            if theirs := self._theirs.intersection((path, *manifests.parents(path))):
                self._leave(min(theirs), "is another task's workspace")
            elif then.startswith(SKIPPED):
                why = manifests.as_skipped(path, then).why
                self._leave(path, f"that version skipped it: {why}")
            elif not (now.startswith(HELD) or then.startswith(HELD)):
                continue
            elif {b"..", b".", b".git"}.intersection(path.split(b"/")):
                self._leave(path, "is not a path that a version can hold")
            elif manifests.unknown(self._present, path):
                self._leave(path, "is ignored or skipped now, so the present has no copy of it")
            elif manifests.unknown(self._target, path):
                self._leave(path, "was ignored or skipped in that version")
            elif is_outside(path) and not (now and then):
                self._leave(path, "is outside the workspace, and not tracked in both versions")
            elif is_outside(path) and not outside:
                self._leave(path, "is outside the workspace")
            else:
                paths.append(path)
        return paths

    def _attempt(self, step: Callable[[bytes, bytes, bytes], None], path: bytes) -> None:
        if path not in self._left:
            try:
                step(path, self._result.get(path, b""), self._target.get(path, b""))
            except _LeftError as error:
                self._leave(path, str(error))
            except OSError as error:
                self._leave(path, f"cannot be restored: {error.strerror}")

    def _remove(self, path: bytes, now: bytes, then: bytes) -> None:
        if now.startswith(FOLDER) and not then.startswith(FOLDER):
            place = self._enter(path)
            if os.listdir(place):
                raise _LeftError("holds files that a restore leaves alone")
            os.rmdir(place)
            self._modes.pop(place, None)
            self._touched.discard(place)
            del self._result[path]
        elif now.startswith(CONTENT) and not then.startswith(CONTENT):
            place = self._enter(path)
            _expect(place, now)
            os.unlink(place)
            self._result[path] = manifests.ABSENT

    def _create(self, path: bytes, now: bytes, then: bytes) -> None:
        if not then.startswith(HELD):
            return
        place = self._enter(path)
        if then.startswith(FOLDER):
            if not now.startswith(FOLDER):
                os.mkdir(place, 0o700)
            elif not stat.S_ISDIR(os.lstat(place).st_mode):
                raise _LeftError("changed while the restore ran")
            self._modes[place] = mode_of(then)
        else:
            data = self._archive.content(digest_of(then), shown(path))
            with _drafted(beside(Path(os.fsdecode(place))), then, data) as draft:
                _expect(place, now)
                os.replace(draft, place)
        self._result[path] = then

    def _enter(self, path: bytes) -> bytes:
        """Where `path` is, once its folder is known to be real and has been made writable."""
        place = os.path.join(self._root, path)
        folder = os.path.dirname(place)
        if located(place) != place:
            raise _LeftError("its folder is a link")
        if is_outside(path):
            make_folder(Path(os.fsdecode(folder)))
        elif not os.access(folder, os.W_OK):
            mode = stat.S_IMODE(os.lstat(folder).st_mode)
            os.chmod(folder, mode | stat.S_IWUSR)
            self._modes.setdefault(folder, mode)
        self._touched.add(folder)
        return place

    def _finish(self, place: bytes) -> None:
        try:
            if place in self._modes:
                os.chmod(place, self._modes[place])
            sync_folder(Path(os.fsdecode(place)))
        except OSError as error:
            self._leave(place.removeprefix(self._root), f"cannot be restored: {error.strerror}")

    def _leave(self, path: bytes, why: str) -> None:
        size = 0
        with suppress(OSError):
            status = os.lstat(os.path.join(self._root, path))
            size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        self._left[path] = Skipped(shown(path), size, why)


def _expect(place: bytes, entry: bytes) -> None:
    if os.path.lexists(place) and entry_of(*read(place, os.lstat(place).st_size)) != entry:
        raise _LeftError("changed while the restore ran")


@contextmanager
def _drafted(draft: Path, entry: bytes, data: bytes) -> Iterator[Path]:
    if not entry.startswith(LINK):
        with drafted(draft, data, mode=mode_of(entry)):
            yield draft
        return
    os.symlink(data, draft)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
