"""The views of one thing: a job, a group, a wait, a run, a session, a crash, or a list of jobs."""

import statistics
from typing import Annotated, ClassVar

from attrs import evolve, frozen
from pydantic import Field

from callboard.handoff.actor import Handoffs
from callboard.jobs.actor import Jobs
from callboard.jobs.groups import ops as groups
from callboard.jobs.groups.find import get_group
from callboard.jobs.groups.state import Group
from callboard.jobs.info import JobInfo, describe_job
from callboard.jobs.state import Job
from callboard.jobs.statuses import JobStatus
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.events import Crash
from callboard.kernel.ids import kind_of, number_of
from callboard.kernel.operations import Name, Request, Seq
from callboard.page.actor import Tallies
from callboard.page.ahead import Ahead, ahead_of
from callboard.page.explorer import children_of
from callboard.page.nodes import (
    Node,
    agent_of,
    conversation_of,
    crash_node,
    first,
    group_node,
    job_node,
    nodes,
    question,
    run_node,
    session_nodes,
    short,
)  # fmt: skip
from callboard.page.plans import plans_of
from callboard.sessions.actor import Sessions
from callboard.sessions.ops import SessionName
from callboard.sessions.state import Run
from callboard.waits.actor import Waits
from callboard.waits.state import Wait

_TEXT_CHARS = 20_000
_BARS = 120
_MOST_MEASURED = 3000
_LEAVES = 200


@frozen
class JobView:
    info: JobInfo
    node: Node
    result: str | None
    cannot_retry: str | None
    """Why a settled job cannot be retried from here."""
    agent: str | None
    """The session of the subagent that it stands for."""


class ViewJob(Request[JobView]):
    """A job, with its result as text."""

    op: ClassVar[str] = "page.job"
    id: Name


def view_job(core: Core, request: ViewJob) -> JobView:
    job = core.entities.get(Job, request.id)
    stored, info = job.ending and job.ending.result, describe_job(core, job)
    info = evolve(
        info, label=short(info.label), command=info.command and short(info.command, _TEXT_CHARS)
    )
    refusal = "Only the process that has this function can retry it." if job.is_hosted else None
    if job.spec.agent:
        refusal = "A subagent is not retried. Send it a message, or start another."
    result = short(values.preview(stored), _TEXT_CHARS) if stored else None
    return JobView(info, job_node(job, core), result, refusal, agent_of(core, job))


@frozen
class Rows:
    total: int
    rows: list[Node]


class ListRows(Request[Rows]):
    """A window on a list of jobs: a group's in order, and otherwise the newest first."""

    op: ClassVar[str] = "page.rows"
    group: Name | None = None
    session: SessionName | None = None
    status: JobStatus | None = None
    changed_after: Seq = 0
    offset: Seq = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 100


async def list_rows(core: Core, request: ListRows) -> Rows:
    await core.committed()
    members = list(get_group(core, request.group).members) if request.group else None
    if members is not None and request.status is None:
        total, ids = len(members), members[request.offset :][: request.limit]
    else:
        numbers = list(map(number_of, members or ()))
        after, before = min(numbers, default=1) - 1, max(numbers, default=0) + 1
        is_range = bool(numbers) and len(numbers) == before - after - 1  # Far quicker to read.
        total, ids = core.journal.window(
            Job.kind,
            request.offset,
            request.limit,
            among=None if is_range else members,
            after=after,
            before=before if numbers else None,
            owners=[request.session] if request.session else None,
            exactly=[request.status] if request.status else None,
            changed_after=request.changed_after,
        )
    return Rows(total, nodes(core, ids))


@frozen
class Bar:
    """Times are seconds from the start of the timeline."""

    node: Node
    queued: float
    started: float | None
    ended: float
    straggler: bool


@frozen
class GroupView:
    info: groups.GroupInfo
    node: Node | None
    span_s: float
    bars: list[Bar]
    """Every member of a small group. Of a large one, an even sample, with the stragglers seen."""
    median_s: float | None
    can_retry: bool
    """Only commands can be retried from here."""


