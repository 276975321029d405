"""Reads a workflow's log from the journal, a page at a time."""

from collections.abc import Iterator
from typing import Any

from callboard.kernel.core import Core
from callboard.workflows.state import decode, log_of

_READ_BYTES = 256 << 10


def entries_of(core: Core, job: str, after: int = 0) -> Iterator[tuple[int, Any, float]]:
    """The saved entries of its log, each with its seq and its time."""
    while rows := core.journal.read_page([log_of(job)], after, _READ_BYTES)[0]:
        for after, _, body in rows:
            yield after, *decode(body)
