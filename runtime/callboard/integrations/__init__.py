"""Agents whose loop is not ours: a framework's, or one written by hand.

Each framework has a module here, which is a thin layer on `AgentRun`.
"""

from callboard.integrations.options import OptionArguments, Options
from callboard.integrations.run import AgentRun, Turn

__all__ = ["AgentRun", "OptionArguments", "Options", "Turn"]
