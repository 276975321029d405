"""Decide, apply, commit, act.

A *step* is synchronous: it decides, emits events, and runs whatever reacts to them. Its events
are applied to memory at once, and join the open batch. One task commits batch after batch, so
every step taken during one fsync shares the next. Replies and effects wait for their batch.

Memory runs ahead of the disk, so a failed commit, or a bug halfway through a step, spoils it.
Then the core stops, and its owner builds another from the journal. A failed commit fails every
pending call. A bug fails only the call that met it: the owner tries the others again.
"""

import time
from bisect import insort
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from types import GeneratorType
from typing import Any, TypeVar, cast

import trio

from callboard.kernel import api_keys
from callboard.kernel.actor import Root, Supervisor
from callboard.kernel.alarms import Alarms
from callboard.kernel.batch import Batch
from callboard.kernel.bugs import Bugs, storable
from callboard.kernel.calls import Call, Calls, Try
from callboard.kernel.codec import encode
from callboard.kernel.entities import Entities
from callboard.kernel.errors import BugError, CallboardError, StoreError
from callboard.kernel.events import ActorCrashed, Crash, Entity, Event
from callboard.kernel.feature import Feature, Service
from callboard.kernel.ids import number_of
from callboard.kernel.loadout import Loadout
from callboard.kernel.manifest import Manifest
from callboard.kernel.oserrors import lack_of_descriptors
from callboard.kernel.readings import Readings
from callboard.kernel.schema import checksum
from callboard.kernel.scopes import finish_in_thread
from callboard.kernel.slices import Sliced, Slices, at_once, outlasts
from callboard.kernel.store import Store

R = TypeVar("R")
S = TypeVar("S", bound=Service)
V = TypeVar("V", bound=Event)
Watcher = Callable[[str], object]

_RELEASED_AT_A_TIME = 5000
_TURNS_TO_JOIN = 3
"""Of the loop: for a caller to wake, to pass its checkpoint, and to take its step."""


