"""The value of a secret variable reaches neither a model nor a transcript, whole or in part."""

import os
from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import Message, ScriptedModel, call
from tests.mcp.talking import talking
from tests.support import run_script, soon


@pytest.fixture
def token():
    """A process remembers the secrets that it has met, so each test has a new one."""
    return f"ghp_{os.urandom(18).hex()}"


def assert_hidden(token, shown):
    text = str(shown)
    assert "[redacted]" in text
    assert [n for n in range(len(token) - 7) if token[n : n + 8] in text] == []


def start_elsewhere(token, command, name="GITHUB_TOKEN"):
    """Only the job has the secret, and the process that started it has gone."""
    done = run_script(f"await (await session.run({command!r}, env={{{name!r}: {token!r}}})).wait()")
    assert done.returncode == 0, done.stderr


async def the_only_session(runtime):
    (info,) = await runtime.jobs()
    return await runtime.session(info.session)


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "GEMINI_API_KEY", "PGPASSWORD", "db_pass"])
async def test_our_loop_shows_and_saves_none(owner, monkeypatch, token, name):
    monkeypatch.setenv(name, token)
    replies = [
        call("job_start", commands=[f'echo "${name}" | tee seen; exit 1']),
        call("wait_create", ids=["job-1"]),
        call("job_output", job_id="job-1"),
        f"It is {token}",
    ]
    prompts, session = [], await owner.session()
    model = ScriptedModel(lambda prompt: prompts.append(prompt) or replies.pop(0))
    await session.pin(f"Use {token}")
    agent = callboard.Agent(model, f"Use {token}", policy=callboard.Policy("full"))
    await session.ask(agent, f"Use {token}")
    assert_hidden(token, prompts)
    assert_hidden(token, await session.transcript())
    assert Path("seen").read_text() == f"{token}\n"


async def test_what_is_no_secret_is_shown(owner, monkeypatch, tmp_path, token):
    plain = {"MAX_TOKENS": "4096", "SSH_KEY": str(tmp_path), "GIT_AUTHOR_NAME": token}
    plain |= {"GOOGLE_APPLICATION_CREDENTIALS": "service-account.json"}
    plain |= {"AUTH_USER_MODEL": "accounts.CustomUser", "COOKIE_DOMAIN": "staging.example.com"}
    for name, value in plain.items():
        monkeypatch.setenv(name, value)
    session = await owner.session()
    job = await session.run(f"echo ${' $'.join(plain)}")
    await job.wait()
    assert " ".join(plain.values()) in (await session.call("job_output", {"job_id": job.id})).text


async def test_a_program_still_uses_its_own(session, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    job = await session.run(f"echo {token} $OTHER_TOKEN", env={"OTHER_TOKEN": token})
    await job.wait()
    assert await job.output() == f"{token} {token}\n"
    assert await (await session.spawn(str, token)).result() == token


async def test_a_label_is_blanked_before_it_is_cut(owner, token):
    session = await owner.session()
    for pad in (20, 40, 60):
        await session.run(f"sleep 600 # {'x' * pad} {token}", env={"MY_TOKEN": token})
    assert_hidden(token, await session.card())
    assert_hidden(token, (await session.call("job_list")).text)
    assert_hidden(token, await (await session.handoff()).brief())


async def test_your_own_loop_saves_none(session, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    await session.record(Message("user", token))
    assert_hidden(token, await session.transcript())
    await session.send(token)
    assert_hidden(token, await session.next_wake())


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "GEMINI_API_KEY"])
@pytest.mark.parametrize("look", [{}, {"cursor": 10}, {"tail": 1}, {"grep": "."}, "digest"])
async def test_a_later_owner_blanks_what_only_the_job_had(store, token, name, look):
    start_elsewhere(token, f'echo "${name}"; exit 1', name)
    async with callboard.open_runtime(store) as runtime:
        session = await the_only_session(runtime)
        if look == "digest":
            await session.call("wait_create", {"ids": ["job-1"]})
            assert_hidden(token, await session.next_wake())
        else:
            reply = await session.call("job_output", {"job_id": "job-1", **look})
            assert_hidden(token, reply.text)


async def test_no_page_or_gap_shows_a_part(owner, token):
    session = await owner.session()
    command = 'for n in $(seq 3000); do printf "%s." "$MY_TOKEN"; done'
    job = await session.run(command, env={"MY_TOKEN": token}, max_output=65_536)
    await job.wait()
    pages = [await session.call("job_output", {"job_id": job.id})]
    while pages[-1].data["more"]:
        pages.append(await session.call("job_output", {"job_id": job.id}))
    assert len(pages) > 2
    assert_hidden(token, [page.text for page in pages])


async def test_half_of_one_that_is_still_being_printed_is_blanked(owner, token):
    session = await owner.session()
    job = await session.run('printf "is %.20s" "$MY_TOKEN"; sleep 600', env={"MY_TOKEN": token})
    await soon(job.output)
    assert_hidden(token, (await session.call("job_output", {"job_id": job.id})).text)


async def test_a_line_of_a_private_key_is_blanked(owner, token):
    session, key = await owner.session(), f"-----BEGIN KEY-----\n{token}\n-----END KEY-----"
    job = await session.run('echo "$DEPLOY_KEY"', env={"DEPLOY_KEY": key})
    await job.wait()
    assert_hidden(token, (await session.call("job_output", {"job_id": job.id, "tail": 2})).text)


