import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.writeback.repos import Repo, isolate

MINE = ["M  mine"]
MOVING_IN = "/notes/old.md"


@pytest.fixture(scope="module")
def writer():
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch)
        argv = [sys.executable, "-m", "tests.writeback.writer"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(argv, cwd=Path(__file__).parents[2], **pipes) as process:

            def run(repo, base=None, **options):
                order = {"root": str(repo.root), "base": base, **options}
                print(json.dumps(order), file=process.stdin, flush=True)
                return process.stdout.readline().strip()

            yield run


@pytest.fixture
def repo(writer):
    (repo := Repo.make()).sh("echo staged > mine; git add mine")
    return repo


def copy_of(repo, name):
    return Repo(shutil.copytree(repo.root, str(name)))


def landed(repo, status=MINE):
    """After the next use: whether the plan is there. Anything in between fails."""
    revision = repo.notes.standing(Path.cwd()).revision
    assert (repo.status, repo.leftovers) == (status, [])
    notes = {path.name: path.read_text() for path in (repo.root / "notes").iterdir()}
    assert notes in ({"old.md": "old\n"}, {"old.md": "new\n", "a.md": "new\n"}), revision
    return "a.md" in notes


@pytest.mark.parametrize("children", [False, True], ids=["alone", "with its Git"])
def test_a_kill_at_any_step_leaves_the_plan_whole_or_absent(writer, repo, children):
    base, found = repo.head, []
    for step in itertools.count(1):
        said = writer(copy := copy_of(repo, step), base, at=step, children=children)
        found.append(landed(copy))
        if said != "killed":
            break
    assert said.startswith("committed")
    assert found == sorted(found)
    assert min(found.count(False), found.count(True)) >= 4


def test_a_kill_at_any_step_of_the_recovery_is_recovered_too(writer, repo):
    assert writer(repo, repo.head, at=MOVING_IN) == "killed"
    for step in itertools.count(1):
        # Links within a copy are cut, so the lock goes as a person would remove it.
        (repo.root / ".git/index.lock").unlink(missing_ok=True)
        said = writer(copy := copy_of(repo, step), at=step, children=True)
        assert landed(copy)
        if said != "killed":
            break
    assert (said, step > 5) == (copy.head, True)


def test_what_a_person_does_after_a_kill_is_kept(writer, repo):
    base, early = repo.head, copy_of(repo, "early")
    assert writer(early, base, at="/lock-0") == "killed"
    early.sh("rm .git/index.lock; git -c core.filesRefLockTimeout=30000 commit -qm mine")
    assert not landed(early, [])
    assert early.sh("git log --format=%s").split() == ["mine", "start"]

    assert writer(repo, base, at=MOVING_IN) == "killed"
    repo.sh("rm .git/index.lock; git commit -qm mine; echo edit > notes/old.md")
    repo.sh("touch .git/HEAD.lock")
    repo.notes.standing(Path.cwd())
    assert repo.leftovers == [repo.root / ".git/HEAD.lock"]
    assert repo.status == [" M notes/old.md"]
    assert repo.sh("git show HEAD:notes/old.md; cat notes/*").split() == ["new", "new", "edit"]


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs a second file system")
def test_a_kill_while_copying_between_file_systems_leaves_no_stray_file(writer, repo):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        repo.sh(f"git worktree add -q -b side {far}/linked")
        linked = Repo(f"{far}/linked")
        assert writer(linked, linked.head, at="/notes/.callboard-") == "killed"
        assert any(".callboard-" in line for line in linked.status)
        assert landed(linked, [])


def test_a_failure_after_the_branch_has_moved_is_reported_as_a_commit(writer, repo):
    said = writer(repo, repo.head, unwritable=True)
    assert said.startswith("committed")
    assert "No space left" in said
    assert not (repo.root / ".git/index.lock").exists()
    assert landed(repo)
