"""One model call, and all that can go wrong with it."""

import json
from collections.abc import Sequence
from typing import Literal

import trio
from attrs import evolve

from callboard.agents.agent import Agent, Happening
from callboard.agents.conversations.leases import Lease
from callboard.agents.conversations.steps import Record, Step, pause_agent, reserve_tokens
from callboard.agents.conversations.values import Message, Usage
from callboard.agents.models.model import (
    Completion,
    KeyRefusedError,
    ModelError,
    Prompt,
    RateLimitedError,
    TransientModelError,
    size_of,
)  # fmt: skip
from callboard.agents.tools.catalogue import system_prompt
from callboard.agents.tools.tool import ToolContext
from callboard.kernel.secrets import brief
from callboard.queues.tools import allowing

TRIES = 5
_FIRST_RETRY_S = 0.25
_LONGEST_PAUSE_S = 86400.0
_BYTES_A_TOKEN = 3  # Prose and JSON have about four.
_EMPTY = "Your last reply was empty. Go on, or give your final answer."


def _bytes_of(message: Message) -> int:
    """Outside ASCII a character is about a token, which its bytes reflect."""
    text = message.text + "".join(call.arguments for call in message.calls)
    return size_of(message) - len(text) + len(text.encode(errors="replace"))


class Completer:
    """With `waits_for_key`, a refused key parks the session until a person writes to it."""

    def __init__(
        self, agent: Agent, ctx: ToolContext, lease: Lease, *, waits_for_key: bool
    ) -> None:
        self._agent, self._ctx, self._epoch = agent, ctx, lease.epoch
        self._waits_for_key = waits_for_key
        parts = (
            agent.instructions,
            system_prompt(agent.tools),
            f"The working directory is {ctx.cwd}.",
        )
        tools = [tool.schema for tool in allowing(agent.queues, agent.tools).values()]
        system = ctx.redact("\n\n".join(filter(None, parts)))
        self._prompt = Prompt(ctx.session, system, tools, (), effort=lease.effort)
        self._measured: tuple[int, int] | None = None  # Messages, and their tokens as last counted.
        self._limited = 0

    async def complete(self, messages: Sequence[Message], step: Step) -> Completion | None:
        """A reply with something in it; or None, having paused the session."""
        prompt = evolve(self._prompt, messages=tuple(messages), card=step.card)
        for tried in range(1, TRIES + 1):
            if step.metered:
                prompt = evolve(prompt, max_output=await self._reserve(prompt))
            try:
                completion = await self._call(prompt, metered=step.metered)
            except RateLimitedError as error:
                self._limited += 1
                seconds = error.retry_after_s or min(2.0**self._limited, 300)
                seconds = min(seconds, _LONGEST_PAUSE_S)
                await self._pause(f"rate limited for {seconds:.0f} s: {error}", seconds)
                return None
            except KeyRefusedError as error:
                await self._pause(str(error), None)
                if not self._waits_for_key:
                    raise KeyRefusedError(self._ctx.redact(str(error))) from None
                return None
            except TransientModelError as error:
                trouble = self._ctx.redact(str(error))
            else:
                self._limited, usage, said = 0, completion.usage, completion.message
                if step.metered and not usage.total:  # Or a silent endpoint would have no limit.
                    usage = Usage(self._estimate(prompt), _bytes_of(said) // _BYTES_A_TOKEN)
                if completion.stop != "refusal" and (said.text.strip() or said.calls):
                    self._measured = (
                        (len(messages) + 1, usage.total) if completion.usage.input_tokens else None
                    )
                    return evolve(completion, usage=usage)
                await self.record([], usage)
                if completion.stop == "refusal":
                    why = brief(self._ctx.redact(said.text), 300)
                    raise ModelError(f"{self._agent.model.name} refused to answer. {why}".strip())
                trouble = f"{self._agent.model.name} replied with nothing."
                prompt = evolve(prompt, card=f"{step.card}\n{_EMPTY}".strip())
            if tried < TRIES:
                self._tell("notice", f"{trouble} Trying again.")
                await trio.sleep(_FIRST_RETRY_S * 2 ** (tried - 1))
        raise ModelError(f"{trouble} Gave up after {TRIES} tries.")

    async def _call(self, prompt: Prompt, *, metered: bool) -> Completion:
        """A reply that breaks off reports no usage, but is billed, so a budget is charged too."""
        streamed = 0

        def stream(text: str) -> None:
            nonlocal streamed
            streamed += len(text.encode(errors="replace"))
            self._tell("text", text)

        try:
            return await self._agent.model.complete(prompt, stream)
        except (ModelError, trio.Cancelled):
            if metered and streamed:
                usage = Usage(self._estimate(prompt), streamed // _BYTES_A_TOKEN)
                await self.record([], usage, aside=True)
            raise

    async def summarise(self, prompt: Prompt) -> str:
        """A call on the side. It counts against the budget, and not towards the context."""
        self.forget()
        most = await self._reserve(prompt)
        usage = Usage()
        try:
            completion = await self._agent.model.complete(
                evolve(prompt, max_output=most), lambda _: None
            )
            usage = completion.usage
            if not usage.total:
                said = _bytes_of(completion.message) // _BYTES_A_TOKEN
                usage = Usage(self._estimate(prompt), said)
        finally:  # This frees the reservation, which a session that sleeps next would hold on to.
            await self.record([], usage, aside=True)
        return "" if completion.stop == "refusal" else completion.message.text

    @property
    def overhead(self) -> int:
        """About how many tokens a prompt has before its first message."""
        tools = json.dumps([tool.as_openai() for tool in self._prompt.tools])
        return (len(self._prompt.system) + len(tools)) // 4

    def forget(self) -> None:
        """The messages have been compacted, so the last count of them no longer holds."""
        self._measured = None

    async def record(
        self, messages: list[Message], usage: Usage | None = None, *, aside: bool = False
    ) -> bool:
        """Also when cancelled, as the work is done. False if an interrupt has voided them."""
        prices, session = self._agent.model.prices, self._ctx.session
        cost = prices.of(usage) if prices and usage else None
        saving = Record(
            session=session,
            messages=messages,
            usage=usage,
            cost=cost,
            aside=aside,
            epoch=self._epoch,
        )
        with trio.CancelScope(shield=True):
            return await self._ctx.client.call_through(saving)
        raise AssertionError("Nothing cancels that scope.")

    async def _reserve(self, prompt: Prompt) -> int:
        """No token is shorter than a byte, so hashes or base64 cannot cost more than this."""
        estimate, most = self._estimate(prompt, bytes_a_token=1), self._agent.model.max_output
        if prompt.purpose == "summary":
            most = prompt.max_output or most
        return await self._ctx.client.call(
            reserve_tokens(session=prompt.session, prompt_tokens=estimate, output_tokens=most)
        )

    def _estimate(self, prompt: Prompt, bytes_a_token: int = _BYTES_A_TOKEN) -> int:
        """`bytes_a_token` is for all but the tools and our own prose about them."""
        counted, tokens = self._measured or (0, 0)
        size = len(prompt.card.encode()) + sum(map(_bytes_of, prompt.messages[counted:]))
        if not counted:
            tools = json.dumps([tool.as_openai() for tool in prompt.tools])
            given = len(self._agent.instructions.encode()) * (prompt.purpose != "summary")
            tokens += (len(prompt.system.encode()) - given + len(tools)) // _BYTES_A_TOKEN
            size += given
        return tokens + size // bytes_a_token

    async def _pause(self, reason: str, seconds: float | None) -> None:
        reason = self._ctx.redact(reason)[:1000]
        await self._ctx.client.call(
            pause_agent(session=self._ctx.session, reason=reason, seconds=seconds)
        )

    def _tell(self, kind: Literal["text", "notice"], text: str) -> None:
        if self._agent.observe and text:
            self._agent.observe(Happening(self._ctx.session, kind, text))
