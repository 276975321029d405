from dataclasses import dataclass

from attrs import frozen

from callboard.agents.conversations.values import Usage
from callboard.kernel.events import Event


# These three also arrive in requests, and pydantic checks a dataclass but not an attrs class.
@dataclass(frozen=True, slots=True)
class Position:
    """Two offsets into the output of an agent's process."""

    start: int = 0
    """Where nothing was half said, so that a new reader can begin there."""
    saved: int = 0
    """Whatever the lines before this gave is in the journal."""


@dataclass(frozen=True, slots=True)
class Fill:
    """One of the agent's usage updates."""

    used: int
    """The tokens in its context, or 0 if it does not know."""
    size: int | None = None
    cost: float | None = None
    """A running total."""
    is_late: bool = False
    """The agent reports only between turns, so this stands for every request since the last."""


@dataclass(frozen=True, slots=True)
class Compaction:
    """One of the agent's own, which it may announce several times."""

    id: str
    is_done: bool


@frozen
class OpenTurn:
    """A prompt whose reply has yet to be recorded."""

    request: int
    """The id that the reply will have."""
    offset: int
    """How much output there was before it."""
    aside: bool = False
    """What the agent says is not for the transcript."""


@frozen
class AcpSessionBegun(Event):
    tag = "acp.begun"
    lineage: str
    session: str


@frozen
class ProcessStarted(Event):
    tag = "acp.process_started"
    job: str
    launch: str
    """A digest of all that cannot be changed once it runs."""


@frozen
class ProcessReady(Event):
    """The process has made or reloaded the session that `agent` knows as `remote`."""

    tag = "acp.process_ready"
    agent: str
    remote: str
    is_fresh: bool
    takes_images: bool


@frozen
class ProcessEnded(Event):
    tag = "acp.process_ended"


@frozen
class Prompted(Event):
    tag = "acp.prompted"
    turn: OpenTurn
    instructions: str
    """A digest of those that the agent has been given."""


@frozen
class Advanced(Event):
    tag = "acp.advanced"
    position: Position
    told: int


@frozen
class Filled(Event):
    tag = "acp.filled"
    fill: Fill
    length: int
    """Of the transcript, when `fill.used` was counted."""
    charged: Usage
    """For the open turn, so far."""


@frozen
class CompactionHeard(Event):
    tag = "acp.compaction_heard"
    compaction: Compaction


@frozen
class TurnEnded(Event):
    tag = "acp.turn_ended"
