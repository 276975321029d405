import tracemalloc

import callboard

COUNT, SIZE = 48, 1 << 20


async def large(_):
    return "x" * SIZE


async def test_a_page_of_results_does_not_load_all_the_rest(store):
    async with callboard.open_runtime(store) as runtime:
        group = await (await runtime.session()).map(large, range(COUNT))
        await group.wait()
    async with callboard.open_runtime(store) as runtime:
        group = await runtime.group(group.id)
        tracemalloc.start()
        try:
            results = await group.results()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert results == ["x" * SIZE] * COUNT
    assert peak < 1.7 * COUNT * SIZE
