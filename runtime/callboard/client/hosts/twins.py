"""How a blocking handle wraps its async twin.

The twins run on the caller's thread. Their client blocks instead of suspending, so a single
`send` takes any of their coroutines to its end.
"""

from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

TWINS: dict[type, type["Twin"]] = {}


def drive(awaitable: Awaitable[T]) -> T:
    try:
        awaitable.__await__().send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("A handle awaited something other than its client.")


def iterate(items: AsyncIterator[Any]) -> Iterator[Any]:
    """Not a generator: after one error or Ctrl-C, that would claim to have reached the end."""
    return iter(lambda: wrap(drive(anext(items, None))), None)


def wrap(value: Any) -> Any:
    """An async handle, or a list of them, as blocking ones. Anything else stays as it is."""
    if isinstance(value, list) and value and type(value[0]) in TWINS:
        return [wrap(each) for each in value]
    return TWINS[type(value)](value) if type(value) in TWINS else value


class Twin:
    def __init_subclass__(cls, of: type | None = None) -> None:
        """An async handle of the type `of` is wrapped in `cls` whenever a call returns one."""
        super().__init_subclass__()
        if of:
            TWINS[of] = cls

    def __init__(self, twin: Any) -> None:
        self._twin = twin

    def __repr__(self) -> str:
        return repr(self._twin)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Twin) and bool(self._twin == other._twin)

    def __hash__(self) -> int:
        return hash(self._twin)
