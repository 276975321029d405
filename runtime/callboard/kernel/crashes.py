"""The record of an actor's crash, from whichever process it ran in."""

from typing import Annotated

from pydantic import Field

from callboard.kernel.bugs import MAX_CRASH_CHARS
from callboard.kernel.core import Core
from callboard.kernel.operations import operation

Text = Annotated[str, Field(max_length=MAX_CRASH_CHARS)]


@operation("actor.report_crash")
def record_crash(core: Core, *, actor: Text, traceback: Text, gave_up: bool = False) -> None:
    """Record that an actor of the caller's process has crashed."""
    core.record_crash(actor, traceback, gave_up)
