import subprocess
import sys
from pathlib import Path

import pytest

from callboard import InvalidInputError
from tests.support import GATE, eventually
from tests.writeback.decisions import git_that
from tests.writeback.repos import Repo, isolate


@pytest.fixture
def repo(monkeypatch):
    isolate(monkeypatch)
    return Repo.make()


WRITERS = """
import os, sys
sys.path.insert(0, sys.argv[1])
import trio, callboard
from tests.writeback.repos import Note, notes_in

async def standing():
    async with callboard.open_runtime(None) as rt:
        return await (await rt.session()).standing(notes)

async def write(base, writes):
    async with callboard.open_runtime(None) as rt:
        session = await rt.session()
        while (receipt := await session.apply(notes, writes, base=base)).status == "conflict":
            base = receipt.revision
    return receipt.status

notes = notes_in("repo")
base = trio.run(standing).revision
for n in range(10):
    if not os.fork():
        os._exit(trio.run(write, base, [Note(id=f"{n}a"), Note(id=f"{n}b")]) != "committed")
print("started", flush=True)
sys.exit(any([os.wait()[1] for _ in range(10)]))
"""


def test_ten_writers_and_a_person_make_one_line_of_history(repo, launch):
    Path("writers.py").write_text(WRITERS)
    writers = launch([sys.executable, "writers.py", Path(__file__).parents[2]])
    assert writers.stdout.readline() == "started\n"
    repo.sh("echo person > mine")
    commit = ["git", "-C", repo.root, "commit", "-qam", "person"]
    eventually(lambda: not subprocess.run(commit, capture_output=True).returncode)
    assert writers.wait(90) == 0
    parents = repo.sh("git log --format=%p").splitlines()
    assert [len(each.split()) for each in parents] == [1] * 11
    changes = repo.sh("git log --format= --name-status HEAD~11..").splitlines()
    added = [f"A\tnotes/{n}{half}.md" for n in range(10) for half in "ab"]
    assert sorted(changes) == [*added, "M\tmine"]
    assert (repo.status, repo.leftovers) == ([], [])


async def test_a_commit_that_was_being_written_cannot_revert_a_plan(owner, repo, launch):
    repo.sh("echo person > mine; git add mine")
    repo.sh(f"git config core.editor 'cd ..; touch editing; {GATE}; echo person >'")
    person = launch(["git", "-C", repo.root, "commit", "-q"], stderr=subprocess.DEVNULL)
    eventually(Path("editing").exists)
    receipt = await repo.apply(owner)
    Path("go").touch()
    assert person.wait(30) != 0
    assert (repo.head, repo.status) == (receipt.commit, ["M  mine"])


async def test_a_branch_that_moves_during_an_apply_is_a_conflict(owner, repo):
    repo.sign_with("git update-ref HEAD $(git commit-tree -m person -p HEAD HEAD^{tree})")
    assert (await repo.apply(owner)).status == "conflict"
    assert (repo.sh("git log -1 --format=%s"), repo.status, repo.leftovers) == ("person", [], [])


async def test_a_switch_of_branch_during_an_apply_stops_it(owner, repo):
    repo.sign_with("git branch other; git symbolic-ref HEAD refs/heads/other")
    base = repo.head
    with pytest.raises(InvalidInputError, match="switched"):
        await repo.apply(owner)
    assert repo.sh("git rev-parse main other").split() == [base, base]
    assert (repo.status, repo.leftovers) == ([], [])


async def test_an_edit_made_during_an_apply_is_kept(owner, repo):
    repo.sign_with("echo edit > notes/old.md")
    assert "Your edit of notes/old.md" in (await repo.apply(owner)).reason
    assert repo.sh("git show HEAD:notes/old.md; cat notes/old.md").split() == ["new", "edit"]


async def test_a_plan_waits_for_git_to_store_its_files(owner, repo, monkeypatch):
    git_that(monkeypatch, "hash-object", 'sleep 0.5; "$git" "$@"')
    assert (await repo.apply(owner)).status == "committed"
    assert (repo.status, repo.leftovers) == ([], [])
