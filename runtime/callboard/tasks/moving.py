"""Where a stored path is, once its project has been moved or copied.

A project is the folder that holds the store. Paths are stored whole, each beside an anchor: where
the library or the store was at that time. An anchor that has gone from `/a/.callboard/tasks` to
`/b/.callboard/tasks` shows that `/a` has become `/b`. One that has changed its own name went alone.

If the store lies deeper, as `app/.state/store`, what is elsewhere in `app` follows too, provided
that the copy has it. The documents get the new paths at the task's next change.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import frozen


@frozen
class Moves:
    store: Path
    folders: tuple[tuple[Path, Path], ...] = ()
    """Each as it was and as it is, the innermost first."""

    @property
    def project(self) -> Path:
        return self.store.parent

    @classmethod
    def of_anchor(cls, was: Path, now: Path, store: Path) -> "Moves":
        return cls(store, tuple(_moved_along(was, now, store.parent)))

    @classmethod
    def from_any(cls, earlier: Iterable[Path], store: Path) -> "Moves":
        """For a path with no anchor, which may date from any of the project's `earlier` places."""
        project = store.parent
        pairs = {p for each in earlier for p in _moved_along(each / store.name, store, project)}
        if pairs:
            pairs.add((project, project))
        return cls(store, tuple(sorted(pairs, key=lambda p: (-len(p[0].parts), p))))

    def follow(self, stored: str) -> str:
        """`stored` itself, if what it names has not moved."""
        path = Path(os.path.expanduser(stored))
        if not self.folders or not path.is_absolute():
            return stored
        now = self._shifted(path)
        # A link may lead to the project's earlier place, from outside it or from inside the copy.
        real = Path(os.path.realpath(now))
        if not real.is_relative_to(self.project) and (beyond := self._shifted(real)) != real:
            now = beyond
        return stored if now == path else str(now)

    def _shifted(self, path: Path) -> Path:
        for was, now in self.folders:
            if path.is_relative_to(was):
                there = now / path.relative_to(was)
                # A store can leave its project behind, and folders above the project may only
                # share their names with those that it left.
                left = os.path.lexists(path) and not os.path.lexists(self._earlier_store(was, now))
                signs = (os.path.lexists(there), not left)
                if any(signs) if now == self.project else all(signs):
                    return there
        return path

    def _earlier_store(self, was: Path, now: Path) -> Path:
        return was / self.store.relative_to(now)

    def leads_to(self, path: Path) -> bool:
        """Whether `path` is in a folder that things have moved to."""
        return any(path.is_relative_to(now) for was, now in self.folders if was != now)

    def original_beside(self, path: Path) -> Path | None:
        """The store that this one is a copy of, if `path` was left behind with it."""
        for was, now in self.folders:
            behind = path.is_relative_to(was) and not path.is_relative_to(now)
            if behind and os.path.isdir(store := self._earlier_store(was, now)):
                return store
        return None


def _moved_along(was: Path, now: Path, project: Path) -> Iterator[tuple[Path, Path]]:
    while was != now and was.name == now.name:
        was, now = was.parent, now.parent
        if project.is_relative_to(now):
            yield was, now


def earlier_places(recorded: Iterable[Path], project: Path) -> tuple[Path, ...]:
    """Where the project has been, judging by `recorded` folders of tasks that it holds today."""
    found = set()
    for folder in recorded:
        for above in reversed(folder.parents):
            if os.path.exists(project / folder.relative_to(above) / "meta.md"):
                found.add(above)
                break
    return tuple(sorted(found - {project}))


def twin_holding(path: Path, store: Path) -> Path | None:
    """Another project that holds `path`, where this one has a folder of the same name and place."""
    project, real = store.parent, Path(os.path.realpath(path))
    for above in (real, *real.parents):
        if project.is_relative_to(above):
            break
        if os.path.isdir(above / store.name) and os.path.isdir(project / real.relative_to(above)):
            return above
    return None
