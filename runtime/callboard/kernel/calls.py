"""Performing requests on a core, so that each takes effect once however often it is tried.

A request is tried again when its caller resends it, or when its core has met another's bug. Each
try leaves a receipt of how far it got: in its `Call`, and in the journal if it has a token.
"""

from __future__ import annotations  # Or each call would build those of its inner functions.

import hashlib
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import outcome
import trio
from attrs import define

from callboard.kernel.batch import Batch
from callboard.kernel.errors import CallboardError
from callboard.kernel.operations import Request
from callboard.kernel.oserrors import lack_of_descriptors
from callboard.kernel.readings import Results, Unread, supply
from callboard.kernel.receipts import Receipt, Receipts, Stage
from callboard.kernel.slices import Sliced, at_once

if TYPE_CHECKING:
    from callboard.kernel.core import Core

R = TypeVar("R")

_NO_SCOPE = nullcontext()


@define(eq=False)
class Call(Generic[R]):
    """One request, from its arrival to its reply. It outlives a core."""

    request: Request[R]
    token: str | None = None
    met_bug: bool = False
    stamp: str | None = None
    receipt: Receipt | None = None
    rests_on: Batch | None = None
    """The receipt is void unless this is saved."""

    @property
    def saved_receipt(self) -> Receipt | None:
        return self.receipt if self.rests_on is None or self.rests_on.saved else None


@define(eq=False)
class Try:
    """A call on one core."""

    call: Call[Any]
    scope: trio.CancelScope | None
    """A plain operation needs none: it waits for its batch, which ends when the core does."""
    changed: Batch | None = None
    """The last batch to which it has added events."""


class Calls:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._tries: dict[trio.lowlevel.Task, Try] = {}
        self.receipts = Receipts(core.journal)

    def current(self) -> Try | None:
        """None in an actor or an alarm."""
        return self._tries.get(trio.lowlevel.current_task())

    def cancel(self) -> None:
        for each in self._tries.values():
            if each.scope:
                each.scope.cancel()

    @trio.lowlevel.enable_ki_protection
    async def perform(self, call: Call[R]) -> R:
        core, task = self._core, trio.lowlevel.current_task()
        scope = trio.CancelScope() if call.request.operation.waits else None
        with scope or _NO_SCOPE:
            self._tries[task] = this = Try(call, scope)
            try:
                return cast(R, await self._perform(this))
            except CallboardError:
                if not core.failure:
                    await core.committed()  # A refusal also speaks of state.
                    raise
            except OSError as error:
                if refusal := lack_of_descriptors(error):
                    raise refusal from error
                raise
            finally:
                del self._tries[task]
                if not core.slices.paused:
                    core.entities.trim()
        if call.request.operation.done_once_saved and (receipt := call.saved_receipt):
            return cast(R, receipt.reply)
        assert core.failure
        raise core.failure

    async def _perform(self, this: Try) -> object:
        core, call, request = self._core, this.call, this.call.request
        operation = request.operation
        await core.slices.until_finished()
        if core.failure:
            raise core.failure
        call.receipt, call.rests_on = call.saved_receipt, None
        if call.token and not (call.receipt or operation.repeatable):
            call.receipt = self.receipts.find(call.token, request)
            call.rests_on = core.unsaved_batch() if call.receipt else None
        if call.receipt and call.receipt.stage == "begun":
            raise CallboardError(
                f"This {request.op} was broken off, and its outcome is unknown. It may have taken "
                "effect in part, so it is not done again."
            )
        if call.receipt and call.receipt.stage == "done":
            await core.committed()
            return call.receipt.reply
        if operation.waits:
            reply = await operation.handler(core, request)
            receipt = call.receipt
            if receipt.stage == "begun" if receipt else this.changed or call.stamp:
                self._note(this, "done", reply)
            elif operation.done_once_saved and call.saved_receipt:
                return reply  # It says nothing of what other steps have emitted since.
        else:
            reply = await self.decide(partial(operation.handler, core, request))
        await core.committed()
        return reply

    async def decide(self, step: Callable[[], R]) -> R:
        def whole() -> Sliced[R]:
            yield from ()
            return step()

        return await supply(partial(self._decide, whole, at_once))

    async def decide_in_slices(self, step: Callable[[], Sliced[R]]) -> R:
        def drive(work: Sliced[None]) -> None:
            self._core.in_slices(self._core.then_react(work))

        return await supply(partial(self._decide, step, drive))

    async def _decide(
        self, step: Callable[[], Sliced[R]], drive: Callable[[Sliced[None]], None], results: Results
    ) -> R:
        """Take `step` and leave a receipt of its reply, unless an earlier try has left one."""
        core, this = self._core, self._tries[trio.lowlevel.current_task()]
        ending: list[outcome.Maybe[R]] = []  # A long step ends in another task.

        def take() -> Sliced[None]:
            seq = core.seq
            try:
                core.readings.offer(results)
                reply = yield from step()
            except (Exception, Unread) as error:
                if core.seq != seq:
                    raise
                ending.append(outcome.Error(error))
                return
            finally:
                core.readings.withdraw()
            if core.seq != seq:
                this.changed = core.batch
                self._note(this, "decided", reply)
            ending.append(outcome.Value(reply))

        await core.slices.until_finished()
        if this.call.receipt:
            return cast(R, this.call.receipt.reply)
        with core.step():
            drive(take())
        await core.slices.until_finished()
        if core.failure:
            raise core.failure
        return ending.pop().unwrap()

    def begin(self) -> None:
        self._note(self._tries[trio.lowlevel.current_task()], "begun", None)

    def stamp(self) -> str:
        call = self._tries[trio.lowlevel.current_task()].call
        seed = call.token.encode() if call.token else os.urandom(16)
        call.stamp = call.stamp or hashlib.blake2b(seed, digest_size=8).hexdigest()
        return call.stamp

    def _note(self, this: Try, stage: Stage, reply: object) -> None:
        core, call = self._core, this.call
        if call.request.operation.repeatable:
            return
        call.receipt, call.rests_on = Receipt(stage, reply), this.changed
        if call.token:
            with core.step():
                transaction = core.batch.transaction
                self.receipts.add(call.token, call.request, call.receipt, core.now, transaction)
