"""Taking turns at a repository, and finishing or undoing what a dead writer left there.

Our Git processes inherit the guard, so whoever has it knows that an earlier writer's have ended.
A lock of Git's is known as ours by a hard link to it in `aside`. Every step here can be repeated.
"""

import errno
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson
from attrs import asdict, evolve, frozen

from callboard.kernel import locks
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.files import sync_folder, write_private
from callboard.writeback import building, judging
from callboard.writeback.git import Repository
from callboard.writeback.values import sha256_of

_GIT_LOCK_S, _ABANDONED_S = 10, 2


@frozen
class Intent:
    branch: str
    old: str
    new: str
    present: dict[str, str | None]
    """The hash of each file that is to be written, or None for a new one."""

    def save(self, aside: Path) -> None:
        write_private(aside / "intent", orjson.dumps(asdict(self)))
        sync_folder(aside.parent)


def aside_of(repository: Repository) -> Path:
    return repository.private / "callboard" / "aside"


@contextmanager
def guarded(repository: Repository) -> Iterator[Repository]:
    """Our turn, with any earlier one recovered."""
    with locks.locked(aside_of(repository).parent / "guard", guards=repository.root) as guard:
        recover(held := evolve(repository, holding=(guard,)))
        yield held


def _same(lock: Path, link: Path) -> bool:
    with suppress(FileNotFoundError):
        return lock.samefile(link)
    return False


def holds_index(repository: Repository) -> bool:
    return _same(repository.private / "index.lock", aside_of(repository) / "token")


def lock_index(repository: Repository) -> None:
    """It is `recover`, which ends every use, that lets go."""
    lock, token = repository.private / "index.lock", aside_of(repository) / "token"

    def take() -> bool:
        with suppress(FileExistsError):
            os.link(token, lock)
        return holds_index(repository)

    token.touch()
    if not locks.poll(take, _GIT_LOCK_S):
        raise CallboardError(f"Another Git process holds {lock}. If none is running, remove it.")


def _branch_locks(repository: Repository, intent: Intent) -> dict[Path, Path]:
    """Those that `update-ref` takes, each with the place for our link to it."""
    locks = (
        repository.private / "HEAD.lock",
        repository.shared / f"{intent.branch}.lock",
        *(each / "reftable/tables.list.lock" for each in (repository.private, repository.shared)),
    )
    return {lock: aside_of(repository) / f"lock-{n}" for n, lock in enumerate(locks)}


def note_branch_locks(repository: Repository, intent: Intent) -> None:
    for lock, link in _branch_locks(repository, intent).items():
        with suppress(FileNotFoundError, NotADirectoryError):
            os.link(lock, link)
    (aside_of(repository) / "noted").touch()


def _free_branch(repository: Repository, intent: Intent) -> None:
    """If our `update-ref` was killed before we could note its locks, they are told by their marks.

    One names our commit. The others are empty, newer than the intent, and never let go.
    """
    aside, doubtful = aside_of(repository), []
    for lock, link in _branch_locks(repository, intent).items():
        with suppress(FileNotFoundError, NotADirectoryError):
            if _same(lock, link) or (text := lock.read_text().strip()) == intent.new:
                lock.unlink()
            elif not text and not (aside / "noted").exists():
                os.link(lock, link.with_suffix(f".{time.time_ns()}"))  # Its inode cannot be reused.
                if (found := lock.stat()).st_mtime_ns >= (aside / "intent").stat().st_mtime_ns:
                    doubtful.append((lock, found))

    def remaining() -> Iterator[Path]:
        for lock, found in doubtful:
            with suppress(FileNotFoundError):
                if os.path.samestat(now := lock.stat(), found) and not now.st_size:
                    yield lock

    if not locks.poll(lambda: not any(remaining()), _ABANDONED_S):
        for lock in remaining():
            lock.unlink()
    (aside / "noted").touch()


def recover(repository: Repository) -> None:
    """If the work tree cannot be written, the intent stays for the next use, but no lock does."""
    if not (aside := aside_of(repository)).exists():
        return
    try:
        if (aside / "intent").exists():
            intent = Intent(**orjson.loads((aside / "intent").read_bytes()))
            _free_branch(repository, intent)
            lock_index(repository)
            try:
                _reconcile(repository, intent)
            except OSError as error:
                raise CallboardError(
                    f"The files of commit {intent.new} cannot be put in the work tree: {error}"
                ) from None
            (aside / "intent").unlink()
    finally:
        if holds_index(repository):
            (repository.private / "index.lock").unlink()
    shutil.rmtree(aside)


def _reconcile(repository: Repository, intent: Intent) -> None:
    """Touches only what is still as we left it: a person may have gone on working since."""

    def differing(*command: str) -> set[str]:
        listing = repository.git(*command, "--name-only", "-z", intent.new, "--", *intent.present)
        return set(listing.split("\0"))

    for path in intent.present:
        with suppress(FileNotFoundError, NotADirectoryError):
            _beside(repository.root / path, intent).unlink()
    finding = repository.start("rev-parse", "-q", "--verify", f"{intent.new}^{{tree}}")
    if not finding.output(ok=(0, 1)):
        return  # It never landed, and Git has since pruned it.
    if (scratch := aside_of(repository) / "recovery").exists():
        shutil.rmtree(scratch)
    scratch.mkdir()
    head, _ = repository.head()
    undone, strayed = differing("diff-tree", "-r", head), differing("diff-index", "--cached")
    ours = [path for path in intent.present if path not in strayed]
    if back := [path for path in ours if path in undone]:
        building.next_index(repository, index := scratch / "next-index", head, back).output()
        index.replace(repository.private / "index")
    if forward := [path for path in ours if path not in undone]:
        repository.git("read-tree", intent.new, GIT_INDEX_FILE=(index := scratch / "index"))
        building.check_out(repository, index, forward).output()
        building.sync(scratch / "files" / path for path in forward)
        move_in(repository, scratch / "files", intent, forward)


def _beside(target: Path, intent: Intent) -> Path:
    return target.with_name(f".callboard-{intent.new}")


def move_in(repository: Repository, files: Path, intent: Intent, paths: Iterable[str]) -> list[str]:
    """Returns those that a person has changed meanwhile, which are left as they are."""
    kept, moved, made = [], [], {""}
    for path in paths:
        new, target = files / path, repository.root / path
        try:
            data = judging.content_at(repository.root, path)
        except InvalidInputError:
            kept.append(path)
            continue
        if (None if data is None else sha256_of(data)) == intent.present[path]:
            if data is not None:
                shutil.copymode(target, new)
            elif (folder := path.rpartition("/")[0]) not in made:
                target.parent.mkdir(parents=True, exist_ok=True)
                made.add(folder)
            _replace(new, target, intent)
            moved.append(path)
        elif data != new.read_bytes():
            kept.append(path)
    for folder in (".", *judging.folders_of(moved)):
        sync_folder(repository.root / folder)
    return kept


def _replace(new: Path, target: Path, intent: Intent) -> None:
    try:
        new.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # A linked work tree can be on another file system, and a copy can be cut short.
        shutil.copy(new, copy := _beside(target, intent))
        building.sync([copy])
        copy.replace(target)
