"""Damaged input is read or refused, and never crashes a parser. What we write, we read back."""

import json
import re
import sqlite3
import time
import tomllib
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import trio

from tests import mutating
from tests.client.work import emit
from tests.feed import open_feed
from tests.mcp.setting_up import home, install, put
from tests.mcp.test_install import CODEX, SERVERS, value_of
from tests.mutating import Trials, rewrite
from tests.support import cli, cli_here
from tests.tasks.by_hand import files
from tests.tasks.workspaces import write
from tests.writeback.repos import Repo, isolate

__all__ = ["files", "home"]

META = "---\nstatus: active\nversion: 2\nworkspacePath: ~/w\ncreatedAt: 2027-01-02T03:04Z\n---\n"
DOCUMENT = """# State

## Next step

Go on with #2.

## Checklist

- [x] #1 Lexer —— done by ann
- [~] #2 Grammar `a` 5 ms
1. [ ] By hand

```sh
## Not a heading
```

## 2027-01-02 Milestones

- [fixed] M1 First: #1 #2 (2027-01-02)
<!-- refs:auto:begin -->
- refs/a.md ← /a.md
<!-- refs:auto:end -->
"""
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def letters(text):
    """What no escaping or joining of lines changes."""
    return re.sub(r"[^A-Za-z]", "", text)


@pytest.mark.slow
async def test_what_is_written_into_a_damaged_document_is_read_back(files, tmp_path):
    task, source = files.task, put(tmp_path / "b c", "A reference.")
    for rng in (trials := Trials(150)):
        text, words = mutating.text(rng, DOCUMENT), "w" + mutating.text(rng, "Ship it\n## Now")
        files.start_over(state=text, notes=text, frozen=text, log=text, handoff=text)
        with trials.of(text, words):
            before = (await task.briefing()).items
            await task.add_references(source)
            assert str(source) in [each.source for each in await task.references()]
            [fact] = await task.freeze(words)
            done = await task.complete(words, next=words, items=[words], decisions=[words])
            after = await task.briefing()
            assert letters(after.task.next) == letters(words)
            assert fact in [each.text[: len(fact)] for each in after.facts]
            lessons = Path(done.lessons)
            assert lessons.read_text().split("\n")[-2].startswith("- w")
            lessons.unlink()
            line = " ".join(words.split()).replace("<!--", "<\\!--")
            kept = Counter(each.text for each in after.items)
            assert kept >= Counter([line, *(each.text for each in before)])


@pytest.mark.slow
async def test_a_field_set_in_a_damaged_meta_file_is_read_back(files, home):
    (home / "w").mkdir()
    for rng in (trials := Trials(200)):
        files.write(meta=(text := mutating.text(rng, META)))
        with trials.of(text):
            await files.task.briefing()  # It refuses a file that cannot be read.
            before = await files.task.info()
            if before.workspace != "~/w":  # Or a save would copy whatever the damage names.
                await files.task.advance()
                await files.task.unlock()
                status = "active" if before.status == "planning" else before.status
                version = before.version
            else:
                await files.task.save("Saved.")
                status, version = before.status, before.version + 1
            after = await files.task.info()
            assert (after.version, after.last_session, after.status) == (version, "me", status)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["meta.md", "state.md", "goal.md", ".lock", ".pending"])
async def test_a_task_with_a_damaged_file_is_read_or_refused(files, file):
    stored = {
        ".lock": {"sessionId": "ann", "store": "/s", "ts": 1000, "until": 99.0, "seen": "a"},
        ".pending": {"state.md": ["0", DOCUMENT], "meta.md": ["0", META], ".lock": ["0", None]},
    }
    for rng in (trials := Trials(60)):
        good = META if file == "meta.md" else DOCUMENT
        text = mutating.encoded(rng, stored[file]) if file in stored else mutating.text(rng, good)
        files.write(meta=META)
        rewrite(files.folder / file, text.encode())
        with trials.of(text):
            await files.task.briefing(), await files.task.versions(), await files.task.advance()


async def test_a_damaged_history_is_read_or_refused(owner, tmp_path):
    write(workspace := tmp_path / "w", {"a": "1\n", "b": ""})
    task = await owner.create_task("t", "A goal.", workspace=workspace)
    (workspace / "a").write_text("2\n")
    (workspace / "b").rename(workspace / "c")
    path = Path((await task.save("Saved.")).task.folder, "history/history.db")
    good = path.read_bytes()
    for rng in (trials := Trials(80)):
        rewrite(path, good)
        table, column = rng.choice(
            [("versions", "record"), ("manifests", "entries")] * 3
            + [("versions", "manifest"), ("manifests", "parent"), ("contents", "data")]
        )
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            row = f"rowid = {rng.randint(1, 2)}"
            [old] = database.execute(f"SELECT {column} FROM {table} WHERE {row}").fetchone()
            new = rng.choice([7, "x", b"x"])
            if column == "record" and rng.random() < 0.9:
                new = mutating.encoded(rng, json.loads(old))
            elif column == "entries" and rng.random() < 0.9:
                new = mutating.data(rng, old)
            database.execute(f"UPDATE {table} SET {column} = ? WHERE {row}", [new])
        with trials.of(table, column, new):
            assert all(type(each.number) is int for each in await task.versions())
            await task.diff(1, 2)


