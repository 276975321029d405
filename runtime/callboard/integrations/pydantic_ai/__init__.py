"""Pydantic AI's agents, durable in a workflow."""

from callboard.integrations.pydantic_ai.durability import CallboardDurability
from callboard.kernel.extras import require

__all__ = ["CallboardDurability"]
