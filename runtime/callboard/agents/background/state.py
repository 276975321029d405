from typing import Self

from attrs import define

from callboard.agents.background.events import BackgroundClosed, BackgroundOpened
from callboard.kernel.events import Entity, Listing


@define
class Background(Entity):
    """How to run one subagent. It is live for as long as that can be given more work."""

    kind = "background"
    events = (BackgroundOpened, BackgroundClosed)

    spec: BackgroundOpened
    is_open: bool = True

    @classmethod
    def create(cls, event: BackgroundOpened, seq: int, at: float) -> Self:
        return cls(event.id, event)

    def apply(self, event: BackgroundClosed, seq: int, at: float) -> None:
        self.is_open = False

    def listing(self) -> Listing:
        return Listing(self.is_open, "open" if self.is_open else "closed", self.spec.lineage)
