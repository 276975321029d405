"""Checking a change to the handoff settings."""

from dataclasses import fields, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from callboard.handoff.settings import HandoffSettings
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import explain


def changed(settings: HandoffSettings, changes: dict[str, Any]) -> HandoffSettings:
    names = [each.name for each in fields(settings)]
    if unknown := changes.keys() - {*names}:
        raise InvalidInputError(
            f"{min(unknown)!r} is not a handoff setting. They are: {', '.join(names)}."
        )
    try:
        checked = _adapter().validate_python(changes)
    except ValidationError as error:
        raise InvalidInputError(explain("handoff settings", error)) from None
    for name, path in (("folder", checked.folder), ("successor.cwd", checked.successor.cwd)):
        if path and (not path.startswith("/") or "\0" in path):
            raise InvalidInputError(f"{name} must be an absolute path, not {path!r}.")
    return replace(settings, **{name: getattr(checked, name) for name in changes})


@cache
def _adapter() -> "TypeAdapter[HandoffSettings]":
    return TypeAdapter(HandoffSettings)
