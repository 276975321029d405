"""Handoff as a person types it and reads it, for `agent`, its slash commands and `handoff`."""

from typing import Any, Literal

from callboard.client.session import Session
from callboard.handoff.changing import checked
from callboard.handoff.state import Succession
from callboard.kernel.errors import InvalidInputError


def check_setting(typed: str, name: str, value: object) -> Any:
    """The value as the setting holds it. A refusal names what the person `typed`."""
    return checked({name: value}, {name: typed})[name]


def turns_from(typed: str, text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text == "all":
        return "all"
    if not text.removeprefix("-").isdecimal():
        raise InvalidInputError(f"{typed} takes a number of requests, or all; not {text!r}.")
    return int(check_setting(typed, "turns", text))


async def link_to(successor: Session) -> Succession:
    return next(link for link in (await successor.chain()).links if link.session == successor.id)


def whereabouts(name: str, link: Succession) -> str:
    if link.path:
        return f"Its brief is saved in {link.path}"
    return f"Read its brief with: callboard handoff --session {name} --brief {link.session}"