class ViewGroup(Request[GroupView]):
    """A group, with its timeline."""

    op: ClassVar[str] = "page.group"
    id: Name


def view_group(core: Core, request: ViewGroup) -> GroupView:
    group, now, live = get_group(core, request.id), core.clock(), core.service(Jobs).live
    members = list(group.members)
    running = [id for id in members if id in live and live[id].status == "running"][:_BARS]
    measured = {*_evenly(members, _MOST_MEASURED), *running}
    jobs = list(core.entities.scan(Job, [id for id in members if id in measured]))
    took = {job.id: (job.ended_at or now) - job.started_at for job in jobs if job.started_at}
    done = [took[job.id] for job in jobs if job.ending and job.id in took]
    median_s = statistics.median(done) if len(done) >= 3 else None
    slow = [
        id for id in took if median_s is not None and took[id] > max(3 * median_s, median_s + 1)
    ]
    stragglers = set(sorted(slow, key=took.__getitem__)[-20:])
    drawn = {*_evenly([job.id for job in jobs], _BARS), *stragglers}
    start = min((job.queued_at for job in jobs), default=now)
    bars = [
        Bar(
            job_node(job, core),
            job.queued_at - start,
            None if job.started_at is None else job.started_at - start,
            (job.ended_at or now) - start,
            job.id in stragglers,
        )
        for job in jobs
        if job.id in drawn
    ]
    span_s = max((job.ended_at or now for job in jobs), default=now) - start
    info, can_retry = (
        groups.describe(core, group),
        all(job.spec.command or job.spec.remote for job in jobs),
    )
    return GroupView(info, group_node(group, core), span_s, bars, median_s, can_retry)


