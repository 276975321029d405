"""The executor of jobs that name a queue: it gathers them into orders, each with an actor."""

import importlib
import os
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Never, TypeVar

import orjson
import trio

from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.commands.withholding import variables_in
from callboard.jobs.events import MOST_REMOTE_OUTPUT, JobSent, Remote
from callboard.jobs.processes.errands import Address
from callboard.jobs.service import Jobs
from callboard.jobs.slots import Gate
from callboard.jobs.state import Job
from callboard.kernel import extras, tracing
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.feature import Service
from callboard.kernel.scopes import off_loop
from callboard.queues.events import QueueTroubled, QueueUsed
from callboard.queues.order import Order
from callboard.queues.protocol import USUAL_BYTES, OrderWork
from callboard.queues.state import Queue

if TYPE_CHECKING:
    from callboard.queues.temporal import Server

T = TypeVar("T")

MOST_ORDERS = 500
"""Out at once on a queue. Each holds a long poll, and a namespace allows 1,200 by default."""
_LOOK_EVERY_S, _TRY_AGAIN_S = 2.0, 1.0
NO_WORKER = "no worker is serving it"


async def sdk() -> Any:
    await off_loop(partial(extras.require, "temporal"))
    return await off_loop(partial(importlib.import_module, "callboard.queues.temporal"))


