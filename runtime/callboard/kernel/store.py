"""The store: a folder with the journal and job output, owned by one runtime at a time."""

import fcntl
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

import orjson

from callboard.kernel import forks, mounts, oserrors
from callboard.kernel.disk import JournalFile, OwnedJournal, UnsharedJournal
from callboard.kernel.errors import StoreError, StoreTakenError
from callboard.kernel.files import PRIVATE, beside, drafted, make_folder, sync_folder
from callboard.kernel.journal import BUSY_TIMEOUT_S, Journal

JOURNAL = "journal.db"
_LOCK = "owner.lock"
_OUR_NAMES = re.compile(
    r"journal\.db.*|owner\.lock|daemon\.log|\.?endpoint\.(json|last|html).*|job-(env|output)"
    r"|keeper|briefs|tasks|acp",
    re.I,
)
_OUR_FILES = f"/{JOURNAL}*\n/{_LOCK}\n/daemon.log\n/endpoint.json\n/endpoint.last\n/endpoint.html\n"


def default_path() -> str:
    return os.environ.get("CALLBOARD_STORE") or ".callboard"


def program_name() -> str:
    """What to call this process. Its arguments are left out, as they may hold secrets."""
    folder, name = os.path.split(sys.argv[0])
    name = os.path.basename(folder) if name == "__main__.py" else name
    return name.encode(errors="replace").decode()[:100] or "python"


