"""Does all of `workloads.FEATURES` through one interface, in a store with a long history."""

import asyncio
import inspect
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import trio

import callboard
from benchmarks.contestants.mcp import OURS, connected, daemon_stopped_afterwards
from benchmarks.contestants.tasks import GIT
from benchmarks.contestants.workloads import FEATURES, SCALES, WORKFLOWS, Feature, check
from callboard.client.feed.oneshot import ask
from callboard.client.feed.reach import reach
from callboard.client.hosts.twins import Twin

OLD_SESSIONS, OLD_JOBS = 100, 200
STORE = ".callboard"
clock = time.perf_counter


class Way:
    """What a workload is given. Its tools go through `client`, if there is one."""

    def __init__(self, runtime, session, client, threaded: bool) -> None:
        self.runtime, self.session, self.client, self.threaded = runtime, session, client, threaded
        self.seconds = 0.0

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = clock()
        yield
        self.seconds = clock() - started

    async def call(self, tool: str, **arguments: object) -> str:
        if self.client:
            return self.client.call(tool, **arguments)
        reply = await self.session.call(tool, arguments)
        assert not reply.is_error, reply.text
        return reply.text

    async def finish(self, *ids: str) -> str:
        """An MCP call is held until the wait ends; a loop of one's own is woken."""
        said = await self.call("wait_create", ids=ids)
        return said if self.client else said + (await self.session.next_wake() or "")


class Awaited:
    """A sync handle whose calls can be awaited, so that each workload is written once."""

    def __init__(self, handle: Twin) -> None:
        self._handle = handle

    def __getattr__(self, name: str):
        found = getattr(self._handle, name)

        async def call(*args, **options):
            result = found(*args, **options)
            return Awaited(result) if isinstance(result, Twin) else result

        return call if inspect.ismethod(found) else found

    @asynccontextmanager
    async def group(self, label: str):
        with self._handle.group(label) as block:
            yield block


@asynccontextmanager
async def open_sync(store: str, **options):
    with callboard.sync.open_runtime(store, **options) as runtime:
        yield Awaited(runtime)


async def make_history() -> None:
    async with callboard.open_runtime(STORE) as runtime:
        for n in range(OLD_SESSIONS):
            session = await runtime.session(f"old/{n}")
            await (await session.map(check, range(OLD_JOBS))).wait()


def look(feature: Feature, names: dict[str, str], session: str) -> Iterator[tuple[str, float]]:
    """One command and one view, of all that the workload has left."""
    if feature.command:
        words = [word.format(**names) for word in feature.command.split()]
        started = clock()
        subprocess.run([*OURS, *words, "--session", session], capture_output=True, check=True)
        yield "CLI", clock() - started
    if feature.view:
        op, *pairs = feature.view.format(session=session, **names).split()
        arguments = dict(pair.split("=") for pair in pairs)
        owner, started = reach(Path(STORE).absolute(), start=False), clock()
        ask(owner, op, **arguments)
        yield "page", clock() - started


async def _through(interface: str, opening, chosen: list[str]) -> dict[str, float]:
    figures = {}
    async with opening(STORE, workflows=WORKFLOWS) as runtime:
        # The first pass is overwritten by the second: it pays for the imports.
        for turn, scale in enumerate((SCALES[0], *SCALES)):
            session = await runtime.session(name := f"size{turn}")
            with ExitStack() as stack:
                server = connected([*OURS, "mcp", "--tools=all", "--session", name])
                client = stack.enter_context(server) if interface == "MCP" else None
                for title in chosen:
                    feature, size = FEATURES[title], FEATURES[title].size(scale)
                    if client and not feature.by_tools:
                        continue
                    way = Way(runtime, session, client, threaded=interface == "sync")
                    names = await feature.work(way, size) or {}
                    if way.seconds:
                        figures[f"{title}|{interface}|{scale}"] = way.seconds / size
                    if interface == "attached" and turn:
                        for other, seconds in look(feature, names, name):
                            figures[f"{title}|{other}|{scale}"] = seconds
    return figures


def through(interface: str, chosen: list[str]) -> dict[str, float]:
    """Seconds, by `feature|interface|scale`. The attached run also times the CLI and the page."""
    os.environ.update(GIT)
    trio.run(make_history)
    work = partial(_through, interface, chosen=chosen)
    if interface == "Trio":
        return trio.run(work, callboard.open_runtime)
    if interface == "asyncio":
        return asyncio.run(work(callboard.aio.open_runtime))
    if interface == "sync":
        return asyncio.run(work(open_sync))
    with daemon_stopped_afterwards():
        return trio.run(work, callboard.connect)
