from typing import Annotated, ClassVar, Literal

from attrs import frozen
from pydantic import AfterValidator, Field

from callboard.keeper.processes import birth
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Operation, Request, operation
from callboard.sessions.events import (
    LineageCancelled,
    LineageCreated,
    RunEnded,
    RunOpened,
    SessionOpened,
)
from callboard.sessions.service import Sessions
from callboard.sessions.state import MAX_DEPTH, Lineage, Run, Session, with_ancestors


def _check_name(name: str) -> str:
    parts = name.split("/")
    if len(parts) > MAX_DEPTH:
        raise ValueError(f"sessions nest at most {MAX_DEPTH} deep")
    if not name.isprintable() or not all(part and part == part.strip() for part in parts):
        raise ValueError(
            f"{name!r} is not a session name. Use printable text with no spaces at its ends, "
            "and '/' only between a parent and its child"
        )
    return name


SessionName = Annotated[Name, AfterValidator(_check_name)]


@frozen
class SessionInfo:
    id: str
    """Of the lineage's present head."""
    name: str
    parent: str | None
    created_at: float


def describe(lineage: Lineage) -> SessionInfo:
    parent = lineage.key.rpartition("/")[0] or None
    return SessionInfo(lineage.head, lineage.key, parent, lineage.created_at)


@operation("session.open")
def open_session(core: Core, *, session: SessionName) -> SessionInfo:
    """Open a lineage's head, creating the lineage and its ancestors if need be."""
    sessions = core.service(Sessions)
    for name in with_ancestors(session):
        if not sessions.find(name):
            head = core.entities.new_id(Session)
            core.emit(LineageCreated(core.entities.new_id(Lineage), name, head))
            core.emit(SessionOpened(head, name))
    return describe(sessions.get(session))


@operation("session.list")
async def list_sessions(core: Core) -> list[SessionInfo]:
    """Every lineage, each before its children."""
    await core.committed()
    return [describe(lineage) for lineage in core.service(Sessions).all()]


class CancelSession(Request[None]):
    """End all that a lineage and its descendants own, and wait until it has ended."""

    op: ClassVar[str] = "session.cancel"
    cleans_up: ClassVar[bool] = True
    session: SessionName


def cancel_session(core: Core, request: CancelSession) -> None:
    lineage = core.service(Sessions).get(request.session)
    core.emit(LineageCancelled(lineage.id, lineage.key))


async def _cancel_done(core: Core, request: CancelSession, reply: None) -> None:
    for done in core.service(Sessions).after_cancel:
        await done(request.session)


class OpenRun(Request[str]):
    """Begin a run, to which jobs and waits can be attached. Replies with its id."""

    op: ClassVar[str] = "run.open"
    program: Name
    pid: Annotated[int, Field(ge=1, lt=1 << 31)]
    tenure: Name | None = None
    birth: Name | None = None


def open_run(core: Core, request: OpenRun) -> str:
    # In another container its pid means some other process, or none.
    seen = request.birth if request.birth and request.birth == birth(request.pid) else None
    id = core.entities.new_id(Run)
    core.emit(RunOpened(id, request.program, request.pid, request.tenure, seen))
    if request.tenure != core.store.tenure:
        core.service(Sessions).miss(id)
    return id


@operation("run.hold")
async def hold_run(core: Core, *, run: Name) -> None:
    """Never answered. An attached run keeps one open, to show that it is alive."""
    await core.service(Sessions).hold(core.entities.get(Run, run).id)


class EndRun(Request[None]):
    """End a run: cancel what is attached to it alone, and wait until that has ended."""

    op: ClassVar[str] = "run.end"
    run: Name
    how: Literal["finished", "interrupted"]
    refused: list[Name] = []
    """The broken-off runs whose jobs it would not reuse. Its ending leaves them as they were."""


def end_run(core: Core, request: EndRun) -> None:
    sessions = core.service(Sessions)
    if sessions.is_open(core.entities.get(Run, request.run).id):
        fates = (
            sessions.fate(earlier)
            for earlier in request.refused
            if any(link and link.id == request.run for link in sessions.chain(earlier))
        )
        keys_as = next((fate for fate in fates if fate != "open"), None)
        core.emit(RunEnded(request.run, request.how, keys_as))


async def _run_done(core: Core, request: EndRun, reply: None) -> None:
    for done in core.service(Sessions).after_run:
        await done(request.run)


OPERATIONS = (
    Operation(CancelSession, cancel_session, after=_cancel_done),
    Operation(OpenRun, open_run),
    Operation(EndRun, end_run, after=_run_done),
)
