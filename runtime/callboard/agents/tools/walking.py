"""The files under a folder, less those that Git ignores. This blocks, so run it in a thread."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from callboard.kernel import git
from callboard.kernel.store import JOURNAL, belongs_to_a_store


class Walk:
    """Links are not followed. `check` is called at each entry, and may raise to end the walk."""

    def __init__(self, check: Callable[[], None], git_timeout_s: float) -> None:
        self._check, self._git_timeout_s = check, git_timeout_s
        self._folders: dict[Path, tuple[bool, bool]] = {}
        self.unreadable: list[Path] = []

    def files(self, top: Path) -> Iterator[Path]:
        """In order of their paths. A folder or file that is named is walked even if ignored."""
        if not top.is_dir():
            yield top
            return
        in_a_repository = any((each / ".git").exists() for each in top.parents)
        is_git = in_a_repository and ".git" not in top.parts and not self._is_ignored(top)
        pending = self._entries(top, by_git=is_git)
        while pending:
            self._check()
            if not self._may_open(path := pending.pop()):
                continue
            if os.path.isdir(path):
                pending += self._entries(path, by_git=False)
            elif os.path.isfile(path):
                yield path

    def _entries(self, folder: Path, *, by_git: bool) -> list[Path]:
        """Last first. Git lists all the files below, and a repository among them as a folder."""
        try:
            if by_git or (folder / ".git").exists():
                listing = self._git(folder, "ls-files", "-zco", "--exclude-standard")
                names = set(listing.output(errors="surrogateescape").split("\0")) - {"", "./"}
            else:
                names = set(os.listdir(folder))
        except OSError:
            self.unreadable.append(folder)
            return []
        return [folder / name for name in sorted(names, reverse=True)]

    def _is_ignored(self, folder: Path) -> bool:
        return bool(self._git(folder, "check-ignore", ".").output(ok=(0, 1)))

    def _git(self, folder: Path, *arguments: str) -> git.Git:
        env = git.environment() | git.OFFLINE
        return git.Git(folder, *arguments, env=env, timeout_s=self._git_timeout_s)

    def _may_open(self, path: Path) -> bool:
        """Git's index may name a file in a folder that has since become a link."""
        if (folder := path.parent) not in self._folders:
            is_real = os.path.realpath(folder) == str(folder)
            self._folders[folder] = is_real, is_real and _is_of_a_store(folder / JOURNAL)
        is_real, near_a_store = self._folders[folder]
        return is_real and not (os.path.islink(path) or (near_a_store and _is_of_a_store(path)))


def _is_of_a_store(path: Path) -> bool:
    try:
        return belongs_to_a_store(path)
    except OSError:  # What cannot be checked is left alone.
        return True
