"""Searches for the files that have changed since a run was broken off. It blocks: use a thread.

Nothing is recorded while a run works, so this goes by each file's change time (`st_ctime`), which
`mv`, `cp -p` and `touch` cannot set back. Saving the same text again is therefore a change.

Links to folders are followed. In a named or linked folder, files that Git ignores count too, but
subfolders that it ignores by name, such as `node_modules/`, do not. A search that is cut short
counts as a change, and so does a repository that Git cannot read.
"""

import math
import os
import re
import stat
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from attrs import Factory, define

from callboard.jobs.resuming.facts import shown
from callboard.jobs.resuming.outputs import is_own_output
from callboard.kernel.git import Git, NoAnswerError
from callboard.kernel.store import belongs_to_a_store
from callboard.kernel.text import figure

MOST_ENTRIES = 100_000
LONGEST_S = 20.0
_ENOUGH = 20
_SCRATCH = re.compile(
    r"\.git|__pycache__|\.(pytest|mypy|ruff)_cache|\.DS_Store|\..*\.sw[a-p]|\.#.*"
)
"""What tools write as a side effect of reading."""
_NOT_FILES = ("/dev/", "/proc/", "/sys/")


class _OverError(Exception):
    """The search ends here."""


@define
class Search:
    began_at: float
    """A tracked file counts if it changed after this."""
    at_work: list[tuple[float, float]]
    """Any other counts if it changed after the first of these periods began, and in none."""
    store: str
    outputs: set[str]
    changes: dict[str, None] = Factory(dict)
    _deadline: float = Factory(lambda: time.monotonic() + LONGEST_S)
    _entries: int = 0
    _walked: set[str] = Factory(set)
    _named: set[str] = Factory(set)
    _missed_in: set[str] = Factory(set)
    _tracked: set[str] = Factory(set)
    _ignored: set[str] = Factory(set)
    _asked: set[str] = Factory(set)

    def run(self, folders: Iterable[str], named: Iterable[str | None]) -> list[str]:
        with suppress(_OverError):
            for folder in folders:
                self._walk(os.path.realpath(folder))
            for path in named:
                self._check_clock()
                if path:
                    self._look_at_named(path)
        return list(self.changes)

    def _look_at_named(self, path: str) -> None:
        if not os.path.exists(path):
            self._look_for_missing(os.path.dirname(path))
            return
        if (real := os.path.realpath(path)).startswith(_NOT_FILES):
            return
        if os.path.isdir(real):
            if _may_be_input(real):
                self._walk(real)
                self._look_at_ignored_files(real)
        elif (changed_at := _changed_at(path)) > min(self.began_at, self.at_work[0][0]):
            self._ask_git(os.path.dirname(real))
            self._judge(real, changed_at)

    def _look_for_missing(self, folder: str) -> None:
        """A name that finds nothing in it may have found a file before."""
        if folder not in self._walked and folder not in self._missed_in:
            self._missed_in.add(folder)
            if os.path.isdir(folder) and _may_be_input(real := os.path.realpath(folder)):
                self._look_for_removal(real, self._list(real))

    def _look_at_ignored_files(self, folder: str) -> None:
        """Data is often ignored by a pattern. A folder that is ignored whole is not entered."""
        if folder not in self._named:
            self._named.add(folder)
            for path in self._ignored:
                if path.startswith(f"{folder}/") and not any(
                    map(_SCRATCH.fullmatch, path.removeprefix(folder).split("/"))
                ):
                    self._judge(path, _changed_at(path))

    def _walk(self, root: str) -> None:
        if root in self._walked:
            return
        self._ask_git(root)
        todo, links = [root], []
        while todo:
            self._walked.add(folder := todo.pop())
            entries = self._list(folder)
            if any(entry.name == ".git" for entry in entries):
                self._ask_git(folder, nested=folder != root)
            for entry in entries:
                if _SCRATCH.fullmatch(entry.name) or entry.path in self._ignored:
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    self._judge(entry.path, _changed_at(entry.path))
                    if entry.is_symlink() and os.path.isdir(entry.path):
                        links.append(entry.path)
                elif entry.path != self.store and entry.path not in self._walked:
                    todo.append(entry.path)
            self._look_for_removal(folder, entries)
        for path in self._tracked:
            if path.startswith(f"{root}/") and not os.path.lexists(path):
                above = next(each for each in Path(path).parents if each.exists())
                self._judge(path, above.stat().st_mtime)
        for link in links:
            self._look_at_named(link)

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        entries = []
        with suppress(OSError), os.scandir(folder) as listing:  # A job could not read it either.
            for entry in listing:
                entries.append(entry)
                self._entries += 1
                if self._entries > MOST_ENTRIES:
                    self._give_up(f"there are more than {MOST_ENTRIES:,}")
        self._check_clock()
        return entries

    def _look_for_removal(self, folder: str, entries: list[os.DirEntry[str]]) -> None:
        """A folder that changed later than all that is in it has lost something."""
        with suppress(OSError):
            if self._while_stopped(changed_at := os.stat(folder).st_mtime):
                kept = (each for each in entries if each.path != self.store and each.name != ".git")
                if all(each.stat(follow_symlinks=False).st_ctime < changed_at for each in kept):
                    self._add(folder, "the folder")

    def _judge(self, path: str, changed_at: float) -> None:
        tracked = path in self._tracked
        if changed_at > self.began_at if tracked else self._while_stopped(changed_at):
            self._add(path, "the file")

    def _while_stopped(self, at: float) -> bool:
        return at > self.at_work[0][0] and not any(a <= at <= b for a, b in self.at_work)

    def _add(self, path: str, kind: str) -> None:
        if path in self.outputs or is_own_output(path) or belongs_to_a_store(Path(path)):
            return
        inside = Path(path).is_relative_to(os.getcwd())
        self.changes[f"{kind} {shown(os.path.relpath(path) if inside else path)}"] = None
        if len(self.changes) >= _ENOUGH:
            raise _OverError

    def _ask_git(self, folder: str, *, nested: bool = False) -> None:
        above = [] if nested else map(str, Path(folder).parents)
        if self._asked.isdisjoint([folder, *above]):
            tracked = self._git(folder)
            if tracked is not None:
                self._asked.add(folder)
                self._tracked.update(tracked)
                ignored = self._git(folder, "-o", "-i", "--exclude-standard", "--directory")
                self._ignored.update(ignored or ())

    def _git(self, folder: str, *options: str) -> list[str] | None:
        """None outside a repository."""
        if not any((each / ".git").exists() for each in (Path(folder), *Path(folder).parents)):
            return None
        try:
            done = Git(folder, "ls-files", "-z", *options, timeout_s=LONGEST_S).finish()
        except NoAnswerError:
            self._give_up("Git did not run, or took too long")
        complaint = os.fsdecode(done.stderr).partition("\n")[0]
        if done.returncode and "not a git repository" in complaint:
            return None
        if done.returncode and not options:  # It cannot list what is ignored in an ignored folder.
            self._give_up(f"Git said {shown(complaint)}")
        names = filter(None, os.fsdecode(done.stdout).split("\0"))
        return [os.path.normpath(os.path.join(folder, name)) for name in names]

    def _check_clock(self) -> None:
        if time.monotonic() > self._deadline:
            self._give_up(f"it took more than {figure(LONGEST_S)} s")

    def _give_up(self, why: str) -> NoReturn:
        self.changes[f"perhaps files that could not be searched ({why})"] = None
        raise _OverError


def _may_be_input(folder: str) -> bool:
    """An argument such as "/" or ".." is a place to stand or a separator."""
    places = (os.getcwd(), os.path.realpath(tempfile.gettempdir()), *_NOT_FILES)
    is_above = any(Path(place).is_relative_to(folder) for place in places)
    return not (is_above or folder.startswith(_NOT_FILES))


def _changed_at(path: str) -> float:
    """Of a file, or of the link to it if that is later. Sockets, pipes and the like never count."""
    with suppress(OSError):
        own = os.lstat(path)
        if stat.S_ISLNK(own.st_mode):
            return max(own.st_ctime, os.stat(path).st_ctime if os.path.isfile(path) else 0)
        if stat.S_ISREG(own.st_mode):
            return own.st_ctime
    return -math.inf
