"""The folder of all tasks: finding one by name, making one, and deleting one."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.files import make_folder, sync_folder, sync_tree
from callboard.kernel.oserrors import explained
from callboard.kernel.store import belongs_to_a_store
from callboard.kernel.text import shorten_bytes
from callboard.tasks.documents import meta
from callboard.tasks.folder import MARKER, Folder, Setting, discard, guarded
from callboard.tasks.values import Deletion, TaskInfo

_DRAFT, _DOOMED = ".new", ".deleted"
_MADE = ".workspace"
"""In a task's folder: the path of the workspace that was made for it."""
_SLUG_BYTES = 100


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def slug_of(name: str) -> str:
    """Letters, digits and their marks, in any script."""
    letters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in name.lower())
    slug = unicodedata.normalize("NFC", "-".join("".join(letters).split()))
    return shorten_bytes(slug, _SLUG_BYTES, "").strip("-") or "task"


def _paths(setting: Setting) -> list[Path]:
    with explained("list the tasks"):
        inside = sorted(setting.library.iterdir()) if setting.library.exists() else []
    return [
        path
        for path in inside
        if not path.name.startswith(".")
        and any(os.path.exists(path / f"{each}.md") for each in ("meta", "handoff", "goal"))
    ]


def _name_at(path: Path, setting: Setting) -> str:
    try:
        return Folder(path, setting).meta.name
    except CallboardError:
        return path.name


def _is_damaged(path: Path, setting: Setting) -> bool:
    try:
        return not Folder(path, setting).meta.name
    except CallboardError:
        return True


