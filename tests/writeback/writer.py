"""For each line of input, forks a process that uses a repository and dies at a chosen step.

A step is a link, rename or removal, or the start of a Git process, as Python's audit hooks see it.
"""

import errno
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from callboard.writeback import Update, applying, authority
from callboard.writeback.values import Proposal, Write
from tests.writeback.repos import notes_in, plan

STEPS = ("os.link", "os.rename", "os.remove", "shutil.rmtree", "subprocess.Popen")


def proposal_of(root, base, changes):
    """For processes that use the engine with no store, of which each would need its own."""
    pairs = [(it.record, it.sha256) if isinstance(it, Update) else (it, None) for it in changes]
    writes = [
        Write(f"notes/{note.id}.md", f"{note.text}\n", "update" if sha256 else "create", sha256)
        for note, sha256 in pairs
    ]
    return Proposal(str(root), "writeback.yml", base, "notes", (*writes,), ("O", "o@a.test") * 2)


def use(root, base, at=None, children=False, unwritable=False):
    def watch(event, arguments):
        if event not in STEPS or "version" in str(arguments[1:2]):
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

    notes, steps = notes_in(root), []
    proposal = base and proposal_of(root, base, plan())
    sys.addaudithook(watch)
    if not proposal:
        return notes.standing(Path.cwd()).revision
    receipt = applying.apply(proposal, approved=False)
    return f"{receipt.status}: {receipt.reason}"


if __name__ == "__main__":
    authority.read(Path(), "absent")  # Its imports are then done once.
    for line in sys.stdin:
        if not (pid := os.fork()):
            print(use(**json.loads(line)), flush=True)
            os._exit(0)
        if status := os.waitpid(pid, 0)[1]:
            print("killed" if os.WIFSIGNALED(status) else "failed", flush=True)
