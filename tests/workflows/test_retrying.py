from pathlib import Path

import pytest
import trio

import callboard


@pytest.fixture
def shop():
    class Shop:
        def __init__(self):
            self.ledger, self.keys, self.broken = [], [], {"ship"}

        async def do(self, what):
            self.ledger.append(what)
            self.keys.append(callboard.current_step().idempotency_key)
            if what in self.broken:
                raise ConnectionError(what)

        def step(self, flow, what):
            return flow.step(self.do, what, name=what)

    return Shop()


async def test_a_retry_goes_on_from_the_failed_step_or_from_a_named_one(deploy, shop):
    @callboard.workflow
    async def order(flow):
        await shop.step(flow, "charge")
        await shop.step(flow, "pack")
        try:
            await shop.step(flow, "ship")
        except ConnectionError as error:
            await shop.step(flow, "apologise")
            raise RuntimeError("not shipped") from error
        await shop.step(flow, "thank")

    async with deploy(order) as (_, session):
        job = await session.start(order)
        assert (await job.wait()).reason == "RuntimeError: not shipped"
        shop.broken.clear()
        await job.retry()
        await job.result()
        assert shop.ledger == ["charge", "pack", "ship", "apologise", "ship", "thank"]
        assert shop.keys[2] == shop.keys[4]
        with pytest.raises(callboard.NotFoundError, match="no step"):
            await job.retry(step="wrap")
        await job.retry(step="pack")
        await job.result()
        assert shop.ledger[6:] == ["pack", "ship", "thank"]
        assert set(shop.keys[6:]).isdisjoint(shop.keys[:6])


async def test_retries_keep_what_other_branches_had_finished(in_memory, autojump_clock, shop):
    async def slow():
        await trio.sleep(10)
        await shop.do("slow")

    @callboard.workflow
    async def order(flow):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(flow.step, slow)
            await shop.step(flow, "charge")
            try:
                await shop.step(flow, "ship")
            finally:
                shop.broken.clear()

    async with in_memory(order) as (_, session):
        info = await (await session.start(order, retries=1)).wait()
    assert (info.status, info.attempt) == ("succeeded", 2)
    assert shop.ledger == ["charge", "ship", "ship", "slow"]


def check(n):
    with open("ledger", "a") as ledger:
        ledger.write(f"{n}\n")
    assert n != 2 or Path("mended").exists()
    return n


async def a_command(flow):
    await (await flow.run("echo 1 >> ledger")).result()
    await (await flow.run("echo 2 >> ledger; test -e mended")).result()


async def a_map(flow):
    assert await (await flow.map(check, [1, 2], limit=1)).results() == [1, 2]


async def a_block(flow):
    async with flow.group("checks", check=True, limit=1) as group:
        await group.spawn(check, 1)
        await group.spawn(check, 2)


@pytest.mark.parametrize("body", [a_command, a_map, a_block])
async def test_a_retry_runs_again_only_the_job_that_it_failed_on(deploy, body):
    async with deploy(callboard.workflow(body)) as (rt, session):
        job = await session.start(body.__name__)
        assert "JobError" in (await job.wait()).reason
    Path("mended").touch()
    async with deploy(callboard.workflow(body)) as (rt, session):
        await (job := await rt.job(job.id)).retry()
        await job.result()
    assert Path("ledger").read_text().split() == ["1", "2", "2"]
