"""Pydantic AI's agents, durable in a workflow."""

from callboard.kernel.extras import require

require("pydantic-ai")

from callboard.integrations.pydantic_ai.durability import CallboardDurability  # noqa: E402

__all__ = ["CallboardDurability"]
