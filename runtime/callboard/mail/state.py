from typing import Literal, Self

from attrs import define

from callboard.kernel.events import Entity, Listing
from callboard.mail.events import MailClosed, MailSent

MAX_QUEUED = 1000
MAX_CHARS = 1 << 20


@define
class Mail(Entity):
    kind = "mail"
    events = (MailSent, MailClosed)

    sent: MailSent
    sent_at: float
    status: Literal["queued", "delivered", "dropped"] = "queued"

    @classmethod
    def create(cls, event: MailSent, seq: int, at: float) -> Self:
        return cls(event.id, event, at)

    def apply(self, event: MailClosed, seq: int, at: float) -> None:
        self.status = event.status

    @property
    def key(self) -> str | None:
        return self.sent.key

    def listing(self) -> Listing:
        return Listing(self.status == "queued", self.status, self.sent.to, self.key)
