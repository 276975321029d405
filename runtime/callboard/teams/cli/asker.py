"""Who a command speaks for, and in which team."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

from cyclopts import Parameter

from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.subcommands import Act, Shared
from callboard.client.runtime import Runtime
from callboard.kernel.errors import InvalidInputError
from callboard.teams.handles import Team
from callboard.teams.ops.roster import get_team

T = TypeVar("T")
TeamFlag = Annotated[str | None, Parameter(help="By default that of --session, or the only one.")]


def member(shared: Shared, doing: str) -> str:
    if shared.session is None:
        raise InvalidInputError(f"{doing} is for a member. Say who you are: --session NAME.")
    return shared.session


async def to_read(shared: Shared, runtime: Runtime, given: dict[str, Any]) -> dict[str, Any]:
    """Supplies the team: by default a member's own, or a person's only one."""
    if (team := given.get("team")) is None and shared.session is None:
        names = [each.name for each in await runtime.teams()]
        if len(names) != 1:
            known = ", ".join(names[:30]) or "none"
            raise InvalidInputError(f"Say which team you mean. The teams are: {known}.")
        team = names[0]
    return {"team": team}


async def to_change(shared: Shared, runtime: Runtime, given: dict[str, Any]) -> dict[str, Any]:
    """With no session it would be recorded as a person's doing, which no job may claim."""
    if shared.session is None:
        refuse_inside_a_job("Acting on a team with no --session")
    return await to_read(shared, runtime, given)


def on_team(
    shared: Shared, name: str | None, do: Callable[[Team], Awaitable[T]], *, reads: bool = False
) -> Act[T]:
    async def act(runtime: Runtime) -> T:
        meant = await (to_read if reads else to_change)(shared, runtime, {"team": name})
        info = await runtime._client.call(get_team(session=shared.session, **meant))
        return await do(Team(runtime._client, info.name, shared.session))

    return act
