"""Outside agents that answer at once, so that all the time and memory are ours."""

import statistics
import time
from pathlib import Path

import psutil
import trio

import callboard
from tests.acp.scripted import Scripted


def wake_up(times: int) -> dict[str, float]:
    """The agent touches a file as its first step, so this includes its reading of the prompt."""
    turns = [
        [{"touch": f"woken-{n}"}, {"mcp": "wait_create", "input": {"ids": [f"signal:{n}"]}}, "Zzz."]
        for n in range(times)
    ]
    scripted = Scripted(Path.cwd(), *turns, [{"touch": f"woken-{times}"}, "Done."])
    asleep, sent = trio.Semaphore(0), []

    def observe(happening):
        if happening.kind == "asleep":
            asleep.release()

    async def main():
        async with callboard.open_runtime("store") as runtime, trio.open_nursery() as nursery:
            session = await runtime.session()
            nursery.start_soon(session.ask, callboard.Agent(scripted.name, observe=observe), "Go.")
            for n in range(times):
                await asleep.acquire()
                await trio.sleep(0.1)
                sent.append(time.time())
                await session.signal(str(n))

    trio.run(main)
    taken = [1000 * (Path(f"woken-{n}").stat().st_mtime - at) for n, at in enumerate(sent, 1)]
    return {"median_ms": statistics.median(taken), "most_ms": max(taken)}


def memory(sessions: int) -> dict[str, float]:
    """Of this process, the keeper and the relays of our tools. Shared pages count once."""
    turn = {"when": "", "always": True, "steps": [{"mcp": "job_list"}, {"until": "go"}, "Done."]}
    scripted, at_work = Scripted(Path.cwd(), turn), trio.Semaphore(0)

    def observe(happening):
        if happening.message and happening.message.role == "tool":
            at_work.release()

    def megabytes() -> float:
        me = psutil.Process()
        keepers = [
            each
            for each in psutil.process_iter(["cmdline"])
            if any(str(Path("store").absolute()) in word for word in each.info["cmdline"] or ())
        ]
        ours = {me, *keepers, *(each for top in (me, *keepers) for each in top.children(True))}
        agents = set(scripted.pids)
        return sum(each.memory_full_info().pss for each in ours if each.pid not in agents) / 1e6

    async def main():
        async with callboard.open_runtime("store") as runtime, trio.open_nursery() as nursery:
            before, agent = megabytes(), callboard.Agent(scripted.name, observe=observe)
            for n in range(sessions):
                nursery.start_soon((await runtime.session(f"s{n}")).ask, agent, "Go.")
            for _ in range(sessions):
                await at_work.acquire()
            after = megabytes()
            Path("go").touch()
        return {"added_mb": after - before, "all_mb": after}

    return trio.run(main)
