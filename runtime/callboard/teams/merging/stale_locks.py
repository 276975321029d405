"""Git can leave a lock file when it is killed, and its worktree then refuses every change.

A member runs Git in its worktree too, so a lock is removed only if all of this holds:

1. One of our commands there was killed, or we died while it ran. A mark says so, and when it began.
2. The lock is no older than that command.
3. Nobody lets go of it within a few seconds.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from callboard.kernel.git import Git
from callboard.kernel.locks import poll

_PATIENCE_S = 2.0


def is_marked(mark: Path) -> bool:
    """The mark is a file that is otherwise empty."""
    return bool(mark.stat().st_size)


@contextmanager
def marked(mark: Path | None, start: Callable[[], Git]) -> Iterator[Git]:
    """Start a command, and leave the mark unless it ends by itself. An earlier mark stands."""
    if mark is None or is_marked(mark):
        yield start()
        return
    mark.write_text("Git is running.\n")
    running = start()
    try:
        yield running
    finally:
        if running.process.returncode is not None and running.process.returncode >= 0:
            mark.write_text("")


def remove(mark: Path, patterns: list[Path]) -> None:
    """The matching locks that the marked command has left. None of ours may be running."""
    since = mark.stat().st_mtime_ns

    def locks() -> set[tuple[Path, int]]:
        found = set[tuple[Path, int]]()
        for path in (path for each in patterns for path in each.parent.glob(each.name)):
            with suppress(FileNotFoundError):
                found.add((path, path.stat().st_mtime_ns))
        return found

    suspects = {(path, at) for path, at in locks() if at >= since}
    poll(lambda: suspects.isdisjoint(locks()), _PATIENCE_S)
    for path, _ in suspects & locks():
        path.unlink(missing_ok=True)
    mark.write_text("")
