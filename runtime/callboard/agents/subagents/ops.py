"""A subagent is a child session, and its present request is a job of its parent's.

So it is a wait leaf and a group member, and its answer is a result. Unlike a function it is not
lost in a crash: its job stays running, and whoever next runs its parent resumes it.

A child's tools and permissions are cut from its parent's each time it is run, so a parent that is
resumed with less has children with less. A child whose model is no longer in `models` is cancelled.
`message_send` reaches a session's parent, its descendants and its teammates.
"""

import sys
from functools import partial
from itertools import takewhile
from typing import Annotated, Unpack

from attrs import frozen
from pydantic import Field

from callboard.agents.background.service import Backgrounds, Detached
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.events import (
    Commission,
    ConversationOpened,
    Requested,
    Stopped,
    Told,
    Tracked,
)
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.stopping import until_stopped
from callboard.agents.conversations.values import Settings
from callboard.agents.mail.events import RUNTIME, Lane
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import MAX_CHARS
from callboard.jobs.events import JobQueued, JobStarted, Terms
from callboard.jobs.service import Jobs
from callboard.jobs.slots import Gate
from callboard.jobs.state import Job
from callboard.kernel import origins
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.feature import Service
from callboard.kernel.ids import number_of
from callboard.kernel.operations import operation
from callboard.kernel.secrets import brief
from callboard.sessions.events import LineageCancelled
from callboard.sessions.ops import SessionName, open_session
from callboard.sessions.service import Sessions

Text = Annotated[str, Field(pattern=r"\S", max_length=MAX_CHARS)]


class Subagents(Service):
    """The executor of their jobs."""

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._gate = Gate("nothing", sys.maxsize)  # Their parent's process limits them.
        self._conversations = core.service(Conversations)
        self._unasked: set[str] = set()
        """Jobs whose answer is no news to the parent. After a restart it hears them all."""
        core.service(Jobs).agents = self
        core.service(Jobs).until_agents_stop = partial(until_stopped, core)
        core.service(Sessions).after_cancel.append(lambda name: until_stopped(core, [name]))

    def capacity(self, job: Job) -> Gate:
        return self._gate

    def start(self, job: Job) -> None:
        self.core.emit(JobStarted(job.id, job.attempt + 1))
        self.core.emit(Requested(self._conversations.open(job.spec.agent or "").id, job=job.id))
        self.core.emit(
            Tracked(self._conversations.open(job.spec.lineage).id, (job.id,), subagents=True)
        )

    def stop(self, job: Job) -> None:
        lineage = self.core.service(Sessions).get(job.spec.agent or "")
        child = self._conversations.open(lineage.name)
        self._conversations.stop(child, Stopped(child.id, "interrupted", job.cancelling or ""))
        self.core.emit(LineageCancelled(lineage.id, lineage.name))

    def settled(self, job: Job) -> None:
        """Its own subagents go with it, since it was what ran them."""
        jobs, child = self.core.service(Jobs), self._conversations.open(job.spec.agent or "")
        for id in [id for id, is_subagent in child.tracked.items() if is_subagent]:
            if below := jobs.live.get(id):
                jobs.cancel(below, f"its parent, {job.id}, has ended")
        if job.id in self._unasked:
            self._unasked.remove(job.id)
            parent = self._conversations.open(job.spec.lineage)
            if job.status == "succeeded" and job.id in parent.tracked:
                self.core.emit(Told(parent.id, (job.id,)))
        self._conversations.wake(job.spec.lineage)

    def assign(self, child: str, text: str, *, asked: bool = True) -> str:
        """Make the job that stands for a request to `child`.

        A member of a team that nobody above it has `asked` goes idle again without a word.
        """
        parent, _, name = child.rpartition("/")
        id, label = self.core.entities.new_id(Job), f"subagent {name}: {brief(text, 100)}"
        queued = JobQueued(id, parent, Terms(detached=True), label=label, agent=child)
        if not asked and self._conversations.teammates.peers(child):
            self._unasked.add(id)
        self.core.service(Jobs).admit([self.core.emit(queued)])
        return id

    def expect_answer(self, job: str) -> None:
        self._unasked.discard(job)

    def can_wake(self, agent: Conversation) -> bool:
        """Whether to send waking mail to a stopped agent. A top session reads it when next run."""
        if agent.commission is None:
            return True
        return agent.commission.continuable and self._conversations.is_hosted(agent.lineage)

    def notify(
        self, lineage: str, text: str, lane: Lane = "steer", key: str | None = None
    ) -> str | None:
        """Write as the runtime. Returns the mail's id, or None if the mailbox is full."""
        mailboxes, agent = self.core.service(Mailboxes), self._conversations.peek(lineage)
        if mailboxes.is_full(lineage):
            return None
        mail = mailboxes.send(lineage, text, lane, RUNTIME, key)
        if agent.commission and agent.stopped and lane != "quiet" and self.can_wake(agent):
            self.assign(lineage, text, asked=False)
        return mail.id


