"""Damaged input is read or refused, and never crashes a parser. What we write, we read back."""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pydantic
import pytest

from callboard.cli.text import plain
from callboard.jobs.cli.command_file import read_commands
from callboard.jobs.output.clean import clean, clean_in_colour
from callboard.jobs.output.files import Chunk
from callboard.keeper import log as keeper_log
from callboard.kernel import values
from callboard.learning import dates, evidence, queue, setup
from callboard.mcp import hooks
from callboard.mcp.setup.document import MalformedError
from callboard.mcp.setup.jsonc import Jsonc
from callboard.mcp.setup.toml import Toml
from callboard.queues.protocol import Inquiry, WorkerReport
from callboard.schedules import times
from callboard.schedules.events import Recurrence
from callboard.tasks import reading, references
from callboard.tasks.documents import checklist, facts, layout, log, markdown, meta
from callboard.tasks.folder import Folder, Setting
from callboard.tasks.history.versions import History
from callboard.tasks.moving import Moves
from callboard.tasks.values import Reference
from callboard.writeback import authority
from tests import mutating
from tests.mutating import Trials
from tests.support import cli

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


def rewrite(path, data):
    """Some file systems flush a file that is truncated and written again."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)


def test_what_is_written_into_a_damaged_document_is_read_back():
    for rng in (trials := Trials(150)):
        text, words = mutating.text(rng, DOCUMENT), "w" + mutating.text(rng, "Ship it\n## Now")
        with trials.of(text, words):
            before = checklist.items(text)
            step = markdown.as_block(words, text)
            stepped = markdown.set_section(text, checklist.NEXT, step)
            assert markdown.body(stepped, checklist.NEXT) == step
            added = Reference("/b c", "refs/b")
            assert added in references.listed(references.with_listed(text, [added]))
            frozen, [fact] = facts.add(text, [words], None, "2027-01-02")
            assert fact in [each.text[: len(fact)] for each in facts.parse(frozen)]
            logged = log.add(text, "2027-01-03", words, [("Decision", words)])
            assert log.summaries(logged, 1)[0].startswith("w")
            layout.by_hand(layout.handoff(text, Path("/w"), 2, [words]))
            edit = checklist.Edit(checklist.headed(text), None, 3, None)
            edit.put(words, "ann")
            after = Counter(each.text for each in checklist.items(edit.text()))
            assert after >= Counter([markdown.as_line(words), *(each.text for each in before)])


def test_a_field_set_in_a_damaged_meta_file_is_read_back():
    for rng in (trials := Trials(200)):
        with trials.of(text := mutating.text(rng, META)):
            before = meta.parse(text, "task")
            after = meta.parse(meta.update(text, {"version": 7, "savedBy": "ann"}), "task")
            assert (after.version, after.saved_by, after.status) == (7, "ann", before.status)


@pytest.mark.parametrize("file", ["meta.md", "state.md", "goal.md", ".lock", ".pending"])
def test_a_task_with_a_damaged_file_is_read_or_refused(tmp_path, file):
    stored = {
        ".lock": {"sessionId": "ann", "store": "/s", "ts": 1000, "until": 99.0, "seen": "a"},
        ".pending": {"state.md": ["0", DOCUMENT], "meta.md": ["0", META], ".lock": ["0", None]},
    }
    (tmp_path / "meta.md").write_text(META)
    for rng in (trials := Trials(60)):
        good = META if file == "meta.md" else DOCUMENT
        text = mutating.encoded(rng, stored[file]) if file in stored else mutating.text(rng, good)
        rewrite(tmp_path / file, text.encode())
        with trials.of(text):
            folder = Folder(tmp_path, Setting("/s", tmp_path, tmp_path, 60, 2, Moves(Path("/s"))))
            reading.brief(folder), folder.history, folder.seen_by("ann"), folder.check_hold("bob")


def test_a_damaged_history_is_read_or_refused(tmp_path):
    (workspace := tmp_path / "w").mkdir()
    history = History(tmp_path / "history", workspace, [])
    for version in (1, 2):
        (workspace / "a").write_text(f"{version}\n")
        (workspace / "b").touch() if version == 1 else (workspace / "b").rename(workspace / "c")
        history.take(version, [], by="ann", summary="Saved.")
    good = (path := tmp_path / "history" / "history.db").read_bytes()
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
            assert all(type(each.number) is int for each in history.versions(2, 2))
            history.diff(1, 2)


def test_a_learners_damaged_files_are_read(tmp_path):
    dashboard = "## Next up\n\nPanel: expand\n1. a-1 — a.md — review\n- B (try) id: b, path: a.md\n"
    record = "# A\n\nID: a-1\nNext review: 2027-01-02T03:04+01:00\n"
    receipt = dict.fromkeys(["tz", "recurrence", "run_id", "provider", "message_id"], "x")
    receipt |= {
        "schema": "gitlearnos.external-receipt/v1",
        "kind": "scheduler",
        "result": "skipped",
    }
    (tmp_path / ".gitlearnos/receipts").mkdir(parents=True)
    for rng in (trials := Trials(100, refusal=())):
        files = {"dashboard.md": mutating.text(rng, dashboard), "a.md": mutating.text(rng, record)}
        files[".gitlearnos/receipts/scheduler.json"] = mutating.encoded(rng, receipt)
        for name, text in files.items():
            rewrite(tmp_path / name, text.encode())
        with trials.of(files):
            assert not any(CONTROL.search(each.text) for each in queue.read(tmp_path)[0])
            dates.next_check(files["a.md"]), evidence.automation(tmp_path)


def test_a_damaged_authority_file_grants_no_more_than_it_says(tmp_path):
    good = "mode: preview\nidentity: &a {role: learner}\nsetup:\n  answers: *a\n  list:\n  - 'x'\n"
    for rng in (trials := Trials(60, refusal=())):
        rewrite(tmp_path / "writeback.yml", (text := mutating.text(rng, good)).encode())
        with trials.of(text):
            found = authority.read(tmp_path, "writeback.yml")
            assert found.mode in ("preview", "manual")
            setup.missing(tmp_path, found.settings)


@pytest.mark.parametrize(
    ("kind", "good"),
    [
        (Jsonc, '// a\n{\n  "mcp": {"b": [1, "//"], /* c */},\n  "d": {"e": null} // f\n}\n'),
        (
            Toml,
            '# a\nd = [\n 1, # ]\n]\ns = """\n[x]\n"""\n[mcp]\nb.c = {e = 1}\n\n[[f]]\ng = "h"\n',
        ),
    ],
    ids=["jsonc", "toml"],
)
def test_editing_a_clients_settings_changes_only_our_entry(kind, good):
    for rng in (trials := Trials(200, refusal=MalformedError)):
        with trials.of(text := mutating.text(rng, good)):
            document = kind(text)
            before = document.value | {"mcp": document.expect(dict, "mcp")}
            document.set(("mcp", "ours"), {"command": "a"})
            document.set(("mcp", "ours", "command"), 'b"')
            ours = {"ours": {"command": 'b"'}}
            assert repr(kind(document.text).get("mcp", "ours")) == repr(ours["ours"])
            document.delete(("mcp", "ours"))
            after = kind(document.text).value
            assert repr(sorted(({"mcp": {}} | after).items())) == repr(sorted(before.items()))


def test_no_control_character_survives_cleaning_and_colour_changes_no_text():
    good = "a\x1b[1;38;5;9mb\x1b[0m\r\n10%\r\x1b[K9é\b\n\x1b[2Ac\x1b]0;t\x07"
    good += "\x1b[Jd\x1b[38:2::1:2:3me\n"
    for rng in (trials := Trials(400, refusal=())):
        data = mutating.data(rng, (text := mutating.text(rng, good)).encode())
        cut = rng.randint(0, len(data))
        chunks = [Chunk("stdout", data[:cut]), Chunk(rng.choice(["stdout", "stderr"]), data[cut:])]
        with trials.of(chunks):
            assert not CONTROL.search(clean(chunks) + plain(text))
            assert "".join(run for _, run in clean_in_colour(chunks)) == clean(chunks)


def test_a_command_file_gives_only_its_own_lines():
    for rng in (trials := Trials(100)):
        data = mutating.data(rng, mutating.text(rng, "echo a\n# b\n\nls \\\\\r\n").encode())
        rewrite(Path("commands"), data)
        with trials.of(data):
            for command in read_commands("commands"):
                assert command.encode() in data
                assert not re.search(r"\A#|[\0\n]", command)


def test_a_value_comes_back_equal():
    good = {"$callboard": [1, {"a": "b"}], "c": [1.5, None, {"d": [True]}]}
    for rng in (trials := Trials(200, refusal=())):
        value = mutating.value(rng, good)
        with trials.of(value := rng.choice([value, (value, b"\0", 2**70)])):
            assert repr(values.load(values.dump(value))) == repr(value)


def test_a_damaged_value_is_read_or_refused():
    moment = datetime(2027, 1, 2, tzinfo=UTC)
    good = json.loads(values.dump([b"a", {1: {2}}, moment, 2**70, Reference("a", None), "\ud800"]))
    for rng in (trials := Trials(300)):
        with trials.of(text := mutating.encoded(rng, good).replace('": ', '":')):
            values.preview(text)
            values.load(text)


async def test_a_damaged_wait_leaf_is_taken_or_refused(virtual, autojump_clock):
    leaves = ["timer:60", "signal:go", "job-1", "group-1", "wait-1", "output:job-1:a+", "mail:test"]
    leaves += ["ready:team", "board:team", "ticket-1", "schedule-1", "plan-1", "approval-1"]
    await virtual.map(abs, [1])
    for rng in (trials := Trials(200)):
        with trials.of(leaf := mutating.text(rng, rng.choice(leaves))):
            await (await virtual.create_wait(leaf)).cancel()


def test_a_damaged_schedule_is_in_the_future_or_refused():
    now = 1.8e9
    for rng in (trials := Trials(300)):
        good = ["2030-03-31T02:30:00+01:00", "*/5 9-17 1,L * MON#2", "Europe/Paris"]
        place = rng.randrange(3)
        good[place] = mutating.text(rng, good[place])
        with trials.of(*good):
            assert times.instant(good[0], good[2], now) > now
            at = times.following(Recurrence(cron=good[1], zone=good[2]), now, now)
            assert at is None or at > now


def test_damage_to_one_line_of_the_keepers_log_spares_the_next():
    good = [{"op": "opened", "pid": 1, "birth": "x"}, {"op": "intent", "name": "job-1.1"}]
    last = {"op": "ended", "name": "job-2.1"}
    for rng in (trials := Trials(100, refusal=())):
        text = mutating.encoded(rng, rng.choice(good))
        rewrite(Path("log"), f"{text}\n".encode() + keeper_log.line(last))
        with trials.of(text):
            assert keeper_log.History("log").attempts["job-2.1"] == last


def test_a_damaged_exchange_with_a_worker_is_refused_or_survives_a_round_trip():
    work = {"timeout_s": 1, "max_output": 1024, "command": ["ls"], "env": {"A": "b"}}
    news = {"place": 0, "output": [], "end": {"status": "failed", "leftovers": [[1, "a"]]}}
    inquiry = {"order": "a", "jobs": [{"place": 0}], "hold_s": 1, "work": work}
    for rng in (trials := Trials(200, refusal=pydantic.ValidationError)):
        kind, good = rng.choice(
            [(Inquiry, inquiry), (WorkerReport, {"worker": "a", "jobs": [news]})]
        )
        with trials.of(text := mutating.encoded(rng, good)):
            said = kind.model_validate_json(text)
            assert kind.model_validate_json(said.model_dump_json()) == said


def test_a_hook_given_damaged_input_neither_fails_nor_wakes_the_agent(tmp_path):
    said = {"session_id": "a", "workspace": {"project_dir": "."}, "context_window": {"a": 1}}
    for rng in (trials := Trials(2, refusal=())):
        event = rng.choice([hooks.START, hooks.STOP, hooks.STATUS])
        with trials.of(event, text := mutating.encoded(rng, said)):
            done = cli("hook", event, "--project", tmp_path, input=text)
            assert (done.returncode, done.stdout) == (0, "")
            assert "Traceback" not in done.stderr


def test_a_fence_left_open_by_hand_is_not_closed_by_a_summary():
    logged = log.add("# Log\n\n```\n", "2027-01-02", "Ran:\n```\nmake\n```", [])
    assert [each.title for each in markdown.headings(logged)] == ["Log", "2027-01-02"]


def test_backticks_after_a_zones_marker_do_not_come_to_close_a_fence():
    notes = "```\n<!-- refs:auto:begin -->```\n<!-- refs:auto:end -->\n"
    added = Reference("/a", "refs/a")
    assert references.listed(references.with_listed(notes, [added])) == [added]


async def test_a_checklist_put_under_the_next_step_survives_a_new_next_step(owner, tmp_path):
    await owner.configure_tasks(library=tmp_path / "tasks", workspaces=tmp_path / "workspaces")
    await owner.create_task("t", "A goal.", items=["Lexer"])
    state = await (task := await owner.task("t")).read("state")
    await task.edit("state", state.text.replace("## Check", "### Check"), revision=state.revision)
    await task.save("Saved.", next="Go on.")
    assert [each.text for each in (await task.briefing()).items] == ["Lexer"]


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "a = " + "1" * 5000], ids=["deep", "long"])
def test_toml_that_python_cannot_hold_is_refused(text):
    with pytest.raises(MalformedError):
        Toml(text)


def test_long_repetitive_input_is_read():
    """At these sizes a quadratic reader outlasts the suite's time-out."""
    document = Toml('a = """\n' + "]\n" * 50_000 + '"""\n[mcp.ours]\nb = 1\n')
    document.delete(("mcp", "ours"))
    assert list(document.value) == ["a"]
    assert dates.next_check("a-" + "\u0315\u0301\u0316" * 200_000) is None