def _legible(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()


def describe(path: Path, setting: Setting) -> TaskInfo:
    try:
        if _legible(path.name) != path.name:
            raise CallboardError(f"The name of {path} is not UTF-8. Rename it.")
        return Folder(path, setting).look(Folder.info)
    except CallboardError as error:
        name = _legible(path.name)
        return TaskInfo(name, name, "damaged", _legible(path), problem=_legible(error))


def list_tasks(setting: Setting) -> Iterator[TaskInfo]:
    return (describe(path, setting) for path in _paths(setting))


def find(setting: Setting, name: str) -> Path:
    """By its folder or its name, in any case; or else by a part of either that only one has.

    `task:NAME` never matches a part, so the id of a deleted task cannot come to mean another.
    """
    whole, name = name, name.removeprefix("task:")
    wanted, likely = _folded(name), setting.library / slug_of(name)
    if os.path.exists(likely / "meta.md") and (
        name == likely.name or wanted == _folded(_name_at(likely, setting))
    ):
        return likely
    names = {path: _name_at(path, setting) for path in _paths(setting)}
    known = {path: (_folded(each), _folded(path.name)) for path, each in names.items()}
    found = (
        [path for path in known if path.name == name]
        or [path for path in known if known[path][0] in (wanted, _folded(whole))]
        or [path for path in known if known[path][1] == wanted]
        or [path for path in known if path == likely and _is_damaged(path, setting)]
    )
    if not found and whole == name:
        found = [path for path in known if any(wanted in each for each in known[path])]
    if len(found) == 1:
        return found[0]
    listed = _legible(", ".join(f"{names[p]!r} ({p.name})" for p in list(found or names)[:20]))
    if found:
        raise InvalidInputError(f"{name!r} matches {len(found)} tasks: {listed}. Name one.")
    raise NotFoundError(f"There is no task {name!r}. The library has: {listed or 'none'}.")


def create(
    setting: Setting, name: str, workspace: Path | None, once: str, fill: Callable[[Folder], None]
) -> Path:
    """It is made aside, by `fill`, and appears whole or not at all."""
    if workspace:
        _check_workspace(setting, workspace)
    with explained(f"create the task {name!r}"):
        make_folder(setting.library)
        with guarded(setting.library):
            if made_before := _made_before(setting, name, once):
                return made_before
            slugs = (slug_of(name) + f"-{n}" * (n > 1) for n in count(1))
            path = next(p for s in slugs if not os.path.lexists(p := setting.library / s))
            _drop_draft(draft := setting.library / _DRAFT)
            draft.mkdir()
            try:
                made = None if workspace else _new_workspace(setting, path, draft)
                fields = {"id": path.name, "name": name, "status": "planning", "version": 0}
                fields["createdAt"] = meta.stamp(setting.now)
                fields |= {"workspacePath": workspace or made, "libraryPath": setting.library}
                (draft / "meta.md").write_bytes(meta.update("", fields).encode())
                fill(Folder(draft, setting))
                draft.rename(path)
            except BaseException:
                _drop_draft(draft)
                raise
            sync_folder(setting.library)
    return path


def _made_before(setting: Setting, name: str, once: str) -> Path | None:
    """The task of that name, if this very request made it. Any other of that name is refused."""
    for path in _paths(setting):
        if _folded(_name_at(path, setting)) == _folded(name):
            if _is_damaged(path, setting) or not Folder(path, setting).version_made_by(once):
                raise InvalidInputError(f"There is already a task {name!r}. Advance that one.")
            return path
    return None


def _drop_draft(draft: Path) -> None:
    """What a failed or killed creation left. Its workspace stays if anyone has put a file there."""
    with suppress(OSError):
        workspace = Path(os.fsdecode((draft / _MADE).read_bytes()))
        marker = workspace / MARKER
        named = marker.read_bytes() if marker.exists() else b""
        ours = not named or os.path.dirname(named) == os.fsencode(draft.parent)
        if ours and workspace.is_absolute() and set(os.listdir(workspace)) <= {MARKER}:
            marker.unlink(missing_ok=True)
            workspace.rmdir()
    discard(draft)


def _check_workspace(setting: Setting, workspace: Path) -> None:
    if not workspace.is_dir():
        raise InvalidInputError(f"The workspace {workspace} is not a folder.")
    if not str(workspace).isprintable() or str(workspace) != str(workspace).strip():
        raise InvalidInputError(f"The workspace {str(workspace)!r} cannot be written on one line.")
    if belongs_to_a_store(workspace) or workspace.resolve().is_relative_to(setting.library):
        raise InvalidInputError(f"The workspace {workspace} is inside a store or the library.")


def _new_workspace(setting: Setting, task: Path, draft: Path) -> Path:
    make_folder(setting.workspaces)
    taken = (re.match(r"(?:lt-)?task-(\d+)-", each) for each in os.listdir(setting.workspaces))
    number = max((int(match[1]) for match in taken if match), default=0) + 1
    workspace = setting.workspaces / f"task-{number:03}-{task.name}"
    (draft / _MADE).write_bytes(os.fsencode(workspace))
    sync_tree(draft)
    workspace.mkdir()
    (workspace / MARKER).write_bytes(os.fsencode(task))
    sync_tree(workspace)
    sync_folder(setting.workspaces)
    return workspace


def _made_for(task: Path, workspace: Path) -> bool:
    """Each must name the other, whatever `meta.md` has come to say, and whatever was copied."""
    files = (task / _MADE, workspace / MARKER)
    if workspace.is_symlink() or not all(file.is_file() for file in files):
        return False
    made, maker = (Path(os.fsdecode(file.read_bytes())) for file in files)
    if (made, maker) == (workspace, task):
        return True
    # Or both have moved together, and no link leads back to the original's workspace.
    together = os.path.relpath(made, maker) == os.path.relpath(workspace, task)
    return together and not (os.path.exists(made) and workspace.samefile(made))


def workspaces(setting: Setting) -> dict[Path, Path]:
    """By the folder of each task that can be read."""
    listed = (each for each in list_tasks(setting) if each.workspace)
    return {Path(each.folder): Path(os.path.expanduser(each.workspace)) for each in listed}


def plan_deletion(path: Path, setting: Setting) -> Deletion:
    if not any((path / each).exists() for each in ("meta.md", "history")):
        raise CallboardError(f"{path} may not be a task: it has no meta.md. Remove it by hand.")
    others, removes, keeps = workspaces(setting), [path], list[Path]()
    if workspace := others.pop(path, None):
        needed = (*others.values(), setting.library, Path(setting.store))
        real = os.path.realpath(workspace)
        shared = any(
            each.is_absolute() and Path(os.path.realpath(each)).is_relative_to(real)
            for each in needed
        )
        (removes if _made_for(path, workspace) and not shared else keeps).append(workspace)
    if inside := [each for each in (*keeps, *others.values()) if each.is_relative_to(path)]:
        raise CallboardError(f"The workspace {inside[0]} is inside this task. Move it out first.")
    return Deletion(list(map(str, removes)), list(map(str, keeps)))


def delete(path: Path, setting: Setting, agreed: list[str]) -> Deletion:
    with explained(f"delete {path}"), guarded(setting.library), guarded(path):
        if (plan := plan_deletion(path, setting)).removes != agreed:
            raise CallboardError(f"Deleting would now remove {' and '.join(plan.removes)}.")
        discard(doomed := setting.library / _DOOMED)
        path.rename(doomed)
        sync_folder(setting.library)
        for each in (doomed, *map(Path, plan.removes[1:])):
            discard(each)
    return plan
