"""`callboard team`: the roster and its mail."""

from collections.abc import Callable
from typing import Annotated

from cyclopts import App, Parameter

from callboard.agents.conversations.messages import Letter, Sent, take_mail
from callboard.cli.subcommands import SHARED, Shared, TeamName, listing
from callboard.cli.text import plain, quoted
from callboard.client.runtime import Runtime
from callboard.kernel.operations import Request
from callboard.teams import members
from callboard.teams.events import Worktree
from callboard.teams.info import TeamInfo
from callboard.teams.ops.roster import (
    create_team,
    disband_team,
    get_team,
    join_team,
    leave_team,
    mail_team,
)
from callboard.teams.state import DEFAULT_MEMBERS

app = App(name="team")


@app.default
@app.command(name="list")
def list_teams(*, shared: Shared = SHARED) -> None:
    """List the teams."""

    def lines(teams: list[TeamInfo]) -> list[str]:
        rows = [(each.name, each.lead, len(each.members), _counts(each)) for each in teams]
        return listing("TEAM LEAD MEMBERS TICKETS", rows, "No teams.")

    shared.look(Runtime.teams, lines)


@app.command
def show(team: TeamName = None, *, shared: Shared = SHARED) -> None:
    """Show the members, and what each is doing."""

    async def act(runtime: Runtime) -> TeamInfo:
        return await runtime._client.call(get_team(**await shared.seat(runtime, team)))

    shared.look(act, _roster)


@app.command
def create(
    team: Annotated[str, Parameter(help="Its name.")],
    *,
    limit: Annotated[int, Parameter(help="Members besides the lead.")] = DEFAULT_MEMBERS,
    shared: Shared = SHARED,
) -> None:
    """Make a team, with --session as its lead."""
    request = create_team(session=shared.member("Leading a team"), team=team, limit=limit)
    _take_seat(shared, request, creating=True)


@app.command
def join(
    team: Annotated[str, Parameter(help="The team's name.")],
    *,
    name: Annotated[str | None, Parameter(help="Yours; by default from --session.")] = None,
    shared: Shared = SHARED,
) -> None:
    """Give --session a seat."""
    _take_seat(shared, join_team(session=shared.member("Joining a team"), team=team, name=name))


def _take_seat(shared: Shared, request: Request[TeamInfo], *, creating: bool = False) -> None:
    shared.change(lambda runtime: runtime._client.call(request), _roster, creating=creating)


@app.command
def send(
    text: Annotated[str, Parameter(help="The message.")],
    /,
    *,
    to: Annotated[str | None, Parameter(help="A member; by default all the others.")] = None,
    quiet: Annotated[bool, Parameter(help="Wake nobody.")] = False,
    key: Annotated[str | None, Parameter(help="Send it once, however often you ask.")] = None,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """Write to one member, or to all."""

    async def act(runtime: Runtime) -> list[Sent]:
        request = mail_team(
            to=to, text=text, lane="quiet" if quiet else "steer", key=key,
            **await shared.seat(runtime, team),
        )  # fmt: skip
        return await runtime._client.call(request)

    def lines(sent: list[Sent]) -> list[str]:
        rows = [(each.id, each.to, each.status, each.lane) for each in sent]
        return listing("ID TO STATUS LANE", rows, "There is nobody else in the team.")

    shared.change_team(act, lines)


@app.command
def inbox(*, shared: Shared = SHARED) -> None:
    """Take the unread mail of --session. Each message is shown once."""
    name = shared.member("Reading mail")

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
    _unseat(shared, None, leave_team, f"{shared.member('Leaving a team')} has left its team.")


@app.command
def dismiss(
    member: Annotated[str, Parameter(help="Its name in the team.")],
    /,
    *,
    team: TeamName = None,
    shared: Shared = SHARED,
) -> None:
    """Unseat a member, and cancel it if the lead started it."""
    _unseat(shared, team, leave_team, f"Dismissed {member}.", member=member)


@app.command
def disband(team: Annotated[str, Parameter(help="Its name.")], *, shared: Shared = SHARED) -> None:
    """Dismiss everyone, and delete the unfinished tickets."""
    _unseat(shared, team, disband_team, f"Disbanded {team}.")


def _unseat(
    shared: Shared,
    team: str | None,
    kind: Callable[..., Request[list[Worktree]]],
    done: str,
    **fields: str,
) -> None:
    async def act(runtime: Runtime) -> dict[str, list[str]]:
        request = kind(**await shared.seat(runtime, team) | fields)
        return {"kept": await members.clear(await runtime._client.call(request))}

    shared.change_team(act, lambda reply: map(plain, [done, *reply["kept"]]))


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
