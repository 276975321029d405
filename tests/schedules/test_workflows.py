"""Schedules that start workflows."""

import pytest
import trio

import callboard


@pytest.fixture
def started():
    return []


@pytest.fixture
def report(started):
    async def note(region):
        started.append(region)

    @callboard.workflow
    async def report(flow, region, *, takes=0):
        await flow.step(note, region)
        await flow.sleep(takes)

    return report


async def test_each_firing_starts_one_and_none_while_the_last_is_live(
    autojump_clock, report, started
):
    async with callboard.open_runtime(None, workflows=[report]) as rt:
        session = await rt.session("reports")
        quick = await session.schedule(workflow=report, args=[("eu", 1)], every=60)
        slow = await session.schedule(
            workflow="report", args=["us"], keywords={"takes": 1000}, every=60, timeout=500
        )
        await trio.sleep(200)
        assert (started.count(("eu", 1)), started.count("us")) == (3, 1)
        assert (await quick.info()).workflow == "report" and (await slow.info()).skipped == 2
        assert (await (await rt.job((await slow.info()).last)).wait()).status == "timed_out"


async def test_what_fired_with_no_process_to_run_it_runs_once_at_the_next_start(
    store, report, started
):
    async with callboard.open_runtime(store, serve=False) as rt:
        session = await rt.session("reports")
        await session.wait(
            schedule := await session.schedule(workflow=report, args=[1], after=0.01)
        )
        id = (await schedule.info()).last
    for _ in range(2):
        async with callboard.open_runtime(store, workflows=[report], serve=False) as rt:
            await (await rt.job(id)).result()
            assert len(await rt.jobs()) == 1 and started == [1]


async def test_a_key_stands_for_the_workflow_and_its_arguments(autojump_clock, virtual, report):
    async def schedule(workflow, *args):
        return await virtual.schedule(workflow=workflow, args=args, every=60, key="k")

    assert (await schedule(report, "eu")).id == (await schedule("report", "eu")).id
    for other in [(report, "us"), ("audit", "eu")]:
        with pytest.raises(callboard.KeyConflictError):
            await schedule(*other)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({}, "region"),
        ({"args": "eu"}, "list of arguments"),
        ({"args": [object()]}, "cannot be stored"),
        ({"args": ["eu"], "command": "true"}, "either"),
        ({"args": ["eu"], "env": {"A": "1"}}, "Only a command"),
        ({"args": ["eu"], "cwd": "."}, "Only a command"),
        ({"args": ["sk-ant-" + "x" * 40]}, "provider's key"),
        ({"workflow": print}, "not a workflow"),
    ],
)
async def test_what_could_not_start_is_refused_at_once(
    autojump_clock, virtual, report, monkeypatch, given, why
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-" + "x" * 40)
    with pytest.raises(callboard.InvalidInputError, match=why):
        await virtual.schedule(**{"workflow": report, "every": 60} | given)
    assert await virtual.schedules() == []
