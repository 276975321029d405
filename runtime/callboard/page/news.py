"""What has happened, for the overview. Every kind that has a node is told of; `tell` says how."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.ids import kind_of
from callboard.page.nodes import Node, kinds_with_nodes, nodes

_ACTIVITY = 20


@frozen
class News:
    kind: str
    status: str
    count: int
    noun: str
    """In the plural, unless the count is one."""
    verb: str
    address: str | None
    """Of a view that lists them."""


@frozen(kw_only=True)
class Telling:
    noun: str = ""
    """If it is not the kind's name."""
    plural: str = ""
    status: Callable[[str], str] = str
    """What a stored status is counted as."""
    verb: Callable[[str], str] = str
    """How a status reads after the noun."""
    address: Callable[[str, int], str] | None = None
    """Is given a status, and the seq of the last visit."""
    changed: Callable[[Core, int], Iterable[tuple[str, int]]] | None = None
    """A quicker way than the journal's to count, by status, those that changed after a seq."""
    in_activity: bool = True


_TOLD: dict[str, Telling] = {}


def tell(kind: type[Entity], telling: Telling = Telling()) -> None:
    """Needed only for a kind that has no node, or that is not told of in the usual way."""
    _TOLD[kind.kind] = telling


def news_since(core: Core, seq: int) -> list[News]:
    tellings = dict.fromkeys(kinds_with_nodes(), Telling()) | _TOLD
    kinds = (kind for kind in core.entities.kinds if kind in tellings)
    return [news for kind in kinds for news in _news_of(core, kind, tellings[kind], seq)]


def _news_of(core: Core, kind: str, telling: Telling, seq: int) -> Iterator[News]:
    changed = telling.changed(core, seq) if telling.changed else core.journal.changed(kind, seq)
    counts = Counter[str]()
    for status, count in changed:
        counts[telling.status(status)] += count
    one = telling.noun or kind
    for status, count in counts.items():
        noun = one if count == 1 else telling.plural or f"{one}s"
        address = telling.address(status, seq) if telling.address else None
        yield News(kind, status, count, noun, telling.verb(status), address)


def activity(core: Core) -> list[Node]:
    """What has changed last, the latest first."""
    kinds = kinds_with_nodes() - {kind for kind, each in _TOLD.items() if not each.in_activity}
    recent = [id for id in core.journal.recent(1000) if kind_of(id) in kinds]
    found: dict[str, Node] = {}
    for node in nodes(core, recent[: 3 * _ACTIVITY]):
        found.setdefault(node.id, node)  # A new thing may have the address of a deleted one.
    return list(found.values())[:_ACTIVITY]
