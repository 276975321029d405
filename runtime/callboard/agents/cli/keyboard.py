"""Lines typed on the terminal, and the questions that some of them answer."""

import os
import termios
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

import trio

from callboard.agents.approvals.ops import ApprovalInfo
from callboard.agents.cli.narrator import Narrator
from callboard.handoff.deciding import Advice
from callboard.handoff.events import Choice

T = TypeVar("T")

_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}
# Whoever has been answering approvals means no by "n", and not now.
_WHEN: dict[str, Choice] = {"now": "now", "always": "always", "later": "later"}
_WHEN |= {word: "now" if is_yes else "later" for word, is_yes in _YES_OR_NO.items()}


class Keyboard:
    """Puts one question at a time. One that is settled in some other way is cancelled."""

    def __init__(self, narrator: Narrator) -> None:
        self._narrator = narrator
        self._turn = trio.StrictFIFOLock()
        self._needed = trio.Event()
        self._question = ""
        self._choices: Mapping[str, object] = {}
        self._answers, self._answered = trio.open_memory_channel[str](0)

    async def ask(self, approval: ApprovalInfo) -> bool:
        """A policy's `ask`."""
        show = partial(self._narrator.show_request, approval)
        return await self._put(show, f"Allow {approval.id}? [y/n] ", _YES_OR_NO, approval.id)

    async def confirm_handoff(self, session: str, advice: Advice) -> Choice:
        subject = f"A handoff of {session}"
        show = partial(self._narrator.say, f"{subject} is due: {advice.reason}.")
        return await self._put(show, "Hand off? [now/always/later] ", _WHEN, subject)

    async def _put(
        self, show: Callable[[], None], question: str, choices: Mapping[str, T], subject: str
    ) -> T:
        async with self._turn:
            termios.tcflush(0, termios.TCIFLUSH)  # What was typed before it was shown is no answer.
            self._question, self._choices = question, choices
            show()
            self._narrator.hold()
            self._repeat_question()
            self._needed.set()
            try:
                return choices[await self._answered.receive()]
            except trio.EndOfChannel:
                return choices["no"]
            except trio.Cancelled:
                self._narrator.say(f"{subject} needs no answer here any more.")
                raise
            finally:
                self._question = ""
                self._narrator.release()

    async def read(self, take: Callable[[str], Awaitable[None]] | None = None) -> None:
        """Until the input ends. `take` gets each line that is not an answer."""
        while data := await trio.to_thread.run_sync(os.read, 0, 1 << 16, abandon_on_cancel=True):
            self._narrator.entered()
            line = data.decode(errors="replace").strip()
            if line.lower() in self._choices and self._answers.statistics().tasks_waiting_receive:
                self._answers.send_nowait(line.lower())
                continue
            if take:
                await take(line)
            self._repeat_question()

    async def read_answers(self) -> None:
        """Leaves the terminal alone until there is a question. When input ends, answers are no."""
        await self._needed.wait()
        with self._answers:
            await self.read()

    def _repeat_question(self) -> None:
        if self._question:
            self._narrator.prompt(self._question)
