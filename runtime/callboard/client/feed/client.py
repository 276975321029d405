"""The link to an owner in another process.

A call outlives its connection. When that drops we reach the store again, through a new daemon
if it is free, and send every unanswered request once more. Each carries a `once` token, which the
owner commits with the request's events, so none takes effect twice.
"""

import itertools
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import orjson
import trio
from attrs import Factory, define

from callboard import __version__
from callboard.client.feed import protocol
from callboard.client.feed.endpoint import MAX_FRAME_CHARS
from callboard.client.feed.reach import Reached, reach
from callboard.client.feed.websocket import ConnectionClosed, WebSocketConnection, join
from callboard.kernel import forks
from callboard.kernel.codec import wire
from callboard.kernel.errors import CLOSED, CallboardError, InvalidInputError, from_wire
from callboard.kernel.mailbox import Mailbox
from callboard.kernel.operations import Request
from callboard.kernel.scopes import open_background
from callboard.kernel.store import require

R = TypeVar("R")


class ShutDownError(CallboardError):
    """The daemon was told to stop, and this link is not one that starts another."""


@define(eq=False)
class _Call:
    request: Request[Any]
    frame: str
    answered: trio.Event = Factory(trio.Event)
    result: Any = None
    error: CallboardError | None = None

    def fail(self, error: CallboardError) -> None:
        self.error = error
        self.answered.set()


class RemoteLink:
    tenure = None

    def __init__(self, store: Path | None, first: Reached, *, outlast_shutdown: bool) -> None:
        self.store = store
        self.url: str | None = first.endpoint.url
        self._first, self._version = first, first.version
        self._outlast_shutdown = outlast_shutdown
        self._name, self._ids = os.urandom(8).hex(), itertools.count(1)
        self._calls: dict[int, _Call] = {}
        self._outbox: Mailbox[str] | None = None
        self._demand = trio.lowlevel.ParkingLot()
        self._life = trio.CancelScope(shield=True)
        self._final: CallboardError | None = None

    @trio.lowlevel.enable_ki_protection
    async def call(self, request: Request[R]) -> R:
        await trio.lowlevel.checkpoint_if_cancelled()
        if self._final:
            raise self._final
        id, args = next(self._ids), request.model_dump_json(exclude_defaults=True)
        frame = f'{{"id":{id},"op":"{request.op}","once":"{self._name}.{id}","args":{args}}}'
        if len(frame) > MAX_FRAME_CHARS:
            raise InvalidInputError(
                f"{request.op} is past the limit of {MAX_FRAME_CHARS:,} characters for a request "
                "to another process. Send the work in smaller batches."
            )
        self._send(frame)
        self._calls[id] = call = _Call(request, frame)
        try:
            await call.answered.wait()
        finally:
            del self._calls[id]
            if self._outbox is not None and not call.answered.is_set():
                self._outbox.send(f'{{"cancel":{id}}}')
        if call.error:
            raise call.error
        reply_type = request.operation.reply
        try:
            return cast(R, None if call.result is None else wire.structure(call.result, reply_type))
        except Exception as error:  # cattrs lets a hook's own error through, whatever that is.
            if not (note := self._versions()):
                raise
            raise CallboardError(f"The reply to {request.op} cannot be read.{note}") from error

    def _versions(self) -> str:
        if self._version == __version__:
            return ""
        return f" (The owner is Callboard {self._version}; this is {__version__}.)"

    def _send(self, frame: str) -> None:
        if self._outbox is not None:
            self._outbox.send(frame)
        else:
            self._demand.unpark_all()

    def _unanswered(self) -> list[_Call]:
        return [call for call in self._calls.values() if not call.answered.is_set()]

    @trio.lowlevel.enable_ki_protection
    async def _run(self) -> None:
        reached: Reached | None = self._first
        with self._life:
            while not self._final:
                try:
                    await self._converse(reached or await self._reach_again())
                except CallboardError as error:
                    for call in self._unanswered():
                        call.fail(error)
                reached = None
                while not self._unanswered():
                    await self._demand.park()
        self._first.socket.close()

    async def _reach_again(self) -> Reached:
        if self.store is None:
            raise CallboardError("The runtime has gone, and it named no store on disk to go on in.")
        again = partial(reach, require(self.store), start=True)
        reached = await trio.to_thread.run_sync(again, abandon_on_cancel=True)
        assert reached
        self.url, self._version = reached.endpoint.url, reached.version
        return reached

    async def _converse(self, reached: Reached) -> None:
        stream = trio.SocketStream(trio.socket.from_stdlib_socket(reached.socket))
        with stream.socket, forks.private(stream.socket.fileno()), suppress(ConnectionError):
            async with join(stream, reached.endpoint) as websocket, open_background() as nursery:
                self._outbox = outbox = Mailbox[str](
                    "The store's owner", 100 * protocol.MAX_IN_FLIGHT
                )
                for call in self._unanswered():
                    outbox.send(call.frame)
                nursery.start_soon(self._write, websocket, outbox)
                try:
                    while True:
                        self._hear(orjson.loads(await websocket.get_message()))
                except ConnectionClosed as closed:
                    self._dropped(closed.reason.code if closed.reason else None)
                finally:
                    self._outbox = None

    @trio.lowlevel.enable_ki_protection
    async def _write(self, websocket: WebSocketConnection, outbox: Mailbox[str]) -> None:
        with suppress(ConnectionClosed):
            while True:
                for frame in await outbox.receive():
                    await websocket.send_message(frame)

    def _hear(self, reply: dict[str, Any]) -> None:
        if (call := self._calls.get(reply["id"])) is None:
            return
        if error := reply.get("error"):
            note = self._versions() if error["code"] == InvalidInputError.code else ""
            call.fail(from_wire(error["code"], error["message"] + note))
        else:
            call.result = reply["result"]
            call.answered.set()

    def _dropped(self, code: int | None) -> None:
        if code == protocol.SHUT_DOWN and not self._outlast_shutdown:
            self.close(ShutDownError("The daemon was shut down."))

    def close(self, why: CallboardError) -> None:
        self._final = self._final or why
        self._life.cancel()
        for call in self._unanswered():
            call.fail(self._final)


@asynccontextmanager
async def open_link(
    store: Path | None, reached: Reached, *, outlast_shutdown: bool = True
) -> AsyncIterator[RemoteLink]:
    """The link is shielded until the block ends, so that a cancelled block can still clean up."""
    reached.check_current()
    link = RemoteLink(store, reached, outlast_shutdown=outlast_shutdown)
    async with open_background() as nursery:
        nursery.start_soon(link._run)
        try:
            # The address of a runtime leads to its store, which is how we find its successor.
            if store is None and (folder := (await link.call(protocol.say_hello())).store):
                link.store = Path(folder)
            yield link
        finally:
            link.close(CallboardError(CLOSED))
