"""Reading matter for a task: copied read-only into `refs/`, or only registered if it is large."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.files import make_folder, sync_folder, sync_tree
from callboard.kernel.store import belongs_to_a_store
from callboard.tasks.documents import layout, markdown
from callboard.tasks.folder import Folder, discard
from callboard.tasks.values import Reference

MOST_FILES, MOST_BYTES = 200, 100 << 20
_ZONE, _FROM, _REGISTERED = layout.REFERENCES_ZONE, layout.FROM, "(too large to copy)"
_ROW = re.compile(rf"[-*+] (refs/[^/]+?|{re.escape(_REGISTERED)}){_FROM}(/.*)")


def _rows(notes: str) -> list[str]:
    start, end = markdown.zone(notes, _ZONE) or (0, 0)
    return [row.rstrip("\r\n") for row in markdown.lines(notes[start:end].strip("\r\n"))]


def listed(notes: str) -> list[Reference]:
    matches = filter(None, map(_ROW.fullmatch, _rows(notes)))
    return [Reference(m[2], None if m[1] == _REGISTERED else m[1]) for m in matches]


def copy_in(folder: Folder, sources: Sequence[str]) -> list[Reference]:
    """Copy or refresh each. If one fails, no new copy stays."""
    sources = list(map(os.path.normpath, sources))
    for source in sources:
        if not os.path.isfile(source) and not os.path.isdir(source):
            raise InvalidInputError(f"The reference {source!r} is not a file or a folder.")
        if not source.isprintable() or "<!--" in source:
            raise InvalidInputError(f"The reference {source!r} cannot be listed. Rename it.")
        if belongs_to_a_store(Path(source).resolve()):
            raise InvalidInputError(f"The reference {source!r} is part of Callboard's store.")
    copies = {each.source: each.path for each in listed(folder["notes"])}
    with ExitStack() as undo:
        for source in sources:
            copy = copies.get(source)
            if copy is None or copy in ("refs/.", "refs/.."):
                copy = _free_name(folder, Path(source), set(copies.values()))
                undo.callback(discard, folder.path / copy)
            small = _copy(Path(source), folder.path / copy, folder.setting.library)
            copies[source] = copy if small else None
        undo.pop_all()
    return [Reference(source, copies[source]) for source in sources]


def with_listed(notes: str, added: Sequence[Reference]) -> str:
    copies = {each.source: each.path for each in (*listed(notes), *added)}
    others = [row for row in _rows(notes) if not _ROW.fullmatch(row)]  # Another tool's.
    ours = [f"- {copy or _REGISTERED}{_FROM}{source}" for source, copy in copies.items()]
    return markdown.set_zone(notes, _ZONE, "\n".join([*others, *ours]), layout.REFERENCES)


def _free_name(folder: Folder, source: Path, taken: set[str | None]) -> str:
    stem = source.stem.replace(_FROM, " ") or "root"
    names = (f"refs/{stem}{f'-{n}' * (n > 1)}{source.suffix}" for n in count(1))
    return next(n for n in names if n not in taken and not os.path.lexists(folder.path / n))


def _files(source: Path, library: Path) -> Iterator[Path]:
    """Links inside a folder are left out: they could lead anywhere."""

    def refuse(error: OSError) -> None:
        raise error

    if source.is_file():
        yield source
        return
    for parent, folders, files in os.walk(source, onerror=refuse):
        inside = (Path(parent, each) for each in folders if each != ".git")
        folders[:] = [e.name for e in inside if e != library and not belongs_to_a_store(e)]
        paths = (Path(parent, each) for each in files)
        yield from (
            p for p in paths if p.is_file() and not (p.is_symlink() or belongs_to_a_store(p))
        )


def _copy(source: Path, target: Path, library: Path) -> bool:
    """False if it is too large, and then no copy is left to go stale."""
    files, size = [], 0
    for file in _files(source, library):
        files.append(file)
        if len(files) > MOST_FILES or (size := size + file.stat().st_size) > MOST_BYTES:
            discard(target)
            return False
    make_folder(target.parent)
    discard(draft := target.parent.with_name(".copying"))
    if source.is_dir():
        draft.mkdir()
    for file in files:
        (copy := draft / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        copy.chmod(file.stat().st_mode & 0o555 | 0o400)
    sync_tree(draft)
    discard(target)
    draft.rename(target)
    sync_folder(target.parent)
    return True
