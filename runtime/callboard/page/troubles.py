"""Troubles of the runtime's own: queues whose jobs cannot move, and actors that crashed."""

from typing import ClassVar

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.events import Crash
from callboard.kernel.operations import Name, Request
from callboard.page.nodes import Node, crash_node
from callboard.queues.state import Queue


@frozen
class QueueTroubles:
    seq: int
    problems: dict[str, str]
    """By the queue's name."""


class ViewQueueTroubles(Request[QueueTroubles]):
    """Why the jobs of each troubled queue are not moving."""

    op: ClassVar[str] = "page.troubles"


def view_troubles(core: Core, request: ViewQueueTroubles) -> QueueTroubles:
    problems = {each.key: each.problem for each in core.entities.live(Queue) if each.problem}
    return QueueTroubles(core.seq, problems)


@frozen
class CrashView:
    node: Node
    traceback: str


class ViewCrash(Request[CrashView]):
    """The crash of one of the runtime's own actors."""

    op: ClassVar[str] = "page.crash"
    id: Name


def view_crash(core: Core, request: ViewCrash) -> CrashView:
    crash = core.entities.get(Crash, request.id)
    return CrashView(crash_node(crash, core), crash.event.traceback)
