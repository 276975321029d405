# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
from __future__ import annotations

from typing import TYPE_CHECKING

from callboard.agents.handles import HasAnAgent
from callboard.handoff.handles import HasAContext
from callboard.learning.handles import Learns
from callboard.schedules.handles import LooksAhead
from callboard.tasks.handles import HasTasks
from callboard.writeback.handles import WritesBack

if TYPE_CHECKING:
    from callboard.client.client import Client


class GeneratedRuntime(HasTasks):
    _client: Client
    _session: None


class GeneratedSession(HasAnAgent, HasAContext, Learns, LooksAhead, HasTasks, WritesBack):
    _client: Client
    _session: str
