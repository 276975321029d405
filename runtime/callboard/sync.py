# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
"""Callboard for programs with no event loop. The handles are the same, and block."""

from callboard.client.hosts._generated import (
    Flow,
    Group,
    GroupBlock,
    Job,
    Learning,
    Runtime,
    Schedule,
    Session,
    Task,
    Team,
    Wait,
)
from callboard.client.hosts.sync import connect, open_runtime

__all__ = [
    "Flow",
    "Group",
    "GroupBlock",
    "Job",
    "Learning",
    "Runtime",
    "Schedule",
    "Session",
    "Task",
    "Team",
    "Wait",
    "connect",
    "open_runtime",
]
