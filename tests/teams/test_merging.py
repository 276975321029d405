"""Checks, and the merge queue, with real Git."""

import shutil
from pathlib import Path

import pytest
import trio

import callboard
from callboard import CheckFailedError, StaleError
from tests.support import cli, soon
from tests.teams.repos import as_the_person_left_it, files_on, git, new_repository
from tests.test_examples import example
from tests.writeback.decisions import git_that

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(tmp_path):
    return new_repository(tmp_path)


async def merging(runtime, within, *names, **options):
    """The lead's handle, and then each member's."""
    lead = await (await runtime.session("boss")).create_team("t", merge=within, **options)
    return [lead, *[await (await runtime.session(name)).join("t") for name in names]]


async def work(member, ticket, **files):
    claimed = await member.claim(ticket)
    for name, text in files.items():
        Path(claimed.folder, name).write_text(text)
    return claimed


async def test_finished_tickets_are_merged_and_the_persons_checkout_is_not_touched(runtime, repo):
    with as_the_person_left_it(repo):
        lead, ann, bob = await merging(runtime, repo, "ann", "bob", check="test -e shared")
        await lead.add_all(
            [
                {"subject": "First", "key": "a", "check": "test -e a"},
                {"subject": "Second", "key": "b", "blocked_by": "a"},
            ]
        )
        done = await ann.complete(await work(ann, "a", a="hers"), "it is there")
        assert (done.status, done.result) == ("done", "it is there")
        second = await work(bob, "b", b="his")
        assert Path(second.folder, "a").read_text() == "hers"
        await bob.complete(second)
        assert await lead.disband() == []
    assert files_on(repo) == {"shared": "first\n", "a": "hers", "b": "his"}
    merges = git(repo, "log", "--merges", "--format=%an: %s", "t/integration").splitlines()
    assert merges == ["bob: Merge ticket-2: Second", "ann: Merge ticket-1: First"]
    assert git(repo, "branch", "--list", "t/*").split() == ["t/integration"]
    assert len(git(repo, "worktree", "list").splitlines()) == 1


async def test_a_conflict_goes_back_to_its_holder_with_both_sides(owner, repo):
    lead, ann, bob = await merging(owner, repo, "ann", "bob")
    hers = await work(ann, await lead.add("Hers"), shared="hers\n")
    his = await work(bob, await lead.add("His"), shared="his\n")
    await ann.complete(hers)
    with pytest.raises(CheckFailedError, match="conflicts with t/integration in shared"):
        await bob.complete(his)
    file = Path(his.folder, "shared")
    assert {"his", "hers", "======="} < set(file.read_text().splitlines())
    with pytest.raises(CheckFailedError, match="still conflict markers in shared"):
        await bob.complete(his)
    assert files_on(repo) == {"shared": "hers\n"}
    file.write_text("both\n")
    await bob.complete(his)
    assert files_on(repo) == {"shared": "both\n"}


@pytest.mark.parametrize(
    ("word", "lock"),
    [
        ("Hers", "worktrees/ann/index"),
        ("Hers", "worktrees/ann/HEAD"),
        ("Hers", "refs/heads/t/ann"),
        ("update-ref", "refs/heads/t/integration"),
    ],
)
async def test_a_lock_that_our_killed_git_left_is_removed(owner, repo, monkeypatch, word, lock):
    git_that(monkeypatch, word, f'rm "$armed"; touch {repo}/.git/{lock}.lock; kill -9 $$')
    lead, ann = await merging(owner, repo, "ann")
    ticket = await work(ann, await lead.add("Hers"), a="hers")
    with pytest.raises(CheckFailedError, match=r"git (commit|update-ref)"):
        await ann.complete(ticket)
    others = [repo / ".git/index.lock", repo / ".git/refs/heads/t/anna.lock"]
    for each in others:
        each.touch()
    assert (await ann.complete(ticket)).status == "done"
    assert [each for each in others if not each.exists()] == []


