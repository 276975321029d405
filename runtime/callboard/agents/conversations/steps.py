"""The operations of a loop. The owner decides each step, so a loop that restarts knows no less."""

from itertools import filterfalse
from typing import Annotated, Literal

from attrs import frozen
from pydantic import Field

from callboard.agents.accounts.service import Accounts
from callboard.agents.conversations import events as e
from callboard.agents.conversations import news, transcript
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.leases import Reason
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Count, Message, Price, Usage
from callboard.agents.todos.service import Todos
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, Seconds, operation
from callboard.kernel.secrets import Hidden
from callboard.sessions.ops import SessionName

Move = Literal["reply", "sleep", "finish", "interrupted"]


@frozen
class Step:
    move: Move
    messages: list[Message]
    """What the transcript has past `have`, or the first page of that."""
    length: int
    card: str = ""
    metered: bool = False
    """Whether a budget of tokens applies, so that a call must reserve some first."""
    detail: str = ""
    """Why it sleeps or was interrupted, or its answer."""


def next_move(core: Core, conversation: Conversation, heard: news.News, epoch: int) -> Move:
    if conversation.interruptions != epoch:
        return "interrupted"
    if pause := conversation.pause:
        written_to = any(mail.sender is None for mail in heard.mail)
        if (core.clock() < pause.until) if pause.until else not written_to:
            return "sleep"
    if (
        heard.wakes
        or conversation.open_calls
        or (conversation.owes_reply and not conversation.parked)
    ):
        return "reply"
    if heard.may_come:
        return "sleep"
    return "reply" if conversation.owes_reply else "finish"


@operation("conversation.step", repeatable=True)
def next_step(
    core: Core,
    *,
    session: SessionName,
    epoch: Count,
    have: Count = 0,
    card: bool = True,
    draft: bool = False,
    hidden: Hidden = None,
) -> Step:
    """Add the news to the transcript, and say what the loop does next.

    Args:
        draft: Show an answer, but leave the request open: the loop has yet to check it.
    """
    conversations = core.service(Conversations)
    if card:
        prepare_card(core, session)
    conversation = conversations.open(session)
    heard = news.gather(core, conversation)
    move, detail = next_move(core, conversation, heard, epoch), ""
    if move == "finish" and (onward := _onward(core, conversation)):
        transcript.append(core, conversation, Message("user", onward, sender="runtime"))
        move = "reply"
    if move == "reply":
        stuck = conversation.pause and conversation.pause.until is None
        busy = conversation.owes_reply and not (conversation.parked or stuck)
        if conversation.pause:
            core.emit(e.Unpaused(conversation.id))
        transcript.close_calls(core, conversation, transcript.UNKNOWN)
        for message in news.deliver(core, conversation, heard, busy=busy):
            transcript.append(core, conversation, message)
    elif move == "sleep":
        waits = [f"{wait.id} ({', '.join(wait.pending[:5])})" for wait in heard.open_waits[:5]]
        detail = (
            conversation.pause.reason
            if conversation.pause
            else f"waiting for {', '.join(waits) or 'its subagents'}"
        )
    elif move == "interrupted":
        detail = conversation.stopped.reason if conversation.stopped else "interrupted"
    else:
        detail = answer_of(core, conversation)
        if conversation.request and not draft:
            conversations.stop(conversation, e.Stopped(conversation.id, "finished"), detail)
    messages = [each.added.message for each in transcript.read(core, conversation, have)]
    shown = card_of(core, session) if move == "reply" and card else ""
    metered = any(budget.tokens is not None for _, budget in core.service(Budgets).over(session))
    return Step(move, messages, conversation.length, shown, metered, detail)


def _onward(core: Core, conversation: Conversation) -> str | None:
    """Why an agent that has answered should go on: its goal, or once, its open todos."""
    if conversation.request is None:
        return None
    if next_round := core.service(Conversations).goals.next_round(conversation):
        return next_round
    if conversation.reminded or not conversation.length:
        return None
    if still_open := core.service(Todos).of(conversation.lineage).having("active", "pending"):
        core.emit(e.Reminded(conversation.id))
        return (
            f"You are about to stop with open todos: {', '.join(t.id for t in still_open[:20])}. "
            "Finish them or update them, and then give your whole final answer."
        )
    return None


