"""`CallboardSaver`: LangGraph's interface for a checkpointer, in its sync and async forms."""

import threading
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from callboard.client.client import TrioClient
from callboard.client.hosts.twins import drive
from callboard.client.session import Session
from callboard.integrations.langgraph.checkpoints import Checkpoints
from callboard.integrations.langgraph.progress import graph_of
from callboard.integrations.langgraph.threads import ThreadClient
from callboard.integrations.langgraph.waiting import Wait, awaiting, blocking
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.workflows.definition import flow_here

if TYPE_CHECKING:
    from callboard import sync


class CallboardSaver(BaseCheckpointSaver[int]):
    """A checkpointer that keeps its threads in a session. Inside a workflow, a graph resumes.

    Its sync and async methods work with a session of either kind, from any thread or loop. What a
    method saves is committed when it returns.

    A provider's key in a value is blanked. A list of numbers is stored whole at each step, and with
    a `serde` that encrypts, only messages are stored once.

    Args:
        session: Whose threads these are. By default, the session of the workflow that is running.
        serde: Encodes the values, as for any checkpointer.
    """

    def __init__(
        self,
        session: "Session | sync.Session | None" = None,
        *,
        serde: SerializerProtocol | None = None,
    ) -> None:
        super().__init__(serde=serde)
        self._session = None if session is None else _opened(session)

    def _by(self, wait: Wait, config: RunnableConfig | None = None) -> Checkpoints:
        client, session = self._session or _of_the_workflow(config)
        if threading.current_thread() is client.thread:
            raise CallboardError(
                "A graph cannot run on Trio's own thread, where it would block Callboard. Run it "
                "with trio.to_thread.run_sync, or in a workflow that is a plain `def`."
            )
        return Checkpoints(ThreadClient(client, session, wait), self.serde)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """The checkpoint that `config` names, or its thread's latest."""
        return drive(self._by(blocking, config).get(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """As `get_tuple`, with the same `config`."""
        return await self._by(awaiting, config).get(config)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """The checkpoints under `config`, or all of the session's, the newest first."""
        return drive(self._by(blocking).search(config, filter, before, limit))

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        """As `list`."""
        for each in await self._by(awaiting).search(config, filter, before, limit):
            yield each

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """What each of these `DeltaChannel`s is rebuilt from."""
        return drive(self._by(blocking).histories(config, channels))

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """As `get_delta_channel_history`."""
        return await self._by(awaiting).histories(config, channels)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Save a checkpoint. Only those of its values that the thread lacks are stored."""
        return drive(self._by(blocking, config).put(config, checkpoint, metadata))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """As `put`. A cancelled call may still have saved it."""
        return await self._by(awaiting, config).put(config, checkpoint, metadata)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Save what a task has written. Saving it twice is safe."""
        drive(self._by(blocking, config).put_writes(config, writes, task_id, task_path))

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """As `put_writes`. A cancelled call may still have saved them."""
        await self._by(awaiting, config).put_writes(config, writes, task_id, task_path)

    def delete_thread(self, thread_id: str) -> None:
        """Delete all of a thread from the store, and give the disk back.

        Raises:
            CallboardError: A workflow that has used the thread has not finished.
        """
        self.prune([thread_id], strategy="delete")

    async def adelete_thread(self, thread_id: str) -> None:
        """As `delete_thread`."""
        await self.aprune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Delete the checkpoints and writes of these runs. It reads all of the session's threads.

        Raises:
            CallboardError: An unfinished workflow, or a later run's `DeltaChannel`, needs them.
        """
        drive(self._by(blocking).delete_runs(run_ids))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        """As `delete_for_runs`."""
        await self._by(awaiting).delete_runs(run_ids)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Add all the checkpoints and writes of one thread to another, in one commit."""
        drive(self._by(blocking).copy(str(source_thread_id), str(target_thread_id)))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """As `copy_thread`."""
        await self._by(awaiting).copy(str(source_thread_id), str(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Keep only each namespace's latest checkpoint, with what it needs, or `"delete"` all.

        Raises:
            CallboardError: A workflow that has used one of the threads has not finished.
        """
        drive(self._by(blocking).prune(thread_ids, strategy))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """As `prune`."""
        await self._by(awaiting).prune(thread_ids, strategy)


def _of_the_workflow(config: RunnableConfig | None) -> tuple[TrioClient, str]:
    if graph := graph_of(config):
        return graph.progress.execution.host.client, graph.progress.execution.session
    if flow := flow_here.get():
        return _opened(flow.session)
    raise CallboardError(
        "CallboardSaver() uses the session of the workflow that is running, and none is. Run the "
        "graph in a workflow, or use CallboardSaver(session)."
    )


def _opened(handle: object) -> tuple[TrioClient, str]:
    """The client beneath a session of any kind, which no workflow records, and its name."""
    session = getattr(handle, "_twin", handle)
    if not isinstance(session, Session):
        raise InvalidInputError(
            f"CallboardSaver takes a session, not a {type(handle).__name__}. Get one with "
            '`await rt.session("name")`, or in a workflow, use flow.session.'
        )
    client: Any = session._client
    while not isinstance(client, TrioClient):
        client = client._inner
    return client, session.name
