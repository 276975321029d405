"""Callboard for programs with no event loop. The handles are the same, and block."""

from callboard.client.hosts.feature_handles import Learning, Schedule, Task, Team
from callboard.client.hosts.handles import Runtime, Session
from callboard.client.hosts.job_handles import Group, GroupBlock, Job, Wait
from callboard.client.hosts.sync import connect, open_runtime

__all__ = [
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
