"""The official client, for a test to stop and kill. It prints a line once its call is held."""

import os
import sys

import anyio
from mcp import Client, StdioServerParameters


async def main():
    async def held(*_):
        print("held", flush=True)

    arguments = ["-m", "callboard", "mcp", *sys.argv[1:]]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(server) as client:
        await client.call_tool("wait_create", {"ids": '["mail:any"]'}, progress_callback=held)


anyio.run(main)
