"""`callboard team`: the roster and its mail."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from callboard.agents.conversations.messages import Letter, Sent, take_mail
from callboard.agents.conversations.values import Permissions
from callboard.cli import options
from callboard.cli.derived import Commands
from callboard.cli.persons_only import refuse_inside_a_job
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
        *([plain(f"Check: {team.check}")] if team.check else []),
        *([f"Merges into: {team.integration.branch}"] if team.integration else []),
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
    check: Annotated[str | None, Parameter(help="A command that every ticket must pass.")] = None,
    check_timeout: Annotated[
        str, Parameter(help="For one ticket's checks and merge; by default 1h.")
    ] = "1h",
    merge: Annotated[
        bool, Parameter(help="Merge finished tickets into TEAM/integration, in this repository.")
    ] = False,
    shared: Shared = SHARED,
) -> None:
    """Make a team, with --session as its lead."""
    request = create_team(
        team,
        session=member(shared, "Leading a team"),
        limit=limit,
        check=check,
        check_timeout=options.seconds_of(check_timeout, "a time-out"),
        merge="." if merge else None,
    )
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
def start(
    name: Annotated[str, Parameter(help="Its name in the team.")],
    prompt: Annotated[str, Parameter(help="Its first request.")] = "Work through the board.",
    /,
    *,
    model: Annotated[str, Parameter(help="A name, as in acp:claude or anthropic:NAME.")],
    fallback: Annotated[
        list[str] | None,
        Parameter(help="Takes over at an outside agent's usage limit; repeat it.", json_list=False),
    ] = None,
    base_url: Annotated[str | None, Parameter(help="The endpoint, if not the provider's.")] = None,
    worktree: Annotated[bool, Parameter(help="Give it a Git worktree of its own.")] = False,
    yes: Annotated[bool, Parameter(help="Run commands and write files without asking.")] = False,
    allow: options.Allow = None,
    permissions: Annotated[Permissions, Parameter(help="By default, ask.")] = "ask",
    tools: Annotated[
        str | None, Parameter(help="By default jobs,todos,agents,files,context,team.")
    ] = None,
    pass_key: options.PassKeys = None,
    handoff: Annotated[
        Literal["confirm", "notify", "auto"] | None,
        Parameter(help="When a handoff is due: ask, only say so, or make it."),
    ] = None,
    team: TeamFlag = None,
    shared: Shared = SHARED,
) -> None:
    """Add a member that the daemon keeps going, after this terminal has closed too."""
    from callboard.agents.cli.agent import handoff_settings

    refuse_inside_a_job("Choosing a member's model and permissions")
    granted = "full" if yes and permissions != "read-only" else permissions

    async def act(runtime: Runtime) -> dict[str, Any]:
        board: Team = await on_team(shared, team, _itself)(runtime)
        job = await board.start(
            name,
            prompt,
            detach=True,
            worktree=worktree,
            model=model,
            base_url=base_url,
            fallback=fallback or (),
            permissions=granted,
            allow=["tool:*"] if yes else allow or (),
            tools=None if tools is None else options.names_in(tools),
            pass_keys=options.names_in(pass_key),
        )
        seat = next(each for each in (await board.info()).members if each.name == name)
        if changes := handoff_settings(None, handoff, None):
            await (await runtime.session(seat.session)).configure_handoff(**changes)
        return {"member": name, "session": seat.session, "job": job.id, "worktree": seat.worktree}

    def lines(started: dict[str, Any]) -> Iterator[str]:
        yield plain(f"Started {name} as {started['job']}, in the session {started['session']}.")
        if started["worktree"]:
            yield plain(f"It works in {started['worktree'].path}")
        if granted in ("ask", "workspace-write"):
            yield "What it must ask waits for you on the page, or in `callboard approve`."

    shared.change(act, lines)


async def _itself(team: Team) -> Team:
    return team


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
