"""Running the real `git`: on the folder that was named, with no hooks, and within a time limit."""

import os
import re
import signal
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from callboard.kernel import forks
from callboard.kernel.errors import CallboardError
from callboard.kernel.text import figure, shorten

_TIMEOUT_S = 120
_GRACE_S = 2
# Whoever asked for Git's answer did not ask to run the programs that a repository names.
_NO_PROGRAMS = ("core.hooksPath=/dev/null", "core.fsmonitor=")
# Inside a hook, these would give us the hook's repository, index and date.
_ELSEWHERE = re.compile(
    r"GIT_(DIR|(IMPLICIT_)?WORK_TREE|(INDEX|GRAFT|SHALLOW)_FILE|COMMON_DIR|CONFIG|NAMESPACE|PREFIX"
    r"|\w*OBJECT_DIRECTOR\w+|QUARANTINE_PATH|\w+_PATHSPECS|(AUTHOR|COMMITTER)_DATE)"
)
OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
"""A partial clone would otherwise fetch what it lacks, through a program that its config names."""


class NoAnswerError(CallboardError):
    """Git could not be run, or passed its time limit."""


def environment() -> dict[str, str]:
    kept = {name: text for name, text in os.environ.items() if not _ELSEWHERE.fullmatch(name)}
    return kept | {"LC_ALL": "C"}


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Git closes its output only by ending, and a wait with a time limit would poll."""
        return super().wait()


class Git:
    """One command, started at once, so that several can run side by side.

    Each has its own POSIX session, so Ctrl-C leaves no lock. `holding` are descriptors that it
    keeps open until it ends, even if we die first.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *arguments: str | Path,
        settings: Iterable[str] = (),
        env: Mapping[str, str | Path] | None = None,
        holding: tuple[int, ...] = (),
        timeout_s: float = _TIMEOUT_S,
    ) -> None:
        self._name = arguments[2 if arguments[0] == "-c" else 0]
        self._timeout_s = timeout_s
        options = (word for each in (*_NO_PROGRAMS, *settings) for word in ("-c", each))
        try:
            self.process = _Process(
                ["git", "-C", folder, "--no-optional-locks", *options, *arguments],
                env=env or environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=holding,
            )
        except OSError as error:
            raise NoAnswerError(f"This needs Git, which could not be run: {error}") from error
        # If we die, a fork with these would keep Git waiting, and Git would keep what it holds.
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            assert pipe
            forks.private_until_closed(pipe)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Waits for one whose output turned out not to be needed."""
        if self.process.returncode is None:
            self.finish()

    def finish(self, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Wait for it to end, with whatever exit code."""
        with self.process as process:
            try:
                out, said = process.communicate(given, timeout=self._timeout_s)
            except subprocess.TimeoutExpired:
                self.stop()
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=_GRACE_S)
                self.stop(signal.SIGKILL)
                raise NoAnswerError(
                    f"git {self._name} took over {figure(self._timeout_s)} s"
                ) from None
        return subprocess.CompletedProcess(process.args, process.returncode, out, said)

    def output(
        self, given: str = "", *, ok: tuple[int, ...] = (0,), errors: str = "replace"
    ) -> str:
        """What it printed, less the last line end. Raises unless its exit code is `ok`."""
        done = self.finish(given.encode())
        if done.returncode not in ok:
            said = done.stderr.decode(errors="replace").strip()
            raise CallboardError(f"git {self._name}: {shorten(said, 2000)}")
        return done.stdout.decode(errors=errors).removesuffix("\n")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """With the filters that it has started. On SIGTERM, Git removes its lock files."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS says so of a zombie.
                os.killpg(self.process.pid, how)
