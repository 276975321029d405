"""Anything in a store, as one line that links to its view. A feature registers its kinds here."""

from collections import Counter
from collections.abc import Iterable
from functools import singledispatch
from itertools import chain

from attrs import evolve, frozen

from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.jobs.groups.state import Group
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import tally
from callboard.kernel.core import Core
from callboard.kernel.events import Crash, Entity
from callboard.kernel.text import shorten
from callboard.mcp.guests.state import Guest
from callboard.page.service import COUNTED_LEAVES, Tallies, skim
from callboard.sessions.service import Sessions
from callboard.sessions.state import Lineage, Run
from callboard.waits.state import Wait

LABEL_CHARS = 200
_OPENING_CHARS, _OPENING_LINES = 2000, 20


@frozen
class Node:
    id: str
    """Its address on the page."""
    label: str
    status: str
    detail: str = ""
    """What it is doing or waiting for, or how it ended."""
    at: float | None = None
    """When it came to its status."""
    elapsed_s: float | None = None


def short(text: str, limit: int = LABEL_CHARS) -> str:
    return shorten(text, limit)


def opening(text: str) -> str:
    """As much of a long text as is shown unasked."""
    return "\n".join(text[:_OPENING_CHARS].split("\n")[:_OPENING_LINES])


def transcript_address(name: str, session: str, position: int | None = None) -> str:
    """It names the session, so that it leads to the same place after any handoff."""
    return f"agent:{name}//{session}" + ("" if position is None else f"/{position}")


def first(count: int, *sources: Iterable[str]) -> list[str]:
    """So many different ids. No more of the sources is read than that takes."""
    found: dict[str, None] = {}
    for id in chain(*sources):
        if len(found) >= count:
            break
        found[id] = None
    return list(found)


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return short(", ".join(names[:3])) + more


@singledispatch
def node_of(entity: Entity, core: Core) -> Node | None:
    """None for what has no view of its own."""
    return None


@node_of.register
def job_node(job: Job, core: Core) -> Node:
    detail = job.ending.reason if job.ending else job.cancelling and "cancelling"
    if job.status == "queued":
        what, place = core.service(Jobs).waiting_for(job)
        detail = f"waiting for {what or 'its turn'}" + (
            f", number {place:,} in line" if place else ""
        )
    elif not job.ending and not detail and (progress := job.progress):
        share = " of ".join(f"{n:,g}" for n in (progress.done, progress.total) if n is not None)
        detail = f"{share} {progress.message or ''}".strip()
    if remote := job.spec.remote:
        worker = f"{job.worker} of " if job.worker else ""
        named = job.status == "queued" and job.sent  # What it waits for names the queue.
        where = None if named else f"on {worker}queue {remote.queue}"
        detail = "; ".join(filter(None, [detail, where]))
    elapsed_s = job.started_at and max(0.0, (job.ended_at or core.clock()) - job.started_at)
    at = job.ended_at or job.started_at or job.queued_at
    return Node(job.id, short(job.label), job.status, short(detail or ""), at, elapsed_s)


@node_of.register
def group_node(group: Group, core: Core) -> Node | None:
    if group.deleted:
        return None
    counts = core.service(Tallies).of(group)
    order = ("running", "queued", "failed", "timed_out", "lost", "succeeded", "cancelled")
    status = next((each for each in order if counts[each]), "empty")
    if status == "succeeded" and counts["cancelled"]:
        status = "settled"  # A race that was won and a fan-out that was cut short look alike.
    return Node(group.id, short(group.label), status, tally(counts), group.created_at)


@node_of.register
def wait_node(wait: Wait, core: Core) -> Node | None:
    if wait.spec.digest is None:  # Part of another wait, or a job's dependencies.
        return None
    if wait.status == "waiting":
        detail = f"waiting for {listed(wait.pending)}"
    elif wait.winner:
        detail = f"{short(wait.winner)} was first"
    elif len(wait.spec.leaves) > COUNTED_LEAVES:
        detail = "not all succeeded" if wait.status in ("ready", "resumed") and not wait.ok else ""
    else:
        detail = f"{len(wait.settled):,} settled" + (
            f", {wait.failures:,} failed" * bool(wait.failures)
        )
    status = "failed" if wait.status in ("ready", "resumed") and not wait.ok else wait.status
    return Node(wait.id, question(wait), status, detail, wait.ended_at or wait.created_at)


