"""Whether the Callboard that this process runs is still on the disk.

Without it, an owner can neither start a keeper nor import the features that it has not yet used.
"""

import os
import sys

import callboard


def _identity() -> tuple[int, int] | None:
    try:
        os.stat(sys.executable)
        package = os.stat(callboard.__file__)
    except OSError:
        return None
    return package.st_ino, package.st_mtime_ns


_AT_START = _identity()


def is_gone() -> bool:
    """Deleted, moved, or replaced by another installation."""
    return _identity() != _AT_START
