"""The store's lock is held, but what answers on the published port is not this Callboard."""

import json
import os
import socket
from contextlib import asynccontextmanager, suppress

import pytest
import trio
import trio_websocket

import callboard
from callboard.client.feed.endpoint import PROTOCOL, Endpoint
from callboard.kernel.store import Store
from tests.support import (
    cli,
    cli_json,
)


@asynccontextmanager
async def listening(handle):
    async def quietly(stream):
        with suppress(trio.BrokenResourceError, trio_websocket.ConnectionClosed):
            await handle(stream)

    with socket.create_server(("127.0.0.1", 0)) as bound:
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(bound))
        async with trio.open_nursery() as nursery:
            await nursery.start(trio.serve_listeners, quietly, [listener])
            yield bound.getsockname()[1]
            nursery.cancel_scope.cancel()


async def send_json(stream, **fields):
    body = json.dumps(fields).encode()
    await stream.send_all(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


async def test_whoever_now_has_a_stale_port_never_gets_the_token(store):
    heard, token = [], "5e" * 24

    async def stranger(stream):
        async for data in stream:
            heard.append(data)
            await send_json(stream, proof="0" * 64, protocol=PROTOCOL, version="1")

    async with listening(stranger) as port:
        with Store.own(store, serves=True) as held:
            (stale := Endpoint(port, token, os.getpid(), held.tenure)).publish(store)
            assert await trio.to_thread.run_sync(cli_json, "ps", "--store", store) == []
        with pytest.raises(callboard.CallboardError, match="token"):
            async with callboard.connect(stale.url):
                pass
        async with callboard.connect(store) as runtime:
            assert token not in runtime.url
    assert len(heard) == 2 and token.encode() not in b"".join(heard)


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        (PROTOCOL + 1, {}),
        (PROTOCOL, {"error": {"code": "invalid_input", "message": "No such op.", "new": 1}}),
        (PROTOCOL, {"result": [{"renamed": 1}]}),
    ],
)
async def test_an_owner_of_another_version_is_named_when_it_matters(store, protocol, reply):
    async def other_version(stream):
        nonce = (await stream.receive_some()).split()[1].partition(b"=")[2].decode()
        proof = endpoint.proof(nonce)
        await send_json(stream, proof=proof, protocol=protocol, version="99.0", format=99)
        async with trio.open_nursery() as nursery:
            websocket = await (await trio_websocket.wrap_server_stream(nursery, stream)).accept()
            with suppress(trio_websocket.ConnectionClosed):
                while asked := json.loads(await websocket.get_message()):
                    await websocket.send_message(json.dumps({"id": asked["id"], **reply}))

    async with listening(other_version) as port:
        with Store.own(store, serves=True) as held:
            (endpoint := Endpoint(port, "5e" * 24, os.getpid(), held.tenure)).publish(store)
            with pytest.raises(callboard.CallboardError, match=r"Callboard 99\.0"):
                async with callboard.open_runtime(store) as runtime:
                    await runtime.sessions()
            listed = await trio.to_thread.run_sync(cli, "ps", "--store", store)
            assert listed.stdout == "No jobs.\n"
