"""Clients that share no code with ours: the `websockets` library, and bare sockets."""

import itertools
import json
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.sync.client import connect

from tests.support import CALLBOARD, PATIENCE_S

ROOT = Path(__file__).parents[3]


class Peer:
    def __init__(self, websocket):
        self.websocket, self.frames = websocket, []
        self._ids, self._unread = itertools.count(1), []

    def receive(self):
        self.frames.append(json.loads(self.websocket.recv(PATIENCE_S)))
        return self.frames[-1]

    def take(self, wanted):
        place = 0
        while True:
            if place == len(self._unread):
                self._unread.append(self.receive())
            if wanted(self._unread[place]):
                return self._unread.pop(place)
            place += 1

    def send(self, op, once=None, **args):
        return self.send_args(op, args, once)

    def send_args(self, op, args, once=None):
        """For arguments of any name, `once` among them."""
        id = next(self._ids)
        self.websocket.send(json.dumps({"id": id, "op": op, "args": args, "once": once}))
        return id

    def reply(self, id):
        return self.take(lambda frame: frame.get("id", ...) == id)

    def call(self, op, **args):
        reply = self.reply(self.send(op, **args))
        assert "result" in reply, reply
        return reply["result"]

    def refusal(self, op, **args):
        return self.reply(self.send(op, **args))["error"]

    def news(self):
        return self.take(lambda frame: "id" not in frame)

    def events_to(self, seq):
        events = []
        while not events or events[-1]["seq"] < seq:
            events += self.news()["events"]
        return events

    def seq(self):
        return self.call("store.events")["seq"]

    def run(self, command, session="test", **args):
        return self.call("job.run", session=session, commands=[command], **args)["jobs"][0]

    def finish(self, command, **args):
        return self.call("job.get", jobs=[self.run(command, **args)], settled=True)[0]["id"]


class Site:
    def __init__(self, port, token, **_):
        self.port, self.token = port, token

    @classmethod
    def of(cls, store):
        return cls(**json.loads((store / "endpoint.json").read_text()))

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)

    @contextmanager
    def peer(self, query="watch=no", **options):
        address = f"ws://127.0.0.1:{self.port}/feed?token={self.token}&{query}"
        options = {"max_size": None, "max_queue": None, "ping_interval": None} | options
        with self.socket() as bare:
            bare.settimeout(None)
            with connect(address, sock=bare, open_timeout=PATIENCE_S, **options) as websocket:
                yield Peer(websocket)

    def head(self, target=None, method="GET", **changes):
        """A websocket handshake. A header given as None is left out."""
        headers = {
            "Host": f"127.0.0.1:{self.port}",
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
            "Sec-WebSocket-Version": "13",
        } | {name.replace("_", "-"): value for name, value in changes.items()}
        lines = [f"{method} {target or f'/feed?token={self.token}'} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in headers.items() if value is not None]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")

    def exchange(self, data):
        """Send bytes, hang up, and return all that comes back."""
        with self.socket() as bare:
            bare.sendall(data)
            with suppress(OSError):  # It may have hung up first.
                bare.shutdown(socket.SHUT_WR)
            return read_all(bare)

    def status(self, data):
        with self.socket() as bare:
            bare.sendall(data)
            return status_of(bare)

    def works(self):
        with self.peer("") as peer:
            return "snapshot" in peer.news() and peer.call("feed.hello")["protocol"] == 1


def read_all(bare):
    return b"".join(iter(lambda: bare.recv(1 << 16), b""))


def status_of(bare):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += (byte := bare.recv(1))
        assert byte, head
    return int(head.split()[1])


@contextmanager
def daemon(store):
    command = [CALLBOARD, "serve", "--store", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()
