"""Callboard's own driver. A turn is one model call, with all that can go wrong with it.

Under a budget of tokens, a call asks for a bounded amount of output, since it must reserve that
first. It asks for more after a reply that was cut off inside a call or while thinking. If the
endpoint has no room for that output, it asks for half as much. If the model refuses the effort that
was named, the run ends and says so.
"""

from collections.abc import Callable

import trio
from attrs import evolve

from callboard.agents.conversations.steps import GO_ON
from callboard.agents.conversations.values import Message, Usage
from callboard.agents.driver import DrivenModel, Driver, DriverContext, Turn, meet_refused_key
from callboard.agents.models.model import (
    Completion,
    EffortRefusedError,
    KeyRefusedError,
    Model,
    ModelError,
    Prompt,
    RateLimitedError,
    TransientModelError,
    size_of,
    size_of_tools,
)
from callboard.agents.tools.catalogue import system_prompt
from callboard.kernel import tracing
from callboard.kernel.errors import BudgetError
from callboard.kernel.secrets import brief

TRIES = 5
_MOST_PARTS, _MOST_LOST = 20, 3
_FIRST_RESERVE = 32_768  # A model's whole limit would leave a budget room for few calls at once.
_FIRST_RETRY_S = 0.25
_LONGEST_PAUSE_S = 86400.0
_BYTES_A_TOKEN = 3  # Prose and JSON have about four.
_EMPTY = "Your last reply was empty. Go on, or give your final answer."
_LOST_CALLS = (
    "Your reply was cut off at the output limit inside a call to {tool}, so none of its calls ran. "
    "Make smaller calls: write a long file in several parts, for example."
)
_LOST_THOUGHT = (
    "Your reply was cut off at the output limit while you were thinking, and it is lost. "
    "Think more briefly, and take one step at a time."
)


def _bytes_of(message: Message) -> int:
    """Outside ASCII a character is about a token, which its bytes reflect."""
    text = message.text + "".join(call.arguments for call in message.calls)
    return size_of(message) - len(text) + len(text.encode(errors="replace"))


async def _ask(model: Model, prompt: Prompt, stream: Callable[[str], None]) -> Completion:
    if not tracing.is_on():
        return await model.complete(prompt, stream)
    from callboard.agents.models import spans

    return await spans.complete(model, prompt, stream)


def driver_for(context: DriverContext) -> Driver:
    model = context.agent.model
    return model.driver(context) if isinstance(model, DrivenModel) else Loop(context)


