"""An agent's own context: its health, what came before it, and handing off."""

import json
import re

from pydantic import Field

from callboard.agents.conversations.ops import read_transcript
from callboard.agents.tools.tool import (
    REPLY_BYTES,
    Arguments,
    Reply,
    ToolContext,
    as_data,
    built_in,
)
from callboard.handoff.deciding import want_handoff
from callboard.handoff.moving import drain_session, move_session
from callboard.handoff.ops import get_brief, get_chain, get_health
from callboard.handoff.record import render
from callboard.handoff.settings import Note
from callboard.kernel.errors import NotFoundError
from callboard.kernel.operations import Name, Seq

PROMPT = """\
Context: when yours fills, it is compacted or the work moves to a fresh session, with nothing live \
lost. transcript_read finds what is no longer in view."""

_ROOM = REPLY_BYTES - 400
_AROUND_CHARS = 150


@built_in("context", "none", repeatable=True)
async def context_health(ctx: ToolContext, args: Arguments) -> Reply:
    """How full your context is, and about how many turns are left."""
    health = await ctx.client.call(get_health(session=ctx.session))
    return Reply(f"{health.session}: {health.text}.", as_data(health))


class TranscriptRead(Arguments):
    session: Name | None = Field(
        default=None, description="By default this one; with grep, all of yours."
    )
    start: Seq = Field(default=0, description="A message's number.")
    offset: Seq = Field(default=0, description="Characters of that message to skip.")
    grep: Name | None = Field(
        default=None, description="Only messages with this text, in any case."
    )


@built_in("context", "none", repeatable=True)
async def transcript_read(ctx: ToolContext, args: TranscriptRead) -> Reply:
    """Read or search your transcript, or that of a session before you."""
    sessions = (await ctx.client.call(get_chain(session=ctx.session))).sessions
    if args.session not in (None, *sessions):
        raise NotFoundError(
            f"{args.session!r} is not one of your sessions: {', '.join(sessions[-30:])}."
        )
    newest = sessions.index(args.session) if args.session else len(sessions) - 1
    blank = await ctx.blanking()
    lines, room, start = list[str](), _ROOM, args.start
    grep = f", grep={json.dumps(args.grep, ensure_ascii=False)}" if args.grep else ""
    for id in sessions[newest::-1] if args.grep else [sessions[newest]]:
        while page := await ctx.client.call(
            read_transcript(session=ctx.session, id=id, start=start)
        ):
            for number, message in enumerate(page, start):
                skip = args.offset if (id, number) == (sessions[newest], args.start) else 0
                if not (text := _shown(blank(render(message)), args.grep)[skip:]):
                    continue
                label = f"{id} #{number} "
                fits = text.encode()[: max(0, room - len(grep.encode()))].decode(errors="ignore")
                if fits != text:
                    part = "" if lines else fits
                    offset = f", offset={skip + len(part)}" if part else ""
                    again = f'session="{id}", start={number}{offset}{grep}'
                    lines += [label + part] if part else []
                    return Reply("\n".join([*lines, f"[more: call transcript_read with {again}]"]))
                lines.append(label + text)
                room -= len(lines[-1].encode()) + 1
            start += len(page)
        start = 0
    return Reply("\n".join(lines) or "Nothing found.")


def _shown(text: str, grep: str | None) -> str:
    """With `grep`, the passages around its matches."""
    if grep is None:
        return text
    spans: list[list[int]] = []
    for match in re.finditer(re.escape(grep), text, re.IGNORECASE):
        start, end = max(0, match.start() - _AROUND_CHARS), match.end() + _AROUND_CHARS
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return " … ".join(" ".join(text[start:end].split()) for start, end in spans)


class HandoffNote(Arguments):
    note: Note = Field(default="", description="What your successor must know.")


@built_in("agents", "adds")
async def handoff(ctx: ToolContext, args: HandoffNote) -> Reply:
    """Continue in a fresh session, from a one-page brief. Your jobs, waits and todos carry on."""
    wish = await ctx.client.call(
        want_handoff(session=ctx.session, reason="the agent asked for it", note=args.note)
    )
    if wish.by_its_loop:
        return Reply(
            "The handoff is made before your next step. You need not ask again.",
            {"retiring": wish.session},
        )
    await ctx.client.call(drain_session(session=ctx.session))
    head = await ctx.client.call(move_session(session=ctx.session, retiring=wish.session))
    text = await ctx.client.call(get_brief(session=ctx.session, id=head.id))
    return Reply(f"Handed off to {head.id}.\n\n{text}", {"session": head.id, "brief": text})