async def test_a_learners_damaged_files_are_read(owner, tmp_path):
    dashboard = "## Next up\n\nPanel: expand\n1. a-1 — a.md — review\n- B (try) id: b, path: a.md\n"
    record = "# A\n\nID: a-1\nNext review: 2027-01-02T03:04+01:00\n"
    receipt = dict.fromkeys(["tz", "recurrence", "run_id", "provider", "message_id"], "x")
    receipt |= {
        "schema": "gitlearnos.external-receipt/v1",
        "kind": "scheduler",
        "result": "skipped",
    }
    for folder in (".gitlearnos/receipts", "subjects/a/reviews"):
        (tmp_path / folder).mkdir(parents=True)
    learning = (await owner.session("test")).learning(tmp_path)
    for rng in (trials := Trials(100, refusal=())):
        files = {"dashboard.md": mutating.text(rng, dashboard)}
        files["subjects/a/reviews/a.md"] = mutating.text(rng, record)
        files[".gitlearnos/receipts/scheduler.json"] = mutating.encoded(rng, receipt)
        for name, text in files.items():
            rewrite(tmp_path / name, text.encode())
        with trials.of(files):
            status = await learning.status()
            assert not any(CONTROL.search(each.text) for each in status.queue)
            assert len(status.records) == 1


@pytest.mark.slow
async def test_a_damaged_authority_file_grants_no_more_than_it_says(owner, monkeypatch):
    good = "mode: preview\nidentity: &a {role: learner}\nsetup:\n  answers: *a\n  list:\n  - 'x'\n"
    isolate(monkeypatch)
    repo, session = Repo.make(), await owner.session("test")
    for rng in (trials := Trials(60, refusal=())):
        text = mutating.text(rng, good)
        for name in ("writeback.yml", "gitlearnos.yml"):
            rewrite(repo.root / name, text.encode())
        with trials.of(text):
            assert (await session.standing(repo.notes)).mode in ("preview", "manual")
            assert (await session.learning(repo.root).status()).mode in ("preview", "manual")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "good"),
    [
        ("opencode", '// a\n{\n  "KEY": {"b": [1, "//"], /* c */},\n  "d": {"e": null} // f\n}\n'),
        (
            "codex",
            '# a\nd = [\n 1, # ]\n]\ns = """\n[x]\n"""\n[KEY]\nb.c = {e = 1}\n\n[[f]]\ng = "h"\n',
        ),
    ],
    ids=["jsonc", "toml"],
)
def test_editing_a_clients_settings_changes_only_our_entry(client, good, capsys):
    (name, key), edited = SERVERS[client], 0
    for rng in (trials := Trials(200, refusal=())):
        with trials.of(text := mutating.text(rng, good.replace("KEY", key))):
            path = put(name, text)
            if cli_here("install", client):
                assert "It was left untouched" in capsys.readouterr().err
                assert path.read_bytes() == text.encode()
                continue
            install(client, "--session", 'b"')
            after = value_of(name)
            assert "'b\"'" in repr(after[key].pop("callboard"))
            install(client, "--remove")
            before = {key: {}} | value_of(put(f"before{path.suffix}", text))
            for value in (after, {key: {}} | value_of(name)):
                assert repr(sorted(value.items())) == repr(sorted(before.items()))
            edited += 1
    assert edited


@pytest.mark.slow
async def test_no_control_character_survives_and_colour_changes_no_text(owner, store, files):
    good = "a\x1b[1;38;5;9mb\x1b[0m\r\n10%\r\x1b[K9é\b\n\x1b[2Ac\x1b]0;t\x07"
    good += "\x1b[Jd\x1b[38:2::1:2:3me\n"
    session, texts = await owner.session("test"), []
    async with open_feed(owner) as request:
        for rng in (trials := Trials(400, refusal=())):
            texts.append(mutating.text(rng, good))
            data = mutating.data(rng, texts[-1].encode())
            cut = rng.randint(0, len(data))
            with trials.of(writes := [data[:cut], (rng.choice(["out", "err"]), data[cut:])]):
                await (job := await session.spawn(emit, *writes)).result()
                assert not CONTROL.search(cleaned := await job.output())
                window = await request("page.output", job=job.id, attempt=1)
                assert "".join(run for _, run in window.spans) == cleaned
    files.write(notes="".join(texts))
    shown = await trio.to_thread.run_sync(cli, "task", "get", "port", "notes", "--store", store)
    assert "\\x1b[1;38;5;9mb" in shown.stdout, shown.stderr
    assert not CONTROL.search(shown.stdout)


