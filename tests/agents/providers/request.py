"""A request, as a script or a test reads it, whatever its shape."""

import json
from dataclasses import dataclass
from itertools import groupby

from tests.agents.providers import chat, messages, responses

APIS = {"openai": chat, "responses": responses, "anthropic": messages}
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


@dataclass
class Request:
    shape: str
    body: dict
    headers: dict

    @property
    def items(self):
        """An Item for each thing said."""
        return list(APIS[self.shape].items(self.body))

    @property
    def maker(self):
        return self.shape, self.body["model"]

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or bearer

    @property
    def results(self):
        return [item.text for item in self.items if item.kind == "result"]

    @property
    def turn(self):
        """How many replies it holds."""
        runs = groupby(item.kind in ("assistant", "thinking", "call") for item in self.items)
        return sum(is_reply for is_reply, _ in runs)

    @property
    def text(self):
        return "\n".join(item.text for item in self.items)

    @property
    def tokens(self):
        return len(json.dumps(self.body)) // 4

    @property
    def limit(self):
        """The most output that it asks for."""
        return next((self.body[name] for name in _LIMITS if name in self.body), None)
