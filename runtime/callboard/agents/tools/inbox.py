"""Reading mail without waiting to be free."""

from callboard.agents.conversations.inbox import read_inbox
from callboard.agents.tools.tool import Arguments, Reply, ToolContext, built_in, fitting
from callboard.kernel.text import count


@built_in("agents", "none", repeatable=True)
async def inbox(ctx: ToolContext, args: Arguments) -> Reply:
    """Get unread messages, or else the latest. Mail also comes by itself."""
    # A host that brings news saves it as it does so, which a tool's reply cannot.
    run = None if ctx.brings_news else await ctx.client.open_run()
    found = await ctx.client.call(read_inbox(session=ctx.session, run=run), shield="once_sent")
    data = {"messages": found.taken, "unread": found.unread}
    unread = count(found.unread, "unread message")
    if found.unread and ctx.brings_news:
        # Our loop keeps queued mail from an agent that is busy, and a parked one is not.
        parks = found.wakes and bool(ctx.call_id)
        return Reply(f"You have {unread}, to follow this reply.", data, parks=parks)
    if found.taken or found.unread:
        left = [f"[{unread} left]"] * bool(found.unread)
        return Reply("\n\n".join([*found.taken, *left]), data, whole=True)
    earlier = ["These you have had already, newest first:"] * bool(found.earlier)
    return Reply("\n".join(["No unread messages.", *earlier, *fitting(found.earlier)]), data)