@frozen
class StartedSubagent:
    session: str
    job: str | None


def check_hosted(conversations: Conversations, parent: Conversation) -> None:
    """A job that nobody runs would keep whoever waits for it waiting for ever."""
    conversations.check_not_stopped(parent.lineage)
    if conversations.is_driven(parent):
        return
    advice = (
        "Message that subagent instead."
        if parent.commission
        else "Run that session with `callboard agent` or session.ask(), or call "
        "`await session.host(agent)` first. A member that is given a model with `callboard team "
        "start` needs neither."
    )
    raise CallboardError(f"No process has a model for the subagents of {parent.lineage}. {advice}")


@operation("subagent.start")
def start_subagent(
    core: Core,
    *,
    session: SessionName,
    prompt: Text | None = None,
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")] | None = None,
    fork: bool = False,
    continuable: bool = False,
    settings: Settings = Settings(),
    member: bool = False,
    **detached: Unpack[Detached],
) -> StartedSubagent:
    """Make a child session, and give it a prompt. With none, the caller will run it by itself.

    Args:
        member: It is about to get a seat in a team.
    """
    backgrounds, recipe = core.service(Backgrounds), detached["recipe"]
    conversations, sessions = core.service(Conversations), core.service(Sessions)
    parent = conversations.peek(session)
    number = core.entities.last_number(Conversation.kind) + 1
    opening = open_session(session=f"{parent.lineage}/{name or f'agent-{number}'}")
    if sessions.find(child := opening.session):
        if prompt is None and conversations.peek(child).commission:
            return StartedSubagent(child, None)
        raise InvalidInputError(
            f"There is already a session {child}. Choose another name, or message it."
        )
    if recipe:
        conversations.check_not_stopped(parent.lineage)
    elif prompt is not None:
        check_hosted(conversations, parent)
    core.service(Budgets).check_subagent(child)
    host = backgrounds.command_for(recipe, detached) if recipe else None
    forked = (*parent.forked, (parent.session, parent.whole_length)) if fork else ()
    origin = origins.origin_of(core.store) if settings.cwd else None
    commission = Commission(settings, continuable, origin)
    head, id = open_session.function(core, session=child).id, core.entities.new_id(Conversation)
    core.service(Budgets).open_subagent(ConversationOpened(id, child, head, commission, forked))
    if recipe and host:
        backgrounds.open(child, recipe, host, member=member)
    if prompt is None:
        return StartedSubagent(child, None)
    core.service(Mailboxes).send(child, prompt, "queue", parent.lineage)
    return StartedSubagent(child, core.service(Subagents).assign(child, prompt))


@frozen
class Assignment:
    job: str
    session: str
    settings: Settings
    original: str | None = None
    """The store that its folder belongs to, if this one is a copy of that."""


def original_of(core: Core, commission: Commission | None) -> str | None:
    if commission is None or commission.settings.cwd is None:
        return None
    return origins.original(core.store, commission.origin, commission.settings.cwd)


def assignment_of(core: Core, job: str, child: Conversation) -> Assignment | None:
    if (commission := child.commission) is None:
        return None
    return Assignment(job, child.lineage, commission.settings, original_of(core, commission))


def assignments(core: Core, parent: Conversation, after: int) -> list[Assignment]:
    """Its live subagents whose jobs are numbered past `after`, for its own process to run."""
    conversations, live = core.service(Conversations), core.service(Jobs).live
    newest_first = (id for id, is_subagent in reversed(parent.tracked.items()) if is_subagent)
    new = [id for id in takewhile(lambda id: number_of(id) > after, newest_first) if id in live]
    children = {id: conversations.peek(live[id].spec.agent or "") for id in reversed(new)}
    own = {id: c for id, c in children.items() if c.lineage not in conversations.in_background}
    return [found for id, child in own.items() if (found := assignment_of(core, id, child))]
