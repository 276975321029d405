"""One commit, whole or not at all, with the owner's other work left exactly as it was.

1. Take Git's index lock, as a hard link to a file of ours, so that we can know it again.
2. Judge the plan, and build its commit aside, in `callboard/` within Git's folder.
3. Save what we intend. Lock the branch if it is still at the base.
4. Put the new entries in the index. Move the branch: that is the commit.
5. Move the files into the work tree. Let go.

The index changes while the branch is locked, so a person's own `git commit` cannot pair the new
branch with the old index, which would silently revert the plan. After a crash, `_recover` brings
the plan's paths in line with wherever the branch turned out to be.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson
from attrs import asdict, frozen

from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.store import sync_folder, write_private
from callboard.writeback import authority, judging
from callboard.writeback.git import Repository
from callboard.writeback.judging import Clear
from callboard.writeback.values import Mode, Proposal, Receipt, sha256_of

_GUARD_S, _GIT_LOCK_S = 120, 10
_ROLES = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")
NO_IDENTITY = "Git has no identity to commit under. Set user.name and user.email with `git config`."


@frozen
class _Intent:
    branch: str
    old: str
    new: str
    present: dict[str, str | None]
    """The hash of each file that is to be written, or None for a new one."""


def apply(proposal: Proposal, *, approved: bool) -> Receipt:
    repository = Repository.at(proposal.root)
    with _guarded(repository) as aside:
        _lock_index(repository, aside)
        mode = authority.read(repository.root, proposal.authority).mode
        if not isinstance(clear := judging.judge(repository, proposal, mode), Clear):
            return clear
        if mode == "preview" or (mode == "manual" and not approved):
            raise InvalidInputError(f"The mode has become {mode}, so nothing was written.")
        if not proposal.identity:
            raise InvalidInputError(NO_IDENTITY)
        identity = dict(zip(_ROLES, proposal.identity, strict=True))
        new = _build(repository, aside, proposal, clear, identity)
        present = {each.path: clear.present.get(each.path) for each in clear.writes}
        intent = _Intent(clear.branch, proposal.base, new, present)
        return _land(repository, aside, proposal, intent, mode, identity)


def finish_interrupted(repository: Repository) -> None:
    """For readers. It does nothing unless a writer is at work, or has died at it."""
    if (repository.private / "callboard" / "aside").exists():
        with _guarded(repository):
            pass


@contextmanager
def _guarded(repository: Repository) -> Iterator[Path]:
    import filelock  # Slow to import.

    (ours := repository.private / "callboard").mkdir(exist_ok=True)
    try:
        with filelock.FileLock(ours / "guard", timeout=_GUARD_S, poll_interval=0.005):
            _recover(repository, aside := ours / "aside")
            aside.mkdir()
            try:
                yield aside
            finally:
                _recover(repository, aside)
    except filelock.Timeout:
        raise CallboardError(f"Another plan has held {repository.root} for two minutes.") from None


def _build(
    repository: Repository, aside: Path, proposal: Proposal, clear: Clear, identity: dict[str, str]
) -> str:
    """By `git add`, so that the repository's own attributes and filters apply."""
    index, draft = aside / "commit-index", aside / "draft"
    reading = repository.start("read-tree", proposal.base, GIT_INDEX_FILE=index)
    signing = repository.start("config", "--type=bool", "commit.gpgSign")
    try:
        for write in clear.writes:
            (path := draft / write.path).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(write.content.encode())
            if write.path in clear.present:
                shutil.copymode(repository.root / write.path, path)
    finally:
        sign = ["-S"] * (signing.output(ok=(0, 1)) == "true")
        reading.output()
    elsewhere = {"GIT_DIR": repository.private, "GIT_WORK_TREE": draft, "GIT_INDEX_FILE": index}
    paths = (each.path for each in clear.writes)
    repository.git("-c", "core.safecrlf=false", "update-index", "--add", "--", *paths, **elsewhere)
    tree = repository.git("write-tree", GIT_INDEX_FILE=index)
    committing = repository.start("commit-tree", *sign, "-p", proposal.base, tree, **identity)
    return committing.output(f"{proposal.subject}\n\n{judging.TRAILER}: {proposal.digest}\n")


