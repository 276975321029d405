"""A terminal that is only written to and read from. It edits each line itself."""

import os
import sys
import termios
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from attrs import frozen

INVITATION = "> "


@frozen
class Typed:
    text: str
    question: int | None = None
    """The number of the question that was showing when it was typed."""


class Terminal:
    """Progress goes to stderr, and replies to stdout. The text must be fit to print."""

    def __init__(self) -> None:
        self._mid_line = False
        self._question: tuple[int, str] | None = None

    @asynccontextmanager
    async def opened(self, history: Sequence[str]) -> AsyncIterator[None]:
        """For the length of a conversation. `history` is what was typed before, oldest first."""
        yield

    def write(self, text: str) -> None:
        """At the start of a line."""
        self._send("\n" * self._mid_line + text, is_reply=False)

    def stream(self, text: str) -> None:
        """A piece of a reply, straight after the last."""
        self._send(text, is_reply=True)

    def _send(self, text: str, *, is_reply: bool) -> None:
        if text:
            self._print(text, is_reply=is_reply)
            self._mid_line = not text.endswith("\n")

    def _print(self, text: str, *, is_reply: bool) -> None:
        print(text, end="", file=sys.stdout if is_reply else sys.stderr, flush=True)

    def invite(self) -> None:
        """Show that the agent is free for a message."""
        self.write(INVITATION)

    def set_status(self, text: str) -> None:
        """This one has nowhere to keep a status line."""

    def put(self, number: int, question: str) -> None:
        termios.tcflush(0, termios.TCIFLUSH)  # What was typed before it was shown is no answer.
        self._question = number, question
        self.write(question)

    def repeat_question(self) -> None:
        if self._question:
            self.write(self._question[1])

    def withdraw_question(self) -> None:
        self._question = None

    async def read(self) -> Typed | None:
        """None when the input has ended."""
        data = await trio.to_thread.run_sync(os.read, 0, 1 << 16, abandon_on_cancel=True)
        if not data:
            return None
        self._mid_line = False  # The terminal has echoed the end of the line.
        return Typed(data.decode(errors="replace"), self._question[0] if self._question else None)
