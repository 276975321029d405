"""A durable actor runtime for LLM agents, on Trio.

Names load on first use, so that the keeper and the command line import only what they need.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callboard import aio, copies, models, sync, writeback
    from callboard.agent.agent import Agent
    from callboard.agent.policy import Policy
    from callboard.agent.tools.catalogue import system_prompt, tool_schemas
    from callboard.agent.tools.functions import tool
    from callboard.api.ahead import Schedule as Schedule
    from callboard.api.conditions import all_of, any_of, signal, timer
    from callboard.api.group import Group as Group
    from callboard.api.group import GroupBlock as GroupBlock
    from callboard.api.job import Job as Job
    from callboard.api.job import JobError
    from callboard.api.runtime import Runtime as Runtime
    from callboard.api.session import Session as Session
    from callboard.api.task import Task as Task
    from callboard.api.team import Team as Team
    from callboard.api.wait import Wait as Wait
    from callboard.conversations.values import Budget
    from callboard.jobs.functions.attempt import current_job
    from callboard.jobs.info import JobInfo as JobInfo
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
    from callboard.teams.info import TicketInfo as TicketInfo
    from callboard.waits.ops import Outcome as Outcome

__version__ = "0.2.0"
# What a program calls or catches. The types that are only returned import too, for annotations.
__all__ = [
    "Agent", "Budget", "CallboardError", "InvalidInputError", "JobError", "KeyConflictError",
    "NotFoundError", "Policy", "ReloadError", "StaleError", "StoreError", "aio", "all_of", "any_of",
    "connect", "copies", "current_job", "models", "open_runtime", "signal", "sync", "system_prompt",
    "timer", "tool", "tool_schemas", "writeback",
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

    def _load(module: str) -> object:
        """Imports make many objects and no garbage, so the collector rests until they are done."""
        import gc
        import importlib

        collecting = gc.isenabled()
        gc.disable()
        try:
            return importlib.import_module(f"callboard.{module}")
        finally:
            if collecting and not gc.get_freeze_count():
                gc.freeze()  # With the next line, this makes them old without a pass over them.
                gc.unfreeze()
            if collecting:
                gc.enable()

    def __getattr__(name: str) -> object:
        import os

        if os.name == "nt":
            raise ImportError("Callboard needs Linux or macOS. On Windows, run it inside WSL.")
        if name in ("aio", "copies", "models", "sync", "writeback"):
            return _load(name)
        for module, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(_load(module), name)
                return globals()[name]
        raise AttributeError(f"module 'callboard' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
