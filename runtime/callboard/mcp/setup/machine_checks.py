"""Checks of the store and of what it runs on. None starts a daemon or a keeper."""

import fcntl
import os
import shlex
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from callboard import __version__, keeper
from callboard.client.feed.reach import knock_at
from callboard.kernel.errors import CallboardError
from callboard.kernel.git import Git
from callboard.kernel.schema import FORMAT
from callboard.kernel.store import JOURNAL, Store, owner_of
from callboard.mcp.setup.finding import Finding
from callboard.writeback.git import LEAST_VERSION, is_recent

_ELSEWHERE = "Name a folder on a local disk that you can write to, with --store or CALLBOARD_STORE."
_RESTORE = "Restore it from a backup, or move the folder aside to start an empty store."
_NEWER_SQLITE = "Use a Python that was built with a newer SQLite."
_LEAST_FREE_BYTES = 16 << 20


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.exists(each))


def check_store(path: Path) -> Iterator[Finding]:
    folder, journal = _nearest(path), path / JOURNAL
    if not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
        yield Finding("store", "fault", f"{folder} is no folder that you can write to.", _ELSEWHERE)
        return
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        yield Finding("store", "fault", "Its disk is full.", "Free space, as by `callboard prune`.")
    if not (journal.exists() and journal.stat().st_size):
        if any(path.glob("job-*/.gitignore")):
            yield Finding("store", "fault", f"{path} has jobs' files and no journal.", _RESTORE)
        else:
            yield Finding("store", "ok", f"There is none at {path} yet. The first use makes it.")
        return
    if journal.stat().st_mode & path.stat().st_mode & 0o077:
        mend = f"Run `chmod go= {shlex.quote(str(path))}`."
        yield Finding("store", "fault", f"Other users have access to {journal}.", mend)
    if not os.access(journal, os.R_OK | os.W_OK):
        mend = f"Run `chmod u+rw {shlex.quote(str(journal))}`, or work as its owner."
        yield Finding("store", "fault", f"You cannot write to {journal}.", mend)
        return
    try:
        with Store.look(path) as held:
            held.journal.verify()
    except CallboardError as error:
        yield Finding("store", "fault", str(error), _RESTORE)
    else:
        yield Finding("store", "ok", f"{path} has a sound journal.")


def check_daemon(path: Path) -> Iterator[Finding]:
    owner = owner_of(path) if path.is_dir() else None
    if owner is None:
        yield Finding("daemon", "ok", "None is running. One starts when it is needed.")
        return
    if not owner.serves:
        mend = "MCP clients cannot connect until it ends."
        yield Finding("daemon", "note", f"{owner} holds the store with serve=False.", mend)
        return
    try:
        reached = knock_at(path)
    except ConnectionError:
        mend = f"Resume it with `kill -CONT {owner.pid}`, or end it: its commands will go on."
        yield Finding("daemon", "fault", f"{owner} holds the store, and does not answer.", mend)
        return
    reached.socket.close()
    mend = "Run `callboard shutdown`, or end that program. Its commands will go on."
    if not reached.installed:
        detail = f"{owner} runs from an installation that has been deleted or replaced."
        yield Finding("daemon", "fault", detail, mend)
    elif reached.format < FORMAT:
        detail = f"{owner} is an earlier Callboard, which writes store format {reached.format}."
        yield Finding("daemon", "fault", detail, mend)
    elif reached.version == __version__:
        yield Finding("daemon", "ok", f"{owner} answers on port {reached.endpoint.port}.")
    else:
        detail = f"{owner} is version {reached.version}, and this is {__version__}."
        yield Finding("daemon", "note", detail, "Run `callboard shutdown`.")


def check_keeper(path: Path) -> Iterator[Finding]:
    """By its lock alone: a keeper takes any connection for a new owner, and drops the real one."""
    folder = path / "keeper"
    if not _is_locked(folder / "lock"):
        yield Finding("keeper", "ok", "None is running. One starts with the next command.")
    elif (folder / keeper.SOCKET).is_socket():
        yield Finding("keeper", "ok", "It is running, and its socket is in place.")
    else:
        mend = f"Let its commands end, or end the process that holds {folder / 'lock'}."
        yield Finding("keeper", "fault", "It is running, but its socket has been deleted.", mend)


def _is_locked(lock: Path) -> bool:
    if not lock.exists():
        return False
    with open(lock, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def check_sqlite(path: Path) -> Iterator[Finding]:
    name, folder = f"SQLite {sqlite3.sqlite_version}", _nearest(path)
    try:
        # WAL depends on the file system, so the trial has to be where the store is.
        with (
            tempfile.TemporaryDirectory(dir=folder, prefix=".callboard-doctor-") as trial,
            closing(sqlite3.connect(Path(trial, "trial.db"))) as db,
        ):
            [mode] = db.execute("PRAGMA journal_mode = WAL").fetchone()
            db.execute("CREATE TABLE trial (x)")
            options = {option for [option] in db.execute("PRAGMA compile_options")}
            try:
                db.execute("SELECT * FROM json_each('[]'), pragma_user_version")
            except sqlite3.OperationalError:
                yield Finding("sqlite", "fault", f"{name} lacks JSON functions.", _NEWER_SQLITE)
    except (OSError, sqlite3.Error) as error:
        mode = str(error)
    if mode != "wal":
        yield Finding("sqlite", "fault", f"{name} cannot use WAL in {folder}: {mode}.", _ELSEWHERE)
        return
    fts5 = "has FTS5" if "ENABLE_FTS5" in options else "lacks FTS5, which nothing needs"
    yield Finding("sqlite", "ok", f"{name} {fts5}. WAL works in {folder}.")


def check_git(_: Path) -> Iterator[Finding]:
    mend = f"Install Git {LEAST_VERSION} or later for write-back and worktrees. Jobs need none."
    try:
        said = Git("/", "version", timeout_s=20).output()
    except CallboardError:
        yield Finding("git", "note", "No working `git` is on PATH.", mend)
        return
    if not is_recent(said):
        yield Finding("git", "note", f"{said} is too old.", mend)
    else:
        yield Finding("git", "ok", f"{said}.")
