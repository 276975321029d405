"""`callboard team`: the roster and its mail."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from cyclopts import App, Parameter

from callboard.agents.conversations.messages import Letter, Sent, take_mail
from callboard.cli.derived import Commands
from callboard.cli.subcommands import SHARED, Shared, listing
from callboard.cli.text import plain, quoted
from callboard.client.runtime import Runtime
from callboard.teams.cli.asker import TeamFlag, member, on_team, to_read
from callboard.teams.handles import Team
from callboard.teams.info import TeamInfo
from callboard.teams.ops.roster import (
    create_team,
    get_team,
    join_team,
    list_teams,
)
from callboard.teams.state import DEFAULT_MEMBERS

app = App(name="team")
commands = Commands(app)


def _counts(team: TeamInfo) -> str:
    return ", ".join(f"{n:,} {status}" for status, n in team.counts.items() if n) or "none"


def _roster(team: TeamInfo) -> list[str]:
    rows = [
        (each.name, each.session, each.status, ",".join(each.tickets), each.unread, each.doing)
        for each in team.members
    ]
    return [
        f"Team {team.name}. Tickets: {_counts(team)}.",
        *listing("MEMBER SESSION STATUS HOLDS UNREAD DOING", rows, ""),
        *(plain(f"{m.name} works in {m.worktree.path}") for m in team.members if m.worktree),
        *(["Deadlock:", quoted(team.deadlock)] if team.deadlock else []),
    ]


def _teams(teams: list[TeamInfo]) -> list[str]:
    rows = [(each.name, each.lead, len(each.members), _counts(each)) for each in teams]
    return listing("TEAM LEAD MEMBERS TICKETS", rows, "No teams.")


async def _as_joiner(shared: Shared, _: Runtime, given: dict[str, Any]) -> dict[str, Any]:
    return {"session": member(shared, "Joining a team")}


app.default(commands.add("list", list_teams, _teams, help="List the teams."))
commands.add(
    "show",
    get_team,
    _roster,
    help="Show the members, and what each is doing.",
    spelled={"team": "TEAM --team"},
    supply=to_read,
)


@app.command
def create(
    team: Annotated[str, Parameter(help="Its name.")],
    *,
    limit: Annotated[int, Parameter(help="Members besides the lead.")] = DEFAULT_MEMBERS,
    shared: Shared = SHARED,
) -> None:
    """Make a team, with --session as its lead."""
    request = create_team(session=member(shared, "Leading a team"), team=team, limit=limit)
    shared.change(lambda runtime: runtime._client.call(request), _roster, creating=True)


commands.add(
    "join",
    join_team,
    _roster,
    help="Give --session a seat.",
    spelled={"team": "TEAM --team"},
    supply=_as_joiner,
)


@app.command
def send(
    text: Annotated[str, Parameter(help="The message.")],
    /,
    *,
    to: Annotated[str | None, Parameter(help="A member; by default all the others.")] = None,
    quiet: Annotated[bool, Parameter(help="Wake nobody.")] = False,
    key: Annotated[str | None, Parameter(help="Send it once, however often you ask.")] = None,
    team: TeamFlag = None,
    shared: Shared = SHARED,
) -> None:
    """Write to one member, or to all."""

    def lines(sent: list[Sent]) -> list[str]:
        rows = [(each.id, each.to, each.status, each.lane) for each in sent]
        return listing("ID TO STATUS LANE", rows, "There is nobody else in the team.")

    act = on_team(shared, team, lambda it: it.send(text, to=to, wake=not quiet, key=key))
    shared.change(act, lines)


@app.command
def inbox(*, shared: Shared = SHARED) -> None:
    """Take the unread mail of --session. Each message is shown once."""
    name = member(shared, "Reading mail")

    async def act(runtime: Runtime) -> list[Letter]:
        client = runtime._client
        return await client.call(take_mail(session=name, run=await client.open_run()))

    def shown(letter: Letter) -> str:
        author = {"person": "a person", "runtime": "the runtime"}.get(letter.origin)
        head = f"{letter.id} from {author or f'the agent {letter.sender}'}"
        return f"{plain(head)}{' (repeated)' * letter.repeated}\n{quoted(letter.text)}"

    shared.change(act, lambda letters: map(shown, letters) if letters else ["No unread mail."])


@app.command
def leave(*, shared: Shared = SHARED) -> None:
    """Give up the seat of --session. Its tickets reopen."""
    _unseat(shared, None, Team.leave, f"{member(shared, 'Leaving a team')} has left its team.")


@app.command
def dismiss(
    member: Annotated[str, Parameter(help="Its name in the team.")],
    /,
    *,
    team: TeamFlag = None,
    shared: Shared = SHARED,
) -> None:
    """Unseat a member, and cancel it if the lead started it."""
    _unseat(shared, team, lambda it: it.dismiss(member), f"Dismissed {member}.")


@app.command
def disband(team: Annotated[str, Parameter(help="Its name.")], *, shared: Shared = SHARED) -> None:
    """Dismiss everyone, and delete the unfinished tickets."""
    _unseat(shared, team, Team.disband, f"Disbanded {team}.")


def _unseat(
    shared: Shared,
    name: str | None,
    unseat: Callable[[Team], Awaitable[list[str] | None]],
    done: str,
) -> None:
    async def act(team: Team) -> dict[str, list[str]]:
        return {"kept": await unseat(team) or []}

    shared.change(on_team(shared, name, act), lambda reply: map(plain, [done, *reply["kept"]]))
