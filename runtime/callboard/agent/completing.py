"""One model call, and all that can go wrong with it."""

import json
from collections.abc import Sequence
from typing import Literal

import trio
from attrs import evolve

from callboard.agent.agent import Agent, Happening
from callboard.agent.models.model import (
    Completion,
    KeyRefusedError,
    ModelError,
    Prompt,
    RateLimitedError,
    TransientModelError,
    size_of,
)  # fmt: skip
from callboard.agent.tools.catalogue import system_prompt
from callboard.agent.tools.tool import Caller
from callboard.conversations.steps import Lease, Pause, Record, Reserve, Step
from callboard.conversations.values import Message, Usage

TRIES = 5
_FIRST_RETRY_S = 0.25
_LONGEST_PAUSE_S = 86400.0
_CHARS_A_TOKEN = 3  # On the safe side, as it is what a budget reserves.
_EMPTY = "Your last reply was empty. Go on, or give your final answer."


class Completer:
    def __init__(self, agent: Agent, caller: Caller, lease: Lease, *, is_top: bool) -> None:
        self._agent, self._caller, self._epoch, self._is_top = agent, caller, lease.epoch, is_top
        parts = (
            agent.instructions,
            system_prompt(agent.tools),
            f"The working directory is {caller.cwd}.",
        )
        tools = [tool.schema for tool in agent.tools]
        self._prompt = Prompt(
            caller.session, "\n\n".join(filter(None, parts)), tools, (), effort=lease.effort
        )
        self._measured: tuple[int, int] | None = None  # Messages, and their tokens as last counted.
        self._limited = 0

    async def complete(self, messages: Sequence[Message], step: Step) -> Completion | None:
        """A reply with something in it; or None, having paused the session."""
        prompt = evolve(self._prompt, messages=tuple(messages), card=step.card)
        for tried in range(1, TRIES + 1):
            if step.metered:
                prompt = evolve(prompt, max_output=await self._reserve(prompt))
            try:
                completion = await self._agent.model.complete(
                    prompt, lambda text: self._tell("text", text)
                )
            except RateLimitedError as error:
                self._limited += 1
                seconds = error.retry_after_s or min(2.0**self._limited, 300)
                seconds = min(seconds, _LONGEST_PAUSE_S)
                await self._pause(f"rate limited for {seconds:.0f} s: {error}", seconds)
                return None
            except KeyRefusedError as error:
                await self._pause(str(error), None)
                if self._is_top:
                    raise KeyRefusedError(self._caller.redact(str(error))) from None
                return None
            except TransientModelError as error:
                trouble = self._caller.redact(str(error))
            else:
                self._limited, usage = 0, completion.usage
                if completion.message.text.strip() or completion.message.calls:
                    self._measured = (
                        (len(messages) + 1, usage.total) if usage.input_tokens else None
                    )
                    return completion
                await self.record([], usage)
                if completion.stop == "refusal":
                    raise ModelError(f"{self._agent.model.name} refused to answer.")
                trouble = f"{self._agent.model.name} replied with nothing."
                prompt = evolve(prompt, card=f"{step.card}\n{_EMPTY}".strip())
            if tried < TRIES:
                self._tell("notice", f"{trouble} Trying again.")
                await trio.sleep(_FIRST_RETRY_S * 2 ** (tried - 1))
        raise ModelError(f"{trouble} Gave up after {TRIES} tries.")

    async def record(self, messages: list[Message], usage: Usage) -> None:
        prices, session = self._agent.model.prices, self._caller.session
        cost = prices.of(usage) if prices else None
        await self._caller.way.call_through(
            Record(session=session, messages=messages, usage=usage, cost=cost, epoch=self._epoch)
        )

    async def _reserve(self, prompt: Prompt) -> int:
        counted, tokens = self._measured or (0, 0)
        chars = len(prompt.card) + sum(map(size_of, prompt.messages[counted:]))
        if not counted:
            chars += len(prompt.system) + len(
                json.dumps([tool.as_openai() for tool in prompt.tools])
            )
        estimate, most = tokens + chars // _CHARS_A_TOKEN, self._agent.model.max_output
        return await self._caller.call(
            Reserve(session=prompt.session, prompt_tokens=estimate, output_tokens=most)
        )

    async def _pause(self, reason: str, seconds: float | None) -> None:
        reason = self._caller.redact(reason)[:1000]
        await self._caller.call(Pause(session=self._caller.session, reason=reason, seconds=seconds))

    def _tell(self, kind: Literal["text", "notice"], text: str) -> None:
        if self._agent.observe and text:
            self._agent.observe(Happening(self._caller.session, kind, text))