def _evenly(ids: list[str], count: int) -> list[str]:
    return ids[:: -(-len(ids) // count) or 1]


@frozen
class Leaf:
    node: Node
    """If it is `linked`, its id is an address. Its status is what the wait recorded."""
    linked: bool
    winner: bool
    leaves: "list[Leaf]"
    more: int = 0


@frozen
class WaitView:
    root: Leaf
    session: str
    stages: list[str]
    """The statuses on its path, past and to come."""
    ok: bool | None
    deadline: float | None


class ViewWait(Request[WaitView]):
    """A wait, with its tree of leaves."""

    op: ClassVar[str] = "page.wait"
    id: Name


def view_wait(core: Core, request: ViewWait) -> WaitView:
    wait = core.entities.get(Wait, request.id)
    broken_off = wait.status in ("cancelled", "timed_out")
    stages: list[str] = ["waiting", wait.status] if broken_off else ["waiting", "ready", "resumed"]
    timeout_s, ok = wait.spec.timeout_s, None if wait.status == "waiting" else wait.ok
    deadline = None if timeout_s is None else wait.created_at + timeout_s
    return WaitView(_tree(core, wait, [_LEAVES]), wait.spec.lineage, stages, ok, deadline)


def _tree(core: Core, wait: Wait, room: list[int]) -> Leaf:
    """`room` is shared by the whole tree. When it is short, winner and pending come first."""
    failed = (leaf for leaf, end in wait.settled.items() if not end.ok)
    chosen = set(first(room[0], filter(None, [wait.winner]), wait.pending, failed, wait.settled))
    room[0] -= len(chosen)
    nested = {child.id: child for child in core.service(Waits).children(wait) if child.id in chosen}
    known = {node.id: node for node in nodes(core, [leaf for leaf in chosen if kind_of(leaf)])}
    leaves = []
    for name in filter(chosen.__contains__, wait.spec.leaves):
        end, node = wait.settled.get(name), known.get(name) or Node(short(name), "", "")
        leaf = (
            _tree(core, nested[name], room)
            if name in nested
            else Leaf(node, name in known or name.startswith("task:"), False, [])
        )
        if end:
            value = short(values.preview(end.value)) if end.value not in (None, "null") else ""
            detail = value or (leaf.node.detail if leaf.node.status == end.status else "")
        else:
            detail = (
                f"now {node.status}" + f": {node.detail}" * bool(node.detail) if node.status else ""
            )
        node = evolve(leaf.node, status=end.status if end else "pending", detail=detail)
        leaves.append(evolve(leaf, node=node, winner=name == wait.winner))
    rule = wait.spec.rule
    notes = ["only successes count"] * rule.successes + [
        "stops at the first failure"
    ] * rule.fail_fast
    detail = ", ".join([f"{len(wait.settled):,} of {len(wait.spec.leaves):,} settled", *notes])
    node = Node(wait.id, question(wait), wait.status, detail, wait.ended_at or wait.created_at)
    return Leaf(node, True, False, leaves, len(wait.spec.leaves) - len(leaves))


@frozen
class RunView:
    node: Node
    ending: str
    pid: int
    opened_at: float
    continued_by: str | None
    phases: list[groups.GroupInfo]
    """Its groups in order; of very many, the last hundred."""
    jobs: list[Node]
    """The first of its jobs that are in none of them."""


class ViewRun(Request[RunView]):
    """A run, with its groups as phases."""

    op: ClassVar[str] = "page.run"
    id: Name


_ENDINGS = {
    "open": "It is still going.",
    "finished": "It finished, so the next run starts afresh.",
    "interrupted": "An exception or Ctrl-C ended it. The next run reuses its keyed successes.",
    "crashed": "Its process died. Its commands went on, and the next run joins its keyed jobs.",
}


async def view_run(core: Core, request: ViewRun) -> RunView:
    await core.committed()
    run = core.entities.get(Run, request.id)
    touched = core.journal.select(Group.kind, exactly=["listed"], changed_after=run.opened_seq)
    phases = [g for g in core.entities.scan(Group, touched[-2000:]) if run.id in g.runs]
    phases.sort(key=lambda group: group.runs[run.id])
    # From its first job on, since a later run's may be far more.
    started = core.journal.select(Job.kind, changed_after=run.opened_seq, limit=2000, oldest=True)
    mine = (j for j in core.entities.scan(Job, started) if run.id in (j.spec.run, j.run, *j.others))
    alone = [job_node(job, core) for job in mine if job.terms.group is None][:50]
    return RunView(
        run_node(run, core), _ENDINGS[run.status], run.opened.pid, run.opened_at, run.continued_by,
        [groups.describe(core, group) for group in phases[-100:]], alone,
    )  # fmt: skip


@frozen
class SessionView:
    node: Node
    groups: list[Node]
    waits: list[Node]
    live: bool
    """Whether there is anything to cancel."""
    handed_off: bool
    ahead: Ahead
    plans: list[Node]


class ViewSession(Request[SessionView]):
    """A session, with its latest groups and waits."""

    op: ClassVar[str] = "page.session"
    session: SessionName


async def view_session(core: Core, request: ViewSession) -> SessionView:
    await core.committed()
    (node,) = session_nodes(core, [core.service(Sessions).get(request.session)])
    owned = children_of(core, request.session)
    of_kind = {
        kind: [n for n in owned if kind_of(n.id) == kind] for kind in (Group.kind, Wait.kind)
    }
    conversation = conversation_of(core, request.session)
    live = node.status in ("running", "waiting") or bool(conversation and conversation.request)
    live |= request.session in core.service(Tallies).live_by_session()
    handed_off = bool(core.service(Handoffs).peek(request.session).links)
    ahead = ahead_of(core, request.session)
    plans = plans_of(core, request.session)
    return SessionView(
        node, of_kind[Group.kind], of_kind[Wait.kind], live, handed_off, ahead, plans
    )


@frozen
class CrashView:
    node: Node
    traceback: str


class ViewCrash(Request[CrashView]):
    """The crash of one of the runtime's own actors."""

    op: ClassVar[str] = "page.crash"
    id: Name


def view_crash(core: Core, request: ViewCrash) -> CrashView:
    crash = core.entities.get(Crash, request.id)
    return CrashView(crash_node(crash, core), crash.event.traceback)
