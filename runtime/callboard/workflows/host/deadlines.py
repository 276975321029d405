"""The timers of timers.py, on Trio: the deadline under which a task waits outside any call.

Trio has no hook for a deadline, so an instrument looks at a workflow's task each time it blocks.
That costs every task of the program a little, so it is added only once a workflow has a nursery.
Until then, a time-out that passes while a call is open cancels that call, which is recorded.
"""

import math
from collections.abc import Iterator
from typing import Any

import trio
from trio.lowlevel import Task

from callboard.workflows.definition import step_here
from callboard.workflows.host.timers import Timers, timers_here

_watcher = trio.lowlevel.RunVar["_Watcher | None"]("callboard.deadlines", default=None)


def watch(first: Task | None) -> None:
    """Takes the first branch of the caller's workflow."""
    timers = timers_here.get()
    if not (first and first.child_nurseries and timers) or timers.is_watched:
        return
    timers.is_watched = True
    if (watcher := _watcher.get()) is None:
        _watcher.set(watcher := _Watcher())
        trio.lowlevel.add_instrument(watcher)
    tasks = [first]
    for task in tasks:
        tasks += children_of(task)
        if task is not trio.lowlevel.current_task():
            watcher.after_task_step(task)


def children_of(task: Task) -> list[Task]:
    return [child for nursery in task.child_nurseries for child in nursery.child_tasks]


class _Deadline:
    def __init__(self, timers: Timers, scope: trio.CancelScope) -> None:
        self.timers, self._scope, self._at = timers, scope, scope.deadline
        self._is_put_off = self._is_overdue = self._has_rung = False

    def is_cancelled(self) -> bool:
        return False  # Its task would be woken, which disarms it.

    def count_if_rung(self) -> None:
        # Reading `cancel_called` would itself cancel a scope that is overdue.
        if self._scope._cancel_called and not self._has_rung and self._at <= trio.current_time():
            self._has_rung = True
            self.timers.rung += 1

    def hold_back(self) -> None:
        """It must not pass between an outcome's count of timers and that outcome's handing over."""
        if self._is_overdue or self._has_rung:
            return  # A stream of outcomes must not put it off for ever.
        if not self._is_put_off:
            if self._scope.deadline == math.inf:
                return  # Another task under the same scope has put it off.
            self._is_put_off, self._at, self._scope.deadline = True, self._scope.deadline, math.inf
        self._is_overdue = self._at <= trio.current_time()
        for held in self.timers.handing.values():
            if self not in held:
                held.append(self)

    def release(self) -> None:
        if self._is_put_off and self._scope.deadline == math.inf:
            self._scope.deadline = self._at
        self._is_put_off = False


class _Watcher(trio.abc.Instrument):
    def __init__(self) -> None:
        self._blocked: dict[Task, _Deadline] = {}

    def task_scheduled(self, task: Task) -> None:
        if deadline := self._blocked.get(task):
            deadline.count_if_rung()

    def before_task_step(self, task: Task) -> None:
        if deadline := self._blocked.pop(task, None):
            deadline.release()
            del deadline.timers.armed[deadline]
            deadline.timers.announce_ring()

    def after_task_step(self, task: Task) -> None:
        timers = task.context.get(timers_here)
        if not (timers and timers.is_watched) or task.context.get(step_here) is not None:
            return
        scope = min(_timed_scopes(task), key=lambda each: each.deadline, default=None)
        if scope and not _is_in_a_call(task):
            self._blocked[task] = deadline = _Deadline(timers, scope)
            timers.armed[deadline] = None
            deadline.count_if_rung()
        for each in timers.armed if timers.handing else ():
            assert isinstance(each, _Deadline)
            each.hold_back()


def _timed_scopes(task: Any) -> Iterator[trio.CancelScope]:
    """Those that can wake it. Trio tells in public only of a deadline, and not whose it is."""
    status = task._cancel_status
    while status:
        if (scope := status._scope).deadline < math.inf:
            yield scope
        status = None if scope.shield else status.parent


def _is_in_a_call(task: Task) -> bool:
    return any(
        frame.f_code.co_qualname == "Execution.perform" for frame, _ in task.iter_await_frames()
    )
