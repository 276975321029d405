"""The overview's picture of what is going on: a few things of each kind, and what leads to what."""

from collections.abc import Callable, Collection, Iterable
from enum import IntEnum

from attrs import frozen

from callboard.kernel.core import Core
from callboard.page.nodes import Node, nodes
from callboard.page.sources import Sources


class Layer(IntEnum):
    """The columns after that of the sessions."""

    HOLDERS = 1
    WORK = 2
    WAITS = 3


@frozen
class Drawn:
    id: str
    layer: Layer
    session: str | None = None
    """It is drawn too, and leads here if nothing else does."""
    after: Collection[str] = ()
    """What leads to it, where that is drawn."""
    before: Collection[str] = ()
    """What it leads to, likewise."""
    aliases: Collection[str] = ()
    """Leaves of waits that it stands for."""


drawings = Sources[Callable[[Core], Iterable[Drawn]]]()


@frozen
class Graph:
    columns: list[list[Node]]
    """Sessions; groups, teams, goals and schedules; jobs and tickets; waits. A few of each."""
    edges: list[tuple[str, str]]


def graph_of(core: Core, session_nodes: Callable[[Core, set[str]], list[Node]]) -> Graph:
    drawn = [each for draw in drawings for each in draw(core)]
    sessions = session_nodes(core, {each.session for each in drawn if each.session})
    addresses = {node.label: node.id for node in sessions}
    ids = {name: each.id for each in drawn for name in (each.id, *each.aliases)}
    edges: list[tuple[str, str]] = []
    for each in drawn:
        sources = [other.id for other in drawn if each.id in other.before]
        sources += filter(None, map(ids.get, each.after))
        if each.session and not sources:
            sources = [addresses[each.session]]
        edges += ((source, each.id) for source in dict.fromkeys(sources))
    columns = (nodes(core, [each.id for each in drawn if each.layer == n]) for n in Layer)
    return Graph([sessions, *columns], edges)
