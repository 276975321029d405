"""Waking an agent that another program runs: once for each piece of news, delivering none."""

from callboard.agents.conversations import news
from callboard.agents.conversations.events import Announced
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.handoff.service import Handoffs
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.schedules.state import Schedule
from callboard.sessions.ops import SessionName

_MOST_NAMED = 5


def _causes(core: Core, conversation: Conversation) -> dict[str, str]:
    """All that would wake it, by id. The words are ours alone, as the host shows them unquoted."""
    heard, live = news.gather(core, conversation), core.service(Jobs).live
    causes = {wait.id: f"{wait.id} has ended" for wait in heard.ended_waits}
    causes |= {sent.id: "a message has come" for sent in heard.mail if sent.lane != "quiet"}
    if not heard.may_come:
        ended = (id for id, is_agent in conversation.tracked.items() if is_agent and id not in live)
        causes |= dict.fromkeys(ended, "your subagents have ended")
    return causes


def _is_fresh(core: Core, conversation: Conversation) -> bool:
    return bool(_causes(core, conversation).keys() - conversation.announced)


def _may_come(core: Core, conversation: Conversation) -> bool:
    return (
        news.gather(core, conversation).may_come
        or bool(core.service(Conversations).teammates.peers(conversation.lineage))
        or any(
            each.listing().owner == conversation.lineage for each in core.entities.live(Schedule)
        )
    )


@operation("handoff.await_fresh_news")
async def await_fresh_news(core: Core, *, session: SessionName) -> bool:
    """Wait for news that has not been announced. False if none can come, or another now waits."""
    conversations, name = core.service(Conversations), session
    if conversations.has_loop(conversations.peek(name)):
        return False
    sleepers = core.service(Handoffs).sleepers
    sleepers[name] = ours = object()
    conversations.wake(name)

    def settled(each: Conversation) -> bool:
        return sleepers.get(name) is not ours or _is_fresh(core, each) or not _may_come(core, each)

    try:
        await conversations.until(name, settled)
        return sleepers.get(name) is ours and _is_fresh(core, conversations.peek(name))
    finally:
        if sleepers.get(name) is ours:
            del sleepers[name]


@operation("handoff.announce")
def announce_handoff(core: Core, *, session: SessionName) -> str:
    """A line about the news that has not been announced, which now has. Empty if there is none."""
    conversations = core.service(Conversations)
    conversation = conversations.peek(session)
    causes, known = _causes(core, conversation), set(conversation.announced)
    fresh = list(dict.fromkeys(text for id, text in causes.items() if id not in known))
    if fresh:
        core.emit(Announced(conversations.open(session).id, tuple(causes)))
    return "; ".join(fresh[:_MOST_NAMED]) + ", and more" * bool(fresh[_MOST_NAMED:])
