"""Search in transcripts."""

from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import StoredMessage
from callboard.agents.view.nodes import transcript_address
from callboard.agents.view.transcript import speaker_of
from callboard.kernel.core import Core
from callboard.page.nodes import Node
from callboard.page.search import Hit, Needle, first_match, searched


@searched(StoredMessage, lambda stored: stored.at)
async def _search_message(core: Core, stored: StoredMessage, needle: Needle) -> list[Hit]:
    added = stored.added
    calls = (f"{call.name} {call.arguments}" for call in added.message.calls)
    for text in (added.message.text, *calls):
        if found := first_match(needle, text):
            conversation = core.service(Conversations).peek(added.lineage)
            retired, speaker = added.session != conversation.session, speaker_of(added.message)
            status = "retired" if retired else activity(core, conversation)[0]
            address = transcript_address(added.lineage, added.session, added.position)
            node = Node(address, added.lineage, status, speaker[1], stored.at)
            return [Hit(node, "transcript", found)]
    return []
