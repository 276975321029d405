from attrs import frozen

from callboard.kernel.events import Event


@frozen
class GroupCreated(Event):
    tag = "group.created"
    lineage: str
    label: str
    members: tuple[str, ...] = ()
    run: str | None = None
    key: str | None = None
    digest: str | None = None


@frozen
class GroupJoined(Event):
    """A later run asked for the same jobs, by the same key."""

    tag = "group.joined"
    run: str | None = None


@frozen
class MembersAdded(Event):
    tag = "group.members_added"
    members: tuple[str, ...]


@frozen
class MembersRemoved(Event):
    tag = "group.members_removed"
    members: tuple[str, ...]


@frozen
class GroupRenamed(Event):
    tag = "group.renamed"
    label: str


@frozen
class GroupDeleted(Event):
    tag = "group.deleted"
