"""Taking charge of a session, and giving it up. One run has it at a time."""

from dataclasses import replace
from typing import Annotated, ClassVar

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations import events as e
from callboard.agents.conversations import news, transcript
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Budget, Settings
from callboard.agents.mail.service import Mailboxes
from callboard.agents.subagents.ops import Text
from callboard.kernel import api_keys
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, StaleError
from callboard.kernel.operations import Name, Operation, Request, operation
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions, notice_crashes_first
from callboard.waits.plan import hash_of

Reason = Annotated[str, Field(max_length=4000)]


@frozen
class Lease:
    epoch: int
    """How often the agent has been interrupted. A loop that holds an older one must stop."""
    effort: str | None
    concurrency: int
    tree: str
    """The session whose limit on concurrency this one shares."""
    first_message: str | None = None
    """Its id. While that stays the same, so does all that a loop has read of the transcript."""


class Claim(Request[Lease]):
    """Take charge of a session. A `prompt` that it is still working on is not given again."""

    op: ClassVar[str] = "conversation.claim"
    session: SessionName
    run: Name
    settings: Settings = Field(default_factory=Settings)
    budget: Budget | None = None
    prompt: Text | None = None
    key: Name | None = None
    """Nor is a prompt with a key that has been given before."""
    job: Name | None = None
    """For a subagent: refuse unless this is still its job."""
    drive: bool = True
    """False to be there only for its subagents."""
    secrets: list[str] = Field(default=[], max_length=100, repr=False)
    """Its models' keys, for the owner to keep out of digests and mail. They are never saved."""


def claim(core: Core, request: Claim) -> Lease:
    conversations, mailboxes = core.service(Conversations), core.service(Mailboxes)
    name = request.session
    core.service(Sessions).check(name, request.run)
    api_keys.learn(request.secrets)
    known = conversations.peek(name)
    if request.job and known.job != request.job:
        raise StaleError(f"{request.job} has ended.")
    if conversations.is_driven(known):
        raise CallboardError(
            f"An agent is already at work in {name}, in {known.driver}. "
            "Send it a message, or use another session."
        )
    prompt, present = _new_prompt(mailboxes, known, request), known.request
    if request.drive and not prompt and not _has_work(core, known):
        raise InvalidInputError(f"{name} has nothing to resume. Give it a prompt.")
    conversation, settings = conversations.open(name), request.settings
    effort = settings.effort or conversation.settings.effort
    core.emit(
        e.Claimed(conversation.id, request.run, replace(settings, effort=effort), request.drive)
    )
    budget = (
        request.budget or conversation.budget or (None if conversation.commission else Budget())
    )
    if budget and budget != conversation.budget:
        core.emit(e.BudgetSet(conversation.id, budget))
    if conversation.pause and conversation.pause.until is None:
        core.emit(e.Unpaused(conversation.id))
    if prompt:  # Even into a full mailbox, which only running the session can empty.
        mailboxes.send(name, prompt, "steer", None, request.key)
        core.emit(e.Requested(conversation.id, hash_of(prompt), conversation.job))
    elif request.drive and present is None:
        core.emit(e.Requested(conversation.id))
    return lease_of(core, conversation)


def _new_prompt(mailboxes: Mailboxes, known: Conversation, request: Claim) -> str | None:
    if not request.prompt or (known.request and known.request.digest == hash_of(request.prompt)):
        return None
    earlier = mailboxes.find(known.lineage, None, request.key)
    remembered = earlier and (earlier.status == "queued" or known.length)  # Or it was pruned.
    return None if remembered else request.prompt


def _has_work(core: Core, known: Conversation) -> bool:
    """Without any, a loop would end at once: with no answer, or that to an earlier request."""
    heard = news.gather(core, known)
    said = known.length > (known.asked_at if known.job else 0)
    has_goal = core.service(Conversations).goals.is_active(known.lineage)
    return said or has_goal or known.owes_reply or heard.wakes or heard.may_come


def lease_of(core: Core, conversation: Conversation) -> Lease:
    budgets = list(core.service(Budgets).over(conversation.lineage)) or [
        (conversation.lineage, Budget())
    ]
    tree, tightest = min(budgets, key=lambda each: each[1].concurrency)
    effort = conversation.settings.effort
    first = next((each.id for each in transcript.read(core, conversation, 0, 1)), None)
    return Lease(conversation.interruptions, effort, tightest.concurrency, tree, first)


@operation("conversation.release")
def release_session(
    core: Core, *, session: SessionName, run: Name, failed: Reason | None = None
) -> None:
    """Give a session up. Unless it has `failed`, its request stays open for the next claim."""
    conversations = core.service(Conversations)
    if (conversation := conversations.peek(session)).driver == run:
        if failed is not None and conversation.request:
            conversations.stop(conversation, e.Stopped(conversation.id, "failed", failed))
        core.emit(e.Released(conversation.id))


OPERATIONS = (Operation(Claim, claim, before=notice_crashes_first),)
