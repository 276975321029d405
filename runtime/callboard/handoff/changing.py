"""Checking a change to the handoff settings, the same way for every surface.

A part of `successor` is named as a setting of its own, such as `successor.tools`.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.values import Settings
from callboard.handoff.service import Handoffs
from callboard.handoff.settings import HandoffSettings
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import refusal
from callboard.kernel.text import ungrouped

Labels = Mapping[str, str]
"""What a person sees settings called, for a refusal."""

_PARTS = {f"successor.{each.name}": each.name for each in fields(Settings)}
_NAMES = [*(each.name for each in fields(HandoffSettings) if each.name != "successor"), *_PARTS]


def configure(
    core: Core,
    session: str,
    changes: dict[str, Any],
    reset: Collection[str] = (),
    labels: Labels = {},
) -> HandoffSettings:
    """An override that is taken out of the settings is also lifted, if it is in force."""
    handoffs = core.service(Handoffs)
    before = handoffs.chosen(session).successor
    reset = [each for name in reset for each in (_PARTS if name == "successor" else [name])]
    _check_names(reset)
    given = checked(changes, labels)
    check_usable(core, session, given, labels)
    own = {name: value for name, value in handoffs.peek(session).own.items() if name not in reset}
    parts = dict.fromkeys(_PARTS[name] for name in reset if name in _PARTS)
    if "successor" in changes:  # It takes the place of the last one whole.
        parts |= {part: None for part, value in asdict(before).items() if value is not None}
    parts |= {_PARTS[name]: value for name, value in given.items() if name in _PARTS}
    own |= {name: value for name, value in given.items() if name not in _PARTS}
    if parts:
        own["successor"] = replace(before, **parts)
    return handoffs.choose(session, own, [part for part, value in parts.items() if value is None])


def checked(changes: dict[str, Any], labels: Labels = {}) -> dict[str, Any]:
    """Each value as its setting's own type. Numbers may be text, as in "200,000"."""
    flat = {name: value for name, value in changes.items() if name != "successor"}
    successor = changes.get("successor", {})
    if isinstance(successor, Settings):
        successor = asdict(successor)
    if not isinstance(successor, dict):
        raise InvalidInputError("successor: give a dict, such as {'effort': 'low'}.")
    flat |= {f"successor.{part}": value for part, value in successor.items()}
    _check_names(flat)
    return {name: _converted(name, value, labels.get(name, name)) for name, value in flat.items()}


def _check_names(names: Collection[str]) -> None:
    if unknown := {*names} - {*_NAMES}:
        raise InvalidInputError(
            f"{min(unknown)!r} is not a handoff setting. They are: {', '.join(_NAMES)}."
        )


def _converted(name: str, value: Any, label: str) -> Any:
    value = ungrouped(value) if isinstance(value, str) else value
    part = _PARTS.get(name)
    try:
        found = _adapter().validate_python({"successor": {part: value}} if part else {name: value})
    except ValidationError as error:
        raise InvalidInputError(f"{label}: {refusal(name, error).problems[0].message}.") from None
    return getattr(found.successor, part) if part else getattr(found, name)


@cache
def _adapter() -> "TypeAdapter[HandoffSettings]":
    return TypeAdapter(HandoffSettings)


def check_usable(core: Core, session: str, given: dict[str, Any], labels: Labels) -> None:
    """Refuse what would be saved, and would then stop the agent or lose a brief."""
    tools = given.get("successor.tools")
    conversation = core.service(Conversations).peek(session)
    has = core.service(Handoffs).tools_of(conversation)
    faults = {
        "folder": _fault_of_folder(given.get("folder"), is_made=True),
        "successor.model": _fault_of_model(given.get("successor.model")),
        "successor.cwd": _fault_of_folder(given.get("successor.cwd"), is_made=False),
        "successor.tools": _fault_of_tools(tools, has) if tools and has is not None else None,
    }
    for name, fault in faults.items():
        if fault:
            raise InvalidInputError(f"{labels.get(name, name)}: {fault}.")


def _fault_of_folder(path: str | None, *, is_made: bool) -> str | None:
    if path is None:
        return None
    if not path.startswith("/") or "\0" in path:
        return f"it should be an absolute path, not {path!r}"
    while is_made and not os.path.lexists(path):
        path = os.path.dirname(path)
    return None if os.path.isdir(path) else f"{path!r} is not a folder"


def _fault_of_model(name: str | None) -> str | None:
    """Only an outside agent's name can be judged here. Any other is for its endpoint to know."""
    from callboard.agents.models.naming import model_named

    try:
        if name and name.startswith("acp:"):
            model_named(name)
    except InvalidInputError as error:
        return str(error).removesuffix(".")
    return None


def _fault_of_tools(names: tuple[str, ...], has: tuple[str, ...]) -> str | None:
    from callboard.agents.tools.catalogue import BUILT_IN, PROMPTS

    own = [name for name in has if name not in BUILT_IN]
    usable = [*dict.fromkeys([*(BUILT_IN[name].set for name in has if name in BUILT_IN), *own])]
    choices = f"The agent has: {', '.join(usable) or 'no tools'}"
    if unknown := {*names} - {*has, *BUILT_IN, *PROMPTS}:
        return f"there is no tool or set {min(unknown)!r}. {choices}"
    if not {*names} & {*has, *usable}:
        return f"with {', '.join(names)}, a successor has no tools. {choices}"
    return None
