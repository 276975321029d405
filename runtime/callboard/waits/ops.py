from typing import Annotated, Any, NotRequired, Unpack

from attrs import frozen
from pydantic import Field
from typing_extensions import TypedDict

from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import number_of
from callboard.kernel.methods import method
from callboard.kernel.operations import Default, Name, Seconds, Wire, operation
from callboard.kernel.slices import Sliced, at_once
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.waits.events import Mode, SignalSent, WaitJoined
from callboard.waits.plan import Condition, Planner, hash_of
from callboard.waits.service import Waits
from callboard.waits.state import MAX_PENDING_SIGNALS, Signal, Wait, WaitStatus


@frozen
class LeafInfo:
    leaf: str
    status: str
    """`pending`, or how it settled."""
    ok: bool = False
    stored_value: str | None = None
    nested: "Outcome | None" = None

    @property
    def value(self) -> Any:
        """A signal's payload, or the line that a pattern matched."""
        if self.nested:
            return self.nested.value
        return None if self.stored_value is None else values.load(self.stored_value)


@frozen
class Outcome:
    """A wait as it stands. Its leaves are as they were when it ended."""

    id: str
    session: str
    status: WaitStatus
    ok: bool
    """It fired, and every leaf that counted had succeeded."""
    mode: Mode
    need: int
    winner: str | None
    """The first leaf that counted, in an `any` or k-of-n wait."""
    settled: list[str]
    """In the order in which they settled."""
    leaves: list[LeafInfo]
    created_at: float
    ended_at: float | None = None
    deadline: float | None = None

    @property
    def timed_out(self) -> bool:
        return self.status == "timed_out"

    @property
    def pending(self) -> list[str]:
        return [each.leaf for each in self.leaves if each.status == "pending"]

    @property
    def failed(self) -> list[str]:
        return [each.leaf for each in self.leaves if not each.ok and each.status != "pending"]

    @property
    def value(self) -> Any:
        """The winner's value; with no winner, that of the first leaf that has one."""
        found = (each.value for each in self.leaves if self.winner in (each.leaf, None))
        return next((value for value in found if value is not None), None)


def describe(core: Core, wait: Wait) -> Outcome:
    return at_once(_describe(core, wait))


def _describe(core: Core, wait: Wait) -> Sliced[Outcome]:
    spec, leaves = wait.spec, []
    nested = {child.id: describe(core, child) for child in core.service(Waits).children(wait)}
    for leaf in spec.leaves:
        if end := wait.settled.get(leaf):
            leaves.append(LeafInfo(leaf, end.status, end.ok, end.value, nested.get(leaf)))
        else:
            leaves.append(LeafInfo(leaf, "pending", nested=nested.get(leaf)))
        yield
    return Outcome(
        wait.id,
        spec.lineage,
        wait.status,
        wait.ok,
        spec.rule.mode,
        spec.rule.need,
        wait.winner,
        list(wait.settled),
        leaves,
        wait.created_at,
        wait.ended_at,
        wait.deadline,
    )


class Question(TypedDict):
    """What a wait asks.

    Args:
        session: The lineage that owns the wait.
        condition: What it waits for.
        timeout: Seconds until it ends by itself. What it waits on goes on.
        key: Gives a resumed run the same outcome, even if the broken-off run had received it.
        run: The run with which it ends. With none it is detached.
    """

    session: SessionName
    condition: Condition
    timeout: NotRequired[Annotated[Seconds | None, Wire("timeout_s"), Default(None)]]
    key: NotRequired[Annotated[Name | None, Default(None)]]
    run: NotRequired[Annotated[Name | None, Default(None)]]


@operation("wait.create")
async def create_wait(core: Core, **question: Unpack[Question]) -> str:
    """Make a wait, or join the open one that asks the same. Replies at once, with its id.

    Raises:
        NotFoundError: The session, or something that the condition names, does not exist.
    """
    return await core.decide_in_slices(lambda: create_or_join(core, question))


def create_or_join(core: Core, question: Question, *, for_model: bool = False) -> Sliced[str]:
    session, run, key = question["session"], question["run"], question["key"]
    sessions, waits, timeout_s = core.service(Sessions), core.service(Waits), question["timeout"]
    sessions.check(session, run)
    plan = yield from Planner(waits.kind_of).plan_in_slices(question["condition"])
    core.readings.gather()
    digest = hash_of([plan.digest, timeout_s, key])
    earlier = core.entities.keyed(Wait, session, [digest]).get(digest)
    counts_from_now = plan.timed or timeout_s is not None
    if earlier and _can_join(sessions, earlier, run, key, counts_from_now=counts_from_now):
        if earlier.run != run:
            if key:
                sessions.continue_from(earlier.run, run)
            core.emit(WaitJoined(earlier.id, run))
        return waits.ask(earlier)
    wait = yield from waits.create(
        plan, session, run=run, timeout_s=timeout_s, digest=digest, for_model=for_model
    )
    return waits.ask(wait)


