"""What a call of an outside agent's own tool would do, in the terms of our policy."""

import json
import os
from collections import deque
from pathlib import Path

from callboard.acp.calls import Call
from callboard.acp.wire import Json, take
from callboard.agents.approvals.text import visible
from callboard.agents.policy import Effect
from callboard.agents.tools.workspace import inside
from callboard.jobs.tools import as_typed
from callboard.kernel.errors import InvalidInputError
from callboard.writeback import authority

WRITING = ("edit", "delete", "move")
_READING = ("read", "search")


def running(command: str, folder: str, cwd: Path) -> Effect:
    """In another folder the same words may run another program, so no rule covers them there."""
    where = Path(os.path.realpath(cwd / folder.replace("\0", "")))
    summary = "\n".join([f"Run in {visible(str(where))}:", *as_typed([command])])
    return Effect("command", summary, (command,) if where == cwd.resolve() else ())


def writing(call: Call, cwd: Path) -> Effect:
    """A write that our own file tools would refuse is judged as a command, which could make it."""
    change = [row for diff in call.diffs for row in _changed_lines(diff)] or _arguments(call)
    rows = [f"Change {', '.join(call.paths) or 'files that it does not name'}:", *change]
    summary = "\n".join(map(visible, rows))
    within = _within(call, cwd, writing=True)
    if any(authority.is_named(Path(each).name) for each in (*call.paths, *within)):
        return Effect("authority", summary)
    return Effect("write" if within else "command", summary, within)


def only_reads(call: Call, cwd: Path) -> bool:
    return call.kind in _READING and bool(_within(call, cwd, writing=False))


def calling(call: Call, name: str) -> Effect:
    """A fetch, a tool of another MCP server, or anything unknown may do all that a command can."""
    title = f" ({call.title})" if call.title != name else ""
    rows = [f"Call {name}{title}, with:", *_arguments(call)]
    return Effect("command", "\n".join(map(visible, rows)))


def _arguments(call: Call) -> list[str]:
    return json.dumps(call.input, ensure_ascii=False, indent=2).split("\n")


def _changed_lines(diff: Json) -> list[str]:
    """From the first line that differs to the last, since some agents send the whole file."""
    texts = (take(diff, key, str) for key in ("oldText", "newText"))
    old, new = (deque(text.split("\n") if text else ()) for text in texts)
    for end in (0, -1):
        while old and new and old[end] == new[end]:
            del old[end], new[end]
    return [*(f"- {line}" for line in old), *(f"+ {line}" for line in new)]


def _within(call: Call, cwd: Path, *, writing: bool) -> tuple[str, ...]:
    """Its paths, relative to `cwd`. It is empty unless our file tools could touch them all."""
    try:
        found = [inside(cwd, each, writing=writing) for each in call.paths]
    except InvalidInputError:
        return ()
    return tuple(str(each.relative_to(cwd.resolve())) for each in found)
