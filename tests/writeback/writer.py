"""For each line of input, forks a process that uses a repository and dies at a chosen step.

A step is a link, rename or removal, or the start of a Git process, as Python's audit hooks see it.
"""

import errno
import json
import os
import sys
import tempfile
from contextlib import suppress
from functools import partial

import psutil
import trio

import callboard
from tests.writeback.repos import Repo, notes_in, plan

STEPS = ("os.link", "os.rename", "os.remove", "shutil.rmtree", "subprocess.Popen")


async def use(root, base, at=None, children=False, unwritable=False):
    def watch(event, arguments):
        if over or event not in STEPS or "version" in str(arguments[1:2]):
            return
        if unwritable and event == "os.rename" and str(arguments[1]).endswith(".md"):
            raise OSError(errno.ENOSPC, "No space left on device")
        if event == "os.remove" and arguments[1] not in (None, -1):
            return  # Within `rmtree`.
        steps.append(f"{event} {'' if 'Popen' in event else arguments}")
        if at == len(steps) or (isinstance(at, str) and at in steps[-1]):
            for child in psutil.Process().children() if children else ():
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            os.kill(os.getpid(), 9)

    notes, steps, over = notes_in(root), [], False
    async with callboard.open_runtime(None) as runtime:
        session = await runtime.session()
        sys.addaudithook(watch)
        try:
            if not base:
                return (await session.standing(notes)).revision
            receipt = await session.apply(notes, plan(), base=base)
            return f"{receipt.status}: {receipt.reason}"
        finally:
            over = True  # Closing the runtime is no step of a plan.


async def load_everything():
    """One plan is applied before any fork, so that the imports are done once."""
    with tempfile.TemporaryDirectory() as folder:
        async with callboard.open_runtime(None) as runtime:
            await Repo.make(f"{folder}/repo").apply(runtime)


if __name__ == "__main__":
    trio.run(load_everything)
    for line in sys.stdin:
        if not (pid := os.fork()):
            print(trio.run(partial(use, **json.loads(line))), flush=True)
            os._exit(0)
        if status := os.waitpid(pid, 0)[1]:
            print("killed" if os.WIFSIGNALED(status) else "failed", flush=True)
