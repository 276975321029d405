"""A durable actor runtime for LLM agents, on Trio.

Names load on first use, so that the keeper and the command line import only what they need.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callboard import aio, models, sync, writeback
    from callboard.agent.agent import Agent
    from callboard.agent.policy import Policy
    from callboard.agent.tools.catalogue import system_prompt, tool_schemas
    from callboard.agent.tools.functions import tool
    from callboard.api.ahead import Schedule
    from callboard.api.conditions import all_of, any_of, signal, timer
    from callboard.api.group import Group, GroupBlock
    from callboard.api.job import Job, JobError
    from callboard.api.runtime import Runtime
    from callboard.api.session import Session
    from callboard.api.task import Task
    from callboard.api.team import Team
    from callboard.api.wait import Wait
    from callboard.conversations.values import Budget
    from callboard.jobs.functions.attempt import current_job
    from callboard.jobs.info import JobInfo
    from callboard.kernel.errors import (
        CallboardError,
        InvalidInputError,
        KeyConflictError,
        NotFoundError,
        ReloadError,
        StaleError,
        StoreError,
    )
    from callboard.surfaces.opening import connect, open_runtime
    from callboard.teams.info import TicketInfo
    from callboard.waits.ops import Outcome

__version__ = "0.1.0"
__all__ = [
    "Agent", "Budget", "CallboardError", "Group", "GroupBlock", "InvalidInputError", "Job",
    "JobError", "JobInfo", "KeyConflictError", "NotFoundError", "Outcome", "Policy", "ReloadError",
    "Runtime", "Schedule", "Session", "StaleError", "StoreError", "Task", "Team", "TicketInfo",
    "Wait", "aio", "all_of", "any_of", "connect", "current_job", "models", "open_runtime", "signal",
    "sync", "system_prompt", "timer", "tool", "tool_schemas", "writeback",
]  # fmt: skip

_HOMES = {
    "agent.agent": "Agent",
    "agent.policy": "Policy",
    "agent.tools.catalogue": "system_prompt tool_schemas",
    "agent.tools.functions": "tool",
    "conversations.values": "Budget",
    "api.conditions": "all_of any_of signal timer",
    "api.group": "Group GroupBlock",
    "api.job": "Job JobError",
    "api.runtime": "Runtime",
    "api.session": "Session",
    "api.ahead": "Schedule",
    "api.task": "Task",
    "api.team": "Team",
    "teams.info": "TicketInfo",
    "api.wait": "Wait",
    "jobs.functions.attempt": "current_job",
    "jobs.info": "JobInfo",
    "kernel.errors": (
        "CallboardError InvalidInputError KeyConflictError NotFoundError ReloadError StaleError "
        "StoreError"
    ),
    "surfaces.opening": "connect open_runtime",
    "waits.ops": "Outcome",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        import importlib
        import os

        if os.name == "nt":
            raise ImportError("Callboard needs Linux or macOS. On Windows, run it inside WSL.")
        if name in ("aio", "models", "sync", "writeback"):
            return importlib.import_module(f"callboard.{name}")
        for module, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f"callboard.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'callboard' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
