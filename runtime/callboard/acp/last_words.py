"""What an agent's process has said after its last turn, read from its output once it has ended.

It is recorded and charged with the agent's next turn, unless the process's job has been pruned. If
a handoff comes first it is charged, and only the narrative tells of it.
"""

from dataclasses import replace

from callboard.acp.adapter import Adapter
from callboard.acp.ops import Entry
from callboard.acp.state import Unheard
from callboard.acp.updates import Updates, place_of
from callboard.acp.wire import Wire, take
from callboard.agents.tools.tool import ToolContext


async def last_words(ctx: ToolContext, adapter: Adapter, unheard: Unheard) -> list[Entry]:
    wire, updates = Wire(ctx.client, unheard.job, unheard.offset), Updates(adapter, ctx.redact)
    entries = list[Entry]()
    while (lines := await wire.receive()) is not None:
        for message, end in lines:
            if message.get("method") == "session/update":
                update = take(message.get("params"), "update", dict)
                entries += updates.hear(update, place_of(unheard.job, end))
    return [replace(each, is_unprompted=True) for each in entries + updates.finish()]
