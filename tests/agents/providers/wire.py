"""What the three shapes share."""

import json
from contextlib import suppress
from typing import NamedTuple

from tests.agents.providers.script import Fail


class Item(NamedTuple):
    kind: str
    """`user`, `assistant`, `thinking`, `call`, `result` or `image`."""
    id: str | None
    text: str


def need(condition, message):
    if not condition:
        raise Fail(400, message)


def need_known(body, parameters):
    """`parameters` is the SDK's type for the request."""
    unknown = body.keys() - parameters.__annotations__.keys() - {"stream"}
    need(not unknown, f"Unknown parameter: {unknown}")


def parsed(text):
    with suppress(ValueError):
        return json.loads(text)


def blocks_of(message, field="content"):
    content = message.get(field) or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def joined(message, field="content"):
    return "".join(block.get("text", "") for block in blocks_of(message, field))


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def openai_error(fail):
    kind = fail.kind or ("server_error" if fail.status >= 500 else "invalid_request_error")
    return {"error": {"message": fail.message, "type": kind, "param": None, "code": fail.code}}
