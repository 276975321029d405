"""A lane's processes. It adopts every orphan below it, so none can leave its sight.

It signals only its own descendants. Victims are forks of the lane, which has done the imports.
"""

import ctypes
import json
import os
import signal
import traceback
from contextlib import suppress
from pathlib import Path

import psutil

from tests.campaign.ledger import note

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl


def adopt_orphans():
    assert _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def die_with_parent(how):
    assert _prctl(_PR_SET_PDEATHSIG, int(how), 0, 0, 0) == 0


def fork(work):
    if pid := os.fork():
        return pid
    try:
        die_with_parent(signal.SIGKILL)
        with open("stderr", "ab") as file:  # Most lives say there that they are resuming.
            os.dup2(file.fileno(), 2)
        work()
    except BaseException:
        note("raised", text=traceback.format_exc(limit=-8))
        os._exit(1)
    os._exit(0)


def has_exited(child):
    """It is not reaped, so its pid stays ours."""
    return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def reap():
    """Returns whether any child is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def keeper():
    """The instance and pid of the store's keeper, if it is alive and we have adopted it."""
    for log in Path("store/keeper").glob("*.log"):
        with suppress(FileNotFoundError, ChildProcessError):
            pid = json.loads(log.read_text().lstrip().partition("\n")[0]).get("pid")
            if pid and not has_exited(pid):
                return log.stem, pid
    return None


def daemon():
    """The same, of the process that serves the store."""
    with suppress(FileNotFoundError, ChildProcessError):
        pid = json.loads(Path("store/endpoint.json").read_text())["pid"]
        if not has_exited(pid):
            return f"daemon {pid}", pid
    return None


def sweep():
    """End all that is left below this process, and return their command lines."""
    found = {}
    while reap():
        for child in psutil.Process().children():
            found.setdefault(child.pid, None)
            with suppress(psutil.NoSuchProcess):
                found[child.pid] = found[child.pid] or " ".join(child.cmdline())
                child.kill()
    return [f"{pid} {words}" for pid, words in found.items()]
