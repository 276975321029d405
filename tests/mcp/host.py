"""Stands for a host: a process whose children are its hooks. Each line in starts one."""

import importlib
import json
import os
import runpy
import signal
import sys
import threading
from pathlib import Path

importlib.import_module("callboard.mcp.cli.hook")  # Only so that each fork starts warm.


def reap(pid, name):
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    Path(f"{name}.code").write_text(str(code))


for line in sys.stdin:
    name, *words = json.loads(line)
    if not (pid := os.fork()):
        signal.alarm(90)
        os.dup2(os.open(f"{name}.in", os.O_RDONLY), 0)
        for number in (1, 2):
            os.dup2(os.open(f"{name}.{number}", os.O_WRONLY | os.O_CREAT), number)
        sys.argv = ["callboard", "hook", *words]
        runpy.run_module("callboard")
    Path(f"{name}.pid").write_text(str(pid))
    threading.Thread(target=reap, args=(pid, name), daemon=True).start()
