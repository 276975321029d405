"""Whether a plan can be applied. Nothing here writes, not even to Git's own folder."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from attrs import frozen

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.git import Git
from callboard.kernel.store import belongs_to_a_store
from callboard.kernel.text import some_of
from callboard.writeback import authority
from callboard.writeback.git import COMMIT_ID, Repository
from callboard.writeback.values import (
    MOST_FILE_BYTES,
    Mode,
    Proposal,
    Receipt,
    Write,
    sha256_of,
)

TRAILER = "Callboard-Plan"
_HIDDEN = "is outside the sparse checkout, or is marked for Git to overlook its edits"
_SEGMENT_BYTES = 200
_SEGMENT = re.compile(r"\w[\w .,+=@()-]*(?<![ .])")


@frozen
class Clear:
    """What there is to do, and the hash of each file that it replaces."""

    branch: str
    writes: tuple[Write, ...]
    present: dict[str, str]
    modes: dict[str, str]
    """As Git has them, for those files."""


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def is_segment(text: str) -> bool:
    """No dot leads one, so `..`, `.git` and `.gitattributes` are all out of reach."""
    letters = "".join(c for c in text if unicodedata.category(c)[0] != "M")
    return (
        bool(_SEGMENT.fullmatch(letters)) and len(text.encode(errors="replace")) <= _SEGMENT_BYTES
    )


def check_form(proposal: Proposal) -> None:
    seen, folders = set[str](), set[str]()
    for write in proposal.writes:
        path = _folded(write.path)
        if len(path) > 1000 or not all(map(is_segment, write.path.split("/"))):
            raise InvalidInputError(f"{write.path[:200]!r} is not a plain path in the repository.")
        if any(map(authority.is_named, path.split("/"))):
            raise InvalidInputError(f"No plan can change {write.path}. Only a person can.")
        leading = folders_of([path])
        if path in seen or path in folders or leading & seen:
            raise InvalidInputError(f"The plan writes {write.path} twice.")
        if (write.action == "update") != bool(write.sha256):
            raise InvalidInputError(
                f"{write.path}: give a SHA-256 for an update, and only for one."
            )
        if "\0" in write.content or "\r" in write.content:
            raise InvalidInputError(f"{write.path} would have a NUL or a carriage return.")
        if len(write.content.encode(errors="replace")) > MOST_FILE_BYTES:
            raise InvalidInputError(f"{write.path} would be over {MOST_FILE_BYTES >> 20} MB.")
        seen.add(path)
        folders |= leading


def content_at(root: Path, path: str) -> bytes | None:
    """Refuses a path that has, or leads through, anything but plain folders to a plain file."""
    place, names = os.fspath(root), path.split("/")
    for depth, name in enumerate(names, 1):
        try:
            found = os.lstat(place := f"{place}/{name}")
        except FileNotFoundError:
            return None
        if stat.S_ISLNK(found.st_mode):
            link = "/".join(names[:depth])
            raise InvalidInputError(f"{link} is a symbolic link, so it is refused.")
        if depth < len(names) and (
            not stat.S_ISDIR(found.st_mode) or os.path.lexists(f"{place}/.git")
        ):
            raise InvalidInputError(f"{path} is inside a file or another repository.")
    if not stat.S_ISREG(found.st_mode) or found.st_size > 2 * MOST_FILE_BYTES:
        raise InvalidInputError(f"{path} is not a plain file of up to {MOST_FILE_BYTES >> 20} MB.")
    return Path(place).read_bytes()


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that leads to one of them, but for the root."""
    return {path[: slash.start()] for path in paths for slash in re.finditer("/", path)}


def as_written(data: bytes) -> bytes:
    return data.removeprefix("\ufeff".encode()).replace(b"\r\n", b"\n")


def judge(repository: Repository, proposal: Proposal, mode: Mode) -> Receipt | Clear:
    with ExitStack() as stack:
        rest, at, *asked = map(stack.enter_context, _ask(repository, proposal.paths))
        repository.check_at_rest(rest)
        head, branch = repository.head(at)
        if branch == "HEAD":
            raise InvalidInputError(f"{repository.root} is on no branch. Switch to one first.")
        present = {path: content_at(repository.root, path) for path in proposal.paths}
        for name in {path.rpartition("/")[0] for path in present}:
            if belongs_to_a_store(folder := repository.root / name):
                raise InvalidInputError(f"{folder} is part of Callboard's store.")
        untidy, modes = _untidy(asked, present)
    writes = tuple(
        write
        for write in proposal.writes
        if write.path in untidy
        or (data := present[write.path]) is None
        or as_written(data) != as_written(write.content.encode())
    )
    if not writes:
        return _unchanged(repository, proposal, mode, head)
    if proposal.base != head:
        return conflict(repository, proposal, mode)
    for write in writes:
        _check_target(write, present[write.path], untidy.get(write.path))
    hashes = {path: sha256_of(data) for path, data in present.items() if data is not None}
    return Clear(branch, writes, hashes, modes)


