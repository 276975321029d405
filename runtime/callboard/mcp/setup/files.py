"""Reading config files, and replacing several of them or none.

A symbolic link, the mode and the owner are kept. A hard link is broken, as the file is replaced.
"""

import difflib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.files import PRIVATE, beside, drafted, sync_folder
from callboard.mcp.setup.document import ConfigDocument, MalformedError
from callboard.mcp.setup.jsonc import Jsonc
from callboard.mcp.setup.toml import Toml

BOM = "\ufeff"
MAX_BYTES = 32 << 20


@contextmanager
def blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise InvalidInputError(f"Cannot use {path}: {error}. It was left untouched.") from None


def read(path: Path) -> str | None:
    """None if there is no such file. Line ends and a BOM stay as they are."""
    with blamed(path):
        try:
            if not stat.S_ISREG((found := path.stat()).st_mode):
                raise MalformedError("it is not a file")
            if found.st_size > MAX_BYTES:
                raise MalformedError(f"it is past the limit of {MAX_BYTES >> 20} MiB")
            return path.read_bytes().decode()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise MalformedError(error.strerror) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise MalformedError(f"line {line} is not UTF-8") from None


def parse(path: Path, text: str | None) -> ConfigDocument:
    with blamed(path):
        return (Toml if path.suffix == ".toml" else Jsonc)((text or "").removeprefix(BOM))


def load(path: Path) -> ConfigDocument:
    return parse(path, read(path))


class FileChange(NamedTuple):
    """None stands for no file."""

    path: Path
    before: str | None
    after: str | None
    private: bool = False
    """Whether only its owner may read it, if it is new."""

    def diff(self) -> str:
        """With no lines of context, as the neighbours of our entry often hold keys."""
        sides = (self.before, self.after)
        old, new = (re.findall(r"([^\r\n]*)\r?\n", (text or "") + "\n") for text in sides)
        old, new = (lines if lines[-1] else lines[:-1] for lines in (old, new))
        was, now = (os.devnull if text is None else os.path.realpath(self.path) for text in sides)
        return "\n".join(difflib.unified_diff(old, new, was, now, n=0, lineterm=""))


def apply(changes: Sequence[FileChange]) -> None:
    """Every draft, and every way back, is on the disk before the first file is replaced."""
    with ExitStack() as undo, ExitStack() as drafts:
        try:
            staged = []
            for change in changes:
                target = Path(os.path.realpath(change.path))
                _make_folder(target.parent, undo)
                if change.before is not None and not os.access(target, os.W_OK):
                    raise PermissionError(0, "It is read-only")
                new, old = (
                    None if text is None else _draft(target, text, change.private, drafts)
                    for text in (change.after, change.before)
                )
                staged.append((change, target, new, old))
            with ExitStack() as back:
                for change, target, new, old in staged:
                    if read(target) != change.before:
                        raise OSError(0, "Another program has just changed it, so try again")
                    _put(new, target)
                    back.callback(_put, old, target)
                    sync_folder(target.parent)
                back.pop_all()
        except OSError as error:
            raise CallboardError(
                f"Cannot write {change.path}: {error.strerror}. Nothing was changed."
            ) from None
        undo.pop_all()


def drop_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _make_folder(folder: Path, undo: ExitStack) -> None:
    if not folder.exists():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(drop_if_empty, folder)


def _draft(target: Path, text: str, private: bool, drafts: ExitStack) -> Path:
    mode = PRIVATE if private else None
    return drafts.enter_context(drafted(beside(target), text.encode(), mode=mode, like=target))


def _put(draft: Path | None, target: Path) -> None:
    if draft:
        os.replace(draft, target)
    else:
        target.unlink()
