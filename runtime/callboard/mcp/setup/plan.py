"""From edits to the changes that add or remove them.

Removing takes out what is ours, then the containers and the file if that leaves them empty. That
gives the original bytes back unless, say, the file was `{}` to begin with. Only then does adding
leave a note, in the person's state folder, of the span in which the two differ.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from callboard.mcp.setup.document import ConfigDocument
from callboard.mcp.setup.files import BOM, FileChange, blamed, parse, read


class PlannedEdit(Protocol):
    @property
    def path(self) -> Path: ...

    def add(self, document: ConfigDocument) -> None: ...

    def remove(self, document: ConfigDocument) -> None: ...


def notes_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "callboard")


def adding(edit: PlannedEdit, *, private: bool) -> Iterator[FileChange]:
    before = read(edit.path)
    after = _edited(edit.path, before, edit.add)
    if after == before:
        return
    yield FileChange(edit.path, before, after, private)
    if _edited(edit.path, before, edit.remove) != before:
        return  # An update: any note is of the first time.
    note, wanted = _note(edit.path), None
    undone = _edited(edit.path, after, edit.remove)
    if before is not None and undone != before:
        undone = undone or ""
        head = _alike(before, undone)
        tail = _alike(before[head:][::-1], undone[head:][::-1])
        span = [head, len(undone) - tail, before[head : len(before) - tail]]
        wanted = json.dumps([_digest(undone), *span])
    if (noted := _noted(note)) != wanted:
        yield FileChange(note, noted, wanted, private=True)


def removing(edit: PlannedEdit) -> Iterator[FileChange]:
    before = read(edit.path)
    after = _edited(edit.path, before, edit.remove)
    if after == before:
        return
    if (noted := _noted(note := _note(edit.path))) is not None:
        with suppress(ValueError, TypeError):
            digest, start, end, original = json.loads(noted)
            if digest == _digest(text := after or ""):
                after = text[:start] + original + text[end:]
        yield FileChange(note, noted, None)
    yield FileChange(edit.path, before, after)


def _edited(path: Path, text: str | None, action: Callable[[ConfigDocument], None]) -> str | None:
    document = parse(path, text)
    was = document.text
    with blamed(path):
        action(document)
    if document.text == was:
        return text
    if document.is_hollow() and not path.is_symlink():
        return None
    return (BOM if text and text.startswith(BOM) else "") + document.text


def _alike(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 (they are not paths)


def _note(path: Path) -> Path:
    return notes_folder() / f"{_digest(os.path.realpath(path))}.json"


def _noted(note: Path) -> str | None:
    return read(note) if os.path.exists(note) else None


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()
