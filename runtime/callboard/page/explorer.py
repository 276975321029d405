"""What features list in the explorer: under a session, or under a heading of their own."""

from collections.abc import Callable, Collection, Iterable, Sequence

from attrs import frozen

from callboard.kernel.core import Core
from callboard.page.nodes import Node
from callboard.page.sources import Sources


@frozen
class Heading:
    title: str
    address: str | None = None
    """Of the view that the title opens. Without one, a heading that has no rows is left out."""
    rows: Sequence[Node] = ()
    """A few, since they are sent whenever the store moves."""


headings = Sources[Callable[[Core], Heading]]()

owned = Sources[Callable[[Core, str, Collection[str]], Iterable[str]]]()
"""Each is given a session's name and the kinds that a person has hidden, and gives a few ids."""
