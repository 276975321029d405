"""A scripted agent whose window fills, and a provider that refuses what does not fit."""

import callboard
from callboard.models import ContextTooLongError, Message, ScriptedModel, Usage, call
from tests.agents.scripting import FULL, assert_well_formed


async def blob(n: int, size: int = 2400) -> str:
    """Some text."""
    return f"blob {n};" + "x" * size


def text_of(prompt):
    parts = (m.text + "".join(each.arguments for each in m.calls) for m in prompt.messages)
    return "\n".join(parts)


class Worker:
    """Gives `replies` in order, across any number of contexts, and then says "done"."""

    def __init__(self, replies=(), *, limit=None, summary="notes"):
        self.replies, self.limit, self.summary = list(replies), limit, summary
        self.prompts, self.summaries, self.refused = [], [], 0

    def __call__(self, prompt):
        assert_well_formed(prompt.messages)
        if self.limit and (len(prompt.system) + len(text_of(prompt))) // 4 > self.limit:
            self.refused += 1
            return ContextTooLongError("too long")
        if prompt.purpose == "summary":
            self.summaries.append(prompt)
            return self.summary() if callable(self.summary) else self.summary
        self.prompts.append(prompt)
        return self.replies.pop(0) if self.replies else "done"

    def agent(self, **options):
        options = {"tools": [blob], "policy": FULL} | options
        return callboard.Agent(ScriptedModel(self), **options)


def blobs(count):
    return [call("blob", n=n) for n in range(count)]


async def report(session, tokens):
    await session.record(Message("assistant", "ok"), usage=Usage(tokens))


async def logged(session):
    return [line.what for line in (await session.chain()).log]
