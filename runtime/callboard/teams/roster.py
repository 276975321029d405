"""Making a team, joining and leaving it, and writing to all of it."""

from typing import Annotated, ClassVar

from attrs import evolve
from pydantic import Field

from callboard.agents.conversations.messages import (
    SendMessage,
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
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.operations import Model, Name, Operation, Request, operation
from callboard.sessions.events import LineageCancelled
from callboard.sessions.ops import SessionName, open_session
from callboard.sessions.service import Sessions
from callboard.teams import events as e
from callboard.teams.board import Board
from callboard.teams.info import TeamInfo, describe_team
from callboard.teams.service import Teams
from callboard.teams.state import DEFAULT_MEMBERS, LEAD, MAX_MEMBERS, Team

Label = Annotated[str, Field(pattern=r"^\w[\w-]{0,63}$")]
_RESERVED = (LEAD, "all", "parent", "person", "runtime")


class InTeam(Model):
    team: Name | None = None
    """By default, the team of `session`."""
    session: SessionName | None = None
    """The member that asks. With none, a person does."""


def led_by_asker(core: Core, request: InTeam, what: str) -> Team:
    team, name = core.service(Teams).seated(request.team, request.session)
    if name not in (None, LEAD):
        raise CallboardError(f"Only the lead of {team.key}, or a person, can {what}.")
    return team


def _check_unseated(teams: Teams, lineage: str) -> None:
    if seat := teams.seats.get(lineage):
        raise InvalidInputError(
            f"{lineage} is already {seat.name} in {teams.of(seat).key}. A session has one seat."
        )


def _check_room(team: Team, name: str) -> None:
    if name in team.members or name.casefold() in _RESERVED:
        raise InvalidInputError(f"The name {name!r} is taken in {team.key}. Choose another.")
    if len(team.members) > team.limit:
        raise CallboardError(f"{team.key} is full: it has {team.limit} members besides its lead.")


class CreateTeam(Request[TeamInfo]):
    """Make a team with this session as its lead. Its lead may ask again, and gets the same one."""

    op: ClassVar[str] = "team.create"
    session: SessionName
    team: Label
    limit: Annotated[int, Field(ge=1, le=MAX_MEMBERS)] = DEFAULT_MEMBERS


def create_team(core: Core, request: CreateTeam) -> TeamInfo:
    teams, lead = core.service(Teams), request.session
    if (team := teams.live.get(request.team)) is None:
        _check_unseated(teams, lead)
        open_session.function(core, session=lead)  # Only now, so that a refusal leaves none.
        id = core.entities.new_id(Team)
        team = core.emit(e.TeamCreated(id, request.team, lead, request.limit))
        teams.live[request.team], teams.boards[id] = team, Board()
        teams.seat(e.MemberJoined(id, LEAD, lead))
    elif team.lead != lead:
        raise InvalidInputError(f"There is already a team {team.key}, led by {team.lead}. Join it.")
    return describe_team(core, team)


class JoinTeam(Request[TeamInfo]):
    """Take a seat under `name`. Whoever has that seat may ask again."""

    op: ClassVar[str] = "team.join"
    session: SessionName
    team: Name
    name: Label | None = None
    """By default the seat that it has, or else the last part of the session's name."""


def join_team(core: Core, request: JoinTeam) -> TeamInfo:
    teams, lineage = core.service(Teams), request.session
    team, seat = teams.get(request.team), teams.seats.get(lineage)
    if not (seat and seat.id == team.id and request.name in (None, seat.name)):
        _check_unseated(teams, lineage)
        name = request.name or lineage.rpartition("/")[2]
        JoinTeam(session=lineage, team=team.key, name=name)  # A session's name is freer.
        _check_room(team, name)
        open_session.function(core, session=lineage)
        teams.seat(e.MemberJoined(team.id, name, lineage))
    return describe_team(core, team)


class Checkout(Model):
    repository: Annotated[str, Field(max_length=4096)]
    path: Annotated[str, Field(max_length=4096)]
    branch: Name


class StartMember(Request[StartedSubagent], InTeam):
    """Start a subagent of the lead's in a seat. Mail or a ready ticket sets it going again."""

    op: ClassVar[str] = "team.start"
    name: Label
    prompt: Text
    fork: bool = False
    settings: Settings = Field(default_factory=Settings)
    worktree: Checkout | None = None


def start_member(core: Core, request: StartMember) -> StartedSubagent:
    team = led_by_asker(core, request, "start members")
    _check_room(team, request.name)
    starting = start_subagent(
        session=team.lead, prompt=request.prompt, name=request.name, fork=request.fork,
        continuable=True, settings=request.settings,
    )  # fmt: skip
    started: StartedSubagent = start_subagent.handler(core, starting)
    worktree = e.Worktree(**dict(request.worktree)) if request.worktree else None
    core.service(Teams).seat(e.MemberJoined(team.id, request.name, started.session, worktree))
    return started


class LeaveTeam(Request[list[e.Worktree]], InTeam):
    """Give up a seat, or dismiss `member`. Replies with its worktree, for the caller to clear."""

    op: ClassVar[str] = "team.leave"
    member: Name | None = None


def leave_team(core: Core, request: LeaveTeam) -> list[e.Worktree]:
    teams = core.service(Teams)
    team, asker = teams.seated(request.team, request.session)
    member = teams.member(team, request.member or asker or "")
    if member.name == LEAD:
        raise InvalidInputError(f"The lead cannot leave {team.key}. It can disband it.")
    if member.name == asker:  # It is still at work in its worktree, if it has one.
        teams.unseat(team, member.name)
        return []
    led_by_asker(core, request, "dismiss a member")
    return _dismiss(core, team, [member])


def _dismiss(core: Core, team: Team, members: list[e.MemberJoined]) -> list[e.Worktree]:
    """Those that the lead started are its own to cancel. Others only lose their seats."""
    for member in members:
        core.service(Teams).unseat(team, member.name)
        if member.lineage == f"{team.lead}/{member.name}" and is_subagent(core, member.lineage):
            lineage = core.service(Sessions).get(member.lineage)
            core.emit(LineageCancelled(lineage.id, lineage.key))
    peek = core.service(Conversations).peek
    return [
        evolve(member.worktree, original=original_of(core, peek(member.lineage).commission))
        for member in members
        if member.worktree
    ]


def is_subagent(core: Core, lineage: str) -> bool:
    return core.service(Conversations).peek(lineage).commission is not None


class DisbandTeam(Request[list[e.Worktree]], InTeam):
    """Dismiss everyone, and delete the tickets that are left. Replies with the worktrees."""

    op: ClassVar[str] = "team.disband"


def disband_team(core: Core, request: DisbandTeam) -> list[e.Worktree]:
    teams, team = core.service(Teams), led_by_asker(core, request, "disband it")
    board, by = teams.boards[team.id], LEAD if request.session else None
    for id in list(board.live):
        teams.change(team, e.TicketDeleted(id, by))
    worktrees = _dismiss(core, team, list(team.members.values()))
    for finished in (*board.listeners, *board.onlookers):
        finished()
    core.emit(e.TeamDisbanded(team.id))
    del teams.live[team.key], teams.boards[team.id]
    return worktrees


@operation("team.get")
def get_team(
    core: Core, *, team: Name | None = None, session: SessionName | None = None
) -> TeamInfo:
    """A team's roster, with what each member is doing, and its counts of tickets.

    Args:
        team: By default, the team of `session`.
        session: The member that asks. With none, a person does.
    """
    return describe_team(core, core.service(Teams).seated(team, session)[0])


@operation("team.list")
def list_teams(core: Core) -> list[TeamInfo]:
    """Every team that has not been disbanded."""
    return [describe_team(core, team) for team in core.service(Teams).live.values()]


class MailTeam(Request[list[Sent]], InTeam):
    """Write to one member, or with no `to`, to all the others. All are sent, or none."""

    op: ClassVar[str] = "team.send"
    to: Name | None = None
    text: Text
    lane: Lane = "steer"
    key: Name | None = None


def mail_team(core: Core, request: MailTeam) -> list[Sent]:
    teams = core.service(Teams)
    team, asker = teams.seated(request.team, request.session)
    if request.to is None:
        peek = core.service(Conversations).peek
        others = (member for member in team.members.values() if member.name != asker)
        lineages = [member.lineage for member in others if not is_closed(peek(member.lineage))]
    elif request.to == asker:
        raise InvalidInputError(f"You are {asker} yourself. Write to another member.")
    else:
        lineages = [teams.member(team, request.to).lineage]
    common = request.model_dump(include={"text", "lane", "key"})
    message = SendMessage(to=request.to or "all", sender=request.session, **common)
    for lineage in lineages:
        check_message(core, message, lineage)
    return [send_to(core, message, lineage) for lineage in lineages]


OPERATIONS = (
    Operation(CreateTeam, create_team),
    Operation(JoinTeam, join_team),
    Operation(StartMember, start_member),
    Operation(LeaveTeam, leave_team),
    Operation(DisbandTeam, disband_team),
    Operation(MailTeam, mail_team),
)
