"""One question to a store's owner. Importing Trio and pydantic would take most of a `ps`'s time."""

import json
from collections.abc import Iterator
from socket import socket
from typing import Any

import orjson
from wsproto import ConnectionType, WSConnection, events

from callboard.client.feed.endpoint import HOST
from callboard.client.feed.reach import Reached
from callboard.kernel.errors import CallboardError, from_wire


def ask(owner: Reached, op: str, **args: object) -> Any:
    """The reply as JSON values. Raises ConnectionError if the owner leaves first."""
    websocket, endpoint = WSConnection(ConnectionType.CLIENT), owner.endpoint
    with owner.socket as connection:
        target = f"/feed?watch=no&token={endpoint.token}"
        connection.sendall(websocket.send(events.Request(f"{HOST}:{endpoint.port}", target)))
        parts = []
        for event in _events(connection, websocket):
            match event:
                case events.AcceptConnection():
                    frame = json.dumps({"id": 1, "op": op, "args": args})
                    connection.sendall(websocket.send(events.TextMessage(frame)))
                case events.RejectData():
                    raise CallboardError(event.data.decode().strip())
                case events.TextMessage():
                    parts.append(event.data)
                    if event.message_finished:
                        reply = orjson.loads("".join(parts))
                        if "error" in reply:
                            raise from_wire(reply["error"]["code"], reply["error"]["message"])
                        return reply["result"]
    raise ConnectionResetError


def _events(connection: socket, websocket: WSConnection) -> Iterator[events.Event]:
    while data := connection.recv(1 << 18):
        websocket.receive_data(data)
        yield from websocket.events()
