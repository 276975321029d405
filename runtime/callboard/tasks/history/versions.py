"""A task's versions: take one, list them, compare two, and go back to one."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

from callboard.kernel.errors import InvalidInputError, NotFoundError, StaleError
from callboard.tasks.history import manifests, patches
from callboard.tasks.history.archive import BlobArchive, Stored, open_archive
from callboard.tasks.history.manifests import CONTENT, SKIPPED, Manifest, is_outside, shown
from callboard.tasks.history.reading import Reader, read
from callboard.tasks.history.restoring import Restoration
from callboard.tasks.history.scanning import Scan, located, real, root_of
from callboard.tasks.history.values import MAX_LISTED, Diff, Limits, Restored, Version
from callboard.tasks.moving import Moves

_LIMITS = Limits()


class History:
    """The caller holds the task's lock, and decides which numbers count as versions.

    Nothing in `never` is copied. One that is the workspace or holds it does not hide the workspace.
    `moves` tells what has moved since the task was in a given library.
    """

    def __init__(
        self,
        folder: Path,
        workspace: Path,
        never: Sequence[Path],
        limits: Limits = _LIMITS,
        *,
        moves: Callable[[str | None], Moves] = lambda _: Moves(Path()),
    ) -> None:
        self._moves = moves
        self._folder, self._workspace, self._limits = folder, workspace, limits
        self._never = (*never, folder)
        self._taken: Manifest = {}

    def take(self, number: int, outside: Iterable[Path], *, by: str, summary: str) -> Version:
        """Durable on return, and all or nothing. Taking a number again replaces that version.

        Paths in `outside` are tracked from now on. Relative ones start at the workspace.
        """
        root = root_of(self._workspace)
        named = [_named(root, path) for path in outside]
        with open_archive(self._folder, write=True) as archive:
            base = archive.latest(number - 1)
            before = self._followed(base)
            reader = self._reader(archive, before, keep=True)
            scan = self._scan(root, reader, [*named, *_outside(before)])
            manifest = scan.manifest
            changes = manifests.changes(before, manifest, manifests.delta(before, manifest))
            ignored = sorted(scan.ignored, key=lambda path: (path.count(b"/"), path))[:MAX_LISTED]
            others = {p: entry for p, entry in manifest.items() if entry[:2] not in CONTENT}
            skipped = sorted(path for path, entry in others.items() if entry.startswith(SKIPPED))
            version = Version(
                number,
                time.time(),
                by,
                summary,
                files=len(manifest) - len(others),
                changed=len(changes),
                changes=list(islice(changes.values(), MAX_LISTED)),
                skipped=[manifests.as_skipped(p, others[p]) for p in skipped[:MAX_LISTED]],
                ignored=[shown(p) + "/" * os.path.isdir(root + p) for p in ignored],
            )
            archive.commit(version, base, manifest, self._folder.parent.parent)
        reader.remember()
        self._taken = manifest
        return version

    def paths(self) -> list[str]:
        """The workspace's files and links that the last `take` holds, sorted and escaped."""
        paths = [p for p, entry in self._taken.items() if entry[:2] in CONTENT and p[:1] != b"/"]
        return sorted(shown(b"\0".join(paths)).split("\0")) if paths else []

    def versions(self, upto: int, last: int) -> list[Version]:
        """Newest first."""
        with open_archive(self._folder) as archive:
            return archive.versions(upto, last)

    def diff(self, old: int, new: int | None) -> Diff:
        """With None for `new`, compare with the workspace as it is. Nothing is stored."""
        with open_archive(self._folder) as archive:

            def stored(path: bytes, entry: bytes) -> bytes:
                return archive.content(manifests.digest_of(entry), shown(path))

            before = self._manifest(archive, old)
            if new is None:
                root, latest = root_of(self._workspace), self._followed(archive.latest(sys.maxsize))
                reader = self._reader(archive, latest, keep=False)
                after = self._scan(root, reader, [*_outside(before), *_outside(latest)]).manifest
            else:
                after = self._manifest(archive, new)
            changes = manifests.changes(before, after, manifests.delta(before, after))
            load = self._on_disk if new is None else stored
            patch = patches.patch(changes, before, after, stored, load)
        unseen = sorted(p for p, e in after.items() if e.startswith(SKIPPED))
        if unseen:
            names = ", ".join(repr(shown(path)) for path in unseen[:10])
            patch += f"# {len(unseen):,} skipped and not compared, among them {names}\n"
        return Diff(len(changes), list(islice(changes.values(), MAX_LISTED)), patch)

    def restore(
        self,
        number: int,
        present: int,
        *,
        outside: bool,
        others: Iterable[Path] = (),
        marker: str = "",
    ) -> Restored:
        """`present` is a version taken just before. Damage is found before anything is touched.

        Workspaces inside this one stay: those among `others`, and folders with a file `marker`.
        """
        root = root_of(self._workspace)
        with open_archive(self._folder) as archive:
            target, now = self._manifest(archive, number), self._manifest(archive, present)
            theirs = {p.removeprefix(root) for p in map(real, others) if p.startswith(root)}
            mark = b"/" + os.fsencode(marker)
            theirs |= {path.removesuffix(mark) for path in now if path.endswith(mark)}
            return Restoration(archive, root, now, target, theirs).run(outside=outside)

    def moves_since(self, number: int) -> Moves:
        with open_archive(self._folder) as archive:
            return self._moves(archive.latest(number).library)

    def is_among_strangers(self, number: int) -> bool:
        """Whether the task has moved since that version, to a folder of only other files."""
        with open_archive(self._folder) as archive:
            stored = archive.latest(number)
        moves, workspace = self._moves(stored.library), self._workspace
        inside = moves.project in workspace.parents
        if inside or not moves.leads_to(workspace) or not workspace.is_dir():
            return False
        root = root_of(workspace)
        held = [
            root + p for p, e in stored.manifest.items() if e[:2] in CONTENT and not is_outside(p)
        ]
        if workspace != moves.project:  # What the project brought along says nothing of the rest.
            project = root_of(moves.project)
            held = [path for path in held if not path.startswith(project)]
        ours = (*self._never, moves.project)
        there = any(each not in ours for each in workspace.iterdir())
        return there and not any(map(os.path.lexists, held))

    def _manifest(self, archive: BlobArchive, number: int) -> Manifest:
        stored = archive.latest(number)
        if stored.number != number:
            nearest = f" The nearest before it is {stored.number}." * (stored.number is not None)
            raise NotFoundError(f"This task has no snapshot of version {number}.{nearest}")
        return self._followed(stored)

    def _followed(self, stored: Stored) -> Manifest:
        """With files outside the workspace where they are today."""
        if not (moves := self._moves(stored.library)).folders:
            return stored.manifest

        def followed(path: bytes) -> bytes:
            folder, name = os.path.split(os.fsdecode(path))  # The file itself may be a link.
            return os.fsencode(os.path.join(moves.follow(folder), name))

        return {followed(p) if is_outside(p) else p: e for p, e in stored.manifest.items()}

    def _reader(self, archive: BlobArchive, previous: Manifest, *, keep: bool) -> Reader:
        return Reader(archive, previous, self._folder / "cache", self._limits, keep=keep)

    def _scan(self, root: bytes, reader: Reader, outside: list[bytes]) -> Scan:
        scan = Scan(root, self._never, reader, self._limits.names)
        scan.workspace()
        scan.outside(set(outside))
        return scan

    def _on_disk(self, path: bytes, entry: bytes) -> bytes:
        try:
            return read(os.path.join(root_of(self._workspace), path), patches.MAX_TEXT_BYTES)[1]
        except OSError as error:
            raise StaleError(f"{shown(path)!r} changed during the diff. Ask again.") from error


def _named(root: bytes, path: Path) -> bytes:
    try:
        return located(os.path.join(root, os.path.expanduser(os.fsencode(path))))
    except ValueError as error:
        raise InvalidInputError(f"{str(path)!r} cannot be a file's path: {error}.") from error


def _outside(manifest: Manifest) -> list[bytes]:
    return list(filter(is_outside, manifest))
