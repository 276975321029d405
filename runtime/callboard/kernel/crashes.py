"""The record of an actor's crash, from whichever process it ran in."""

from typing import Annotated

from pydantic import Field

from callboard.kernel import api_keys
from callboard.kernel.core import Core
from callboard.kernel.events import ActorCrashed, Crash
from callboard.kernel.operations import operation

_MAX_CHARS = 16_000
Text = Annotated[str, Field(max_length=_MAX_CHARS)]


def storable(text: str) -> str:
    return api_keys.redact(text)[-_MAX_CHARS:].encode(errors="replace").decode()


@operation("actor.report_crash")
def record_crash(core: Core, *, actor: Text, traceback: Text, gave_up: bool = False) -> None:
    """Record that an actor of the caller's process has crashed."""
    core.emit(ActorCrashed(core.entities.new_id(Crash), actor, traceback, gave_up))
