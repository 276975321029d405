"""HTTP and server-sent events."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from tests.agents.providers.request import APIS, Request
from tests.agents.providers.script import Fail

_PATHS = {
    "/v1/chat/completions": "openai",
    "/v1/responses": "responses",
    "/v1/messages": "anthropic",
}


def without(value, names):
    if isinstance(value, dict):
        return {
            k: v if k == "input" else without(v, names) for k, v in value.items() if k not in names
        }
    return [without(each, names) for each in value] if isinstance(value, list) else value


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        size = int(self.headers["content-length"])
        if len(data := self.rfile.read(size)) < size:
            return
        if not (shape := _PATHS.get(self.path.partition("?")[0])):
            self._send(404, APIS["openai"].error(Fail(404, f"Unknown path {self.path}.")))
            return
        request = Request(shape, json.loads(data), {k.lower(): v for k, v in self.headers.items()})
        try:
            say, *rest = self.server.provider.answer(request)
        except Fail as fail:
            self._send(fail.status, APIS[shape].error(fail), fail.headers)
            return
        whole, events = (without(each, say.omit) for each in APIS[shape].reply(request, say, *rest))
        if request.body.get("stream") and "stream" not in say.omit:
            self._stream(shape, say, events)
        else:
            self._send(200, whole)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, status, body, headers=None):
        data = json.dumps(body).encode()
        own = {"content-type": "application/json", "content-length": len(data)}
        self._start(status, own | (headers or {}))
        self.wfile.write(data)

    def _stream(self, shape, say, events):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        events = events[: say.cut]
        if say.then == "error":
            events.append(APIS[shape].stream_error(Fail(529, "Overloaded")))
        frames = [
            (f"event: {e['type']}\n" if shape != "openai" else "") + f"data: {json.dumps(e)}\n\n"
            for e in events
        ]
        if shape == "openai" and say.cut is None:
            frames.append("data: [DONE]\n\n")
        for frame in frames:
            self.wfile.write(f"{len(frame):x}\r\n{frame}\r\n".encode())
        if say.then == "hang":
            self.server.provider.closing.wait()
        if say.then in ("hang", "drop"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
