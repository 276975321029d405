"""Callboard for programs with no event loop. The handles are the same, and block."""

from callboard.surfaces.hosts.feature_handles import Learning, Schedule, Task, Team
from callboard.surfaces.hosts.handles import Runtime, Session
from callboard.surfaces.hosts.job_handles import Group, GroupBlock, Job, Wait
from callboard.surfaces.hosts.sync import connect, open_runtime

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
