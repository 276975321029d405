"""Durable agents of the OpenAI Agents SDK: `Runner.run(durable(agent), prompt)` in a workflow."""

from callboard.kernel.extras import require

require("openai-agents")

from callboard.integrations.openai_agents.agent import durable  # noqa: E402
from callboard.integrations.openai_agents.session import durable_session  # noqa: E402

__all__ = ["durable", "durable_session"]
