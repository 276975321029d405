"""What tools and readers ask of a conversation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, TypeVar, Unpack

from attrs import frozen
from pydantic import Field

from callboard.agents.approvals.service import Approvals
from callboard.agents.conversations import (
    leases,
    news,
    steps,
    transcript,
)
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.events import BudgetSet, OutputRead, Reconfigured, Told, Tracked
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Budget, Count, Message, Settings, Usage
from callboard.jobs.commands.ops import launch, record_commands
from callboard.jobs.commands.options import LocalStart
from callboard.jobs.groups.state import Group
from callboard.jobs.options import Start
from callboard.jobs.start import Started
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import NotFoundError
from callboard.kernel.events import Entity
from callboard.kernel.ids import kind_of
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden, brief
from callboard.kernel.slices import Sliced, at_once
from callboard.queues.ops import RemoteStart, record_remote, send
from callboard.sessions.ops import SessionName
from callboard.sessions.state import is_within
from callboard.waits import ops as waits

S = TypeVar("S", bound=Start)
Activity = Literal[
    "idle",
    "working",
    "waiting",
    "asking",
    "paused",
    "needs_person",
    "unattended",
    "finished",
    "interrupted",
    "failed",
]
_NAMEABLE = ("job", "group", "wait", "ticket", "schedule", "plan", "approval")


@frozen
class AgentInfo:
    session: str
    status: Activity
    doing: str
    """In a few words: what it is at, or why it is quiet."""
    settings: Settings
    messages: int
    unread: int
    usage: Usage
    cost: float | None
    """None unless prices were given."""
    tree_usage: Usage
    tree_cost: float | None
    subagents: int
    budget: Budget | None
    job: str | None
    changed_at: float


def activity(core: Core, conversation: Conversation) -> tuple[Activity, str]:
    pause, stopped = conversation.pause, conversation.stopped
    if pause and pause.until is None:
        return "needs_person", pause.reason
    if conversation.request is None and stopped:
        return stopped.how, stopped.reason
    heard = news.gather(core, conversation)
    pending = brief(", ".join(leaf for wait in heard.open_waits for leaf in wait.pending[:10]), 120)
    waiting = f"waiting for {pending or 'its subagents'}"
    if conversation.request is None:
        return ("waiting", waiting) if heard.may_come else ("idle", "")
    conversations = core.service(Conversations)
    if not (conversations.is_driven(conversation) or conversation.lineage in conversations.resting):
        if conversation.job and conversations.is_hosted(conversation.lineage):
            return "waiting", "waiting for a slot"
        return "unattended", "no process is running it; running its top session again resumes it"
    if pause and (pause.until or 0) > core.clock():
        return "paused", pause.reason
    for approval in core.service(Approvals).pending_in(conversation.lineage):
        if not approval.asked.lasting:
            return "asking", f"waiting for {approval.id}"
    if calls := transcript.awaiting_results(core, conversation):
        names = (call.name for call in calls)
        return "working", f"calling {brief(', '.join(dict.fromkeys(names)), 120)}"
    asleep = heard.may_come and (conversation.parked or not conversation.owes_reply)
    return ("waiting", waiting) if asleep else ("working", "thinking")


def describe(core: Core, conversation: Conversation) -> AgentInfo:
    tree = core.service(Budgets).trees[conversation.lineage]
    unread = news.gather(core, conversation).mail
    return AgentInfo(
        conversation.lineage,
        *activity(core, conversation),
        conversation.settings,
        conversation.length,
        len(unread),
        conversation.usage,
        conversation.cost,
        tree.usage,
        tree.cost,
        tree.subagents,
        conversation.budget,
        conversation.job,
        conversation.changed_at,
    )


@method("Session.agent_info")
@operation("conversation.get", reads=True)
def get_agent(core: Core, *, session: SessionName) -> AgentInfo:
    """What a session's agent is doing, and what it and its tree have spent."""
    return describe(core, core.service(Conversations).peek(session))


@operation("conversation.read", reads=True)
def read_transcript(
    core: Core, *, session: SessionName, start: Count = 0, id: Name | None = None
) -> list[Message]:
    """A page of a transcript from position `start` on. An empty page is its end.

    Args:
        id: One of the lineage's sessions; by default its head.
    """
    stored = transcript.read(core, core.service(Conversations).as_of(session, id), start)
    return [each.added.message for each in stored]


@method(
    "Session.card",
    doc="The context card. When it changes, append it to your history, and leave it there.",
    without=("hidden",),
)
@operation("conversation.card", reads=True)
def get_card(core: Core, *, session: SessionName, hidden: Hidden = None) -> str:
    """The context card: pins, todos, and live jobs and waits. Empty if there are none."""
    return steps.card_of(core, core.service(Conversations).peek(session).lineage)


