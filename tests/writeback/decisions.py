"""A decision log in a real repository, which takes nothing from the machine's Git settings."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from pydantic import BaseModel

from callboard.writeback import Kind, Records


class Decision(BaseModel):
    id: str
    title: str = "Title"
    body: str = "Body"


KIND = Kind(Decision, "decisions/{id}.md", lambda it: f"# {it.title}\n\n{it.body}")
LOG = Records("log", [KIND], root="repo")
FILE = Path("repo/decisions/a.md")
PRELUDE = """
from pydantic import BaseModel
from callboard.writeback import Kind, Records
class Decision(BaseModel):
    id: str
KIND = Kind(Decision, "decisions/{id}.md", lambda it: it.id)
LOG = Records("log", [KIND], root="repo")
"""
_GIT = shutil.which("git")


def git(*arguments):
    return subprocess.check_output([_GIT, "-C", "repo", *arguments], text=True).strip()


def commits():
    return int(git("rev-list", "--count", "HEAD"))


def set_mode(mode):
    Path("repo/writeback.yml").write_text(f"mode: {mode}\n")


def plan_of(base, **fields):
    return {"base": base, "changes": [{"decision": {"id": "a", **fields}}]}


def everything(folder="repo"):
    paths = Path(folder).rglob("*")
    return {each: (each.stat().st_mtime_ns, each.is_file() and each.read_bytes()) for each in paths}


def git_that(monkeypatch, word, does):
    """Until the file `armed` is removed, a Git command with `word` in it runs `does` instead."""
    Path("bin").mkdir()
    (armed := Path("armed").resolve()).touch()
    Path("bin/git").write_text(
        f"#!/bin/sh\ngit={shlex.quote(_GIT)} armed={shlex.quote(str(armed))}\n"
        f'case "$*" in *{word}*) if [ -e "$armed" ]; then {does}; exit; fi;; esac\n'
        'exec "$git" "$@"\n'
    )
    Path("bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")


@pytest.fixture(name="base")
def repository(monkeypatch, _own_folder):
    """Makes `repo`, in the mode safe-auto, and gives its one commit."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    Path("repo").mkdir()
    git("init", "-q", "--template=", "-b", "main")
    with Path("repo/.git/config").open("a") as config:
        config.write("[user]\nname = Owner\nemail = owner@example.com\n")
    set_mode("safe-auto")
    git("add", ".")
    git("commit", "-qm", "Begin")
    return git("rev-parse", "HEAD")


@pytest.fixture(name="me")
async def own_session(owner):
    return await owner.session("test")