async def test_a_members_own_lock_is_left_alone(owner, repo):
    lead, ann = await merging(owner, repo, "ann")
    ticket = await work(ann, await lead.add("Hers"), a="hers")
    (repo / ".git/worktrees/ann/index.lock").touch()
    for _ in range(2):
        with pytest.raises(CheckFailedError, match=r"index\.lock"):
            await ann.complete(ticket)


async def test_work_that_passes_alone_and_fails_together_is_not_merged(owner, repo):
    check = "if [ -e a ] && [ -e b ]; then echo one too many; exit 3; fi"
    lead, ann, bob = await merging(owner, repo, "ann", "bob", check=check)
    hers = await work(ann, await lead.add("Hers"), a="")
    his = await work(bob, await lead.add("His"), b="")
    await ann.complete(hers)
    with pytest.raises(CheckFailedError, match=r"one too many\n.*exit code 3"):
        await bob.complete(his)
    assert set(files_on(repo)) == {"shared", "a"}
    assert Path(his.folder, "a").exists()


async def test_a_check_sees_only_what_is_committed(owner, repo):
    lead, ann = await merging(owner, repo, "ann", check="test -e needed")
    ticket = await work(ann, await lead.add("Hers"), **{".gitignore": "needed", "needed": ""})
    with pytest.raises(CheckFailedError):
        await ann.complete(ticket)


async def test_merges_take_turns(owner, repo, tmp_path):
    check = f"mkdir {tmp_path}/busy && sleep 0.1 && rmdir {tmp_path}/busy"
    lead, *members = await merging(owner, repo, "a", "b", "c", check=check)
    await lead.add_all({"subject": "Work"} for _ in range(6))

    async def labour(member):
        while ticket := await member.next_ticket():
            assert not ticket.warnings
            Path(ticket.folder, ticket.id).touch()
            await member.complete(ticket)

    async with trio.open_nursery() as nursery:
        for member in members:
            nursery.start_soon(labour, member)
    assert len(files_on(repo)) == 7


async def test_work_on_a_ticket_that_was_given_up_is_kept_out_of_the_next(owner, repo):
    lead, ann = await merging(owner, repo, "ann")
    first, second = await lead.add("First"), await lead.add("Second")
    half = await work(ann, first, half="done")
    with pytest.raises(StaleError, match="one ticket at a time"):
        await ann.claim(second)
    await ann.release(half)
    assert Path((await ann.claim(first.id)).folder, "half").exists(), "the same ticket goes on"
    await ann.release(first.id)
    (warning,) = (claimed := await work(ann, second, whole="")).warnings
    await ann.complete(claimed)
    assert set(files_on(repo)) == {"shared", "whole"}
    assert files_on(repo, warning.split()[-1].removesuffix("."))["half"] == "done"


async def test_an_assigned_ticket_is_claimed_before_it_is_merged(owner, repo):
    lead, ann = await merging(owner, repo, "ann")
    await lead.reassign(await lead.add("Hers"), "ann")
    with pytest.raises(StaleError, match="ann must claim ticket-1 first"):
        await ann.complete("ticket-1")
    await ann.complete(await ann.claim_next())
    assert "had no change" in await (await owner.job("job-1")).output()


async def test_a_branch_that_a_person_has_checked_out_is_not_moved(owner, repo):
    lead, ann = await merging(owner, repo, "ann")
    ticket = await work(ann, await lead.add("Hers"), a="")
    git(repo, "switch", "t/integration")
    with as_the_person_left_it(repo), pytest.raises(CheckFailedError, match="is checked out in"):
        await ann.complete(ticket)


async def test_a_worktree_on_another_branch_is_left_alone(owner, repo):
    lead, ann = await merging(owner, repo, "ann")
    ticket = await work(ann, await lead.add("Hers"), a="")
    git(repo, "branch", "mine")
    git(ticket.folder, "switch", "mine")
    with pytest.raises(CheckFailedError, match="is not on its branch, t/ann"):
        await ann.complete(ticket)
    assert set(files_on(repo, "mine")) == {"shared"}


