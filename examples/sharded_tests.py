"""Run each test file in a pytest of its own, four at a time, and show what failed.

    python examples/sharded_tests.py FOLDER

Kill it, and run it again: no shard runs twice.
"""

import sys
from pathlib import Path

import trio

import callboard


async def main(folder: str = "tests") -> int:
    files = sorted(Path(folder).rglob("test_*.py"))
    if not files:
        sys.exit(f"There is no test_*.py in {folder}.")
    commands = [[sys.executable, "-m", "pytest", "-q", file] for file in files]

    failed = 0
    async with callboard.open_runtime() as rt:
        session = await rt.session("tests")
        shards = await session.run_all(commands, limit=4, timeout=600, key="shards")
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