def answer_of(core: Core, conversation: Conversation) -> str:
    """The last assistant message, after any parts of it that the output limit had cut off."""
    parts: list[str] = []
    positions = reversed(range(conversation.length))
    said = (transcript.message_at(core, conversation, n) for n in positions)
    for back, message in enumerate(filterfalse(transcript.is_interruption, said)):
        if back % 2 == 0:
            parts.append(message.text)
        elif (message.sender, message.text) != ("runtime", GO_ON):
            break
    return "".join(reversed(parts))


GO_ON = "Your reply was cut off at the output limit. Go on exactly where it stopped."


def prepare_card(core: Core, lineage: str) -> None:
    """For a step that will emit, and then show the card or a brief."""
    for service in core.services.values():
        service.prepare_card(lineage)


def card_of(core: Core, lineage: str) -> str:
    sections = [section for service in core.services.values() for section in service.card(lineage)]
    card = "\n".join(["<context-card>", *sections, "</context-card>"])
    return secrets.blank(card) if sections else ""


@method(
    "Session.record",
    doc="For a loop of your own: add to the transcript and the account, which the page shows.",
    returns="None",
    spread="messages",
    without=("aside", "epoch", "hidden"),
)
@operation("conversation.record")
def record_messages(
    core: Core,
    messages: Annotated[list[Message], Field(max_length=10_000)] = [],
    *,
    session: SessionName,
    usage: Usage | None = None,
    cost: Price | None = None,
    aside: bool = False,
    epoch: Count | None = None,
    hidden: Hidden = None,
) -> bool:
    """Add messages to a transcript, and usage to its account. Replies whether they were kept.

    Args:
        messages: In order. A tool's result must answer a call that is still open.
        usage: The tokens of the model call that gave them.
        cost: What that call cost.
        aside: The usage is of a call on something else than this context, such as a summary.
        epoch: A loop's. If the agent has been interrupted since, only the usage is recorded.

    Raises:
        CallboardError: An agent is at work in the session, and keeps its own transcript.
    """
    conversations = core.service(Conversations)
    known = conversations.peek(session)
    if messages and epoch is None and conversations.has_loop(known):
        raise CallboardError(
            f"An agent is at work in {known.lineage}, and keeps its transcript. Send it a message."
        )
    kept = epoch in (None, known.interruptions)
    messages = messages if kept else []
    transcript.check(known, messages)
    conversation = conversations.open(session)
    # The provider has counted nothing that follows its reply.
    replies = (n + 1 for n, message in enumerate(messages) if message.role == "assistant")
    counted = max(replies, default=len(messages))
    for message in messages[:counted]:
        transcript.append(core, conversation, message)
    if usage:
        core.service(Budgets).spend(conversation, usage, cost, aside=aside)
    for message in messages[counted:]:
        transcript.append(core, conversation, message)
    return kept


@operation("conversation.finish", repeatable=True)
def finish_request(core: Core, *, session: SessionName, epoch: Count) -> None:
    """End the request of a loop that cannot go on. Its waits stay open, and its mail unread."""
    conversations = core.service(Conversations)
    conversation = conversations.peek(session)
    if conversation.request and conversation.interruptions == epoch:
        answer = answer_of(core, conversation)
        conversations.stop(conversation, e.Stopped(conversation.id, "finished"), answer)


@operation("conversation.reserve")
async def reserve_tokens(
    core: Core, *, session: SessionName, prompt_tokens: Count, output_tokens: Count
) -> int:
    """Set tokens aside for a model call. Replies with how many it may use for output."""
    return await core.service(Budgets).reserve(session, prompt_tokens, output_tokens)


@operation("conversation.can_pay", reads=True)
def can_pay(core: Core, *, session: SessionName, account: Name | None = None) -> bool:
    """Whether a session's budgets have tokens left, and `account` is not at its usage limit."""
    return not (core.service(Budgets).is_spent(session) or core.service(Accounts).limit_on(account))


@operation("conversation.pause")
def pause_agent(
    core: Core, *, session: SessionName, reason: Reason, seconds: Seconds | None = None
) -> None:
    """Make no model call for so long, or with no `seconds`, until a person steps in."""
    until = None if seconds is None else core.now + seconds
    core.emit(e.Paused(core.service(Conversations).open(session).id, reason, until))
    core.service(Budgets).free(session)
