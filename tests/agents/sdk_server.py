"""An MCP server on the SDK, over the transport that is named, on a port that it prints."""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer

server = MCPServer("sdk")


@server.tool()
def whoami(ctx: Context) -> str:
    return ctx.request_context.request.headers["x-user"]


@server.tool()
def screenshot() -> Image:
    return Image(data=b"\x89PNG\r\n\x1a\n" + bytes(2_000_000), format="png")


@server.tool()
def die() -> str:
    os._exit(1)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
