"""Lines typed on the terminal, and the questions that some of them answer."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

import trio
from attrs import frozen

from callboard.agents.approvals.ops import ApprovalInfo
from callboard.agents.cli.narrator import Narrator
from callboard.agents.tools.catalogue import BUILT_IN
from callboard.handoff.deciding import Advice
from callboard.handoff.events import Choice

T = TypeVar("T")

_YES_OR_NO = {"y": "yes", "yes": "yes", "n": "no", "no": "no"}
_OR_ALWAYS = _YES_OR_NO | {"a": "always", "always": "always"}
# Whoever has been answering approvals means no by "n", and not now.
_WHEN: dict[str, Choice] = {"now": "now", "a": "always", "always": "always", "later": "later"}
_WHEN |= {word: "now" if meant == "yes" else "later" for word, meant in _YES_OR_NO.items()}


@frozen
class Grant:
    """What a person has said "always" to: a tool, or only those of its calls with this summary."""

    tool: str
    summary: str | None

    def __str__(self) -> str:
        return "exactly this" if self.summary else f"every call of {self.tool}"


def _grant_for(approval: ApprovalInfo) -> Grant | None:
    """A yes to one command says nothing of another, and a change of authority always asks."""
    if approval.effect not in ("command", "write"):
        return None
    starts_work = approval.effect == "command" and approval.tool in (*BUILT_IN, "workflow_start")
    return Grant(approval.tool, approval.summary if starts_work else None)


class Keyboard:
    """Puts one question at a time. One that is settled in some other way is cancelled."""

    def __init__(self, narrator: Narrator) -> None:
        self._narrator, self._terminal = narrator, narrator.terminal
        self._turn = trio.StrictFIFOLock()
        self._needed = trio.Event()
        self._asked = 0
        self._choices: Mapping[str, object] = {}
        self._answers, self._answered = trio.open_memory_channel[str](0)
        self._granted: set[Grant] = set()

    async def ask(self, approval: ApprovalInfo) -> bool:
        """A policy's `ask`."""
        grant = _grant_for(approval)

        def show() -> None:
            self._narrator.show_request(approval)
            if grant:
                self._narrator.say(f"Always allows {grant}, until this program ends.")

        async with self._turn:
            if grant in self._granted:
                return True
            offer, choices = ("y/n/always", _OR_ALWAYS) if grant else ("y/n", _YES_OR_NO)
            answer = await self._put(show, f"Allow {approval.id}? [{offer}] ", choices, approval.id)
            if grant and answer == "always":
                self._granted.add(grant)
            return answer != "no"

    async def confirm_handoff(self, session: str, advice: Advice) -> Choice:
        subject = f"A handoff of {session}"
        show = partial(self._narrator.say, f"{subject} is due: {advice.reason}.")
        async with self._turn:
            return await self._put(show, "Hand off? [now/always/later] ", _WHEN, subject)

    async def _put(
        self, show: Callable[[], None], question: str, choices: Mapping[str, T], subject: str
    ) -> T:
        self._asked, self._choices = self._asked + 1, choices
        show()
        self._narrator.hold()
        self._terminal.put(self._asked, question)
        self._needed.set()
        try:
            return choices[await self._answered.receive()]
        except trio.EndOfChannel:
            return choices["no"]
        except trio.Cancelled:
            self._narrator.say(f"{subject} needs no answer here any more.")
            raise
        finally:
            self._terminal.withdraw_question()
            self._narrator.release()

    async def read(self, take: Callable[[str], Awaitable[None]] | None = None) -> None:
        """Until the input ends. `take` gets each line that is not an answer."""
        while typed := await self._terminal.read():
            word = typed.text.strip().lower()
            if typed.question is not None and word in self._choices:
                is_open = self._answers.statistics().tasks_waiting_receive
                if is_open and typed.question == self._asked:
                    self._answers.send_nowait(word)
                continue
            if take:
                await take(typed.text)
            self._terminal.repeat_question()

    async def read_answers(self) -> None:
        """Leaves the terminal alone until there is a question. When input ends, answers are no."""
        await self._needed.wait()
        with self._answers:
            await self.read()
