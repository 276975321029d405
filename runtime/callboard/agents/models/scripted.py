"""A model for tests: it says what you tell it to."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable

import trio

from callboard.agents.conversations.values import Message, ToolCall, Usage
from callboard.agents.models.model import Completion, Model, ModelError, Prompt, size_of

Line = str | ToolCall | list[str | ToolCall] | Completion | Exception


def call(name: str, /, **arguments: object) -> ToolCall:
    """A script's call of the tool `name`, with `arguments`. It gets its id when it is made."""
    return ToolCall("", name, json.dumps(arguments))


class ScriptedModel(Model):
    """For tests. Its `script` is a function from a prompt to a reply, or a list of replies.

    A reply is text, a `call(...)`, a list of those, a Completion, or an exception to raise. A list
    is indexed by the assistant messages so far, so that it goes on rightly after a restart and
    serves each session from its start; each exception in it is raised once. It has no summary to
    give, and a compaction or a handoff loses its place: for those, use a function.
    """

    name = "scripted"

    def __init__(self, script: Iterable[Line] | Callable[[Prompt], Line | Awaitable[Line]]) -> None:
        self.calls = 0
        self.last_prompt: Prompt | None = None
        self._script = script if callable(script) else list(script)
        self._raised: set[tuple[str, int]] = set()

    async def complete(self, prompt: Prompt, stream: Callable[[str], None]) -> Completion:
        await trio.lowlevel.checkpoint()
        self.calls, self.last_prompt = self.calls + 1, prompt
        given = self._script(prompt) if callable(self._script) else self._next(self._script, prompt)
        line = await given if inspect.isawaitable(given) else given
        if isinstance(line, Exception):
            raise line
        if not isinstance(line, Completion):
            parts = line if isinstance(line, list) else [line]
            text = "".join(part for part in parts if isinstance(part, str))
            message = Message("assistant", text, tuple(p for p in parts if isinstance(p, ToolCall)))
            sent = len(prompt.system) + len(prompt.card) + sum(map(size_of, prompt.messages))
            line = Completion(message, Usage(sent // 4, size_of(message) // 4))
        stream(line.message.text)
        return line

    def _next(self, lines: list[Line], prompt: Prompt) -> Line:
        if prompt.purpose == "summary":
            return ""
        said = sum(message.role == "assistant" for message in prompt.messages)
        for place, line in enumerate(lines):
            if not isinstance(line, Exception):
                if (said := said - 1) < 0:
                    return line
            elif said == 0 and (prompt.session, place) not in self._raised:
                self._raised.add((prompt.session, place))
                return line
        return ModelError(f"The script has no more replies for {prompt.session}.")
