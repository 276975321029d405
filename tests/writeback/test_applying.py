import os
import tempfile

import pytest

from tests.writeback.repos import Note, Repo, isolate, update


@pytest.fixture
def repo(monkeypatch):
    isolate(monkeypatch)
    return Repo.make()


async def test_the_owners_other_work_is_exactly_as_it_was(owner, repo):
    repo.sh("""
        echo stashed > mine; git stash -q; echo other > mine; git commit -qam other
        git stash pop -q || true
        echo 1 > notes/staged.md; git add notes/staged.md; echo 2 > notes/staged.md
        echo 3 > untracked; echo 4 > intended; git add -N intended
        git update-index --assume-unchanged writeback.yml
    """)
    look = "git ls-files -sv | grep -v -e /a.md -e /old.md; cat mine notes/staged.md untracked"
    before = repo.status, repo.sh(look)
    assert {"UU mine", "AM notes/staged.md", " A intended", "?? untracked"} == set(before[0])
    await repo.apply(owner)
    assert (repo.status, repo.sh(look)) == before
    assert repo.sh("git show --format= --name-only").split() == ["notes/a.md", "notes/old.md"]


@pytest.mark.parametrize(
    ("setting", "on_disk", "in_git"),
    [
        ("git config core.autocrlf true; git config core.safecrlf true", b"new\r\n", "new"),
        ("echo '*.md eol=crlf' > notes/.gitattributes", b"new\r\n", "new"),
        (
            """echo '*.md filter=x' > .gitattributes; echo 'tr enw wen' > in; echo 'tr wen enw' >out
            git config filter.x.clean 'sh ./in'; git config filter.x.smudge 'sh ./out'""",
            b"new\n",
            "ewn",
        ),
        ("git config core.splitIndex true; git update-index --split-index", b"new\n", "new"),
        ("git sparse-checkout set --sparse-index notes", b"new\n", "new"),
    ],
    ids=["autocrlf", "eol", "filter", "split index", "sparse index"],
)
async def test_the_repositorys_settings_apply(owner, repo, setting, on_disk, in_git):
    repo.sh(setting)
    base, status = repo.head, repo.status
    receipt = await repo.apply(owner)
    assert (repo.root / "notes/a.md").read_bytes() == on_disk
    assert repo.sh("git cat-file blob HEAD:notes/old.md") == in_git
    assert repo.status == status
    assert (await repo.apply(owner, base=base)).status == "unchanged"
    repo.sh(receipt.undo + " --no-edit")
    assert repo.sh(f"git diff --name-only {base} HEAD") == ""


async def test_a_new_file_outside_a_sparse_checkout_leaves_it_sparse(owner, repo):
    repo.sh("git sparse-checkout set --sparse-index other")
    base = repo.head
    await repo.apply(owner, [Note(id="a")])
    assert repo.sh("git ls-tree --name-only HEAD:notes").split() == ["a.md", "old.md"]
    assert (os.listdir(repo.root / "notes"), repo.status) == (["a.md"], [])
    assert (await repo.apply(owner, [Note(id="a")], base)).status == "unchanged"


async def test_a_linked_work_tree_may_be_on_another_file_system(owner, repo):
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as far:
        repo.sh(f"git worktree add -q -b side {far}/linked")
        base, linked = repo.head, Repo(f"{far}/linked")
        receipt = await linked.apply(owner)
        assert (linked.head, linked.status) == (receipt.commit, [])
        assert (repo.head, repo.status, repo.leftovers) == (base, [], [])


async def test_a_sha256_repository_keeps_its_file_modes(owner, monkeypatch):
    isolate(monkeypatch)
    repo = Repo.make(options="--object-format=sha256")
    repo.sh("chmod 750 notes/old.md; git commit -qam mode")
    assert len((await repo.apply(owner)).commit) == 64
    assert repo.sh("git ls-tree HEAD:notes | cut -c-6").split() == ["100644", "100755"]
    assert ((repo.root / "notes/old.md").stat().st_mode & 0o777, repo.status) == (0o750, [])


async def test_it_signs_runs_no_hook_and_ignores_a_hooks_variables(owner, repo, monkeypatch):
    repo.sign_with("")
    repo.sh("""mkdir .git/hooks; cd .git/hooks
        for h in pre-commit commit-msg post-commit reference-transaction post-index-change
        do printf '#!/bin/sh\\ntouch ran; exit 1' > $h; chmod +x $h; done""")
    base = repo.head
    with monkeypatch.context() as hook:
        for name in ("DIR", "INDEX_FILE", "WORK_TREE", "QUARANTINE_PATH", "CONFIG"):
            hook.setenv(f"GIT_{name}", str(repo.root.parent / "elsewhere"))
        hook.setenv("GIT_AUTHOR_DATE", "@1000000000 +0000")
        await repo.apply(owner, base=base)
    commit = repo.sh("git cat-file commit HEAD")
    assert "gpgsig" in commit
    assert "> 1000000000 " not in commit
    assert repo.status == []


async def test_a_retry_is_unchanged_and_a_stale_plan_is_told_what_changed(owner, repo):
    base = repo.head
    first = await repo.apply(owner)
    repo.sh("echo more > mine; git commit -qam more")
    before = repo.files()
    again = await repo.apply(owner, base=base)
    assert (again.status, again.commit, again.undo) == ("unchanged", first.commit, first.undo)
    stale = await repo.apply(owner, [update("a", "new\n"), Note(id="b")], first.commit)
    assert (stale.status, stale.revision) == ("conflict", repo.head)
    assert "base: mine." in stale.reason
    for bad, why in (("0" * 40, "not a commit of this"), ("--help", "not a full commit id")):
        assert why in (await repo.apply(owner, [Note(id="b")], bad)).reason
    assert repo.files() == before
