"""The built-in tools, in sets that a host picks from."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from callboard.agents.goals import tools as ahead
from callboard.agents.subagents import tools as agents
from callboard.agents.todos import tools as todos
from callboard.agents.tools import files
from callboard.agents.tools.functions import tool
from callboard.agents.tools.tool import Tool
from callboard.handoff import tools as context
from callboard.jobs import tools as jobs
from callboard.kernel.errors import InvalidInputError
from callboard.learning import tools as learning
from callboard.queues.tools import allowing
from callboard.tasks import tools as tasks
from callboard.teams import tools as teams
from callboard.waits import tools as waits
from callboard.writeback import Records
from callboard.writeback.tools import tools_of

ToolChoice = str | Tool[Any] | Records | Callable[..., Any]
"""The name of a set or of a tool, a tool, kinds of record, or a typed function."""

DEFAULT = ("jobs", "todos")
PROMPTS = {
    "jobs": jobs.PROMPT,
    "todos": todos.PROMPT,
    "agents": agents.PROMPT,
    "team": teams.PROMPT,
    "tasks": tasks.PROMPT,
    "files": files.PROMPT,
    "context": context.PROMPT,
    "learning": learning.PROMPT,
}
BUILT_IN: dict[str, Tool[Any]] = {
    each.name: each
    for module in (jobs, waits, todos, agents, ahead, teams, tasks, files, context, learning)
    for each in vars(module).values()
    if isinstance(each, Tool)
}
_CARD = "The <context-card> that comes last is the present state, not a request."


def choose(choices: Iterable[ToolChoice]) -> tuple[Tool[Any], ...]:
    chosen: dict[str, Tool[Any]] = {}
    for choice in [choices] if isinstance(choices, str) else choices:
        if isinstance(choice, str):
            found = [each for each in BUILT_IN.values() if choice in (each.set, each.name)]
            if not found:
                raise InvalidInputError(
                    f"There is no tool or set {choice!r}. The sets are: {', '.join(PROMPTS)}."
                )
        elif isinstance(choice, Records):
            found = list(tools_of(choice))
        else:
            found = [choice if isinstance(choice, Tool) else tool(choice)]
        for each in found:
            if chosen.setdefault(each.name, each) is not each:
                raise InvalidInputError(f"Two tools are named {each.name!r}.")
    return tuple(chosen.values())


def tool_schemas(
    shape: Literal["openai", "anthropic"],
    tools: Iterable[ToolChoice] = DEFAULT,
    *,
    queues: Iterable[str] = (),
) -> list[dict[str, Any]]:
    """For the `tools` parameter of a provider's SDK."""
    if shape not in ("openai", "anthropic"):
        raise InvalidInputError(f"The shapes are 'openai' and 'anthropic', not {shape!r}.")
    return [
        each.schema.as_openai() if shape == "openai" else each.schema.as_anthropic()
        for each in allowing(queues, choose(tools)).values()
    ]


def system_prompt(tools: Iterable[ToolChoice] = DEFAULT) -> str:
    """A short section for each set among `tools`."""
    sets = {each.set for each in choose(tools)}
    sections = [text for name, text in PROMPTS.items() if name in sets]
    return "\n\n".join([*sections, _CARD] if sections else [])
