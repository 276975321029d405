"""The HTTP side: checks a request's head, and only then lets the websocket library see it."""

import hmac
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlsplit

import h11
import orjson
import trio

from callboard import __version__
from callboard.client.feed import installation
from callboard.client.feed.connection import Connection
from callboard.client.feed.endpoint import LOOPBACK_NAMES, PROTOCOL
from callboard.client.feed.files import POLICY, page_file
from callboard.client.feed.websocket import accept, check_handshake
from callboard.kernel.schema import FORMAT
from callboard.kernel.scopes import move_on_after_real

if TYPE_CHECKING:
    from callboard.client.feed.server import Feed

MAX_CLIENTS = 256
MAX_STRANGERS = 128
HEAD_BYTES = 32 << 10
HEAD_PATIENCE_S = 10.0
_LINGER_S = 2.0

Query = dict[str, list[str]]


class _RefusalError(Exception):
    """Takes a status, and a sentence for whoever reads the reply."""


async def admit(feed: "Feed", stream: trio.SocketStream) -> None:
    # The oldest stranger makes way, so that idle connections cannot lock real clients out.
    if len(feed.strangers) >= MAX_STRANGERS:
        oldest = next(iter(feed.strangers))
        del feed.strangers[oldest]
        oldest.cancel()
    with move_on_after_real(HEAD_PATIENCE_S) as stranger:
        feed.strangers[stranger] = None
        try:
            head, query, is_page = await _until_upgrade(feed, stream)
        except _RefusalError as refusal:
            status, why = refusal.args
            await _respond(stream, status, f"{why}\n".encode(), "text/plain; charset=utf-8")
            await _linger(stream)
            return
        finally:
            feed.strangers.pop(stranger, None)
    if stranger.cancelled_caught:
        return
    feed.clients.add(client := trio.CancelScope())
    feed.arrivals += 1
    if is_page:
        feed.pages.add(client)
    try:
        async with accept(stream, head) as websocket:
            await Connection(feed, websocket, client).serve(query)
        feed.pages.discard(client)
        await _linger(stream)
    finally:
        feed.pages.discard(client)
        feed.depart(client)


async def _linger(stream: trio.SocketStream) -> None:
    """Closing on unread bytes resets the connection, and a sender then never learns the reason."""
    with move_on_after_real(_LINGER_S):
        await stream.send_eof()
        async for _ in stream:
            pass


async def _until_upgrade(feed: "Feed", stream: trio.SocketStream) -> tuple[bytes, Query, bool]:
    """Answers plain requests, until one may open the feed.

    Returns that one's bytes, its query, and whether a browser sent it.
    """
    rest = b""
    while True:
        request, head, rest = await _read_head(stream, rest)
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        try:
            target = urlsplit(request.target.decode())
            query = parse_qs(target.query, keep_blank_values=True, max_num_fields=1000)
            _check_origin(headers)
        except ValueError:
            raise _RefusalError(400, "The address, Host or Origin is malformed.") from None
        if request.method != b"GET":
            raise _RefusalError(405, "Only GET is served here.")
        if "transfer-encoding" in headers or headers.get("content-length", "0") != "0":
            raise _RefusalError(400, "A request here has no body.")
        if target.path == "/feed":
            _check_token(feed, headers, query)
            _check_upgrade(feed, headers, head, rest)
            return head, query, "origin" in headers and "user-agent" in headers
        if target.path == "/proof":
            proof = feed.endpoint.proof(query.get("nonce", [""])[0])
            answer = {"proof": proof, "protocol": PROTOCOL, "version": __version__}
            body = orjson.dumps(
                answer | {"format": FORMAT, "installed": not installation.is_gone()}
            )
            await _respond(stream, 200, body, "application/json")
        elif file := page_file(target.path):
            await _respond(stream, 200, *file)
        else:
            raise _RefusalError(404, "The page is at /, and the feed is a websocket at /feed.")
        if request.http_version < b"1.1" or headers.get("connection", "").lower() == "close":
            await stream.send_eof()


async def _read_head(stream: trio.SocketStream, early: bytes) -> tuple[h11.Request, bytes, bytes]:
    """The next request, all the bytes read for it, and those of them that come after its head."""
    parser = h11.Connection(h11.SERVER, max_incomplete_event_size=HEAD_BYTES)
    head = bytearray(early)
    if early:
        parser.receive_data(early)
    try:
        while (event := parser.next_event()) is h11.NEED_DATA:
            head += (data := await stream.receive_some(4096))
            parser.receive_data(data)
    except h11.RemoteProtocolError as error:
        raise _RefusalError(error.error_status_hint, "That is not a valid request.") from None
    if not isinstance(event, h11.Request):
        raise trio.BrokenResourceError
    return event, bytes(head), parser.trailing_data[0]


def _check_origin(headers: dict[str, str]) -> None:
    """Host stops a page that has rebound its own name to us; Origin stops any other page."""
    host = urlsplit(f"//{(given := headers.get('host', ''))}")
    if host.hostname not in LOOPBACK_NAMES or host.netloc != given or "@" in given:
        raise _RefusalError(403, "Host must be 127.0.0.1 or localhost.")
    port = f":{host.port}" if host.port else ""
    ours = {f"http://{name}{port}" for name in ("127.0.0.1", "localhost", "[::1]")}
    if "origin" in headers and headers["origin"] not in ours:
        raise _RefusalError(403, "Pages from another origin may not connect.")


def _check_token(feed: "Feed", headers: dict[str, str], query: Query) -> None:
    token = query.get("token", [headers.get("authorization", "").removeprefix("Bearer ")])[0]
    if not hmac.compare_digest(token.encode(), feed.endpoint.token.encode()):
        raise _RefusalError(
            401, "The token is missing or wrong. It is in the store's endpoint.json."
        )


def _check_upgrade(feed: "Feed", headers: dict[str, str], head: bytes, rest: bytes) -> None:
    if headers.get("upgrade", "").lower() != "websocket":
        raise _RefusalError(426, "The feed is a websocket.")
    if rest:
        raise _RefusalError(400, "Wait for the answer to the handshake before sending frames.")
    try:
        check_handshake(head)
    except ValueError as error:
        raise _RefusalError(400, f"That is not a valid websocket handshake: {error}.") from None
    if len(feed.clients) >= MAX_CLIENTS:
        raise _RefusalError(503, f"This runtime already has its limit of {MAX_CLIENTS} clients.")


async def _respond(stream: trio.SocketStream, status: int, body: bytes, content_type: str) -> None:
    lines = [
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        f"Content-Type: {content_type}",
        f"Content-Length: {len(body)}",
        "Cache-Control: no-store",
        "X-Content-Type-Options: nosniff",
        "Referrer-Policy: no-referrer",
        f"Content-Security-Policy: {POLICY}",
        *(["Connection: close"] if status != 200 else []),
    ]
    await stream.send_all("\r\n".join([*lines, "", ""]).encode() + body)
