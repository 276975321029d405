from typing import Annotated, Literal

from attrs import frozen
from pydantic import AfterValidator, Field

from callboard.keeper.processes import birth
from callboard.kernel.core import Core
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, Wire, operation
from callboard.kernel.slices import Sliced
from callboard.sessions.events import (
    LineageCancelled,
    LineageCreated,
    RunEnded,
    RunOpened,
    SessionOpened,
)
from callboard.sessions.service import Sessions
from callboard.sessions.state import MAX_DEPTH, Lineage, Run, Session, parent_of, with_ancestors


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
Ending = Literal["finished", "interrupted"]


@frozen
class SessionInfo:
    id: str
    """Of the lineage's present head."""
    name: str
    parent: str | None
    created_at: float


def describe(lineage: Lineage) -> SessionInfo:
    parent = parent_of(lineage.name) or None
    return SessionInfo(lineage.head, lineage.name, parent, lineage.created_at)


@operation("session.open")
def open_session(core: Core, *, session: SessionName) -> SessionInfo:
    """Open a lineage's head, creating the lineage and its ancestors if need be.

    Args:
        session: The lineage's name, with "/" between a parent and its child.
    """
    sessions = core.service(Sessions)
    for name in with_ancestors(session):
        if not sessions.find(name):
            head = core.entities.new_id(Session)
            core.emit(LineageCreated(core.entities.new_id(Lineage), name, head))
            core.emit(SessionOpened(head, name))
    return describe(sessions.get(session))


@method("Runtime.sessions")
@operation("session.list", reads=True)
async def list_sessions(core: Core) -> list[SessionInfo]:
    """Every lineage, each before its children."""
    await core.committed()
    return [describe(lineage) for lineage in core.service(Sessions).all()]


@method("Session.cancel", without=("cut_off",))
@operation("session.cancel", cleans_up=True)
async def cancel_session(core: Core, *, session: SessionName, cut_off: bool = False) -> None:
    """End all that a session and its descendants own, and wait until it has ended.

    The session can then be used again. The cancel is saved before the wait begins.

    Args:
        session: The lineage's name.
        cut_off: The caller ran its agent, and is being stopped. Its next attempt may go on.

    Raises:
        NotFoundError: There is no such session.
    """
    sessions = core.service(Sessions)

    def cancel() -> Sliced[None]:
        lineage = sessions.get(session)
        core.emit(LineageCancelled(lineage.id, lineage.name, cut_off))
        yield from core.react_in_slices()

    await core.decide_in_slices(cancel)
    for done in sessions.after_cancel:
        await done(session)


@operation("run.open")
def open_run(
    core: Core,
    *,
    program: Name,
    pid: Annotated[int, Field(ge=1, lt=1 << 31)],
    tenure: Name | None = None,
    born: Annotated[Name | None, Wire("birth")] = None,
    title: Name | None = None,
) -> str:
    """Begin a run, to which jobs and waits can be attached. Replies with its id.

    Args:
        program: What to call it in listings.
        pid: Its process.
        tenure: The owner's tenure, if the run is in the owner's process.
        born: Tells its process from a later one with the same pid.
        title: What to call it on the page, if that is more than `program`.
    """
    # In another container its pid means some other process, or none.
    seen = born if born and born == birth(pid) else None
    id = core.entities.new_id(Run)
    core.emit(RunOpened(id, program, pid, tenure, seen, title))
    if tenure != core.store.tenure:
        core.service(Sessions).miss(id)
    return id


@operation("run.hold", repeatable=True)
async def hold_run(core: Core, *, run: Name) -> None:
    """Never answered. An attached run keeps one open, to show that it is alive.

    Args:
        run: The run's id.
    """
    await core.service(Sessions).hold(core.entities.get(Run, run).id)


@operation("run.end")
async def end_run(
    core: Core,
    *,
    run: Name,
    how: Ending,
    refused: list[Name] = [],
    exit_code: Annotated[int, Field(ge=0, le=255)] | None = None,
) -> None:
    """End a run: cancel what is attached to it alone, and wait until that has ended.

    The end is saved before the wait. Ending a run twice changes nothing.

    Args:
        run: The run's id.
        how: An interrupted run can be resumed, and a finished one cannot.
        refused: The broken-off runs whose jobs it would not reuse. They stay as they were.
        exit_code: What its program is about to exit with.
    """
    await core.decide_in_slices(lambda: _end(core, run, how, refused, exit_code))
    for done in core.service(Sessions).after_run:
        await done(run)


def _end(
    core: Core, run: str, how: Ending, refused: list[str], exit_code: int | None
) -> Sliced[None]:
    sessions = core.service(Sessions)
    if sessions.is_open(core.entities.get(Run, run).id):
        fates = (
            sessions.fate(earlier)
            for earlier in refused
            if any(link and link.id == run for link in sessions.chain(earlier))
        )
        keys_as = next((fate for fate in fates if fate != "open"), None)
        core.emit(RunEnded(run, how, keys_as, exit_code))
        yield from core.react_in_slices()
