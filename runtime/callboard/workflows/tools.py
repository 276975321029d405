"""`workflow_start`, which a model has only if its host names the workflows that it may start."""

import inspect
import json
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.ops import start_tracked
from callboard.agents.policy import Effect
from callboard.agents.tools.holding import WaitSeconds
from callboard.agents.tools.tool import Arguments, Reply, Tool, ToolContext
from callboard.jobs.tools import announce, one_of
from callboard.kernel import values
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Name
from callboard.workflows.definition import Workflow

PREFIX = "workflow:"
"""Before a workflow's name, among an agent's tools and in a policy's rules."""

_DESCRIPTION = "Start a workflow, as a job that finishes by itself. With wait_s, get its result."


def starting(choices: Iterable[Workflow[Any] | str]) -> Tool[Any]:
    """The tool for these, each a workflow or `workflow:NAME`."""
    chosen = list(choices)
    known = {each.name: each for each in chosen if isinstance(each, Workflow)}
    named = (each.removeprefix(PREFIX) for each in chosen if isinstance(each, str))
    names = list(dict.fromkeys([*known, *named]))
    if "" in names:
        raise InvalidInputError(f"Put a workflow's name after {PREFIX!r}, as in '{PREFIX}order'.")
    allowed = one_of(names, "the workflows that you may start")

    class WorkflowStart(Arguments):
        name: Annotated[str, *allowed]
        arguments: dict[str, Any] = Field(default_factory=dict, description="By their names.")
        key: Name | None = Field(
            default=None, description="The same key and arguments give the same job, not a new one."
        )
        wait_s: WaitSeconds = None

    def check(args: WorkflowStart) -> None:
        if workflow := known.get(args.name):
            workflow._check((), args.arguments)

    def effect(ctx: ToolContext, args: WorkflowStart) -> Effect:
        check(args)
        given = json.dumps(args.arguments, ensure_ascii=False)
        summary = visible(f"Start the workflow {args.name}, with {given}")
        return Effect("command", summary, (PREFIX + args.name,))

    async def run(ctx: ToolContext, args: WorkflowStart) -> Reply:
        check(args)
        request = start_tracked(
            session=ctx.session, name=args.name, keywords=values.dump(args.arguments), key=args.key
        )
        return await announce(ctx, await ctx.client.call(request), args.wait_s, "another key")

    description = "\n".join([_DESCRIPTION, *map(_outline, known.values())])
    return Tool("workflow_start", description, WorkflowStart, run, "workflows", effect=effect)


def _outline(workflow: Workflow[Any]) -> str:
    _, *parameters = inspect.signature(workflow.function).parameters.values()
    summary = " ".join((inspect.getdoc(workflow.function) or "").partition("\n\n")[0].split())
    return f"- {workflow.name}({', '.join(map(str, parameters))}) {summary}".strip()
