"""The views of a run and of a session."""

from attrs import frozen

from callboard.agents.view.nodes import conversation_of
from callboard.handoff.service import Handoffs
from callboard.jobs.groups import ops as groups
from callboard.jobs.groups.state import Group
from callboard.jobs.state import Job
from callboard.jobs.view.nodes import Tallies, job_node
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, operation
from callboard.page.nodes import Node
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import Run
from callboard.sessions.view.ahead import Ahead, ahead_of
from callboard.sessions.view.explorer import children_of
from callboard.sessions.view.nodes import run_node, session_nodes
from callboard.waits.state import Wait
from callboard.writeback.view import plans_of

_ENDINGS = {
    "open": "It is still going.",
    "finished": "It finished, so the next run starts afresh.",
    "interrupted": "An exception or Ctrl-C ended it. The next run reuses its keyed successes.",
    "crashed": "Its process died. Its commands went on, and the next run joins its keyed jobs.",
}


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


@operation("page.run")
async def view_run(core: Core, *, id: Name) -> RunView:
    """A run, with its groups as phases."""
    await core.committed()
    run = core.entities.get(Run, id)
    touched = core.journal.select(Group.kind, exactly=["listed"], changed_after=run.opened_seq)
    phases = [g for g in core.entities.scan(Group, touched[-2000:]) if run.id in g.runs]
    phases.sort(key=lambda group: group.runs[run.id])
    # From its first job on, since a later run's may be far more.
    started = core.journal.select(Job.kind, changed_after=run.opened_seq, limit=2000, oldest=True)
    mine = (j for j in core.entities.scan(Job, started) if run.id in (j.spec.run, j.run, *j.others))
    alone = [job_node(job, core) for job in mine if job.terms.group is None][:50]
    return RunView(
        run_node(run, core),
        f"Exit code {run.exit_code}. " * bool(run.exit_code) + _ENDINGS[run.status],
        run.opened.pid,
        run.opened_at,
        run.continued_by,
        [groups.describe(core, group) for group in phases[-100:]],
        alone,
    )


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


@operation("page.session")
async def view_session(core: Core, *, session: SessionName) -> SessionView:
    """A session, with its latest groups and waits."""
    await core.committed()
    (node,) = session_nodes(core, [core.service(Sessions).get(session)])
    owned = children_of(core, session)
    its_groups = [each for each in owned if kind_of(each.id) == Group.kind]
    its_waits = [each for each in owned if kind_of(each.id) == Wait.kind]
    conversation = conversation_of(core, session)
    live = node.status in ("running", "waiting") or bool(conversation and conversation.request)
    live |= session in core.service(Tallies).live_by_session()
    handed_off = bool(core.service(Handoffs).peek(session).links)
    ahead, plans = ahead_of(core, session), plans_of(core, session)
    return SessionView(node, its_groups, its_waits, live, handed_off, ahead, plans)
