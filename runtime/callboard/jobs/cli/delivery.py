"""Writes what a job wrote to our own stdout or stderr: every byte, or an error."""

import os
import select
from typing import TextIO

from callboard.jobs.output.values import OutputPage


def write_all(target: TextIO, data: bytes) -> None:
    """Unbuffered, Python may write only a part. And a pipe may be non-blocking."""
    target.flush()
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(target.fileno(), rest) :]
        except BlockingIOError:
            select.select([], [target], [])


def explain_gaps(job: str, dropped_bytes: int, last: OutputPage) -> str:
    lacks = f"The output of {job} lacks {dropped_bytes:,} bytes"
    if last.cursor <= last.max_output:
        return f"{lacks}, which the store's disk did not take or no longer has. Is it full?"
    return (
        f"{lacks}: it wrote {last.cursor:,}, and its cap is {last.max_output:,}. Raise "
        "--max-output, or have the command itself write to a file."
    )
