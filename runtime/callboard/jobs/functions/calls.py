"""A function with its arguments, and what kind of function it is."""

import inspect
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import Any

from attrs import frozen

from callboard.kernel.errors import InvalidInputError


@frozen
class Function:
    """What the calls of one `spawn` or `map` share."""

    call: Callable[..., Any]
    threaded: bool
    context: Context
    timeout_s: float | None
    max_output: int
    on_trio: bool = False
    """It is ours, and stays on Trio whatever loop the host has."""
    session: str = ""
    name: str = ""
    trace: str | None = None


Call = tuple[Function, tuple[Any, ...]]


def check_function(function: object) -> None:
    if inspect.iscoroutine(function):
        name = function.__name__
        function.close()  # Spares the user a second warning, that it was never awaited.
        raise InvalidInputError(
            f"Got the coroutine object {name}(...) where a function belongs. Pass the function "
            f"and its arguments apart: spawn({name}, arg), not spawn({name}(arg))."
        )
    if not callable(function):
        hint = " To start a command, use run()." if isinstance(function, str | list) else ""
        raise InvalidInputError(f"A {type(function).__name__} is not a function.{hint}")
    inner = unwrapped(function)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise InvalidInputError(f"{name_of(function)} is a generator. A job returns one result.")


def is_async(function: Callable[..., Any]) -> bool:
    inner = unwrapped(function)
    return inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(type(inner).__call__)


def name_of(function: object) -> str:
    inner = unwrapped(function)
    named = inner if hasattr(inner, "__qualname__") else type(inner)
    return f"{getattr(named, '__module__', None)}:{named.__qualname__}"


def unwrapped(function: Any) -> Any:
    """Without any `partial` around it."""
    while isinstance(function, partial):
        function = function.func
    return function
