"""What a call of an outside agent's own tool would do, in the terms of our policy."""

import json
import os
from pathlib import Path

from callboard.acp.calls import Call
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


def writing(call: Call, change: str, cwd: Path) -> Effect:
    """A write that our own file tools would refuse is judged as a command, which could make it."""
    rows = [
        f"Change {', '.join(call.paths) or 'files that it does not name'}:",
        *change.split("\n"),
    ]
    summary = "\n".join(map(visible, rows))
    within = _within(call, cwd, writing=True)
    if any(authority.is_named(Path(each).name) for each in (*call.paths, *within)):
        return Effect("authority", summary)
    return Effect("write" if within else "command", summary, within)


def only_reads(call: Call, cwd: Path) -> bool:
    return call.kind in _READING and bool(_within(call, cwd, writing=False))


def calling(call: Call, name: str) -> Effect:
    """A fetch, a tool of another MCP server, or anything unknown may do all that a command can."""
    given = json.dumps(call.input, ensure_ascii=False, indent=2).split("\n")
    rows = [f"Call {name}" + (f" ({call.title})" if call.title != name else "") + ", with:", *given]
    return Effect("command", "\n".join(map(visible, rows)))


def _within(call: Call, cwd: Path, *, writing: bool) -> tuple[str, ...]:
    """Its paths, relative to `cwd`. It is empty unless our file tools could touch them all."""
    try:
        found = [inside(cwd, each, writing=writing) for each in call.paths]
    except InvalidInputError:
        return ()
    return tuple(str(each.relative_to(cwd.resolve())) for each in found)
