"""The library leaves its host's process as it is, even for a moment."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

WATCHING = """
import gc, importlib, json, locale, logging, os, random, signal, sqlite3, sys, threading, warnings
import asyncio, resource, trio

SETTERS = {
    "gc": "disable enable freeze unfreeze collect set_threshold set_debug",
    "os": "umask chdir fchdir putenv unsetenv nice setpriority setsid setpgid",
    "signal": "signal set_wakeup_fd setitimer alarm",
    "resource": "setrlimit",
    "sys": "setrecursionlimit setswitchinterval settrace setprofile set_int_max_str_digits",
    "logging": "basicConfig disable captureWarnings",
    "random": "seed",
}
calls = []

def watch(module, name):
    real = getattr(module, name)
    def watched(*arguments, **options):
        # A host's own event loop handles Ctrl-C, and so is free to set that up.
        caller = sys._getframe(1).f_globals["__name__"]
        if not (module is signal and caller.startswith(("trio.", "asyncio."))):
            calls.append(f"{caller} called {module.__name__}.{name}")
        return real(*arguments, **options)
    setattr(module, name, watched)

for module, names in SETTERS.items():
    for name in names.split():
        watch(importlib.import_module(module), name)

def settings():
    return repr([
        sys.path, sys.argv, sys.stdout, sys.stderr, sys.excepthook, sys.unraisablehook,
        threading.excepthook, threading.stack_size(), warnings.filters, warnings.showwarning,
        logging.root.level, logging.root.handlers, locale.setlocale(locale.LC_ALL),
        sqlite3.adapters, [signal.getsignal(number) for number in signal.valid_signals()],
    ])

def double(n):
    return 2 * n
"""
WORK = """
async def work(rt):
    session = await rt.session("test")
    mask = await session.run("umask")
    await mask.wait()
    doubles = await (await session.map(double, range(3))).results()
    apart = await (await session.spawn(abs, -4, process=True)).result()
    await session.schedule(command="true", cron="0 0 1 1 *", zone="UTC")
    await rt.create_task("Port", "Port it")
    agent = callboard.Agent(callboard.models.ScriptedModel(["Done."]))
    return [int(await mask.output(), 8), doubles, apart, await session.ask(agent, "Go")]
"""
HOSTS = {
    "trio": """
async def main():
    async with callboard.open_runtime("store") as rt:
        return await work(rt)
run = lambda: trio.run(main)
""",
    "asyncio": """
async def main():
    async with callboard.aio.open_runtime("store") as rt:
        return await work(rt)
run = lambda: asyncio.run(main())
""",
    "sync": """
def run():
    with callboard.sync.open_runtime("store") as rt:
        return work(rt)
""",
}
REPORTING = """
before = settings()
import callboard
print(json.dumps({"results": run(), "calls": calls, "before": before, "after": settings()}))
"""


@pytest.mark.parametrize("host", HOSTS)
def test_the_hosts_process_is_never_tuned(host):
    work = WORK.replace("async ", "").replace("await ", "") if host == "sync" else WORK
    Path("host.py").write_text(WATCHING + work + HOSTS[host] + REPORTING)
    command = [sys.executable, "host.py"]
    done = subprocess.run(command, umask=0o027, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["results"] == [0o027, [0, 2, 4], 4, "Done."]
    assert sorted(set(report["calls"])) == []
    assert report["after"] == report["before"]
