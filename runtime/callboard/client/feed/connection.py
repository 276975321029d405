"""One client that has shown the token: its requests, and its subscription.

Events are read from the journal at the client's own pace, a frame at a time. So a client that
stalls costs one frame, and nobody waits for it.
"""

import logging
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson
import trio
from pydantic import TypeAdapter, ValidationError

from callboard import __version__
from callboard.client.feed import protocol
from callboard.client.feed.protocol import MAX_IN_FLIGHT, Ask, Cancel
from callboard.client.feed.watching import Filter, events_after
from callboard.client.feed.websocket import ConnectionClosed, WebSocketConnection
from callboard.features import operations, request_named
from callboard.kernel.codec import to_wire
from callboard.kernel.errors import (
    ArgumentsError,
    BugError,
    CallboardError,
    InvalidInputError,
    ReloadError,
)
from callboard.kernel.mailbox import Mailbox
from callboard.kernel.operations import Request, explain
from callboard.kernel.oserrors import lack_of_descriptors
from callboard.kernel.scopes import open_background
from callboard.kernel.text import encodable

if TYPE_CHECKING:
    from callboard.client.feed.server import Feed

STALL_S = 10.0
_LAST_WORDS_S = 60.0
_PAUSE_READING_CHARS = 4 << 20
_MOST_UNSENT_CHARS = 256 << 20

_EVERYTHING = Filter()
_REQUEST_ID: TypeAdapter[int | str] = TypeAdapter(protocol.RequestId)


