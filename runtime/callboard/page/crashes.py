"""Actors of the runtime's own that crashed."""

from collections.abc import Iterator

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.events import Crash
from callboard.kernel.operations import Name, operation
from callboard.kernel.text import shorten
from callboard.page.attention import SHOWN, Concern, Dismissals, concerns
from callboard.page.news import Telling, tell
from callboard.page.nodes import Node, node_of


@frozen
class CrashView:
    node: Node
    traceback: str


@operation("page.crash")
def view_crash(core: Core, *, id: Name) -> CrashView:
    """The crash of one of the runtime's own actors."""
    crash = core.entities.get(Crash, id)
    return CrashView(crash_node(crash, core), crash.event.traceback)


@node_of.register
def crash_node(crash: Crash, core: Core) -> Node:
    cause = crash.event.traceback.strip().rpartition("\n")[2]
    label = f"The {crash.event.actor} actor crashed"
    return Node(crash.id, shorten(label), crash.listing().status, shorten(cause), crash.at)


@concerns.register
def _crashes(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    found = core.journal.select(Crash.kind, changed_after=dismissed.upto)
    ids = [id for id in found if id not in dismissed.keys]
    return len(ids), (
        Concern(crash.id, "error", "it crashed too often, and stays down", crash_node(crash, core))
        if crash.event.gave_up
        else Concern(crash.id, "warning", "it crashed, and was restarted", crash_node(crash, core))
        for crash in core.entities.scan(Crash, ids[:SHOWN])
    )


tell(Crash, Telling(plural="crashes"))