class Remotes(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        core.service(Jobs).queue_link = self
        self._files = core.service(PrivateFiles)
        self._servers: dict[str, Server] = {}
        self._connecting: dict[str, trio.Lock] = defaultdict(trio.Lock)
        self._failures: dict[str, CallboardError] = {}
        self._gates: dict[tuple[str, str, int], Gate] = {}
        self._granted: dict[tuple[object, ...], list[Job]] = defaultdict(list)
        self._orders: dict[str, Order] = {}
        self._parcel = lru_cache(maxsize=16)(self._read_parcel)

    def recover(self) -> None:
        orders = defaultdict(list)
        for job in self.core.service(Jobs).live.values():
            if job.sent:
                orders[job.sent.order].append(job)
        for jobs in orders.values():
            self._follow(sorted(jobs, key=lambda job: job.sent.place if job.sent else 0))
        if not self.core.store.read_only:
            for queue in self.core.entities.live(Queue):
                self._report(queue.name, None)

    # Servers

    async def server(self, settings: str) -> "Server":
        """`settings` names the file that has the submitter's variables for Temporal."""
        if settings not in self._servers:
            earlier = self._failures.get(settings)
            async with self._connecting[settings]:
                if (failure := self._failures.get(settings)) and failure is not earlier:
                    raise type(failure)(str(failure))  # All who waited share one attempt.
                if settings not in self._servers:
                    try:
                        env = variables_in(self._files.read(settings))
                        self._servers[settings] = await (await sdk()).Server.connect(env)
                    except CallboardError as error:
                        self._failures[settings] = error
                        raise
        return self._servers[settings]

    async def insist(self, remote: Remote, ask: Callable[["Server"], Awaitable[T]]) -> T:
        """An outage only delays. The queue's watcher says so meanwhile."""
        delay_s = _TRY_AGAIN_S / 16
        while True:
            server = None
            try:
                return await ask(server := await self.server(remote.settings))
            except CallboardError as error:
                if server and isinstance(error, NotFoundError | InvalidInputError):
                    raise
            await trio.sleep(delay_s * random.uniform(1, 2))
            delay_s = min(delay_s * 2, _TRY_AGAIN_S)

    # As an executor

    def capacity(self, job: Job) -> Gate:
        remote = job.spec.remote
        assert remote
        if (name := (remote.settings, remote.queue, remote.batch)) not in self._gates:
            self._gates[name] = Gate(
                f"a worker of queue {remote.queue}", MOST_ORDERS * remote.batch
            )
        return self._gates[name]

    def start(self, job: Job) -> None:
        assert job.spec.remote
        if not self._granted:
            self.core.soon(self._send, None)
        terms = job.terms  # The jobs of one order share these.
        shared = (job.spec.remote, terms.timeout_s, terms.max_output, terms.priority)
        self._granted[shared].append(job)

    def stop(self, job: Job) -> None:
        if job.sent and (order := self._orders.get(job.sent.order)):
            self.core.after_commit(order.stir)

    def settled(self, job: Job) -> None:
        """A worker forgets by itself, after a week."""
        self._files.release(job)

    def _send(self, _: None) -> None:
        granted, self._granted = self._granted, defaultdict(list)
        for jobs in granted.values():
            remote = jobs[0].spec.remote
            assert remote
            self._queue(remote.queue)
            for batch in _batches([job for job in jobs if job.ending is None], remote.batch):
                id = f"callboard-{batch[0].id}-{os.urandom(8).hex()}"
                self._follow(
                    [self.core.emit(JobSent(job.id, id, n)) for n, job in enumerate(batch)]
                )

    def _follow(self, jobs: list[Job]) -> None:
        order = Order(self.core, self, jobs)
        self._orders[order.id] = order

        async def follow() -> None:
            await order.follow()
            del self._orders[order.id]

        def abandon(error: Exception) -> None:
            del self._orders[order.id]
            with suppress(CallboardError):
                order.end_all("lost", f"Callboard could not follow it: {error!r}"[:1000])

        def begin() -> None:
            self.core.supervisor.start("order", follow, name=order.id, on_give_up=abandon)
            self._actor(order.remote).wake()

        self.core.after_commit(begin)

    # What is sent

    def _read_parcel(self, name: str) -> Any:
        try:
            return orjson.loads(self._files.path(name).read_bytes())
        except (OSError, ValueError) as error:
            raise InvalidInputError(f"what it needs is no longer in the store: {error}") from None

    def work_of(self, jobs: list[Job]) -> OrderWork:
        spec, terms = jobs[0].spec, jobs[0].terms
        assert spec.remote
        parcel, command = self._parcel(spec.remote.parcel), spec.command
        shared: Any = {
            "timeout_s": terms.timeout_s,
            "max_output": min(terms.max_output, MOST_REMOTE_OUTPUT),
        }
        if command:
            line = command.argv[0] if command.shell else list(command.argv)
            return OrderWork(
                command=line,
                cwd=command.cwd,
                env=parcel | (tracing.variables(terms.trace) if terms.trace else {}),
                keep_children=command.keep_children,
                shell=command.interpreter,
                pipefail=command.pipefail,
                **shared,
            )
        arguments = [parcel["arguments"][job.spec.remote.item] for job in jobs if job.spec.remote]
        return OrderWork(function=Address(**parcel["function"]), arguments=arguments, **shared)

    # Whether a queue is moving

    def _queue(self, name: str) -> Queue:
        found = self.core.entities.keyed(Queue, None, [name]).get(name)
        return found or self.core.emit(QueueUsed(self.core.entities.new_id(Queue), name))

    def _report(self, name: str, problem: str | None) -> None:
        if (queue := self._queue(name)).problem != problem:
            self.core.emit(QueueTroubled(queue.id, problem))

    def waiting_for(self, job: Job) -> str:
        assert job.spec.remote
        return self.held_up_by(job) or f"a worker of queue {job.spec.remote.queue}"

    def held_up_by(self, job: Job) -> str | None:
        assert job.spec.remote
        name = job.spec.remote.queue
        queue = self.core.entities.keyed(Queue, None, [name]).get(name)
        return f"a worker of queue {name} ({queue.problem})" if queue and queue.problem else None

    def heard(self, remote: Remote) -> None:
        self._actor(remote).heard_at = trio.current_time()

    def _actor(self, remote: Remote) -> "QueueActor":
        return self.core.supervisor.actor(QueueActor, remote.queue, self)

    async def look_at(self, name: str, heard_at: float) -> bool:
        """Record what holds a queue up, if anything. False if it has no order out."""
        orders, problem = [o for o in self._orders.values() if o.remote.queue == name], None
        if orders and trio.current_time() - heard_at > _LOOK_EVERY_S:
            try:
                polled = await (await self.server(orders[0].remote.settings)).is_polled(name)
                problem = None if polled or any(o.worker for o in orders) else NO_WORKER
            except CallboardError as error:
                problem = str(error)[:300]
        with suppress(CallboardError), self.core.step():
            self._report(name, problem)
        return bool(orders)


class QueueActor(Actor[Never]):
    """Temporal cannot tell us that nobody is there, so this asks, while orders are out."""

    kind = "queue"

    def __init__(
        self, supervisor: Supervisor, parent: Actor[Any], name: str, remotes: Remotes
    ) -> None:
        super().__init__(supervisor, parent, name)
        self._remotes = remotes
        self.heard_at = 0.0

    async def run(self) -> None:
        while True:
            await trio.sleep(_LOOK_EVERY_S)
            if not await self._remotes.look_at(self.name, self.heard_at):
                return


def _batches(jobs: list[Job], most: int) -> Iterator[list[Job]]:
    batch, size = list[Job](), 0
    for job in jobs:
        assert job.spec.remote
        if batch and (len(batch) == most or size + job.spec.remote.item_bytes > USUAL_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(job)
        size += job.spec.remote.item_bytes
    if batch:
        yield batch
