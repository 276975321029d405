from collections import Counter
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.jobs.groups.events import GroupCreated, GroupDeleted, GroupRenamed, MembersRemoved
from callboard.jobs.groups.find import add_members, check_room, get_group, job_ids
from callboard.jobs.groups.state import MAX_MEMBERS, Group
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import STATUSES
from callboard.kernel.core import Core
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.slices import Sliced, at_once
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions

Ids = Annotated[list[Name], Field(max_length=MAX_MEMBERS)]

_COUNTED_AT_A_TIME = 2000


@frozen
class GroupInfo:
    id: str
    session: str
    label: str
    total: int
    counts: dict[str, int]
    """Exact, with every status present."""
    run: str | None
    created_at: float

    @property
    def settled(self) -> int:
        return self.total - self.counts["queued"] - self.counts["running"]


def describe(core: Core, group: Group) -> GroupInfo:
    return at_once(_describe(core, group))


def _describe(core: Core, group: Group) -> Sliced[GroupInfo]:
    members, counted = list(group.members), Counter[str]()
    for start in range(0, len(members), _COUNTED_AT_A_TIME):
        page = members[start : start + _COUNTED_AT_A_TIME]
        counted += core.entities.count(Job, page)
        yield from [None] * len(page)
    counts: dict[str, int] = {status: counted[status] for status in STATUSES}
    total = len(group.members)
    return GroupInfo(
        group.id, group.lineage, group.label, total, counts, group.run, group.created_at
    )


def _existing(core: Core, ids: list[str]) -> list[str]:
    return [job.id for job in core.entities.all(Job, job_ids(core, ids))]


@operation("group.create")
def create_group(
    core: Core, *, session: SessionName, label: Name, jobs: Ids = [], run: Name | None = None
) -> str:
    """Put a label over jobs, or over none yet. Replies with the group's id."""
    core.service(Sessions).check(session, run)
    members = tuple(_existing(core, jobs))
    check_room(len(members))
    id = core.entities.new_id(Group)
    core.emit(GroupCreated(id, session, label, members, run))
    return id


@operation("group.edit")
def edit_group(
    core: Core, *, group: Name, add: Ids = [], remove: Ids = [], label: Name | None = None
) -> None:
    """Add members, remove members, or rename. No job is started or stopped."""
    edited = get_group(core, group)
    add, remove = _existing(core, add), _existing(core, remove)
    add_members(core, edited, add)
    if leaving := tuple(id for id in remove if id in edited.members):
        core.emit(MembersRemoved(group, leaving))
    if label and label != edited.label:
        core.emit(GroupRenamed(group, label))


@method("Group.delete")
@operation("group.delete")
def delete_group(core: Core, *, group: Name) -> None:
    """Delete the label. Its jobs go on, and so do the waits on it."""
    if not core.entities.get(Group, group).deleted:
        core.emit(GroupDeleted(group))


@method("Group.info")
@operation("group.get", reads=True)
async def get_group_info(core: Core, group: Name) -> GroupInfo:
    """A group as it stands: its label, and exact counts by status."""

    def count() -> Sliced[GroupInfo]:
        return (yield from _describe(core, get_group(core, group)))

    return await core.decide_in_slices(count)


@operation("group.members", reads=True)
def get_members(core: Core, *, group: Name) -> list[str]:
    """The ids of a group's jobs, in the order in which they were added."""
    return list(get_group(core, group).members)


@method("Session.groups", rename={"limit": "last"})
@operation("group.list", reads=True)
async def list_groups(
    core: Core,
    *,
    session: SessionName | None = None,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000,
) -> list[GroupInfo]:
    """The newest groups, oldest first.

    Args:
        limit: How many, at most.
    """
    await core.committed()
    owners = [session] if session else None
    ids = core.journal.select(Group.kind, owners=owners, statuses=["listed"], limit=limit)
    return [describe(core, group) for group in core.entities.scan(Group, ids[::-1])]


@frozen
class Settled:
    jobs: list[str]
    cursor: int
    members: list[str] | None = None
    """All of the group's members, on the first reply and whenever they may have changed."""


@operation("group.next_settled")
async def next_settled(core: Core, *, group: Name, cursor: Seq = 0) -> Settled:
    """Wait for members that have settled since `cursor`, and list them in the order they did."""
    live = core.service(Jobs).live
    while True:
        # The journal is the list of what has changed, so no state is kept between calls.
        found, saved = get_group(core, group), core.saved_seq
        whole = cursor == 0 or found.seq > cursor
        changed = found.members if whole else core.journal.touched_after(cursor)
        ids = [id for id in changed if id in found.members and id not in live]
        if whole:
            core.service(Jobs).dormant.wake(found.members)
        if ids or whole:
            ends = sorted((job.ended_at, job.seq, job.id) for job in core.entities.scan(Job, ids))
            return Settled([id for _, _, id in ends], saved, list(found.members) if whole else None)
        cursor = saved
        core.bugs.check_not_stuck(found.members, core.entities)
        await core.next_commit()
