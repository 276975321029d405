"""Reads what an agent says of its usage, its plan and its edits. Nothing in that is trusted."""

from collections.abc import Callable
from typing import Any, Literal

from callboard.acp.calls import Call
from callboard.acp.events import Compaction, Fill
from callboard.acp.wire import Json, take
from callboard.agents.conversations.values import Edit, PlanEntry, Usage
from callboard.kernel.text import shorten

_MOST_COUNTED = 1 << 40
_MOST_EDITS = 100
_STATUSES: dict[str, Literal["in_progress", "completed"]] = {
    "in_progress": "in_progress",
    "completed": "completed",
}


def fill_of(update: Json, *, is_late: bool) -> Fill:
    cost = take(update, "cost", dict).get("amount")
    is_cost = isinstance(cost, int | float) and 0 <= cost < _MOST_COUNTED
    size = _count(update, "size") or None
    return Fill(_count(update, "used"), size, cost if is_cost else None, is_late)


def total_of(reply: Json) -> Usage:
    """The protocol counts what came from a cache apart from the input, and we count it within."""
    usage = take(reply.get("result"), "usage", dict)
    cached, written = _count(usage, "cachedReadTokens"), _count(usage, "cachedWriteTokens")
    read, output = _count(usage, "inputTokens") + cached + written, _count(usage, "outputTokens")
    total = _count(usage, "totalTokens") or read + output
    return Usage(max(0, total - output), output, cached, written)


def compaction_of(update: Json) -> Compaction:
    id = shorten(take(update, "compactionId", str), 200)
    return Compaction(id, update.get("status") == "completed")


def plan_of(entries: list[Any], redact: Callable[[str], str]) -> list[PlanEntry]:
    return [
        PlanEntry(redact(text), _STATUSES.get(take(entry, "status", str), "pending"))
        for entry in entries
        if (text := take(entry, "content", str))
    ]


def edits_of(call: Call, redact: Callable[[str], str]) -> tuple[Edit, ...]:
    return tuple(
        Edit.between(*(redact(take(diff, key, str)) for key in ("path", "oldText", "newText")))
        for diff in call.diffs[:_MOST_EDITS]
        if take(diff, "path", str)
    )


def _count(fields: Json, key: str) -> int:
    return count if 0 < (count := take(fields, key, int)) < _MOST_COUNTED else 0
