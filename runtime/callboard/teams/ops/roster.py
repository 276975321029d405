"""Making a team, joining and leaving it, and writing to all of it."""

from functools import partial
from typing import Annotated, Unpack

from attrs import evolve
from pydantic import Field

from callboard.agents.background.service import Detached
from callboard.agents.conversations.messages import (
    Draft,
    Sent,
    check_message,
    is_closed,
    send_to,
)
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.values import Settings
from callboard.agents.mail.events import Lane
from callboard.agents.subagents.ops import (
    StartedSubagent,
    Text,
    original_of,
    start_subagent,
)
from callboard.jobs.options import Timeout
from callboard.kernel import origins
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.methods import method
from callboard.kernel.operations import AbsolutePath, Model, Name, Wire, operation
from callboard.kernel.scopes import off_loop
from callboard.sessions.events import LineageCancelled
from callboard.sessions.ops import SessionName, open_session
from callboard.sessions.service import Sessions
from callboard.teams import events as e
from callboard.teams.events import CHECK_TIMEOUT_S
from callboard.teams.info import TeamInfo, describe_team
from callboard.teams.merging import branches
from callboard.teams.merging.copies import check_original, original_of_branch
from callboard.teams.ops import Asker, Check, TeamName
from callboard.teams.service import Teams
from callboard.teams.state import DEFAULT_MEMBERS, LEAD, MAX_MEMBERS, Team

_LABEL_CHARS = 64
Label = Annotated[str, Field(pattern=rf"^\w[\w-]{{0,{_LABEL_CHARS - 1}}}$")]
_RESERVED = (LEAD, "all", "parent", "person", "runtime")


def _led_by(core: Core, session: str | None, name: str | None, doing: str) -> Team:
    team, asker = core.service(Teams).seated(name, session)
    if asker not in (None, LEAD):
        raise CallboardError(f"Only the lead of {team.name}, or a person, can {doing}.")
    return team


def _check_unseated(teams: Teams, lineage: str) -> None:
    if seat := teams.seats.get(lineage):
        raise InvalidInputError(
            f"{lineage} is already {seat.name} in {teams.of(seat).name}. A session has one seat."
        )


def _check_room(team: Team, name: str) -> None:
    reserved = (*_RESERVED, e.INTEGRATION) if team.acceptance.integration else _RESERVED
    if name in team.members or name.casefold() in reserved:
        raise InvalidInputError(f"The name {name!r} is taken in {team.name}. Choose another.")
    if len(team.members) > team.limit:
        raise CallboardError(f"{team.name} is full: it has {team.limit} members besides its lead.")


@method("Session.create_team", rename={"team": "name"}, returns="Team")
@operation("team.create")
async def create_team(
    core: Core,
    team: Label,
    *,
    session: SessionName,
    limit: Annotated[int, Field(ge=1, le=MAX_MEMBERS)] = DEFAULT_MEMBERS,
    check: Check | None = None,
    check_timeout: Annotated[Timeout, Wire("check_timeout_s")] = CHECK_TIMEOUT_S,
    merge: AbsolutePath | None = None,
) -> TeamInfo:
    """Make a team with this session as its lead. Its lead may ask again, and gets the same one.

    Args:
        team: The team's name.
        limit: How many members it may have, besides the lead.
        check: A shell command that every ticket must pass before it is done.
        check_timeout: Seconds for one ticket's checks, with its merge.
        merge: A folder in a Git repository. Finished tickets are merged there, one at a time, into
            the new branch `TEAM/integration`.

    Raises:
        InvalidInputError: Another session leads a team of that name, or this one has a seat
            elsewhere, or the team exists without that `check` or `merge`.
        CallboardError: Git could not make the branch.
    """
    teams, integration, check = core.service(Teams), None, (check or "").strip() or None

    def existing() -> Team | None:
        if (found := teams.live.get(team)) is None:
            _check_unseated(teams, session)
        elif found.lead != session:
            raise InvalidInputError(
                f"There is already a team {team}, led by {found.lead}. Join it."
            )
        elif check not in (None, found.acceptance.check) or (
            merge and not found.acceptance.integration
        ):
            raise InvalidInputError(
                f"{team} was made without that check or merging, and keeps its own. Disband it, "
                "or make another team."
            )
        return found

    def create() -> TeamInfo:
        if found := existing():
            return describe_team(core, found)
        open_session.function(core, session=session)  # Only now, so that a refusal leaves none.
        id, acceptance = core.entities.new_id(Team), e.Acceptance(check, check_timeout, integration)
        created: Team = core.emit(e.TeamCreated(id, team, session, limit, acceptance))
        teams.add(created)
        teams.seat(e.MemberJoined(created.id, LEAD, session))
        return describe_team(core, created)

    if merge and not existing():
        beginning = partial(branches.begin, team, merge, origins.origin_of(core.store))
        integration = await off_loop(beginning, writes=True)
    return await core.decide(create)


@method("Session.join", returns="Team")
@operation("team.join")
def join_team(
    core: Core, team: Name, *, session: SessionName, name: Label | None = None
) -> TeamInfo:
    """Give this session a seat in a team. Whoever has that seat may ask again.

    Args:
        team: The team's name.
        name: The member's. By default the one that it has, or else the last part of the session's.

    Raises:
        NotFoundError: There is no such team.
        InvalidInputError: The name is taken, or the session has another seat.
        CallboardError: The team is full.
    """
    teams = core.service(Teams)
    joined, seat = teams.get(team), teams.seats.get(session)
    if not (seat and seat.id == joined.id and name in (None, seat.name)):
        _check_unseated(teams, session)
        name = name or session.rpartition("/")[2]
        join_team(session=session, team=team, name=name)  # Checks it: a session's name is freer.
        _check_room(joined, name)
        open_session.function(core, session=session)
        teams.seat(e.MemberJoined(joined.id, name, session))
    return describe_team(core, joined)


