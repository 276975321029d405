from typing import Self

from attrs import define

from callboard.kernel.events import Entity, Listing
from callboard.mcp.guests.events import GuestArrived, GuestEntered, GuestLeft

RESERVED_S = 30.0


@define
class Guest(Entity):
    kind = "guest"
    events = (GuestArrived, GuestEntered, GuestLeft)
    prunable = False

    arrived: GuestArrived
    client: str
    entered_at: float
    runs: tuple[str, ...] = ()
    reserved: bool = False
    host_session: str | None = None
    host_pid: int | None = None
    host_birth: str | None = None

    @classmethod
    def create(cls, event: GuestArrived, seq: int, at: float) -> Self:
        return cls(event.id, event, event.client, at)

    def apply(self, event: GuestEntered | GuestLeft, seq: int, at: float) -> None:
        if isinstance(event, GuestLeft):
            self.runs = tuple(run for run in self.runs if run != event.run)
        else:
            self.runs, self.reserved, self.entered_at = event.runs, not event.runs, at
            self.client, self.host_session = event.client, event.host_session
            self.host_pid, self.host_birth = event.host_pid, event.host_birth

    @property
    def lineage(self) -> str:
        return self.arrived.lineage

    def listing(self) -> Listing:
        return Listing(False, "known", None, self.lineage)
