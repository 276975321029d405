"""The part of a session's handle that is about its goal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from callboard.client.parts import SessionPart

if TYPE_CHECKING:
    from callboard.agents.goals.events import GoalStatus
    from callboard.agents.goals.ops import GoalInfo


class HasAGoal(SessionPart):
    async def set_goal(self, objective: str, *, max_rounds: int = 50) -> GoalInfo:
        """While it is active, an agent that answers is told to go on, up to `max_rounds` times."""
        from callboard.agents.goals.ops import set_goal

        request = set_goal(session=self.name, objective=objective, max_rounds=max_rounds)
        return await self._client.call(request)

    async def goal(self) -> GoalInfo | None:
        """The unfinished goal, or else the last one."""
        from callboard.agents.goals.ops import list_goals

        return next(iter(await self._client.call(list_goals(session=self.name))), None)

    async def update_goal(
        self,
        status: GoalStatus | None = None,
        reason: str = "",
        *,
        objective: str | None = None,
        max_rounds: int | None = None,
    ) -> GoalInfo:
        """Pause, resume (`active`), block, complete or edit the goal, as a person."""
        from callboard.agents.goals.ops import UpdateGoal

        return await self._client.call(
            UpdateGoal(
                session=self.name,
                status=status,
                reason=reason,
                objective=objective,
                max_rounds=max_rounds,
            )
        )
