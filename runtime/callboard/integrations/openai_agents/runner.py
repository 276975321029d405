"""Stands before the SDK's runner, to see a run's configuration, hooks and session.

The SDK shows these to none of an agent's hooks before it has called a model and written to the
session. It marks this hook as experimental, so the extra allows only the versions that are tested.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from agents import Agent, ItemHelpers, MultiProvider, RunState
from agents.lifecycle import RunHooksBase
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from callboard.integrations.openai_agents import items, tools
from callboard.integrations.openai_agents.hooks import recorded_run_hooks
from callboard.integrations.openai_agents.launch import Launch, launch_here
from callboard.integrations.openai_agents.model import DurableModel
from callboard.integrations.openai_agents.session import durable_session
from callboard.waits.plan import hash_of
from callboard.workflows.definition import current_flow


def install() -> None:
    if not isinstance(present := get_default_agent_runner(), _Runner):
        set_default_agent_runner(_Runner(present))


class _Runner(AgentRunner):
    def __init__(self, inner: AgentRunner) -> None:
        self._inner = inner

    async def run(self, starting_agent: Agent[Any], input: Any, **given: Any) -> Any:
        with _launching(starting_agent, input, given):
            return await self._inner.run(starting_agent, input, **given)

    def run_sync(self, starting_agent: Agent[Any], input: Any, **given: Any) -> Any:
        with _launching(starting_agent, input, given):
            return self._inner.run_sync(starting_agent, input, **given)

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **given: Any) -> Any:
        with _launching(starting_agent, input, given):
            return self._inner.run_streamed(starting_agent, input, **given)


@contextmanager
def _launching(agent: Agent[Any], input: Any, given: dict[str, Any]) -> Iterator[None]:
    """For a durable agent in a workflow, it changes what is `given` so that all is recorded."""
    config = given.get("run_config") or {}
    fields = config if isinstance(config, dict) else vars(config)
    model, changes = fields.get("model"), dict[str, Any]()
    if isinstance(model, DurableModel):  # An agent that is a tool inherits its caller's.
        model = changes["model"] = model.given
    flow = current_flow()
    own = agent.model if isinstance(agent.model, DurableModel) else None
    if flow is not None and own:
        if model is not None:
            changes["model"] = DurableModel(model, own.options)
        if guardrails := fields.get("input_guardrails"):
            changes["input_guardrails"] = tools.guarding_input(guardrails)
        if guardrails := fields.get("output_guardrails"):
            changes["output_guardrails"] = tools.guarding_output(guardrails)
        if isinstance(hooks := given.get("hooks"), RunHooksBase):
            given["hooks"] = recorded_run_hooks(hooks)
        if (session := given.get("session")) is not None:
            given["session"] = durable_session(session)
    if changes:
        given["run_config"] = (
            config | changes if isinstance(config, dict) else replace(config, **changes)
        )
    key = "" if flow is None else _key(flow, agent, input)
    provider = fields.get("model_provider") or MultiProvider()
    reset = launch_here.set(Launch(provider, model, key, is_recorded=own is not None))
    try:
        yield
    finally:
        launch_here.reset(reset)


def _key(flow: Any, agent: Agent[Any], input: Any) -> str:
    """By its prompt, or the calls that it resumes, since runs side by side begin in any order."""
    if isinstance(input, RunState):
        asked = [each.call_id for each in input.get_interruptions()]
    else:
        asked = [it.text for it in items.messages_of(ItemHelpers.input_to_new_input_list(input))]
    counts: Counter[str] = vars(flow).setdefault(__name__, Counter())
    counts[name := hash_of([agent.name, ascii(asked[-1:])])] += 1
    return f"{name}-{counts[name]}"
