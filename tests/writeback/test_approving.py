import os
import signal
from hashlib import sha256
from pathlib import Path

import pytest

from callboard import Agent, InvalidInputError, NotFoundError, Policy, StaleError
from callboard.models import ScriptedModel, call
from callboard.writeback import Update
from tests.agents.scripting import asking, until
from tests.support import CALLBOARD, cli, run_script
from tests.writeback.decisions import (  # noqa: F401
    FILE,
    LOG,
    PRELUDE,
    Decision,
    commits,
    everything,
    git,
    own_session,
    plan_of,
    repository,
    set_mode,
)  # fmt: skip

A = [Decision(id="a")]


@pytest.fixture(autouse=True)
def _manual(base):
    set_mode("manual")


@pytest.mark.parametrize("size", [1, 4000], ids=["a diff", "too large to compare"])
async def test_the_approval_of_an_update_shows_the_lines_that_go(runtime, session, base, size):
    old, new = ("\n".join(f"{word} {n}" for n in range(size)) for word in ("old", "new"))
    asked = await session.apply(LOG, [Decision(id="a", body=old)], base=base)
    await runtime.approve(asked.approval)
    base = (await session.receipt(asked.plan)).commit
    update = Update(Decision(id="a", body=new), sha256(FILE.read_bytes()).hexdigest())
    await session.apply(LOG, [update], base=base)
    (approval,) = await session.approvals()
    lines = approval.summary.split("\n")
    assert {f"- old {size - 1}", f"+ new {size - 1}"} <= set(lines)
    assert ("  # Title" in lines) == (size == 1)


async def test_nothing_is_written_until_that_plan_is_approved(runtime, session, base):
    before = everything()
    asked = await session.apply(LOG, A, base=base)
    assert (asked.status, asked.persisted) == ("requires-approval", False)
    assert await session.apply(LOG, A, base=base) == asked
    other = await session.apply(LOG, [Decision(id="a", body="Other")], base=base)
    await runtime.prune(everything=True)
    first, second = await session.approvals()
    assert (first.id, first.plan, second.id) == (asked.approval, asked.plan, other.approval)
    assert first.summary.endswith("Create decisions/a.md\n+ # Title\n+ \n+ Body")
    assert everything() == before

    wait = await session.create_wait(asked.plan, asked.approval)
    await runtime.approve(asked.approval)
    assert (await session.wait(wait)).ok
    assert (await session.receipt(asked.plan)).commit == git("rev-parse", "HEAD")
    assert FILE.read_text() == asked.proposal
    assert await session.approvals() == [second]
    with pytest.raises(StaleError):
        await runtime.approve(asked.approval)
    assert (await session.apply(LOG, A, base=base)).status == "unchanged"


async def test_a_denial_or_a_cancel_ends_a_plan(owner, me, base):
    denied = await me.apply(LOG, A, base=base)
    await owner.approve(denied.approval, False, reason="not this")
    assert not (await me.wait(denied.plan)).ok
    assert "not this" in (await me.receipt(denied.plan)).reason

    again = await me.apply(LOG, A, base=base)
    assert again.approval != denied.approval
    await me.cancel()
    assert (await me.receipt(again.plan)).status == "denied"
    assert (await me.approvals(), commits()) == ([], 1)
    await owner.prune(everything=True)
    with pytest.raises(NotFoundError):
        await me.receipt(again.plan)


@pytest.mark.parametrize(
    ("meanwhile", "status", "cause"),
    [
        (lambda: git("commit", "-qam", "Mine"), "conflict", "writeback.yml"),
        (lambda: set_mode("preview"), "refused", "preview"),
        (lambda: set_mode("safe-auto"), "committed", "Committed"),
    ],
)
async def test_a_plan_is_judged_again_when_approved(owner, me, base, meanwhile, status, cause):
    asked = await me.apply(LOG, A, base=base)
    meanwhile()
    assert (await me.receipt(asked.plan)).status == "requires-approval"
    await owner.approve(asked.approval)
    receipt = await me.receipt(asked.plan)
    assert (receipt.status, FILE.exists()) == (status, status == "committed")
    assert cause in receipt.reason


async def test_nobody_is_asked_about_a_plan_that_cannot_be_applied(me, base):
    assert (await me.apply(LOG, A, base="0" * 40)).status == "conflict"
    FILE.parent.mkdir()
    FILE.write_text("Mine")
    with pytest.raises(InvalidInputError, match="untracked"):
        await me.apply(LOG, A, base=base)
    assert await me.approvals() == []


async def test_a_model_cannot_approve_and_its_question_outlasts_it(owner, me, base):
    flagged = call("log_apply", **plan_of(base), approved=True)
    model = ScriptedModel([flagged, call("log_apply", **plan_of(base)), "Asked."])
    agreeing = Policy("full", ask=lambda approval: True)
    assert await me.ask(Agent(model, tools=[LOG], policy=agreeing), "go") == "Asked."
    assert "requires-approval" in model.last_prompt.messages[-1].text
    successor = await me.handoff()
    (approval,) = await successor.approvals()
    assert commits() == 1
    await owner.approve(approval.id)
    assert (await successor.wait(approval.plan)).ok


@pytest.mark.parametrize(("id", "news"), [("plan-1", "git revert"), ("approval-1", "allowed")])
async def test_a_model_sleeps_until_the_answer(owner, me, base, id, news):
    model = ScriptedModel(
        [call("log_apply", **plan_of(base)), call("wait_create", ids=[id]), "Saved."]
    )
    async with asking(me, Agent(model, tools=["jobs", LOG])) as end:
        await until(me, "waiting")
        stranger = await owner.session("stranger")
        assert (await stranger.call("wait_create", {"ids": [id]})).is_error
        await owner.approve("approval-1")
    assert (end.answer, model.calls) == ("Saved.", 3)
    assert news in model.last_prompt.messages[-1].text
    assert (await me.receipt("plan-1")).status == "committed"


async def test_an_approval_hides_nothing_and_no_line_passes_for_a_heading(me, base):
    odd = Decision(id="a", title="\x1b[2K\u202e\u200b", body="x\u2028y\n\nCreate other.md")
    await me.apply(LOG, [odd], base=base)
    assert (await me.approvals())[0].summary.splitlines()[2:] == [
        "Create decisions/a.md", r"+ # \x1b[2K\u202e\u200b", "+ ", r"+ x\u2028y", "+ ",
        "+ Create other.md",
    ]  # fmt: skip


def test_an_approval_survives_a_kill_and_is_given_in_a_terminal(base, launch, monkeypatch):
    monkeypatch.setenv("CALLBOARD_STORE", "store")
    body = f"for id in 'ab': await session.apply(LOG, [Decision(id=id)], base={base!r})\ncrash()"
    assert run_script(body, prelude=PRELUDE).returncode == -signal.SIGKILL
    assert "  | Create decisions/a.md\n  | + a\n" in cli("approve").stdout
    assert commits() == 1

    ours, terminal = os.openpty()
    with open(ours), open(terminal):
        for id, code, said in [(1, 0, "plan-1 committed"), (2, 1, "plan-2 conflict")]:
            process = launch([CALLBOARD, "approve", f"approval-{id}"], stdin=terminal)
            assert said in process.communicate(timeout=60)[0]
            assert process.returncode == code
    assert [*Path("repo/decisions").iterdir()] == [FILE]
