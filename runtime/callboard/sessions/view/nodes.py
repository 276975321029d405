"""Runs and sessions, each as one line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from attrs import Factory, define, evolve

from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.state import Conversation
from callboard.agents.view.nodes import agent_node, conversation_of
from callboard.jobs.events import OWN_PROCESS
from callboard.jobs.statuses import tally
from callboard.jobs.view.nodes import Tallies
from callboard.kernel.core import Core
from callboard.kernel.text import shorten
from callboard.mcp.guests.state import Guest
from callboard.page.news import Telling, tell
from callboard.page.nodes import Node, listed, node_of
from callboard.sessions.service import Sessions
from callboard.sessions.state import Lineage, Run, with_ancestors
from callboard.waits.state import Wait

_MOST_AGENTS = 200


@node_of.register
def run_node(run: Run, core: Core) -> Node:
    said = [
        run.exit_code and f"exit code {run.exit_code}",
        run.continued_by and f"continued by {run.continued_by}",
    ]
    detail = "; ".join(each for each in said if each)
    elapsed_s = None if run.status == "crashed" else (run.ended_at or core.clock()) - run.opened_at
    at = run.ended_at or run.opened_at
    return Node(
        run.id, run.opened.title or run.opened.program, _verdict(run), detail, at, elapsed_s
    )


def _verdict(run: Run) -> str:
    """A script may leave its block in good order and then fail, so only an exit code tells."""
    if run.status != "finished":
        return run.status
    return "ended" if run.exit_code is None else "failed" if run.exit_code else "succeeded"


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
    """What each runs, what it waits for, what goes on below it, or that it has nothing to do."""
    jobs = core.service(Tallies).live_by_session()
    waits = {wait.spec.lineage: wait for wait in core.entities.live(Wait) if wait.spec.digest}
    all_below = _work_below(core, jobs, waits)
    nodes = []
    for lineage in lineages:
        counts, wait = jobs.get(lineage.name, Counter[str]()), waits.get(lineage.name)
        below = all_below[lineage.name]
        said = [
            "; ".join(filter(None, [tally(counts), below.describe()])),
            f"waiting for {listed(wait.pending)}" if wait else "",
        ]
        running = counts["running"] or below.jobs["running"] or below.agents
        waiting = counts or wait or below.jobs or below.waiting
        status = "running" if running else "waiting" if waiting else "idle"
        if conversation := conversation_of(core, lineage.name):
            nodes.append(agent_node(core, conversation, status, *said))
            continue
        detail = "; ".join(filter(None, said)) or "no live jobs or waits"
        nodes.append(
            Node(f"session:{lineage.name}", lineage.name, status, detail, lineage.created_at)
        )
    return nodes


@define
class _Below:
    """What the descendants of one session are doing."""

    jobs: Counter[str] = Factory(Counter)
    agents: int = 0
    """Those that are thinking or calling a tool."""
    waiting: int = 0

    def describe(self) -> str:
        agents = f"{self.agents:,} agent{'s' * (self.agents > 1)} at work" if self.agents else ""
        said = ", ".join(filter(None, [tally(self.jobs), agents]))
        said = said or (f"{self.waiting:,} waiting" if self.waiting else "")
        return said and f"{said} below it"


def _work_below(
    core: Core, jobs: Mapping[str, Counter[str]], waiting: Iterable[str]
) -> defaultdict[str, _Below]:
    found = defaultdict[str, _Below](_Below)

    def above(name: str) -> list[_Below]:
        return [found[each] for each in with_ancestors(name)[:-1]]

    for name, counts in jobs.items():
        if not name.endswith(OWN_PROCESS):
            for each in above(name):
                each.jobs += counts
    for name in waiting:
        for each in above(name):
            each.waiting += 1
    unfinished = core.journal.select(Conversation.kind, exactly=["unfinished"], limit=_MOST_AGENTS)
    for conversation in core.entities.scan(Conversation, unfinished):
        # A subagent that has a job is counted as that job.
        if "/" in conversation.lineage and not conversation.commission:
            status = activity(core, conversation)[0]
            for each in above(conversation.lineage):
                each.agents += status == "working"
                each.waiting += status in ("waiting", "asking", "paused", "needs_person")
    return found


tell(Lineage, Telling(noun="session", verb=lambda _: "made or cancelled"))
