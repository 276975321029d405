from functools import partial
from pathlib import Path

import pytest
import trio

import callboard
from callboard import Agent, Policy
from callboard.models import ScriptedModel, call
from tests import warm
from tests.support import lines_of, script, soon

RUN = ("job_start", {"commands": ["true"]})
WRITE = ("file_write", {"path": "docs/a", "content": "x"})


@pytest.fixture
async def me(owner):
    return await owner.session("me")


async def question(session, tool, arguments, permissions="ask", allow=()):
    """What a person is asked, and refuses; or else the reply."""
    asked = []
    policy = Policy(permissions, allow, ask=lambda approval: asked.append(approval.summary))
    reply = await session.call(tool, arguments, policy=policy)
    assert reply.is_error or not asked
    return asked[0] if asked else reply


@pytest.mark.parametrize(
    ("permissions", "expected"),
    [
        ("read-only", ["refused", "refused"]),
        ("ask", ["asked", "asked"]),
        ("workspace-write", ["ran", "asked"]),
        ("full", ["ran", "ran"]),
    ],
)
async def test_each_preset_runs_asks_or_refuses(me, permissions, expected):
    found = [await question(me, *each, permissions) for each in (WRITE, RUN)]
    assert expected == [
        "asked" if isinstance(each, str) else "refused" if each.is_error else "ran"
        for each in found
    ]
    assert Path("docs/a").exists() == (expected[0] == "ran")
    assert not (await question(me, "file_read", {"path": "."}, permissions)).is_error


async def test_a_rule_admits_its_command_and_nothing_chained_or_substituted(me):
    rules = ["echo *", "true", "ls '*'", "true && true"]
    Path("sub").mkdir()
    for command in ("echo", "echo a 'b c'", "true", "true && true"):
        assert not (await question(me, "job_start", {"commands": [command]}, allow=rules)).is_error
    endings = ["; touch x", " && touch x", " | tee x", " & touch x", "\ntouch x", " > x"]
    endings += [" $(touch x)", " `touch x`", ' "$(touch x)"', " <(touch x)", " '"]
    others = [f"{start}{end}" for start in ("echo a", "true") for end in endings]
    others += ["echoes", "true x", "X=1 echo a", "ls a"]
    for arguments in (
        *({"commands": [command]} for command in others),
        {"commands": ["true", "touch x"]},
        {"commands": ["true"], "cwd": "sub"},
    ):
        assert isinstance(await question(me, "job_start", arguments, allow=rules), str), arguments
    assert not Path("x").exists()


async def test_rules_admit_paths_and_tools_but_never_in_a_read_only_session(me):
    assert not (await question(me, *WRITE, allow="write:docs/*")).is_error
    elsewhere = {"path": "docs/../b", "content": ""}
    assert isinstance(await question(me, "file_write", elsewhere, allow="write:docs/*"), str)
    assert "read-only" in (await question(me, *WRITE, "read-only", "write:*")).text
    deploy = callboard.tool(lambda: "deployed", name="deploy", effect="command")
    assert (await me.call("deploy", tools=[deploy], policy=Policy(allow="*"))).is_error
    allowed = await me.call("deploy", tools=[deploy], policy=Policy(allow="tool:deploy"))
    assert allowed.text == "deployed"


async def test_with_nobody_to_ask_the_answer_is_no_with_the_reason(session):
    model = ScriptedModel([call("job_start", commands=["touch x"]), "gave up"])
    assert await session.ask(Agent(model), "go") == "gave up"
    assert "nobody to ask" in model.last_prompt.messages[-1].text
    assert (await session.call("job_list")).data["jobs"] == await session.approvals() == []


async def test_an_approval_shows_all_that_will_run_and_hides_nothing(me):
    long = "echo " + "x" * 20_000
    commands = ["touch x\r\x1b[2Kls\u202e", "a\n$ b", long]
    assert (await question(me, "job_start", {"commands": commands})).split("\n") == [
        f"Run in {Path.cwd()}:", r"$ touch x\r\x1b[2Kls\u202e", "$ a", "  $ b", f"$ {long}",
    ]  # fmt: skip
    Path("link").symlink_to("real")
    shown = await question(me, "file_edit", {"path": "link", "old": "a", "new": "b\x1b[A"})
    assert shown == f"Edit {Path.cwd()}/real:\n- a\n+ b\\x1b[A"


async def test_a_yes_does_not_cover_a_link_that_has_moved_since(me):
    def move_it_and_agree(approval):
        Path("a").symlink_to("b")
        return True

    arguments = {"path": "a", "content": "x"}
    reply = await me.call("file_write", arguments, policy=Policy(ask=move_it_and_agree))
    assert "what was approved" in reply.text
    assert not Path("b").exists()


async def test_a_refusal_gives_the_model_the_reason_and_is_final(me, owner):
    model = ScriptedModel([call("file_write", path="a", content="x"), "fine"])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(me.ask, Agent(model, tools="files", policy=Policy(wait=True)), "go")
        (approval,) = await soon(me.approvals)
        await owner.approve(approval.id, False, reason="not today")
    assert "not today" in model.last_prompt.messages[-1].text
    with pytest.raises(callboard.CallboardError, match="already denied"):
        await owner.approve(approval.id)
    assert not Path("a").exists()


async def test_a_pending_approval_survives_a_kill_and_then_runs_once(store):
    body = """
        model = ScriptedModel([call("job_start", commands=["echo ran >> log"])])
        policy = callboard.Policy(ask=lambda approval: crash())
        await session.ask(callboard.Agent(model, policy=policy), "go")
    """
    argv = script(body, prelude="from callboard.models import ScriptedModel, call", store=store)
    assert warm.run(argv).returncode == -9
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        (approval,) = await session.approvals()
        assert "echo ran >> log" in approval.summary
        assert lines_of("log") == []
        await runtime.approve(approval.id)
        model = ScriptedModel(["already said", call("wait_create", ids=["job-1"]), "done"])
        assert await session.ask(Agent(model)) == "done"
        assert len((await session.call("job_list")).data["jobs"]) == 1
    assert lines_of("log") == ["ran"]


async def test_a_cancelled_call_leaves_no_approval_pending(session):
    start = partial(session.call, policy=callboard.Policy(wait=True))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(start, "job_start", {"commands": ["true"]})
        await soon(session.approvals)
        nursery.cancel_scope.cancel()
    assert await session.approvals() == []
