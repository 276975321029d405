"""What a new runtime must know to take an outside agent up where the last one left it."""

from typing import Self, assert_never

from attrs import Factory, define, frozen

from callboard.acp import events as e
from callboard.agents.conversations.values import Usage
from callboard.kernel.events import Entity, Listing

AcpEvent = (
    e.ProcessStarted
    | e.ProcessReady
    | e.ProcessEnded
    | e.Prompted
    | e.Advanced
    | e.Filled
    | e.CompactionHeard
    | e.TurnEnded
)


@frozen
class Unheard:
    """The output of a process that ended between turns. From `offset` on, it is not recorded."""

    job: str
    offset: int


@define
class AcpSession(Entity):
    """One of our sessions, as an outside agent has it. It may outlast many processes."""

    kind = "acp"
    events = (e.AcpSessionBegun, *AcpEvent.__args__)
    prunable = False  # A conversation is not, and can always be taken up again.

    lineage: str
    session: str
    process: e.ProcessStarted | None = None
    """The latest."""
    is_running: bool = False
    is_ready: bool = False
    opened: e.ProcessReady | None = None
    turns: int = 0
    turn: e.OpenTurn | None = None
    position: e.Position = Factory(e.Position)
    unheard: Unheard | None = None
    """Of an earlier process. It goes with the first record of the next turn."""
    told: int = 0
    """How many of the transcript's messages the agent is known to have had, or said."""
    instructions: str = ""
    fill: e.Fill | None = None
    filled_at: int = 0
    """The transcript's length when that was counted."""
    has_fallen: bool = False
    """Whether its latest change was a fall, as at a compaction."""
    charged: Usage = Factory(Usage)
    """For the latest turn."""
    compaction: e.Compaction | None = None

    @classmethod
    def create(cls, event: e.AcpSessionBegun, seq: int, at: float) -> Self:
        return cls(event.id, event.lineage, event.session)

    def apply(self, event: AcpEvent, seq: int, at: float) -> None:
        match event:
            case e.ProcessStarted():
                if self._is_between_turns and not self.unheard:
                    self.unheard = Unheard(self.job, self.position.saved)
                self.process, self.is_running, self.is_ready = event, True, False
                self.turn, self.position = None, e.Position()
            case e.ProcessReady():
                self.opened, self.is_ready = event, True
                if event.is_fresh:
                    self.told, self.fill, self.has_fallen = 0, None, False
            case e.ProcessEnded():
                self.is_running = False
            case e.Prompted():
                self.turn, self.instructions = event.turn, event.instructions
                self.turns, self.charged = self.turns + 1, Usage()
            case e.Advanced():
                self.position, self.told = event.position, event.told
                if self.turn:
                    self.unheard = None
            case e.Filled():
                if self.fill and event.fill.used != self.fill.used:
                    self.has_fallen = event.fill.used < self.fill.used
                self.fill, self.filled_at, self.charged = event.fill, event.length, event.charged
            case e.CompactionHeard():
                self.compaction = event.compaction
            case e.TurnEnded():
                self.turn = None
            case _:
                assert_never(event)

    @property
    def _is_between_turns(self) -> bool:
        return self.is_ready and not self.turn and self.position.start == self.position.saved

    @property
    def job(self) -> str:
        assert self.process
        return self.process.job

    def listing(self) -> Listing:
        status = "running" if self.is_running else "ended"
        return Listing(self.is_running, status, self.lineage, self.session)
