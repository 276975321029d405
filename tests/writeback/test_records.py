import asyncio
import datetime
import enum
import json
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

import callboard
from callboard import Agent, InvalidInputError, Policy
from callboard.models import ScriptedModel, call
from callboard.writeback import Kind, Records, Update
from tests import warm
from tests.writeback.decisions import (  # noqa: F401
    FILE,
    KIND,
    LOG,
    Decision,
    commits,
    git,
    own_session,
    plan_of,
    repository,
)  # fmt: skip

A = [Decision(id="a")]


@pytest.mark.parametrize(
    "path",
    [
        "", "/{id}", "../{id}", ".git/{id}", "a//{id}", "a/{id}/", "{", "{}", "{0}", "{name}",
        "{id!r}", "{id:>9}", "{id.x}", "{{id}}", "*/{id}", "a\n{id}",
    ],
)  # fmt: skip
def test_a_bad_pattern_is_refused_when_it_is_declared(path):
    with pytest.raises(InvalidInputError, match=r"not a (plain path|field)"):
        Kind(Decision, path, str)


def test_a_bad_declaration_names_its_mistake():
    for cause, declare in [
        ("pydantic model", lambda: Kind(dict, "a", str)),
        ("function", lambda: Kind(Decision, "a", "text")),
        ("at least one Kind", lambda: Records("log", [])),
        ("list", lambda: Records("log", KIND)),
        ("name of its own", lambda: Records("log", [KIND, KIND])),
        ("tool's name", lambda: Records("My log", [KIND])),
        ("NAME.writeback.yml", lambda: Records("log", [KIND], authority="rules.yml")),
        ("in the root", lambda: Records("log", [KIND], authority="../a.writeback.yml")),
        ("SHA-256", lambda: Update(A[0], None)),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            declare()


async def test_a_plan_is_one_commit_and_a_retry_is_unchanged(session, base):
    both = [*A, Decision(id="b", body="one\r\ntwo")]
    receipt = await session.apply(LOG, both, base=base)
    head = git("rev-parse", "HEAD")
    assert (receipt.status, receipt.commit) == ("committed", head)
    assert receipt.changed == ("decisions/a.md", "decisions/b.md")
    assert receipt.undo == f"git revert {head}"
    assert FILE.with_stem("b").read_bytes() == b"# Title\n\none\ntwo\n"
    assert await session.receipt(receipt.plan) == receipt

    again = await session.apply(LOG, both, base=base)
    assert (again.status, again.commit, commits()) == ("unchanged", head, 2)
    stale = await session.apply(LOG, [Decision(id="c")], base=base)
    assert (stale.status, stale.persisted) == ("conflict", False)
    assert "decisions/b.md" in stale.reason

    now = await session.standing(LOG)
    update = Update(Decision(id="a", body="New"), now.hashes["decisions/a.md"])
    assert (await session.apply(LOG, [update], base=now.revision)).changed == ("decisions/a.md",)
    assert FILE.read_text() == "# Title\n\nNew\n"


def test_asyncio_and_sync_programs_have_the_same_calls(base):
    async def main():
        async with callboard.aio.open_runtime(None) as rt:
            return await (await rt.session()).apply(LOG, A, base=base)

    assert asyncio.run(main()).status == "committed"
    with callboard.sync.open_runtime(None) as rt:
        session = rt.session()
        receipt = session.apply(LOG, [Decision(id="b")], base=session.standing(LOG).revision)
        assert session.receipt(receipt.plan).changed == ("decisions/b.md",)


async def test_bad_changes_are_refused_with_the_cause(me, base, monkeypatch):
    class Note(BaseModel):
        id: str

    def log(render):
        return Records("log", [Kind(Decision, "{id}.md", render)], root="repo")

    fixed = Kind(Decision, KIND.path, str, updatable=False)
    overlap = Records("log", [fixed, Kind(Note, "decisions/{id}", str)], root="repo")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    for cause, records, changes in [
        ("no slash", LOG, [Decision(id="../a")]),
        ("no slash", LOG, [Decision(id="")]),
        ("not a plain path", LOG, [Decision(id=".a")]),
        ("twice", LOG, A * 2),
        ("surrogate", LOG, [Decision(id="a", body="\ud800")]),
        ("1 to 100", LOG, []),
        ("a list", LOG, A[0]),
        ("Records", KIND, A),
        ("no kind for a Note", LOG, [Note(id="a")]),
        ("raised ZeroDivisionError", log(lambda it: 1 / 0), A),
        ("not text", log(lambda it: None), A),
        ("cannot be updated", overlap, [Update(A[0], "0" * 64)]),
        ("cannot be updated", overlap, [Update(Note(id="a.md"), "0" * 64)]),
        ("provider's key", LOG, [Decision(id="a", body="sk-not-a-real-key")]),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            await me.apply(records, changes, base=base)
    assert (commits(), git("status", "--porcelain")) == (1, "")


async def test_tools_are_flat_and_take_any_model(me, base):
    class Area(enum.Enum):
        WEB = "web"

    class Schema(BaseModel):
        area: Area
        day: datetime.date
        about: Decision | None = None

    records = Records("log", [KIND, Kind(Schema, "{area}/{day}.md", repr)], root="repo")
    schemas = json.dumps(callboard.tool_schemas("openai", [records]))
    assert not [word for word in ("$ref", "$defs", "anyOf", "oneOf", "null") if word in schemas]

    async def apply(change):
        return await me.call("log_apply", {"base": base, "changes": [change]}, tools=[records])

    assert "exactly one of: decision, schema" in (await apply({})).text
    reply = await apply({"schema": {"area": "web", "day": "2030-01-02"}, "decision": None})
    assert reply.data["changed"] == ["web/2030-01-02.md"]
    assert "web/2030-01-02.md" in (await me.call("log_status", tools=[records])).text


async def test_a_model_is_told_of_a_renderer_that_raises_and_of_a_key(me, base, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    kind = Kind(Decision, "{id}.md", lambda it: it.title + it.body.split()[0])
    model = ScriptedModel(
        [
            call("log_apply", **plan_of(base, body="")),
            call("log_apply", **plan_of(base, title="sk-not-a", body="-real-key")),
            "Gave up.",
        ]
    )
    await me.ask(Agent(model, tools=[Records("log", [kind], root="repo")]), "go")
    first, second = (each.text for each in model.last_prompt.messages if each.role == "tool")
    assert "raised IndexError" in first
    assert "provider's key" in second
    assert commits() == 1


@pytest.mark.parametrize(("permissions", "written"), [("ask", True), ("read-only", False)])
async def test_a_subagent_writes_unless_it_is_read_only(me, base, permissions, written):
    start = call("subagent_start", prompt="Write.", tools=["log"], permissions=permissions)
    parent = [start, call("wait_create", ids=["job-1"]), "Done.", "Done."]
    replies = []

    def script(prompt):
        turn = sum(each.role == "assistant" for each in prompt.messages)
        if prompt.session == me.name:
            return parent[turn]
        replies.append(prompt.messages[-1].text)
        return [call("log_status"), call("log_apply", **plan_of(base)), "Tried."][turn]

    agent = Agent(ScriptedModel(script), tools=["jobs", "agents", LOG], policy=Policy())
    assert await me.ask(agent, "go") == "Done."
    assert f"Revision {base}; mode safe-auto" in replies[1]
    assert ("git revert" if written else "read-only") in replies[2]
    assert FILE.exists() == written


async def test_titles_and_bodies_stay_out_of_the_commit_message(me, base):
    odd = Decision(id="a", title="$(touch x) --amend \x1b[2J", body="Signed-off-by: nobody")
    await me.apply(LOG, [odd], base=base)
    subject, _, trailer = git("log", "-1", "--format=%B").split("\n")
    assert (subject, trailer.split()[0]) == ("log: write 1 record", "Callboard-Plan:")
    assert odd.title in FILE.read_text()


def test_the_decision_log_example_commits_only_after_approval():
    done = warm.run([sys.executable, Path(__file__).parents[2] / "examples/decision_log.py"])
    said = [line for line in done.stdout.splitlines() if not line.startswith(" ")]
    assert said[:2] == [
        "The script's plan: committed",
        "The agent's plan: requires-approval",
    ], done.stderr
    assert said[2:4] == ["Once approved: committed", "History:"]
    assert done.stdout.count("  decisions: write 1 record\n") == 2
