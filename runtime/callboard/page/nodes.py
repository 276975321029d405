"""Anything in a store, as one line that links to its view. A feature registers its kinds here."""

from collections.abc import Callable, Iterable, Sequence
from functools import singledispatch
from itertools import chain
from typing import TypeVar

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.ids import kind_of
from callboard.kernel.text import shorten

E = TypeVar("E", bound=Entity)
Skimmer = Callable[[Core, str], Entity | None]

_SKIMMERS: dict[str | None, Skimmer] = {}
_OPENING_CHARS, _OPENING_LINES = 2000, 20


@frozen
class Node:
    id: str
    """Its address on the page."""
    label: str
    status: str
    detail: str = ""
    """What it is doing or waiting for, or how it ended."""
    at: float | None = None
    """When it came to its status."""
    elapsed_s: float | None = None
    due: float | None = None
    """When the time that it is waiting for comes."""


def opening(text: str) -> str:
    """As much of a long text as is shown unasked."""
    return "\n".join(text[:_OPENING_CHARS].split("\n")[:_OPENING_LINES])


def first(count: int, *sources: Iterable[str]) -> list[str]:
    """So many different ids. No more of the sources is read than that takes."""
    found: dict[str, None] = {}
    for id in chain(*sources):
        if len(found) >= count:
            break
        found[id] = None
    return list(found)


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return shorten(", ".join(names[:3])) + more


@singledispatch
def node_of(entity: Entity, core: Core) -> Node | None:
    """None for what has no view of its own."""
    return None


def kinds_with_nodes() -> set[str]:
    return {each.kind for each in node_of.registry if issubclass(each, Entity)}


def nodes(core: Core, ids: list[str]) -> list[Node]:
    return [node for each in skim(core, Entity, ids) if (node := node_of(each, core))]


def skimmed(kind: type[Entity]) -> Callable[[Skimmer], Skimmer]:
    """Register how to read a kind that may be very large, when only its line is wanted."""
    return lambda skimmer: _SKIMMERS.setdefault(kind.kind, skimmer)


def skim(core: Core, kind: type[E], ids: Sequence[str]) -> list[E]:
    """As `scan`, for things to be shown as one line, however many members or leaves they have."""
    found = {id: read(core, id) for id in ids if (read := _SKIMMERS.get(kind_of(id)))}
    rest = core.entities.scan(kind, [id for id in ids if id not in found])
    found |= {each.id: each for each in rest}
    return [each for id in ids if isinstance(each := found.get(id), kind)]
