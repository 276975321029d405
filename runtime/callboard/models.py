"""Models, what they are sent and give back, and the errors of an agent."""

from callboard.agent.agent import Happening
from callboard.agent.loop import AgentInterruptedError
from callboard.agent.models.anthropic import AnthropicModel
from callboard.agent.models.model import (
    Completion,
    ContextTooLongError,
    KeyRefusedError,
    Model,
    ModelError,
    Prompt,
    RateLimitedError,
    TransientModelError,
)
from callboard.agent.models.naming import model_named
from callboard.agent.models.openai import OpenAIModel
from callboard.agent.models.scripted import ScriptedModel, call
from callboard.conversations.values import Message, Prices, ToolCall, Usage
from callboard.kernel.errors import BudgetError

__all__ = [
    "AgentInterruptedError", "AnthropicModel", "BudgetError", "Completion", "ContextTooLongError",
    "Happening", "KeyRefusedError", "Message", "Model", "ModelError", "OpenAIModel", "Prices",
    "Prompt", "RateLimitedError", "ScriptedModel", "ToolCall", "TransientModelError", "Usage",
    "call", "model_named",
]  # fmt: skip
