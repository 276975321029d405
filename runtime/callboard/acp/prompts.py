"""What an outside agent is sent: only what it has not had, since it keeps its own context."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from callboard.acp import mcp_server
from callboard.acp.adapter import SERVER
from callboard.acp.ops import GO_ON, AcpStanding, write_brief
from callboard.acp.wire import Json, image_block
from callboard.agents.conversations.values import Message
from callboard.agents.driver import DriverContext
from callboard.agents.tools.catalogue import system_prompt
from callboard.handoff import record
from callboard.waits.plan import hash_of

_OUR_TOOLS = (
    f"Beside your own tools, you have those of the MCP server `{SERVER}`. When one says "
    "that you will be woken, end your turn: you are then prompted with the results. What you leave "
    "running in a shell of your own is ended soon after your turn."
)
_RECORD_CHARS = 40_000
_UNSEEN_IMAGE = "[An image is left out, as you cannot be sent one.]"


class Prompts:
    def __init__(self, context: DriverContext) -> None:
        self._context = context
        tools = mcp_server.offered(context).values()
        parts = (context.agent.instructions, _OUR_TOOLS * bool(tools), system_prompt(tools))
        self._instructions = context.tools.redact("\n\n".join(filter(None, parts)))
        self.digest = hash_of(self._instructions)

    async def next(self, standing: AcpStanding, card: str) -> list[Json]:
        """The content of the prompt that gives the agent the end of the transcript."""
        untold = self._context.history.messages[standing.told :]
        news = list(takewhile(lambda each: each.role == "user", reversed(untold)))[::-1]
        parts = []
        if self._instructions and not (standing.told and standing.instructions == self.digest):
            parts.append(f"<instructions>\n{self._instructions}\n</instructions>")
        if any(each.role == "assistant" for each in untold):
            parts += await self._catching_up(untold[: len(untold) - len(news)])
        parts += [each.text for each in news] or [GO_ON]
        text = "\n\n".join(filter(None, [*parts, card]))
        takes_images = bool(standing.opened and standing.opened.takes_images)
        return [_text_block(text), *_images(news, takes_images)]

    async def question(self, standing: AcpStanding, text: str) -> list[Json]:
        """The content of a prompt about the work so far, which the agent may have missed."""
        untold = self._context.history.messages[standing.told :]
        has_missed = any(each.role == "assistant" for each in untold)
        parts = await self._catching_up(untold) if has_missed else []
        return [_text_block("\n\n".join([*parts, text]))]

    async def _catching_up(self, missed: Sequence[Message]) -> list[str]:
        """It has lost its session, or the work was a parent's or another model's."""
        ctx = self._context.tools
        work = record.parts(missed, ctx.session, None, _RECORD_CHARS)[-1]
        brief = await ctx.client.call(write_brief(session=ctx.session))
        return [brief, f"## A record of the work, which you are taking up\n{work}", "## Now"]


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _images(messages: Sequence[Message], is_taken: bool) -> Iterator[Json]:
    for image in (image for message in messages for image in message.images):
        yield image_block(image) if is_taken else _text_block(_UNSEEN_IMAGE)
