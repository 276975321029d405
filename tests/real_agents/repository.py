"""The folder in which a test's agents work, and the processes that they have there."""

import json
import os
import subprocess
from pathlib import Path

import psutil


def git(*arguments):
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, check=True)
    return done.stdout.strip()


def put(path, content):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def processes_in(folder):
    """Those that the test in `folder` has started, known by the home that they inherited."""
    return [
        each
        for each in psutil.process_iter(["environ"])
        if (each.info["environ"] or {}).get("HOME") == str(folder / "home")
        and each.pid != os.getpid()
    ]


def agent_processes(folder):
    """Of those, the agents' own."""
    names = ("claude", "codex", "opencode", "node")
    found = psutil.process_iter(["name"])
    named = {each.pid for each in found if each.info["name"].startswith(names)}
    return [each for each in processes_in(folder) if each.pid in named]
