"""The MCP server: a thin client of the store's owner, so that all its work outlives it."""

import re
from collections.abc import Iterator
from typing import Any

import mcp_types as types
import trio
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from callboard import __version__
from callboard.agent.tools.tool import Reply, Tool
from callboard.api.opener import TrioOpener
from callboard.conversations.ops import CheckOwned, GetCard
from callboard.handoff.ops import GetBrief, GetChain
from callboard.jobs.output.ops import ReadOutput
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.scopes import open_background
from callboard.surfaces.mcp.visit import RESUME, RESUME_DESCRIPTION, Options, Visit
from callboard.surfaces.opening import connect

Context = ServerRequestContext[Any, Any]

INSTRUCTIONS = (
    "Callboard runs shell commands in the background, and keeps them through a crash, a restart "
    "or a compaction. Start all that can run side by side with one job_start, then call "
    "wait_create. Do not poll: whatever has ended comes with the reply to your next call. A "
    "subagent should pass a `session` name of its own on every call."
)
_SESSION = {"type": "string", "description": "Only for a subagent: its own name."}
_CARD, _BRIEF = "callboard://card", "callboard://brief"
_OUTPUT = "callboard://jobs/{job_id}/output"
_OUTPUT_LINES, _OUTPUT_BYTES = 2000, 256 << 10


def _described(tool: Tool[Any]) -> types.Tool:
    schema = tool.schema.parameters
    hints = types.ToolAnnotations(
        read_only_hint=tool.harm == "none", destructive_hint=tool.harm == "destroys"
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema={**schema, "properties": {**schema["properties"], "session": _SESSION}},
        annotations=hints,
    )


def _catalogue(options: Options) -> Iterator[types.Tool]:
    yield from map(_described, options.tools.values())
    if options.session is None:
        schema = {"type": "object", "properties": {"name": {"type": "string"}}}
        hints = types.ToolAnnotations(read_only_hint=False, destructive_hint=False)
        yield types.Tool(
            name=RESUME, description=RESUME_DESCRIPTION, input_schema=schema, annotations=hints
        )


class Handlers:
    def __init__(self, options: Options, nursery: trio.Nursery) -> None:
        self._options, self._nursery = options, nursery
        self._visit: Visit | None = None
        self._arriving = trio.Lock()

    async def _arrived(self, context: Context) -> Visit:
        """A failure is told to the call that meets it, and the next one tries again."""
        async with self._arriving:
            if self._visit is None:
                given = context.session.client_params
                client = given.client_info.name.strip()[:100] if given else ""
                with trio.CancelScope(shield=True):
                    self._visit = await self._nursery.start(self._stay, client or "mcp")
        assert self._visit
        return self._visit

    async def _stay(self, client: str, task_status: trio.TaskStatus[Visit]) -> None:
        async with connect(self._options.store) as runtime:
            assert isinstance(runtime._opener, TrioOpener)
            await (visit := Visit(runtime._opener, self._options, client)).greet()
            task_status.started(visit)
            await trio.sleep_forever()

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(_catalogue(self._options)))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            visit = await self._arrived(context)
            reply = await visit.call(
                params.name, dict(params.arguments or {}), context.session.report_progress
            )
        except CallboardError as error:
            reply = Reply(str(error), is_error=True)
        # Text alone: given a structured part too, some clients show the model nothing else.
        return types.CallToolResult(
            content=[types.TextContent(text=reply.text)], is_error=reply.is_error
        )

    async def list_resources(self, context: Context, _: object) -> types.ListResourcesResult:
        card = types.Resource(uri=_CARD, name="card", description="Pins, todos and live work.")
        brief = types.Resource(uri=_BRIEF, name="brief", description="Of the latest handoff.")
        return types.ListResourcesResult(resources=[card, brief])

    async def list_templates(
        self, context: Context, _: object
    ) -> types.ListResourceTemplatesResult:
        output = types.ResourceTemplate(
            uri_template=_OUTPUT, name="output", description="A job's output."
        )
        return types.ListResourceTemplatesResult(resource_templates=[output])

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            text = await _resource(await self._arrived(context), uri := str(params.uri))
        except CallboardError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        contents = types.TextResourceContents(uri=uri, text=text, mime_type="text/plain")
        return types.ReadResourceResult(contents=[contents])


async def _resource(visit: Visit, uri: str) -> str:
    """Reading one moves no cursor, and delivers no news."""
    caller = visit.caller(session := visit.lineage)
    if uri == _CARD:
        return await caller.call(GetCard(session=session)) or "Nothing is pinned, open or live."
    if uri == _BRIEF:
        chain = await caller.call(GetChain(session=session))
        if not chain.links:
            return "This session has had no handoff."
        return await caller.call(GetBrief(session=session, id=chain.sessions[-1]))
    if match := re.fullmatch(_OUTPUT.format(job_id=r"(job-\d+)"), uri):
        await caller.call(CheckOwned(session=session, ids=[match[1]]))
        page = await caller.call(ReadOutput(job=match[1], tail=_OUTPUT_LINES, limit=_OUTPUT_BYTES))
        return caller.redact(page.text)
    raise NotFoundError(f"There is no resource {uri[:200]!r}. Use {_CARD}, {_BRIEF} or {_OUTPUT}.")


async def serve(options: Options) -> None:
    """Until the client closes our stdin."""
    async with open_background() as nursery, stdio_server() as (reading, writing):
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
        await server.run(reading, writing, server.create_initialization_options())
