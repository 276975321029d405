"""The view of an agent, apart from its transcript."""

import shlex
from typing import Literal

from attrs import frozen

from callboard.agents.approvals.ops import list_approvals
from callboard.agents.approvals.view import question_of
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.messages import is_closed
from callboard.agents.conversations.ops import AgentInfo, describe
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Budget, Permissions, PlanEntry
from callboard.agents.mail.events import RUNTIME, MailSent
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import Mail
from callboard.agents.todos.ops import list_todos
from callboard.agents.todos.values import Board
from callboard.agents.tools.catalogue import TERMINAL_DEFAULT
from callboard.agents.view.nodes import conversation_of, transcript_address
from callboard.handoff.settings import merged
from callboard.handoff.view.health import ContextRow, context_row
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.text import encodable, shorten
from callboard.page.attention import Question
from callboard.page.news import Telling, tell
from callboard.page.nodes import Node, first
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import Lineage, Session, parent_of, with_ancestors
from callboard.sessions.view.ahead import Ahead, ahead_of
from callboard.sessions.view.nodes import session_nodes

_MOST_SUBAGENTS, _MOST_QUESTIONS, _MOST_UNREAD, _MOST_JOBS = 50, 20, 5, 3


@frozen
class Reach:
    """What a person can do to an agent."""

    session: str
    busy: bool
    closed: bool
    """A one-shot subagent that has ended takes no message."""
    listening: bool
    """Whether a process of ours would act on a message."""


@frozen
class Subagent:
    node: Node
    depth: int
    reach: Reach
    mode: Literal["one-shot", "continuable"] | None
    """None for a session that only stands between two agents."""
    model: str | None
    permissions: Permissions | None
    jobs: list[str]
    """The newest that it has started."""
    more_jobs: int


@frozen
class Unread:
    id: str
    sender: str | None
    """As a transcript names it: Callboard, or an agent. None for a person."""
    lane: str
    text: str


@frozen
class Allowance:
    """A budget that binds the agent, and what the tree under that budget has used."""

    session: str
    budget: Budget
    tokens: int
    subagents: int


@frozen
class Place:
    """Where the session that is shown stands in its chain."""

    id: str
    predecessor: Node | None
    successor: Node | None
    """If it has one, it is retired and can only be read."""


@frozen
class AgentView:
    node: Node
    info: AgentInfo
    reach: Reach
    parent: str | None
    unread: list[Unread]
    approvals: list[Question]
    """Its own and its subagents', the oldest first."""
    more_approvals: int
    board: Board
    plan: list[PlanEntry]
    """The one that an outside agent keeps for itself."""
    subagents: list[Subagent]
    """Each before its own. Of very many, the unfinished and then the newest."""
    more_subagents: int
    allowances: list[Allowance]
    context: ContextRow
    place: Place
    ahead: Ahead
    start: str | None
    """If no agent has worked here: the command that starts one, all but its model's name."""


@operation("page.agent")
async def view_agent(core: Core, *, session: SessionName, id: Name | None = None) -> AgentView:
    """An agent, with its approvals, todos, subagents and usage.

    Args:
        id: One of the sessions of its chain; by default the head.
    """
    await core.committed()
    lineage, budgets = core.service(Sessions).get(session), core.service(Budgets)
    name, conversations = lineage.name, core.service(Conversations)
    conversation, parent = conversations.peek(name), parent_of(name)
    pending = list_approvals.function(core, session=name)
    unread = core.service(Mailboxes).queued(name)[:_MOST_UNREAD]
    allowances = [
        Allowance(top, budget, budgets.trees[top].usage.total, budgets.trees[top].subagents)
        for top, budget in budgets.over(name)
    ]
    return AgentView(
        session_nodes(core, [lineage])[0],
        describe(core, conversation),
        reach_of(core, conversation),
        parent if conversation.commission else None,
        [Unread(each.id, _sender(each), each.lane, shorten(each.text)) for each in unread],
        [question_of(each) for each in pending[:_MOST_QUESTIONS]],
        len(pending[_MOST_QUESTIONS:]),
        list_todos.function(core, session=name),
        list(conversation.memory.plan),
        *_subagents(core, name),
        allowances,
        context_row(core, conversation),
        _place(core, lineage, conversations.as_of(name, id).session),
        ahead_of(core, name),
        None if conversation_of(core, name) else _starting_command(core, name),
    )


def _starting_command(core: Core, name: str) -> str | None:
    if core.store.path is None:
        return None
    store = encodable(str(core.store.path))
    tools = ",".join([*TERMINAL_DEFAULT, "tasks"])  # The page may ask it to create the first task.
    options = [f"--store={store}", f"--session={name}", f"--tools={tools}", "--model"]
    return shlex.join(["callboard", "agent", *options])


def _sender(mail: MailSent) -> str | None:
    return "Callboard" if mail.sender == RUNTIME else mail.sender and f"Agent {mail.sender}"


def _place(core: Core, lineage: Lineage, id: str) -> Place:
    def neighbour(other: str | None) -> Node | None:
        if other == lineage.head:
            return Node(f"agent:{lineage.name}", lineage.head, "head")
        return Node(transcript_address(lineage.name, other), other, "retired") if other else None

    session = core.entities.get(Session, id)
    return Place(id, neighbour(session.predecessor), neighbour(session.successor))


def reach_of(core: Core, conversation: Conversation) -> Reach:
    conversations, commission = core.service(Conversations), conversation.commission
    busy = conversation.request is not None
    parent = conversations.find(parent_of(conversation.lineage)) if commission else None
    listening = any(conversations.is_driven(each) for each in (conversation, parent) if each)
    return Reach(conversation.lineage, busy, is_closed(conversation), listening)


def _subagents(core: Core, top: str) -> tuple[list[Subagent], int]:
    if not core.service(Budgets).trees[top].subagents:
        return [], 0
    below = [each.name for each in core.service(Sessions).all() if each.name.startswith(f"{top}/")]
    every = core.journal.select(Conversation.kind, owners=below)
    live = core.journal.select(
        Conversation.kind, owners=below, exactly=["needs_person", "unfinished"]
    )
    chosen = core.entities.scan(Conversation, first(_MOST_SUBAGENTS, live, every))
    names = {name for each in chosen for name in with_ancestors(each.lineage)}.intersection(below)
    lineages = sorted(
        core.entities.keyed(Lineage, None, names).values(), key=lambda each: each.name.split("/")
    )
    above = top.count("/") + 1
    rows = [
        _subagent(core, node, each.name, each.name.count("/") - above)
        for each, node in zip(lineages, session_nodes(core, lineages), strict=True)
    ]
    return rows, max(0, len(every) - len(rows))


def _subagent(core: Core, node: Node, name: str, depth: int) -> Subagent:
    conversation = core.service(Conversations).peek(name)
    commission, settings = conversation.commission, conversation.settings
    if commission:  # Until it first runs, only what was asked for is known.
        settings = merged(commission.settings, settings)
    total, jobs = core.journal.window(Job.kind, 0, _MOST_JOBS, owners=[name])
    return Subagent(
        node,
        depth,
        reach_of(core, conversation),
        None if commission is None else "continuable" if commission.continuable else "one-shot",
        settings.model,
        settings.permissions,
        jobs,
        total - len(jobs),
    )


tell(Mail, Telling(noun="mail item"))
