"""A quick way to read a store that has an owner: importing the runtime would take far longer.

Whoever gets no answer here reads the disk. If the fault is the user's, the disk says so too.
"""

from contextlib import suppress
from typing import Any, TypeVar

from callboard import __version__
from callboard.client.feed.oneshot import ask
from callboard.client.feed.reach import knock_at
from callboard.kernel.errors import CallboardError
from callboard.kernel.store import require

R = TypeVar("R")


def ask_owner(store: str, op: str, /, **args: object) -> Any:
    """The reply as JSON values, or None unless an owner of our version answers quickly."""
    with suppress(OSError, CallboardError):
        if (owner := knock_at(require(store))).version == __version__:
            owner.check_current()
            return ask(owner, op, **args)
        owner.socket.close()
    return None


def ask_owner_for(kind: type[R], store: str, op: str, /, **args: object) -> R | None:
    """As `ask_owner`, with the reply as the `kind` that the operation returns."""
    from callboard.kernel.codec import wire

    reply = ask_owner(store, op, **args)
    return None if reply is None else wire.structure(reply, kind)
