"""A provider's key reaches neither the journal, nor the feed that is read from it, nor a task."""

import os
from pathlib import Path

import pytest

import callboard
from callboard.models import ScriptedModel

KEY = "sk-canary-7f3a9c1e5b"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def holders(store, key=KEY):
    """Environments and output are private files, which hold what they were given."""
    files = (each for each in Path(store).parent.rglob("*") if each.is_file())
    kept = (each for each in files if each.parent.name not in ("job-env", "job-output"))
    return [each.name for each in kept if key.encode() in each.read_bytes()]


async def test_what_a_person_types_is_blanked(owner, store):
    session, text = await owner.session(), f"use {KEY} now"
    await session.send(text)
    await session.set_goal(text)
    await (await session.create_team("web")).add(text, description=text)
    await owner.create_task("port", text)
    assert await session.pin(text) == ["use [redacted] now"]
    assert holders(store) == []


async def test_a_failure_is_blanked_and_a_result_is_refused(owner, store):
    async def fail():
        raise ValueError(f"bad key {KEY}")

    async def tell():
        return {"key": KEY}

    session = await owner.session()
    assert (await (await session.spawn(fail)).wait()).error.message == "bad key [redacted]"
    with pytest.raises(callboard.JobError, match="provider's key"):
        await (await session.spawn(tell)).result()
    assert holders(store) == []


async def test_a_command_is_refused_rather_than_changed(owner):
    session = await owner.session()
    with pytest.raises(callboard.InvalidInputError, match="environment variable") as refusal:
        await session.run(f"echo {KEY}")
    assert KEY not in str(refusal.value)


async def test_output_is_blanked_in_a_digest_and_a_wait(owner, store):
    session = await owner.session()
    job = await session.run('echo "key $TOKEN"; exit 1', env={"TOKEN": KEY})
    await session.wait(job.printed("key"))
    await session.call("wait_create", {"ids": [job.id]})
    assert "> key [redacted]" in await session.next_wake()
    assert await job.output() == f"key {KEY}\n"
    assert holders(store) == []


async def test_a_key_that_only_a_model_has_is_blanked(owner, store):
    class Keyed(ScriptedModel):
        secrets = ("sk-only-in-a-model-41",)

    session, agent = await owner.session(), callboard.Agent(Keyed(["done"]))
    await session.send(f"It is {Keyed.secrets[0]}")
    await session.ask(agent)
    assert holders(store, Keyed.secrets[0]) == []


async def test_a_model_cannot_write_the_blank_over_a_key(virtual, autojump_clock):
    Path(".env").write_text(before := f"KEY={KEY}\n")
    seen = (await virtual.call("file_read", {"path": ".env"})).text
    reply = await virtual.call("file_write", {"path": ".env", "content": f"{seen}\nDEBUG=1\n"})
    assert "Use file_edit" in reply.text
    assert Path(".env").read_text() == before


async def test_a_stand_in_for_a_key_is_left_alone(virtual, autojump_clock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "lm-studio")
    assert await virtual.pin("start lm-studio") == ["start lm-studio"]


@pytest.mark.parametrize(
    ("command", "options", "kept"),
    [
        ("./backup", {}, False),
        ("./backup", {"with_keys": True}, True),
        ("callboard agent --model m Report", {}, True),
        ('curl -H "$OPENAI_API_KEY"', {}, True),
    ],
)
async def test_a_schedule_stores_keys_only_to_use_them(owner, store, command, options, kept):
    schedule = await (await owner.session()).schedule(command=command, after=600, **options)
    saved = b"".join(each.read_bytes() for each in Path(store, "job-env").iterdir())
    await schedule.delete()
    assert os.environb[b"PATH"] in saved
    assert (KEY.encode() in saved) == kept
