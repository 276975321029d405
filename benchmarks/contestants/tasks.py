"""Tasks on a real store. Git and the task take turns on one tree, and see the same changes."""

import os
import random
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import trio

import callboard
from benchmarks.harness import CALLBOARD

FILE_BYTES = 2000
SAVES, ADVANCES = 9, 200
# Both read a file again while its time stamp is too new to trust, which a real tree's is not.
AGEING_S = 3
GIT = {
    **os.environ,
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_{what}": "b" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}
COMMIT = "git add -A && git commit -qm round"


async def seconds(work: Callable[[], Awaitable[object]]) -> float:
    started = time.perf_counter()
    await work()
    return time.perf_counter() - started


def bytes_in(folder: str) -> int:
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def save(files: int, changed: int) -> dict[str, float]:
    chance, tree = random.Random(0), Path("tree")
    paths = [tree / f"package_{n // 50}" / f"module_{n}.py" for n in range(files)]

    def write(chosen: list[Path]) -> int:
        return sum(path.write_text(chance.randbytes(FILE_BYTES // 2).hex()) for path in chosen)

    for folder in {path.parent for path in paths}:
        folder.mkdir(parents=True)
    write(paths)
    time.sleep(AGEING_S)
    # Git would otherwise repack in the background, during the measurement.
    start = f"git init -q && git config gc.auto 0 && git config maintenance.auto false && {COMMIT}"
    subprocess.run(start, shell=True, cwd=tree, env=GIT, check=True)
    command = [CALLBOARD, "task", "save", "tree", "A round.", "--store", "store"]
    commit = partial(trio.run_process, COMMIT, shell=True, cwd=tree, env=GIT)

    async def main():
        async with callboard.open_runtime("store") as runtime:
            task = await runtime.create_task("tree", "Change it.", workspace=tree)
            folder, samples = (await task.info()).folder, defaultdict(list)
            ways = {
                "save_s": partial(task.save, "A round."),
                "command_s": partial(trio.run_process, command, stdout=subprocess.DEVNULL),
            }
            os.sync()
            for _ in range(SAVES):
                for way, work in ways.items():
                    before = bytes_in(folder)
                    samples["changed_bytes"].append(write(chance.sample(paths, changed)))
                    samples[way].append(await seconds(work))
                    samples["git_s"].append(await seconds(commit))
                    samples["added_bytes"].append(bytes_in(folder) - before)
                    [version] = await task.versions(last=1)
                    assert (version.changed, version.files) == (changed, files), version
            return {name: statistics.median(each) for name, each in samples.items()}

    return trio.run(main)


def advance(young: int, old: int) -> dict[str, float]:
    """Every round changes a file and adds to the log and the notes. The checklists are alike."""

    async def main():
        async with callboard.open_runtime("store") as runtime:
            session, tasks, found = await runtime.session(), {}, {}
            items = [f"Port module {n}" for n in range(20)]
            for name, version in (("young", young), ("old", old)):
                tasks[name] = task = await session.create_task(name, "Port it all.", items=items)
                await task.freeze(*(f"The limit of pool {n} is {n + 100}" for n in range(5)))
                page = trio.Path((await task.info()).workspace, "progress.md")
                for n in range(1, version):
                    await page.write_text(f"# Round {n}\n")
                    await task.save(
                        f"Ported part {n}, and ran its tests.",
                        next=f"Port part {n + 1}.",
                        decisions=[f"Part {n} keeps its public names."],
                        errors=[f"The first build of part {n} failed."],
                    )
                assert (await task.info()).version == version

            async def take(name):
                reply = await session.call("task_advance", {"name": name})
                assert not reply.is_error, reply.text
                found[f"{name}_bytes"] = len(reply.text.encode())

            samples = defaultdict(list)
            for _ in range(ADVANCES):
                for name, task in tasks.items():
                    samples[f"{name}_s"].append(await seconds(partial(take, name)))
                    await task.unlock()
            return found | {name: statistics.median(each) for name, each in samples.items()}

    return trio.run(main)