def question(wait: Wait) -> str:
    rule, leaves = wait.spec.rule, list(wait.spec.leaves)
    if len(leaves) == 1:
        return short(leaves[0])
    how_many = str(rule.need) if rule.mode == "any" and rule.need > 1 else rule.mode
    return f"{how_many} of {listed(leaves) or 'nothing'}"


@node_of.register
def run_node(run: Run, core: Core) -> Node:
    detail = f"continued by {run.continued_by}" if run.continued_by else ""
    elapsed_s = None if run.status == "crashed" else (run.ended_at or core.clock()) - run.opened_at
    at = run.ended_at or run.opened_at
    return Node(run.id, run.opened.program, run.status, detail, at, elapsed_s)


@node_of.register
def crash_node(crash: Crash, core: Core) -> Node:
    cause = crash.event.traceback.strip().rpartition("\n")[2]
    label = f"The {crash.event.actor} actor crashed"
    return Node(crash.id, short(label), crash.listing().status, short(cause), crash.at)


def session_nodes(core: Core, lineages: list[Lineage]) -> list[Node]:
    """Each says why it is quiet, and which MCP client has used it, if one has."""
    guests = core.entities.keyed(Guest, None, [lineage.key for lineage in lineages])
    return [
        _with_client(core, node, guests[lineage.key]) if lineage.key in guests else node
        for lineage, node in zip(lineages, _work_nodes(core, lineages), strict=True)
    ]


def _with_client(core: Core, node: Node, guest: Guest) -> Node:
    connected = any(map(core.service(Sessions).is_open, guest.runs))
    client = f"MCP client {short(guest.client)}, {'connected' if connected else 'not connected'}"
    return evolve(node, detail="; ".join(filter(None, [client, node.detail])))


def _work_nodes(core: Core, lineages: list[Lineage]) -> list[Node]:
    """What each runs, what it waits for, or that it has nothing to do."""
    jobs = core.service(Tallies).live_by_session()
    waits = {wait.spec.lineage: wait for wait in core.entities.live(Wait) if wait.spec.digest}
    nodes = []
    for lineage in lineages:
        counts, wait = jobs.get(lineage.key, Counter[str]()), waits.get(lineage.key)
        said = [tally(counts), f"waiting for {listed(wait.pending)}" if wait else ""]
        status = "running" if counts["running"] else "waiting" if counts or wait else "idle"
        if conversation := conversation_of(core, lineage.key):
            nodes.append(_agent_node(core, conversation, status, *said))
            continue
        detail = "; ".join(filter(None, said)) or "no live jobs or waits"
        nodes.append(
            Node(f"session:{lineage.key}", lineage.key, status, detail, lineage.created_at)
        )
    return nodes


def conversation_of(core: Core, name: str) -> Conversation | None:
    """None for a session that has only used tools or been given a budget."""
    found = core.service(Conversations).find(name)
    spoke = found and (found.length or found.request or found.stopped or found.commission)
    return found if spoke else None


def agent_of(core: Core, job: Job) -> str | None:
    """The subagent that a job stands for. `ask_each` runs one in a function, named for the job."""
    if job.spec.agent or not job.is_hosted:
        return job.spec.agent
    found = core.service(Conversations).find(f"{job.spec.lineage}/{job.id}")
    return found.key if found and found.commission else None


def _agent_node(core: Core, conversation: Conversation, work: str, jobs: str, wait: str) -> Node:
    status, doing = activity(core, conversation)
    said = [doing, "" if status == "waiting" else wait, jobs and f"jobs: {jobs}"]
    return Node(
        f"agent:{conversation.key}",
        conversation.key,
        work if status in ("idle", "finished") and work != "idle" else status,
        short("; ".join(filter(None, said)), 2 * LABEL_CHARS),
        conversation.changed_at,
    )


def nodes(core: Core, ids: list[str]) -> list[Node]:
    return [node for each in skim(core, Entity, ids) if (node := node_of(each, core))]