class Store:
    """`path` is None in memory. `tenure` tells this owner from earlier ones."""

    def __init__(
        self,
        path: Path | None,
        tenure: str | None,
        journal: Journal | None = None,
        *,
        read_only: bool = False,
    ) -> None:
        self.path = path
        self.tenure = tenure
        self.read_only = read_only
        self.scratch: Path | None = None
        self.journal = journal or Journal(path and path / JOURNAL, read_only=read_only)
        self._folders: dict[str, Path] = {}

    @classmethod
    @contextmanager
    def own(
        cls,
        location: str | os.PathLike[str] | None,
        *,
        serves: bool = False,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> Iterator[Self]:
        """Create the store if need be, and hold it. Raises StoreTakenError if another does.

        This blocks while a reader has the store. `while_waiting` may raise, to give that up.
        """
        tenure = os.urandom(8).hex()
        if location is None:
            with cls(None, tenure)._closing() as store:
                yield store
            return
        path = locate(location)
        with ExitStack() as stack:
            with explained(path):
                prepare(path)
                tenant = Tenant(program_name(), os.getpid(), tenure, serves)
                stack.enter_context(_locked(path, tenant, while_waiting))
                _create_journal_file(path)
                journal = OwnedJournal(path / JOURNAL)
            yield stack.enter_context(cls(path, tenure, journal)._closing())

    @classmethod
    @contextmanager
    def look(cls, location: str | os.PathLike[str]) -> Iterator[Self]:
        """A snapshot for reading, whether or not the store has an owner."""
        path = require(location)
        with ExitStack() as stack:
            with explained(path):
                owner = owner_of(path)
                try:
                    journal = JournalFile(path / JOURNAL, read_only=True)
                except StoreError:
                    if not stack.enter_context(_unowned(path)):
                        raise
                    journal = UnsharedJournal(path / JOURNAL, read_only=True)
            store = cls(path, owner.tenure if owner else None, journal, read_only=True)
            yield stack.enter_context(store._closing())

    @contextmanager
    def _closing(self) -> Iterator[Self]:
        try:
            yield self
        finally:
            self.journal.close()
            if self.scratch:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def is_gone(self) -> bool:
        """Whether it was deleted, moved or replaced while this process has owned it."""
        return isinstance(self.journal, OwnedJournal) and self.journal.is_gone()

    def check_in_place(self) -> None:
        """Raise as the next commit would, if it is gone. No commit may be under way."""
        if isinstance(self.journal, OwnedJournal):
            self.journal.check_in_place()

    def folder(self, name: str) -> Path:
        """A private subfolder, made on first use. In memory it is in a temporary folder."""
        if name not in self._folders:
            root = self.path or self.scratch
            with explained(root or Path(tempfile.gettempdir())):
                if root is None:
                    root = self.scratch = Path(tempfile.mkdtemp(prefix="callboard-"))
                if not self.read_only and not (root / name).exists():
                    (root / name).mkdir(0o700)
                    (ignores := root / name / ".gitignore").write_text("*\n")
                    self._sync_before_commit(ignores, root / name, root)
            self._folders[name] = root / name
        return self._folders[name]

    def write(self, path: Path, data: bytes) -> None:
        """Replace a private file from within a step. The next commit first puts it on the disk."""
        if not (path.exists() and path.read_bytes() == data):
            with drafted(beside(path), data, mode=PRIVATE, sync=False) as draft:
                draft.replace(path)
        self._sync_before_commit(path, path.parent)

    def _sync_before_commit(self, *paths: Path) -> None:
        if isinstance(self.journal, OwnedJournal):
            self.journal.unsynced.extend(paths)


def locate(location: str | os.PathLike[str]) -> Path:
    return Path(location).expanduser().resolve()


def belongs_to_a_store(path: Path) -> bool:
    """Whether `path` is a store, or is among the files of one. Names match in any case."""
    for each in (path, *path.parents):
        if (each.parent / _LOCK).exists() and _OUR_NAMES.fullmatch(each.name):
            return True
        ignores = each / ".gitignore"
        if (each / _LOCK).exists() and ignores.is_file() and ignores.read_bytes() == b"*\n":
            return True
    return False


def require(location: str | os.PathLike[str]) -> Path:
    """For callers that have no use for a new, empty store."""
    path = locate(location)
    with explained(path):
        if (path / JOURNAL).exists():
            return path
    raise StoreError(
        f"There is no store at {path}. `callboard run` makes one; --store names another."
    )


def explained(path: Path) -> AbstractContextManager[None]:
    advice = "A store must be a folder that you can write to, on a disk with free space."
    return oserrors.explained(f"use the store {path}", StoreError, advice)


def prepare(path: Path) -> None:
    _check_is_local(path)
    make_folder(path.parent)
    path.mkdir(0o700, exist_ok=True)
    if (path / _LOCK).exists():
        return
    # A folder that already holds someone's files keeps its mode, and Git keeps seeing them.
    shared = any(entry.name not in (_LOCK, ".gitignore", "daemon.log") for entry in path.iterdir())
    if not shared:
        path.chmod(0o700)
    with suppress(FileExistsError), open(path / ".gitignore", "x") as file:
        file.write(_OUR_FILES if shared else "*\n")
        file.flush()
        os.fsync(file.fileno())  # Were it left empty, Git would offer to commit the store.


def _check_is_local(path: Path) -> None:
    if kind := mounts.network_type(path):
        advice = "Name a folder on a local disk"
        if (path / JOURNAL).exists():
            advice = (
                "Nothing in it was changed. Stop the programs that use it, move the whole folder "
                "to a local disk, and name it there"
            )
        raise StoreError(
            f"The store {path} is on a network file system ({kind}). SQLite's write-ahead log "
            "needs memory that all its users share, so another machine could damage the journal. "
            f"{advice}, with --store, CALLBOARD_STORE or open_runtime(PATH)."
        )


def _create_journal_file(path: Path) -> None:
    """SQLite would make it readable by all. It gives its other files this one's mode."""
    journal = path / JOURNAL
    if journal.exists() and journal.stat().st_size:
        return
    if any(path.glob("job-*/.gitignore")):
        raise StoreError(
            f"The store {path} is damaged: it has jobs' files, but {JOURNAL} is missing or empty. "
            "Restore it from a backup, or move the folder aside to start an empty store."
        )
    journal.touch(0o600)
    sync_folder(path.parent)


class Tenant(NamedTuple):
    """What an owner writes of itself in the lock file."""

    program: str = "another program"
    pid: int | None = None
    tenure: str | None = None
    serves: bool = True

    def __str__(self) -> str:
        return f"{self.program} (pid {self.pid})"


def owner_of(path: Path) -> Tenant | None:
    with suppress(FileNotFoundError), open(path / _LOCK, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            with suppress(orjson.JSONDecodeError):  # It has only just taken the lock.
                said = orjson.loads(file.read())
                return Tenant(*map(said.get, Tenant._fields))
            return Tenant()
        fcntl.flock(file, fcntl.LOCK_UN)  # Closing would not do, had another thread just forked.
    return None


@contextmanager
def _unowned(path: Path) -> Iterator[bool]:
    """Whether the store has no owner. If so, it gets none until the block ends."""
    if not (path / _LOCK).exists():  # A backup has none.
        yield True
        return
    with open(path / _LOCK, "rb") as file, forks.private(file.fileno()):
        yield _try_lock(file.fileno(), fcntl.LOCK_SH)


@contextmanager
def _locked(path: Path, tenant: Tenant, while_waiting: Callable[[], None]) -> Iterator[None]:
    """The kernel drops a `flock` when its holder dies, so there is never a stale one to break."""
    descriptor = os.open(path / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        with forks.private(descriptor):
            deadline = time.monotonic() + BUSY_TIMEOUT_S
            while not _try_lock(descriptor, fcntl.LOCK_EX):
                if owner := owner_of(path):
                    raise StoreTakenError(f"The store {path} is in use by {owner}.")
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"Another program has been reading the store {path} for "
                        f"{BUSY_TIMEOUT_S} s. Close that, then try again."
                    )
                while_waiting()
                time.sleep(0.001)  # Only a reader was in our way.
            os.pwrite(descriptor, orjson.dumps(tenant._asdict()).ljust(512), 0)
            yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, kind: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        return True
    return False
