"""Turns an agent's updates into a transcript's messages. No I/O, so a replay gives the same.

A transcript has each call's result before anything else is said, while an agent's calls overlap.
So one call at a time is open in the transcript, and the later ones wait their turn here.
"""

import json
from collections import deque
from collections.abc import Callable, Iterator

from callboard.acp import reports
from callboard.acp.adapter import Adapter
from callboard.acp.calls import Call
from callboard.acp.ops import Entry
from callboard.acp.wire import Json, take
from callboard.agents.conversations.transcript import UNKNOWN
from callboard.agents.conversations.values import Message, ToolCall
from callboard.kernel.ids import number_of
from callboard.kernel.text import shorten

_MOST_WAITING = 32
_MOST_TEXT_CHARS, _MOST_CALL_CHARS = 4 << 20, 1 << 16
_STILL_RUNNING = "This call was still running when the agent went on, so its result is not here."


class Updates:
    """`redact` blanks secrets, which must be done before a text is cut."""

    def __init__(self, adapter: Adapter, redact: Callable[[str], str]) -> None:
        self._adapter, self._redact = adapter, redact
        self._text = self._message = ""
        self._calls = deque[tuple[str, Call]]()
        """Those whose results are yet to be given out, each with the text that led to it."""
        self._is_first_out = self._has_failed = False

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing is half said."""
        return not (self._text or self._calls or self._has_failed)

    @property
    def failure(self) -> str | None:
        """Why the turn has failed, from an agent whose reply to the prompt will not say so."""
        if not self._has_failed:
            return None
        return self._short(self._text).strip() or "Its turn failed, and it did not say why."

    @property
    def is_tool_running(self) -> bool:
        """A call that has not begun, behind one that is held back, may be waiting for that."""
        is_held_up = False
        for call in (call for _, call in self._calls if not call.has_ended):
            is_queued = is_held_up and call.status == "pending" and not call.has_asked
            if not (call.refusal or is_queued):
                return True
            is_held_up = True
        return False

    def draft(self) -> tuple[str, list[str]]:
        """The text that is yet to be given out, and the titles of the calls that have not ended."""
        texts = [text for text, _ in self._calls][self._is_first_out :]
        calls = [call.title or call.kind for _, call in self._calls if not call.has_ended]
        return "\n\n".join(filter(None, (*texts, self._text))), calls

    def hear(self, update: Json, place: str) -> list[Entry]:
        """`place` names the line that held `update`, and so any call that begins there."""
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                before, self._message = self._message, take(update, "messageId", str)
                self._text += "\n\n" * bool(self._text and self._message != before) + text_of(
                    update
                )
                return self._said() if len(self._text) > _MOST_TEXT_CHARS else []
            case "tool_call":
                self.call_of(update, place)
            case "tool_call_update" if call := self._find(update):
                call.merge(update)
            case "usage_update":
                is_late = not self._adapter.counts_in_turn
                return [Entry(fill=reports.fill_of(update, is_late=is_late))]
            case "compaction_update":
                return [Entry(compaction=reports.compaction_of(update))]
            case "plan":
                return [Entry(plan=reports.plan_of(take(update, "entries", list), self._redact))]
            case "session_info_update" if self._adapter.announces_failure(update):
                said, self._has_failed = self.finish(), True
                return said
        return self.due()

    def call_of(self, fields: Json, place: str) -> Call:
        """The call that `fields` speak of, with them merged in. It may be new."""
        if (call := self._find(fields)) is None:
            call = Call(take(fields, "toolCallId", str), f"call_{place}")
            self._calls.append((self._text, call))
            self._text = ""
        call.merge(fields)
        return call

    def due(self) -> list[Entry]:
        return list(self._advance(_MOST_WAITING, _STILL_RUNNING))

    def finish(self, *, keep_text: bool = True) -> list[Entry]:
        """The turn is over, so nothing more will be heard of what is half said."""
        self._text *= keep_text
        self._has_failed = False
        return [*self._advance(0, UNKNOWN), *self._said()]

    def _find(self, fields: Json) -> Call | None:
        id = fields.get("toolCallId")
        return next((call for _, call in self._calls if call.id == id and not call.has_ended), None)

    def _said(self) -> list[Entry]:
        text, self._text = shorten(self._redact(self._text), 2 * _MOST_TEXT_CHARS), ""
        return [Entry(Message("assistant", text))] if text.strip() else []

    def _advance(self, most_left: int, for_unended: str) -> Iterator[Entry]:
        while self._calls:
            text, call = self._calls[0]
            is_over = call.has_ended or len(self._calls) > most_left
            if not self._is_first_out and (is_over or call.has_begun):
                self._is_first_out = True
                yield Entry(Message("assistant", self._redact(text), (self._as_made(call),)))
            if not is_over:
                return
            self._calls.popleft()
            self._is_first_out = False
            yield Entry(self._result(call, for_unended))
            if (plan := self._adapter.plan_of(call)) is not None:
                yield Entry(plan=reports.plan_of(plan, self._redact))

    def _as_made(self, call: Call) -> ToolCall:
        name = self._adapter.our_tool(call) or self._adapter.name_of(call)
        arguments = json.dumps(self._adapter.arguments_of(call), ensure_ascii=False)
        return ToolCall(call.saved_as, self._short(name), self._short(arguments))

    def _result(self, call: Call, for_unended: str) -> Message:
        text = call.refusal or (self._adapter.result_of(call) if call.has_ended else for_unended)
        is_error = bool(call.refusal) or call.status != "completed"
        file = None if is_error else self._adapter.file_of(call)
        edits = () if is_error else reports.edits_of(call, self._redact)
        return Message(
            "tool",
            self._short(text),
            call_id=call.saved_as,
            is_error=is_error,
            file=file,
            edits=edits,
        )

    def _short(self, text: str) -> str:
        return shorten(self._redact(text), _MOST_CALL_CHARS)


def place_of(job: str, line_end: int) -> str:
    """A name for one line of a process's output."""
    return f"{number_of(job)}_{line_end}"


def text_of(update: Json) -> str:
    """What an update adds to the agent's reply."""
    is_said = update.get("sessionUpdate") == "agent_message_chunk"
    return take(update.get("content"), "text", str) if is_said else ""
