import asyncio
import gc
import weakref

import pytest

import callboard
import callboard.aio


@pytest.mark.slow
def test_parking_frees_a_workflow_without_the_garbage_collector(store):
    flows = []

    @callboard.workflow
    async def sleeper(flow):
        flows.append(weakref.ref(flow))
        await flow.sleep(3600)

    async def main():
        async with callboard.aio.open_runtime(store, workflows=[sleeper]) as rt:
            await (await rt.session()).start(sleeper)
            async with asyncio.timeout(20):
                while not flows or flows[0]():  # noqa: ASYNC110
                    await asyncio.sleep(0.05)

    gc.disable()
    try:
        asyncio.run(main())
    finally:
        gc.enable()
    assert [flow() for flow in flows] == [None]
