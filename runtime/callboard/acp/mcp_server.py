"""Our tools, for one outside agent. They run in this process, in its session, under its policy."""

from collections.abc import Callable, Mapping
from typing import Any

import trio
from attrs import evolve

from callboard import __version__
from callboard.acp.adapter import SERVER
from callboard.acp.relay import Letter, Relay
from callboard.acp.wire import Json, image_block, take, unknown_method
from callboard.agents.driver import DriverContext
from callboard.agents.in_a_tool import awaited_by
from callboard.agents.tools.resuming import resume_call
from callboard.agents.tools.tool import Reply, Tool
from callboard.kernel.scopes import open_nursery

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""For a server that only has tools, on stdio, these are alike."""
_MOST_AT_ONCE = 64
_END_YOUR_TURN = "End your turn now, and do not poll: you will be prompted with the results."
NOT_NOW = "No tool can be used for this request. Answer it in words."


def offered(context: DriverContext) -> Mapping[str, Tool[Any]]:
    """The agent has its own for files."""
    return {name: tool for name, tool in context.tools.tools.items() if tool.set != "files"}


class McpServer:
    def __init__(
        self, context: DriverContext, relay: Relay, job: str, on_reply: Callable[[], object]
    ) -> None:
        self._context, self._relay, self._job = context, relay, job
        self._tools, self._on_reply = offered(context), on_reply
        self._calls: dict[tuple[str, str], trio.CancelScope] = {}
        self._limiter = trio.CapacityLimiter(_MOST_AT_ONCE)
        self.is_refusing = False

    @property
    def is_tool_running(self) -> bool:
        return bool(self._calls)

    async def serve(self) -> None:
        sending, letters = trio.open_memory_channel[Letter](0)
        async with open_nursery() as nursery:
            nursery.start_soon(self._relay.open, sending)
            async for letter in letters:
                method, params = letter.message.get("method"), take(letter.message, "params", dict)
                if "id" not in letter.message or method is None:
                    if method == "notifications/cancelled":
                        self._cancel(letter.sender, params.get("requestId"))
                    letter.drop()
                elif method == "tools/call":
                    await nursery.start(self._call, letter, params)
                else:
                    letter.answer(self._reply_to(letter.message, params))

    def _reply_to(self, request: Json, params: Json) -> Json:
        result: Json
        match request["method"]:
            case "initialize":
                wanted = params.get("protocolVersion")
                result = {
                    "protocolVersion": wanted if wanted in _VERSIONS else _VERSIONS[-1],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": SERVER, "version": __version__},
                }
            case "tools/list":
                result = {"tools": [_described(tool) for tool in self._tools.values()]}
            case "ping":
                result = {}
            case _:
                return unknown_method(request)
        return {"id": request["id"], "result": result}

    def _cancel(self, sender: str, request: object) -> None:
        if scope := self._calls.get((sender, repr(request))):
            scope.cancel()

    async def _call(self, letter: Letter, params: Json, task_status: trio.TaskStatus[None]) -> None:
        key = (letter.sender, repr(id := letter.message["id"]))
        with trio.CancelScope() as self._calls[key]:
            task_status.started()
            async with self._limiter:
                reply = await self._run(letter, take(params, "name", str), params.get("arguments"))
                letter.answer({"id": id, "result": _as_result(reply)})
        self._calls.pop(key, None)
        letter.drop()
        self._on_reply()

    async def _run(self, letter: Letter, name: str, arguments: Any) -> Reply:
        if self.is_refusing:
            return Reply(NOT_NOW, is_error=True)
        call, policy = f"{self._job}-{letter.name}", self._context.agent.policy
        ctx = evolve(
            self._context.tools, tools=self._tools, call_id=call, is_id_unique=True, hold_s=0
        )
        with awaited_by(ctx.session):  # Any letter may be one that a killed runtime had read.
            return await resume_call(
                ctx,
                name,
                arguments or {},
                policy,
                call,
                may_have_begun=letter.has_begun,
                resumable=False,
                starting=letter.begin,
            )


def _described(tool: Tool[Any]) -> Json:
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.schema.parameters,
        "_meta": {"anthropic/alwaysLoad": True},  # Or Claude's model would have to search for it.
    }


def _as_result(reply: Reply) -> Json:
    text = f"{reply.text} {_END_YOUR_TURN}" if reply.parks else reply.text
    images = map(image_block, reply.images)
    return {"content": [{"type": "text", "text": text}, *images], "isError": reply.is_error}
