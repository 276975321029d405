from typing import Literal

from attrs import frozen

from callboard.agents.conversations.values import Image
from callboard.kernel.events import Event

Lane = Literal["queue", "steer", "quiet"]
"""`queue` waits until the agent has nothing else to do. `steer` and `quiet` arrive at its next
step, and of those two only `steer` wakes it."""
RUNTIME = "/runtime"
"""The sender of notices, which no session can be named."""


@frozen
class MailSent(Event):
    tag = "mail.sent"
    to: str
    text: str
    lane: Lane
    sender: str | None = None
    """A lineage, RUNTIME, or None for a person."""
    key: str | None = None
    images: tuple[Image, ...] = ()

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(each.data) for each in self.images)


@frozen
class MailClosed(Event):
    tag = "mail.closed"
    status: Literal["delivered", "dropped"]
    run: str | None = None
    """It was handed to this run, and is unread again if that fails before it is closed for good."""
