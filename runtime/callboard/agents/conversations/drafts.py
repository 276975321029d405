"""What an agent is in the middle of saying and calling. It is in the owner's memory only."""

from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations import transcript
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Count
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.operations import Name, operation
from callboard.sessions.ops import SessionName
from callboard.waits.plan import hash_of

MOST_CHARS, MOST_CALLS, CALL_CHARS = 8000, 10, 120


@frozen
class Draft:
    text: str
    """The end of what it has said beyond its transcript."""
    calls: list[str]
    """Those that have no result yet."""
    version: str


class Drafts(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.by_lineage: dict[str, tuple[int, str, list[str]]] = {}
        """Each with the epoch of the loop that sent it."""

    def of(self, conversation: Conversation) -> Draft:
        """Empty unless a loop is at work."""
        text, calls = "", list[str]()
        if conversation.request and self.core.service(Conversations).has_loop(conversation):
            sent = self.by_lineage.get(conversation.lineage)
            if sent and sent[0] == conversation.interruptions:
                _, text, calls = sent
            calls = calls or self._open_calls(conversation)
        return Draft(text, calls, hash_of([text, *calls]))

    def _open_calls(self, conversation: Conversation) -> list[str]:
        calls = transcript.awaiting_results(self.core, conversation)
        return [secrets.brief(each.name, CALL_CHARS) for each in calls[:MOST_CALLS]]


@operation("conversation.show_draft")
async def show_draft(
    core: Core,
    *,
    session: SessionName,
    epoch: Count,
    text: Annotated[str, Field(max_length=MOST_CHARS)] = "",
    calls: Annotated[list[str], Field(max_length=MOST_CALLS)] = [],
) -> None:
    """Show what an agent has said and called beyond its transcript. Nothing is saved.

    Args:
        epoch: Its loop's. After an interrupt the draft is not shown.
    """
    drafts, conversations = core.service(Drafts).by_lineage, core.service(Conversations)
    lineage = conversations.peek(session).lineage
    if text or calls:
        text = secrets.blank_part(text, cut_before=True, cut_after=True)
        drafts[lineage] = (epoch, text, [secrets.brief(each, CALL_CHARS) for each in calls])
    else:
        drafts.pop(lineage, None)
    conversations.wake(lineage)


@operation("conversation.await_draft")
async def await_draft(core: Core, *, session: SessionName, unlike: Name | None = None) -> Draft:
    """What an agent is in the middle of saying and calling.

    Args:
        unlike: Wait until its version is no longer this.
    """

    def changed(conversation: Conversation) -> Draft | None:
        draft = core.service(Drafts).of(conversation)
        return None if draft.version == unlike else draft

    draft = await core.service(Conversations).until(session, changed)
    assert draft
    return draft
