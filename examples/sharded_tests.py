"""Run each test file in a pytest of its own, four at a time, and show what failed.

    python examples/sharded_tests.py FOLDER [QUEUE [PYTHON]]

Kill it, and run it again: no shard runs twice.

With a QUEUE, the shards run on its workers. Start each `callboard worker` in a copy of the project,
and give FOLDER as a path within it. PYTHON is the workers' interpreter, if it is not where ours is.
"""

import sys
from pathlib import Path

import trio

import callboard


async def main(
    folder: str = "tests", queue: str | None = None, python: str = sys.executable
) -> int:
    files = sorted(Path(folder).rglob("test_*.py"))
    if not files:
        sys.exit(f"There is no test_*.py in {folder}.")
    commands = [[python, "-m", "pytest", "-q", file] for file in files]

    failed = 0
    async with callboard.open_runtime() as rt:
        session = await rt.session("tests")
        shards = await session.run_all(commands, limit=4, timeout=600, key="shards", queue=queue)
        file_of = dict(zip(await shards.jobs(), files, strict=True))
        async for shard in shards.as_completed():
            info = await shard.info()
            print(f"{info.status:<9}  {file_of[shard]}")
            if not info.ok:
                failed += 1
                print(await shard.output(tail=10))

    print(f"{len(files) - failed} of {len(files)} shards passed")
    return 1 if failed else 0


sys.exit(trio.run(main, *sys.argv[1:]))
