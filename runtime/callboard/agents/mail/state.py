from typing import Annotated, Literal, Self

from attrs import define
from pydantic import Field

from callboard.agents.conversations.values import MOST_IMAGES, Image
from callboard.agents.mail.events import MailClosed, MailSent
from callboard.kernel.events import Entity, Listing

MAX_QUEUED = 1000
MAX_CHARS = 1 << 20
MAX_QUEUED_IMAGES = 32

Images = Annotated[tuple[Image, ...], Field(max_length=MOST_IMAGES)]


@define
class Mail(Entity):
    kind = "mail"
    events = (MailSent, MailClosed)

    sent: MailSent
    sent_at: float
    status: Literal["queued", "delivered", "dropped"] = "queued"
    run: str | None = None
    """The last to have been handed it, until one confirms."""

    @classmethod
    def create(cls, event: MailSent, seq: int, at: float) -> Self:
        return cls(event.id, event, at)

    def apply(self, event: MailClosed, seq: int, at: float) -> None:
        self.status, self.run = event.status, event.run

    @property
    def key(self) -> str | None:
        return self.sent.key

    def listing(self) -> Listing:
        live = self.status == "queued" or self.run is not None
        return Listing(live, self.status, self.sent.to, self.key)
