"""Models, what they are sent and give back, and the errors of an agent."""

from callboard.agents.agent import Happening
from callboard.agents.conversations.values import (
    Edit,
    Image,
    Message,
    PlanEntry,
    Prices,
    ToolCall,
    Usage,
)
from callboard.agents.driver import DrivenModel, Driver, DriverContext, Turn
from callboard.agents.models.addressed import AnthropicModel, OpenAIModel
from callboard.agents.models.model import (
    Completion,
    ContextTooLongError,
    KeyRefusedError,
    Model,
    ModelError,
    Prompt,
    RateLimitedError,
    TransientModelError,
)
from callboard.agents.models.naming import model_named
from callboard.agents.models.scripted import ScriptedModel, call
from callboard.agents.policy import Effect
from callboard.agents.repeats import StuckError
from callboard.agents.runner import AgentInterruptedError
from callboard.agents.tools.calling import MustStopError
from callboard.kernel.errors import BudgetError

__all__ = [
    "AgentInterruptedError",
    "AnthropicModel",
    "BudgetError",
    "Completion",
    "ContextTooLongError",
    "DrivenModel",
    "Driver",
    "DriverContext",
    "Edit",
    "Effect",
    "Happening",
    "Image",
    "KeyRefusedError",
    "Message",
    "Model",
    "ModelError",
    "MustStopError",
    "OpenAIModel",
    "PlanEntry",
    "Prices",
    "Prompt",
    "RateLimitedError",
    "ScriptedModel",
    "StuckError",
    "ToolCall",
    "TransientModelError",
    "Turn",
    "Usage",
    "call",
    "model_named",
]
