"""Providers' APIs on loopback, refusing what the real ones refuse.

    with Provider([call("todo_list"), "Done."]) as provider:
        await session.ask(callboard.Agent(provider.model("anthropic")), "Go.")

One server speaks three shapes: `openai` (Chat Completions), `responses` and `anthropic` (Messages).
A script is a list, with one line for each request that is accepted, or a function of the Request.
A line is text, a `call(...)`, a list of those, a Say or a Fail. Another process reaches it at
`provider.url(shape)`, with KEY or with no key.
"""

from tests.agents.providers.provider import KEY, KNOWN, SHAPES, Provider
from tests.agents.providers.request import Request
from tests.agents.providers.script import Fail, Say

__all__ = ["KEY", "KNOWN", "SHAPES", "Fail", "Provider", "Request", "Say"]
