"""In a reftable repository, HEAD and the marks of a cherry-pick are not files."""

import os
import subprocess
from pathlib import Path

import pytest

from callboard import InvalidInputError
from tests.writeback.repos import Repo, isolate

NEW_GIT = Path(__file__).parents[2] / ".new-git" / "bin"


@pytest.fixture
def repo(monkeypatch):
    isolate(monkeypatch)
    monkeypatch.setenv("PATH", os.pathsep.join([str(NEW_GIT), os.environ["PATH"]]))
    usage = subprocess.run(["git", "init", "-h"], capture_output=True, text=True)
    if "ref-format" not in usage.stdout + usage.stderr:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("The tests of reftable need Git 2.45 or later, on PATH or in .new-git/bin.")
    return Repo.make(options="--ref-format=reftable")


@pytest.mark.parametrize("doing", ["cherry-pick", "revert", "merge", "rebase"])
async def test_a_plan_waits_until_what_is_in_progress_has_ended(owner, repo, doing):
    repo.sh(f"""git branch b; echo 1 > mine; git commit -qam 1
        git switch -q b; echo 2 > mine; git commit -qam 2; git {doing} main || true""")
    before = repo.head
    with pytest.raises(InvalidInputError, match=f"A {doing} is in progress"):
        await repo.apply(owner)
    assert repo.head == before
    repo.sh(f"git {doing} --abort")
    assert (await repo.apply(owner)).status == "committed"
    assert repo.status == repo.leftovers == []


async def test_a_branch_switched_meanwhile_is_noticed(owner, repo):
    repo.sign_with("git branch other; git symbolic-ref HEAD refs/heads/other")
    before = repo.head
    with pytest.raises(InvalidInputError, match="switched meanwhile"):
        await repo.apply(owner)
    assert repo.sh("git rev-parse main other").split() == [before, before]
