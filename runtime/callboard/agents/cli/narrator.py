"""Shows an agent at work. All that it prints has been through `plain`."""

import trio

from callboard.agents.agent import Happening
from callboard.agents.approvals.ops import NOBODY, ApprovalInfo
from callboard.agents.cli.terminal import Terminal
from callboard.agents.conversations.ops import AgentInfo
from callboard.agents.conversations.values import Edit, Message
from callboard.cli.text import plain, quoted
from callboard.kernel.text import count

_WIDTH = 200
_DIFF_LINES = 20
_HINT = "Pass --yes or --allow RULE to permit it, or --wait-for-approval to answer from elsewhere."


class Narrator:
    """With `streaming`, the top session's replies are shown as they come."""

    def __init__(self, terminal: Terminal, *, streaming: bool) -> None:
        self.terminal = terminal
        self.stirred = trio.Event()
        """Set when the top session has moved on. Whoever waits for that replaces it."""
        self.session = ""
        self.just_said: str | None = None  # The person's own words, which need no repeating.
        self._streaming = streaming
        self._streamed = False  # Whether some of the reply in the making has been shown.
        self._reply: list[str] = []  # Kept back while it may be the answer, which goes to stdout.
        self._hinted = False
        self._held: list[Happening] | None = None

    def begin(self, info: AgentInfo) -> None:
        self.session = info.session
        self.say(f"{'Resuming session' if info.messages else 'Session'} {info.session}")

    def say(self, *lines: str) -> None:
        for line in lines:
            self.terminal.write(f"{plain(line)}\n")

    def show_request(self, approval: ApprovalInfo) -> None:
        self.say(f"{approval.id}: {approval.session} asks to use {approval.tool}")
        self.terminal.write(f"{quoted(approval.summary)}\n")

    async def announce(self, approval: ApprovalInfo) -> bool:
        """A policy's `ask` that leaves the answer to someone else."""
        self.show_request(approval)
        self.say(f"Waiting for an answer on the page, or from: callboard approve {approval.id}")
        await trio.sleep_forever()

    def hold(self) -> None:
        """Keep progress back, so that it cannot push a question off the screen."""
        self._held = []

    def release(self) -> None:
        held, self._held = self._held or [], None
        for happening in held:
            self.observe(happening)

    def observe(self, happening: Happening) -> None:
        is_top = happening.session == self.session
        who = "" if is_top else f"[{happening.session.removeprefix(f'{self.session}/')}] "
        if is_top and happening.kind != "text":
            self.stirred.set()
        if happening.kind == "text" and not (is_top and self._streaming):
            return
        if self._held is not None:
            self._held.append(happening)
            return
        if is_top and (happening.message or happening.kind == "asleep"):
            self.say(*self._reply)
            self._reply = []
        if happening.kind == "text":
            self._stream(happening.text)
        elif happening.kind == "asleep":
            self.say(f"{who}Asleep: {happening.text}")
        elif happening.kind == "context":
            self.say(f"{who}{happening.text}")
        elif happening.message:
            self.say(*(who + line for line in self._lines_for(happening.message, is_top=is_top)))
        elif is_top and self._streamed:  # A retry is news only if it voids what has been shown.
            self._streamed = False
            self.say(happening.text)

    def _lines_for(self, message: Message, *, is_top: bool) -> list[str]:
        if message.sender == "handoff":
            return []
        lines = [plain(line, _WIDTH) for line in message.text.splitlines() if line.strip()]
        if message.images:
            lines[:1] = [" ".join([*lines[:1], f"[{count(len(message.images), 'image')}]"])]
        if message.role == "assistant":
            calls = [plain(f"-> {call.name} {call.arguments}", _WIDTH) for call in message.calls]
            if is_top and not (self._streaming or calls):
                self._reply = lines[:3]
                return []
            if not (is_top and self._streaming):
                return [*lines[:3], *calls]
            if not self._streamed:
                self._stream(message.text)
            self._streamed = False
            return calls
        if message.is_error and NOBODY in message.text and not self._hinted:
            self._hinted = True
            return [f"   {lines[0]}", f"   {_HINT}"]
        if message.role == "tool":
            diffs = (line for edit in message.edits for line in _diff_lines(edit))
            return [f"   {line}" for line in (*lines[:1], *diffs)]
        if is_top and message.text == self.just_said:
            self.just_said = None
            return []
        return [f"<- {line}" for line in lines[: 12 if message.sender else 1]]

    def end_reply(self) -> None:
        self._streamed = False
        self.terminal.write("")

    def _stream(self, text: str) -> None:
        if not self._streamed:
            self.terminal.write("")
        if text:
            self.terminal.stream(plain(text, lines=True))
            self._streamed = True


def _diff_lines(edit: Edit) -> list[str]:
    lines = edit.diff.splitlines()
    rest = [f"and {count(len(lines) - _DIFF_LINES, 'more line')}"] if lines[_DIFF_LINES:] else []
    return [plain(line, _WIDTH) for line in (f"Edited {edit.path}", *lines[:_DIFF_LINES], *rest)]


def spending(info: AgentInfo) -> str:
    usage = info.tree_usage
    parts = [f"{count(usage.input_tokens, 'token')} in ({usage.cached_tokens:,} cached)"]
    parts.append(f"{usage.output_tokens:,} out")
    if info.subagents:
        parts.append(f"with {count(info.subagents, 'subagent')}")
    if info.budget and info.budget.tokens is not None:
        parts.append(f"of a budget of {info.budget.tokens:,}")
    if info.tree_cost is not None:
        parts.append(f"cost {info.tree_cost:.4f}")
    return ", ".join(parts)
