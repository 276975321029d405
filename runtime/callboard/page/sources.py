"""The functions that features register with one part of the page."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Sources(Generic[F]):
    """They come in the order of their modules' names, whichever was imported first."""

    def __init__(self) -> None:
        self._functions: list[F] = []

    def register(self, function: F) -> F:
        self._functions.append(function)
        self._functions.sort(key=lambda each: each.__module__)
        return function

    def __iter__(self) -> Iterator[F]:
        return iter(self._functions)
