"""Completing a ticket that has a check, or that is to be merged. Either is one job."""

from typing import Annotated, Unpack

from pydantic import Field

from callboard.agents.conversations.service import Conversations
from callboard.jobs.commands import environment, shells
from callboard.jobs.commands.ops import command_maker
from callboard.jobs.commands.options import Inheritance, LocalSetup
from callboard.jobs.events import JobQueued, Terms
from callboard.jobs.pools.ops import set_pool
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel import api_keys
from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.operations import AbsolutePath, Name, operation
from callboard.teams import events as e
from callboard.teams.info import TicketInfo, describe_ticket
from callboard.teams.merging.copies import check_original
from callboard.teams.merging.job import Merge
from callboard.teams.ops import Asker, TeamName, tickets
from callboard.teams.ops.updates import TicketUpdate, check_allowed
from callboard.teams.service import Teams
from callboard.teams.state import NOTE_CHARS, Team, Ticket


@operation("ticket.submit")
def submit_ticket(
    core: Core,
    ticket: tickets.TicketName,
    *,
    team: TeamName = None,
    session: Asker = None,
    cwd: AbsolutePath,
    result: tickets.Prose = "",
    note: Annotated[str, Field(max_length=NOTE_CHARS)] = "",
    revision: Annotated[int, Field(ge=1)] | None = None,
    lease: Annotated[int, Field(ge=0)] | None = None,
    run: Name | None = None,
    job: Name | None = None,
    **inheritance: Unpack[Inheritance],
) -> TicketInfo:
    """Start the job that checks and merges a claimed ticket, which is done if that succeeds.

    The other arguments are as for completing it. Asking again meanwhile gives the same job, and a
    ticket that needs none is done at once.

    Args:
        cwd: Where the checks run, unless its holder has a worktree.
    """
    teams = core.service(Teams)
    own_team, by = teams.seated(team, session)
    board, target = teams.boards[own_team.id], tickets.get_ticket(core, own_team, ticket)
    guards = TicketUpdate(revision=revision, lease=lease, run=run, job=job)
    check_allowed(board, target, "complete", guards, by)
    if target.assignee and own_team.acceptance.integration:
        raise StaleError(
            f"{target.assignee} must claim {target.id} first: that prepares its worktree."
        )
    if not describe_ticket(board, target).needs_a_job:
        teams.change(own_team, e.TicketCompleted(target.id, result, by))
    elif not target.submission:
        queued = _job_for(core, own_team, target, cwd, inheritance)
        if queued.terms.pool:
            set_pool.function(core, queued.terms.pool, 1)
        teams.change(own_team, e.TicketSubmitted(target.id, queued.id, result, by))
        core.service(Jobs).admit([core.emit(queued)])
    if note.strip():
        teams.change(own_team, e.TicketNoted(target.id, note, by))
    return describe_ticket(board, core.entities.get(Ticket, target.id))


def _job_for(core: Core, team: Team, ticket: Ticket, cwd: str, given: Inheritance) -> JobQueued:
    """It is its holder's, who can read and cancel it. The merge queue is a pool of one."""
    assert ticket.holder
    holder, integration = team.members[ticket.holder], team.acceptance.integration
    checks = core.service(Teams).boards[team.id].checks_of(ticket)
    if integration:
        check_original(core, integration)
        cwd = integration.repository
    elif commission := core.service(Conversations).peek(holder.lineage).commission:
        cwd = commission.settings.cwd or cwd
    # A check runs what a model has written, whoever submits it.
    inherited = api_keys.without(given["inherited"] or environment.capture(), api_keys.known())
    setup = LocalSetup(inherited=inherited, umask=given["umask"], resources=given["resources"])
    make = command_maker(core, setup | {"env": {}, "shell": shells.AUTO, "pipefail": True}, cwd)
    command = make(_all_of(checks))
    label, pool = f"check {ticket.id}: {' && '.join(checks)}", None
    if integration:
        check = list(shells.argv_to_run(command)) if checks else []
        merge = Merge(integration, holder.name, ticket.id, ticket.work.subject, check)
        command = make(merge.argv())
        label, pool = f"merge {ticket.id} into {integration.branch}", f"merge:{team.name}"
    terms = Terms(team.acceptance.timeout_s, pool=pool, detached=True)
    return JobQueued(core.entities.new_id(Job), holder.lineage, terms, label=label, command=command)


def _all_of(checks: list[str]) -> str:
    """Each has a subshell, so that a `cd` or a comment in one does not reach the next."""
    return checks[0] if len(checks) == 1 else " && ".join(f"(\n{each}\n)" for each in checks)


@operation("ticket.verdict")
async def await_verdict(
    core: Core,
    ticket: tickets.TicketName,
    *,
    team: TeamName = None,
    session: Asker = None,
    job: Name,
) -> TicketInfo:
    """Wait until the job of a submitted ticket has ended, and reply with the ticket."""
    await core.service(Jobs).until_settled([job])
    return tickets.read_ticket.function(core, ticket, team=team, session=session)