def _ask(repository: Repository, paths: list[str]) -> Iterable[Git]:
    # With an escape it is a pattern, which matches an entry of that name and none beneath it.
    names = [*paths, *(f":(glob){each[:-1]}\\{each[-1]}" for each in folders_of(paths))]
    yield repository.ask_at_rest()
    yield repository.ask_head()
    yield repository.start("diff-index", "--cached", "--name-only", "-z", "HEAD", "--", *names)
    yield repository.start("ls-files", "-zv", "--stage", "--cached", "--modified", "--", *names)
    yield repository.start("check-ignore", "-z", "--stdin")


def _untidy(
    asked: list[Git], present: dict[str, bytes | None]
) -> tuple[dict[str, str], dict[str, str]]:
    """What is wrong with each target that is not simply committed or absent; and Git's modes."""
    staged, listed = (each.output().split("\0")[:-1] for each in asked[:2])
    entries = [(entry[0], entry[2:8], entry.partition("\t")[2]) for entry in listed]
    modes = {path: mode for _, mode, path in entries}
    for path in (*modes, *staged):
        if path not in present or not modes.get(path, "100").startswith("100"):
            raise InvalidInputError(f"Git has {path}, a file, link or submodule, in the way.")
    ignored = asked[2].output("\0".join([*present, ""]), ok=(0, 1)).split("\0")[:-1]
    untidy = dict.fromkeys(ignored, "is ignored by Git")
    for path, data in present.items():
        if data is not None and path not in modes:
            untidy[path] = "is an untracked file of yours"
    for tag, _, path in entries:
        if tag != "H":
            untidy[path] = "has uncommitted edits" if tag in "CM" else _HIDDEN
    return untidy | dict.fromkeys(staged, "has staged changes"), modes


def _check_target(write: Write, data: bytes | None, untidy: str | None) -> None:
    if untidy:
        raise InvalidInputError(f"{write.path} {untidy}, so nothing was written.")
    if write.action == "create" and data is not None:
        raise InvalidInputError(
            f"{write.path} already exists with other content. Use a new id, or an update."
        )
    if write.action == "update" and data is None:
        raise InvalidInputError(f"{write.path} does not exist, so it cannot be updated.")
    if data is None or write.sha256 is None:
        return
    if write.sha256 not in (sha256_of(data), sha256_of(as_written(data))):
        raise InvalidInputError(
            f"{write.path} does not have the content whose SHA-256 was given. Read it again."
        )


def _unchanged(repository: Repository, proposal: Proposal, mode: Mode, head: str) -> Receipt:
    last = repository.git(
        "log", "-1", "--no-show-signature", "--format=%H %B", head, "--", *proposal.paths
    )
    commit = last.partition(" ")[0]
    # Reverting someone else's commit would undo more than this plan.
    undo = f"git revert {commit}" if f"{TRAILER}: {proposal.digest}" in last else None
    reason = "The repository already has exactly this, so no commit was made."
    return Receipt("unchanged", mode, reason, head, commit, undo=undo)


def conflict(repository: Repository, proposal: Proposal, mode: Mode) -> Receipt:
    head, _ = repository.head()
    listing = ("diff-tree", "-r", "-z", "--name-only", f"{proposal.base}^{{commit}}", head, "--")
    if not COMMIT_ID.fullmatch(proposal.base):
        what = "The plan's base is not a full commit id"
    else:
        running = repository.start(*listing)
        files = running.output(ok=(0, 128)).split("\0")[:-1]
        what = f"Changed since the plan's base: {some_of(files, 20) or 'no files'}"
        if running.process.returncode:
            what = "The plan's base is not a commit of this repository"
    return Receipt(
        "conflict", mode, f"{what}. The branch is at {head}; plan again from there.", head
    )
