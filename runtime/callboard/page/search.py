"""Search over all the text in a store. There is no index: it reads, newest first."""

import heapq
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Annotated, Any, TypeVar

import trio
from attrs import frozen
from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, Seq, operation
from callboard.page.nodes import Node, nodes
from callboard.page.sources import Sources
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within

_AT_ONCE = 200
_PATIENCE_S = 0.5
_CONTEXT_CHARS = 80
_FIRST_KINDS = ("job", "message", "ticket", "goal", "schedule", "mail")
"""The protocol gives these their places in `before`. Any other kind follows them."""
Places = Annotated[list[Seq | None], Field(min_length=len(_FIRST_KINDS), max_length=100)]

E = TypeVar("E", bound=Entity)
Needle = re.Pattern[str]
Names = Iterable[tuple[str, str]]

named = Sources[Callable[[Core, list[str] | None], Names]]()
"""Each gives the ids and names of a few things, of those sessions or of all. They come first."""

in_files = Sources[Callable[[Core, Needle, list[str] | None], Awaitable[list["Hit"]]]]()
"""Each searches what is kept outside the journal, for those sessions or for all. They come next."""


@frozen
class Excerpt:
    before: str
    match: str
    after: str

    @property
    def text(self) -> str:
        return f"{self.before}{self.match}{self.after}"


@frozen
class Hit:
    node: Node
    where: str
    """Such as `label`, `command`, `error`, `output`, `transcript`, `result` or `mail`."""
    excerpt: Excerpt
    address: str | None = None
    """The very place on the page, if that is not the node's own address."""


@frozen
class Hits:
    hits: list[Hit]
    before: list[int | None] | None
    """Pass it back to search the older things. None when all have been searched."""


Search = Callable[[Core, E, Needle], Awaitable[list[Hit]]]
_SEARCHES: dict[type[Entity], tuple[Callable[[Any], float], Search[Any]]] = {}


def searched(kind: type[E], made_at: Callable[[E], float]) -> Callable[[Search[E]], Search[E]]:
    """Register the search of one entity of a kind.

    `made_at` only interleaves the kinds, so a later time serves where the first is not kept.
    """
    return lambda search: _SEARCHES.setdefault(kind, (made_at, search))[1]


@operation("store.search")
async def search_store(
    core: Core,
    *,
    text: Name,
    session: SessionName | None = None,
    before: Places | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 50,
) -> Hits:
    """Find text, in any case. A reply takes about half a second at most, so it may have no hits."""
    await core.committed()
    needle, owners, hits = needle_for(text), None, list[Hit]()
    if session:
        names = (each.name for each in core.service(Sessions).all())
        owners = [name for name in names if is_within(name, session)]
    if before is None:
        hits += _search_names(core, needle, owners)
        for source in in_files:
            hits += await source(core, needle, owners)
    order = [*_FIRST_KINDS, *sorted(kind.kind for kind in _SEARCHES)]
    kinds = sorted(_SEARCHES, key=lambda kind: order.index(kind.kind))
    found: dict[type[Entity], int | None] = dict.fromkeys(kinds)
    found.update(zip(kinds, before or (), strict=False))
    deadline = time.monotonic() + _PATIENCE_S
    sources = [_newest(core, kind, owners, found[kind]) for kind in kinds]
    merged = heapq.merge(*sources, key=lambda each: _SEARCHES[type(each)][0](each), reverse=True)
    for count, each in enumerate(merged, 1):
        if count > 1 and (len(hits) >= limit or time.monotonic() > deadline):
            return Hits(hits, list(found.values()))
        hits += await _SEARCHES[type(each)][1](core, each, needle)
        found[type(each)] = number_of(each.id)
        if count % _AT_ONCE == 0:
            await trio.lowlevel.checkpoint()
    return Hits(hits, None)


def _newest(
    core: Core, kind: type[Entity], owners: list[str] | None, before: int | None
) -> Iterator[Entity]:
    for ids in core.journal.pages(kind.kind, _AT_ONCE, owners=owners, before=before):
        yield from list(core.entities.scan(kind, ids))


def needle_for(text: str) -> Needle:
    return re.compile(re.escape(text), re.IGNORECASE)


def first_match(needle: Needle, text: str | None) -> Excerpt | None:
    return next((found for _, found in matches(needle, text or "")), None)


def matches(needle: Needle, text: str) -> Iterator[tuple[int, Excerpt]]:
    """The first match on each line, with where it starts."""
    start = 0
    while match := needle.search(text, start):
        before = text[max(0, match.start() - _CONTEXT_CHARS) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + 2 * _CONTEXT_CHARS].partition("\n")[0]
        yield match.start(), Excerpt(before, match[0], after)
        start = text.find("\n", match.end()) + 1 or len(text)


def hits_in(
    core: Core, id: str, needle: Needle, texts: Iterable[tuple[str, str | None]]
) -> list[Hit]:
    """The first match among the texts of one thing, each of which comes with where it is."""
    for where, text in texts:
        if found := first_match(needle, text):
            return [Hit(node, where, found) for node in nodes(core, [id])]
    return []


def _search_names(core: Core, needle: Needle, owners: list[str] | None) -> Iterator[Hit]:
    for source in named:
        for id, name in source(core, owners):
            yield from hits_in(core, id, needle, [("label", name)])
