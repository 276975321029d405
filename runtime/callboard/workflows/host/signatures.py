"""What tells one call of `flow` from another: its name and its arguments, or its key."""

from contextlib import suppress
from functools import partial
from typing import Any

from callboard.jobs.functions.calls import unwrapped
from callboard.jobs.functions.digests import fingerprint
from callboard.kernel.errors import InvalidInputError

_CONSTANTS = (str, bytes, int, float, bool)


def held_by(function: Any) -> list[object]:
    """Its defaults, and then the values in its closure."""
    held = list(function.__defaults__ or ())
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is not yet assigned.
            held.append(cell.cell_contents)
    return held


def name_of(function: Any) -> str:
    """Without its module, or the function that it is defined in, so that it can be moved."""
    function = unwrapped(function)
    named = function if hasattr(function, "__qualname__") else type(function)
    return str(named.__qualname__.rpartition("<locals>.")[2])


def of_key(key: object) -> str:
    if not isinstance(key, str) or not 0 < len(key) <= 1000:
        raise InvalidInputError(f"A key is text of 1 to 1,000 characters, not {key!r:.100}.")
    return fingerprint((key,))


def of_call(name: str, *arguments: object) -> str:
    try:
        return fingerprint((name, arguments))
    except InvalidInputError as error:
        raise InvalidInputError(
            f"The arguments of {name!r} could not be recognised after a restart, so give it a "
            f"`key=`. {str(error).partition('. ')[0].removesuffix('.')}."
        ) from None


def of(name: str, key: str | None, *arguments: object) -> str:
    return of_call(name, *arguments) if key is None else of_key(key)


def of_step(name: str, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    while isinstance(function, partial):
        args, keywords = (*function.args, *args), function.keywords | keywords
        function = function.func
    if getattr(function, "__name__", None) == "<lambda>":
        args = (*_constants_in(function), *args)
    return of_call(name, *args, *sorted(keywords.items()))


def _constants_in(function: Any) -> list[object]:
    """A lambda has no name to go by, and takes its arguments from around it."""
    constants = (each for each in held_by(function) if isinstance(each, _CONSTANTS))
    return [function.__code__.co_names, *constants]


def is_same(one: Any, other: Any) -> bool:
    """Whether two functions with one signature would do the same."""
    while isinstance(one, partial) and isinstance(other, partial):
        one, other = one.func, other.func
    if one == other:
        return True
    if getattr(one, "__code__", 0) is not getattr(other, "__code__", 1) or hasattr(one, "__self__"):
        return False
    return _enclosed(one) == _enclosed(other)


def _enclosed(function: Any) -> list[object]:
    return [each if isinstance(each, _CONSTANTS) else id(each) for each in held_by(function)]
