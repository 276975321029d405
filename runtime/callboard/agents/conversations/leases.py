"""Taking charge of a session, and giving it up. One run has it at a time."""

from dataclasses import dataclass, replace
from typing import Annotated

from attrs import evolve, frozen
from pydantic import Field

from callboard.agents.conversations import events as e
from callboard.agents.conversations import news, transcript
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Budget, Settings
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import Images
from callboard.agents.subagents.ops import Text
from callboard.jobs.state import Job
from callboard.kernel import api_keys
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, StaleError
from callboard.kernel.operations import Name, operation
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions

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
    interrupted: str | None = None
    """Why the request that it came back to was stopped, if so. It has then claimed nothing."""


@dataclass(frozen=True)
class Asker:
    """A job that comes to its request by itself. That must undo no interrupt or cancel."""

    job: Name
    """A workflow, or else a function of `ask_each`."""
    function: Name | None = None
    """That of `ask_each`, if any. It has only the one prompt, so that is never a new question."""


@operation("conversation.claim")
async def claim_session(
    core: Core,
    *,
    session: SessionName,
    run: Name,
    settings: Settings = Settings(),
    budget: Budget | None = None,
    prompt: Text | None = None,
    images: Images = (),
    key: Name | None = None,
    job: Name | None = None,
    asker: Asker | None = None,
    drive: bool = True,
    secrets: Annotated[list[str], Field(max_length=100, repr=False)] = [],
) -> Lease:
    """Take charge of a session. A `prompt` that it is still working on is not given again.

    Args:
        images: Part of the prompt.
        key: Nor is a prompt with a key that has been given before.
        job: For a subagent: refuse unless this is still its job.
        asker: With no new question, an interrupt holds unless this has been retried since.
        drive: False to be there only for its subagents.
        secrets: Its models' keys, for the owner to keep out of digests and mail. They are never
            saved.
    """
    conversations, mailboxes = core.service(Conversations), core.service(Mailboxes)
    api_keys.learn(secrets)
    digest = transcript.digest_of(prompt or "", images)
    with core.step():  # A dead run must not be taken for one that is at work here.
        core.service(Sessions).notice_crashes()

    def claim() -> Lease:
        core.service(Sessions).check(session, run)
        known = conversations.peek(session)
        if job and known.job != job:
            raise StaleError(f"{job} has ended.")
        if conversations.is_driven(known):
            raise CallboardError(
                f"An agent is already at work in {session}, in {known.driver}. "
                "Send it a message, or use another session."
            )
        text = prompt if prompt and _is_new(mailboxes, known, digest, key) else None
        asks_anew = text and not (asker and asker.function)
        if asker and not asks_anew and (stopped := _unheard_interrupt(core, known, asker)):
            return evolve(lease_of(core, known), interrupted=stopped.reason or stopped.how)
        if drive and not text and not _has_work(core, known):
            raise InvalidInputError(f"{session} has nothing to resume. Give it a prompt.")
        conversation = conversations.open(session)
        effort = settings.effort or conversation.settings.effort
        core.emit(e.Claimed(conversation.id, run, replace(settings, effort=effort), drive))
        limits = budget or conversation.budget or (None if conversation.commission else Budget())
        if limits and limits != conversation.budget:
            core.emit(e.BudgetSet(conversation.id, limits))
        if conversation.pause and conversation.pause.until is None:
            core.emit(e.Unpaused(conversation.id))
        if text:  # Even into a full mailbox, which only running the session can empty.
            mailboxes.send(session, text, "steer", None, key, images)
            core.emit(e.Requested(conversation.id, digest, conversation.job))
        elif drive and conversation.request is None:
            core.emit(e.Requested(conversation.id))
        return lease_of(core, conversation)

    return await core.decide(claim)


def _is_new(mailboxes: Mailboxes, known: Conversation, digest: str, key: str | None) -> bool:
    if known.request and known.request.digest == digest:
        return False
    earlier = mailboxes.find(known.lineage, None, key)
    return not (earlier and (earlier.status == "queued" or known.length))  # Or it was pruned.


def _unheard_interrupt(core: Core, known: Conversation, asker: Asker) -> e.Stopped | None:
    stopped = known.stopped
    if stopped is None or stopped.how != "interrupted" or stopped.cut_off:
        return None
    tried_seq = core.entities.get(Job, asker.job).turn
    heard_seq = _heard_seq(core.entities.get(Job, asker.function)) if asker.function else 0
    return stopped if known.stopped_seq > max(tried_seq, heard_seq) else None


def _heard_seq(function: Job) -> int:
    """An attempt that ended by itself has heard of an earlier interrupt. One cut off has not."""
    return 0 if function.earlier and function.earlier[-1].ending.cut_off else function.ended_seq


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
    core: Core,
    *,
    session: SessionName,
    run: Name,
    failed: Reason | None = None,
    still_running: list[Name] = [],
) -> None:
    """Give a session up. Unless it has `failed`, its request stays open for the next claim.

    Args:
        still_running: The tools whose threads it leaves behind.
    """
    conversations = core.service(Conversations)
    if (conversation := conversations.peek(session)).driver == run:
        if failed is not None and conversation.request:
            conversations.stop(conversation, e.Stopped(conversation.id, "failed", failed))
        core.emit(e.Released(conversation.id))
        conversations.note_release(conversation, still_running)