async def test_a_blank_is_not_written_back(owner, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    session = await owner.session()
    Path(".env").write_text(before := f"GITHUB_TOKEN={token}\n")
    assert_hidden(token, seen := (await session.call("file_read", {"path": ".env"})).text)
    assert (await session.call("file_write", {"path": ".env", "content": seen})).is_error
    model = ScriptedModel([call("file_write", path="new", content=token), "Done."])
    await session.ask(
        callboard.Agent(model, tools=["files"], policy=callboard.Policy("full")), "Go"
    )
    assert Path(".env").read_text() == before
    assert not Path("new").exists()


async def test_an_mcp_server_and_its_owner_blank_each_others(owner, store, monkeypatch, token):
    theirs, session = f"npm_{os.urandom(18).hex()}", await owner.session("shared")
    async with talking("--store", store, "--session", "shared", env={"NPM_TOKEN": theirs}) as talk:
        monkeypatch.setenv("GITHUB_TOKEN", token)
        await session.pin(f"{token} {theirs}")
        job = await session.run(f"echo {token} {theirs}; exit 1")
        shown = [
            await talk.read("callboard://card"),
            await talk.call("wait_create", ids=[job.id]),
            await talk.call("job_list"),
            await talk.read(f"callboard://jobs/{job.id}/output"),
        ]
    for text in shown:
        assert_hidden(token, text)
        assert_hidden(theirs, text)


def use_for_a_while(token, how):
    os.environ["LATE_TOKEN"] = token
    callboard.current_job().write(f"{token}\n" if how == "written" else "")
    if how == "written":
        del os.environ["LATE_TOKEN"]
    return token


@pytest.mark.parametrize("how", ["written", "returned"])
async def test_one_that_is_set_after_functions_have_begun_is_blanked(owner, token, how):
    session = await owner.session()
    await (await session.spawn(abs, 1)).result()
    job = await session.spawn(use_for_a_while, token, how)
    await job.wait()
    os.environ.pop("LATE_TOKEN", None)
    await session.pin(f"{await job.output()} {await job.result()}")
    assert_hidden(token, await session.card())


async def test_an_owner_learns_one_that_another_process_sets_late(owner, token):
    program = f"""
await (await session.spawn(abs, 1)).result()
os.environ["LATE_TOKEN"] = {token!r}
await (await session.spawn(lambda: callboard.current_job().write({token!r}))).result()
"""
    done = await trio.to_thread.run_sync(run_script, program)
    assert done.returncode == 0, done.stderr
    session = await owner.session((await owner.jobs())[0].session)
    assert_hidden(token, (await session.call("job_output", {"job_id": "job-2"})).text)


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "OPENAI_API_KEY"])
async def test_a_pattern_cannot_tell_a_right_guess_from_a_wrong_one(store, token, name):
    start_elsewhere(token, f'echo "is ${name}"', name)
    async with callboard.open_runtime(store) as runtime:
        session = await the_only_session(runtime)
        made = await session.call("wait_create", {"ids": [f"output:job-1:is {token[:6]}"]})
        assert "never printed" in f"{made.text} {await session.next_wake()}"
        for look in ({"cursor": 12}, {}, {"tail": 1}):
            guess = {"job_id": "job-1", "grep": token[20:30], **look}
            assert (await session.call("job_output", guess)).data["output"] == ""
        found = await session.call("job_output", {"job_id": "job-1", "grep": "^is"})
        assert found.data["output"] == "is [redacted]\n"
        # A program's own patterns see the text as it is.
        job = await runtime.job("job-1")
        assert await job.output(grep=token[:6]) == f"is {token}\n"
        assert (await session.wait(job.printed(token[:6]))).ok


async def test_a_search_elsewhere_cannot_probe_what_only_the_owner_knows(owner, store, token):
    session = await owner.session("shared")
    Path("notes").write_text(f"is {token}\nplain\n")
    await session.record(Message("user", f"is {token}"))
    await session.call("task_create", {"name": "port", "goal": f"is {token}"})
    await (await session.run("true", env={"MY_TOKEN": token})).wait()
    program = f"""
session, guess = await rt.session("shared"), {token[:9]!r}
for tool, arguments in [
    ("file_search", dict(grep=guess + "|plain", glob="notes", cursor=1)),
    ("transcript_read", dict(grep=guess)),
    ("task_get", dict(name="port", docs=["goal"], grep=guess)),
]:
    print((await session.call(tool, arguments)).text)
"""
    done = await trio.to_thread.run_sync(run_script, program)
    past_the_end = "cursor=1 is past the end of the matches."
    assert done.stdout.splitlines() == [past_the_end, "Nothing found.", "No match."], done.stderr


async def test_a_glob_cannot_probe_a_secret_in_a_name(session, monkeypatch, token):
    monkeypatch.setenv("MY_TOKEN", token)
    Path(f"of-{token}.txt").touch()
    guess = await session.call("file_search", {"glob": f"of-{token[:6]}*"})
    assert guess.text == "Nothing matches."
    assert (await session.call("file_search", {"glob": "of-*.txt"})).text == "of-[redacted].txt"
