import os

import pytest

from callboard import CallboardError, InvalidInputError
from tests.writeback.repos import Note, Repo, isolate, plan, update


@pytest.fixture
def repo(monkeypatch):
    isolate(monkeypatch)
    return Repo.make()


DIVERGE = """git branch b; echo 1 > mine; git commit -qam 1
    git switch -q b; echo 2 > mine; git commit -qam 2"""
CASES = {
    "has uncommitted edits": "echo edit > notes/old.md",
    "has staged changes": "echo edit > notes/old.md; git add notes; echo old > notes/old.md",
    "overlook its edits": "git update-index --assume-unchanged notes/old.md",
    "outside the sparse checkout": "git sparse-checkout set other",
    "is an untracked file": "echo new > notes/a.md",
    "is ignored": "echo a.md > .gitignore",
    "already exists with other": "echo other > notes/a.md; git add .; git commit -qm a",
    "SHA-256 was given": "echo other > notes/old.md; git commit -qam a",
    "notes is a symbolic link": "mv notes ../out; ln -s ../out notes",
    "a.md is a symbolic link": "ln -s ../mine notes/a.md",
    "another repository": "git init -q --template= notes",
    "submodule, in the way": """git rm -qr notes; mkdir notes
        git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),notes; git commit -qm a""",
    "has notes, a file": "git rm -qr notes; echo staged > notes; git add notes; rm notes",
    "has notes, a": """git rm -qr notes; echo file > notes; git add notes; git commit -qm a
        git rm -q notes""",
    "merge is in progress": f"{DIVERGE}; git merge main || true",
    "rebase is in progress": f"{DIVERGE}; git rebase main || true",
    "on no branch": "git switch -q --detach",
    "no commit yet": "git checkout -q --orphan fresh",
    "no identity": "git config --unset user.email",
}


@pytest.mark.parametrize("cause", CASES)
async def test_a_refusal_names_its_cause_and_writes_nothing(owner, repo, cause, monkeypatch):
    monkeypatch.delenv("EMAIL", raising=False)
    repo.sh(CASES[cause])
    base, before = repo.sh("git rev-parse -q --verify HEAD || git rev-parse main"), repo.files()
    with pytest.raises(InvalidInputError, match=cause):
        await repo.apply(owner, plan(), base)
    assert repo.files() == before


async def test_a_path_cannot_leave_its_folder_and_a_root_must_be_one(owner, repo):
    repo.sh("cp writeback.yml notes")
    before = repo.files()
    for id in ("../../out", "../.git/config", "..", "a\\b", "a\nb"):
        with pytest.raises(InvalidInputError, match=r"slash|plain path"):
            await repo.apply(owner, [Note(id=id)])
    with pytest.raises(InvalidInputError, match="does not exist"):
        await repo.apply(owner, [update("absent")])
    with pytest.raises(InvalidInputError, match="not the root"):
        await Repo("repo/notes").apply(owner)
    assert repo.files() == before


async def test_a_commit_that_cannot_be_signed_is_not_made(owner, repo):
    repo.sign_with("exit 1")
    base = repo.head
    with pytest.raises(CallboardError, match="sign"):
        await repo.apply(owner)
    assert (repo.head, repo.status, repo.leftovers) == (base, [], [])


async def test_an_old_git_is_refused(owner, repo, tmp_path, monkeypatch):
    base = repo.head
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.34.1\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(CallboardError, match=r"Git 2\.36 or later.*2\.34\.1"):
        await repo.apply(owner, base=base)
