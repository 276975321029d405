"""One server, for as long as an `open_runtime` block lasts.

1. A call is sent once. If its answer does not come, its outcome is unknown, and the model hears so.
2. A server that has died or hung is ended, and the next call starts it again.
3. A task of the block holds the connection, so an interrupted call does not end the server.
"""

import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
import trio
from attrs import Factory, define
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

import callboard
from callboard.agents.tools.servers.config import Server
from callboard.client.client import TrioClient
from callboard.kernel import api_keys, secrets
from callboard.kernel.errors import CallboardError
from callboard.kernel.scopes import move_on_after_real, open_background
from callboard.kernel.text import figure

_MOST_TOOLS, _MOST_PAGES = 1000, 100
_MOST_EVENT_BYTES = 64 << 20
_KEPT_BYTES, _SHOWN_CHARS = 8192, 600
_UNKNOWN = "It may or may not have taken effect: check before you repeat it."
# The server's environment may not lead to this package.
_GUARD = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from callboard.agents.tools.servers.guard import guard; guard(sys.argv[2:])"
)

# Or each stray line from a server would put a traceback on the host's stderr.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@define
class _Run:
    """From one start of the server, or one connection to it, until its end."""

    client: Client | None = None
    scope: trio.CancelScope = Factory(trio.CancelScope)
    ended: trio.Event = Factory(trio.Event)
    error: str = ""
    stderr: bytes = b""

    def last_words(self) -> str:
        text = api_keys.redact(secrets.blank(self.stderr.decode(errors="replace")))
        said = " ".join(text.split())[-_SHOWN_CHARS:]
        return f" Its last output: {said}" if said else ""


class Connection:
    def __init__(self, block: TrioClient, name: str, server: Server, cwd: Path) -> None:
        self.name, self.server = name, server
        self.tools: list[types.Tool] = []
        self.instructions = ""
        self._block, self._cwd = block, cwd / os.path.expanduser(server.cwd)
        self._run: _Run | None = None
        self._starting = trio.Lock()

    async def open(self) -> _Run:
        """Raises CallboardError if the server cannot be started or reached."""
        async with self._starting:
            if self._run and self._run.scope.cancel_called:
                await self._run.ended.wait()  # It may hold a port or a lock that the next needs.
                self._run = None
            if self._run is None:
                run, seconds = _Run(), self.server.startup_timeout_sec
                with move_on_after_real(seconds):
                    await self._block.start_beside(self._hold, run)
                if run.client is None:
                    why = run.error or f"no answer in {figure(seconds)} s (startup_timeout_sec)"
                    verb = "start" if self.server.command else "connect"
                    raise CallboardError(
                        f"The MCP server {self.name!r} did not {verb}: {why}.{run.last_words()}"
                    )
                self._run = run
            return self._run

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Raises CallboardError if there is no result."""
        run, seconds = await self.open(), self.server.tool_timeout_sec
        assert run.client
        trouble = f"did not answer in {figure(seconds)} s (tool_timeout_sec)"
        try:
            with move_on_after_real(seconds):
                return await run.client.call_tool(tool, arguments)
        except (ConnectionClosedError, SessionNotFoundError):
            trouble = "closed its connection before it answered"
        except MCPError as error:
            raise CallboardError(f"The MCP server {self.name!r} replied: {error.message}") from None
        except Exception as error:  # The library has no one class for a result that it refuses.
            trouble = f"gave no usable result ({_cause(error)})"
        run.scope.cancel()
        await run.ended.wait()
        raise CallboardError(
            f"The MCP server {self.name!r} {trouble}. {_UNKNOWN} The next call "
            f"{'starts it' if self.server.command else 'connects'} again.{run.last_words()}"
        )

    async def _hold(self, run: _Run, task_status: trio.TaskStatus[None]) -> None:
        try:
            async with self._transport(run) as transport:
                with run.scope:
                    async with Client(transport, validate_tool_results=False) as client:
                        self.tools = self.tools or await _tools_of(client)
                        self.instructions = client.instructions or ""
                        run.client = client
                        task_status.started()
                        await trio.sleep_forever()
        except Exception as error:  # Whatever a server does, it must not end the user's block.
            run.error = _cause(error)
        finally:
            run.scope.cancel()
            run.ended.set()
        if run.client is None:
            run.error = run.error or "Connection closed"
            task_status.started()

    @asynccontextmanager
    async def _transport(self, run: _Run) -> AsyncIterator[Any]:
        server = self.server
        if server.url and server.type == "sse":
            yield sse_client(
                server.url,
                server.headers,
                timeout=server.startup_timeout_sec,
                sse_read_timeout=86400,
                max_sse_event_size=_MOST_EVENT_BYTES,
            )
        elif server.url:
            async with httpx2.AsyncClient(headers=server.headers, timeout=None) as http:
                yield streamable_http_client(
                    server.url, http_client=http, max_sse_event_size=_MOST_EVENT_BYTES
                )
        else:
            async with self._program(run) as transport:
                yield transport

    @asynccontextmanager
    async def _program(self, run: _Run) -> AsyncIterator[Any]:
        """The library passes on only HOME, PATH and the like, so no key goes with it unasked."""
        assert self.server.command
        if not self._cwd.is_dir():
            raise CallboardError(f"its cwd, {self._cwd}, is not a folder")
        home = str(Path(callboard.__file__).parents[1])
        command = [os.path.expanduser(self.server.command), *self.server.args]
        program = StdioServerParameters(
            command=sys.executable,
            args=["-I", "-S", "-c", _GUARD, home, *command],
            env=self.server.env,
            cwd=self._cwd,
        )
        async with AsyncExitStack() as stack:
            ours, theirs = os.pipe()
            stderr = await stack.enter_async_context(trio.lowlevel.FdStream(ours))
            errlog = stack.enter_context(os.fdopen(theirs, "w"))
            nursery = await stack.enter_async_context(open_background())

            async def listen() -> None:
                async for data in stderr:
                    run.stderr = (run.stderr + data)[-_KEPT_BYTES:]
                run.scope.cancel()  # The guard has gone, and so has the server.

            @asynccontextmanager
            async def started() -> AsyncIterator[Any]:
                async with stdio_client(program, errlog) as streams:
                    errlog.close()
                    yield streams

            nursery.start_soon(listen)
            yield started()


async def _tools_of(client: Client) -> list[types.Tool]:
    tools, cursor = list[types.Tool](), None
    if client.server_capabilities.tools is None:
        return tools
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > _MOST_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return tools
    raise CallboardError(f"it lists over {_MOST_TOOLS:,} tools, or over {_MOST_PAGES} pages")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, httpx2.HTTPStatusError):  # Its own text has the URL, which may hold a key.
        return f"HTTP {error.response.status_code} {error.response.reason_phrase}"
    text = error.message if isinstance(error, MCPError) else str(error) or type(error).__name__
    return secrets.brief(api_keys.redact(text), 300).removesuffix(".")
