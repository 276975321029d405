"""The frames that a client sends, and the requests that the feed answers itself."""

from typing import Annotated, Any, ClassVar

from attrs import frozen
from pydantic import Field, StrictInt, StrictStr

from callboard.client.feed.watching import Filter
from callboard.kernel.operations import Model, Request, Seconds, Seq

MAX_IN_FLIGHT = 10_000

# Close codes, beyond the standard 1001 (the owner is leaving) and 1009 (a frame was too large).
SHUT_DOWN = 4000
STALLED = 4008

RequestId = (
    Annotated[StrictInt, Field(ge=0, lt=1 << 53)] | Annotated[StrictStr, Field(max_length=100)]
)


class Ask(Model):
    """Asks for an operation. The reply has the same `id`, and a `result` or an `error`."""

    id: RequestId
    op: Annotated[str, Field(max_length=100)]
    args: dict[str, Any] = Field(default_factory=dict)
    once: Annotated[str, Field(min_length=8, max_length=100)] | None = None
    """Something unique. Sent again within an hour, it gets the first reply and does nothing."""


class Cancel(Model):
    """Stops waiting for a request, which then gets the error `cancelled`. It is not undone."""

    cancel: RequestId


@frozen
class Hello:
    protocol: int
    version: str
    store: str | None
    pid: int
    daemon: bool


class SayHello(Request[Hello]):
    """Who is at the other end."""

    op: ClassVar[str] = "feed.hello"


class Watch(Request[None]):
    """Replace this connection's subscription. With no `after`, it begins with a snapshot."""

    op: ClassVar[str] = "feed.watch"
    after: Seq | None = None
    only: Filter = Field(default_factory=Filter)


class Shutdown(Request[None]):
    """Stop a daemon. Its commands go on. A runtime inside a program refuses."""

    op: ClassVar[str] = "feed.shutdown"


class Stay(Request[None]):
    """Keep a daemon from going idle for so long; with no `seconds`, until this is cancelled."""

    op: ClassVar[str] = "feed.stay"
    seconds: Annotated[Seconds, Field(le=3600)] | None = None


REPLIES: dict[type[Request[Any]], Any] = {SayHello: Hello, Watch: None, Shutdown: None, Stay: None}
