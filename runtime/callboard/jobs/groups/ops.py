from typing import Annotated, ClassVar

from attrs import frozen
from pydantic import Field

from callboard.jobs.groups.events import GroupCreated, GroupDeleted, GroupRenamed, MembersRemoved
from callboard.jobs.groups.find import add_members, check_room, get_group, job_ids
from callboard.jobs.groups.state import MAX_MEMBERS, Group
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import STATUSES
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Operation, Request
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions

Ids = Annotated[list[Name], Field(max_length=MAX_MEMBERS)]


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
    counted = core.entities.count(Job, group.members)
    counts: dict[str, int] = {status: counted[status] for status in STATUSES}
    return GroupInfo(
        group.id, group.lineage, group.label, len(group.members), counts, group.run,
        group.created_at,
    )  # fmt: skip


def _existing(core: Core, ids: list[str]) -> list[str]:
    return [job.id for job in core.entities.all(Job, job_ids(core, ids))]


class CreateGroup(Request[str]):
    """Put a label over jobs, or over none yet. Replies with the group's id."""

    op: ClassVar[str] = "group.create"
    session: SessionName
    label: Name
    jobs: Ids = []
    run: Name | None = None


def create_group(core: Core, request: CreateGroup) -> str:
    core.service(Sessions).check(request.session, request.run)
    members = tuple(_existing(core, request.jobs))
    check_room(len(members))
    id = core.entities.new_id(Group)
    core.emit(GroupCreated(id, request.session, request.label, members, request.run))
    return id


class EditGroup(Request[None]):
    """Add members, remove members, or rename. No job is started or stopped."""

    op: ClassVar[str] = "group.edit"
    group: Name
    add: Ids = []
    remove: Ids = []
    label: Name | None = None


def edit_group(core: Core, request: EditGroup) -> None:
    group = get_group(core, request.group)
    add, remove = _existing(core, request.add), _existing(core, request.remove)
    add_members(core, group, add)
    if leaving := tuple(id for id in remove if id in group.members):
        core.emit(MembersRemoved(group.id, leaving))
    if request.label not in (None, group.label):
        core.emit(GroupRenamed(group.id, request.label or ""))


class DeleteGroup(Request[None]):
    """Delete the label. Its jobs go on, and so do the waits on it."""

    op: ClassVar[str] = "group.delete"
    group: Name


def delete_group(core: Core, request: DeleteGroup) -> None:
    if not core.entities.get(Group, request.group).deleted:
        core.emit(GroupDeleted(request.group))


class GetGroup(Request[GroupInfo]):
    """A group, with exact counts by status."""

    op: ClassVar[str] = "group.get"
    group: Name


def get(core: Core, request: GetGroup) -> GroupInfo:
    return describe(core, get_group(core, request.group))


class GetMembers(Request[list[str]]):
    """The ids of a group's jobs, in the order in which they were added."""

    op: ClassVar[str] = "group.members"
    group: Name


def get_members(core: Core, request: GetMembers) -> list[str]:
    return list(get_group(core, request.group).members)


class ListGroups(Request[list[GroupInfo]]):
    """The newest groups, oldest first."""

    op: ClassVar[str] = "group.list"
    session: SessionName | None = None
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000


async def list_groups(core: Core, request: ListGroups) -> list[GroupInfo]:
    await core.committed()
    owners = [request.session] if request.session else None
    ids = core.journal.select(Group.kind, owners=owners, statuses=["listed"], limit=request.limit)
    return [describe(core, group) for group in core.entities.scan(Group, ids[::-1])]


@frozen
class Settled:
    jobs: list[str]
    cursor: int
    members: list[str] | None = None
    """All of the group's members, on the first reply and whenever they may have changed."""


class NextSettled(Request[Settled]):
    """Wait for members that have settled since `cursor`, and list them in the order they did."""

    op: ClassVar[str] = "group.next_settled"
    group: Name
    cursor: Annotated[int, Field(ge=0, lt=1 << 62)] = 0


async def next_settled(core: Core, request: NextSettled) -> Settled:
    cursor, live = request.cursor, core.service(Jobs).live
    while True:
        # The journal is the list of what has changed, so no state is kept between calls.
        group, saved = get_group(core, request.group), core.saved_seq
        whole = cursor == 0 or group.seq > cursor
        changed = group.members if whole else core.journal.touched_after(cursor)
        ids = [id for id in changed if id in group.members and id not in live]
        if whole:
            core.service(Jobs).dormant.wake(group.members)
        if ids or whole:
            ends = sorted((job.ended_at, job.seq, job.id) for job in core.entities.scan(Job, ids))
            return Settled([id for _, _, id in ends], saved, list(group.members) if whole else None)
        cursor = saved
        await core.next_commit()


OPERATIONS = (
    Operation(CreateGroup, create_group),
    Operation(EditGroup, edit_group),
    Operation(DeleteGroup, delete_group),
    Operation(GetGroup, get),
    Operation(GetMembers, get_members),
    Operation(ListGroups, list_groups),
    Operation(NextSettled, next_settled),
)
