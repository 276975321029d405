"""Running the real `git`, on exactly the repository that was named, and with no hooks."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from attrs import frozen

from callboard.kernel.errors import CallboardError, InvalidInputError

_PATIENCE_S = 120
_SETTINGS = (
    "core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false",
    "core.fsync=committed,index,reference", "core.fsyncMethod=fsync", "user.useConfigOnly=true",
)  # fmt: skip
# Inside a hook, these would point us at the hook's repository and index.
_ELSEWHERE = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|PREFIX|\w+_PATHSPECS)"
)
_IN_PROGRESS = {
    "MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert", "BISECT_LOG": "bisect",
}  # fmt: skip


class Running:
    """Several can run side by side. Each has its own POSIX session, so Ctrl-C leaves no lock."""

    def __init__(
        self, folder: Path, *arguments: str | Path, env: Mapping[str, str | Path] | None = None
    ) -> None:
        self.name = arguments[0]
        inherited = {
            name: text for name, text in os.environ.items() if not _ELSEWHERE.fullmatch(name)
        }
        settings = (word for each in _SETTINGS for word in ("-c", each))
        try:
            self.process = subprocess.Popen(
                ["git", "-C", folder, "--no-optional-locks", *settings, *arguments],
                env={**inherited, "LC_ALL": "C", **(env or {})},
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            raise CallboardError(f"Write-back needs Git, which could not be run: {error}") from None

    def output(self, given: str = "", *, ok: tuple[int, ...] = (0,)) -> str:
        with self.process:
            try:
                out, said = self.process.communicate(given.encode(), timeout=_PATIENCE_S)
            except subprocess.TimeoutExpired:
                self.process.terminate()
                raise CallboardError(f"git {self.name} took over {_PATIENCE_S} s.") from None
        if self.process.returncode not in ok:
            raise CallboardError(f"git {self.name}: {said.decode(errors='replace').strip()[:2000]}")
        return out.decode(errors="replace").removesuffix("\n")


@frozen
class Repository:
    root: Path
    private: Path
    """The Git folder of this work tree."""
    shared: Path
    """The one that has the branches."""

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> Self:
        root = Path(folder).resolve()
        asked = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir")
        try:
            top, private, shared = Running(root, "rev-parse", *asked).output().split("\n")
        except (CallboardError, ValueError) as error:
            raise InvalidInputError(f"{root} is not a Git work tree. {error}") from None
        if not root.samefile(top):
            raise InvalidInputError(f"{root} is not the root of its Git work tree; {top} is.")
        return cls(root, Path(private), root / shared)

    def start(self, *arguments: str | Path, **env: str | Path) -> Running:
        return Running(self.root, *arguments, env=env)

    def git(self, *arguments: str | Path, **env: str | Path) -> str:
        return self.start(*arguments, **env).output()

    def head(self) -> tuple[str, str]:
        """Its commit, and the full name of its branch, which is `HEAD` if it is detached."""
        try:
            commit, branch = self.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split(
                "\n"
            )
        except CallboardError:
            raise InvalidInputError(f"{self.root} has no commit yet. Make a first one.") from None
        return commit, branch

    def check_at_rest(self) -> None:
        for name, doing in _IN_PROGRESS.items():
            if (self.private / name).exists():
                raise InvalidInputError(
                    f"A {doing} is in progress in {self.root}. Finish or abort it first."
                )

    @contextmanager
    def moving(self, branch: str, old: str, new: str, why: str, **env: str) -> Iterator[bool]:
        """Lock the branch if it is still at `old`, and move it when the block ends well.

        If we die meanwhile, Git sees its input close, and lets go.
        """
        running = self.start("update-ref", "-m", why, "--stdin", **env)
        orders, answers = running.process.stdin, running.process.stdout
        assert orders and answers
        try:
            orders.write(f"start\nupdate {branch} {new} {old}\nprepare\n".encode())
            orders.flush()
            locked = answers.readline() + answers.readline() == b"start: ok\nprepare: ok\n"
            yield locked
        except BaseException:
            running.output(ok=tuple(range(-64, 256)))
            raise
        if locked or self.head() == (old, branch):
            running.output("commit\n" * locked)
        else:
            running.output(ok=(128,))


def identity(folder: Path) -> tuple[str, ...]:
    """As the caller's own configuration and environment have it; never one that Git guesses."""
    asked = [Running(folder, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER")]
    found = [re.match(r"(.*) <(.*)>", each.output(ok=(0, 128))) for each in asked]
    return tuple(part for match in found if match for part in match.groups()) if all(found) else ()
