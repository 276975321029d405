"""Making any transcript fit to send: another provider's, or one with a model's mistakes in it."""

import hashlib
import json
import re
from typing import Any

from callboard.agents.conversations.values import ToolCall

Json = dict[str, Any]


def text_of(text: str) -> str:
    """Providers refuse blank content."""
    return text if text.strip() else "(empty)"


def id_of(id: str | None) -> str:
    """An id that both providers take, and the same one each time."""
    if id and re.fullmatch(r"[\w-]{1,40}", id, re.ASCII):
        return id
    return f"call_{hashlib.sha256(str(id).encode()).hexdigest()[:24]}"


def name_of(call: ToolCall) -> str:
    return re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "unnamed"


def arguments_of(call: ToolCall) -> Json:
    """An object, as endpoints refuse a whole conversation for one call that has anything else."""
    try:
        parsed = json.loads(call.arguments.strip() or "{}")
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"invalid_json": call.arguments}
