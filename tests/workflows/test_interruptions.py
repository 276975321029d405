"""Random programs of nested branches, paused at random moments."""

import random

import anyio
import pytest

import callboard


@pytest.mark.parametrize("seed", range(8))
def test_no_step_is_repeated_and_no_replay_differs(store, seed):
    host = ["asyncio", "trio"][seed % 2]
    opening = callboard.open_runtime if host == "trio" else callboard.aio.open_runtime
    ran, winners, chance = [], {}, random.Random(seed)

    async def work(path):
        await anyio.sleep(chance.random() / 100)
        ran.append(path)
        return path

    async def part(flow, path):
        shape = random.Random(f"{seed} {path}").random() if len(path) < 5 else 0
        paths = [f"{path}{n}" for n in range(3)]
        if shape < 0.2 and len(path) > 2:
            assert await flow.step(work, path) == path
        elif shape < 0.3:
            await flow.sleep(0.005, key=path)
        elif shape < 0.55:
            for each in paths:
                await part(flow, each)
        elif shape < 0.8:
            async with anyio.create_task_group() as group:
                for each in paths:
                    group.start_soon(part, flow, each)
        else:
            await race(flow, path, paths)

    async def race(flow, path, paths):
        won = []

        async def enter(each):
            won.append(await flow.step(work, each))
            group.cancel_scope.cancel()

        async with anyio.create_task_group() as group:
            for each in paths:
                group.start_soon(enter, each)
        assert winners.setdefault(path, won) == won
        await flow.step(work, f"after {won[0]}")

    @callboard.workflow
    async def program(flow, path):
        await part(flow, path)

    async def main():
        infos = []
        while not (infos and all(info.settled for info in infos)):
            async with opening(store, workflows=[program], serve=False) as rt:
                session = await rt.session()
                for path in "abcdef":
                    await session.start(program, path, key=path)
                await anyio.sleep(chance.random() / 10)
                infos = await session.jobs()
        return [info.error for info in infos]

    assert anyio.run(main, backend=host) == [None] * 6
    assert len(ran) == len(set(ran)) > 0
