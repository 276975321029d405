"""Walking a workspace, and the files named outside it, into a manifest. Links are not followed.

An outside file is tracked under its absolute path, and its absence is recorded too. It is skipped
if it is a folder, belongs to Git or Callboard, or is ignored. A workspace inside a store's own
folder is skipped whole, under the name `.`.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from stat import S_ISDIR

from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.store import belongs_to_a_store
from callboard.tasks.history.ignoring import Rules
from callboard.tasks.history.manifests import (
    ABSENT,
    IGNORED,
    Manifest,
    held,
    parents,
    shown,
    skipped,
)
from callboard.tasks.history.reading import Reader, unreadable


def real(path: Path | bytes) -> bytes:
    return os.path.realpath(os.fsencode(path))


def located(path: Path | bytes) -> bytes:
    """Where `path` itself is: its folder is resolved, but a link at its end is not."""
    folder, name = os.path.split(os.fsencode(path))
    return os.path.normpath(os.path.join(real(folder), name))


def root_of(workspace: Path) -> bytes:
    """The real path, ending in a slash."""
    if not workspace.is_dir():
        raise NotFoundError(
            f"The workspace {shown(os.fsencode(workspace))} is missing, or is not a folder. "
            "Put it back, or correct the path in the task's meta.md."
        )
    return os.path.join(real(workspace), b"")


class Scan:
    def __init__(self, root: bytes, never: Iterable[Path], reader: Reader, max_names: int) -> None:
        self.manifest: Manifest = {}
        self.ignored: list[bytes] = []
        self._root, self._reader = root, reader
        self._never = {form(path) for path in never for form in (real, located)}
        self._max_names = self._room = max_names

    def workspace(self) -> None:
        """Every name is listed before any file is read, so a huge tree is refused early."""
        top = self._root.rstrip(b"/") or b"/"
        if _in_a_store(top):
            self.manifest[b""] = skipped(0, "belongs to a Callboard store")
            return
        rules = Rules.around(top)
        if rules is None or rules.ignore_everything():
            rules = Rules(top)
        files: list[tuple[bytes, os.stat_result]] = []
        trees = [(rules, b"")]
        descriptor = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        try:
            while trees:
                rules, base = trees.pop()
                folders = [base]
                while folders:  # A level at a time, which needs one question to Git.
                    paths = [path for each in folders for path in self._list(each, rules, trees)]
                    folders = self._sort(self._wanted(paths, rules, base), descriptor, files)
        finally:
            os.close(descriptor)
        manifest, entry, root = self.manifest, self._reader.entry, self._root
        for path, status in files:
            manifest[path] = entry(root, path, status)

    def outside(self, paths: Iterable[bytes]) -> None:
        by_folder = defaultdict(list)
        for path in sorted(paths):
            if not (path + b"/").startswith(self._root):
                folder, name = os.path.split(path)
                by_folder[folder].append(name)
        for folder, names in by_folder.items():
            ignored: set[bytes] = set()
            if real(folder) == folder and os.access(folder + b"/.", os.X_OK):
                rules = Rules.around(folder) or Rules(folder)
                rules.apply |= os.path.lexists(folder + b"/.gitignore")
                ignored = rules.ignored(names)
            for name in names:
                path = os.path.join(folder, name)
                self.manifest[path] = self._outside(path, ignored=name in ignored)

    def _outside(self, path: bytes, *, ignored: bool) -> bytes:
        if located(path) != path:
            return skipped(0, "its folder has become a link")
        if b".git" in path.lower().split(b"/"):
            return skipped(0, "belongs to Git")
        if self._never.intersection((path, *parents(path))) or _in_a_store(path):
            return skipped(0, "belongs to Callboard")
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        except OSError as error:
            return unreadable(error)
        if ignored:
            return skipped(status.st_size, "is ignored by Git")
        return self._reader.entry(b"", path, status)

    def _list(self, folder: bytes, rules: Rules, trees: list[tuple[Rules, bytes]]) -> list[bytes]:
        """`folder` is empty or ends in a slash. A repository of its own is put off to `trees`."""
        place = (self._root + folder).rstrip(b"/") or b"/"
        try:
            os.lstat(place + b"/.")  # Git must be able to enter it.
            with os.scandir(place) as entries:
                names = [entry.name for entry in islice(entries, self._room + 1)]
        except OSError as error:
            self.manifest[folder[:-1]] = unreadable(error)
            return []
        if b".git" in names:
            if place != rules.folder and (inner := Rules.of_repository(place, place)):
                trees.append((inner, folder))
                return []
            names.remove(b".git")
            self.manifest[folder + b".git"] = IGNORED
            self._room -= 1
        self._room -= len(names)
        if self._room < 0:
            raise InvalidInputError(
                f"The workspace {shown(self._root)} has over {self._max_names:,} files and "
                "folders. Choose a smaller one, or list what needs no versions in a .gitignore."
            )
        rules.apply |= b".gitignore" in names
        paths = [folder + name for name in names] if folder else names
        if b"owner.lock" not in names:
            return paths
        if _in_a_store(place):
            self.manifest[folder[:-1]] = IGNORED
            return []
        ours = {path: IGNORED for path in paths if _in_a_store(self._root + path)}
        self.manifest |= ours
        return [path for path in paths if path not in ours]

    def _wanted(self, paths: list[bytes], rules: Rules, base: bytes) -> list[bytes]:
        relative = [path[len(base) :] for path in paths] if base else paths
        unwanted = {base + path for path in rules.ignored(relative)}
        ours = {p[len(self._root) :] for p in self._never if p.startswith(self._root)}
        self.ignored += unwanted - ours
        unwanted |= ours
        if not unwanted:
            return paths
        self.manifest |= dict.fromkeys(unwanted.intersection(paths), IGNORED)
        return [path for path in paths if path not in unwanted]

    def _sort(
        self, paths: list[bytes], descriptor: int, files: list[tuple[bytes, os.stat_result]]
    ) -> list[bytes]:
        """Add the files to `files`, and return the folders."""
        folders = []
        for path in paths:
            try:
                status = os.lstat(path, dir_fd=descriptor)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.manifest[path] = unreadable(error)
                continue
            if S_ISDIR(status.st_mode):
                self.manifest[path] = held(status.st_mode)
                folders.append(path + b"/")
            else:
                files.append((path, status))
        return folders


def _in_a_store(path: bytes) -> bool:
    try:
        return belongs_to_a_store(Path(os.fsdecode(path)))
    except OSError:  # What cannot be looked into is named as unreadable when its turn comes.
        return False
