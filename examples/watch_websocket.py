"""Follow a store's jobs with the `websockets` library alone, until its owner leaves.

python watch_websocket.py [STORE]
"""

import hmac
import json
import secrets
import socket
import sys
from http.client import HTTPConnection
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

JOBS = {"type": ["job"]}


def reach(port: int, token: str) -> socket.socket:
    """A crash leaves endpoint.json behind, so the listener must prove that it knows the token."""
    nonce, http = secrets.token_hex(16), HTTPConnection("127.0.0.1", port)
    http.request("GET", f"/proof?nonce={nonce}")
    expected = hmac.new(token.encode(), f"{port}:{nonce}".encode(), "sha256").hexdigest()
    if json.load(http.getresponse())["proof"] != expected:
        sys.exit(f"Port {port} now belongs to another program.")
    return http.sock


def main(store: Path) -> None:
    endpoint = json.loads((store / "endpoint.json").read_text())
    port, token = endpoint["port"], endpoint["token"]
    address = f"ws://127.0.0.1:{port}/feed?token={token}&type=job"
    with connect(address, sock=reach(port, token), max_size=None) as feed:
        for frame in map(json.loads, feed):
            if "snapshot" in frame:
                print(f"{sum(frame['snapshot']['counts'].values())} jobs so far", flush=True)
            if "reload" in frame:
                feed.send(json.dumps({"id": 1, "op": "feed.watch", "args": {"only": JOBS}}))
            for event in frame.get("events", []):
                print(event["id"], event["type"], event.get("status", ""), flush=True)


try:
    main(Path(sys.argv[1] if len(sys.argv) > 1 else ".callboard"))
except (FileNotFoundError, ConnectionRefusedError):
    sys.exit("That store has no owner. Start one with `callboard serve`.")
except ConnectionClosed as closed:
    sys.exit(f"The feed closed: {closed}")
except KeyboardInterrupt:
    pass
