"""Teams on a real store, and huey with as many jobs."""

import statistics
import time

import trio

import callboard
from benchmarks.contestants import timed
from callboard.models import ScriptedModel

CHAINS = 100


def board_of(tickets: int) -> list[dict[str, object]]:
    """All but the first hundred depend on an earlier one."""
    needs = [[f"k{n - CHAINS}"] if n >= CHAINS else [] for n in range(tickets)]
    return [{"subject": f"Part {n}", "key": f"k{n}", "blocked_by": b} for n, b in enumerate(needs)]


def finish(members: int, tickets: int) -> dict[str, float]:
    """From an empty board to the last result read back."""

    async def work(seat):
        while ticket := await seat.next_ticket():
            await seat.complete(ticket, ticket.subject)

    async def main():
        async with callboard.open_runtime("store") as runtime:
            lead, figures = await runtime.session(), {}
            team = await lead.create_team("crew")
            seats = [await (await lead.child(f"m{n}")).join("crew") for n in range(members)]
            with timed(figures, "seconds"):
                await team.add_all(board_of(tickets))
                async with trio.open_nursery() as nursery:
                    for seat in seats:
                        nursery.start_soon(work, seat)
                done = await team.tickets()
            assert [(t.result, t.lease) for t in done] == [(f"Part {n}", 1) for n in range(tickets)]
            return figures

    return trio.run(main)


def huey(jobs: int) -> dict[str, float]:
    """As in `peers`: with fsync, and a worker that never sleeps. Its jobs have no dependencies."""
    from huey import SqliteHuey

    queue, figures = SqliteHuey(filename="huey.db", fsync=True), dict[str, float]()

    @queue.task()
    def echo(n):
        return n

    with timed(figures, "seconds"):
        handles = [echo(n) for n in range(jobs)]
        for task in iter(queue.dequeue, None):
            queue.execute(task)
        assert [handle.get(preserve=True) for handle in handles] == list(range(jobs))
    return figures


def claim(few: int, many: int) -> dict[str, float]:
    """Each board has a store of its own. They take turns, so that noise falls on both."""

    async def main():
        async with callboard.open_runtime("a") as small, callboard.open_runtime("b") as large:
            teams, taken = {}, {"few_s": [], "many_s": []}
            for name, runtime, tickets in (("few_s", small, few), ("many_s", large, many)):
                teams[name] = await (await runtime.session()).create_team("crew")
                await teams[name].add_all(board_of(tickets))
            for _ in range(300):
                for name, team in teams.items():
                    started = time.perf_counter()
                    ticket = await team.claim_next()
                    taken[name].append(time.perf_counter() - started)
                    await team.release(ticket)
            return {name: statistics.median(each) for name, each in taken.items()}

    return trio.run(main)


def idle(members: int, schedules: int, seconds: float) -> dict[str, float]:
    """Agents that have run out of work, and prompts that are due in an hour or more."""
    model = ScriptedModel(lambda prompt: "I have nothing to do.")

    async def main():
        async with callboard.open_runtime("store") as runtime:
            lead = await runtime.session()
            team = await lead.create_team("crew")
            await lead.host(callboard.Agent(model, tools=["team"]))
            for n in range(members):
                await (await team.start(f"m{n}", "Work through the board.")).result()
            for n in range(schedules):
                await lead.schedule(prompt="Look at the board.", every=3600 + n)
            await trio.sleep(2)  # A team is looked over once, a second after its last change.
            calls, cpu = model.calls, time.process_time()
            await trio.sleep(seconds)
            share = (time.process_time() - cpu) / seconds
            assert calls >= members
            assert len(await runtime.schedules()) == schedules
            return {"calls": model.calls - calls, "cpu_share": share}

    return trio.run(main)
