import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import call
from tests.teams.members import Crew, in_turn


def git(folder, *arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=false"]
    argv = ["git", "-C", folder, *who, *arguments]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "repo")
    git(tmp_path / "repo", "commit", "--allow-empty", "-m", "first")
    return (tmp_path / "repo").resolve()


@pytest.fixture
async def lead():
    async with callboard.open_runtime(None) as runtime:
        yield await runtime.session("test")


async def start_writer(lead, within):
    team = await lead.create_team("t")
    crew = Crew(ann=in_turn(call("file_write", path="a.txt", content="hers")))
    await lead.host(crew.agent(cwd=within))
    await (await team.start("ann", "write", worktree=within)).result()
    return team


@pytest.mark.parametrize("left", ["changes", "commit", "detached", "nested"])
async def test_a_worktree_with_unmerged_work_is_kept(lead, repo, left):
    team, tree = await start_writer(lead, repo), repo / ".worktrees/t/ann"
    file = tree / "a.txt"
    if left == "detached":
        git(tree, "switch", "--detach")
    if left in ("commit", "detached"):
        git(tree, "add", ".")
        git(tree, "commit", "-m", "hers")
    if left == "nested":
        git(tree, "worktree", "add", ".worktrees/u/bob")
        (tree / ".worktrees/.gitignore").write_text("*\n")
        file = file.rename(tree / ".worktrees/u/bob/a.txt")
    (kept,) = await team.disband()
    assert f"Kept {tree}, on the branch t/ann" in kept
    assert file.read_text() == "hers"
    assert git(repo, "status", "--porcelain") == ""


async def test_a_merged_worktree_goes_with_its_branch(lead, repo):
    team, tree = await start_writer(lead, repo), repo / ".worktrees/t/ann"
    git(tree, "add", ".")
    git(tree, "commit", "-m", "hers")
    git(repo, "merge", "t/ann")
    assert await team.dismiss("ann") == []
    assert not tree.exists()
    assert git(repo, "branch", "--list", "t/*") == ""


async def test_a_member_works_in_its_copy_of_the_leads_folder(lead, repo):
    (repo / "src").mkdir()
    await start_writer(lead, repo / "src")
    assert list(repo.rglob("a.txt")) == [repo / ".worktrees/t/ann/src/a.txt"]


async def test_a_refused_start_leaves_no_worktree(lead, repo):
    await lead.create_team("t")
    start = {"action": "start", "member": "ann", "text": "go", "worktree": True}
    for options, words in [
        ({"cwd": repo, "policy": callboard.Policy("read-only")}, "read-only"),
        ({"cwd": repo}, "No process has a model"),
        ({"cwd": repo / "missing"}, "missing"),
    ]:
        reply = await lead.call("team", start, **options)
        assert reply.is_error
        assert words in reply.text
        assert not Path(repo, ".worktrees/t/ann").exists()
        assert git(repo, "branch", "--list", "t/*") == ""


async def test_a_hooks_repository_is_left_alone(lead, repo, tmp_path, monkeypatch):
    git(tmp_path, "clone", "repo", "hooked")
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(tmp_path / "hooked/.git"))
        await start_writer(lead, repo)
    assert "t/ann" in git(repo, "branch", "--list", "t/*")
    assert git(tmp_path / "hooked", "branch", "--list", "t/*") == ""


@pytest.mark.parametrize("how", ["only there", "differs", "linked to", "overlooked", "copied"])
async def test_a_file_that_git_does_not_keep_goes_only_if_the_repository_has_it(lead, repo, how):
    team, tree = await start_writer(lead, repo), repo / ".worktrees/t/ann"
    if how == "overlooked":
        git(tree, "add", ".")
        git(tree, "commit", "-m", "hers")
        git(repo, "merge", "t/ann")
        git(tree, "update-index", "--assume-unchanged", "a.txt")
    (repo / ".git/info/exclude").write_text("a.txt\n")
    (tree / "a.txt").write_text("scores")
    if how == "linked to":
        (repo / "a.txt").symlink_to(tree / "a.txt")
    if how in ("differs", "copied"):
        (repo / "a.txt").write_text("scores" if how == "copied" else "others")
    kept = await team.dismiss("ann")
    if how == "copied":
        assert (kept, tree.exists()) == ([], False)
    else:
        assert "it has 'a.txt', which Git does not keep" in kept[0]
        assert (tree / "a.txt").read_text() == "scores"


async def test_caches_do_not_keep_a_worktree(lead, repo):
    team, tree = await start_writer(lead, repo), repo / ".worktrees/t/ann"
    (repo / ".git/info/exclude").write_text("__pycache__\n.cache\n")
    (tree / "a.txt").unlink()
    for name in ("src/__pycache__/a.pyc", ".cache/v/last"):
        (tree / name).parent.mkdir(parents=True)
        (tree / name).write_text("made again when needed")
    (tree / ".cache/CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    assert (await team.dismiss("ann"), tree.exists()) == ([], False)


@pytest.mark.parametrize("made_by", ["start", "claim"])
async def test_worktrees_are_added_one_at_a_time(repo, tmp_path, monkeypatch, made_by):
    """Git fails now and then on another's half-made worktree. This one always does."""
    (strict := tmp_path / "bin/git").parent.mkdir()
    strict.write_text(
        f"""#!/bin/sh
        case "$*" in *" worktree add "*)
            mkdir {tmp_path}/busy || exit; trap 'rmdir {tmp_path}/busy' EXIT; sleep 0.1
        esac
        {shutil.which("git")} "$@"
        """
    )
    strict.chmod(0o755)
    monkeypatch.setenv("PATH", str(strict.parent), prepend=os.pathsep)

    async with callboard.open_runtime(None) as runtime:
        lead, names = await runtime.session("lead"), ["ann", "bob", "cat"]
        team = await lead.create_team("t", merge=repo if made_by == "claim" else None)
        await lead.host(Crew(**{name: in_turn("Done.") for name in names}).agent(cwd=repo))

        async def start(name):
            await team.start(name, "begin", worktree=repo)

        async def claim(name):
            seat = await (await runtime.session(name)).join("t")
            await seat.claim(await team.add(name))

        async with trio.open_nursery() as nursery:
            for name in names:
                nursery.start_soon(start if made_by == "start" else claim, name)
        assert all((repo / ".worktrees/t" / name / ".git").exists() for name in names)


async def test_a_start_that_waits_for_its_turn_at_the_worktrees_can_be_cancelled(lead, repo):
    team = await lead.create_team("t")
    await lead.host(Crew(ann=in_turn("Done."), bob=in_turn("Done.")).agent(cwd=repo))
    with (repo / ".git/callboard-worktrees").open("w") as another_process:
        fcntl.flock(another_process, fcntl.LOCK_EX)
        with trio.move_on_after(0.3) as waiting:
            await team.start("ann", "begin", worktree=repo)
    assert waiting.cancelled_caught
    await team.start("bob", "begin", worktree=repo)
    assert os.listdir(repo / ".worktrees/t") == ["bob"]
