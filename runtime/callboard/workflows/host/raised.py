"""An exception as a stored value, so that `except` takes the same branch at each replay.

It is rebuilt from its class, its `args` and its attributes. No pickle is read, and none of the
class's own `__init__` runs. An attribute that cannot be stored is left out.
"""

import json
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any

from attrs import frozen
from pydantic import ValidationError

from callboard.kernel import api_keys, values
from callboard.kernel.errors import CallboardError, InvalidInputError

_NOT_STATE = ("__suppress_context__", "__weakref__")
_LONGEST_BODY = 65_536


@frozen
class RecordedResponse:
    """What is kept of an error's HTTP response. Its headers and its request may hold secrets."""

    status_code: int
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


def dump(error: Exception) -> str | None:
    """None if it would not come back as an error of the same class with the same message."""
    with suppress(Exception):  # Its class may refuse any part of this, with any error.
        stored = values.dump(_take_apart(error))
        back = load(stored)
        if type(back) is type(error) and str(back) == str(error):
            return api_keys.redact(stored)
    return None


def load(stored: str) -> Exception:
    """Raises CallboardError if this process has no such class."""
    return _put_together(*values.load(stored))


def _take_apart(error: BaseException) -> list[Any]:
    cls: type = type(error)
    name = values.class_name(cls)
    if isinstance(error, BaseExceptionGroup):
        return [name, [error.message, [_take_apart(each) for each in error.exceptions]], {}]
    if isinstance(error, ValidationError):
        return [name, [error.title, _problems(error)], {}]
    args = [each if _is_storable(each) else _shown(each, len(error.args)) for each in error.args]
    attributes = _attributes(error)
    response = attributes.get("response")
    if isinstance(getattr(response, "status_code", None), int) and not _is_storable(response):
        attributes["response"] = _recorded(response)
    kept = {k: v for k, v in attributes.items() if _is_storable(v)}
    if lost := ", ".join(k for k in attributes if k not in kept):
        note = f"This error was rebuilt from its record, without what cannot be stored: {lost}."
        kept["__notes__"] = [*kept.get("__notes__", ()), note]
    return [name, args, kept]


def _recorded(response: Any) -> RecordedResponse:
    text = ""
    with suppress(Exception):  # A streamed body that was never read raises its client's own error.
        text = response.text[:_LONGEST_BODY]
    return RecordedResponse(int(response.status_code), text)


def _problems(error: ValidationError) -> list[dict[str, Any]]:
    """That of a user's validator holds its exception, of which pydantic shows only the text."""
    problems: list[Any] = error.errors(include_url=False)
    for context in (each["ctx"] for each in problems if "error" in each.get("ctx", ())):
        context["error"] = str(context["error"])
    return problems


def _shown(argument: object, among: int) -> str:
    """As the message of an exception shows it."""
    return str(argument) if among == 1 else repr(argument)


def _attributes(error: BaseException) -> dict[str, Any]:
    """With those in slots, where the built-in errors keep such as `errno`."""
    members = (each for cls in type(error).__mro__ for each in vars(cls).items())
    slots = [k for k, v in members if isinstance(v, MemberDescriptorType) and k not in _NOT_STATE]
    is_built_in = isinstance(error, OSError)  # To it, a file that is None differs from no file.
    found = {name: getattr(error, name) for name in slots if hasattr(error, name)}
    return {k: v for k, v in found.items() if v is not None or not is_built_in} | vars(error)


def _is_storable(value: object) -> bool:
    try:
        values.dump(value)
    except InvalidInputError:
        return False
    return True


def _put_together(name: str, args: list[Any], attributes: dict[str, Any]) -> Exception:
    cls = values.class_named(name)
    if not issubclass(cls, Exception):
        raise CallboardError(f"{name} is no longer an exception.")
    if issubclass(cls, ExceptionGroup):
        return cls(args[0], [_put_together(*each) for each in args[1]])
    if issubclass(cls, ValidationError):
        return cls.from_exception_data(*args)
    error: Exception = cls.__new__(cls)
    for attribute, value in {"args": tuple(args), **attributes}.items():
        object.__setattr__(error, attribute, value)
    return error
