"""Records the moment at which a run's process died, which nothing inside it can do.

The next run needs that moment to tell the dead run's own output from a later edit. So a shell
waits on a pipe from the run, and makes a file if the pipe closes without a word.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from callboard.kernel import forks

SUFFIX = ".died"
# In the background of a shell that exits at once, so that it is no child of the host's.
_SCRIPT = 'exec 3<&0; (read word <&3 || : > "$0") &'


def mark_of(store: Path, run: str) -> Path:
    return store / f"{run}{SUFFIX}"


def died_at(store: Path | None, run: str) -> float | None:
    """None if the witness died too, as when the machine or the container stopped."""
    with suppress(OSError):
        return mark_of(store, run).stat().st_mtime if store else None
    return None


@contextmanager
def witnessed(store: Path, run: str) -> Iterator[None]:
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", buffering=0) as pipe, forks.private(writing):
        subprocess.run(
            ["/bin/sh", "-c", _SCRIPT, mark_of(store, run)],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            umask=0o077,
            start_new_session=True,
            check=False,
        )
        try:
            yield
        finally:
            pipe.write(b"\n")
