"""The landing view."""

from collections import Counter
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.approvals.service import Approvals
from callboard.agents.conversations.state import Conversation
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import STATUSES
from callboard.jobs.view.census import Census
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Seq, operation
from callboard.page import settings
from callboard.page.attention import Concern, Dismissals, attention
from callboard.page.graph import Graph, graph_of
from callboard.page.nodes import Node, nodes
from callboard.sessions.state import Lineage
from callboard.sessions.view.nodes import session_nodes
from callboard.writeback.state import Plan

_ACTIVITY = 20
_NOT_ACTIVITY = ("group-", "message-", "conversation-", "mail-", "checklist-", "approval-")
_NEWS = (
    "job",
    "group",
    "wait",
    "run",
    "lineage",
    "signal",
    "crash",
    "message",
    "approval",
    "team",
    "ticket",
    "mail",
    "goal",
    "schedule",
    "plan",
)


@frozen
class Tick:
    seq: int
    now: float
    """The runtime's clock, against which the page shows ages."""
    store: str | None
    running: bool
    settings: settings.SettingsInfo
    plans: dict[str, int]
    """By status. When these change, so may a learner's queue."""


@operation("page.tick")
async def next_tick(core: Core, *, after: Seq | None = None) -> Tick:
    """Wait until the store has moved past `after`; with none, reply at once."""
    with core.service(Approvals).page_open():
        while core.saved_seq == after:
            await core.next_commit()
    store = str(core.store.path).encode(errors="replace").decode() if core.store.path else None
    running = bool(core.service(Jobs).live)
    plans = dict(core.count(Plan))
    return Tick(core.saved_seq, core.clock(), store, running, settings.current(core), plans)


@frozen
class News:
    kind: str
    status: str
    count: int


@frozen
class Overview:
    seq: int
    counts: dict[str, int]
    attention_total: int
    attention: list[Concern]
    since: list[News]
    """Everything that has changed after the seq asked for, counted by how it stands now."""
    since_pruned: bool
    activity: list[Node]
    graph: Graph


@operation("page.overview")
async def get_overview(
    core: Core,
    *,
    since: Seq | None = None,
    dismissed: Annotated[list[Name], Field(max_length=2000)] = [],
    dismissed_upto: Seq = 0,
) -> Overview:
    """What is running, what it waits for, and what needs a person."""
    await core.committed()
    seq, counts, found = core.saved_seq, core.service(Census).counts(), since
    total, concerns = attention(core, Dismissals(frozenset(dismissed), dismissed_upto))
    changes = [
        News(kind, status, count)
        for kind in (core.entities.kinds if found is not None and found < seq else ())
        if kind in _NEWS
        for status, count in _changed(core, kind, found or 0).items()
    ]
    recent = [id for id in core.journal.recent(1000) if not id.startswith(_NOT_ACTIVITY)]
    activity: dict[str, Node] = {}
    for node in nodes(core, recent[: 3 * _ACTIVITY]):
        activity.setdefault(node.id, node)  # A task may have the address of a deleted one.
    return Overview(
        seq,
        {status: counts[status] for status in STATUSES},
        total,
        concerns,
        changes,
        found is not None and found < core.journal.counter("pruned_seq"),
        list(activity.values())[:_ACTIVITY],
        graph_of(core, _sessions),
    )


def _changed(core: Core, kind: str, since: int) -> Counter[str]:
    """Messages are counted together, and an approval that was used is one that was allowed."""
    if kind == Job.kind:
        return Counter(dict(core.service(Census).changed(since)))
    counts = Counter[str]()
    for status, count in core.journal.changed(kind, since):
        used = (kind, status) == ("approval", "used")
        counts["added" if kind == "message" else "allowed" if used else status] += count
    return counts


def _sessions(core: Core, names: set[str]) -> list[Node]:
    """Those of `names`, and a few whose agents are unfinished."""
    ids = core.journal.select(Conversation.kind, exactly=["needs_person", "unfinished"], limit=5)
    shown = sorted(names | {each.lineage for each in core.entities.scan(Conversation, ids)})
    lineages = core.entities.keyed(Lineage, None, shown)
    return session_nodes(core, [lineages[name] for name in shown])