@pytest.mark.slow
def test_a_command_file_gives_only_its_own_lines(monkeypatch):
    shell = put("bin/bash", "#!/bin/sh\n")  # Damaged commands are better not run.
    shell.chmod(0o755)
    monkeypatch.setenv("PATH", str(shell.parent.resolve()))
    accepted = 0
    for rng in (trials := Trials(30, refusal=())):
        data = mutating.data(rng, mutating.text(rng, "echo a\n# b\n\nls \\\\\r\n").encode())
        rewrite(Path("commands"), data)
        with trials.of(data):
            done = cli("run", "-f", "commands", "--json")
            if done.returncode:
                assert re.search("UTF-8|backslash|no commands", done.stdout + done.stderr)
                continue
            for job in json.loads(done.stdout):
                assert job["command"].encode() in data
                assert not re.search(r"\A#|[\0\n]", job["command"])
                accepted += 1
    assert accepted


async def test_a_damaged_wait_leaf_is_taken_or_refused(virtual, autojump_clock):
    leaves = ["timer:60", "signal:go", "job-1", "group-1", "wait-1", "output:job-1:a+", "mail:test"]
    leaves += ["ready:team", "board:team", "ticket-1", "schedule-1", "plan-1", "approval-1"]
    await virtual.map(abs, [1])
    for rng in (trials := Trials(200)):
        with trials.of(leaf := mutating.text(rng, rng.choice(leaves))):
            await (await virtual.create_wait(leaf)).cancel()


async def test_a_damaged_schedule_is_in_the_future_or_refused(virtual, autojump_clock):
    now = time.time()
    year = time.gmtime(now).tm_year + 3
    for rng in (trials := Trials(300)):
        good = [f"{year}-03-31T02:30:00+01:00", "*/5 9-17 1,L * MON#2", "Europe/Paris"]
        place = rng.randrange(3)
        good[place] = mutating.text(rng, good[place])
        for when in ({"at": good[0]}, {"cron": good[1]}):
            with trials.of(when, good[2]):
                schedule = await virtual.schedule(prompt="Go.", zone=good[2], **when)
                assert (await schedule.info()).due > now
                await schedule.delete()


def test_a_hook_given_damaged_input_neither_fails_nor_wakes_the_agent(tmp_path):
    said = {"session_id": "a", "workspace": {"project_dir": "."}, "context_window": {"a": 1}}
    for rng in (trials := Trials(2, refusal=())):
        event = rng.choice(["session-start", "stop", "status-line"])
        with trials.of(event, text := mutating.encoded(rng, said)):
            done = cli("hook", event, "--project", tmp_path, input=text)
            assert (done.returncode, done.stdout) == (0, "")
            assert "Traceback" not in done.stderr


async def test_a_fence_left_open_by_hand_is_not_closed_by_a_summary(files):
    files.write(log="# Log\n\n```\n")
    await files.task.save("Ran:\n```\nmake\n```")
    lessons = Path((await files.task.complete("Done.")).lessons).read_text()
    first, last = lessons.partition("## What was done\n\n")[2].splitlines()
    assert (letters(first), last) == ("Ranmake", "- Done.")


async def test_backticks_after_a_zones_marker_do_not_come_to_close_a_fence(files, tmp_path):
    files.write(notes="```\n<!-- refs:auto:begin -->```\n<!-- refs:auto:end -->\n")
    await files.task.add_references(source := put(tmp_path / "a", "A reference."))
    listed = await files.task.references()
    assert [(each.source, each.path) for each in listed] == [(str(source), "refs/a")]


async def test_a_checklist_put_under_the_next_step_survives_a_new_next_step(owner, tmp_path):
    await owner.configure_tasks(library=tmp_path / "tasks", workspaces=tmp_path / "workspaces")
    await owner.create_task("t", "A goal.", items=["Lexer"])
    state = await (task := await owner.task("t")).read("state")
    await task.edit("state", state.text.replace("## Check", "### Check"), revision=state.revision)
    await task.save("Saved.", next="Go on.")
    assert [each.text for each in (await task.briefing()).items] == ["Lexer"]


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "a = " + "1" * 5000], ids=["deep", "long"])
def test_toml_that_python_cannot_hold_is_refused(text):
    put(CODEX, text)
    assert "It was left untouched" in install("codex", code=2)


async def test_long_repetitive_input_is_read(owner, tmp_path):
    """At these sizes a quadratic reader outlasts the suite's time-out."""
    marks = "a-" + "\u0315\u0301\u0316" * 200_000
    write(tmp_path, {"subjects/a/reviews/a.md": marks})
    status = await (await owner.session("test")).learning(tmp_path).status()
    assert [each.due_on for each in status.records] == [None], status.unread


def test_long_repetitive_toml_is_read():
    """As above."""
    path = put(CODEX, 'a = """\n' + "]\n" * 50_000 + '"""\n')
    install("codex")
    assert "[mcp_servers.callboard]" in path.read_text()
    install("codex", "--remove")
    assert list(tomllib.loads(path.read_text())) == ["a"]
