"""Talking to a real `callboard mcp` over stdio: as the official client, or line by line."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from itertools import count

import anyio
import mcp_types as types
import trio
from mcp import Client, StdioServerParameters
from mcp.shared.message import SessionMessage

from tests import warm
from tests.support import CALLBOARD, PATIENCE_S

SERVER = [CALLBOARD, "mcp"]


class Talk:
    def __init__(self, client, process):
        self.client, self.process = client, process

    async def call(self, tool, /, **arguments):
        """The text of a reply that is no error."""
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    async def refused(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text

    async def read(self, uri):
        return (await self.client.read_resource(uri)).contents[0].text


@asynccontextmanager
async def talking(*flags, name="tester", mode="auto", env=None, cold=False):
    """The official client, on a server in this folder. With `cold`, the SDK also starts it."""
    info = types.Implementation(name=name, version="1")
    env, process = dict(os.environ) | (env or {}), None
    if cold:
        arguments = ["-m", "callboard", "mcp", *map(str, flags)]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=env)
    else:
        server = _pipes(process := start(*flags, env=env))
    async with Client(server, client_info=info, mode=mode, read_timeout_seconds=PATIENCE_S) as it:
        yield Talk(it, process)


def start(*flags, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    if os.environ.get("COLD_STARTS") or sys.platform != "linux":
        return subprocess.Popen([*SERVER, *map(str, flags)], **pipes, **options)
    template = warm.template_of(0, "callboard.mcp.server", "callboard.mcp.served_client")
    return warm.Forked(template, [*SERVER, *map(str, flags)], False, **pipes, **options)


@asynccontextmanager
async def _pipes(process):
    """A transport to a process of our own, so that a test can signal it."""
    heard, reading = anyio.create_memory_object_stream(100)
    writing, said = anyio.create_memory_object_stream(100)

    async def read():
        with heard:
            while line := await trio.to_thread.run_sync(process.stdout.readline):
                message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                if heard.statistics().open_receive_streams:
                    heard.send_nowait(SessionMessage(message))

    async def write():
        with said:
            async for each in said:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                os.write(process.stdin.fileno(), line.encode() + b"\n")

    with process, reading:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(read)
            nursery.start_soon(write)
            try:
                yield reading, writing
            finally:
                writing.close()
                nursery.cancel_scope.cancel()
                process.stdin.close()


class Lines:
    """A client that does what the official one will not, such as leave a reply unread."""

    def __init__(self, process):
        self.process, self._ids = process, count(1)

    def send(self, **message):
        line = json.dumps({"jsonrpc": "2.0", **message})
        os.write(self.process.stdin.fileno(), line.encode() + b"\n")

    async def receive(self):
        with trio.fail_after(PATIENCE_S):
            read = self.process.stdout.readline
            return json.loads(await trio.to_thread.run_sync(read, abandon_on_cancel=True))

    def ask(self, tool, /, *, progress=False, **arguments):
        id = next(self._ids)
        meta = {"_meta": {"progressToken": id}} if progress else {}
        self.send(id=id, method="tools/call", params={"name": tool, "arguments": arguments} | meta)
        return id

    async def hold(self, **arguments):
        """Ask for a wait, and return once the call is being held."""
        id = self.ask("wait_create", progress=True, **arguments)
        while (await self.receive())["params"]["progressToken"] != id:
            pass
        return id

    async def replies(self, *ids):
        texts = {}
        while len(texts) < len(ids):
            if "method" not in (message := await self.receive()):
                texts[message["id"]] = message["result"]["content"][0]["text"]
        return [texts[id] for id in ids]

    async def call(self, tool, /, **arguments):
        return (await self.replies(self.ask(tool, **arguments)))[0]

    def cancel(self, id):
        self.send(method="notifications/cancelled", params={"requestId": id})

    async def exit_code(self):
        return await trio.to_thread.run_sync(self.process.wait, PATIENCE_S)


@asynccontextmanager
async def by_lines(*flags, name="tester"):
    """The server is killed at the end of the block."""
    with start(*flags) as process:
        try:
            lines, info = Lines(process), {"name": name, "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}
            lines.send(id=0, method="initialize", params=hello)
            assert (await lines.receive())["result"]["serverInfo"]["name"] == "callboard"
            lines.send(method="notifications/initialized")
            yield lines
        finally:
            process.kill()
