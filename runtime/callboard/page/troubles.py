"""Troubles of the runtime's own: queues whose jobs cannot move, and actors that crashed."""

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.events import Crash
from callboard.kernel.operations import Name, operation
from callboard.page.nodes import Node, crash_node
from callboard.queues.state import Queue


@frozen
class QueueTroubles:
    seq: int
    problems: dict[str, str]
    """By the queue's name."""


@operation("page.troubles")
def view_troubles(core: Core) -> QueueTroubles:
    """Why the jobs of each troubled queue are not moving."""
    problems = {each.key: each.problem for each in core.entities.live(Queue) if each.problem}
    return QueueTroubles(core.seq, problems)


@frozen
class CrashView:
    node: Node
    traceback: str


@operation("page.crash")
def view_crash(core: Core, *, id: Name) -> CrashView:
    """The crash of one of the runtime's own actors."""
    crash = core.entities.get(Crash, id)
    return CrashView(crash_node(crash, core), crash.event.traceback)
