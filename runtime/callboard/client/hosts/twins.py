"""How a blocking handle wraps its async twin.

The twins run on the caller's thread. Their client blocks instead of suspending, so a single
`send` takes any of their coroutines to its end.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

_TWINS: dict[type, type["Twin"]] = {}


def drive(awaitable: Awaitable[T]) -> T:
    try:
        awaitable.__await__().send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("A handle awaited something other than its client.")


def iterate(items: AsyncIterator[Any]) -> Iterator[Any]:
    """Not a generator: after one error or Ctrl-C, that would claim to have reached the end."""
    return iter(lambda: _wrap(drive(anext(items, None))), None)


def _wrap(value: Any) -> Any:
    if isinstance(value, list) and value and type(value[0]) in _TWINS:
        return [_wrap(each) for each in value]
    return _TWINS[type(value)](value) if type(value) in _TWINS else value


def _blocking(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def call(self: "Twin", /, *args: Any, **kwargs: Any) -> Any:
        result = method(self._twin, *args, **kwargs)
        if isinstance(result, Coroutine):
            return _wrap(drive(result))
        return iterate(result) if isinstance(result, AsyncIterator) else _wrap(result)

    return call


# These two give `_blocking` its types: the twin's parameters, and its result or the one named.


def same(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    return _blocking(method)  # type: ignore[no-any-return]


class Giving(Generic[T]):
    def __call__(
        self, method: Callable[Concatenate[Any, P], Any]
    ) -> Callable[Concatenate[Any, P], T]:
        return _blocking(method)  # type: ignore[no-any-return]


class Twin:
    def __init_subclass__(cls, of: type | None = None) -> None:
        """An async handle of the type `of` is wrapped in `cls` whenever a call returns one."""
        super().__init_subclass__()
        if of:
            _TWINS[of] = cls

    def __init__(self, twin: Any) -> None:
        self._twin = twin

    def __repr__(self) -> str:
        return repr(self._twin)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Twin) and bool(self._twin == other._twin)

    def __hash__(self) -> int:
        return hash(self._twin)


class Named(Twin):
    @property
    def id(self) -> str:
        return str(self._twin.id)
