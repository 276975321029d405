"""Follows the graphs and nodes that a workflow is running, by LangChain's callbacks.

A checkpointer is told neither when a graph or a node starts, nor when it ends. Every run inside a
workflow gets this handler, and no other run does.
"""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID
from weakref import WeakValueDictionary

from attrs import Factory, define, frozen
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.runtime import Runtime

from callboard.checkpoints.ops import Visitor
from callboard.client.hosts.twins import drive
from callboard.integrations.langgraph.visits import Visit
from callboard.integrations.langgraph.waiting import Wait, awaiting, blocking
from callboard.waits.plan import hash_of
from callboard.workflows.definition import current_flow, flow_here
from callboard.workflows.host.steps import asyncio_is_running

if TYPE_CHECKING:
    from callboard.workflows.host.execution import Execution

ThreadKey = tuple[str, str]
"""A session's name and a thread's."""

_TASK = "langgraph_checkpoint_ns"
_last_start: ContextVar[UUID | None] = ContextVar("callboard.last_start", default=None)
own_part: ContextVar[str | None] = ContextVar("callboard.own_part", default=None)
"""For calls that belong to a whole run of a graph, whichever of its nodes makes them."""


@define(eq=False)
class Graph:
    """A run of a graph, or of any other chain that is not a node."""

    progress: "Progress"
    input: Any
    part: str | None
    """The part of the workflow that its calls belong to, if a replay may skip them."""
    under: Visit | None
    runtime: Runtime[Any] | None = None
    visit: Visit | None = None
    thread: ThreadKey | None = None
    agent: Any = None
    """What the middleware keeps for it."""
    endings: list[Callable[[], Awaitable[None]]] = Factory(list)


@frozen
class Node:
    graph: Graph
    part: str | None


class Progress(BaseCallbackHandler):
    run_inline = raise_error = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_retry = True
    ignore_custom_event = True

    def __init__(self, execution: "Execution") -> None:
        self.execution = execution
        self.has_skipped = False
        """Whether a graph has gone on from a checkpoint, past calls that an earlier hold made."""
        self.graphs: dict[UUID | None, Graph] = {}
        self._nodes: dict[str, Node] = {}
        """By the namespace of each one's task."""
        self._tasks: dict[UUID, str] = {}
        self._runs, self._looks = Counter[object](), Counter[object]()
        self._last_looks: dict[tuple[ThreadKey, str], Visit] = {}

    def node(self) -> Node | None:
        """The one that the caller is in."""
        return self._nodes.get(ensure_config()["metadata"].get(_TASK, ""))

    def part(self) -> str | None:
        return own_part.get() or (node.part if (node := self.node()) else None)

    # Visits

    def visit_to_run(self, graph: Graph, thread: ThreadKey, namespace: str) -> Visit:
        self._runs[graph.part, thread] += 1
        name = f"{graph.part or ''}:{self._runs[graph.part, thread]}"
        visit = Visit(self._visitor(name, graph.under), namespace, is_run=True)
        graph.visit, graph.thread, graph.part = visit, thread, hash_of([thread, visit.name])
        return visit

    def visit_to_look(self, thread: ThreadKey, namespace: str) -> Visit | None:
        """None while a graph runs on the thread, since a replay would skip that look."""
        if any(graph.thread == thread for graph in list(self.graphs.values())):
            self._last_looks.pop((thread, namespace), None)
            return None
        part = self.part()
        runs = self._runs[part, thread]
        self._looks[part, thread, runs] += 1
        name = f"{part or ''}:{runs}.{self._looks[part, thread, runs]}"
        visit = self._last_looks[thread, namespace] = Visit(
            self._visitor(name, None), namespace, is_run=False
        )
        return visit

    def last_look(self, thread: ThreadKey, namespace: str) -> Visit | None:
        """The one with which an update of the state began."""
        return self._last_looks.get((thread, namespace))

    def _visitor(self, name: str, under: Visit | None) -> Visitor:
        job, hold = self.execution.job, self.execution.hold
        return Visitor(job, hold, f"{job}:{name}", under.name if under else None)

    # LangChain awaits a handler's coroutine function, and calls any other. A graph on a loop must
    # not block it, and one in a thread must.

    @property
    def on_chain_start(self) -> Callable[..., Any]:
        return self._start_on_loop if asyncio_is_running() else self._start_in_thread

    @property
    def on_chain_end(self) -> Callable[..., Any]:
        return self._end if asyncio_is_running() else self._end_in_thread

    on_chain_error = on_chain_end

    async def _start_on_loop(self, _: object, input: Any, **run: Any) -> None:
        await self._start(input, run, awaiting)

    def _start_in_thread(self, _: object, input: Any, **run: Any) -> None:
        drive(self._start(input, run, blocking))

    def _end_in_thread(self, output: object, **run: Any) -> None:
        drive(self._end(output, **run))

    async def _start(self, input: Any, run: dict[str, Any], wait: Wait) -> None:
        metadata, graph = run.get("metadata") or {}, self.graphs.get(run.get("parent_run_id"))
        task = metadata.get(_TASK, "")
        if graph is None or not task or task in self._nodes:
            node = self._nodes.get(task)
            part, under = (
                (node.part, node.graph.visit or node.graph.under) if node else (None, None)
            )
            self.graphs[run["run_id"]] = Graph(self, input, part, under)
            _last_start.set(run["run_id"])
            return
        part, step = graph.part, metadata["langgraph_step"]
        if graph.visit:
            # Not by the task's id, which is new if the checkpoint before it is made again.
            part = hash_of([part, step, repr(metadata["langgraph_path"])])
            await graph.visit.before_node(step, wait)
            if self.execution.end:  # Nothing else stops a graph that runs in a thread.
                raise self.execution.loop.unwound
        self._nodes[task], self._tasks[run["run_id"]] = Node(graph, part), task

    async def _end(self, _: object, **run: Any) -> None:
        if task := self._tasks.pop(run["run_id"], None):
            del self._nodes[task]
        elif graph := self.graphs.pop(run["run_id"], None):
            for ending in graph.endings:
                await ending()


_by_runtime = WeakValueDictionary[int, Graph]()


def graph_of(config: RunnableConfig | None) -> Graph | None:
    """The run in a workflow on whose behalf a checkpointer is called with `config`.

    LangGraph saves some writes from threads that lack the workflow's context. So after its first
    call a run is known by its `Runtime`, which no other has.
    """
    given = (config or {}).get("configurable", {}).values()
    if (runtime := next((each for each in given if isinstance(each, Runtime)), None)) is None:
        return None
    if graph := _by_runtime.get(id(runtime)):
        return graph
    progress = _progress_of(flow_here.get())
    if progress and (graph := progress.graphs.get(_last_start.get())) and not graph.runtime:
        graph.runtime, _by_runtime[id(runtime)] = runtime, graph
        return graph
    return None


def progress_here() -> Progress | None:
    """That of the workflow that runs the caller. None outside one, and inside a step."""
    return _progress_of(current_flow())


def _progress_of(flow: Any) -> Progress | None:
    if flow is None:
        return None
    execution: Execution = getattr(flow, "_twin", flow)._client.execution
    with execution.lock:
        if execution.parts is None:
            execution.parts = Progress(execution)
    return cast(Progress, execution.parts)


class _InWorkflows:
    """Stands for the context variable from which LangChain gets a handler for each new run."""

    @staticmethod
    def get() -> Progress | None:
        return _progress_of(flow_here.get())


register_configure_hook(cast(Any, _InWorkflows), inheritable=True)
