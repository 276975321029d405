"""The MCP server: a thin client of the store's owner, so that all its work outlives it."""

import logging
import os
import select
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import mcp_types as types
import orjson
import trio
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from callboard import __version__
from callboard.agents.tools.tool import Reply
from callboard.kernel.errors import CallboardError
from callboard.kernel.scopes import open_background
from callboard.kernel.text import encodable
from callboard.mcp import resources
from callboard.mcp.early import start_daemon_early
from callboard.mcp.menu import Options, listing
from callboard.mcp.outbox import Outbox

if TYPE_CHECKING:
    from callboard.mcp.served_client import ServedClient

Context = ServerRequestContext[Any, Any]

INSTRUCTIONS = (
    "Callboard runs shell commands in the background, and keeps them through a crash, a restart "
    "or a compaction. Start all that can run side by side with one job_start, and give it "
    "wait_s, or call wait_create later. Do not poll: whatever has ended comes with the reply to "
    "your next call. A subagent should pass a `session` name of its own on every call."
)
_EXIT_GRACE_S = 1.5


class Handlers:
    def __init__(self, options: Options, nursery: trio.Nursery) -> None:
        self._options, self._nursery = options, nursery
        self._served: ServedClient | None = None
        self._connecting, self._leaving, self._left = trio.Lock(), trio.Event(), trio.Event()
        self.outbox = Outbox(nursery)

    async def _connected(self, context: Context) -> "ServedClient":
        """A failure is told to the call that meets it, and the next one tries again."""
        if self._served is None:
            async with self._connecting:
                if self._served is None:
                    given = context.session.client_params
                    name = given.client_info.name if given else ""
                    client = "".join(filter(str.isprintable, name)).strip()[:100]
                    self._served = await self._nursery.start(self._stay_connected, client or "mcp")
        assert self._served
        return self._served

    async def _stay_connected(
        self, client: str, task_status: "trio.TaskStatus[ServedClient]"
    ) -> None:
        start_daemon_early(self._options.store)
        from callboard.client.client import TrioClient
        from callboard.client.opening import connect
        from callboard.mcp.served_client import ServedClient

        async with connect(self._options.store) as runtime:
            assert isinstance(runtime._client, TrioClient)
            await (
                served := ServedClient(runtime._client, self._options, client, self.outbox)
            ).begin()
            # Cancelled at this point, `started` would leave this task to end with its caller.
            await trio.lowlevel.checkpoint_if_cancelled()
            task_status.started(served)
            await self._leaving.wait()
            await self.outbox.finish(runtime._client)
        self._left.set()

    async def leave(self) -> None:
        self._leaving.set()
        if self._served:
            await self._left.wait()

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(listing(self._options)))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        began, arguments = trio.current_time(), dict(params.arguments or {})
        try:
            served, tell = await self._connected(context), context.session.report_progress
            reply = await served.call(context.request_id, params.name, arguments, began, tell)
        except CallboardError as error:
            reply = Reply(str(error), is_error=True)
        except Exception as error:  # The model can act on a tool's error, but not on a protocol's.
            logging.getLogger(__name__).exception("%s failed", params.name)
            reply = Reply(f"{params.name} failed: {type(error).__name__}: {error}", is_error=True)
        # Text alone: given a structured part too, some clients show the model nothing else.
        text = types.TextContent(text=encodable(reply.text))
        images = (types.ImageContent(data=i.data, mime_type=i.media_type) for i in reply.images)
        return types.CallToolResult(content=[text, *images], is_error=reply.is_error)

    async def cancelled(self, context: Context, params: types.CancelledNotificationParams) -> None:
        self.outbox.dropped(params.request_id)

    async def list_resources(self, context: Context, _: object) -> types.ListResourcesResult:
        resource = partial(types.Resource, mime_type="text/plain")
        card = resource(uri=resources.CARD, name="card", description="Pins, todos and live work.")
        brief = resource(uri=resources.BRIEF, name="brief", description="Of the latest handoff.")
        return types.ListResourcesResult(resources=[card, brief])

    async def list_templates(
        self, context: Context, _: object
    ) -> types.ListResourceTemplatesResult:
        output = types.ResourceTemplate(
            uri_template=resources.OUTPUT, name="output", description="A job's output."
        )
        return types.ListResourceTemplatesResult(resource_templates=[output])

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            served = await self._connected(context)
            text = await resources.read(served.tool_context(served.lineage), uri := str(params.uri))
        except CallboardError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        contents = types.TextResourceContents(uri=uri, text=text, mime_type="text/plain")
        return types.ReadResourceResult(contents=[contents])


class _Stdout:
    """The SDK's own does not say when a reply has been written. Stray output goes to stderr."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox, self._wire = outbox, os.dup(1)
        os.dup2(2, 1)

    async def write(self, line: str) -> None:
        data = line.encode()
        if len(data) <= select.PIPE_BUF and select.select([], [self._wire], [], 0)[1]:
            await trio.lowlevel.checkpoint_if_cancelled()
            self._write(data)  # This much cannot block, and a thread would cost more than it does.
        else:
            await trio.to_thread.run_sync(self._write, data)
        if self._outbox.unwritten and "method" not in (message := orjson.loads(line)):
            (self._outbox.written if "result" in message else self._outbox.dropped)(
                message.get("id")
            )

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._wire, data) :]
        except ConnectionError:  # Nobody listens, and the SDK's reader cannot be cancelled.
            os._exit(0)

    async def flush(self) -> None:
        """Nothing is buffered."""


async def _exit_soon() -> None:
    """A daemon that does not answer must not keep us. It will notice that we have gone."""
    await trio.sleep(_EXIT_GRACE_S)
    os._exit(0)


async def serve(options: Options) -> None:
    """Until the client closes our stdin."""
    with suppress(CallboardError):  # From saying goodbye to a store that has gone.
        async with open_background() as nursery:
            handlers = Handlers(options, nursery)
            server = Server(
                "callboard",
                version=__version__,
                instructions=INSTRUCTIONS,
                on_list_tools=handlers.list_tools,
                on_call_tool=handlers.call_tool,
                on_list_resources=handlers.list_resources,
                on_list_resource_templates=handlers.list_templates,
                on_read_resource=handlers.read_resource,
            )
            server.add_notification_handler(
                "notifications/cancelled", types.CancelledNotificationParams, handlers.cancelled
            )
            async with stdio_server(stdout=cast(Any, _Stdout(handlers.outbox))) as (
                reading,
                writing,
            ):
                await server.run(reading, writing, server.create_initialization_options())
                nursery.start_soon(_exit_soon)
            await handlers.leave()