def _land(
    repository: Repository,
    aside: Path,
    proposal: Proposal,
    intent: _Intent,
    mode: Mode,
    identity: dict[str, str],
) -> Receipt:
    write_private(aside / "intent", orjson.dumps(asdict(intent)))
    sync_folder(aside.parent)
    index = _index_with(repository, aside, intent.new, list(intent.present))
    _check_out(repository, aside, index, list(intent.present))
    with repository.moving(
        intent.branch, intent.old, intent.new, proposal.subject, **identity
    ) as locked:
        if locked:
            index.replace(repository.private / "index")
    if not locked:
        return judging.conflict(repository, proposal, mode)
    kept = _move_in(repository, aside, intent, list(intent.present))
    (aside / "intent").unlink()
    reason = "Committed." + "".join(
        f" Your edit of {path}, made meanwhile, is kept." for path in kept
    )
    undo = f"git revert {intent.new}"
    return Receipt("committed", mode, reason, intent.old, intent.new, tuple(intent.present), undo)


def _index_with(repository: Repository, aside: Path, commit: str, paths: list[str]) -> Path:
    """A copy of the index, with `paths` as they are in `commit`."""
    index = aside / "next-index"
    index.with_suffix(".lock").unlink(missing_ok=True)
    shutil.copy2(repository.private / "index", index)  # Git compares files' times with this one's.
    repository.git("reset", "--quiet", "--no-refresh", commit, "--", *paths, GIT_INDEX_FILE=index)
    return index


def _check_out(repository: Repository, aside: Path, index: Path, paths: list[str]) -> None:
    prefix = f"--prefix={aside}/files/"
    repository.git("checkout-index", "--force", prefix, "--", *paths, GIT_INDEX_FILE=index)


def _move_in(repository: Repository, aside: Path, intent: _Intent, paths: list[str]) -> list[str]:
    """Returns those that a person has changed meanwhile, which are left as they are."""
    kept = []
    for path in paths:
        new, target = aside / "files" / path, repository.root / path
        try:
            data = judging.content_at(repository.root, path)
        except InvalidInputError:
            kept.append(path)
            continue
        if (None if data is None else sha256_of(data)) == intent.present[path]:
            target.parent.mkdir(parents=True, exist_ok=True)
            if data is not None:
                shutil.copymode(target, new)
            with new.open("rb") as file:
                os.fsync(file.fileno())
            shutil.move(new, target)
        elif data != new.read_bytes():
            kept.append(path)
    for folder in {parent for path in paths if path not in kept for parent in Path(path).parents}:
        sync_folder(repository.root / folder)
    return kept


# Git's own locks, and recovery


def _soon(done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def _is_ours(lock: Path, aside: Path) -> bool:
    with suppress(FileNotFoundError):
        return lock.samefile(aside / "token")
    return False


def _lock_index(repository: Repository, aside: Path) -> None:
    """It is `_recover`, which ends every use, that lets go."""
    lock = repository.private / "index.lock"

    def take() -> bool:
        with suppress(FileExistsError):
            os.link(aside / "token", lock)
        return _is_ours(lock, aside)

    (aside / "token").touch()
    if not _soon(take, _GIT_LOCK_S):
        raise CallboardError(f"Another Git process holds {lock}. If none is running, remove it.")


def _recover(repository: Repository, aside: Path) -> None:
    if not aside.exists():
        return
    if (aside / "intent").exists():
        intent = _Intent(**orjson.loads((aside / "intent").read_bytes()))
        _free_branch(repository, intent)
        _lock_index(repository, aside)
        _reconcile(repository, aside, intent)
        (aside / "intent").unlink()
    if _is_ours(lock := repository.private / "index.lock", aside):
        lock.unlink()
    shutil.rmtree(aside)


def _free_branch(repository: Repository, intent: _Intent) -> None:
    """Our `git update-ref` may still be finishing, or may have been killed with us."""
    lock, head_lock = repository.shared / f"{intent.branch}.lock", repository.private / "HEAD.lock"

    def is_free() -> bool:
        with suppress(FileNotFoundError):
            return lock.read_text().strip() != intent.new
        return True

    if not _soon(is_free, 1):
        head_lock.unlink(missing_ok=True)
        lock.unlink(missing_ok=True)


def _reconcile(repository: Repository, aside: Path, intent: _Intent) -> None:
    """Touches only what is still as we left it: a person may have gone on working since."""

    def differing(*sides: str) -> set[str]:
        command = ("diff-tree", "-r") if len(sides) == 2 else ("diff-index", "--cached")
        listing = repository.git(*command, "--name-only", "-z", *sides, "--", *intent.present)
        return set(listing.split("\0"))

    head, _ = repository.head()
    undone, strayed = differing(head, intent.new), differing(intent.new)
    ours = [path for path in intent.present if path not in strayed]
    if back := [path for path in ours if path in undone]:
        _index_with(repository, aside, head, back).replace(repository.private / "index")
    if forward := [path for path in ours if path not in undone]:
        _check_out(repository, aside, repository.private / "index", forward)
        _move_in(repository, aside, intent, forward)
