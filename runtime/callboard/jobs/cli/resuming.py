"""What `callboard run` asks and says about an earlier run's work."""

import os
import sys

from callboard.jobs.handles.resuming import Resume, StaleRunError
from callboard.jobs.start import Started
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.kernel.text import ago, count

_ANSWERS: dict[bytes, Resume] = {b"k": "keep", b"keep": "keep", b"r": "redo", b"redo": "redo"}
_STOPS = (b"", b"s", b"stop")
_FLAGS = "Add --resume to keep what had finished, or --fresh to end that run and do it all again."


def from_flags(*, resume: bool, fresh: bool, keyed: bool) -> Resume | None:
    if resume and fresh:
        raise InvalidInputError("Give --resume or --fresh, not both.")
    if fresh and keyed:
        raise InvalidInputError(
            "The jobs of a --key are reused until they are pruned, so --fresh cannot apply. "
            "To do them again, use another key."
        )
    return "keep" if resume else "redo" if fresh else None


def ask(stale: StaleRunError) -> Resume:
    """Raises if there is no terminal, or if the person at it chooses neither."""
    if not (os.isatty(0) and os.isatty(2)):
        raise StaleError(f"{stale.finding} {_FLAGS}") from None
    print(f"callboard: {stale.finding}", file=sys.stderr)
    while True:
        question = "Keep what had finished, redo it all, or stop? [k/r/S] "
        print(question, end="", file=sys.stderr, flush=True)
        if (typed := sys.stdin.buffer.readline().strip().lower()) in _ANSWERS:
            return _ANSWERS[typed]
        if typed in _STOPS:
            raise StaleError(f"Nothing was started. {_FLAGS}") from None


def mention_reuse(key: str, started: Started) -> None:
    if started.reused:
        print(
            f"callboard: Key {key!r} reused {count(started.reused, 'job')}, started "
            f"{ago(started.reused_age_s)}. For a new run, use another key.",
            file=sys.stderr,
        )
