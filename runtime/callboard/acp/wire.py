"""JSON-RPC, a message to a line, with the process of a job. Nothing that it prints can harm us."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

import orjson

from callboard.acp.ops import send_line
from callboard.agents.conversations.values import Image
from callboard.client.client import TrioClient
from callboard.jobs.output.files import Chunk
from callboard.jobs.output.ops import read_output
from callboard.kernel.errors import NotFoundError

T = TypeVar("T")
Json = dict[str, Any]

PROTOCOL = 1
MOST_LINE_BYTES = 64 << 20
METHOD_NOT_FOUND = -32601
_PAGE_BYTES = 1 << 18


class RpcError(Exception):
    """The `error` of a reply."""

    def __init__(self, error: Json) -> None:
        self.code, self.data = take(error, "code", int), take(error, "data", dict)
        self.message = take(error, "message", str) or "an error with no message"
        super().__init__(self.message)


def take(source: object, key: str, kind: type[T]) -> T:
    """A field of another program's JSON. One that is missing or of another type is empty."""
    value = source.get(key) if isinstance(source, dict) else None
    return value if type(value) is kind else kind()


def encode(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def decode(line: bytes) -> Json:
    """Empty for a line that is no message, such as a banner."""
    try:
        message = orjson.loads(line)
    except orjson.JSONDecodeError:
        try:  # JavaScript cuts strings in the middle of a character, which orjson refuses.
            lenient = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
            message = orjson.loads(lenient.encode(errors="replace"))
        except (ValueError, RecursionError):
            return {}
    return message if isinstance(message, dict) else {}


def image_block(image: Image) -> Json:
    """ACP and MCP give it the same form."""
    return {"type": "image", "mimeType": image.media_type, "data": image.data}


def unknown_method(request: Json) -> Json:
    return {"id": request["id"], "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}


class Wire:
    def __init__(self, client: TrioClient, job: str, offset: int) -> None:
        self._client, self.job, self.offset = client, job, offset
        self._line = bytearray()
        self._is_over = False

    async def send(self, message: Json, *, key: str | None = None) -> None:
        """A process gets each `key` once, however many runtimes send it."""
        await self._client.call(send_line(job=self.job, line=encode(message), key=key))

    async def receive(self) -> list[tuple[Json, int]] | None:
        """More messages, each with the offset of its end. None once there can be no more."""
        if self._is_over:
            return None
        reading = read_output(
            job=self.job, cursor=self.offset, limit=_PAGE_BYTES, raw=True, wait=True
        )
        try:
            page = await self._client.call(reading)
        except NotFoundError:  # It has been pruned.
            return None
        self._is_over = page.done
        return [each for chunk in page.chunks for each in self._messages_in(chunk)]

    def _messages_in(self, chunk: Chunk) -> Iterator[tuple[Json, int]]:
        end, self.offset = self.offset, self.offset + chunk.span
        if chunk.stream == "stdout":
            *ends, rest = chunk.data.split(b"\n")
            for part in ends:
                line, self._line, end = self._line + part, bytearray(), end + len(part) + 1
                yield decode(bytes(line)), end
            self._line += rest
        # The reply that we wait for may be in what is lost, so the process is of no more use.
        self._is_over |= bool(chunk.dropped) or len(self._line) > MOST_LINE_BYTES
