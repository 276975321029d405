"""What needs a person. A feature registers a function with `concerns`."""

from collections.abc import Callable, Iterator
from functools import wraps
from itertools import chain
from typing import Literal

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.text import shorten
from callboard.page.nodes import Node, nodes
from callboard.page.sources import Sources

SHOWN = 50
_ORDER = ("question", "error", "warning")
MOST_WATCHED = 2000


@frozen
class Question:
    id: str
    session: str
    tool: str
    summary: str
    cut: bool
    """Then the page offers Allow only once it has shown the whole, from `page.approval`."""
    asked_at: float
    plan: str | None
    """The plan that it would commit."""


@frozen
class Concern:
    key: str
    """What a browser remembers to dismiss it. A new attempt, or a new silence, has a new key."""
    severity: Literal["question", "error", "warning"]
    reason: str
    node: Node
    approval: Question | None = None
    """It is answered, and cannot be dismissed."""


@frozen
class Dismissals:
    keys: frozenset[str]
    upto: int
    """All that had happened by this seq."""


Source = Callable[[Core, Dismissals], tuple[int, Iterator[Concern]]]
"""Gives how many concerns there are, apart from those dismissed, and the newest of them."""
concerns = Sources[Source]()

Stall = tuple[str, Literal["error", "warning"], str, str]
"""A key to dismiss it by, its severity, the reason, and the id of what has stalled."""


def attention(core: Core, dismissed: Dismissals) -> tuple[int, list[Concern]]:
    """How many there are, and the first of them: questions, then errors, then warnings."""
    totals, found = zip(*(source(core, dismissed) for source in concerns), strict=True)
    return sum(totals), sorted(chain(*found), key=_place)[:SHOWN]


def _place(concern: Concern) -> tuple[int, float]:
    """Newest first; but a new approval goes last, so that it takes no other's place mid-click."""
    at = concern.node.at or 0
    return (0, at) if concern.approval else (1 + _ORDER.index(concern.severity), -at)


def stalled(find: Callable[[Core], Iterator[Stall]]) -> Source:
    """Register a function that finds what will not move by itself."""

    @wraps(find)
    def source(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
        found = [each for each in find(core) if each[0] not in dismissed.keys]
        return len(found), (
            Concern(key, severity, shorten(reason), node)
            for key, severity, reason, id in found[:SHOWN]
            for node in nodes(core, [id])
        )

    return concerns.register(source)
