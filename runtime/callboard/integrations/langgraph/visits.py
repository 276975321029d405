"""How a graph goes on when its workflow is replayed, and calls it with the same input again.

Each run of a graph, and each look at its state, is a *visit*, with the same name at each replay.

1. A visit sees the thread as it first found it. A run also sees what it has saved itself.
2. A run that has saved a checkpoint is handed its last one as a re-entry, for which LangGraph
   leaves the input out.
3. LangGraph passes a breakpoint on re-entry. So if no task has left a trace after that checkpoint,
   the run is handed the one before, with all of its writes. It makes the last one again, with no
   node running, and stops there if it did so before. That echo is saved only if a node follows.
4. A `Command` is applied at each replay. Its answer must reach only the question that it was for.
5. A node starts only once the checkpoint before it is saved, whatever the graph's `durability`.
"""

import threading
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, get_checkpoint_id
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME, TASKS

from callboard.checkpoints.events import Checkpoint
from callboard.checkpoints.ops import Visitor
from callboard.client.hosts.future import Future
from callboard.integrations.langgraph.thread import Entry, ThreadCopy, Write
from callboard.integrations.langgraph.tuples import Tuples
from callboard.integrations.langgraph.waiting import Wait

Save = Callable[[Wait], Awaitable[None]]

_INPUT = str(UUID(int=0))
"""The task under which LangGraph writes a `Command`."""
_ERRORS, _HANDLED_ERROR = "__error", "__error_source_node__"
_HANDLER = "node_error_handler"
"""It follows the path of a task in that of its error handler."""


class _NoAnswer(str):
    """The channel of a write that stands before a `Command`'s answer, and says there is none.

    LangGraph takes the first write whose channel equals that of answers. It clears earlier ones by
    looking their channels up in a dict, where this one is not found.
    """

    def __hash__(self) -> int:
        return 0


