"""The HTTP side: checks a request's head, and only then lets the websocket library see it."""

import hmac
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlsplit

import h11
import orjson
import trio

from callboard import __version__
from callboard.surfaces.feed.connection import Connection
from callboard.surfaces.feed.endpoint import LOOPBACK_NAMES, PROTOCOL
from callboard.surfaces.feed.server import MAX_CLIENTS, MAX_STRANGERS
from callboard.surfaces.feed.websocket import accept

if TYPE_CHECKING:
    from callboard.surfaces.feed.server import Feed

HEAD_BYTES = 32 << 10
HEAD_PATIENCE_S = 10.0

Query = dict[str, list[str]]


class _RefusalError(Exception):
    """Takes a status, and a sentence for whoever reads the reply."""


async def admit(feed: "Feed", stream: trio.SocketStream) -> None:
    # The oldest stranger makes way, so that idle connections cannot lock real clients out.
    if len(feed.strangers) >= MAX_STRANGERS:
        oldest = next(iter(feed.strangers))
        del feed.strangers[oldest]
        oldest.cancel()
    with trio.move_on_after(HEAD_PATIENCE_S) as stranger:
        feed.strangers[stranger] = None
        try:
            head, query = await _until_upgrade(feed, stream)
        except _RefusalError as refusal:
            status, why = refusal.args
            await _respond(stream, status, f"{why}\n".encode(), "text/plain; charset=utf-8")
            return
        finally:
            feed.strangers.pop(stranger, None)
    if stranger.cancelled_caught:
        return
    feed.clients.add(client := trio.CancelScope())
    feed.arrivals += 1
    try:
        async with accept(stream, head) as websocket:
            await Connection(feed, websocket, client).serve(query)
    finally:
        feed.depart(client)


async def _until_upgrade(feed: "Feed", stream: trio.SocketStream) -> tuple[bytes, Query]:
    """Answers plain requests. Returns the bytes of the first that may open the feed."""
    while True:
        request, head = await _read_head(stream)
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        try:
            target = urlsplit(request.target.decode())
            query = parse_qs(target.query, keep_blank_values=True, max_num_fields=1000)
            _check_origin(headers)
        except ValueError:
            raise _RefusalError(400, "The address, Host or Origin is malformed.") from None
        if request.method != b"GET":
            raise _RefusalError(405, "Only GET is served here.")
        if target.path == "/feed":
            _check_upgrade(feed, headers, query)
            return head, query
        if target.path != "/proof":
            raise _RefusalError(404, "The feed is a websocket at /feed.")
        proof = feed.endpoint.proof(query.get("nonce", [""])[0])
        body = orjson.dumps({"proof": proof, "protocol": PROTOCOL, "version": __version__})
        await _respond(stream, 200, body, "application/json")


async def _read_head(stream: trio.SocketStream) -> tuple[h11.Request, bytes]:
    parser, head = h11.Connection(h11.SERVER, max_incomplete_event_size=HEAD_BYTES), bytearray()
    try:
        while (event := parser.next_event()) is h11.NEED_DATA:
            head += (data := await stream.receive_some(4096))
            parser.receive_data(data)
    except h11.RemoteProtocolError as error:
        raise _RefusalError(error.error_status_hint, "That is not a valid request.") from None
    if not isinstance(event, h11.Request):
        raise trio.BrokenResourceError
    return event, bytes(head)


def _check_origin(headers: dict[str, str]) -> None:
    """Host stops a page that has rebound its own name to us; Origin stops any other page."""
    host = urlsplit(f"//{headers.get('host', '')}")
    if host.hostname not in LOOPBACK_NAMES or host.username is not None:
        raise _RefusalError(403, "Host must be 127.0.0.1 or localhost.")
    port = f":{host.port}" if host.port else ""
    ours = {f"http://{name}{port}" for name in ("127.0.0.1", "localhost", "[::1]")}
    if "origin" in headers and headers["origin"] not in ours:
        raise _RefusalError(403, "Pages from another origin may not connect.")


def _check_upgrade(feed: "Feed", headers: dict[str, str], query: Query) -> None:
    token = query.get("token", [headers.get("authorization", "").removeprefix("Bearer ")])[0]
    if not hmac.compare_digest(token.encode(), feed.endpoint.token.encode()):
        raise _RefusalError(
            401, "The token is missing or wrong. It is in the store's endpoint.json."
        )
    if headers.get("upgrade", "").lower() != "websocket":
        raise _RefusalError(426, "The feed is a websocket.")
    if len(feed.clients) >= MAX_CLIENTS:
        raise _RefusalError(503, f"This runtime already has its limit of {MAX_CLIENTS} clients.")


async def _respond(stream: trio.SocketStream, status: int, body: bytes, content_type: str) -> None:
    lines = [
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        f"Content-Type: {content_type}",
        f"Content-Length: {len(body)}",
        "Cache-Control: no-store",
        "X-Content-Type-Options: nosniff",
        *(["Connection: close"] if status != 200 else []),
    ]
    await stream.send_all("\r\n".join([*lines, "", ""]).encode() + body)
