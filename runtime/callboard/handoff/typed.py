"""Settings as a person types and reads them, on the page and in the shell alike."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from callboard.agents.conversations.values import Settings
from callboard.handoff.settings import HandoffSettings, merged
from callboard.kernel.text import figure


def from_text(typed: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The changes, and the settings to reset, which are those left empty."""
    texts = {name: text.strip() for name, text in typed.items()}
    changes = {name: _value(name, text) for name, text in texts.items() if text}
    return changes, [name for name in texts if name not in changes]


def _value(name: str, text: str) -> object:
    """Most stay text, which the settings convert to their own types."""
    if text == "none" or (name, text) == ("turns", "all"):
        return None
    if name == "successor.tools":
        return text.replace(",", " ").split()
    return os.path.expanduser(text) if name in ("folder", "successor.cwd") else text


def by_name(settings: HandoffSettings, overrides: Settings) -> dict[str, object]:
    """With the overrides that the next successor will have, whichever handoff made them."""
    values: dict[str, object] = asdict(settings) | {"turns": settings.turns or "all"}
    del values["successor"]
    successor = asdict(merged(overrides, settings.successor))
    return values | {f"successor.{part}": value for part, value in successor.items()}


def as_text(value: object, comma: str = ",") -> str:
    if isinstance(value, tuple):
        return comma.join(value)
    if isinstance(value, float):
        return figure(value).replace(",", "")
    return value if isinstance(value, str) else str(value).lower()
