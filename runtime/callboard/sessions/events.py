from typing import Literal

from attrs import frozen

from callboard.kernel.events import Event

RunEnding = Literal["finished", "interrupted", "crashed"]


@frozen
class LineageCreated(Event):
    """`name` is a path, such as `release/tests`. Other events name a lineage by it."""

    tag = "lineage.created"
    name: str
    head: str


@frozen
class LineageCancelled(Event):
    """All that it and its descendants own at this moment must end. It can be used again."""

    tag = "lineage.cancelled"
    name: str
    cut_off: bool = False
    """Whether the function that ran its agent did this on its way out, and may come back."""


@frozen
class SessionOpened(Event):
    tag = "session.opened"
    lineage: str
    predecessor: str | None = None


@frozen
class SessionRetired(Event):
    tag = "session.retired"
    successor: str


@frozen
class HeadMoved(Event):
    tag = "lineage.head_moved"
    head: str


@frozen
class RunOpened(Event):
    """`tenure` is the owner's, if the run lives in the owner's process and so dies with it."""

    tag = "run.opened"
    program: str
    pid: int
    tenure: str | None = None
    birth: str | None = None
    """Of an attached run's process, if the owner can see it."""
    title: str | None = None
    """What to call it, if its program's name says too little."""


@frozen
class RunEnded(Event):
    tag = "run.ended"
    how: RunEnding
    keys_as: RunEnding | None = None
    """The ending that its keys go by, if that is another: the old run's, if it was refused part-way
    through resuming one; or `finished`, in a second event, once a later run has chosen to redo it.
    """
    exit_code: int | None = None
    """What its program is about to exit with, if it has said."""


@frozen
class RunNoted(Event):
    """What some of its keyed jobs rest on, as digests by label. Their terms hold `name`."""

    tag = "run.noted"
    name: str
    facts: dict[str, str]
    outputs: tuple[str, ...] = ()
    """The files that its stdout and stderr go to."""


@frozen
class RunContinued(Event):
    """A later run has used one of this run's keys, and now answers for all of them."""

    tag = "run.continued"
    by: str