class Core:
    def __init__(
        self,
        store: Store,
        features: Sequence[Feature | Manifest],
        root: Root,
        bugs: Bugs | None = None,
    ) -> None:
        self.store = store
        self.journal = store.journal
        self.loadout = Loadout(self, features, self._spoil)
        first = self.loadout.take_at_open(self.journal.last_number)
        self.entities = Entities(store.journal, [k for f in first for k in f.entities])
        self.seq = self.saved_seq = store.journal.last_seq()
        self.failure: CallboardError | None = None
        self.batch = Batch()
        self._saving: Batch | None = None
        self._work = trio.lowlevel.ParkingLot()
        self._depth = 0
        self._first_seq = 0
        self._reactions: deque[tuple[Callable[[Any], object], Any]] = deque()
        self._watchers: dict[str, dict[Watcher, None]] = {}
        self._awaited: dict[trio.Event, str] = {}
        """For each call that is in `changed`, the entity that it waits on."""
        self._subscribers: dict[type[Event], list[Callable[[Any], object]]] = {}
        self._first_event: Event | None = None
        self._calls = Calls(self)
        self.slices = Slices(self._resumed)
        self._paused_call: Try | None = None
        self.readings = Readings(lambda: self.seq != self._first_seq)
        self.bugs = bugs or Bugs()
        self._epoch = time.time() - trio.current_time()
        self.now = self.clock()
        """The time of the present step."""
        self.supervisor = Supervisor(root, self.record_crash)
        self.alarms = Alarms(self)
        try:
            self.loadout.install(first)
        except BaseException:
            self.supervisor.close()  # Recovery may have started actors.
            raise
        while self.bugs.unrecorded:
            report = self.bugs.unrecorded.pop(0)
            self.record_crash(report.title, report.traceback, report.gave_up)

    @property
    def services(self) -> dict[type[Service], Service]:
        """Those that are loaded, in the order of the list of features."""
        return self.loadout.services

    def service(self, cls: type[S]) -> S:
        if cls not in self.loadout.services:
            self.loadout.load_until(lambda: cls in self.services, cls)
        return cast(S, self.loadout.services[cls])

    def clock(self) -> float:
        """Unix time. In memory it follows Trio's clock, which a test may have made virtual."""
        return time.time() if self.store.path else self._epoch + trio.current_time()

    # Deciding

    def step(self) -> AbstractContextManager[None, None]:
        """Never `await` inside. Refuse before the first `emit`: an error after it is a crash."""
        return self

    def __enter__(self) -> None:
        if self.slices.paused:
            self.slices.finish_now()
        if self.failure:
            raise self.failure
        if not self._depth:
            self.now, self._first_seq = self.clock(), self.seq
        self._depth += 1

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if self._depth == 1 and error is None and not self.slices.paused:
                self.react()
        except BaseException as in_reaction:
            error = in_reaction
            raise
        finally:
            self._depth -= 1
            changed = self.seq != self._first_seq
            if error is not None and changed:
                self._spoil(error, self._first_event)
            elif not self._depth:
                self.batch.steps += changed
                if changed and (current := self._calls.current()):
                    current.changed = self.batch
                if self._work and (self.batch.has_records or self.batch.effects):
                    self._work.unpark_all()

    def in_slices(self, work: Sliced[object]) -> None:
        """Make `work` the last part of this step. If it is long, it goes on after this returns."""
        assert self._depth
        self.slices.finish_now()
        if self.store.read_only:
            at_once(work)
        elif outlasts(work):
            self.slices.paused, self._paused_call = self.then_react(work), self._calls.current()
            self._work.unpark_all()

    def then_react(self, work: Sliced[object]) -> Sliced[None]:
        yield from work
        yield from self.react_in_slices()

    @contextmanager
    def _resumed(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        except BaseException as error:
            self._spoil(error, self._first_event, self._paused_call)
            if not isinstance(error, Exception):
                raise
        finally:
            self._depth -= 1

    def mark_stuck(self, id: str, where: str, error: Exception) -> None:
        """A bug keeps this entity from changing. Refuse the calls that wait for it."""
        if id not in self.bugs.stuck:
            self.bugs.give_up([id], where, error)
            for woken, awaited in self._awaited.items():
                if self.bugs.first_stuck([awaited], self.entities):
                    woken.set()

    def emit(self, event: Event) -> Any:
        """Apply `event` and add it to the open batch. Returns its entity."""
        assert self._depth
        if self.slices.paused:
            self.slices.finish_now()
        if self.seq == self._first_seq:
            self._first_event = event
            if self.bugs.barred and not self._calls.current():
                self.bugs.check_step(event)
        id, batch, now = event.id, self.batch, self.now
        body = encode(event, now)
        self.seq = seq = self.seq + 1
        entity = batch.touched[id] = self.entities.apply(event, seq, now, len(body))
        batch.transaction.events += (seq, id, body, checksum(seq, id, body))
        if id in self._watchers:
            self._reactions.extend((watcher, id) for watcher in self._watchers[id])
        if type(event) in self._subscribers:
            self._reactions.extend((each, event) for each in self._subscribers[type(event)])
        return entity

    def react(self) -> None:
        """Run the reactions so far. A queue, since chains of dependencies can be long."""
        while self._reactions:
            reaction, argument = self._reactions.popleft()
            if isinstance(rest := reaction(argument), GeneratorType):
                at_once(rest)

    def react_in_slices(self) -> Sliced[None]:
        """A reaction over a whole fan-out is a generator too."""
        while self._reactions:
            reaction, argument = self._reactions.popleft()
            if isinstance(rest := reaction(argument), GeneratorType):
                yield from rest
            yield

    def soon(self, reaction: Callable[[R], object], argument: R) -> None:
        """Call `reaction` later in this step."""
        self._reactions.append((reaction, argument))

    def subscribe(self, cls: type[V], reaction: Callable[[V], object]) -> None:
        """React to every event of a class, in the step that emits it, in the features' order."""
        insort(self._subscribers.setdefault(cls, []), reaction, key=self.loadout.place_of)

    def unsubscribe(self, cls: type[V], reaction: Callable[[V], object]) -> None:
        """A call may be due already."""
        self._subscribers[cls].remove(reaction)

    def watch(self, id: str, watcher: Watcher) -> None:
        """React to every change of one entity. A call may be due already when you `unwatch`."""
        self._watchers.setdefault(id, {})[watcher] = None

    def unwatch(self, id: str, watcher: Watcher) -> None:
        if watchers := self._watchers.get(id):
            watchers.pop(watcher, None)
            if not watchers:
                del self._watchers[id]

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Run `effect` once all that has been emitted is saved, and never if that fails."""
        assert self._depth
        self.batch.effects.append(effect)

    def unsaved(self) -> set[str]:
        """The entities of which the journal does not yet have the whole story."""
        return {*self.batch.touched, *(self._saving.touched if self._saving else ())}

    def unsaved_batch(self) -> Batch | None:
        """The last batch that has yet to be saved."""
        return self.batch if self.batch.has_records else self._saving

    def count_off(self, kind: str, count: int) -> list[str]:
        """New ids for things that are not streams of their own."""
        ids = self.entities.numbered(kind, count)
        self.batch.transaction.counters += (kind, self.entities.last_number(kind))
        return ids

    def every(self, kind: type[Entity]) -> list[str]:
        """All ids of a kind that is never pruned, saved or not."""
        return [f"{kind.kind}-{n}" for n in range(1, self.entities.last_number(kind.kind) + 1)]

    def count(self, kind: type[Entity]) -> Counter[str]:
        """All entities of a kind by status, as of `seq`."""
        unsaved = [id for id in self.unsaved() if id.startswith(f"{kind.kind}-")]
        saved = self.journal.statuses(kind.kind, list(map(number_of, unsaved)), but=True)
        return Counter(dict(saved)) + self.entities.count(kind, unsaved)

    def record_crash(self, actor: str, traceback: str, gave_up: bool) -> None:
        if not self.failure:
            with self.step():
                id = self.entities.new_id(Crash)
                self.emit(ActorCrashed(id, storable(actor), storable(traceback), gave_up))

    # Waiting

    async def committed(self) -> None:
        """Return once all that has been emitted is saved. No checkpoint if it already is."""
        batch = self.unsaved_batch()
        if batch and not self.store.read_only:
            await batch.done.wait()
            if batch.saved:
                return
        if self.failure:
            raise self.failure

    async def next_commit(self) -> None:
        await (self._saving or self.batch).done.wait()

    async def changed(self, id: str) -> None:
        """Return when the next event of `id` is saved. A call is refused if a bug prevents it."""
        woken, checked = trio.Event(), [id] if self._calls.current() else []
        self.bugs.check_not_stuck(checked, self.entities)

        def wake(_: str) -> None:
            self.after_commit(woken.set)

        self.watch(id, wake)
        self._awaited.update((woken, each) for each in checked)
        try:
            await woken.wait()
        finally:
            self.unwatch(id, wake)
            self._awaited.pop(woken, None)
        self.bugs.check_not_stuck(checked, self.entities)

    # Operations

    async def perform(self, call: Call[R]) -> R:
        """Returns once what the reply says is saved. Cancelling does not undo the operation."""
        if self.failure:  # Before loading, which would take another's bug for this call's.
            raise self.failure
        if (operation := call.request.operation) not in self.loadout.operations:
            try:
                self.loadout.load_until(
                    lambda: operation in self.loadout.operations, operation.request
                )
            except BaseException:
                call.met_bug = True
                raise
        return await self._calls.perform(call)

    async def decide(self, step: Callable[[], R]) -> R:
        """Take the one step of an async operation, whose result is its reply, and save it.

        If an earlier try of the request took that step, this only returns its result.
        """
        reply = await self._calls.decide(step)
        await self.committed()
        return reply

    async def decide_in_slices(self, step: Callable[[], Sliced[R]]) -> R:
        """As `decide`, for a step that may be long. Cancelling this leaves the step to finish."""
        reply = await self._calls.decide_in_slices(step)
        await self.committed()
        return reply

    async def at_most_once(self) -> None:
        """The operation is about to do what can be neither recognised nor safely repeated.

        A later try gets this one's reply, or if there was none, an error: the outcome is unknown.
        """
        self._calls.begin()
        await self.committed()

    def stamp(self) -> str:
        """A token of the present request, the same at each try."""
        return self._calls.stamp()

    # Committing

    @trio.lowlevel.enable_ki_protection
    async def run(self) -> None:
        """Commit batches until the core stops."""
        self.supervisor.start("alarms", self.alarms.run)
        while not self.failure:
            if self.slices.paused:
                await self.slices.finish()
            if self.failure:
                return
            if not (self.batch.has_records or self.batch.effects):
                await self._work.park()
                continue
            batch, self.batch, seq = self.batch, Batch(), self.seq
            self._saving, self._paused_call = batch, None
            commit = partial(self.journal.commit, batch.transaction)
            try:
                if outlasts(indexing := batch.index(self.now)):
                    self.slices.paused = indexing  # No step may change what it reads.
                    while self.slices.paused is indexing:
                        await self.slices.advance()
                    if self.failure:
                        return
                if batch.has_records and self.store.path:
                    await finish_in_thread(commit)
                elif batch.has_records:
                    commit()  # A virtual clock would jump while a thread worked.
                if self.slices.paused:  # It has read the journal with this batch as unsaved.
                    await self.slices.finish()
                batch.saved, self._saving, self.saved_seq = True, None, seq
                self._calls.receipts.saved(batch.transaction)
                for id in batch.touched if self.bugs.stuck else ():
                    self.bugs.stuck.pop(id, None)
                self.entities.saved(seq, batch.transaction.pruned)
                await self._release(seq, batch.settled)
                for effect in batch.effects if not self.failure else ():
                    effect()
            except Exception as error:
                self._spoil(error)
            finally:
                batch.done.set()
                batch.release()
            if batch.steps + self.batch.steps > 1:
                await self._let_callers_join()

    async def _let_callers_join(self) -> None:
        """A caller that has just had its reply often asks again at once, as a loop of starts does.

        While steps overlap, another would begin the next commit, and the caller would wait for two.
        """
        for _ in range(_TURNS_TO_JOIN):
            await trio.lowlevel.cancel_shielded_checkpoint()

    async def _release(self, seq: int, settled: list[Entity]) -> None:
        """No checkpoint unless they are many."""
        self.entities.release(seq, settled[:_RELEASED_AT_A_TIME])
        for start in range(_RELEASED_AT_A_TIME, len(settled), _RELEASED_AT_A_TIME):
            await trio.lowlevel.cancel_shielded_checkpoint()
            await self.slices.finish()
            self.entities.release(seq, settled[start : start + _RELEASED_AT_A_TIME])

    def stop(self, failure: CallboardError) -> None:
        """Drop the open batch, and break off every call that is pending."""
        if not self.failure:
            self.failure = failure
            self.batch.done.set()
            self._work.unpark_all()
            self.slices.drop()
            self._calls.cancel()

    def _spoil(
        self, error: BaseException, first_event: Event | None = None, culprit: Try | None = None
    ) -> None:
        """Stop, because memory can no longer be trusted, and note whose bug it was."""
        if self.failure:
            return
        failure, current = as_refusal(error), culprit or self._calls.current()
        if isinstance(failure, BugError) and current:
            current.call.met_bug = True
            self.bugs.met_by_call(current.call.request.op, error)
        elif isinstance(failure, BugError):
            touched = self.batch.touched.items()
            changed = [id for id, entity in touched if entity.seq > self._first_seq]
            self.bugs.met_by_actor(error, first_event, changed)
        self.stop(failure)


def as_refusal(error: BaseException) -> CallboardError:
    if isinstance(error, StoreError):
        return error
    if refusal := lack_of_descriptors(error):
        return refusal
    cause = api_keys.redact(repr(error))
    failure = BugError(f"Callboard hit a bug, and reloaded its state from the store: {cause}")
    failure.__cause__ = error
    return failure
