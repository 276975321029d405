"""All that we use of trio-websocket.

Each connection's reader runs in a nursery of its own, so whatever it raises ends only that one.
A send that is cancelled leaves half a frame behind: cancel one only to drop the connection.
"""

import math
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast

import trio
from trio_websocket import (
    ConnectionClosed,
    ConnectionRejected,
    WebSocketConnection,
    wrap_client_stream,
    wrap_server_stream,
)
from wsproto import ConnectionType, WSConnection
from wsproto.utilities import RemoteProtocolError

from callboard.client.feed.endpoint import HOST, MAX_FRAME_CHARS, Endpoint
from callboard.kernel.errors import CallboardError
from callboard.kernel.scopes import move_on_after_real, open_background

__all__ = ["ConnectionClosed", "WebSocketConnection", "accept", "check_handshake", "join"]

_HANDSHAKE_S = 30.0
_READ_BYTES = 1 << 18


class _Replay(trio.abc.Stream):
    """A stream whose first bytes have been read once already."""

    def __init__(self, stream: trio.SocketStream, head: bytes) -> None:
        self._stream, self._head = stream, head

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        head, self._head = self._head, b""
        return head or await self._stream.receive_some(max_bytes)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self._stream.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()
        with suppress(OSError):  # The socket's owner closes it; this only ends the conversation.
            self._stream.socket.shutdown(socket.SHUT_RDWR)


def check_handshake(head: bytes) -> None:
    """Raises ValueError. `accept` would never return from a request that the library refuses."""
    try:
        WSConnection(ConnectionType.SERVER).receive_data(head)
    except RemoteProtocolError as error:
        raise ValueError(str(error)) from None


@asynccontextmanager
async def accept(stream: trio.SocketStream, head: bytes) -> AsyncIterator[WebSocketConnection]:
    """`head` must have passed `check_handshake`."""
    async with open_background() as nursery:
        request = await wrap_server_stream(
            nursery,
            _Replay(stream, head),
            max_message_size=MAX_FRAME_CHARS,
            receive_buffer_size=_READ_BYTES,
        )
        yield await request.accept()


@asynccontextmanager
async def join(stream: trio.SocketStream, endpoint: Endpoint) -> AsyncIterator[WebSocketConnection]:
    """Raises ConnectionError if the owner goes away before it has let us in."""
    try:
        async with open_background() as nursery:
            with move_on_after_real(_HANDSHAKE_S) as handshake:
                websocket = await wrap_client_stream(
                    nursery,
                    cast(trio.SocketStream, _UntilOpen(stream)),
                    f"{HOST}:{endpoint.port}",
                    "/feed?watch=no",
                    extra_headers=[(b"Authorization", f"Bearer {endpoint.token}".encode())],
                    max_message_size=cast(int, math.inf),
                    receive_buffer_size=_READ_BYTES,
                )
            if handshake.cancelled_caught:
                raise ConnectionResetError
            yield websocket
    except ConnectionRejected as rejection:
        why = (rejection.body or b"").decode(errors="replace").strip()
        raise CallboardError(f"The store's owner refused the connection. {why}") from None


class _UntilOpen(_Replay):
    """The library waits for ever on a handshake whose stream has ended, so we raise instead."""

    def __init__(self, stream: trio.SocketStream) -> None:
        super().__init__(stream, b"")
        self._answered = False

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        data = b""
        with suppress(trio.BrokenResourceError):
            data = await super().receive_some(max_bytes)
        if not (data or self._answered):
            raise ConnectionResetError
        self._answered = True
        return data
