"""The landing view."""

from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations.state import Conversation
from callboard.jobs.service import Jobs
from callboard.jobs.statuses import STATUSES
from callboard.jobs.view.census import Census
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.text import encodable
from callboard.page import settings
from callboard.page.attention import Concern, Dismissals, attention
from callboard.page.graph import Graph, graph_of
from callboard.page.news import News, activity, news_since
from callboard.page.nodes import Node
from callboard.sessions.state import Lineage
from callboard.sessions.view.nodes import session_nodes
from callboard.writeback.state import Plan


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
    while core.saved_seq == after:
        await core.next_commit()
    store = encodable(str(core.store.path)) if core.store.path else None
    running = bool(core.service(Jobs).live)
    plans = dict(core.count(Plan))
    return Tick(core.saved_seq, core.clock(), store, running, settings.current(core), plans)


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
    seq, counts = core.saved_seq, core.service(Census).counts()
    total, concerns = attention(core, Dismissals(frozenset(dismissed), dismissed_upto))
    changes = news_since(core, since) if since is not None and since < seq else []
    return Overview(
        seq,
        {status: counts[status] for status in STATUSES},
        total,
        concerns,
        changes,
        since is not None and since < core.journal.counter("pruned_seq"),
        activity(core),
        graph_of(core, _sessions),
    )


def _sessions(core: Core, names: set[str]) -> list[Node]:
    """Those of `names`, and a few whose agents are unfinished."""
    ids = core.journal.select(Conversation.kind, exactly=["needs_person", "unfinished"], limit=5)
    shown = sorted(names | {each.lineage for each in core.entities.scan(Conversation, ids)})
    lineages = core.entities.keyed(Lineage, None, shown)
    return session_nodes(core, [lineages[name] for name in shown])