class Connection:
    def __init__(
        self, feed: "Feed", websocket: WebSocketConnection, life: trio.CancelScope
    ) -> None:
        self.feed, self._websocket, self._life = feed, websocket, life
        self._patience = trio.CancelScope()
        self._outbox = Mailbox[str]("A client", capacity=100 * MAX_IN_FLIGHT)
        self._unsent_chars = 0
        self._requests: dict[int | str, trio.CancelScope] = {}
        self._subscription = trio.CancelScope()

    async def serve(self, query: dict[str, list[str]]) -> None:
        async with open_background() as writing:
            writing.start_soon(self._write)  # Outside `life`: it must finish the frame it is on.
            with self._life, self._patience:
                async with open_background() as self._nursery:
                    if query.get("watch") != ["no"]:
                        self._watch_by_address(query)
                    await self._read()
            with trio.move_on_after(_LAST_WORDS_S):
                if self._patience.cancel_called:
                    why = "You fell behind. Connect again with after= the last seq that you saw."
                    await self._websocket.aclose(protocol.STALLED, why)
                elif self.feed.shutdown.is_set():
                    await self._outbox.drained()
                    await self._websocket.aclose(protocol.SHUT_DOWN, "The daemon was shut down.")
                else:
                    await self._websocket.aclose(1001, "The runtime is closing.")

    # Sending

    def _send(self, frame: str) -> None:
        if self._unsent_chars > _MOST_UNSENT_CHARS:
            self._patience.cancel()
        else:
            self._unsent_chars += len(frame)
            self._outbox.send(frame)

    def _send_error(self, id: object, code: str, message: str, **more: object) -> None:
        error = {"code": code, "message": encodable(message), **more}
        self._send(orjson.dumps({"id": id, "error": error}).decode())

    @trio.lowlevel.enable_ki_protection
    async def _write(self) -> None:
        try:
            while True:
                frames = await self._outbox.receive()
                frames.reverse()
                while frames:
                    self._patience.deadline = trio.current_time() + STALL_S
                    await self._websocket.send_message(frames[-1])
                    self._unsent_chars -= len(frames.pop())
                self._patience.deadline = math.inf
        except ConnectionClosed:
            self._life.cancel()
        finally:
            self._outbox.close()

    # Requests

    async def _read(self) -> None:
        with suppress(ConnectionClosed):
            while True:
                if self._unsent_chars > _PAUSE_READING_CHARS or self._outbox.backlog > 1000:
                    await self._outbox.drained()
                self._take(await self._websocket.get_message())

    def _take(self, message: str | bytes) -> None:
        id = None
        try:
            frame = _parse(message)
            with suppress(ValidationError):
                id = _REQUEST_ID.validate_python(frame.get("id"))
            if "cancel" in frame:
                self._requests.get(Cancel(**frame).cancel, trio.CancelScope()).cancel()
                return
            ask = Ask(**frame)
            if ask.once and self.feed.makes_way():  # Such a request is sent again, to the next.
                return
            request = self._check(ask)
        except ValidationError as error:
            self._send_error(id, InvalidInputError.code, explain("frame", error))
        except CallboardError as error:
            self._refuse(id, error)
        except Exception as error:
            self._refuse_unloadable(id, error)
        else:
            self._requests[ask.id] = scope = trio.CancelScope()
            self._nursery.start_soon(self._answer, ask.id, ask.once, request, scope)

    def _refuse(self, id: object, error: CallboardError) -> None:
        more = {}
        if isinstance(error, ArgumentsError):
            more["problems"] = [
                {"path": path, "message": encodable(why)} for path, why in error.problems
            ]
        self._send_error(id, error.code, str(error), **more)

    def _refuse_unloadable(self, id: object, error: Exception) -> None:
        """An operation's module could not be read or imported. The others are still served."""
        if not (refusal := lack_of_descriptors(error)):
            logging.getLogger("callboard.feed").error("An operation did not load.", exc_info=error)
        why = refusal or CallboardError(f"The store's owner cannot load that operation: {error}.")
        self._refuse(id, why)

    def _check(self, ask: Ask) -> Request[Any]:
        try:
            cls = own.request if (own := protocol.OPERATIONS.get(ask.op)) else request_named(ask.op)
        except KeyError:
            names = [*protocol.OPERATIONS, *(each.name for each in operations())]
            raise InvalidInputError(
                f"There is no operation {ask.op!r}. Callboard {__version__} has: "
                f"{', '.join(sorted(names))}."
            ) from None
        if ask.id in self._requests:
            raise InvalidInputError(f"The id {ask.id!r} is in use by a request still in flight.")
        # A run's own requests have room kept for them: the others may be waiting on its functions.
        if len(self._requests) >= MAX_IN_FLIGHT + 16 * ask.op.startswith("run."):
            raise CallboardError(
                f"A connection has at most {MAX_IN_FLIGHT:,} requests in flight. Wait on a group, "
                "not on each job."
            )
        return cls.from_wire(ask.args)

    @trio.lowlevel.enable_ki_protection
    async def _answer(
        self, id: int | str, once: str | None, request: Request[Any], scope: trio.CancelScope
    ) -> None:
        try:
            with scope:
                reply = await self._perform(request, once)
                self._send(f'{{"id":{orjson.dumps(id).decode()},"result":{to_wire(reply)}}}')
                return
            self._send_error(id, "cancelled", f"{request.op} was cancelled.")
        except CallboardError as error:
            self._refuse(id, error)
        except Exception as error:
            logging.getLogger("callboard.feed").exception("%s failed.", request.op)
            self._send_error(id, BugError.code, f"{request.op} hit a bug in Callboard: {error!r}")
        finally:
            del self._requests[id]

    async def _perform(self, request: Request[Any], once: str | None) -> object:
        if own := protocol.OPERATIONS.get(request.op):
            return await own.handler(self, request)
        return await self.feed.owner.call(request, once)

    # The subscription

    def _watch_by_address(self, query: dict[str, list[str]]) -> None:
        after: Any = query.get("after", [None])[0]
        only: Any = {
            name: [value for given in query[name] for value in given.split(",")]
            for name in Filter.model_fields
            if name in query
        }
        try:
            checked = protocol.watch(after=after, only=only)
            self.subscribe(checked.after, checked.only)
        except InvalidInputError as error:
            self._send_error(None, error.code, str(error))

    def subscribe(self, after: int | None, only: Filter) -> None:
        self._subscription.cancel()
        self._subscription = scope = trio.CancelScope()
        self._nursery.start_soon(self._stream, after, only, scope)

    @trio.lowlevel.enable_ki_protection
    async def _stream(self, after: int | None, only: Filter, scope: trio.CancelScope) -> None:
        feed, shared = self.feed, only == _EVERYTHING

        def send(frame: str) -> None:
            # A task that was already awake when it was replaced runs on to its next checkpoint.
            if not scope.cancel_called:
                self._send(frame)

        with scope:
            while True:
                try:
                    if after is None:
                        from callboard.client.feed.snapshot import get_snapshot

                        snapshot = await feed.owner.call(get_snapshot())
                        send(f'{{"snapshot":{to_wire(snapshot)}}}')
                        after = snapshot.seq
                    core = await feed.owner.core()
                    if not shared or (page := feed.frames.get(after)) is None:
                        events, seq = events_after(core, after, feed.ticked_seq, only)
                        page = (
                            f'{{"events":[{",".join(events)}],"seq":{seq}}}' * bool(events),
                            seq,
                        )
                        if shared and seq == feed.ticked_seq and len(feed.frames) < 8:
                            feed.frames[after] = page
                except ReloadError as error:
                    send(orjson.dumps({"reload": {"reason": str(error)}}).decode())
                    return
                except (CallboardError, OSError):  # The owner is in trouble, and may get over it.
                    await trio.sleep(0.5)
                    continue
                except ImportError as error:
                    self._refuse_unloadable(None, error)
                    return
                frame, after = page
                if frame:
                    send(frame)
                    await self._outbox.drained()
                else:
                    await trio.lowlevel.checkpoint()
                await feed.saved_past(after)


def _parse(message: str | bytes) -> dict[str, Any]:
    try:
        frame = orjson.loads(message)
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(f"That frame is not valid JSON: {error}.") from None
    if not isinstance(frame, dict):
        raise InvalidInputError('A frame is a JSON object, as in {"id": 1, "op": "job.list"}.')
    return frame
