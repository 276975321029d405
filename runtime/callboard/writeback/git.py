"""A repository, as write-back asks Git about it and moves its branch."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Self

from attrs import field, frozen

from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.git import Git, environment

_LEAST = (2, 36)
"""The first with `core.fsync` and `reset --no-refresh`. An older one would ignore the former."""
LEAST_VERSION = ".".join(map(str, _LEAST))
COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SETTINGS = (
    "core.splitIndex=false",
    "core.fsync=committed",
    "core.fsyncMethod=fsync",
    "core.filesRefLockTimeout=5000",
    "core.safecrlf=false",
    "i18n.commitEncoding=UTF-8",
    "user.useConfigOnly=true",
)
_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "BISECT_LOG": "bisect",
    "sequencer": "cherry-pick or revert",
}
_IN_PROGRESS_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
"""Only Git can say whether these exist: in a reftable repository they are not files."""


def is_recent(version: str) -> bool:
    """Going by what `git version` printed."""
    return tuple(map(int, re.findall(r"\d+", version)[:2])) >= _LEAST


@cache
def _check_version(_search_path: str | None) -> None:
    if not is_recent(said := Git("/", "version").output()):
        raise CallboardError(f"Write-back needs Git {LEAST_VERSION} or later, and found {said}.")


@frozen
class Repository:
    root: Path
    private: Path
    """The Git folder of this work tree."""
    shared: Path
    """The one that has the branches."""
    holding: tuple[int, ...] = ()
    """Descriptors of locks, which each Git process keeps until it ends, even if we die first."""
    env: dict[str, str] = field(factory=environment, repr=False, eq=False)

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> Self:
        _check_version(os.environ.get("PATH"))
        root = Path(folder).resolve()
        asked = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir")
        try:
            top, private, shared = Git(root, "rev-parse", *asked).output().split("\n")
        except (CallboardError, ValueError) as error:
            raise InvalidInputError(f"{root} is not a Git work tree. {error}") from None
        if not root.samefile(top):
            raise InvalidInputError(f"{root} is not the root of its Git work tree; {top} is.")
        return cls(root, Path(private), root / shared)

    def start(self, *arguments: str | Path, **env: str | Path) -> Git:
        return Git(
            self.root, *arguments, settings=_SETTINGS, env={**self.env, **env}, holding=self.holding
        )

    def git(self, *arguments: str | Path, **env: str | Path) -> str:
        return self.start(*arguments, **env).output()

    def ask_head(self) -> Git:
        return self.start("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")

    def head(self, asked: Git | None = None) -> tuple[str, str]:
        """Its commit, and the full name of its branch, which is `HEAD` if it is detached."""
        try:
            commit, branch = (asked or self.ask_head()).output().split("\n")
        except CallboardError:
            raise InvalidInputError(f"{self.root} has no commit yet. Make a first one.") from None
        return commit, branch

    def ask_at_rest(self) -> Git:
        return self.start("cat-file", "--batch-check=%(rest)")

    def check_at_rest(self, asked: Git) -> None:
        refs = "".join(f"{ref} {doing}\n" for ref, doing in _IN_PROGRESS_REFS.items())
        answers = asked.output(refs).split("\n")
        found = [each for each in answers if each in _IN_PROGRESS_REFS.values()]
        found += (doing for name, doing in _IN_PROGRESS.items() if (self.private / name).exists())
        if found:
            raise InvalidInputError(
                f"A {found[0]} is in progress in {self.root}. Finish or abort it first."
            )

    @contextmanager
    def moving(self, why: str, **env: str) -> Iterator["BranchMove"]:
        with self.start("update-ref", "-m", why, "--stdin", **env) as running:
            yield BranchMove(running)


@frozen
class BranchMove:
    """Of a branch, in two steps. If we die between them, Git sees its input close, and lets go."""

    running: Git

    def lock(self, branch: str, old: str, new: str) -> bool:
        """Only if it is still at `old`."""
        orders, answers = self.running.process.stdin, self.running.process.stdout
        assert orders and answers
        orders.write(f"start\nupdate {branch} {new} {old}\nprepare\n".encode())
        orders.flush()
        return answers.readline() + answers.readline() == b"start: ok\nprepare: ok\n"

    def commit(self) -> None:
        self.running.output("commit\n")


def identity(folder: Path) -> tuple[str, ...]:
    """As the caller's own configuration and environment have it; never one that Git guesses."""
    roles = ("AUTHOR", "COMMITTER")
    asked = [Git(folder, "var", f"GIT_{role}_IDENT", settings=_SETTINGS) for role in roles]
    found = [re.match(r"(.*) <(.*)>", each.output(ok=(0, 128))) for each in asked]
    return tuple(part for match in found if match for part in match.groups()) if all(found) else ()
