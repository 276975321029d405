"""Reading and adding to threads. A thread that is rewritten gets a new id under the same name."""

from dataclasses import dataclass
from typing import Annotated

from attrs import evolve, frozen
from pydantic import Field

from callboard.checkpoints.events import Checkpoint, ThreadSaved, ThreadVisited, Writes
from callboard.checkpoints.pieces import pack, unpack
from callboard.checkpoints.service import PAGE_BYTES, Threads
from callboard.checkpoints.state import Thread
from callboard.kernel import api_keys
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.feature import Sweep
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.pruning import remove
from callboard.kernel.slices import Sliced
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.workflows.service import Workflows

Piece = Annotated[str, Field(pattern=r":[A-Za-z0-9+/]*={0,2}$")]

MOST_BYTES_IN_A_SAVE = 32 << 20
_NAMES_IN_A_PAGE = 1000


@dataclass(frozen=True, slots=True)
class Visitor:
    """The workflow that makes a request."""

    job: Name
    hold: Seq
    visit: Name
    under: Name | None = None


@frozen
class ThreadPage:
    id: str | None
    """None if there is no such thread."""
    seqs: list[int]
    entries: list[str]
    more: bool


@frozen
class ThreadNames:
    names: list[str]
    next: int | None


@operation("thread.read", reads=True)
async def read_thread(
    core: Core, *, session: SessionName, thread: Name, id: Name | None = None, after: Seq = 0
) -> ThreadPage:
    """A page of a thread's log, as it is stored.

    Args:
        thread: Its name.
        id: That of the earlier pages. If the thread has another by now, it is read from its start.
        after: The last seq of those pages.
    """
    while found := core.service(Threads).find(session, thread):
        present = found.id
        await core.committed()
        if core.entities.find(Thread, present):  # Unless it was rewritten meanwhile.
            rows, cut_at = core.journal.read_page([present], after * (present == id), PAGE_BYTES)
            seqs, entries = [row[0] for row in rows], [row[2] for row in rows]
            return ThreadPage(present, seqs, entries, more=cut_at is not None)
    return ThreadPage(None, [], [], more=False)


@operation("thread.list", reads=True)
async def list_threads(core: Core, *, session: SessionName, after: Seq = 0) -> ThreadNames:
    """A page of the names of a session's threads.

    Args:
        after: The `next` of the last page.
    """
    await core.committed()
    ids = core.journal.select(
        Thread.kind, owners=[session], after=after, oldest=True, limit=_NAMES_IN_A_PAGE
    )
    names = [name for _, _, name in core.journal.owners(ids) if name]
    is_full = len(ids) == _NAMES_IN_A_PAGE
    return ThreadNames(names, int(ids[-1].partition("-")[2]) if is_full else None)


@operation("thread.visit", repeatable=True)
def visit_thread(core: Core, *, session: SessionName, thread: Name, visitor: Visitor) -> None:
    """Mark the point at which a workflow first saw a thread, which is made if need be."""
    _check_hold(core, visitor)
    id = _found_or_made(core, session, thread)
    core.emit(ThreadVisited(id, visitor.job, visitor.visit, visitor.under))


@operation("thread.save", repeatable=True, urgent=True)
def save_to_thread(
    core: Core,
    *,
    session: SessionName,
    thread: Name,
    id: Name | None = None,
    pieces: dict[str, Piece] = {},
    checkpoint: Checkpoint | None = None,
    writes: Writes | None = None,
    visitor: Visitor | None = None,
) -> str | None:
    """Add a checkpoint or a task's writes to a thread, which is made if need be. Returns its id.

    Args:
        id: That of the thread whose pieces have been left out. If it has gone, nothing is saved,
            and the reply is null.
        pieces: The values that it names and that the thread lacks, by their digests.
    """
    _check_hold(core, visitor)
    if keys := api_keys.known():
        try:
            pieces = {digest: pack(*unpack(piece), keys) for digest, piece in pieces.items()}
        except ValueError as error:
            raise InvalidInputError(f"A piece is not base64: {error}.") from None
    if id and not core.entities.find(Thread, id):
        return None
    id = id or _found_or_made(core, session, thread)
    new = core.service(Threads).take_new(id, pieces)
    core.emit(ThreadSaved(id, new, checkpoint, writes, visitor.visit if visitor else None))
    return id


@operation("thread.rewrite")
async def rewrite_thread(
    core: Core,
    *,
    session: SessionName,
    thread: Name,
    upto: Seq | None = None,
    entries: list[Seq] = [],
    pieces: list[str] = [],
) -> bool:
    """Delete a thread, but for these entries and pieces, and give the disk back.

    Returns false, and does nothing, if the thread has changed.

    Args:
        upto: The seq of its last entry, as the caller has read it. Null takes it as it is.
        entries: The seqs of the checkpoints and writes that are to stay.
        pieces: The digests of all the pieces that those need.

    Raises:
        CallboardError: A workflow that has used the thread has not finished.
    """
    threads = core.service(Threads)

    def step() -> Sliced[bool]:
        if (old := threads.find(session, thread)) is None:
            return True
        if old.id in core.unsaved() or upto not in (None, old.seq):
            return False
        if job := (yield from threads.unfinished_visitor(old.id)):
            raise CallboardError(
                f"Nothing can be deleted from the thread {thread!r} yet: the workflow {job} would "
                "need it to go on after a restart. Do it once that has finished, or cancel it."
            )
        if entries:
            yield from _copy(core, old.id, threads.make(session, thread), set(entries), set(pieces))
        yield from remove(core, Sweep({}, {old.id}, None, everything=True))
        return True

    await core.committed()
    return await core.decide_in_slices(step)


@operation("thread.copy")
async def copy_thread(core: Core, *, session: SessionName, thread: Name, to: Name) -> None:
    """Add all that is saved of a thread to another, which is made if need be.

    Args:
        to: The other's name.
    """
    threads = core.service(Threads)

    def step() -> Sliced[None]:
        if to != thread and (source := threads.find(session, thread)):
            target = threads.find(session, to) or threads.make(session, to)
            yield from _copy(core, source.id, target, None, None)

    await core.committed()
    await core.decide_in_slices(step)


def _copy(
    core: Core, source: str, target: Thread, entries: set[int] | None, pieces: set[str] | None
) -> Sliced[None]:
    """None stands for all."""
    for seq, entry in core.service(Threads).entries(source):
        if isinstance(entry, ThreadSaved):
            needed = {d: it for d, it in entry.pieces.items() if pieces is None or d in pieces}
            if entries is None or seq in entries:
                core.emit(evolve(entry, id=target.id, pieces=needed, visit=None))
            elif needed:
                core.emit(ThreadSaved(target.id, needed))
        yield


def _found_or_made(core: Core, session: str, name: str) -> str:
    core.service(Sessions).check(session)
    threads = core.service(Threads)
    return (threads.find(session, name) or threads.make(session, name)).id


def _check_hold(core: Core, visitor: Visitor | None) -> None:
    if visitor and not core.service(Workflows).held(visitor.job, visitor.hold):
        raise CallboardError(f"{visitor.job} has left this process, which can save no more of it.")
