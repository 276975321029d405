"""Lines typed on the terminal, and the questions that some of them answer."""

import os
import termios
from collections.abc import Awaitable, Callable

import trio

from callboard.approvals.ops import ApprovalInfo
from callboard.surfaces.cli.narrator import Narrator

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


class Keyboard:
    def __init__(self, narrator: Narrator) -> None:
        self._narrator = narrator
        self._turn = trio.StrictFIFOLock()
        self._needed = trio.Event()
        self._question: ApprovalInfo | None = None
        self._answers, self._answered = trio.open_memory_channel[bool](0)

    async def ask(self, approval: ApprovalInfo) -> bool:
        """A policy's `ask`. It is cancelled if the approval is settled in some other way."""
        async with self._turn:
            termios.tcflush(0, termios.TCIFLUSH)  # What was typed before it was shown is no answer.
            self._question = approval
            self._narrator.show_request(approval)
            self._narrator.hold()
            self._repeat_question()
            self._needed.set()
            try:
                return await self._answered.receive()
            except trio.EndOfChannel:
                return False
            except trio.Cancelled:
                self._narrator.say(f"{approval.id} needs no answer here any more.")
                raise
            finally:
                self._question = None
                self._narrator.release()

    async def read(self, take: Callable[[str], Awaitable[None]] | None = None) -> None:
        """Until the input ends. `take` gets each line that is not an answer."""
        while data := await trio.to_thread.run_sync(os.read, 0, 1 << 16, abandon_on_cancel=True):
            self._narrator.entered()
            line = data.decode(errors="replace").strip()
            if line.lower() in _ANSWERS and self._answers.statistics().tasks_waiting_receive:
                self._answers.send_nowait(_ANSWERS[line.lower()])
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
            self._narrator.prompt(f"Allow {self._question.id}? [y/n] ")
