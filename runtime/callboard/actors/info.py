"""One process's tree, as a list of values."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from callboard.kernel.actor import Actor, Node, Root
from callboard.kernel.bugs import storable
from callboard.kernel.store import program_name


@dataclass(frozen=True, slots=True)
class ActorInfo:
    id: str
    """Unique among all processes: `owner/7` in the store's owner, `run-3/7` in an attached run."""
    kind: str
    name: str
    pid: int
    parent: str | None
    """The parent's id, or None for the `runtime` at the top of a process."""
    mailbox: int | None = None
    """How many messages wait. None for a job, which has no mailbox."""
    restarts: int = 0
    answering: bool = True
    """False for a `runtime` whose process did not answer in time. Its actors are left out."""


def describe(root: Root, place: str) -> list[ActorInfo]:
    """Each actor comes before its children. `place` makes the ids unique."""
    pid = os.getpid()

    def walk(node: Node, name: str, parent: str | None) -> Iterator[ActorInfo]:
        id = f"{place}/{node.number}"
        depth = len(node.mailbox) if isinstance(node, Actor) else None
        yield ActorInfo(id, node.kind, storable(name), pid, parent, depth, node.restarts)
        for child in node.children if isinstance(node, Actor) else ():
            yield from walk(child, child.name, id)

    return list(walk(root, program_name(), None))
