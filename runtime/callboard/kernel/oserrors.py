"""The one place where an `OSError` becomes a refusal that says what to do."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from callboard.kernel.errors import CallboardError, StoreError

NO_ROOM = "The disk is full: free some space, as `callboard prune` does, then try again."
NO_DESCRIPTORS = (
    "No file descriptor is free: close some files or raise `ulimit -n`, then try again."
)
_ADVICE = {errno.ENOSPC: NO_ROOM, errno.EMFILE: NO_DESCRIPTORS, errno.ENFILE: NO_DESCRIPTORS}


def describe(error: OSError, advice: str = "") -> str:
    """Its cause, its file and what to do. `advice` is for a cause that has none of its own."""
    is_named = isinstance(error.filename, str | bytes | os.PathLike)
    where = f" ({os.fsdecode(error.filename)})" if is_named else ""
    return f"{error.strerror or error}{where}. {_ADVICE.get(error.errno or 0, advice)}".rstrip()


@contextmanager
def explained(
    doing: str, refusal: type[CallboardError] = CallboardError, advice: str = ""
) -> Iterator[None]:
    """Raise `refusal` for an `OSError` in the block. `doing` follows the word "Cannot"."""
    try:
        yield
    except OSError as error:
        raise refusal(f"Cannot {doing}: {describe(error, advice)}") from error


def lack_of_descriptors(error: BaseException | None) -> StoreError | None:
    """The refusal for `error`, if that is its cause. It is no bug, and it passes."""
    while error:
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            return StoreError(f"Process {os.getpid()} cannot use its store. {NO_DESCRIPTORS}")
        error = error.__cause__
    return None
