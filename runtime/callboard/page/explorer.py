"""What the explorer lists under a session."""

from collections.abc import Callable, Collection, Iterable

from callboard.kernel.core import Core
from callboard.page.sources import Sources

owned = Sources[Callable[[Core, str, Collection[str]], Iterable[str]]]()
"""Each is given a session's name and the kinds that a person has hidden, and gives a few ids."""
