"""Which paths Git ignores, as Git itself says.

Only `ls-files --cached` and `check-ignore` are used. Neither walks the tree, so an ignored folder
costs nothing and a huge one can be refused early, and neither runs a filter or a hook.

A tracked file is kept even if a rule matches it, and a nested repository follows its own rules. A
folder that the surrounding repository ignores is treated as having no repository. `GIT_DIR` and the
like have no effect, and no program that a repository's config names is run.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from callboard.kernel.errors import CallboardError
from callboard.kernel.git import OFFLINE, Git, NoAnswerError, environment
from callboard.tasks.history.manifests import parents, shown

_TIMEOUT_S = 60


class Rules:
    """The rules under `folder`, which lies in the work tree `top`. Paths are relative to `folder`.

    With no `top` there is no repository, and only .gitignore files from `folder` down count.
    """

    def __init__(self, folder: bytes, top: bytes | None = None) -> None:
        self.folder = folder
        self.apply = top is not None  # Otherwise Git is not needed until a .gitignore turns up.
        self._top = top
        self._tracked: set[bytes] = set()

    @classmethod
    def of_repository(cls, folder: bytes, top: bytes) -> "Rules | None":
        """None if the `.git` in `top` is not a repository."""
        rules = cls(folder, top)
        try:
            rules._tracked = set(rules._ask("ls-files", "--cached", "-z"))
        except CallboardError:
            if _git(top, "rev-parse", "--resolve-git-dir", ".git").returncode:
                return None
            raise
        for inner in {path.rpartition(b"/")[0] for path in rules._tracked}:
            rules._tracked.update(parents(inner + b"/"))
        return rules

    @classmethod
    def around(cls, folder: bytes) -> "Rules | None":
        """Those of the nearest repository at or above `folder`."""
        for top in (folder, *parents(folder), b"/"):
            if os.path.lexists(top + b"/.git") and (rules := cls.of_repository(folder, top)):
                return rules
        return None

    def ignore_everything(self) -> bool:
        """Whether the folder itself is ignored by the repository above it."""
        if self._top is None or self._top == self.folder:
            return False
        name = os.path.relpath(self.folder, self._top)
        return bool(Rules(self._top, self._top).ignored([name]))

    def ignored(self, paths: list[bytes]) -> set[bytes]:
        asked = [path for path in paths if path not in self._tracked] if self.apply else []
        if not asked:
            return set()
        # "./" keeps a name that starts with a colon from being read as pathspec magic.
        question = b"./" + b"\0./".join(asked) + b"\0"
        answer = self._ask("check-ignore", "--no-index", "--stdin", "-z", stdin=question)
        return {path.removeprefix(b"./") for path in answer}

    def _ask(self, *command: str, stdin: bytes = b"") -> list[bytes]:
        with self._repository() as repository:
            top = os.fsdecode(self._top or self.folder)
            done = _git(self.folder, *command, stdin=stdin, GIT_DIR=repository, GIT_WORK_TREE=top)
        if done.returncode not in (0, 1):
            raise _unanswered(self.folder, shown(done.stderr.strip()))
        return done.stdout.split(b"\0")[:-1]

    @contextmanager
    def _repository(self) -> Iterator[str]:
        if self._top is not None:
            yield os.fsdecode(os.path.join(self._top, b".git"))
            return
        with tempfile.TemporaryDirectory(prefix="callboard-") as empty:
            os.mkdir(f"{empty}/objects")
            os.mkdir(f"{empty}/refs")
            with open(f"{empty}/HEAD", "w") as head:
                head.write("ref: refs/heads/main\n")
            yield empty


def _git(
    folder: bytes, *arguments: str, stdin: bytes = b"", **where: str
) -> subprocess.CompletedProcess[bytes]:
    env = environment() | OFFLINE | {"GIT_FLUSH": "0"} | where
    try:
        return Git(os.fsdecode(folder), *arguments, env=env, timeout_s=_TIMEOUT_S).finish(stdin)
    except NoAnswerError as error:
        raise _unanswered(folder, f"`git` must be installed and answer ({error})") from error


def _unanswered(folder: bytes, why: str) -> CallboardError:
    return CallboardError(f"Cannot ask Git which files it ignores in {shown(folder)}: {why}.")