class Visit:
    def __init__(self, visitor: Visitor, namespace: str, *, is_run: bool) -> None:
        self.visitor, self.name, self._is_run = visitor, visitor.visit, is_run
        self._namespace, self._since = namespace, 0
        self._last: Entry[Checkpoint] | None = None
        """The last checkpoint that it had saved before this replay."""
        self._asked: set[tuple[str, str, str]] = set()
        """The checkpoint, task and channel of each question and answer that it had saved."""
        self._expects_echo = False
        self._echo: Save | None = None
        self._saved_step = -2
        self._error: Exception | None = None
        self._waiters: list[Future[None]] = []
        self._lock = threading.Lock()

    def begin(self, copy: ThreadCopy) -> None:
        self._since = copy.visits[self.name].seq
        self._last = copy.latest(self._namespace, lambda _, visit: visit == self.name)

    @property
    def has_begun(self) -> bool:
        """Whether it had saved a checkpoint before this replay."""
        return self._last is not None

    def sees(self, seq: int, visit: str | None) -> bool:
        return seq < self._since or (self._is_run and visit == self.name)

    # Where a run begins

    def entry(
        self, tuples: Tuples, config: RunnableConfig, found: Checkpoint | None
    ) -> CheckpointTuple | None:
        """`found` is what `config` asks for."""
        if last := self._last:
            # A run from a named checkpoint begins by saving a copy of the one that it is handed.
            is_named = get_checkpoint_id(config) is not None
            before = None if is_named else self._step_back(tuples, last)
            found, self._expects_echo = before or last.saved, is_named or before is not None
        if found is None:
            return None
        entry = tuples.of(found, self._earlier_writes(tuples.copy, found))
        self._saved_step = entry.metadata.get("step", -2)
        if last:
            entry.metadata["run_id"] = config.get("metadata", {}).get("run_id")  # type: ignore[typeddict-item]
            assert entry.pending_writes is not None
            entry.pending_writes.insert(0, (_INPUT, _NoAnswer(RESUME), None))
        return entry

    def _earlier_writes(self, copy: ThreadCopy, checkpoint: Checkpoint) -> list[Write]:
        """Without its own questions and answers, which the replay will come to again."""
        others = copy.writes(checkpoint, lambda seq, _: seq < self._since)
        writes = []
        for write in _with_errors_handled(copy.writes(checkpoint, self.sees)):
            if write.visit == self.name and write.channel in (INTERRUPT, RESUME):
                self._asked.add((checkpoint.id, write.task, write.channel))
                writes += [it for it in others if (it.task, it.slot) == (write.task, write.slot)]
            else:
                writes.append(write)
        return writes

    def _step_back(self, tuples: Tuples, last: Entry[Checkpoint]) -> Checkpoint | None:
        copy = tuples.copy
        parent = copy.find(self._namespace, last.saved.parent)
        if not parent or tuples.decode(last.saved.metadata).get("source") != "loop":
            return None
        inner = {name for name, it in list(copy.visits.items()) if it.saved.under == self.name}
        by_subgraphs = copy.checkpoints(None, lambda seq, visit: seq > last.seq and visit in inner)
        if by_subgraphs or copy.writes(last.saved, self.sees):
            return None
        writes = _with_errors_handled(copy.writes(parent.saved, self.sees))
        return parent.saved if _is_whole(tuples, parent.saved, writes, last.saved) else None

    # What it saves

    @property
    def update(self) -> str | None:
        """For a look that went on to update the state before this replay, that checkpoint's id."""
        return self._last.saved.id if self._last and not self._is_run else None

    def repeats(self, checkpoint: str, task: str, channels: list[str]) -> bool:
        """Whether these writes only say again what it has saved, or has since got past."""
        if self._last and (task == _INPUT or not self._is_run):
            return True
        return all((checkpoint, task, channel) in self._asked for channel in channels)

    async def save_checkpoint(self, save: Save, step: int, wait: Wait) -> None:
        try:
            if self._expects_echo:
                self._expects_echo, self._echo = False, save
            else:
                await self.save_echo(wait)
                await save(wait)
            self._saved_step = step
        except Exception as error:
            self._error = error
            raise
        finally:
            with self._lock:
                waiters, self._waiters = self._waiters, []
            for waiter in waiters:
                waiter.set()

    async def save_echo(self, wait: Wait) -> None:
        """Tasks that start together may each save it, which does no harm."""
        if echo := self._echo:
            await echo(wait)
            self._echo = None

    async def before_node(self, step: int, wait: Wait) -> None:
        while True:
            with self._lock:
                if self._error:
                    raise self._error
                if self._saved_step >= step - 1:
                    break
                self._waiters.append(saved := Future[None]())
            await wait(saved)
        await self.save_echo(wait)


def _is_output(write: Write) -> bool:
    return write.channel not in (INTERRUPT, RESUME) and not write.channel.startswith(_ERRORS)


def _with_errors_handled(writes: list[Write]) -> list[Write]:
    """A finished handler's output as that of the task that failed, or it would be run again."""
    for failure in [write for write in writes if write.channel == _HANDLED_ERROR]:
        path = f"{failure.path}, {_HANDLER}"
        if any(write.path.startswith(path) and _is_output(write) for write in writes):
            writes = [
                write._replace(task=failure.task) if write.path.startswith(path) else write
                for write in writes
                if write.task != failure.task
            ]
    return writes


def _is_whole(tuples: Tuples, before: Checkpoint, writes: list[Write], after: Checkpoint) -> bool:
    """Whether `writes` are all that led from one checkpoint to the next, so that no task reruns."""
    if any(write.channel == _HANDLED_ERROR for write in writes):
        return False
    earlier, later = (tuples.decode(each.body)["versions_seen"] for each in (before, after))
    nodes = [name for name in later if name != INTERRUPT and later[name] != earlier.get(name, {})]
    sends: list[Any] = tuples.decode(before.values[TASKS]) if TASKS in before.values else []
    finished = {write.task for write in writes if _is_output(write)}
    return len(finished - {_INPUT}) >= len(nodes) + len(sends)
