from typing import Self, assert_never

from attrs import define

from callboard.jobs.groups.events import (
    GroupCreated,
    GroupDeleted,
    GroupJoined,
    GroupRenamed,
    MembersAdded,
    MembersRemoved,
)
from callboard.kernel.events import Entity, Listing

MAX_MEMBERS = 250_000

GroupEvent = GroupJoined | MembersAdded | MembersRemoved | GroupRenamed | GroupDeleted


@define
class Group(Entity):
    """Never live: it has no effects, and its counts are read off its members."""

    kind = "group"
    events = (GroupCreated, *GroupEvent.__args__)

    lineage: str
    label: str
    members: dict[str, None]
    runs: dict[str | None, int]
    """The run that made it and those that have joined it, each with the seq at which it did."""
    key: str | None
    digest: str | None
    created_at: float
    revision: int = 0
    """How often its members have changed."""
    deleted: bool = False

    @classmethod
    def create(cls, event: GroupCreated, seq: int, at: float) -> Self:
        members = dict.fromkeys(event.members)
        return cls(
            event.id,
            event.lineage,
            event.label,
            members,
            {event.run: seq},
            event.key,
            event.digest,
            at,
        )

    def apply(self, event: GroupEvent, seq: int, at: float) -> None:
        match event:
            case GroupJoined():
                self.runs.setdefault(event.run, seq)
            case MembersAdded():
                self.members.update(dict.fromkeys(event.members))
                self.revision += 1
            case MembersRemoved():
                for member in event.members:
                    del self.members[member]
                self.revision += 1
            case GroupRenamed():
                self.label = event.label
            case GroupDeleted():
                self.deleted = True
            case _:
                assert_never(event)

    @property
    def run(self) -> str | None:
        return next(reversed(self.runs))

    def listing(self) -> Listing:
        return Listing(False, "deleted" if self.deleted else "listed", self.lineage, self.key)
