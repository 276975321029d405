"""A tool call that waits for the jobs that it has started.

1. The call makes an ordinary wait, which wakes the model. So however the call ends, whether it
   parks, is cancelled or dies, the results still come.
2. If the wait ends while the call is there, the call takes its digest, and no wake-up follows.
3. The wait is found by the call's id, so a loop that restarts goes on waiting, and starts nothing.
"""

from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations import held_calls, news
from callboard.agents.conversations.events import Tracked
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.values import Text
from callboard.jobs.commands.options import Inherited
from callboard.jobs.ops import retry_jobs
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Seconds, operation
from callboard.kernel.secrets import Hidden
from callboard.kernel.slices import at_once
from callboard.sessions.ops import SessionName
from callboard.waits.plan import Condition
from callboard.waits.service import Waits
from callboard.waits.state import Wait

JobIds = Annotated[list[Name], Field(min_length=1, max_length=1000)]


@operation("conversation.retry")
def retry_tracked(
    core: Core,
    *,
    session: SessionName,
    jobs: JobIds,
    inherited: Annotated[Inherited | None, Field(repr=False)] = None,
) -> list[str]:
    """As `job.retry`, for a model: it is told when these jobs end."""
    conversations = core.service(Conversations)
    conversations.check_not_stopped(session)
    retried = retry_jobs.function(core, ids=jobs, inherited=inherited)
    core.emit(Tracked(conversations.open(session).id, tuple(retried)))
    return retried


@operation("conversation.hold")
def hold_call(
    core: Core,
    *,
    session: SessionName,
    jobs: JobIds,
    seconds: Seconds,
    call: Text = "",
    unique: bool = False,
) -> str:
    """Make the wait of a tool call that waits for `jobs`, for at most `seconds`.

    Args:
        unique: No other call has its id, so it is found wherever the transcript has got to.
    """
    conversations, waits = core.service(Conversations), core.service(Waits)
    conversations.check_not_stopped(session)
    plan = waits.plan(Condition(targets=list(jobs)))
    conversation = conversations.open(session)
    key = held_calls.key_of(conversation, call, unique=unique)
    id = waits.ask(at_once(waits.create(plan, session, timeout_s=seconds, digest=key)))
    core.emit(Tracked(conversation.id, (id,)))
    return id


@frozen
class HeldCall:
    wait: str
    jobs: list[str]


@operation("conversation.find_held")
def find_held_call(
    core: Core, *, session: SessionName, call: Text, unique: bool = False
) -> HeldCall | None:
    """What an unanswered call was waiting for, if it had come so far."""
    wait = held_calls.wait_of(core, core.service(Conversations).peek(session), call, unique=unique)
    return HeldCall(wait.id, list(wait.spec.leaves)) if wait else None


@frozen
class Standing:
    text: str
    pending: bool
    failed_job: str = ""


@operation("conversation.standing")
def get_standing(
    core: Core, *, session: SessionName, wait: Name, take: bool = False, hidden: Hidden = None
) -> Standing:
    """How far a wait has come. With `take`, one that has ended gives up its digest."""
    found = core.entities.get(Wait, wait)
    if (pending := found.status == "waiting") or not take:
        return Standing(secrets.blank(news.standing(core, found)), pending)
    conversation = core.service(Conversations).peek(session)
    digest = news.deliver_one(core, conversation, found)
    return Standing(secrets.blank(digest.text), False, digest.failed_job)
