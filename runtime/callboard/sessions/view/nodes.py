"""Runs and sessions, each as one line."""

from collections import Counter

from attrs import evolve

from callboard.agents.view.nodes import agent_node, conversation_of
from callboard.jobs.statuses import tally
from callboard.jobs.view.nodes import Tallies
from callboard.kernel.core import Core
from callboard.kernel.text import shorten
from callboard.mcp.guests.state import Guest
from callboard.page.news import Telling, tell
from callboard.page.nodes import Node, listed, node_of
from callboard.sessions.service import Sessions
from callboard.sessions.state import Lineage, Run
from callboard.waits.state import Wait


@node_of.register
def run_node(run: Run, core: Core) -> Node:
    detail = f"continued by {run.continued_by}" if run.continued_by else ""
    elapsed_s = None if run.status == "crashed" else (run.ended_at or core.clock()) - run.opened_at
    at = run.ended_at or run.opened_at
    return Node(run.id, run.opened.program, run.status, detail, at, elapsed_s)


def session_nodes(core: Core, lineages: list[Lineage]) -> list[Node]:
    """Each says why it is quiet, and which MCP client has used it, if one has."""
    guests = core.entities.keyed(Guest, None, [lineage.name for lineage in lineages])
    return [
        _with_client(core, node, guests[lineage.name]) if lineage.name in guests else node
        for lineage, node in zip(lineages, _work_nodes(core, lineages), strict=True)
    ]


def _with_client(core: Core, node: Node, guest: Guest) -> Node:
    connected = any(map(core.service(Sessions).is_open, guest.runs))
    client = f"MCP client {shorten(guest.client)}, {'connected' if connected else 'not connected'}"
    return evolve(node, detail="; ".join(filter(None, [client, node.detail])))


def _work_nodes(core: Core, lineages: list[Lineage]) -> list[Node]:
    """What each runs, what it waits for, or that it has nothing to do."""
    jobs = core.service(Tallies).live_by_session()
    waits = {wait.spec.lineage: wait for wait in core.entities.live(Wait) if wait.spec.digest}
    nodes = []
    for lineage in lineages:
        counts, wait = jobs.get(lineage.name, Counter[str]()), waits.get(lineage.name)
        said = [tally(counts), f"waiting for {listed(wait.pending)}" if wait else ""]
        status = "running" if counts["running"] else "waiting" if counts or wait else "idle"
        if conversation := conversation_of(core, lineage.name):
            nodes.append(agent_node(core, conversation, status, *said))
            continue
        detail = "; ".join(filter(None, said)) or "no live jobs or waits"
        nodes.append(
            Node(f"session:{lineage.name}", lineage.name, status, detail, lineage.created_at)
        )
    return nodes


tell(Lineage, Telling(noun="session", verb=lambda _: "made or cancelled"))
