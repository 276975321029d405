from typing import Literal

from attrs import Factory, frozen

from callboard.kernel.events import Event

Mode = Literal["all", "any"]


@frozen
class Rule:
    """Fire once `need` leaves have settled, or with `successes`, have succeeded."""

    mode: Mode
    need: int
    successes: bool = False
    fail_fast: bool = False


@frozen
class WaitCreated(Event):
    tag = "wait.created"
    lineage: str
    leaves: tuple[str, ...]
    rule: Rule
    covers: dict[str, tuple[str, ...]] = Factory(dict)
    """The streams that a leaf stood for when the wait was made, such as a group's members."""
    run: str | None = None
    timeout_s: float | None = None
    depth: int = 1
    digest: str | None = None
    """Of the question, so that asking again joins this wait. None if no caller asked it."""
    parent: str | None = None
    for_model: bool = False
    """Then its patterns are matched with secrets blanked."""


@frozen
class WaitJoined(Event):
    tag = "wait.joined"
    run: str | None = None


@frozen
class LeafSettled(Event):
    tag = "wait.leaf_settled"
    leaf: str
    status: str
    ok: bool
    value: str | None = None
    source: str | None = None
    """The stream that decided it."""


@frozen
class WaitFired(Event):
    tag = "wait.fired"
    ok: bool
    winner: str | None = None
    as_of: float | None = None
    """When the deciding leaf settled, which may be long before the wait learned of it."""


@frozen
class WaitTimedOut(Event):
    tag = "wait.timed_out"


@frozen
class WaitCancelled(Event):
    tag = "wait.cancelled"
    swept: bool = False
    """It was not singled out, but went with its session or its workflow."""


@frozen
class WaitReopened(Event):
    """It was swept, and its workflow has been retried."""

    tag = "wait.reopened"


@frozen
class WaitResumed(Event):
    """Its outcome has been handed to whoever asked."""

    tag = "wait.resumed"


@frozen
class SignalSent(Event):
    tag = "signal.sent"
    lineage: str
    name: str
    payload: str


@frozen
class SignalTaken(Event):
    """`by` is None if a cancel of its lineage dropped it."""

    tag = "signal.taken"
    by: str | None = None
