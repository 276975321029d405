import re
import signal
from pathlib import Path

import pytest

import callboard
from callboard import CallboardError
from tests.support import cli, run_script
from tests.writeback.decisions import (  # noqa: F401
    FILE,
    LOG,
    PRELUDE,
    Decision,
    commits,
    everything,
    git,
    git_that,
    own_session,
    plan_of,
    repository,
    set_mode,
)  # fmt: skip

A = [Decision(id="a")]


async def test_a_preview_is_what_would_be_committed_and_writes_nothing(owner, me, base):
    set_mode("preview")
    before, seq = everything(), (await owner.snapshot()).seq
    receipt = await me.apply(LOG, A, base=base)
    assert (receipt.status, receipt.persisted, receipt.plan) == ("preview", False, None)
    assert "decisions/a.md" in receipt.reason
    both = await me.apply(LOG, [*A, Decision(id="b")], base="0" * 40)
    assert re.findall("### (.*)", both.proposal) == ["decisions/a.md", "decisions/b.md"]
    assert "not a commit" in both.reason
    assert (everything(), (await owner.snapshot()).seq) == (before, seq)

    set_mode("safe-auto")
    await me.apply(LOG, A, base=base)
    assert FILE.read_text() == receipt.proposal


async def test_a_long_preview_is_read_in_pages_that_never_write(me, base):
    set_mode("preview")
    body = "line\n" * 1200 + "é" * 4000
    arguments, read = plan_of(base, body=body), ""
    while True:
        page = (await me.call("log_apply", arguments, tools=[LOG])).text.split("\n\n", 1)[1]
        set_mode("safe-auto")
        end = re.search(r"(\n\[that line goes on\] )?\[more: .* cursor=(\d+)\]$", page)
        read += page[: end.start()] if end else page
        if not end:
            break
        arguments["cursor"] = int(end[2])
    assert read == f"# Title\n\n{body}\n"
    assert arguments["cursor"] and commits() == 1


@pytest.mark.parametrize("landed", [False, True])
async def test_a_plan_cut_off_by_a_kill_is_applied_once_and_says_so(base, monkeypatch, landed):
    kill = 'rm "$armed"; kill -9 $PPID'
    git_that(monkeypatch, "update-ref", f'"$git" "$@"; {kill}' if landed else kill)
    apply = f"await session.apply(LOG, [Decision(id='a')], base={base!r})"
    assert run_script(apply, prelude=PRELUDE).returncode == -signal.SIGKILL
    if not landed:
        assert cli("ps", "--store", "store").returncode == 0
    assert commits() == 1 + landed

    async with callboard.open_runtime("store") as rt:
        receipt = await (await rt.session("test")).receipt("plan-1")
    assert (receipt.status, receipt.changed) == ("committed", ("decisions/a.md",))
    assert receipt.undo == f"git revert {git('rev-parse', 'HEAD')}"
    assert (commits(), FILE.read_text(), git("status", "--porcelain")) == (2, "a\n", "")


async def test_a_failure_after_the_branch_has_moved_is_still_a_commit(me, base, monkeypatch):
    git_that(monkeypatch, "update-ref", '"$git" "$@"; rm "$armed"; false')
    receipt = await me.apply(LOG, A, base=base)
    assert (receipt.status, receipt.commit) == ("committed", git("rev-parse", "HEAD"))
    assert FILE.exists()


async def test_an_unexpected_fault_ends_its_plan_and_no_other(owner, me, base, monkeypatch):
    git_that(monkeypatch, "--symbolic-full-name", "echo nonsense")
    with pytest.raises(CallboardError, match="failed twice"):
        await me.apply(LOG, A, base=base)
    assert not (await me.wait("plan-1")).ok
    async for crash in owner.events(0, type="actor.crashed"):
        assert crash["actor"].startswith("repository ")
        break
    Path("armed").unlink()
    assert (await me.apply(LOG, A, base=base)).status == "committed"
