"""A client holds a lineage for as long as its run is open, so a killed one holds nothing."""

import re
from collections.abc import Iterable
from itertools import count
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations import news
from callboard.agents.conversations.service import Conversations
from callboard.jobs.service import Jobs
from callboard.keeper.processes import birth, has_died
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.operations import Name, operation
from callboard.mcp.guests.events import GuestArrived, GuestEntered, GuestLeft
from callboard.mcp.guests.state import RESERVED_S, Guest
from callboard.sessions.ops import SessionName, open_session
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within


@frozen
class GuestInfo:
    session: str
    client: str
    project: str
    held: bool
    can_be_taken: bool
    live_jobs: int
    has_news: bool
    entered_at: float
    host_session: str | None
    host_pid: int | None


def _all(core: Core) -> list[Guest]:
    return list(core.entities.scan(Guest, core.every(Guest)))


def _holders(core: Core, guest: Guest) -> tuple[str, ...]:
    return tuple(filter(core.service(Sessions).is_open, guest.runs))


def _host_lives(guest: Guest) -> bool:
    pid, born = guest.host_pid, guest.host_birth
    return bool(pid and born and not has_died(pid, born))


def describe(core: Core, guest: Guest) -> GuestInfo:
    name, conversations = guest.lineage, core.service(Conversations)
    conversation = conversations.peek(name)
    reserved = guest.reserved and (core.now < guest.entered_at + RESERVED_S or _host_lives(guest))
    held = bool(_holders(core, guest)) or reserved or conversations.is_driven(conversation)
    live = sum(is_within(job.spec.lineage, name) for job in core.service(Jobs).live.values())
    has_news = bool(conversation.tracked or news.gather(core, conversation).mail)
    return GuestInfo(
        session=name,
        client=guest.client,
        project=guest.arrived.project,
        held=held,
        can_be_taken=guest.arrived.made and not held,
        live_jobs=live,
        has_news=has_news,
        entered_at=guest.entered_at,
        host_session=guest.host_session,
        host_pid=guest.host_pid,
    )


@operation("guest.list")
def list_guests(core: Core) -> list[GuestInfo]:
    """The lineages that MCP clients have used, the latest first."""
    core.service(Sessions).notice_crashes()
    return sorted((describe(core, each) for each in _all(core)), key=lambda each: -each.entered_at)


@operation("guest.enter")
async def enter_lineage(
    core: Core,
    *,
    run: Name | None,
    client: Name,
    project: Annotated[str, Field(min_length=1, max_length=4096)],
    session: SessionName | None = None,
    resume: SessionName | None = None,
    host_session: Name | None = None,
    host_pid: Annotated[int, Field(ge=1, lt=1 << 31)] | None = None,
) -> GuestInfo:
    """Hold a lineage for an MCP client, and let go of any other.

    That is `session`, which a person has named; or `resume`, which a model asks for; or else one
    that this make of client has left in this project, or a new one.

    Args:
        run: With none, it is only reserved for `host_session`, while `host_pid` lives.
    """
    sessions = core.service(Sessions)
    with core.step():  # A step of its own, as a refusal must come before any event.
        sessions.notice_crashes()

    def enter() -> GuestInfo:
        guests = {each.lineage: each for each in _all(core)}
        if name := resume:
            _check_resumable(core, guests.get(name), name, run)
        else:
            here = (each for each in guests.values() if each.arrived.project == project)
            name = session or _left_for(core, here, run, client, host_session, host_pid)
            name = name or _new_name(core, client)
        guest = guests.get(name)
        holders = _holders(core, guest) if guest else ()
        runs = tuple(dict.fromkeys([*holders, *filter(None, [run])]))
        pid = host_pid or (guest.host_pid if guest and runs else None)
        born = birth(pid) if pid else None  # It can fail, so it comes before any event.
        if guest is None:
            made, id = sessions.find(name) is None, core.entities.new_id(Guest)
            open_session.function(core, session=name)
            guest = core.emit(GuestArrived(id, name, client, project, made, session is not None))
        assert guest
        for other in guests.values():
            if other is not guest and run and run in other.runs:
                core.emit(GuestLeft(other.id, run))
        core.emit(GuestEntered(guest.id, runs, client, host_session, pid, born))
        return describe(core, guest)

    return await core.decide(enter)


def _check_resumable(core: Core, guest: Guest | None, name: str, run: str | None) -> None:
    if guest is None or not guest.arrived.made:
        raise NotFoundError(f"No MCP client has made a session named {name!r}.")
    if run not in guest.runs and describe(core, guest).held:
        raise CallboardError(f"The session {name!r} is in use by {guest.client}.")


def _left_for(
    core: Core,
    guests: Iterable[Guest],
    run: str | None,
    client: str,
    host_session: str | None,
    host_pid: int | None,
) -> str | None:
    """The host's own first, then one with work unfinished, then the latest."""
    ranked = []
    for guest in (each for each in guests if each.arrived.made):
        info = describe(core, guest)
        own = host_session is not None and guest.host_session == host_session
        own |= guest.reserved and guest.host_pid == host_pid and _host_lives(guest)
        # A host's hook may share what its server holds, but a second server may not.
        returning = own and not (run and set(_holders(core, guest)) - {run})
        if returning or not (info.held or guest.arrived.named or guest.client != client):
            ranked.append(
                (returning, bool(info.live_jobs or info.has_news), info.entered_at, guest.lineage)
            )
    return max(ranked)[-1] if ranked else None


def _new_name(core: Core, client: str) -> str:
    stem = "-".join(re.findall(r"[a-z0-9]+", client.lower()))[:40] or "mcp"
    names = (stem + f"-{number}" * (number > 1) for number in count(1))
    return next(name for name in names if core.service(Sessions).find(name) is None)
