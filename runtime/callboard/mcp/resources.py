"""What a client can read without a tool call."""

import re

from callboard.agents.conversations.ops import check_owned, get_card
from callboard.agents.conversations.showing import show_output
from callboard.agents.tools.tool import ToolContext
from callboard.kernel.errors import NotFoundError

CARD, BRIEF = "callboard://card", "callboard://brief"
OUTPUT = "callboard://jobs/{job_id}/output"
_OUTPUT_LINES, _OUTPUT_BYTES = 2000, 256 << 10


async def read(ctx: ToolContext, uri: str) -> str:
    """Reading one moves no cursor, and delivers no news."""
    from callboard.handoff.ops import get_brief, get_chain

    session = ctx.session
    if uri == CARD:
        return (
            await ctx.client.call(get_card(session=session)) or "Nothing is pinned, open or live."
        )
    if uri == BRIEF:
        chain = await ctx.client.call(get_chain(session=session))
        if not chain.links:
            return "This session has had no handoff."
        return await ctx.client.call(get_brief(session=session, id=chain.sessions[-1]))
    if match := re.fullmatch(OUTPUT.format(job_id=r"(job-\d+)"), uri):
        await ctx.client.call(check_owned(session=session, ids=[match[1]]))
        page = await ctx.client.call(
            show_output(job=match[1], tail=_OUTPUT_LINES, limit=_OUTPUT_BYTES)
        )
        return ctx.redact(page.text)
    raise NotFoundError(f"There is no resource {uri[:200]!r}. Use {CARD}, {BRIEF} or {OUTPUT}.")
