"""`install` and `doctor`, in a project and a home of the test's own."""

import io
import os
from contextlib import redirect_stderr
from pathlib import Path

import pytest

from tests.support import cli_here


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, _own_folder):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("home", "project"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "project")
    # `doctor` would start any coding agent that is installed, and those call their vendors.
    agents = ("claude-agent-acp", "codex-acp", "opencode")
    folders = [
        each for each in os.get_exec_path() if not any(Path(each, a).exists() for a in agents)
    ]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    return tmp_path / "home"


def install(*arguments, code=0):
    """Runs `callboard install`, and returns what it wrote to stderr."""
    with redirect_stderr(io.StringIO()) as errors:
        assert cli_here("install", *arguments) == code, errors.getvalue()
    return errors.getvalue()


def put(name, content):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def snapshot():
    """Every file of the project and the home."""
    return {str(path): path.read_bytes() for path in Path("..").rglob("*") if path.is_file()}
