"""A function with its arguments, and the digest by which a key tells whether they are the same."""

import hashlib
import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

import attrs
from attrs import frozen
from pydantic import BaseModel

from callboard.kernel.errors import InvalidInputError

_MAX_DEPTH = 50
_PLUMBING = {"_thread", "anyio", "asyncio", "callboard", "queue", "threading", "trio"}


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
    inner = _unwrapped(function)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise InvalidInputError(f"{name_of(function)} is a generator. A job returns one result.")


def is_async(function: Callable[..., Any]) -> bool:
    inner = _unwrapped(function)
    return inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(type(inner).__call__)


def name_of(function: object) -> str:
    inner = _unwrapped(function)
    named = inner if hasattr(inner, "__qualname__") else type(inner)
    return f"{getattr(named, '__module__', None)}:{named.__qualname__}"


def _unwrapped(function: Any) -> Any:
    while isinstance(function, partial):
        function = function.func
    return function


def digests(function: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[str]:
    """Equal in any process for the same function, by name, and equal arguments.

    The function's code and closure are left out, so that a script can be mended and resumed.
    """
    prefix = _describe(function, ())
    texts = (f"{prefix}{_describe(args, ())}".encode(errors="surrogatepass") for args in arguments)
    return [hashlib.blake2b(text, digest_size=12).hexdigest() for text in texts]


def _describe(value: Any, path: tuple[int, ...]) -> str:
    cls = type(value)
    if value is None or cls in (str, bytes, float, bool):
        return repr(value)
    if cls is int:
        return hex(value)
    if id(value) in path:
        return "..."
    if len(path) > _MAX_DEPTH:
        raise InvalidInputError(f"A keyed job's arguments nest at most {_MAX_DEPTH} deep.")
    path = (*path, id(value))
    if isinstance(value, list | tuple):
        parts = [_describe(item, path) for item in value]
    elif isinstance(value, set | frozenset):
        parts = sorted(_describe(item, path) for item in value)
    elif isinstance(value, dict):
        parts = sorted(_describe(item, path) for item in value.items())
    else:
        parts = [_describe(part, path) for part in _parts(value)]
    return f"{cls.__name__}({','.join(parts)})"


def _parts(value: Any) -> list[Any]:
    cls = type(value)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [name_of(value), value.__self__]
    if inspect.isroutine(value) or inspect.isclass(value):
        return [name_of(value)]
    if inspect.ismodule(value):
        return [value.__name__]
    if cls.__module__.partition(".")[0] in _PLUMBING:
        return [getattr(value, "id", None), getattr(value, "name", None)]
    if isinstance(value, BaseModel):
        return [dict(value)]
    if attrs.has(cls):
        return [attrs.asdict(value, recurse=False)]
    # Pickle is asked only for the object's state, and to say if it has any that can be copied.
    with suppress(pickle.PicklingError, TypeError, AttributeError, RecursionError):
        if hasattr(value, "__dataclass_fields__"):
            return [{name: getattr(value, name) for name in value.__dataclass_fields__}]
        if "<locals>" not in cls.__qualname__:
            pickle.dumps(value)
        _, *state = value.__reduce_ex__(4)
        return [list(part) if hasattr(part, "__next__") else part for part in state]
    # It holds a socket, a lock or the like, whose changing insides are no argument.
    return [{k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}]
