# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="arg-type"
from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from callboard.client.client import Client
    from callboard.schedules.ops import ScheduleInfo


class GeneratedSchedule:
    _client: Client
    _schedule: str

    async def pause(self) -> ScheduleInfo:
        """Keep it from firing.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            CallboardError: It has ended, and so cannot be paused or resumed.
        """
        from callboard.schedules.ops import update_schedule

        return await self._client.call(update_schedule(schedule=self._schedule, action="pause"))

    async def resume(self) -> ScheduleInfo:
        """Let it fire again. What recurs does not catch up.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            CallboardError: It has ended, and so cannot be paused or resumed.
        """
        from callboard.schedules.ops import update_schedule

        return await self._client.call(update_schedule(schedule=self._schedule, action="resume"))

    async def delete(self) -> ScheduleInfo:
        """Delete it. What it has already started goes on.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            CallboardError: It has ended, and so cannot be paused or resumed.
        """
        from callboard.schedules.ops import update_schedule

        return await self._client.call(update_schedule(schedule=self._schedule, action="delete"))
