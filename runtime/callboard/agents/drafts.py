"""Sends the owner what an agent has said beyond its transcript, for whoever is watching."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import trio

from callboard.agents.conversations.drafts import MOST_CALLS, MOST_CHARS, show_draft
from callboard.agents.tools.tool import ToolContext
from callboard.client.client import clean_up
from callboard.kernel import secrets
from callboard.kernel.errors import CallboardError
from callboard.kernel.scopes import move_on_after_real, open_background

_PAUSE_S = 0.1


class DraftSender:
    """It sends at most ten times a second, so a quick reply costs no request at all."""

    def __init__(self) -> None:
        self._text, self._calls = "", list[str]()
        self._is_replaced = self._is_shown = False
        self._changed = trio.Event()

    def add(self, piece: str) -> None:
        """The text goes on with `piece`."""
        if not self._is_replaced:
            self._set(self._text + piece, [])

    def end(self) -> None:
        """The text that was added has been saved, or given up."""
        if not self._is_replaced:
            self.reset()

    def replace(self, text: str, calls: Sequence[str]) -> None:
        """For a driver that saves out of step with its stream. It then always gives the whole."""
        self._is_replaced = True
        self._set(text, calls)

    def reset(self) -> None:
        """Begin again, as for a new driver."""
        self._is_replaced = False
        self._set("", [])

    def _set(self, text: str, calls: Sequence[str]) -> None:
        new = text[-MOST_CHARS:], list(calls[:MOST_CALLS])
        if new != (self._text, self._calls):
            self._text, self._calls = new
            self._changed.set()

    @asynccontextmanager
    async def sending(self, tools: ToolContext, epoch: int) -> AsyncIterator[None]:
        """Send each change until the block ends, and then take the draft away."""
        try:
            async with open_background() as nursery:
                nursery.start_soon(self._send_changes, tools, epoch)
                yield
        finally:
            if self._is_shown:
                await clean_up(tools.client, show_draft(session=tools.session, epoch=epoch))

    async def _send_changes(self, tools: ToolContext, epoch: int) -> None:
        while True:
            await self._changed.wait()
            if self._text or self._calls:
                with move_on_after_real(_PAUSE_S):
                    await trio.sleep_forever()
            self._changed = trio.Event()
            if self._text or self._calls or self._is_shown:
                text = tools.redact(self._text)  # This learns its keys, which only we may know.
                text = secrets.blank_part(text, cut_before=True, cut_after=True)[-MOST_CHARS:]
                calls = [tools.redact(each) for each in self._calls]
                self._is_shown = True
                with suppress(CallboardError):  # The agent's own next request meets the cause.
                    await tools.client.call(
                        show_draft(session=tools.session, epoch=epoch, text=text, calls=calls)
                    )
                    self._is_shown = bool(text or calls)
