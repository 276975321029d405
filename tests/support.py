"""Real processes for tests: the `callboard` command, and scripts that can be killed."""

import gc
import json
import os
import runpy
import shutil
import sys
import textwrap
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from unittest import mock

import psutil
import pytest
import trio

from tests import warm

CALLBOARD = warm.CALLBOARD
PATIENCE_S = 30
GATE = "until [ -e go ]; do sleep 0.05; done"


def cli(*arguments, input="", **options):
    return warm.run([CALLBOARD, *arguments], input, **options)


def cli_here(*arguments):
    """`python -m callboard` without the cost of a process. Returns its exit code."""
    thresholds = gc.get_threshold()
    try:
        with mock.patch.object(sys, "argv", ["callboard", *arguments]):
            runpy.run_module("callboard")
    except SystemExit as ended:
        return ended.code
    finally:  # The command tunes the collector of a process that it takes for its own.
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        gc.enable()


def installed(program, package=None):
    """Its path. Without it the test is skipped, or in CI, fails."""
    if not (path := shutil.which(program)):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{program} is not installed. On Debian: apt-get install {package or program}")
    return path


def cli_json(*arguments, **options):
    done = cli(*arguments, "--json", **options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def script(body, *, prelude="", store="store", name="script.py"):
    """Write a program that runs `body` with `rt` and `session` open. Returns its argv.

    `crash()` in it is `kill -9`.
    """
    Path(name).write_text(
        "import os, sys, time, trio, callboard\n"
        "def crash():\n"
        "    sys.stdout.flush()\n"
        "    os.kill(os.getpid(), 9)\n"
        f"{textwrap.dedent(prelude)}\n"
        "async def main():\n"
        f"    async with callboard.open_runtime({str(store)!r}) as rt:\n"
        "        session = await rt.session('test')\n"
        f"{textwrap.indent(textwrap.dedent(body), ' ' * 8)}\n"
        "trio.run(main)\n"
    )
    return [sys.executable, str(Path(name).resolve())]


def run_script(body, **options):
    return warm.run(script(body, **options))


def eventually(check):
    """Wait for something outside the runtime, and return it."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


async def soon(check):
    """As `eventually`, inside Trio. `check` may be async."""
    with trio.fail_after(PATIENCE_S):
        while True:
            value = check()
            if value := await value if hasattr(value, "__await__") else value:
                return value
            await trio.sleep(0.01)


def lines_of(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def daemon_of(store=".callboard"):
    """The process that endpoint.json names, if that is a `callboard serve` for this very folder."""
    folder = Path(store).resolve()
    with suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
        process = psutil.Process(int(json.loads((folder / "endpoint.json").read_text())["pid"]))
        words = [Path(word).name for word in process.cmdline()]
        held = [file.path for file in process.open_files()]
        if ("callboard", "serve") in pairwise(words) and str(folder / "owner.lock") in held:
            return process
    return None


def kill_daemon(store=".callboard"):
    daemon = eventually(lambda: daemon_of(store))
    daemon.kill()
    eventually(lambda: not is_alive(daemon.pid))
