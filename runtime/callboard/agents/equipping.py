"""Gives agents the tools of their MCP servers. Agents that name the same server share it."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from callboard.agents.agent import Agent
from callboard.client.client import TrioClient
from callboard.kernel.errors import CallboardError
from callboard.kernel.scopes import off_loop, open_nursery

if TYPE_CHECKING:
    from callboard.agents.tools.servers.connection import Connection


class Connections:
    """Those of one `open_runtime` block."""

    def __init__(self, client: TrioClient) -> None:
        self._client = client
        self._made: dict[tuple[str, str, Path], Connection] = {}

    async def equip(self, agent: Agent) -> Agent:
        """With its servers started, and their tools among its own."""
        if not agent.mcp_servers:
            return agent
        await off_loop(partial(import_module, "callboard.agents.tools.servers.toolset"))
        from callboard.agents.tools.servers import connection, toolset

        cwd = Path(os.path.abspath(agent.cwd))
        connections = [
            self._made.setdefault(
                (name, server.model_dump_json(), cwd),
                connection.Connection(self._client, name, server, cwd),
            )
            for name, server in agent.mcp_servers.items()
        ]
        await _open_all(connections)
        theirs = toolset.tools_of(connections, (each.name for each in agent.tools))
        parts = [agent.instructions, *toolset.instructions_of(connections)]
        instructions = "\n\n".join(filter(None, parts))
        return evolve(
            agent, instructions=instructions, tools=[*agent.tools, *theirs], mcp_servers={}
        )


async def _open_all(connections: "list[Connection]") -> None:
    problems: list[str] = []

    async def open_one(connection: "Connection") -> None:
        try:
            await connection.open()
        except CallboardError as error:
            problems.append(str(error))

    async with open_nursery() as nursery:
        for each in connections:
            nursery.start_soon(open_one, each)
    if problems:
        raise CallboardError(" ".join(sorted(problems)))