class Loop(Driver):
    reserves = True

    def __init__(self, context: DriverContext) -> None:
        self._context, self._agent, self._redact = context, context.agent, context.tools.redact
        parts = (
            self._agent.instructions,
            system_prompt(self._agent.tools),
            f"The working directory is {context.tools.cwd}.",
        )
        system = self._redact("\n\n".join(filter(None, parts)))
        tools = [tool.schema for tool in context.tools.tools.values()]
        self._prompt = Prompt(context.session, system, tools, (), effort=context.effort)
        self.overhead = (len(system) + size_of_tools(self._prompt)) // 4
        self._measured: tuple[int, int] | None = None  # Messages, and their tokens as last counted.
        self._limited = 0  # Rate limits in a row.
        self._parts = 0  # Replies in a row that the output limit has cut off.
        self._lost = 0  # Those in a row that it has cut off inside a call, or before any text.

    async def take_turn(self, turn: Turn) -> None:
        await self._agent.model.load()
        if self._lost == _MOST_LOST:
            raise BudgetError(
                f"The output limit has cut off {_MOST_LOST} replies in a row, inside a tool call "
                "or while thinking. Raise the model's max_output or its server's window, lower "
                "the effort, or ask for smaller steps. Then run the agent again."
            )
        if self._parts == _MOST_PARTS:
            raise BudgetError(
                f"The output limit has cut off {_MOST_PARTS} replies in a row. Raise the model's "
                "max_output, or run the agent again to go on."
            )
        if (completion := await self._complete(turn)) is None:
            return
        is_cut_off, said = completion.stop == "length", completion.message
        if is_cut_off and (said.calls or not said.text.strip()):
            await self._report_lost(completion)
            return
        self._parts, self._lost = self._parts + 1 if is_cut_off else 0, 0
        go_on = [Message("user", GO_ON, sender="runtime")] if is_cut_off else []
        await self._context.report(said, *go_on, usage=completion.usage)

    async def _report_lost(self, completion: Completion) -> None:
        """Half a call may still parse, so none runs. Kept, it would be paid for in each turn."""
        said, self._lost, self._measured = completion.message, self._lost + 1, None
        why = _LOST_CALLS.format(tool=said.calls[-1].name) if said.calls else _LOST_THOUGHT
        await self._context.spend(completion.usage)
        kept = Message("assistant", said.text, card=said.card)
        await self._context.report(kept, Message("user", why, sender="runtime"))

    async def _complete(self, turn: Turn) -> Completion | None:
        """A reply with something in it; or None, having paused the session."""
        prompt = evolve(self._prompt, messages=tuple(turn.messages), card=turn.card)
        for tried in range(1, TRIES + 1):
            if turn.metered:
                prompt = evolve(prompt, max_output=await self._reserve(prompt))
            try:
                completion = await self._call(prompt, metered=turn.metered)
            except RateLimitedError as error:
                self._limited += 1
                seconds = error.retry_after_s or min(2.0**self._limited, 300)
                seconds = min(seconds, _LONGEST_PAUSE_S)
                await self._context.pause(f"rate limited for {seconds:.0f} s: {error}", seconds)
                return None
            except KeyRefusedError as error:
                await meet_refused_key(self._context, error)
                return None
            except EffortRefusedError as error:
                trouble = self._drop_effort(error)
                prompt = evolve(prompt, effort=None)
            except TransientModelError as error:
                trouble = self._redact(str(error))
            else:
                self._limited, usage, said = 0, completion.usage, completion.message
                if turn.metered and not usage.total:  # Or a silent endpoint would have no limit.
                    usage = Usage(self._estimate(prompt), _bytes_of(said) // _BYTES_A_TOKEN)
                has_reply = said.text.strip() or said.calls or completion.stop == "length"
                if completion.stop != "refusal" and has_reply:
                    counted = (len(turn.messages) + 1, usage.total)
                    self._measured = counted if completion.usage.input_tokens else None
                    return evolve(completion, usage=usage)
                await self._context.report(usage=usage)
                if completion.stop == "refusal":
                    why = brief(self._redact(said.text), 300)
                    raise ModelError(f"{self._agent.model.name} refused to answer. {why}".strip())
                trouble = f"{self._agent.model.name} replied with nothing."
                prompt = evolve(prompt, card=f"{turn.card}\n{_EMPTY}".strip())
            if tried < TRIES:
                self._context.tell("notice", f"{trouble} Trying again.")
                await trio.sleep(_FIRST_RETRY_S * 2 ** (tried - 1))
        raise ModelError(f"{trouble} Gave up after {TRIES} tries.")

    def _drop_effort(self, error: EffortRefusedError) -> str:
        """One that the session merely remembers must not keep it from going on."""
        said = f"The effort {self._prompt.effort!r} was refused: {self._redact(str(error))}"
        if self._agent.effort:
            raise ModelError(f"{said} Run the agent again with another effort, or without one.")
        self._prompt = evolve(self._prompt, effort=None)
        return f"{said} Using the model's default."

    async def _call(self, prompt: Prompt, *, metered: bool) -> Completion:
        """A reply that breaks off reports no usage, but is billed, so a budget is charged too."""
        streamed = 0

        def stream(text: str) -> None:
            nonlocal streamed
            streamed += len(text.encode(errors="replace"))
            self._context.tell("text", text)

        try:
            return await _ask(self._agent.model, prompt, stream)
        except (ModelError, trio.Cancelled):
            if metered and streamed:
                usage = Usage(self._estimate(prompt), streamed // _BYTES_A_TOKEN)
                await self._context.spend(usage)
            raise

    async def summarise(self, prompt: Prompt) -> str:
        """A call on the side. It counts against the budget, and not towards the context."""
        self._measured, model = None, self._agent.model
        await model.load()
        prompt, usage = evolve(prompt, max_output=await self._reserve(prompt)), Usage()
        try:
            try:
                completion = await _ask(model, prompt, lambda _: None)
            except EffortRefusedError:
                completion = await _ask(model, evolve(prompt, effort=None), lambda _: None)
            usage = completion.usage
            if not usage.total:
                said = _bytes_of(completion.message) // _BYTES_A_TOKEN
                usage = Usage(self._estimate(prompt), said)
        finally:  # This frees the reservation, which a session that sleeps next would hold on to.
            await self._context.spend(usage)
        return "" if completion.stop == "refusal" else completion.message.text

    def compacted(self) -> None:
        self._measured = None

    async def _reserve(self, prompt: Prompt) -> int:
        """No token is shorter than a byte, so hashes or base64 cannot cost more than this."""
        estimate, most = self._estimate(prompt, bytes_a_token=1), _FIRST_RESERVE * 4**self._lost
        most = min(most, self._agent.model.max_output or most)
        if prompt.purpose == "summary":
            most = prompt.max_output or most
        return await self._context.reserve(estimate, most)

    def _estimate(self, prompt: Prompt, bytes_a_token: int = _BYTES_A_TOKEN) -> int:
        """`bytes_a_token` is for all but the tools and our own prose about them."""
        counted, tokens = self._measured or (0, 0)
        size = len(prompt.card.encode()) + sum(map(_bytes_of, prompt.messages[counted:]))
        if not counted:
            given = len(self._agent.instructions.encode()) * (prompt.purpose != "summary")
            ours = len(prompt.system.encode()) - given + size_of_tools(prompt)
            tokens += ours // _BYTES_A_TOKEN
            size += given
        return tokens + size // bytes_a_token
