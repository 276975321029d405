"""The part of a session's handle that is about its goal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from callboard.client.parts import SessionPart

if TYPE_CHECKING:
    from callboard.agents.goals.ops import GoalInfo


class HasAGoal(SessionPart):
    async def goal(self) -> GoalInfo | None:
        """The unfinished goal, or else the last one, or None. It saves nothing."""
        from callboard.agents.goals.ops import list_goals

        return next(iter(await self._client.call(list_goals(session=self.name))), None)
