"""Stored values as text for people and models to read."""

from typing import Any

import orjson

from callboard.kernel import values
from callboard.kernel.text import encodable

_LONGEST = 200_000


def preview(text: str) -> str:
    """A stored value for people to read. No class is imported or built."""
    if len(text) > _LONGEST:
        return text
    try:
        if not values.is_plain(text):
            return encodable(_show(values.tree_of(text)))
        return orjson.dumps(orjson.loads(text), option=orjson.OPT_INDENT_2).decode()
    except values.MALFORMED:
        return text  # A client of the feed can store any JSON, and not only what `dump` writes.


def as_text(text: str) -> str:
    """As `preview`, but a string is given as it is, with no quotes or escapes."""
    return values.load(text) if text.startswith('"') else preview(text)


def _show(node: Any) -> str:
    if not isinstance(node, list):
        return repr(node)
    tag, state, *name = node
    if name:
        fields = state[1][0] if tag == "model" else state
        named = tag in ("model", "record")
        shown = ", ".join(f"{k}={_show(v)}" for k, v in fields[1]) if named else _show(fields)
        shown = shown[1:-1] if tag in ("namedtuple", "scalar") else shown
        return f"{name[0].partition(':')[2].rpartition('.')[2].partition('#')[0]}({shown})"
    if tag in values.SEQUENCES:
        brackets = {"list": "[]", "tuple": "()", "deque": "[]"}.get(tag, "{}")
        return ", ".join(map(_show, state)).join(brackets)
    if tag in values.MAPPINGS:
        return ", ".join(f"{_show(key)}: {_show(value)}" for key, value in state).join("{}")
    if tag in values.MOMENTS:
        return str(state[0])
    if tag in ("defaultdict", "bounded", "numpy"):
        return _show(state[0])
    return repr(values.unpack(node))
