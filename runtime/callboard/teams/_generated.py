# Do not edit. After a change or a conflict, run `python -m scripts.generate`.
# mypy: disable-error-code="arg-type"
from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from callboard.client.client import Client
    from callboard.teams.info import TeamInfo


class GeneratedTeam:
    _client: Client
    _team: str
    _session: str | None

    async def leave(self) -> None:
        """Give up this seat. Its tickets reopen.

        The change is saved when this returns. A cancelled call may still have made it.

        Raises:
            InvalidInputError: The lead cannot leave. It can disband the team.
        """
        from callboard.teams.ops.roster import leave_team

        await self._client.call(leave_team(team=self._team, session=self._session))

    async def info(self) -> TeamInfo:
        """A team's roster, with what each member is doing, and its counts of tickets.

        It saves nothing, so cancelling it leaves nothing.

        Raises:
            NotFoundError: There is no such team, or the session is not in it.
        """
        from callboard.teams.ops.roster import get_team

        return await self._client.call(get_team(team=self._team, session=self._session))
