"""Which tools a client is offered, and how they are described to it."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import mcp_types as types
from attrs import frozen

from callboard.agents.todos import tools as todos
from callboard.agents.tools import retry
from callboard.agents.tools.tool import Arguments, Filled, Tool
from callboard.jobs import tools as jobs
from callboard.kernel.errors import InvalidInputError
from callboard.mcp.delegating import Delegation
from callboard.waits import tools as waits

RESUME = "session_resume"
RESUME_DESCRIPTION = "Take over the work that an earlier client left. With no name, list it."

_USUAL = [
    each
    for module in (jobs, retry, waits, todos)
    for each in vars(module).values()
    if isinstance(each, Tool)
]
_LEFT_OUT = {
    "goal": "only Callboard's own loop can be told to go on",
    "transcript_read": "the client keeps the transcript",
}
_RUN_COMMANDS = (
    "job_start",
    "job_retry",
    "schedule",
    "workflow_start",
    "subagent_start",
    "team",
    "ticket",
)
_DESCRIPTIONS = {
    "wait_create": "Wait until all, or any, of these have ended, and get their results. If it "
    "answers pending, the same call goes on waiting.",
    "team": "Create, join or look at a team, and write to it. Its lead starts members, which "
    "work in the background. Other agents join it by its name.",
}
_SESSION = {"type": "string", "description": "Only for a subagent: its own name."}


@frozen
class Options:
    store: Path
    project: Path
    tools: Mapping[str, Tool[Any]]
    session: str | None
    hold_s: float | None
    host_session: str | None
    has_stop_hook: Callable[[], bool]
    """Whether a hook wakes the host when one of its waits ends."""
    delegation: Delegation


class Resume(Arguments):
    name: Filled | None = None


def pick(names: list[str]) -> dict[str, Tool[Any]]:
    if not names:
        raise InvalidInputError("--tools takes sets or tools, as in --tools jobs,team; or all.")
    for name in names:
        check_possible(name)
    if set(names) <= {each.set for each in _USUAL}:  # The other sets are slow to import.
        return {each.name: each for name in names for each in _USUAL if each.set == name}
    from callboard.agents.tools.catalogue import PROMPTS, choose
    from callboard.mcp.handoff import for_a_client

    chosen = choose(each for name in names for each in (PROMPTS if name == "all" else [name]))
    offered = (for_a_client(each) if each.name == "handoff" else each for each in chosen)
    return {each.name: each for each in offered if each.name not in _LEFT_OUT}


def check_possible(tool: str) -> None:
    if tool in _LEFT_OUT:
        raise InvalidInputError(f"{tool} does not work over MCP: {_LEFT_OUT[tool]}.")


def listing(options: Options) -> Iterator[types.Tool]:
    for tool in options.tools.values():
        schema = tool.schema.parameters
        properties = {**schema["properties"], "session": _SESSION}
        if tool.name in ("subagent_start", "team"):
            properties["model"] = {"type": "string", "enum": list(options.delegation.choices)}
            properties.pop("fork", None)
        yield types.Tool(
            name=tool.name,
            description=_DESCRIPTIONS.get(tool.name, tool.description),
            input_schema={**schema, "properties": properties},
            annotations=types.ToolAnnotations(
                read_only_hint=tool.harm == "none",
                destructive_hint=tool.harm == "destroys",
                open_world_hint=tool.name in _RUN_COMMANDS,
            ),
        )
    if options.session is None:
        yield types.Tool(
            name=RESUME,
            description=RESUME_DESCRIPTION,
            input_schema={"type": "object", "properties": {"name": {"type": "string"}}},
            annotations=types.ToolAnnotations(
                read_only_hint=False, destructive_hint=False, open_world_hint=False
            ),
        )
