"""A copy of a live store, built beside its target and then renamed to it.

Each thing is copied after what speaks of it: the journal, then the keeper's logs, then output. So
the copy has every file that it names, unless a pruning came between, and then we start again.
"""

import os
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

import trio

from callboard.client.copies.standstill import bring_to_rest
from callboard.kernel.errors import InvalidInputError, StoreError
from callboard.kernel.events import Pruning
from callboard.kernel.files import make_folder, sync_folder
from callboard.kernel.journal import BUSY_TIMEOUT_S, Journal
from callboard.kernel.oserrors import describe
from callboard.kernel.store import JOURNAL, Store, locate, require
from callboard.tasks.folder import LOCK, guarded

_TRIES = 3
_NOT_OF_A_TASK = (LOCK, ".guard", ".draft")


def backup(store: str | os.PathLike[str], target: str | os.PathLike[str]) -> int:
    """Copy a store to a new or empty folder, and return the last `seq` that the copy has of it.

    On return the copy is whole and on disk; after an error there is none. Nothing in it is under
    way, so opening it starts nothing. This blocks: from Trio or asyncio, call it in a thread.

    It has the journal, output, environments, briefs and the store's own tasks. It leaves out locks,
    sockets, the feed's token and a worker's name. Unsettled write-back plans are refused in it,
    unused approvals withdrawn, and tasks unlocked. If the store is pruned meanwhile it starts
    again, up to three times. If it is killed, it leaves a folder `.partial-backup-*` beside the
    target, which you should delete unopened.

    Args:
        store: The store's folder. It may be in use.
        target: The copy's folder.

    Raises:
        InvalidInputError: The target is inside the store, or is not empty.
    """
    source, path = require(store), locate(target)
    if path.is_relative_to(source):
        raise InvalidInputError(f"{path} is inside the store. Choose a folder outside {source}.")
    try:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InvalidInputError(f"{path} is not an empty folder. Name a new one.")
        make_folder(path.parent)
        for _ in range(_TRIES):
            with tempfile.TemporaryDirectory(prefix=".partial-backup-", dir=path.parent) as aside:
                if (seq := _fill(source, draft := Path(aside, "store"))) is not None:
                    draft.rename(path)
                    sync_folder(path.parent)
                    return seq
    except OSError as error:
        raise StoreError(f"Cannot back {source} up to {path}: {describe(error)}") from error
    except sqlite3.Error as error:
        raise StoreError(f"Cannot back {source} up to {path}: {error}.") from error
    raise StoreError(f"{source} was pruned during each of {_TRIES} tries to copy it. Try again.")


def _fill(source: Path, draft: Path) -> int | None:
    """None if the store was pruned meanwhile."""
    prunings = _prunings(source)
    draft.mkdir(0o700)
    (draft / ".gitignore").write_text("*\n")
    seq = _copy_journal(source / JOURNAL, draft / JOURNAL)
    for name in ("keeper", "job-output", "job-env", "briefs"):
        _copy((source / name).resolve(), draft / name)
    _copy_tasks(source / "tasks", draft / "tasks")
    if _prunings(source) != prunings:
        return None
    trio.run(bring_to_rest, draft)
    # Its logs have told which commands had ended. They also name the original's processes.
    with suppress(FileNotFoundError):
        shutil.rmtree(draft / "keeper")
    _seal(draft)
    return seq


def _prunings(source: Path) -> int:
    with Store.look(source) as held:
        return held.journal.last_number(Pruning.kind)


def _copy_journal(source: Path, target: Path) -> int:
    uri = f"{source.as_uri()}?mode=ro"
    with (
        closing(sqlite3.connect(uri, timeout=BUSY_TIMEOUT_S, uri=True)) as live,
        closing(sqlite3.connect(target)) as copy,
    ):
        live.backup(copy)  # In one step, which is one snapshot and holds up no writer.
    with closing(Journal(target, read_only=True)) as journal:
        try:
            journal.verify()
        except StoreError as error:
            raise StoreError(str(error).replace(str(target), str(source))) from error
        return journal.last_seq()


def _copy_tasks(library: Path, target: Path) -> None:
    if not library.exists():
        return
    target.mkdir()
    (target / ".gitignore").write_text("*\n")
    for task in sorted(library.glob("[!.]*")):
        with guarded(library):  # Or guarding a task that was just deleted would make its folder.
            if task.is_dir():
                with guarded(task):
                    _copy(task.resolve(), target / task.name, _NOT_OF_A_TASK)
            else:
                _copy(task, target / task.name)


def _copy(source: Path, target: Path, but: Collection[str] = ()) -> None:
    """Sockets are left out, and so is what goes while we copy, such as an old tail of output."""
    try:
        mode = source.lstat().st_mode
        if stat.S_ISDIR(mode):
            names = {name for name in os.listdir(source) if name not in but}
            target.mkdir()
            # A segment's switches are written before its bytes, so they are read after.
            for name in sorted(names | {f"{name}.err" for name in names if name.endswith(".log")}):
                _copy(source / name, target / name)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy(source, target, follow_symlinks=False)
    except FileNotFoundError:
        if not target.parent.exists():
            raise


def _seal(folder: Path) -> None:
    """Make it all private, and put it on the disk."""
    for path in folder.iterdir():
        if path.is_symlink():
            continue
        if path.is_dir():
            _seal(path)
            continue
        with path.open("rb") as file:
            os.fchmod(file.fileno(), path.stat().st_mode & 0o700)
            os.fsync(file.fileno())
    folder.chmod(0o700)
    sync_folder(folder)