@operation("conversation.set_budget")
def set_budget(
    core: Core, *, session: SessionName, budget: Budget, unless_set: bool = False
) -> leases.Lease:
    """Set the budget of a session and all below it."""
    conversation = core.service(Conversations).open(session)
    if conversation.budget != budget and not (unless_set and conversation.budget):
        core.emit(BudgetSet(conversation.id, budget))
    return leases.lease_of(core, conversation)


@operation("conversation.reconfigure", repeatable=True)
def reconfigure_agent(core: Core, *, session: SessionName, run: Name, settings: Settings) -> None:
    """Record the settings that the agent of `run` goes on with after a handoff."""
    conversation = core.service(Conversations).peek(session)
    settings = replace(settings, effort=settings.effort or conversation.settings.effort)
    if conversation.driver == run and settings != conversation.settings:
        core.emit(Reconfigured(conversation.id, settings))


# For tools


@operation("conversation.check_owned")
def check_owned(
    core: Core, *, session: SessionName, ids: Annotated[list[Name], Field(max_length=10_000)]
) -> None:
    """Refuse unless each id belongs to a session or a descendant, or is a ticket of its team."""
    teammates = core.service(Conversations).teammates

    def check(id: str) -> Entity:
        found = core.entities.find(Entity, id) if kind_of(id) in _NAMEABLE else None
        owner = (found and found.listing().owner) or ""
        shared = kind_of(id) == "ticket" and owner in teammates.peers(session).values()
        if found is None or not (shared or is_within(owner, session)):
            raise NotFoundError(
                f"You have no {id!r}. Use an id that one of your calls gave you, such as job-12; "
                "job_list and wait_list show them."
            )
        return found

    for id in ids:
        if isinstance(found := check(id), Group):  # A person may have put anyone's job in it.
            for job in core.entities.scan(Job, list(found.members)):
                if not is_within(job.spec.lineage, session):
                    raise NotFoundError(f"{id} holds {job.id}, which is another session's.")


@operation("conversation.run", done_once_saved=True)
async def run_tracked(core: Core, **start: Unpack[LocalStart]) -> Started:
    """As `job.run`, for a model: it is told when these jobs end."""
    return await launch(core, start, partial(_track, record_commands))


@operation("conversation.run_remote", done_once_saved=True)
async def send_tracked(core: Core, **start: Unpack[RemoteStart]) -> Started:
    """As `job.send`, for a model: it is told when these jobs end."""
    return await send(core, start, partial(_track, record_remote))


@operation("conversation.start_workflow")
def start_tracked(
    core: Core,
    *,
    session: SessionName,
    name: Name,
    keywords: Annotated[str, Field(max_length=1 << 20, repr=False)] = "{}",
    key: Name | None = None,
) -> Started:
    """As `workflow.start`, for a model: it is told when the workflow ends."""
    from callboard.workflows.ops import start_workflow

    conversations = core.service(Conversations)
    conversations.check_not_stopped(session)
    started = start_workflow.function(core, session=session, name=name, keywords=keywords, key=key)
    core.emit(Tracked(conversations.open(session).id, tuple(started.jobs)))
    return started


def _track(record: Callable[[Core, S], Sliced[Started]], core: Core, start: S) -> Sliced[Started]:
    conversations = core.service(Conversations)
    conversations.check_not_stopped(start["session"])
    started = yield from record(core, start)
    core.emit(Tracked(conversations.open(start["session"]).id, tuple(started.jobs)))
    return started


@operation("conversation.wait")
def create_tracked(core: Core, *, hidden: Hidden = None, **question: Unpack[waits.Question]) -> str:
    """As `wait.create`, for a model: this wait wakes it."""
    core.service(Conversations).check_not_stopped(question["session"])
    id = at_once(waits.create_or_join(core, question, for_model=True))
    if id not in (conversation := core.service(Conversations).open(question["session"])).tracked:
        core.emit(Tracked(conversation.id, (id,)))
    return id


@operation("conversation.acknowledge")
def acknowledge_news(core: Core, *, session: SessionName, ids: list[Name]) -> None:
    """The model knows how these have ended, so they are no news."""
    conversation = core.service(Conversations).peek(session)
    ended = (id for id in dict.fromkeys(ids) if not core.entities.is_live(id))
    if told := tuple(id for id in ended if id in conversation.tracked):
        core.emit(Told(conversation.id, told))


@operation("conversation.cursor")
def model_cursor(
    core: Core, *, session: SessionName, attempt: Name, to: Count | None = None
) -> int:
    """Where the model has read an attempt's output up to, having moved it `to` there if given."""
    conversations = core.service(Conversations)
    cursor = conversations.peek(session).cursors.get(attempt, 0)
    if to is None or to == cursor:
        return cursor
    core.emit(OutputRead(conversations.open(session).id, attempt, to))
    return to
