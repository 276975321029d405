"""Each is timed from before its imports until its processes have ended, with one for each core."""

from benchmarks.contestants import timed
from benchmarks.contestants.calls import crunch


def _expected(jobs: int, steps: int) -> list[int]:
    return [(steps - 1) * steps * (2 * steps - 1) // 6] * jobs


def ours(jobs: int, steps: int) -> dict[str, float]:
    with timed(figures := {}, "seconds"):
        import trio

        import callboard

        async def main():
            async with callboard.open_runtime("store") as runtime:
                session = await runtime.session()
                return await (await session.map(crunch, [steps] * jobs, process=True)).results()

        assert trio.run(main) == _expected(jobs, steps)
    return figures


def executor(jobs: int, steps: int) -> dict[str, float]:
    with timed(figures := {}, "seconds"):
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
            assert list(pool.map(crunch, [steps] * jobs)) == _expected(jobs, steps)
    return figures
