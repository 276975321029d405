"""The landing view."""

from collections import Counter
from itertools import islice
from typing import Annotated, ClassVar

from attrs import frozen
from pydantic import Field

from callboard.approvals.actor import Approvals
from callboard.conversations.state import Conversation
from callboard.goals.actor import Goals
from callboard.jobs.actor import Jobs
from callboard.jobs.groups.state import Group
from callboard.jobs.state import Job
from callboard.jobs.statuses import STATUSES
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Request, Seq
from callboard.page import settings, tasks  # noqa: F401 (it registers its node)
from callboard.page.actor import skim
from callboard.page.attention import Concern, Dismissed, attention
from callboard.page.census import Census
from callboard.page.nodes import Node, first, job_node, nodes, session_nodes
from callboard.schedules.actor import Schedules
from callboard.schedules.state import Schedule
from callboard.sessions.state import Lineage
from callboard.teams.actor import Teams
from callboard.waits.state import Wait
from callboard.writeback.state import Plan

_ACTIVITY = 20
_NOT_ACTIVITY = ("group-", "message-", "conversation-", "mail-", "checklist-", "approval-")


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


class NextTick(Request[Tick]):
    """Wait until the store has moved past `after`; with none, reply at once."""

    op: ClassVar[str] = "page.tick"
    after: Seq | None = None


async def next_tick(core: Core, request: NextTick) -> Tick:
    with core.service(Approvals).page_open():
        while core.saved_seq == request.after:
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
class Graph:
    columns: list[list[Node]]
    """Sessions; groups, teams, goals and schedules; jobs and tickets; waits. A few of each."""
    edges: list[tuple[str, str]]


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


class GetOverview(Request[Overview]):
    """What is running, what it waits for, and what needs a person."""

    op: ClassVar[str] = "page.overview"
    since: Seq | None = None
    dismissed: Annotated[list[Name], Field(max_length=2000)] = Field(default_factory=list)
    dismissed_upto: Seq = 0


async def get_overview(core: Core, request: GetOverview) -> Overview:
    await core.committed()
    seq, counts, since = core.saved_seq, core.service(Census).counts(), request.since
    total, concerns = attention(
        core, Dismissed(frozenset(request.dismissed), request.dismissed_upto)
    )
    changes = [
        News(kind, status, count)
        for kind in (core.entities.kinds if since is not None and since < seq else ())
        if kind in _NEWS
        for status, count in _changed(core, kind, since or 0).items()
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
        since is not None and since < core.journal.counter("pruned_seq"),
        list(activity.values())[:_ACTIVITY],
        _graph(core),
    )


_NEWS = (
    "job", "group", "wait", "run", "lineage", "signal", "crash", "message", "approval",
    "team", "ticket", "mail", "goal", "schedule", "plan",
)  # fmt: skip


def _changed(core: Core, kind: str, since: int) -> Counter[str]:
    """Messages are counted together, and an approval that was used is one that was allowed."""
    if kind == Job.kind:
        return Counter(dict(core.service(Census).changed(since)))
    counts = Counter[str]()
    for status, count in core.journal.changed(kind, since):
        used = (kind, status) == ("approval", "used")
        counts["added" if kind == "message" else "allowed" if used else status] += count
    return counts


def _plans(core: Core) -> tuple[dict[str, str], dict[str, str], list[Schedule]]:
    """Teams, goals and schedules, each with its session; tickets, each with its team."""
    service = core.service(Teams)
    teams, tickets = list(service.live.values())[-3:], dict[str, str]()
    for team in teams:
        board = service.boards[team.id]
        some = first(4, islice(board.claimed, 4), board.ready[:4], islice(board.live, 4))
        tickets |= dict.fromkeys(some, team.id)
    schedules = list(core.service(Schedules).live.values())[-3:]
    plans = {team.id: team.lead for team in teams}
    plans |= {goal.id: goal.key for goal in list(core.service(Goals).live.values())[-3:]}
    return plans | {each.id: each.spec.lineage for each in schedules}, tickets, schedules


def _graph(core: Core) -> Graph:
    live = core.service(Jobs).live.values()
    running = islice((job.id for job in live if job.status == "running"), 10)
    job_ids = first(10, running, core.journal.select(Job.kind, limit=10))
    jobs = list(core.entities.scan(Job, job_ids))
    busy = (job.terms.group for job in (*jobs, *islice(live, 5000)))
    groups = [g for g in skim(core, Group, first(5, filter(None, busy))) if not g.deleted]
    waiting = (wait.id for wait in core.entities.live(Wait) if wait.spec.digest)
    wait_ids = first(5, waiting, core.journal.select(Wait.kind, limit=3))
    waits = [wait for wait in skim(core, Wait, wait_ids) if wait.spec.digest]

    order = {group.id: place for place, group in enumerate(groups)}
    jobs.sort(key=lambda job: (order.get(job.terms.group or "", len(order)), job.turn))
    edges = [(f"session:{group.lineage}", group.id) for group in groups]
    plans, tickets, schedules = _plans(core)
    edges += ((f"session:{name}", id) for id, name in plans.items())
    edges += ((team, id) for id, team in tickets.items())
    for job in jobs:
        homes = [group.id for group in groups if job.id in group.members]
        homes += (each.id for each in schedules if each.last == job.id)
        edges += ((home, job.id) for home in homes or [f"session:{job.spec.lineage}"])
    shown = {each.id for each in (*groups, *jobs, *waits)} | {*plans, *tickets}
    teams = [team for team in core.service(Teams).live.values() if team.id in plans]
    stands_for = {f"{kind}:{team.key}": team.id for team in teams for kind in ("ready", "board")}
    for wait in waits:
        drawn = filter({*shown, *stands_for}.__contains__, wait.spec.leaves)
        leaves = list(dict.fromkeys(stands_for.get(leaf, leaf) for leaf in drawn))
        edges += ((leaf, wait.id) for leaf in leaves or [f"session:{wait.spec.lineage}"])
    names = [g.lineage for g in groups] + [each.spec.lineage for each in jobs]
    agents = core.journal.select(Conversation.kind, exactly=["needs_person", "unfinished"], limit=5)
    names += (each.key for each in core.entities.scan(Conversation, agents))
    names = sorted({*names, *plans.values(), *(wait.spec.lineage for wait in waits)})
    lineages = core.entities.keyed(Lineage, None, names)
    columns = [
        session_nodes(core, [lineages[name] for name in names]),
        nodes(core, [*(group.id for group in groups), *plans]),
        [job_node(job, core) for job in jobs] + nodes(core, list(tickets)),
        nodes(core, [wait.id for wait in waits]),
    ]
    addresses = {f"session:{node.label}": node.id for node in columns[0]}
    return Graph(columns, [(addresses.get(source, source), target) for source, target in edges])
