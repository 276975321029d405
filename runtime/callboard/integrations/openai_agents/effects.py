"""What the record of a tool or a guardrail holds: its result, and what it did to the context.

The SDK's tools keep state in the run's context object. A replay skips them, so it must be given
that state, or a later tool would find the context as it was at the start.
"""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from callboard.kernel import values
from callboard.kernel.errors import InvalidInputError


class ContextEffect:
    """One call of the user's `function`, which may be async."""

    def __init__(self, context: Any, function: Callable[[], Any | Awaitable[Any]]) -> None:
        self._context, self._function = context, function
        self.has_run = False

    async def run(self) -> tuple[Any, dict[str, str | None]]:
        """Its result, and the fields that it changed. Those that it removed are None."""
        before, self.has_run = _stored_fields(self._context), True
        result = self._function()
        result = await result if inspect.isawaitable(result) else result
        removed = dict.fromkeys(before.keys() - _fields(self._context).keys())
        after = _stored_fields(self._context).items()
        return result, removed | {name: each for name, each in after if before.get(name) != each}

    def restore(self, changes: dict[str, str | None]) -> None:
        if self.has_run:
            return
        context = self._context
        for name, stored in changes.items():
            if isinstance(context, dict):
                if stored is None:
                    context.pop(name, None)
                else:
                    context[name] = values.load(stored)
            elif stored is not None:
                object.__setattr__(context, name, values.load(stored))
            elif hasattr(context, name):
                object.__delattr__(context, name)


def storable(value: Any) -> Any:
    """Or else its text, which is what the SDK would send to the model."""
    try:
        values.dump(value)
    except InvalidInputError:
        return str(value)
    return value


def _fields(context: Any) -> dict[str, Any]:
    if isinstance(context, dict):
        return {name: value for name, value in context.items() if isinstance(name, str)}
    cls: Any = type(context)
    declared = values.field_defaults(cls) or ()
    in_slots = {name: getattr(context, name) for name in declared if hasattr(context, name)}
    return in_slots | getattr(context, "__dict__", {})


def _stored_fields(context: Any) -> dict[str, str]:
    stored = {}
    for name, value in _fields(context).items():
        with suppress(InvalidInputError):  # A client or a connection, which each process makes.
            stored[name] = values.dump(value)
    return stored
