"""An agent uses the tools of an MCP server: one by a rule, and one that needs a person's yes.

This file is also the server, when it is run with `serve`. The model is scripted, so it needs no
key; for a real one, pass its name to `Agent`.
"""

import sys

import trio
from mcp.server.mcpserver import MCPServer

import callboard
from callboard.models import ScriptedModel, call

shop = MCPServer("shop")


@shop.tool()
def stock(item: str) -> str:
    """How many of an item are left."""
    return f"There are 2 of {item}."


@shop.tool()
def order(item: str, quantity: int) -> str:
    """Buy more of an item."""
    return f"Ordered {quantity} of {item}."


def say_yes(approval) -> bool:
    print(f"Allowing {approval.tool}")
    return True


async def main() -> None:
    script = [
        call("mcp__shop__stock", item="tea"),
        call("mcp__shop__order", item="tea", quantity=10),
        "Tea is on its way.",
    ]
    agent = callboard.Agent(
        ScriptedModel(script),
        tools=[],
        mcp_servers={"shop": {"command": sys.executable, "args": [__file__, "serve"]}},
        policy=callboard.Policy(allow=["tool:mcp__shop__stock"], ask=say_yes),
    )
    async with callboard.open_runtime(None) as rt:
        session = await rt.session("shop")
        await session.ask(agent, "Keep tea in stock.")
        for message in await session.transcript():
            if message.text:
                print(f"{message.role}: {message.text}")


if sys.argv[1:] == ["serve"]:
    shop.run()
else:
    trio.run(main)
