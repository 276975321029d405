"""The frames that a client sends, and the operations that the feed answers itself."""

import os
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import trio
from attrs import frozen
from pydantic import Field, StrictInt, StrictStr

from callboard import __version__
from callboard.client.feed.endpoint import PROTOCOL
from callboard.client.feed.watching import Filter
from callboard.kernel.errors import CallboardError
from callboard.kernel.operations import Model, Operation, Seconds, Seq, operation

if TYPE_CHECKING:
    from callboard.client.feed.server import Feed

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


class Peer(Protocol):
    """The connection that asks. These operations take it in place of the core."""

    feed: "Feed"

    def subscribe(self, after: int | None, only: Filter) -> None: ...


@operation("feed.hello")
async def say_hello(peer: Peer) -> Hello:
    """Who is at the other end."""
    store = str(path) if (path := peer.feed.owner.store.path) else None
    return Hello(PROTOCOL, __version__, store, os.getpid(), peer.feed.daemon)


@operation("feed.watch")
async def watch(peer: Peer, *, after: Seq | None = None, only: Filter = Filter()) -> None:
    """Replace this connection's subscription. With no `after`, it begins with a snapshot.

    Args:
        after: The last `seq` that the client has seen.
        only: Which events to send.
    """
    peer.subscribe(after, only)


@operation("feed.shutdown")
async def shutdown(peer: Peer) -> None:
    """Stop a daemon. Its commands go on. A runtime inside a program refuses."""
    if not peer.feed.daemon:
        raise CallboardError(
            f"This store is open inside a program (pid {os.getpid()}), not in a daemon. It closes "
            "when that program does."
        )
    peer.feed.shutdown.set()


@operation("feed.stay")
async def stay(peer: Peer, *, seconds: Annotated[Seconds, Field(le=3600)] | None = None) -> None:
    """Keep a daemon from going idle for so long; with no `seconds`, until this is cancelled.

    Args:
        seconds: How long from now. The reply then comes at once.
    """
    if seconds is None:
        await trio.sleep_forever()
    peer.feed.stay_until = max(peer.feed.stay_until, trio.current_time() + seconds)


OPERATIONS: dict[str, Operation[..., Any, Any]] = {
    each.name: each for each in (say_hello, watch, shutdown, stay)
}
