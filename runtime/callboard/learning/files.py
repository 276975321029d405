"""Reading a learner's files: plain ones only, and never through a symbolic link."""

import json
import os
import re
import stat
from pathlib import Path

from callboard.kernel.text import shorten
from callboard.writeback.values import MOST_FILE_BYTES

_MOST_BYTES = 2 * MOST_FILE_BYTES
"""Whatever write-back can write, even once Git has given it CRLF."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class UnreadableError(Exception):
    """Its text follows the file's name, as in `is missing`."""


def read(root: Path, path: str) -> bytes:
    """`root` has been resolved."""
    if _CONTROL.search(path) or path.startswith("/") or {"..", ".git"} & {*path.split("/")}:
        raise UnreadableError("is not a plain path in the repository")
    if os.path.realpath(place := root / path) != str(place):
        raise UnreadableError("is reached by a symbolic link")
    return read_plain(str(place))


def read_plain(place: str) -> bytes:
    """For a file whose folders are known to be no links."""
    try:
        if not stat.S_ISREG((found := os.lstat(place)).st_mode):
            raise UnreadableError("is not a plain file")
        if found.st_size > _MOST_BYTES:
            raise UnreadableError(f"is over {_MOST_BYTES >> 20} MB")
        with open(os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        raise UnreadableError("is missing") from None
    except OSError as error:
        raise UnreadableError(f"cannot be read: {error.strerror}") from None


def decoded(data: bytes) -> str:
    """From UTF-8, UTF-16 or UTF-32. What is none of them becomes U+FFFD."""
    text = data.decode(json.detect_encoding(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def text_at(root: Path, path: str) -> str | None:
    try:
        return decoded(read(root, path))
    except UnreadableError:
        return None


def names_in(root: Path, folder: str, unread: list[str]) -> list[str]:
    """In order, without hidden ones. What stands in the way is added to `unread`."""
    if os.path.islink(place := root / folder):
        unread.append(f"{folder} is a symbolic link")
        return []
    try:
        names = sorted(name for name in os.listdir(place) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        unread.append(f"{folder} cannot be read: {error.strerror}")
        return []
    unread += (f"{folder}/{line(n)} has an unprintable name" for n in names if _CONTROL.search(n))
    return [name for name in names if not _CONTROL.search(name)]


def subjects(root: Path, unread: list[str]) -> list[str]:
    """The path of each one's folder."""
    found = []
    for name in names_in(root, "subjects", unread):
        if os.path.islink(root / (folder := f"subjects/{name}")):
            unread.append(f"{folder} is a symbolic link")
        elif os.access(root / folder, os.X_OK):
            found.append(folder)
        elif os.path.isdir(root / folder):
            unread.append(f"{folder} cannot be entered")
    return found


def line(text: str, most: int = 240) -> str:
    """As one short line that cannot drive a terminal."""
    return _CONTROL.sub(" ", shorten(text.strip(), most))
