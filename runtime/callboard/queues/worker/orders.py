"""Answers a runtime's inquiries from the worker's own store, where an order is a keyed group."""

from collections.abc import Callable, Collection
from weakref import WeakValueDictionary

import trio

from callboard.client.client import Client
from callboard.jobs.events import JobEnded
from callboard.jobs.functions.service import Functions
from callboard.jobs.groups.state import Group
from callboard.jobs.handles.functions import start_packed
from callboard.jobs.handles.starts import start_commands
from callboard.jobs.options import Start
from callboard.jobs.output import files
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.owner import Owner
from callboard.kernel.scopes import open_nursery
from callboard.queues.protocol import (
    GIVEN_UP,
    STOPPED,
    USUAL_BYTES,
    End,
    Inquiry,
    Interest,
    JobNews,
    OrderWork,
    Piece,
    WorkerReport,
)
from callboard.queues.worker.load import Load

SESSION = POOL = "worker"
_GATHER_S = 0.5
"""A job that prints costs at most one exchange in this time."""
_PIECE_BYTES, _NEWS_BYTES = 60, 100
_LINGER_S = 1.0
_AHEAD = 64
"""Of a larger batch, so many calls are recorded as started at once, and then take turns."""


class WorkerOrders:
    def __init__(self, owner: Owner, client: Client, name: str, modules: Collection[str]) -> None:
        self._owner, self._client, self._name, self._modules = owner, client, name, modules
        self._starting: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self.load = Load()
        self.unreported: set[str] = set()
        """The jobs whose ends have not been told."""
        self._asked_at = trio.current_time() - _LINGER_S

    @property
    def is_done(self) -> bool:
        """A runtime that missed our last report asks again at once, so we give it a moment."""
        return not self.unreported and trio.current_time() - self._asked_at >= _LINGER_S

    async def answer(self, inquiry: Inquiry, taken: Callable[[], None]) -> WorkerReport:
        """Calls `taken` once the order's jobs are in the store."""
        core = await self._owner.core()
        async with self._starting.setdefault(inquiry.order, trio.Lock()):
            if not (ids := _members(core, inquiry.order)):
                if inquiry.work is None:
                    return WorkerReport(worker=self._name, unknown=True)
                if all(each.cancel for each in inquiry.jobs):
                    news = (
                        JobNews(place=e.place, end=End(status="cancelled", reason=e.cancel))
                        for e in inquiry.jobs
                    )
                    return WorkerReport(worker=self._name, jobs=list(news))
                try:
                    ids = await self._start(core, inquiry.order, inquiry.work)
                except InvalidInputError as error:
                    return WorkerReport(worker=self._name, refusal=str(error))
                self.unreported.update(ids)
                self.load.add(ids)
        taken()
        wanted = {ids[each.place]: each for each in inquiry.jobs if each.place < len(ids)}
        jobs = core.service(Jobs)
        with core.step():
            for id, interest in wanted.items():
                if interest.cancel and id in jobs.live:
                    jobs.cancel(jobs.live[id], interest.cancel)
        with trio.move_on_after(inquiry.hold_s):
            with trio.move_on_after(_GATHER_S):
                await jobs.until_settled(wanted)
            await _until_news(core, wanted)
        report = self._report(core, wanted)
        await core.committed()
        self._asked_at = trio.current_time()
        return report

    async def _start(self, core: Core, order: str, work: OrderWork) -> list[str]:
        start = Start(
            session=SESSION,
            key=order,
            timeout=work.timeout_s,
            max_output=work.max_output,
            pool=POOL,
            grouped=True,
            lasting=True,
        )
        if work.command is not None:
            has_shell = isinstance(work.command, str)
            started = await start_commands(
                self._client,
                [work.command],
                cwd=work.cwd,
                env=work.env,
                shell=work.shell if has_shell else None,
                pipefail=has_shell and work.pipefail,
                keep_children=work.keep_children,
                detach=True,
                **start,
            )
            return started.jobs
        if work.function is None or work.function.module not in self._modules:
            raise InvalidInputError(
                f"The worker {self._name} does not offer {work.function}. It offers the functions "
                f"of: {', '.join(self._modules) or 'no module'}. Start it with --module."
            )
        jobs, run = core.service(Jobs), await self._client.open_run()
        slots, calls = jobs.pool(POOL).limit, work.arguments
        core.service(Functions).of_run(run).processes.limit = max(slots, _AHEAD)
        if len(calls) > _AHEAD:
            del start["pool"]
            slots = max(1, slots - sum(job.is_kept for job in jobs.live.values()))
        return (await start_packed(self._client, work.function, calls, slots, **start)).jobs

    def _report(self, core: Core, wanted: dict[str, Interest]) -> WorkerReport:
        room, told, age_s = USUAL_BYTES - _NEWS_BYTES * len(wanted), [], 0.0
        for job in core.entities.all(Job, list(wanted)):
            age_s = max(0.0, core.clock() - job.queued_at)
            news, used = _news(core, job, wanted[job.id], room)
            told.append(news)
            if news.end:
                self.unreported.discard(job.id)
            if (room := room - used) <= 0:
                break
        return WorkerReport(worker=self._name, age_s=age_s, jobs=told)


