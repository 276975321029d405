"""Who has a workflow's job. It is `running` from its first start to its end, held or not."""

from dataclasses import dataclass
from typing import Literal, assert_never

from attrs import Factory, define, frozen

from callboard.kernel.events import Event

Release = Literal["parked", "woken", "paused", "cut_off", "crashed", "ended"]
"""`cut_off` is a pause that did not wait for a step."""


@dataclass(frozen=True, slots=True)
class Awaited:
    """What a workflow waits for. Any one of these wakes it."""

    until: float | None = None
    messages: tuple[str, ...] = ()
    settled: tuple[tuple[str, ...], ...] = ()
    """Sets of jobs and waits. A set wakes it once none of its members is live."""
    polls: tuple[tuple[str, str], ...] = ()
    """Operations that only wait, each with its arguments as JSON. One wakes it by replying."""


IN_MEMORY = Awaited()
"""For what only the workflow's own process can await, so that it cannot park."""


@frozen
class JobHeld(Event):
    """A run has the workflow, and no other may record for it. This event's seq names the hold."""

    tag = "job.held"
    run: str


@frozen
class JobReleased(Event):
    tag = "job.released"
    why: Release
    awaited: Awaited | None = None
    again: tuple[str, ...] = ()
    """Jobs of its own that get a new attempt if it does."""


@frozen
class JobCleared(Event):
    """The workflow has finished a step since a process last died under it."""

    tag = "job.cleared"


@frozen
class JobAdopted(Event):
    """The workflow has started a job, a group or a wait, which is kept as long as it is."""

    tag = "job.adopted"
    child: str


@frozen
class JobSignalled(Event):
    """The workflow has been sent a message, which is in its log."""

    tag = "job.signalled"


CustodyEvent = JobHeld | JobReleased | JobCleared | JobAdopted | JobSignalled


@define
class Custody:
    run: str | None = None
    hold: int = 0
    released: JobReleased | None = None
    """How the last hold ended, unless it is held."""
    deaths: int = 0
    """How many processes in a row have died while they held it, with no step finished between."""
    children: dict[str, None] = Factory(dict)
    messages: int = 0

    def apply(self, event: CustodyEvent, seq: int) -> None:
        match event:
            case JobHeld():
                self.run, self.hold, self.released = event.run, seq, None
            case JobReleased():
                self.run, self.released = None, event
                self.deaths = 0 if event.awaited else self.deaths + (event.why == "crashed")
            case JobCleared():
                self.deaths = 0
            case JobAdopted():
                self.children[event.child] = None
            case JobSignalled():
                self.messages += 1
            case _:
                assert_never(event)

    def end(self) -> None:
        """The attempt is over."""
        self.run, self.deaths = None, 0
        if self.released and self.released.why != "ended":
            self.released = None

    @property
    def awaited(self) -> Awaited | None:
        """None unless it is parked."""
        return self.released.awaited if self.released else None
