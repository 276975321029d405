"""A thread's checkpoints, in the forms in which LangGraph takes them. No I/O."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, DeltaChannelHistory, PendingWrite
from langgraph.checkpoint.serde.base import SerializerProtocol

from callboard.checkpoints.events import Checkpoint
from callboard.integrations.langgraph.thread import Entry, ThreadCopy, Write
from callboard.integrations.langgraph.values import Decoder


def config_of(thread: str, namespace: str, id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": id}}


class Tuples:
    def __init__(self, name: str, copy: ThreadCopy, serde: SerializerProtocol) -> None:
        self.name, self.copy = name, copy
        self.decode = Decoder(serde, copy.pieces, copy.known).decode

    def of(self, saved: Checkpoint, writes: Iterable[Write]) -> CheckpointTuple:
        checkpoint = self.decode(saved.body)
        checkpoint["channel_values"] = {name: self.decode(it) for name, it in saved.values.items()}
        return CheckpointTuple(
            config_of(self.name, saved.namespace, saved.id),
            checkpoint,
            self.decode(saved.metadata),
            config_of(self.name, saved.namespace, saved.parent) if saved.parent else None,
            [self._pending(each) for each in writes],
        )

    def matches(self, saved: Checkpoint, wanted: dict[str, Any]) -> bool:
        metadata = self.decode(saved.metadata) if wanted else {}
        return all(metadata.get(key) == value for key, value in wanted.items())

    def history(self, saved: Checkpoint | None, channel: str) -> DeltaChannelHistory:
        """A `DeltaChannel` is rebuilt from its last stored value and the writes since."""
        sources = self._sources(saved, [channel]) if saved else []
        writes = (write for each in reversed(sources) for write in self.copy.writes(each.saved))
        history = DeltaChannelHistory(
            writes=[self._pending(write) for write in writes if write.channel == channel]
        )
        if sources and channel in sources[-1].saved.values:
            history["seed"] = self.decode(sources[-1].saved.values[channel])
        return history

    def with_sources(self, entries: list[Entry[Checkpoint]]) -> list[Entry[Checkpoint]]:
        """These checkpoints, and the earlier ones that their `DeltaChannel`s are rebuilt from."""
        needed = {entry.seq: entry for entry in entries}
        for _, _, saved in entries:
            counters = self.decode(saved.metadata).get("counters_since_delta_snapshot") or {}
            written = counters.keys() & self.decode(saved.body)["channel_versions"].keys()
            sources = self._sources(saved, list(written - saved.values.keys()))
            needed.update((each.seq, each) for each in sources)
        return list(needed.values())

    def _sources(self, saved: Checkpoint, channels: Sequence[str]) -> list[Entry[Checkpoint]]:
        sources, lacking = [], set(channels)
        for ancestor in self.copy.ancestors(saved):
            if not lacking:
                break
            sources.append(ancestor)
            lacking -= ancestor.saved.values.keys()
        return sources

    def _pending(self, write: Write) -> PendingWrite:
        return write.task, write.channel, self.decode(write.value)
