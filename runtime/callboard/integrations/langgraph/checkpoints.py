"""What each method of the saver does, written once for its sync and its async form."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from attrs import evolve, frozen
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint import base
from langgraph.checkpoint.base import CheckpointTuple, DeltaChannelHistory, get_checkpoint_id
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Command

from callboard.checkpoints import ops
from callboard.checkpoints.events import Checkpoint, Writes
from callboard.integrations.langgraph.progress import Graph, graph_of, progress_here
from callboard.integrations.langgraph.thread import Entry, Sees, ThreadCopy, sees_all
from callboard.integrations.langgraph.threads import ThreadClient
from callboard.integrations.langgraph.tuples import Tuples, config_of
from callboard.integrations.langgraph.values import Encoder
from callboard.integrations.langgraph.visits import Visit
from callboard.integrations.langgraph.waiting import Wait
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.workflows.definition import current_flow


@frozen
class Checkpoints:
    threads: ThreadClient
    serde: SerializerProtocol

    # Reading

    async def get(self, config: RunnableConfig) -> CheckpointTuple | None:
        name, namespace = _place(config)
        progress, thread = progress_here(), (self.threads.session, name)
        graph = graph_of(config)
        if progress and graph and graph.visit is None:
            _check_resumable(graph, config)
            tuples = await self._visit(name, run := progress.visit_to_run(graph, thread, namespace))
            progress.has_skipped |= run.has_begun
            return run.entry(tuples, config, _asked_for(tuples.copy, config, run.sees))
        sees: Sees
        if graph and graph.visit and graph.thread == thread:
            tuples, sees = await self._read(name), graph.visit.sees
        else:
            tuples, sees = await self._look(name, namespace)
        found = _asked_for(tuples.copy, config, sees)
        return tuples.of(found, tuples.copy.writes(found, sees)) if found else None

    async def search(
        self,
        config: RunnableConfig | None,
        wanted: dict[str, Any] | None,
        before: RunnableConfig | None,
        limit: int | None,
    ) -> Iterator[CheckpointTuple]:
        """The newest first. Each is decoded only when it is asked for."""
        given = (config or {}).get("configurable", {})
        namespace, id = given.get("checkpoint_ns"), given.get("checkpoint_id")
        end = get_checkpoint_id(before) if before else None
        names = [str(given["thread_id"])] if "thread_id" in given else await self.threads.names()
        found = list[tuple[Checkpoint, Tuples, Sees]]()
        for name in names:
            tuples, sees = await self._look(name, namespace or "")
            found += [(it.saved, tuples, sees) for it in tuples.copy.checkpoints(namespace, sees)]
        matching = (
            tuples.of(it, tuples.copy.writes(it, sees))
            for it, tuples, sees in sorted(found, key=lambda each: each[0].id, reverse=True)
            if id in (None, it.id) and not (end and it.id >= end)
            if tuples.matches(it, wanted or {})
        )
        return islice(matching, None if limit is None else max(limit, 0))

    async def histories(
        self, config: RunnableConfig, channels: Sequence[str]
    ) -> dict[str, DeltaChannelHistory]:
        tuples = await self._read(_place(config)[0])
        found = _asked_for(tuples.copy, config, sees_all)
        return {channel: tuples.history(found, channel) for channel in channels}

    async def _read(self, name: str) -> Tuples:
        return Tuples(name, await self.threads.read(name), self.serde)

    async def _look(self, name: str, namespace: str) -> tuple[Tuples, Sees]:
        progress = progress_here()
        visit = progress and progress.visit_to_look((self.threads.session, name), namespace)
        if visit:
            return await self._visit(name, visit), visit.sees
        return await self._read(name), sees_all

    async def _visit(self, name: str, visit: Visit) -> Tuples:
        session, tuples = self.threads.session, await self._read(name)
        while visit.name not in tuples.copy.visits:
            marking = ops.visit_thread(session=session, thread=name, visitor=visit.visitor)
            await self.threads.call(marking)
            tuples = await self._read(name)
        visit.begin(tuples.copy)
        return tuples

    # Saving

    async def put(
        self, config: RunnableConfig, checkpoint: base.Checkpoint, metadata: base.CheckpointMetadata
    ) -> RunnableConfig:
        name, namespace = _place(config)
        visit, id = self._visit_of(config), checkpoint["id"]

        def draft(copy: ThreadCopy) -> tuple[Checkpoint, dict[str, str]]:
            encoder = Encoder(self.serde, copy.pieces, copy.known)
            body = {key: value for key, value in checkpoint.items() if key != "channel_values"}
            saved = Checkpoint(
                namespace,
                id,
                get_checkpoint_id(config),
                encoder.whole(body),
                encoder.whole(base.get_checkpoint_metadata(config, metadata)),
                {key: encoder.encode(it) for key, it in checkpoint["channel_values"].items()},
            )
            return saved, encoder.new

        async def save(wait: Wait) -> None:
            await evolve(self.threads, wait=wait).save(
                name, draft, visit.visitor if visit else None
            )

        if visit is None:
            await save(self.threads.wait)
        elif visit.update:
            id = visit.update
        else:
            await visit.save_checkpoint(save, metadata.get("step", -1), self.threads.wait)
        return config_of(name, namespace, id)

    async def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task: str, path: str
    ) -> None:
        name, namespace = _place(config)
        visit, checkpoint = self._visit_of(config), config["configurable"]["checkpoint_id"]

        def draft(copy: ThreadCopy) -> tuple[Writes, dict[str, str]]:
            encoder = Encoder(self.serde, copy.pieces, copy.known)
            values = [
                (base.WRITES_IDX_MAP.get(channel, slot), str(channel), encoder.encode(value))
                for slot, (channel, value) in enumerate(writes)
            ]
            return Writes(namespace, checkpoint, task, path, values), encoder.new

        if not (visit and visit.repeats(checkpoint, task, [channel for channel, _ in writes])):
            await self.threads.save(name, draft, visit.visitor if visit else None)

    def _visit_of(self, config: RunnableConfig) -> Visit | None:
        if graph := graph_of(config):
            return graph.visit
        progress, (name, namespace) = progress_here(), _place(config)
        return progress.last_look((self.threads.session, name), namespace) if progress else None

    # Deleting and copying

    async def prune(self, names: Sequence[str], strategy: str) -> None:
        _check_done_once()
        if strategy not in ("keep_latest", "delete"):
            raise InvalidInputError(f"`strategy` is 'keep_latest' or 'delete', not {strategy!r}.")
        for name in map(str, _listed("thread_ids", names)):
            choose = partial(self._latest_of_each, name) if strategy == "keep_latest" else None
            await self.threads.keep_only(name, choose)

    async def delete_runs(self, runs: Sequence[str]) -> None:
        _check_done_once()
        doomed = set(map(str, _listed("run_ids", runs)))
        for name in await self.threads.names() if doomed else ():
            await self.threads.keep_only(name, partial(self._of_other_runs, name, doomed))

    async def copy(self, source: str, target: str) -> None:
        _check_done_once()
        session = self.threads.session
        await self.threads.call(ops.copy_thread(session=session, thread=source, to=target))

    def _latest_of_each(self, name: str, copy: ThreadCopy) -> list[Entry[Checkpoint]]:
        in_order = sorted(copy.checkpoints(), key=lambda it: it.saved.id)
        latest = {entry.saved.namespace: entry for entry in in_order}
        return Tuples(name, copy, self.serde).with_sources(list(latest.values()))

    def _of_other_runs(
        self, name: str, doomed: set[str], copy: ThreadCopy
    ) -> list[Entry[Checkpoint]]:
        tuples, every = Tuples(name, copy, self.serde), copy.checkpoints()
        runs = (str(tuples.decode(entry.saved.metadata).get("run_id")) for entry in every)
        kept = [entry for entry, run in zip(every, runs, strict=True) if run not in doomed]
        if len(kept) < len(every) and len(tuples.with_sources(kept)) > len(kept):
            raise CallboardError(
                f"Those runs cannot be deleted from the thread {name!r}: a DeltaChannel of a later "
                "run is rebuilt from their writes. Delete the later runs too, or the thread."
            )
        return kept


def _place(config: RunnableConfig) -> tuple[str, str]:
    given = config.get("configurable", {})
    if given.get("thread_id") in (None, ""):
        raise InvalidInputError('Name a thread, with {"configurable": {"thread_id": "..."}}.')
    return str(given["thread_id"]), given.get("checkpoint_ns") or ""


def _asked_for(copy: ThreadCopy, config: RunnableConfig, sees: Sees) -> Checkpoint | None:
    namespace, id = _place(config)[1], get_checkpoint_id(config)
    entry = copy.find(namespace, id) if id else copy.latest(namespace, sees)
    return entry.saved if entry else None


def _listed(argument: str, names: Sequence[str]) -> Sequence[str]:
    if isinstance(names, str):
        raise InvalidInputError(f"`{argument}` is a list, as in [{names!r}].")
    return names


def _check_resumable(graph: Graph, config: RunnableConfig) -> None:
    if isinstance(graph.input, Command) and (graph.input.update is not None or graph.input.goto):
        raise InvalidInputError(
            "In a workflow, a Command that is a graph's input can only have `resume`, since a "
            "replay would apply its `update` or `goto` twice. Call update_state() first."
        )
    settings = config["configurable"].items()
    if any(key.endswith("_durability") and value == "exit" for key, value in settings):
        raise InvalidInputError(
            'With durability="exit" a graph saves nothing that its workflow could go on from. '
            "Leave `durability` out."
        )


def _check_done_once() -> None:
    if current_flow() is not None:
        raise CallboardError(
            "A replay of this workflow would delete or copy those threads again. Make the call a "
            "step, as in flow.step(saver.adelete_thread, thread_id)."
        )
