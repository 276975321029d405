"""All that a cancel would do, for a person to agree to before any of it is done."""

from collections.abc import Iterator

from attrs import frozen

from callboard.agents.approvals.service import Approvals
from callboard.agents.approvals.text import visible
from callboard.agents.background.service import Backgrounds
from callboard.agents.conversations.service import Conversations
from callboard.agents.goals.service import Goals
from callboard.agents.mail.state import Mail
from callboard.agents.view.nodes import agent_of
from callboard.jobs.groups.find import job_ids
from callboard.jobs.ops import cancel_jobs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.operations import operation
from callboard.kernel.text import shorten
from callboard.page.nodes import node_of
from callboard.schedules.state import Schedule
from callboard.sessions.ops import cancel_session
from callboard.sessions.service import Sessions
from callboard.sessions.state import parent_of, with_ancestors
from callboard.tasks.state import Task
from callboard.teams.service import Teams
from callboard.waits.state import Signal, Wait
from callboard.workflows.children import agents_session

_MOST_WORK = 100


class _Trees(set[str]):
    """Sessions that would be cancelled, each with all those below it."""

    def cover(self, name: str) -> bool:
        return not self.isdisjoint(with_ancestors(name))


@frozen
class Cancellation:
    effects: list[str]
    """One line for each thing that would be ended, deleted, dropped or released."""
    unlisted: int
    """How many more jobs and waits there are."""
    open_ended: bool
    """Whether to ask about those that start meanwhile too, as they are many or keep coming."""


@operation("page.cancel", cleans_up=True)
async def cancel_as_listed(
    core: Core, *, id: str, agreed: list[str] | None = None, open_ended: bool = False
) -> Cancellation | None:
    """Cancel, if that does no more than was agreed. Otherwise, reply with what it would do.

    Args:
        id: A job, a group, or `session:NAME`.
        agreed: The `effects` of an earlier reply.
        open_ended: The person has also agreed to the end of jobs and waits that were not listed.
    """
    session = id.removeprefix("session:") if id.startswith("session:") else None
    jobs, sessions = _reach(core, id, session)
    made = {child for job in jobs if job.custody for child in job.custody.children}
    waits = [w for w in core.entities.live(Wait) if w.id in made or sessions.cover(w.spec.lineage)]
    work: list[Entity] = [*jobs, *waits]
    lasting = list(_beyond_work(core, sessions))
    listed = [f"Cancel {_named(core, each)}" for each in work[:_MOST_WORK]]
    unlisted = len(work) - len(listed)
    if agreed is None or not set(lasting) <= set(agreed):
        return Cancellation(lasting + listed, unlisted, open_ended or unlisted > 0)
    if not open_ended and (unlisted or not set(listed) <= set(agreed)):
        return Cancellation(lasting + listed, unlisted, open_ended=True)
    if session is None:
        await cancel_jobs.function(core, ids=[id], reason="cancelled on the page")
    else:
        await cancel_session.function(core, session=session)
    return None


def _reach(core: Core, id: str, session: str | None) -> tuple[list[Job], _Trees]:
    """The live jobs that would end, and the sessions that would be cancelled."""
    live = core.service(Jobs).live
    sessions, ids, followed = _Trees(), set[str](), set[str]()
    if session is None:
        ids.update(job.id for job in core.entities.all(Job, job_ids(core, [id])))
    else:
        sessions.add(core.service(Sessions).get(session).name)

    # A subagent takes its session along, and a workflow its jobs and its agents' sessions.
    while True:
        jobs = [
            job
            for job in live.values()
            if job.id in ids or job.terms.workflow in followed or sessions.cover(job.spec.lineage)
        ]
        fresh = (job for job in jobs if job.id not in followed)
        owned = {job.id: name for job in fresh if (name := _session_owned_by(core, job))}
        if not owned:
            return jobs, sessions
        followed.update(owned)
        sessions.update(owned.values())


def _session_owned_by(core: Core, job: Job) -> str | None:
    if job.custody:
        return agents_session(job.id, job.spec.lineage)
    # A function of `ask_each` cancels its subagent itself, so only while it runs.
    return agent_of(core, job) if job.status == "running" else job.spec.agent


def _beyond_work(core: Core, sessions: _Trees) -> Iterator[str]:
    """What the other features do when a session is cancelled."""
    for schedule in core.entities.live(Schedule):
        if sessions.cover(schedule.spec.lineage):
            yield f"Delete {_named(core, schedule)}"
    for goal in core.service(Goals).live.values():
        if goal.status == "active" and sessions.cover(goal.lineage):
            yield f"Pause {_named(core, goal)}"
    yield from _of_agents(core, sessions)
    for approval in core.service(Approvals).live():
        if sessions.cover(approval.asked.lineage):
            yield f"Withdraw {approval.id}, for {approval.asked.tool}"
    for mail in core.entities.live(Mail):
        if mail.status == "queued" and sessions.cover(mail.sent.to):
            yield f"Drop {mail.id}, which {mail.sent.to} has not read: {_line(mail.sent.text)}"
    for signal in core.entities.live(Signal):
        if sessions.cover(signal.sent.lineage):
            yield f"Drop the signal {_line(signal.sent.name)}"
    for task in core.entities.live(Task):
        if task.holder and sessions.cover(task.holder):
            yield f"Release the task in {visible(task.path)}"


def _of_agents(core: Core, sessions: _Trees) -> Iterator[str]:
    conversations = core.service(Conversations)
    for name in sorted({name for top in sessions for name in conversations.within(top)}):
        if conversations.peek(name).request:
            yield f"Interrupt the agent {name}"
    for name, background in core.service(Backgrounds).live.items():
        if not background.spec.member and sessions.cover(parent_of(name)):
            yield f"Close the background agent {name}"
    teams = core.service(Teams)
    for name, seat in teams.seats.items():
        if sessions.cover(name):
            for ticket in teams.boards[seat.id].held_by(seat.name):
                yield f"Take {_named(core, ticket)} from {seat.name}"


def _named(core: Core, entity: Entity) -> str:
    node = node_of(entity, core)
    return f"{entity.id} ({_line(node.label)})" if node else entity.id


def _line(text: str) -> str:
    return visible(shorten(text))
