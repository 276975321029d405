"""Listens on a loopback port, and keeps whatever one connection does from touching the rest."""

import errno
import logging
import math
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from os import getpid
from typing import Never

import trio

from callboard.client.feed import installation
from callboard.client.feed.endpoint import HOST, Endpoint
from callboard.kernel import forks
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.owner import Owner
from callboard.kernel.scopes import move_on_after_real, open_background
from callboard.kernel.store import explained

_TICK_S = 0.005
_GOODBYE_S = 1.0


class Feed(Actor[Never]):
    """Its connections run in its nursery, so they outlast a restart, as it outlasts any core."""

    kind = "feed"

    def __init__(
        self, owner: Owner, bound: socket.socket, endpoint: Endpoint, *, daemon: bool
    ) -> None:
        super().__init__(Supervisor(owner.root, owner.record_crash), owner.root, "")
        self._bound = bound
        self.owner, self.endpoint, self.daemon = owner, endpoint, daemon
        self.clients: set[trio.CancelScope] = set()
        """Cancelling one's scope makes it say goodbye."""
        self.strangers: dict[trio.CancelScope, None] = {}
        """Connections that have not shown the token, oldest first."""
        self.pages: set[trio.CancelScope] = set()
        """The clients that are browsers."""
        self.arrivals = 0
        self.stay_until = -math.inf
        self.shutdown = trio.Event()
        self.step_down: Callable[[], None] | None = None
        """Gives the store up, if this process has no other use for it."""
        self.ticked_seq = 0
        self.frames: dict[int, tuple[str, int]] = {}
        """This tick's unfiltered frames by their `after`, made once for all who need them."""
        self._departure = trio.lowlevel.ParkingLot()
        self._tick = trio.lowlevel.ParkingLot()
        self._tick_wanted = trio.lowlevel.ParkingLot()
        self._closing = False
        self._door = trio.CancelScope()

    async def deserted(self) -> None:
        while self.clients:
            await self._departure.park()

    def makes_way(self) -> bool:
        """Step down if our installation is gone. The client then starts a daemon from its own."""
        if self.step_down and installation.is_gone():
            self.step_down()
            return True
        return False

    def depart(self, client: trio.CancelScope) -> None:
        self.clients.discard(client)
        self._departure.unpark_all()

    async def saved_past(self, seq: int) -> None:
        """Watchers move in ticks: at once when it is quiet, and in batches under load."""
        while self.ticked_seq <= seq:
            self._tick_wanted.unpark_all()
            await self._tick.park()

    async def _keep_ticking(self) -> None:
        while True:
            if not self._tick:
                await self._tick_wanted.park()
            with suppress(CallboardError):  # A core that failed is rebuilt; we go on with the next.
                if (core := await self.owner.core()).saved_seq <= self.ticked_seq:
                    await core.next_commit()
                self.ticked_seq, self.frames = core.saved_seq, {}
                self._tick.unpark_all()
            await trio.sleep(_TICK_S)

    async def run(self) -> None:
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(self._bound))
        async with open_background() as nursery:
            nursery.start_soon(self._keep_ticking)
            with trio.CancelScope() as self._door:
                while not self._closing:
                    try:
                        self.start_soon(partial(self._handle, await listener.accept()))
                    except OSError:  # Out of descriptors or memory, for now.
                        await trio.sleep(0.1)
            await trio.sleep_forever()  # Those who watch are served until they leave.

    def gave_up(self, error: Exception) -> None:
        self.shutdown.set()  # A daemon that nobody can reach must make way for another.

    async def aclose(self) -> None:
        """Admit nobody else, give the clients a moment to say goodbye, and end."""
        self._closing = True
        self._door.cancel()
        for client in self.clients:
            client.cancel()
        if self.clients:
            with move_on_after_real(_GOODBYE_S, shield=True):
                await self.deserted()
        await self.supervisor.aclose()

    @trio.lowlevel.enable_ki_protection
    async def _handle(self, stream: trio.SocketStream) -> None:
        with stream.socket, forks.private(stream.socket.fileno()):
            try:
                # Most runtimes never have a visitor. The first may take the last descriptor.
                from callboard.client.feed.door import admit

                await admit(self, stream)
            except Exception:
                logging.getLogger("callboard.feed").debug("A connection failed.", exc_info=True)


@asynccontextmanager
async def open_feed(owner: Owner, port: int | None, *, daemon: bool) -> AsyncIterator[Feed]:
    store = owner.store.path
    last = None
    if store:
        with explained(store):
            last = Endpoint.read(store, or_last=True)
    with _listen(port, last.port if last else 0) as bound, forks.private(bound.fileno()):
        port = bound.getsockname()[1]
        # A page that is still open can come back only to the same port, and with the same token.
        same = last and last.port == port and last.tenure and len(last.token) >= 32
        token = last.token if last and same else secrets.token_hex(24)
        feed = Feed(owner, bound, Endpoint(port, token, getpid(), owner.tenure), daemon=daemon)
        if store:
            with explained(store):
                await trio.to_thread.run_sync(feed.endpoint.publish, store)
        async with aclosing(feed):
            feed.wake()
            try:
                yield feed
            finally:
                if store:
                    feed.endpoint.withdraw(store)


def _listen(required: int | None, preferred: int) -> socket.socket:
    if required is not None and not (type(required) is int and 0 <= required < 1 << 16):
        raise InvalidInputError(f"A port is a number from 0 to 65535, not {required!r}.")
    if required is None:
        with suppress(OSError):
            return socket.create_server((HOST, preferred), backlog=1024)
    try:
        return socket.create_server((HOST, required or 0), backlog=1024)
    except OSError as error:
        cause = "another program has it" if error.errno == errno.EADDRINUSE else error.strerror
        raise CallboardError(
            f"Cannot listen on port {required or 0}: {cause}. Choose another, or leave the port "
            "out to take any free one."
        ) from None