class Checkout(Model):
    repository: Annotated[str, Field(max_length=4096)]
    path: Annotated[str, Field(max_length=4096)]
    branch: Name


@operation("team.start")
def start_member(
    core: Core,
    *,
    team: TeamName = None,
    session: Asker = None,
    name: Label,
    prompt: Text,
    fork: bool = False,
    settings: Settings = Settings(),
    worktree: Checkout | None = None,
    **detached: Unpack[Detached],
) -> StartedSubagent:
    """Start a subagent of the lead's in a seat. Mail or a ready ticket sets it going again."""
    led = _led_by(core, session, team, "start members")
    _check_room(led, name)
    if integration := led.acceptance.integration:
        check_original(core, integration)
        path = integration.worktree_of(name).path
        if not worktree or worktree.path != path:
            raise InvalidInputError(
                f"{led.name} merges its tickets, so {name} must work in {path}."
            )
    starting = start_subagent(
        session=led.lead,
        prompt=prompt,
        name=name,
        fork=fork,
        continuable=True,
        settings=settings,
        member=True,
        **detached,
    )
    started = start_subagent.handler(core, starting)
    checked_out = e.Worktree(**dict(worktree)) if worktree else None
    core.service(Teams).seat(e.MemberJoined(led.id, name, started.session, checked_out))
    return started


@method(
    "Team.leave", doc="Give up this seat. Its tickets reopen.", without=("member",), returns="None"
)
@operation("team.leave")
def leave_team(
    core: Core,
    *,
    team: TeamName = None,
    session: Asker = None,
    member: Name | None = None,
) -> list[e.Worktree]:
    """Give up a seat, or dismiss `member`. Replies with its worktree, for the caller to clear.

    Raises:
        InvalidInputError: The lead cannot leave. It can disband the team.
    """
    teams = core.service(Teams)
    own_team, asker = teams.seated(team, session)
    leaver = teams.member(own_team, member or asker or "")
    if leaver.name == LEAD:
        raise InvalidInputError(f"The lead cannot leave {own_team.name}. It can disband it.")
    if leaver.name == asker:  # It is still at work in its worktree, if it has one.
        teams.unseat(own_team, leaver.name)
        return []
    return _dismiss(core, _led_by(core, session, team, "dismiss a member"), [leaver])


def _dismiss(core: Core, team: Team, members: list[e.MemberJoined]) -> list[e.Worktree]:
    """Those that the lead started are its own to cancel. Others only lose their seats."""
    for member in members:
        core.service(Teams).unseat(team, member.name)
        if member.lineage == f"{team.lead}/{member.name}" and is_subagent(core, member.lineage):
            lineage = core.service(Sessions).get(member.lineage)
            core.emit(LineageCancelled(lineage.id, lineage.name))
    if integration := team.acceptance.integration:
        original, tip = original_of_branch(core, integration), branches.tip_of(integration)
        worktrees = (integration.worktree_of(member.name) for member in members)
        return [evolve(each, original=original, merges_into=tip) for each in worktrees]
    peek = core.service(Conversations).peek
    return [
        evolve(member.worktree, original=original_of(core, peek(member.lineage).commission))
        for member in members
        if member.worktree
    ]


def is_subagent(core: Core, lineage: str) -> bool:
    return core.service(Conversations).peek(lineage).commission is not None


@operation("team.disband")
def disband_team(core: Core, *, team: TeamName = None, session: Asker = None) -> list[e.Worktree]:
    """Dismiss everyone, and delete the tickets that are left. Replies with the worktrees."""
    teams, led = core.service(Teams), _led_by(core, session, team, "disband it")
    board, by = teams.boards[led.id], LEAD if session else None
    for id in list(board.live):
        teams.change(led, e.TicketDeleted(id, by))
    worktrees = _dismiss(core, led, list(led.members.values()))
    board.wake_all()
    core.emit(e.TeamDisbanded(led.id))
    teams.remove(led)
    return worktrees


@method("Team.info")
@operation("team.get", reads=True)
def get_team(core: Core, *, team: TeamName = None, session: Asker = None) -> TeamInfo:
    """A team's roster, with what each member is doing, and its counts of tickets.

    Raises:
        NotFoundError: There is no such team, or the session is not in it.
    """
    return describe_team(core, core.service(Teams).seated(team, session)[0])


@method("Runtime.teams")
@operation("team.list", reads=True)
def list_teams(core: Core) -> list[TeamInfo]:
    """Every team that has not been disbanded."""
    return [describe_team(core, team) for team in core.service(Teams).live.values()]


@operation("team.send")
def mail_team(
    core: Core,
    *,
    team: TeamName = None,
    session: Asker = None,
    to: Name | None = None,
    text: Text,
    lane: Lane = "steer",
    key: Name | None = None,
) -> list[Sent]:
    """Write to one member, or with no `to`, to all the others. All are sent, or none."""
    teams = core.service(Teams)
    own_team, asker = teams.seated(team, session)
    if to is None:
        peek = core.service(Conversations).peek
        others = (member for member in own_team.members.values() if member.name != asker)
        lineages = [member.lineage for member in others if not is_closed(peek(member.lineage))]
    elif to == asker:
        raise InvalidInputError(f"You are {asker} yourself. Write to another member.")
    else:
        lineages = [teams.member(own_team, to).lineage]
    message = Draft(text, lane, session, key)
    for lineage in lineages:
        check_message(core, message, lineage)
    return [send_to(core, message, lineage) for lineage in lineages]
