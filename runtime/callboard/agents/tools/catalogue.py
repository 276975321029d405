"""The built-in tools, in sets that a host picks from."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from callboard.agents.tools.functions import tool
from callboard.agents.tools.gathering import gather
from callboard.agents.tools.tool import Tool
from callboard.kernel.errors import InvalidInputError
from callboard.queues.tools import allowing
from callboard.workflows.definition import Workflow
from callboard.workflows.tools import PREFIX, starting
from callboard.writeback import Records
from callboard.writeback.tools import tools_of

ToolChoice = str | Tool[Any] | Records | Callable[..., Any]
"""The name of a set or of a tool, a tool, kinds of record, or a typed function.

A workflow, or `workflow:NAME`, gives `workflow_start` for that one.
"""

DEFAULT = ("jobs", "todos")
TERMINAL_DEFAULT = (*DEFAULT, "agents", "files", "context")
"""Those of `callboard agent`. Schemas cost tokens, so `tasks` joins them only once there is one."""
PROMPTS, BUILT_IN = gather()
_CARD = "The latest <context-card> is the present state, not a request."


def choose(choices: Iterable[ToolChoice]) -> tuple[Tool[Any], ...]:
    chosen: dict[str, Tool[Any]] = {}
    for choice in _with_workflows([choices] if isinstance(choices, str) else choices):
        if isinstance(choice, str):
            found = [each for each in BUILT_IN.values() if choice in (each.set, each.name)]
            if not found:
                raise InvalidInputError(
                    f"There is no tool or set {choice!r}. The sets are: {', '.join(PROMPTS)}. "
                    f"To let it start a workflow, give {PREFIX}NAME."
                )
        elif isinstance(choice, Records):
            found = list(tools_of(choice))
        else:
            found = [choice if isinstance(choice, Tool) else tool(choice)]
        for each in found:
            if chosen.setdefault(each.name, each) is not each:
                raise InvalidInputError(f"Two tools are named {each.name!r}.")
    return tuple(chosen.values())


def _with_workflows(choices: Iterable[ToolChoice]) -> Iterator[ToolChoice]:
    """One tool, at the end, starts all the workflows among them."""
    allowed: list[Workflow[Any] | str] = []
    for each in choices:
        if isinstance(each, Workflow) or (isinstance(each, str) and each.startswith(PREFIX)):
            allowed.append(each)
        else:
            yield each
    if allowed:
        yield starting(allowed)


def tool_schemas(
    shape: Literal["openai", "anthropic"],
    tools: Iterable[ToolChoice] = DEFAULT,
    *,
    queues: Iterable[str] = (),
) -> list[dict[str, Any]]:
    """The tools' descriptions, for the `tools` parameter of a provider's SDK.

    Args:
        shape: Whose format to use.
        tools: Names of sets or of tools, and typed functions of your own.
        queues: Those that `job_start` may name.

    Raises:
        InvalidInputError: The shape or a tool is unknown, or two tools have one name.
    """
    if shape not in ("openai", "anthropic"):
        raise InvalidInputError(f"The shapes are 'openai' and 'anthropic', not {shape!r}.")
    return [
        each.schema.as_openai() if shape == "openai" else each.schema.as_anthropic()
        for each in allowing(queues, choose(tools)).values()
    ]


def system_prompt(tools: Iterable[ToolChoice] = DEFAULT) -> str:
    """How to use the built-in tools, for your system prompt: a short section for each set.

    Args:
        tools: As given to `tool_schemas`.

    Raises:
        InvalidInputError: A tool is unknown, or two tools have one name.
    """
    sets = {each.set for each in choose(tools)}
    sections = [text for name, text in PROMPTS.items() if name in sets]
    return "\n\n".join([*sections, _CARD] if sections else [])
