"""Handoff as a person types it and reads it, for `agent`, its slash commands and `handoff`."""

from typing import Literal

from callboard.client.session import Session
from callboard.handoff.changing import changed
from callboard.handoff.settings import HandoffSettings
from callboard.handoff.state import Succession
from callboard.kernel.errors import InvalidInputError


def check_setting(typed: str, name: str, value: object) -> HandoffSettings:
    """The defaults with that change. A refusal names what the person `typed`."""
    try:
        return changed(HandoffSettings(), {name: value})
    except InvalidInputError as error:
        raise InvalidInputError(f"{typed}: {str(error).split(f'{name}: ', 1)[-1]}") from None


def turns_from(typed: str, text: str | None) -> int | Literal["all"] | None:
    if text is None:
        return None
    if text == "all":
        return "all"
    if not text.removeprefix("-").isdecimal():
        raise InvalidInputError(f"{typed} takes a number of requests, or all; not {text!r}.")
    return check_setting(typed, "turns", text).turns


async def link_to(successor: Session) -> Succession:
    return next(link for link in (await successor.chain()).links if link.session == successor.id)


def whereabouts(name: str, link: Succession) -> str:
    if link.path:
        return f"Its brief is saved in {link.path}"
    return f"Read its brief with: callboard handoff --session {name} --brief {link.session}"
