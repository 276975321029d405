"""Where a run's turns begin and end. Each call of one of the user's own hooks is a step."""

from functools import partial
from typing import Any

from agents import AgentHooks, ModelResponse, RunContextWrapper, RunHooks
from agents.lifecycle import AgentHooksBase, RunHooksBase

from callboard.integrations.openai_agents.effects import ContextEffect
from callboard.integrations.openai_agents.launch import current_launch
from callboard.integrations.openai_agents.model import context_here
from callboard.integrations.openai_agents.run import Run
from callboard.kernel.errors import InvalidInputError
from callboard.workflows.definition import current_flow

Context = RunContextWrapper[Any]


class Hooks(AgentHooks[Any]):
    def __init__(self, own: AgentHooks[Any] | None) -> None:
        self._own = _recorded(own, AgentHooksBase)

    async def on_llm_start(
        self, context: Context, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        if current_flow() is not None:
            if (launch := current_launch()).model is not None and not launch.is_recorded:
                raise InvalidInputError(
                    f"`RunConfig.model` would answer for the durable agent {agent.name!r} with no "
                    "record. Make the agent that begins the run durable too."
                )
            calls = {item.get("call_id") for item in input_items}
            run = await Run.find(context, agent, input_items, calls)
            await run.begin_turn(input_items, agent.model.speaker())
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Context, agent: Any, response: ModelResponse) -> None:
        await self._own.on_llm_end(context, agent, response)
        if current_flow() is None or not (run := Run.of(context)):
            return
        may_end = response.end_turn is not False and not response.checkpoint_reason
        if await run.end_turn(response.to_input_items(), may_end=may_end):
            response.end_turn = False

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await self._own.on_end(context, agent, output)
        here = context_here.get(None)  # This hook is given a copy.
        if current_flow() is not None and here and (run := Run.of(here)):
            await run.end(str(output))

    async def on_start(self, context: Any, agent: Any) -> None:
        await self._own.on_start(context, agent)

    async def on_handoff(self, context: Context, agent: Any, source: Any) -> None:
        await self._own.on_handoff(context, agent=agent, source=source)

    async def on_tool_start(self, context: Context, agent: Any, tool: Any) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Context, agent: Any, tool: Any, result: object) -> None:
        await self._own.on_tool_end(context, agent, tool, result)


def recorded_run_hooks(own: RunHooks[Any]) -> RunHooks[Any]:
    hooks: RunHooks[Any] = _recorded(own, RunHooksBase)
    return hooks


def _recorded(own: object, base: type) -> Any:
    """Only the hooks that `own` defines cost a step."""
    hooks = base()
    for name, default in vars(base).items():
        hook = getattr(own, name, default)
        if name.startswith("on_") and getattr(hook, "__func__", hook) is not default:
            setattr(
                hooks, name, partial(_call, f"{base.__name__.removesuffix('Base')}.{name}", hook)
            )
    return hooks


async def _call(name: str, hook: Any, *args: Any, **keywords: Any) -> None:
    if (flow := current_flow()) is None:
        await hook(*args, **keywords)
        return
    context = args[0] if args else keywords["context"]
    effect = ContextEffect(context.context, partial(hook, *args, **keywords))

    async def run() -> dict[str, str | None]:
        return (await effect.run())[1]

    key = f"{getattr(context, 'tool_call_id', '')} {name} {current_launch().key}"[-1000:]
    effect.restore(await flow.step(run, name=name, key=key))
