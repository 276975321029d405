"""The one way in which Git is run."""

import os
import subprocess

import pytest

from callboard.kernel.git import Git, NoAnswerError


def test_a_stuck_git_is_ended_with_what_it_started():
    reading, writing = os.pipe()
    git = Git(".", "stuck", settings=["alias.stuck=!sleep 600"], holding=(writing,), timeout_s=0.3)
    os.close(writing)
    with pytest.raises(NoAnswerError, match=r"git stuck took over 0\.3 s"):
        git.output()
    with open(reading, "rb") as held:
        assert held.read() == b""  # It ends only once every process that has the pipe is gone.


def test_a_calling_hooks_repository_is_not_the_one_asked(tmp_path, monkeypatch):
    for name in ("named", "hooks"):
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "hooks/.git"))
    found = Git(tmp_path / "named", "rev-parse", "--absolute-git-dir").output()
    assert os.path.samefile(found, tmp_path / "named/.git")
