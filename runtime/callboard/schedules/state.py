from typing import Literal, Self, assert_never

from attrs import define

from callboard.kernel.events import Entity, Listing
from callboard.schedules import events as e

MAX_LIVE, MAX_PER_AGENT, PROMPT_CHARS = 10_000, 100, 16_384
ARGUMENTS_CHARS = 65_536

ScheduleStatus = Literal["active", "paused", "done", "deleted"]
ScheduleEvent = e.ScheduleFired | e.SchedulePaused | e.ScheduleResumed | e.ScheduleDeleted


@define
class Schedule(Entity):
    kind = "schedule"
    events = (e.ScheduleCreated, *ScheduleEvent.__args__)

    spec: e.ScheduleCreated
    due: float
    changed_at: float
    status: ScheduleStatus = "active"
    fired: int = 0
    skipped: int = 0
    fired_at: float | None = None
    fired_seq: int = 0
    last: str | None = None
    """The job or the mail that it last made."""
    held: bool = False
    """Paused, and not by an agent."""

    @classmethod
    def create(cls, event: e.ScheduleCreated, seq: int, at: float) -> Self:
        return cls(event.id, event, event.due, at)

    def apply(self, event: ScheduleEvent, seq: int, at: float) -> None:
        self.changed_at = at
        match event:
            case e.ScheduleFired():
                if event.made:
                    self.fired, self.fired_at, self.last = self.fired + 1, at, event.made
                    self.fired_seq = seq
                else:
                    self.skipped += 1
                self.status, self.due = ("active", event.due) if event.due else ("done", self.due)
            case e.SchedulePaused():
                self.status, self.held = "paused", not event.by_agent
            case e.ScheduleResumed():
                self.status, self.due, self.held = "active", event.due, False
            case e.ScheduleDeleted():
                self.status = "deleted"
            case _:
                assert_never(event)

    @property
    def key(self) -> str | None:
        return self.spec.key

    @property
    def anchor(self) -> float:
        """What intervals count from: the first time, unless the clock was set back past it."""
        return min(self.spec.due, self.due)

    @property
    def is_live(self) -> bool:
        return self.status in ("active", "paused")

    @property
    def label(self) -> str:
        spec = self.spec
        work = spec.workflow.name if spec.workflow else spec.command and spec.command.text
        return spec.label or work or spec.prompt or ""

    def listing(self) -> Listing:
        return Listing(self.is_live, self.status, self.spec.lineage, self.key)
