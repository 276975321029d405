"""A page of a job's output, as its reader gets it."""

from attrs import frozen

from callboard.jobs.events import DEFAULT_MAX_OUTPUT
from callboard.jobs.output.files import Chunk

PAGE_BYTES = 1 << 20
MAX_PAGE_BYTES = DEFAULT_MAX_OUTPUT + (1 << 20)


@frozen
class OutputPage:
    text: str
    """The cleaned view. Empty if `raw` was asked for."""
    chunks: list[Chunk]
    """The raw bytes, if asked for, and in any case the gaps."""
    attempt: int
    cursor: int
    """Where the next read of this attempt goes on. It is yours: reading moves nobody else's."""
    more: bool
    """The page was full."""
    done: bool
    """This attempt has ended, and nothing of it is left to read."""
    last: bool
    """The job has settled, and this is its last attempt."""
    max_output: int
    """The job's cap. A gap in an output that is no longer than this is the disk's doing."""

    @property
    def data(self) -> bytes:
        return b"".join(chunk.data for chunk in self.chunks)

    @property
    def dropped_bytes(self) -> int:
        return sum(chunk.dropped for chunk in self.chunks)
