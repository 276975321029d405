"""Pruning in the background: by the same rules, but in short steps, and only when work is due.

The owner keeps nothing for it. Whoever asked calls `store.expire` again and again, so it goes on
under whichever process owns the store, and ends with its asker.

It looks when the oldest work falls due, and at most once in a tenth of `retain`, kept between a
second and an hour, so work may stay that much longer. A failure is recorded as a crash of the
`retention` actor, which tries again each minute.
"""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from heapq import heappop, heappush
from typing import Annotated, Any

import trio
from attrs import frozen

from callboard.kernel.bugs import storable
from callboard.kernel.core import Core
from callboard.kernel.crashes import record_crash
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.events import Pruning
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, Request, Seconds, Seq, Wire, operation
from callboard.kernel.pruning import discard, remove, spare
from callboard.kernel.slices import Sliced, in_turns

Retain = timedelta | float

_LEAST_S, _MOST_S = 1, 1_000_000_000
_LONGEST_PAUSE_S = 3600.0
_PAUSE_AFTER_ERROR_S = 60.0
_STREAMS_IN_A_STEP = 5000


@frozen
class Expired:
    seq: int
    """It has looked at every event up to this."""
    next_in_s: float | None
    """Until more is old enough. None if nothing else has settled."""


@operation("store.expire", repeatable=True)
async def expire(
    core: Core,
    *,
    older_than: Annotated[Seconds, Wire("older_than_s")],
    run: Name | None = None,
    after: Seq | None = None,
) -> Expired:
    """Prune in short steps, the oldest first, between which other calls are served.

    Args:
        older_than: Keep what settled fewer than so many seconds ago.
        run: The caller's run, for whose sake nothing is kept.
        after: First wait for an event after this seq.
    """
    while core.saved_seq == after:
        await core.next_commit()
    seq, before = core.saved_seq, core.clock() - older_than
    due, next_at = await in_turns(_find_due(core, before), trio.lowlevel.checkpoint)
    spared, has_removed = set[str](), False

    def step(candidates: set[str]) -> Sliced[None]:
        nonlocal has_removed
        candidates -= core.journal.touched_after(seq) | core.unsaved()
        sweep = yield from spare(core, candidates.copy(), run, everything=False)
        # Each pruning leaves a record, so pruning only those would never end.
        if any(kind_of(id) != Pruning.kind for id in sweep.doomed):
            yield from remove(core, sweep)
            candidates -= sweep.doomed
            has_removed = True

    while due:
        # What was spared may go with the next, as a group does. Doubling keeps that linear.
        taking = _take_oldest(due, max(_STREAMS_IN_A_STEP, len(spared)), spared)
        await in_turns(taking, trio.lowlevel.checkpoint)
        await core.slices.until_finished()
        with core.step():
            core.in_slices(step(spared))
        await core.slices.until_finished()
        await core.committed()
        await trio.lowlevel.checkpoint()
    if has_removed:
        await discard(core)
    return Expired(seq, None if next_at == math.inf else next_at - before)


def _find_due(core: Core, before: float) -> Sliced[tuple[list[tuple[float, str]], float]]:
    """A heap of what had settled by then, and when the first of the rest did."""
    due, next_at = list[tuple[float, str]](), math.inf
    for name, kind in core.entities.kinds.items():
        for at, id in core.journal.settled_at(name) if kind.prunable else ():
            if at <= before:
                heappush(due, (at, id))
            elif kind is not Pruning:
                next_at = min(next_at, at)
            yield
    return due, next_at


def _take_oldest(due: list[tuple[float, str]], count: int, into: set[str]) -> Sliced[None]:
    """What settled in one commit is never parted, so each step is a pruning by some age."""
    last_at = None
    while due and (count > 0 or due[0][0] == last_at):
        last_at, id = heappop(due)
        into.add(id)
        count -= 1
        yield


def seconds_to_retain(retain: Retain) -> float:
    seconds = retain.total_seconds() if isinstance(retain, timedelta) else retain
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    if not (is_number and _LEAST_S <= seconds <= _MOST_S):
        raise InvalidInputError(
            f"`retain` is a timedelta or a number of seconds, from {_LEAST_S} to {_MOST_S:,}; "
            f"got {retain!r:.80}. To keep everything, leave it out."
        )
    return seconds


async def keep_pruning(
    call: Callable[[Request[Any]], Awaitable[Any]],
    retain_s: float,
    run: Callable[[], str | None] = lambda: None,
) -> None:
    """Never returns. `run` gives the caller's run, which may open later."""
    pause_s = min(max(retain_s / 10, _LEAST_S), _LONGEST_PAUSE_S)
    after, reported = None, ""
    while True:
        try:
            expired: Expired = await call(expire(older_than=retain_s, run=run(), after=after))
        except CallboardError as error:
            with suppress(CallboardError):
                if str(error) != reported:
                    await call(record_crash(actor="retention", traceback=storable(str(error))))
                    reported = str(error)
            after = None
            await trio.sleep(_PAUSE_AFTER_ERROR_S)
        else:
            after = expired.seq if expired.next_in_s is None else None
            await trio.sleep(max(pause_s, expired.next_in_s or 0))
