"""Looking groups up, and adding to them, for the operations that share this."""

from collections.abc import Iterable

from callboard.jobs.groups.events import MembersAdded
from callboard.jobs.groups.state import MAX_MEMBERS, Group
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.ids import kind_of


def get_group(core: Core, id: str) -> Group:
    group = core.entities.get(Group, id)
    if group.deleted:
        raise NotFoundError(f"{id} was deleted. Its jobs are still there, under their own ids.")
    return group


def job_ids(core: Core, ids: Iterable[str]) -> list[str]:
    """Each group stands for its members. Repeats are dropped, and the order is kept."""
    found: dict[str, None] = {}
    for id in ids:
        found.update(get_group(core, id).members if kind_of(id) == Group.kind else {id: None})
    return list(found)


def check_room(members: int) -> None:
    if members > MAX_MEMBERS:
        raise InvalidInputError(f"A group holds at most {MAX_MEMBERS:,} jobs. Use several groups.")


def add_members(core: Core, group: Group, ids: Iterable[str]) -> None:
    if fresh := tuple(id for id in ids if id not in group.members):
        check_room(len(group.members) + len(fresh))
        core.emit(MembersAdded(group.id, fresh))