def _can_join(
    sessions: Sessions, wait: Wait, run: str | None, key: str | None, *, counts_from_now: bool
) -> bool:
    if wait.status == "cancelled":
        return False
    if wait.run is None:
        return run is None and not wait.delivered
    fate = sessions.fate(wait.run)
    if sessions.is_open(wait.run):
        return wait.run == run and bool(key or (wait.status == "waiting" and not counts_from_now))
    if key:
        return fate == "crashed" or (fate == "interrupted" and wait.ok)
    # A time-out that nobody saw says nothing about what has happened since.
    return fate == "crashed" and wait.status in ("waiting", "ready")


@operation("wait.await", repeatable=True)
async def await_wait(core: Core, *, wait: Name, resume: bool = True) -> Outcome:
    """Wait until a wait has ended. With `resume`, this is the delivery of its outcome.

    Cancelling this call leaves the wait as it is.

    Args:
        wait: The wait's id.
        resume: False only looks, so that the outcome is still there to be delivered.
    """
    with core.service(Waits).awaiting(core.entities.get(Wait, wait)):
        while core.entities.get(Wait, wait).status == "waiting":
            await core.changed(wait)

    def deliver() -> Sliced[Outcome]:
        ended = core.entities.get(Wait, wait)
        if resume:
            yield from core.service(Waits).resume_in_slices(ended)
        return (yield from _describe(core, ended))

    return await core.decide_in_slices(deliver)


@method("Wait.info")
@operation("wait.get", reads=True)
def get_wait(core: Core, *, wait: Name) -> Outcome:
    """A wait as it stands.

    Args:
        wait: The wait's id.
    """
    return describe(core, core.entities.get(Wait, wait))


@method("Session.waits", rename={"limit": "last"}, without=("status",))
@operation("wait.list", reads=True)
async def list_waits(
    core: Core,
    *,
    session: SessionName | None = None,
    status: list[WaitStatus] | None = None,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000,
) -> list[Outcome]:
    """The newest waits, oldest first. A nested wait appears inside its parent.

    Args:
        session: Only those of this lineage.
        status: Only those that have one of these statuses.
        limit: At most so many.
    """
    await core.committed()
    owners = [session] if session else None
    ids = core.journal.select(Wait.kind, owners=owners, statuses=status)
    found = []
    for wait in core.entities.scan(Wait, ids):
        if wait.spec.digest and (status is None or wait.status in status):
            found.append(describe(core, wait))
            if len(found) == limit:
                break
    return sorted(found, key=lambda outcome: number_of(outcome.id))


@method("Wait.cancel", without=("unless_shared",))
@operation("wait.cancel", cleans_up=True)
def cancel_wait(core: Core, *, wait: Name, unless_shared: bool = False) -> None:
    """Call a wait off. What it waited for goes on.

    Args:
        wait: The wait's id.
        unless_shared: Only take back one request for it: it goes on for whoever else has asked the
            same.
    """
    waits, found = core.service(Waits), core.entities.get(Wait, wait)
    if unless_shared:
        waits.withdraw(found)
    else:
        waits.cancel(found)


@operation("signal.send")
def send_signal(
    core: Core,
    *,
    session: SessionName,
    name: Name,
    payload: Annotated[str, Field(max_length=1 << 20)] = "null",
) -> str:
    """Send a named signal to a lineage. Replies with the signal's id.

    It is saved, and stays pending until a wait takes it.

    Args:
        session: The lineage's name.
        name: What a wait calls the signal.
        payload: JSON text.

    Raises:
        InvalidInputError: The payload is not JSON, or too many of this name are pending.
    """
    core.service(Sessions).check(session)
    values.check(payload, "The payload")
    pending = core.service(Waits).signals.pending.get((session, name), ())
    if len(pending) >= MAX_PENDING_SIGNALS:
        raise InvalidInputError(
            f"{MAX_PENDING_SIGNALS:,} signals named {name!r} are already pending in "
            f"{session!r}. Wait on them, or cancel the session to drop them."
        )
    id = core.entities.new_id(Signal)
    core.emit(SignalSent(id, session, name, payload))
    return id
