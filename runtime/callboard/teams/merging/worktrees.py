"""Git in one of a team's worktrees, which one process changes at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from callboard.kernel import git
from callboard.kernel.errors import CallboardError
from callboard.kernel.locks import locked
from callboard.teams.events import WORKTREES

GIT_TIMEOUT_S = 600
"""Checking out a large repository takes minutes."""
_UNATTENDED = ("commit.gpgSign=false", "merge.verifySignatures=false", "gc.auto=0")
_NO_BYTECODE = ":(exclude,glob)**/__pycache__/*.pyc"


class Checkout:
    """`author` makes its commits. Git keeps the lock `holding` until it ends, if we die first."""

    def __init__(self, path: str | Path, author: str, holding: tuple[int, ...] = ()) -> None:
        self.path, self._author, self._holding = Path(path), author, holding

    def at(self, path: str | Path) -> "Checkout":
        return Checkout(path, self._author, self._holding)

    def git(self, *arguments: str | Path, ok: tuple[int, ...] = (0,)) -> str:
        identity = {
            f"GIT_{role}_{field}": value
            for role in ("AUTHOR", "COMMITTER")
            for field, value in (("NAME", self._author), ("EMAIL", "team@callboard.invalid"))
        }
        command = git.Git(
            self.path,
            *arguments,
            settings=_UNATTENDED,
            env=git.environment() | identity,
            holding=self._holding,
            timeout_s=GIT_TIMEOUT_S,
        )
        return command.output(ok=ok, errors="surrogateescape")

    def git_in_turn(self, *arguments: str | Path) -> str:
        """For a command that reads or changes the repository's list of worktrees."""
        with turn_at_worktrees(self.path) as lock:
            return Checkout(self.path, self._author, (*self._holding, lock)).git(*arguments)

    def commit_of(self, name: str) -> str | None:
        return self.git("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", ok=(0, 1)) or None

    @property
    def is_merging(self) -> bool:
        return self.commit_of("MERGE_HEAD") is not None

    def commit_all(self, message: str) -> None:
        """This also concludes a merge."""
        self.git("add", "--all", "--", ".", _NO_BYTECODE)
        if self.is_merging or self._changed("--cached"):
            self.git("commit", "--quiet", "--message", message)

    def merge(self, commit: str, *options: str) -> list[str]:
        """Returns the files that conflict, which are left with Git's markers."""
        try:
            self.git("merge", "--no-edit", "--commit", "--no-squash", *options, commit)
        except CallboardError:
            if conflicts := self._changed("--diff-filter=U"):
                return conflicts
            raise
        return []

    def unresolved(self) -> list[str]:
        """The files of a merge in progress with conflict markers that neither side had."""
        if not self.is_merging:
            return []
        ours, theirs = (self._changed("-G^(<{7}|>{7}) ", side) for side in ("HEAD", "MERGE_HEAD"))
        return [name for name in ours if name in theirs]

    def _changed(self, *options: str) -> list[str]:
        return self.git("diff", "--name-only", "-z", *options, "--").split("\0")[:-1]


@contextmanager
def holding(repository: str, path: str, author: str) -> Iterator[Checkout]:
    """The worktree at `path`, which need not exist yet."""
    folder = Path(path)
    with locked(folder.with_name(f".{folder.name}.lock"), folder) as lock:
        hide_worktrees(repository)
        yield Checkout(folder, author, (lock,))


@contextmanager
def turn_at_worktrees(within: str | Path) -> Iterator[int]:
    """Git has no lock for its list of worktrees, and fails on an entry that is half written.

    A turn lasts for one command, which has its own time limit.
    """
    asked = git.Git(within, "rev-parse", "--git-common-dir")
    common = Path(within, asked.output(errors="surrogateescape"))
    with locked(common / "callboard-worktrees", common, patient=True) as lock:
        yield lock


def hide_worktrees(repository: str) -> None:
    """The repository's own file, or a link, is not ours to replace."""
    with suppress(FileExistsError), Path(repository, WORKTREES, ".gitignore").open("x") as ignore:
        ignore.write("*\n")
