"""Making a plan's commit, and its files, where nobody sees them. Only objects are added to Git."""

import hashlib
import shutil
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from callboard.kernel.errors import CallboardError
from callboard.kernel.files import sync_folder
from callboard.kernel.git import Git
from callboard.writeback.git import COMMIT_ID, Repository
from callboard.writeback.judging import Clear, folders_of
from callboard.writeback.values import Proposal

# A plan has no carriage returns, so line ends matter only on the way out of Git.
_BOTH_WAYS, _OUTWARD = ("filter", "ident", "working-tree-encoding"), ("text", "eol", "crlf")
_FALSE = ("", "0", "false", "no", "off")
_STORERS, _SYNCERS = 2, 3


class Build:
    """Git's processes are most of a plan's time, so each starts as soon as it can.

    Nothing is added to Git before `tree`. `stack` waits for any process that is still running.
    """

    def __init__(
        self, repository: Repository, aside: Path, proposal: Proposal, stack: ExitStack
    ) -> None:
        self._repository, self._start = repository, stack.enter_context
        self._index, self.files = aside / "commit-index", aside / "files"
        self._algorithm = "sha1" if len(proposal.base) == 40 else "sha256"
        base = proposal.base if COMMIT_ID.fullmatch(proposal.base) else "--empty"
        self._reading = self._git("read-tree", base, GIT_INDEX_FILE=self._index)
        self._listing = self._git("config", "--list", "-z")
        self._attributing = self._git("check-attr", "-z", "--all", "--", *proposal.paths)
        self._storing: list[tuple[Git, list[str]]] = []
        self._threads = stack.enter_context(ThreadPoolExecutor(_SYNCERS))
        self._syncing: list[Future[None]] = []
        self._paths: list[str] = []
        self._is_converted = False
        self.signing: list[str] = []

    def _git(self, *arguments: str | Path, **env: str | Path) -> Git:
        return self._start(self._repository.start(*arguments, **env))

    def tree(self, clear: Clear) -> Git:
        """Its output is the tree's id. The blobs are stored, as whatever takes it may read them."""
        entries = (each.partition("\n") for each in self._listing.output().split("\0"))
        on = {name: not given or value.lower() not in _FALSE for name, given, value in entries}
        self.signing = ["-S"] * on.get("commit.gpgsign", False)  # `commit-tree` does not read it.
        fields = self._attributing.output().split("\0")
        attributes = list(zip(fields[:-1:3], fields[1::3], strict=True))
        filtered = {path for path, name in attributes if name in _BOTH_WAYS}
        self._is_converted = on.get("core.autocrlf", False) or any(
            name in (*_BOTH_WAYS, *_OUTWARD) for _, name in attributes
        )
        self._paths = [write.path for write in clear.writes]
        self._reading.output()
        indexing = self._git("update-index", "-z", "--index-info", GIT_INDEX_FILE=self._index)
        blobs = self._store({each.path: each.content.encode() for each in clear.writes}, filtered)
        indexing.output(
            "".join(f"{clear.modes.get(path, 100644)} {id}\t{path}\0" for path, id in blobs.items())
        )
        writing = self._git("write-tree", "--missing-ok", GIT_INDEX_FILE=self._index)
        if not self._is_converted:
            self._sync()
        for storing, expected in self._storing:
            if storing.output().split() != expected:
                raise CallboardError("Git stored other content than the plan's.")
        return writing

    def _sync(self) -> None:
        files = [self.files / path for path in self._paths]
        self._syncing = [self._threads.submit(sync, files[n::_SYNCERS]) for n in range(_SYNCERS)]

    def _store(self, contents: dict[str, bytes], filtered: set[str]) -> dict[str, str]:
        for folder in (".", *sorted(folders_of(contents))):
            (self.files / folder).mkdir()
        plain, blobs = [path for path in contents if path not in filtered], {}
        for share in filter(None, (plain[n::_STORERS] for n in range(_STORERS))):
            for path in share:
                (self.files / path).write_bytes(data := contents[path])
                blobs[path] = hashlib.new(
                    self._algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False
                ).hexdigest()
            drafts = (self.files / path for path in share)
            storing = self._git("hash-object", "-w", "--no-filters", "--", *drafts)
            self._storing.append((storing, [blobs[path] for path in share]))
        for path in filtered & contents.keys():
            filtering = self._git("hash-object", "-w", "--stdin", f"--path={path}")
            blobs[path] = filtering.output(contents[path].decode())
        return blobs

    def finish(self) -> None:
        """Each of `files` is then on disk, as the work tree needs it."""
        if self._is_converted:
            check_out(self._repository, self._index, self._paths).output()
            self._sync()
        for syncing in self._syncing:
            syncing.result()


def check_out(repository: Repository, index: Path, paths: Iterable[str]) -> Git:
    """Into `files`, beside `index`, with the line ends and smudging that the work tree needs."""
    prefix = f"--prefix={index.with_name('files')}/"
    return repository.start("checkout-index", "--force", prefix, "--", *paths, GIT_INDEX_FILE=index)


def next_index(repository: Repository, index: Path, tree: str, paths: Iterable[str]) -> Git:
    """Make `index` a copy of the owner's, with `paths` as they are in `tree`."""
    with suppress(FileNotFoundError):  # To Git, a missing index is an empty one.
        shutil.copy2(repository.private / "index", index)  # Git compares files' times with its.
    resetting = ("-c", "core.fsync=index", "reset", "--quiet", "--no-refresh", tree)
    return repository.start(*resetting, "--", *paths, GIT_INDEX_FILE=index)


def sync(files: Iterable[Path]) -> None:
    for path in files:
        sync_folder(path)  # It serves for a file as well.
