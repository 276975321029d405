"""A durable actor runtime for LLM agents, on Trio.

Names load on first use, so that the keeper and the command line import only what they need.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callboard import aio, copies, models, sync, writeback
    from callboard.agents.agent import Agent
    from callboard.agents.conversations.values import Budget
    from callboard.agents.policy import Policy
    from callboard.agents.tools.catalogue import system_prompt, tool_schemas
    from callboard.agents.tools.functions import tool
    from callboard.client.opening import connect, open_runtime
    from callboard.client.runtime import Runtime as Runtime
    from callboard.client.session import Session as Session
    from callboard.jobs.functions.attempt import current_job
    from callboard.jobs.handles.group import Group as Group
    from callboard.jobs.handles.group import GroupBlock as GroupBlock
    from callboard.jobs.handles.job import Job as Job
    from callboard.jobs.handles.job import JobError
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
    from callboard.schedules.handles import Schedule as Schedule
    from callboard.tasks.handles import Task as Task
    from callboard.teams.handles import CheckFailedError
    from callboard.teams.handles import Team as Team
    from callboard.teams.info import TicketInfo as TicketInfo
    from callboard.waits.conditions import all_of, any_of, signal, timer
    from callboard.waits.handles import Wait as Wait
    from callboard.waits.ops import Outcome as Outcome
    from callboard.workflows.definition import (
        OutcomeUnknownError,
        current_flow,
        current_step,
        workflow,
    )
    from callboard.workflows.definition import Workflow as Workflow
    from callboard.workflows.handles.flow import Flow as Flow

__version__ = "0.2.0"
# What a program calls, catches or holds. The values that are only returned import too.
__all__ = [
    "Agent",
    "Budget",
    "CallboardError",
    "CheckFailedError",
    "Flow",
    "Group",
    "GroupBlock",
    "InvalidInputError",
    "Job",
    "JobError",
    "KeyConflictError",
    "NotFoundError",
    "OutcomeUnknownError",
    "Policy",
    "ReloadError",
    "Runtime",
    "Schedule",
    "Session",
    "StaleError",
    "StoreError",
    "Task",
    "Team",
    "Wait",
    "Workflow",
    "aio",
    "all_of",
    "any_of",
    "connect",
    "copies",
    "current_flow",
    "current_job",
    "current_step",
    "models",
    "open_runtime",
    "signal",
    "sync",
    "system_prompt",
    "timer",
    "tool",
    "tool_schemas",
    "workflow",
    "writeback",
]

_HOMES = {
    "agents.agent": "Agent",
    "agents.policy": "Policy",
    "agents.tools.catalogue": "system_prompt tool_schemas",
    "agents.tools.functions": "tool",
    "agents.conversations.values": "Budget",
    "waits.conditions": "all_of any_of signal timer",
    "jobs.handles.group": "Group GroupBlock",
    "jobs.handles.job": "Job JobError",
    "client.runtime": "Runtime",
    "client.session": "Session",
    "schedules.handles": "Schedule",
    "tasks.handles": "Task",
    "teams.handles": "CheckFailedError Team",
    "teams.info": "TicketInfo",
    "waits.handles": "Wait",
    "jobs.functions.attempt": "current_job",
    "jobs.info": "JobInfo",
    "kernel.errors": (
        "CallboardError InvalidInputError KeyConflictError NotFoundError ReloadError StaleError "
        "StoreError"
    ),
    "client.opening": "connect open_runtime",
    "waits.ops": "Outcome",
    "workflows.definition": "OutcomeUnknownError Workflow current_flow current_step workflow",
    "workflows.handles.flow": "Flow",
}

if not TYPE_CHECKING:

    def _load(module: str) -> object:
        import importlib

        return importlib.import_module(f"callboard.{module}")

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