def _members(core: Core, order: str) -> list[str]:
    group = core.entities.keyed(Group, SESSION, [order]).get(order)
    return list(group.members) if group else []


async def _until_news(core: Core, wanted: dict[str, Interest]) -> None:
    async def more(id: str, scope: trio.CancelScope) -> None:
        await core.service(Outputs).more(id, 1, wanted[id].output)
        scope.cancel()

    live = core.service(Jobs).live
    if all(id in live and live[id].progress == each.progress for id, each in wanted.items()):
        async with open_nursery() as nursery:
            for id in wanted:
                nursery.start_soon(more, id, nursery.cancel_scope)


def _news(core: Core, job: Job, interest: Interest, room: int) -> tuple[JobNews, int]:
    """As much as fits in about `room` bytes of JSON, and how much that is."""
    final, cursor, pieces, used = final_size(job, 1), interest.output, [], 0
    if final is None or cursor < final:
        chunks = files.read(
            core.service(Outputs).base(f"{job.id}.1"), cursor, max(1, room * 3 // 4)
        )
        if not chunks and final is not None:  # The disk refused the rest.
            chunks = [files.Chunk("stdout", dropped=final - cursor)]
        for chunk in chunks:
            if used >= room:
                break
            pieces.append(Piece(stream=chunk.stream, data=chunk.data, dropped=chunk.dropped))
            cursor, used = cursor + chunk.span, used + _PIECE_BYTES + len(chunk.data) * 4 // 3
    ending, part, end = job.ending, "", None
    if ending and cursor >= (final or 0):
        # A character can take four bytes.
        part = (whole := ending.result or "")[interest.result :][: max(0, room - used) // 4]
        if interest.result + len(part) == len(whole):
            end = _end_of(job, ending)
            used += len(end.model_dump_json(exclude_defaults=True).encode())
    progress = job.progress if job.progress != interest.progress else None
    news = JobNews(place=interest.place, output=pieces, result=part, progress=progress, end=end)
    return news, used + 2 * len(part.encode()) + (len(ascii(progress)) if progress else 0)


def _end_of(job: Job, ending: JobEnded) -> End:
    unasked = ending.status == "cancelled" and ending.reason in (GIVEN_UP, STOPPED)
    status = "lost" if unasked else ending.status
    return End(
        status=status,
        unstarted=status == "lost" and job.attempt == 0,
        reason=ending.reason,
        error=ending.error,
        exit_code=ending.exit_code,
        signal=ending.signal,
        leftovers=[(each.pid, each.name) for each in ending.leftovers],
        escaped=[(each.pid, each.name) for each in ending.escaped],
    )