async def test_members_work_and_are_checked_in_the_teams_folder(owner, repo):
    (repo / "src").mkdir()
    lead, ann = await merging(owner, repo / "src", "ann", check="test -e a")
    await ann.complete(await work(ann, await lead.add("Hers"), a=""))
    assert "src/a" in files_on(repo)


async def test_dismissing_a_member_calls_off_its_merge_and_keeps_its_work(owner, repo, tmp_path):
    lead, _ = await merging(owner, repo, "ann", check=f"touch {tmp_path}/begun; sleep 600")
    ann = await owner.session("ann")
    await work(await ann.join("t"), await lead.add("Hers"), a="")

    async def complete():
        with pytest.raises(CheckFailedError, match=r"ticket-1 \[ready"):
            await (await owner.team("t")).complete("ticket-1")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(complete)
        await soon((tmp_path / "begun").exists)
        (kept,) = await lead.dismiss("ann")
    assert "not merged" in kept
    assert set(files_on(repo)) == {"shared"}
    assert not (repo / ".worktrees/t/merge.tmp").exists()


async def test_what_cannot_be_merged_into_is_refused(owner, repo, tmp_path):
    boss = await owner.session("boss")
    git(tmp_path, "init", "empty")
    git(repo, "branch", "t/integration")
    git(repo, "commit", "--allow-empty", "-m", "second")
    for folder, words in [
        (tmp_path / "missing", "missing"),
        (tmp_path / "empty", "has no commit"),
        (repo, "already has a branch t/integration"),
    ]:
        with pytest.raises(callboard.CallboardError, match=words):
            await boss.create_team("t", merge=folder)
    assert await owner.teams() == []
    await boss.create_team("t")
    with pytest.raises(callboard.InvalidInputError, match="was made without"):
        await boss.create_team("t", merge=repo)


async def test_a_copy_of_the_store_merges_nothing_in_the_originals_repository(repo):
    async with callboard.open_runtime("store") as runtime:
        lead, _ = await merging(runtime, repo, "ann")
        await lead.add("Hers")
    shutil.copytree("store", "copy")
    async with callboard.open_runtime("copy") as runtime:
        with pytest.raises(callboard.InvalidInputError, match="is a copy"):
            await (await (await runtime.session("ann")).join("t")).claim_next()


async def test_a_models_merge_is_a_write(owner, repo):
    lead, ann = await merging(owner, repo, "ann")
    await work(ann, await lead.add("Hers"), a="")
    her, complete = await owner.session("ann"), {"action": "complete", "ticket_id": "ticket-1"}
    assert (await her.call("ticket", complete, policy=callboard.Policy("read-only"))).is_error
    reply = await her.call("ticket", complete, policy=callboard.Policy("workspace-write"))
    assert reply.text.startswith("ticket-1 [done by ann")
    assert "ticket-1 is merged into t/integration." in reply.text


def test_the_example_merges_every_page():
    done = example("merge_queue")
    assert done.stdout.endswith("checkout is merged\n"), done.stderr
    assert len(files_on("demo", "shop/integration")["index.txt"].split()) == 4


def test_from_a_shell(repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli("team", "create", "t", "--session", "boss", "--merge", "--check", "cat made")
    cli("team", "join", "t", "--session", "ann")
    cli("ticket", "add", "Work", "--check", "true")
    assert "Check: cat made\nMerges into: t/integration\n" in cli("team", "show").stdout
    folder = repo / ".worktrees/t/ann"
    shown = cli("ticket", "claim", "--session", "ann").stdout
    assert f"Check: true\nCheck: cat made\nWork in: {folder}\n" in shown
    failed = cli("ticket", "complete", "ticket-1", "--session", "ann")
    assert (failed.returncode, "cat: made: No such file" in failed.stderr) == (1, True)
    (folder / "made").touch()
    assert "[done by ann" in cli("ticket", "complete", "ticket-1", "--session", "ann").stdout
