"""Git in one of a team's worktrees, which one process changes at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from attrs import Factory, evolve, field, frozen

from callboard.kernel import git
from callboard.kernel.errors import CallboardError
from callboard.kernel.locks import locked, poll
from callboard.teams.events import WORKTREES
from callboard.teams.merging import stale_locks

GIT_TIMEOUT_S = 600
"""Checking out a large repository takes minutes."""
TURN_TIMEOUT_S = 3600
"""A whole team's checkouts may be ahead in the line."""
_UNATTENDED = ("commit.gpgSign=false", "merge.verifySignatures=false", "gc.auto=0")
_NO_BYTECODE = ":(exclude,glob)**/__pycache__/*.pyc"


class GitSeries:
    """Git commands that one thread runs in a row, and that another may call off."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: git.Git | None = None
        self._is_off = False

    def check(self) -> None:
        if self._is_off:
            raise CallboardError("It was cancelled.")

    def start(self, command: Callable[[], git.Git]) -> git.Git:
        with self._lock:
            self.check()
            self._latest = command()
            return self._latest

    def call_off(self) -> None:
        """Stop the command that is running, and start no other."""
        with self._lock:
            self._is_off = True
            if self._latest:
                self._latest.stop()


@frozen
class Checkout:
    """`author` makes its commits. Git keeps the locks `holding` until it ends, if we die first."""

    path: Path = field(converter=Path)
    author: str
    holding: tuple[int, ...] = ()
    series: GitSeries = Factory(GitSeries)
    mark: Path | None = None
    """Where a command that is killed leaves word of that, for `stale_locks`."""

    def at(self, path: str | Path) -> "Checkout":
        return evolve(self, path=path)

    def git(self, *arguments: str | Path, ok: tuple[int, ...] = (0,)) -> str:
        identity = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", self.author), ("EMAIL", "team@callboard.invalid"))
        }
        command = partial(
            git.Git,
            self.path,
            *arguments,
            settings=_UNATTENDED,
            env=git.environment() | identity,
            holding=self.holding,
            timeout_s=GIT_TIMEOUT_S,
        )
        with stale_locks.marked(self.mark, partial(self.series.start, command)) as running:
            return running.output(ok=ok, errors="surrogateescape")

    def git_in_turn(self, *arguments: str | Path) -> str:
        """For a command that reads or changes the repository's list of worktrees.

        Git has no lock for that list, and fails on an entry that is half written.
        """
        common, held = self.path / self.git("rev-parse", "--git-common-dir"), list[int]()

        def take() -> bool:
            self.series.check()
            with suppress(CallboardError):  # `locked` has less patience.
                held.append(turn.enter_context(locked(common / "callboard-worktrees", common)))
            return bool(held)

        with ExitStack() as turn:
            if not poll(take, TURN_TIMEOUT_S):
                raise CallboardError(f"Others have kept the worktrees of {common} for an hour.")
            return evolve(self, holding=(*self.holding, *held)).git(*arguments)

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
def holding(repository: str, path: str, author: str, branch: str) -> Iterator[Checkout]:
    """The worktree at `path`, which need not exist yet. Its holder moves `branch`."""
    folder = Path(path)
    with locked(file := folder.with_name(f".{folder.name}.lock"), folder) as lock:
        hide_worktrees(repository)
        own = Checkout(folder, author, (lock,), mark=file)
        if stale_locks.is_marked(file):
            stale_locks.remove(file, _lock_patterns(own, repository, branch))
        yield own


def _lock_patterns(own: Checkout, repository: str, branch: str) -> list[Path]:
    """Those of the branch, of work set aside from it, and of the worktree. Others may be in use."""
    common = Path(repository, own.at(repository).git("rev-parse", "--git-common-dir"))
    patterns = [common / f"refs/heads/{branch}{end}" for end in (".lock", ".*.lock")]
    with suppress(CallboardError):  # There may be no worktree, or only half of one.
        git_dir = own.git("rev-parse", "--resolve-git-dir", own.path / ".git")
        patterns.append(Path(git_dir, "*.lock"))
    return patterns


def hide_worktrees(repository: str) -> None:
    """The repository's own file, or a link, is not ours to replace."""
    with suppress(FileExistsError), Path(repository, WORKTREES, ".gitignore").open("x") as ignore:
        ignore.write("*\n")
