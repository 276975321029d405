"""Where a run's turns begin and end. The agent's own hooks are called as they were."""

from typing import Any

from agents import AgentHooks, ModelResponse, RunContextWrapper

from callboard.integrations.openai_agents.model import context_here
from callboard.integrations.openai_agents.run import Run
from callboard.kernel.errors import InvalidInputError
from callboard.workflows.definition import current_flow

Context = RunContextWrapper[Any]


class Hooks(AgentHooks[Any]):
    def __init__(self, own: AgentHooks[Any] | None) -> None:
        self._own = own or AgentHooks()

    async def on_llm_start(
        self, context: Context, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        if current_flow() is not None:
            calls = {item.get("call_id") for item in input_items}
            run = await Run.find(context, agent, input_items, calls)
            await run.begin_turn(input_items, agent.model)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Context, agent: Any, response: ModelResponse) -> None:
        await self._own.on_llm_end(context, agent, response)
        if current_flow() is None or not (run := Run.of(context)):
            return
        if not run.has_replied:
            await run.aclose()
            raise InvalidInputError(
                "`RunConfig.model` takes the place of a durable agent's model, whose calls then "
                "have no record. Use `durable(agent.clone(model=...))`."
            )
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
