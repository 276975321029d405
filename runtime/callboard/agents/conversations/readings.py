"""Which version of a file each session has seen, so that it cannot write over what it has not.

A version is the hash of the file's text. Each change is a new record, and the newest counts.
"""

from typing import Self

from attrs import define, frozen

from callboard.kernel.core import Core
from callboard.kernel.events import Entity, Event, Listing
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, operation
from callboard.sessions.ops import SessionName
from callboard.sessions.state import parent_of


@frozen
class Seen:
    version: str
    unread_from: int | None = None
    """The cursor of the first page that it has not seen of this version, if there is one."""


@frozen
class ReadingNoted(Event):
    tag = "reading.noted"
    lineage: str
    file: str
    """The hash of its path."""
    seen: Seen


@define
class SeenFile(Entity):
    kind = "reading"
    events = (ReadingNoted,)

    noted: ReadingNoted

    @classmethod
    def create(cls, event: ReadingNoted, seq: int, at: float) -> Self:
        return cls(event.id, event)

    @property
    def key(self) -> str:
        return self.noted.file

    def listing(self) -> Listing:
        return Listing(False, "noted", self.noted.lineage, self.key)


class SeenFiles(Service):
    def seen(self, lineage: str, file: str) -> Seen | None:
        """A subagent may know a file from its parent, by a fork or in its prompt."""
        while lineage:
            if found := self.core.entities.keyed(SeenFile, lineage, [file]).get(file):
                return found.noted.seen
            lineage = parent_of(lineage)
        return None

    def protect(self, sweep: Sweep) -> None:
        if not sweep.everything:
            ids = sorted(sweep.doomed_of(SeenFile), key=number_of)
            readings = self.core.entities.scan(SeenFile, ids)
            newest = {(each.noted.lineage, each.key): each.id for each in readings}
            sweep.doomed.difference_update(newest.values())


@operation("reading.get")
def get_reading(core: Core, *, session: SessionName, file: Name) -> Seen | None:
    """What a session has seen of a file, if it has read or written it."""
    return core.service(SeenFiles).seen(session, file)


@operation("reading.note", repeatable=True)
def note_reading(
    core: Core,
    *,
    session: SessionName,
    file: Name,
    version: Name,
    cursor: int = 0,
    onward: int | None = None,
) -> None:
    """A session has seen a version from `cursor` to `onward`; by default, all of it."""
    seen = core.service(SeenFiles).seen(session, file)
    unread = seen.unread_from if seen and seen.version == version else 0
    if unread is not None and cursor <= unread:
        unread = None if onward is None else max(unread, onward)
    if (now := Seen(version, unread)) != seen:
        core.emit(ReadingNoted(core.entities.new_id(SeenFile), session, file, now))


@operation("reading.edit", repeatable=True)
def note_edit(core: Core, *, session: SessionName, file: Name, before: Name, after: Name) -> None:
    """A session has edited a file. It knows the new version only as well as it knew the old."""
    seen = core.service(SeenFiles).seen(session, file)
    if seen and seen.version == before:
        now = Seen(after, seen.unread_from)
        core.emit(ReadingNoted(core.entities.new_id(SeenFile), session, file, now))
