"""Notices an agent that is going round in circles, from its transcript alone.

A failure is counted each time it comes again with nothing new in between. New is any call, result
or news that has not been seen of late, any message from someone else, and a request that follows
an answer. So a cycle of any order is caught, and a test that fails again after a fresh edit, or a
check that fails each hour, is not.
"""

import json
import re
from collections import Counter, deque
from collections.abc import Sequence

from attrs import frozen

from callboard.agents.conversations.values import Message, ToolCall
from callboard.kernel.errors import CallboardError
from callboard.kernel.secrets import brief

_TELL_AT, _STOP_AT = 3, 6
_RECALLED = 200
_MARK = "You are repeating yourself: "
_VARYING = re.compile(r"\b(?:job|wait|group|approval)-\d+|\d[\d.:]* ?m?s\b|\d+:\d\d:[\d.]+")
"""Ids, durations and times, which differ between two runs of the same thing."""


class StuckError(CallboardError):
    """The agent kept repeating a call that fails. Write to it, and run it again.

    The count comes from the transcript, so it outlasts a restart, and `ask` with no message gives
    one more try. A subagent that is stuck fails its job, and its parent is told why.
    """


@frozen
class Repeat:
    what: str
    times: int
    must_stop: bool

    @property
    def reason(self) -> str:
        return f"{self.what} has failed {self.times} times, with nothing new in between"

    @property
    def message(self) -> Message:
        advice = (
            "You are stopped until a person steps in."
            if self.must_stop
            else "Do something different, or say what blocks you. If you go on, you are stopped."
        )
        text = f"{_MARK}{self.reason}. {advice}"
        # Parked, it is no longer busy, so a message in any lane is read when it goes on.
        return Message("user", text, sender="runtime", parks=self.must_stop)


class Repeats:
    def __init__(self) -> None:
        self._position = 0
        self._seen = deque[int](maxlen=_RECALLED)
        self._failures = Counter[int]()
        self._hopeless = set[int]()  # Calls that have failed since anything last succeeded.
        self._was_told = self._has_answered = False
        self._calls: dict[str | None, ToolCall] = {}
        self._in_this_step: dict[int, str] = {}

    def begin(self, messages: Sequence[Message]) -> None:
        """Go on in another transcript. What was counted before a handoff still stands."""
        self._position = max(0, len(messages) - _RECALLED)

    def due(self, messages: Sequence[Message]) -> Repeat | None:
        """What the model must hear before its next turn, if anything."""
        for message in messages[self._position :]:
            self._hear(message)
        self._position = len(messages)
        if not self._in_this_step:
            return None
        worst = max(self._in_this_step, key=self._failures.__getitem__)
        if (times := self._failures[worst]) < (_STOP_AT if self._was_told else _TELL_AT):
            return None
        return Repeat(self._in_this_step[worst], times, must_stop=self._was_told)

    def _hear(self, message: Message) -> None:
        text, follows_an_answer = message.text, self._has_answered
        self._has_answered = message.role == "assistant" and not message.calls
        if message.role == "assistant":
            self._calls, self._in_this_step = {call.id: call for call in message.calls}, {}
        elif call := self._calls.get(message.call_id):
            failed = message.is_error or message.failed_job
            what = f"the call {brief(call.name, 64)}({brief(call.arguments, 120)})"
            self._note(_spelled(call), text, what if failed else None)
        elif message.sender == "runtime" and text.startswith(_MARK):
            self._was_told, self._in_this_step = True, {}
        elif message.failed_job:
            what = f"the job of “{brief(message.failed_job, 160)}”"
            self._note(_VARYING.sub("", text), "", what)
        elif message.sender == "runtime" and not follows_an_answer:
            self._note(_VARYING.sub("", text), "", None)
        elif message.role == "user" and message.sender != "handoff":
            self._start_over()

    def _note(self, action: str, result: str, failure: str | None) -> None:
        exact, outcome = hash(action), hash(_VARYING.sub("", f"{action}\n{result}"))
        # An error may be worded afresh each time, but nothing has been done that could mend it.
        if outcome not in self._seen and not (failure and exact in self._hopeless):
            self._start_over()
        self._seen.append(outcome)
        if not failure:
            self._hopeless.clear()
            return
        if len(self._hopeless) < _RECALLED:
            self._hopeless.add(exact)
        if exact not in self._in_this_step:
            self._in_this_step[exact] = failure
            self._failures[exact] += 1

    def _start_over(self) -> None:
        self._failures.clear()
        self._in_this_step.clear()
        self._was_told = False


def _spelled(call: ToolCall) -> str:
    """The same however its arguments are spaced or ordered."""
    try:
        return call.name + json.dumps(json.loads(call.arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name + call.arguments
