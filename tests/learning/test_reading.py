import hashlib
import json
import os
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import callboard
from tests import feed
from tests.learning.learner import SETTINGS, make_learner, put

REVIEWS = "subjects/math/reviews"
COLON, OPEN, CLOSE = "\uff1a", "\uff08", "\uff09"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(root := make_learner(tmp_path / "learner"))
    return root


@pytest.fixture
async def learning(root, owner):
    return (await owner.session("tutor")).learning(root)


async def look(owner, **arguments):
    session = await owner.session("tutor")
    return await session.call("learning_status", arguments, tools=["learning"])


async def panel(root):
    async with callboard.open_runtime(root / ".callboard") as runtime:
        return await feed.ask(runtime, "page.queue")


async def test_a_date_is_read_and_never_guessed(root, learning):
    cases = {
        "Next review: 2027-03-10": "2027-03-10",
        f"\ufeff* **NEXT CHECK**{COLON}2027-03-11\r\n": "2027-03-11",
        "Seen 2027-01-01; next review 2027-04-01": "2027-04-01",
        "Last review date: 2027-01-01\nReview on 2027-04-02": "2027-04-02",
        "# Review on 2027-01-01\nNext handoff: 2027-04-03": "2027-04-03",
        "- 2027-03-01: next review": "2027-03-01",
        "Next review: 2027-03-10T23:00-05:00": "2027-03-11",
        "Next review: 2027-02-30": "None",
        "Next review: next week\n2027-01-01": "None",
        "Next review: TBD (last seen 2027-01-01)": "None",
        "Seen 2027-01-01; next review soon": "None",
        "Preview on 2027-01-01": "None",
    }
    put(root, {f"{REVIEWS}/{n:02}.md": text for n, text in enumerate(cases)})
    found = await learning.status()
    dates = [str(each.due_on) for each in sorted(found.records, key=lambda each: each.path)]
    assert dict(zip(cases, dates, strict=True)) == cases
    assert len(found.no_signal) == 5


async def test_a_review_is_due_from_its_day_on(root, learning):
    today = datetime.now(UTC).date()
    days = [today + timedelta(n) for n in (-9, 0, 1, 2)]
    put(root, {f"{REVIEWS}/{9 - n}.md": f"Next review: {day}" for n, day in enumerate(days)})
    found = await learning.status()
    assert [each.due_on for each in found.due] == [day for day in days if day <= found.today]
    assert [each.due_on for each in found.upcoming] == [day for day in days if day > found.today]


async def test_what_is_not_read_is_named_and_hides_nothing(root, learning, tmp_path):
    due = "Next review: 2020-01-01"
    put(tmp_path, {"outside/reviews/x.md": due})
    put(
        root, {f"{REVIEWS}/z.MD": due, f"{REVIEWS}/big.md": "x" * (3 << 20), f"{REVIEWS}/\n.md": ""}
    )
    (root / REVIEWS / "binary.md").write_bytes(b"\xff\xfe\0")
    (root / REVIEWS / "link.md").symlink_to(tmp_path / "outside/reviews/x.md")
    (root / "subjects/linked").symlink_to(tmp_path / "outside")
    (root / "subjects/math/models").symlink_to(tmp_path / "outside/reviews")
    os.mkfifo(root / REVIEWS / "pipe.md")
    found = await learning.status()
    assert [each.path for each in found.records] == [f"{REVIEWS}/z.MD", f"{REVIEWS}/binary.md"]
    for name in ("big.md is over", "link.md", "pipe.md", "linked", "models", "unprintable"):
        assert sum(name in each for each in found.unread) == 1


async def test_the_queue_keeps_its_order_and_says_why_an_entry_is_stale(root, owner):
    a, b = f"{REVIEWS}/a.md", f"{REVIEWS}/b-2.md"
    lines = [
        "\ufeffPanel: collapse",
        "## NEXT UP",
        f"panel{COLON}Expand",
        f"1、二次函数{OPEN}复习{CLOSE} [id=b-2 path={b}]",
        f"* `a` - `{a}` - redo it - slowly",
        "- Bare (review)",
        f"- c — {a} — redo",
        f"- d — {REVIEWS}/d.md — redo",
        "- e — ../e.md — redo",
        f"<!--\n- a — {a} — an example\n-->",
        "## Later",
        f"- a — {a} — not queued",
    ]
    put(root, {"dashboard.md": "\r\n".join(lines), "../e.md": "Gap ID: e"})
    put(root, {a: "# Alpha\nReview ID: a", b: f"\ufeff# 函数\r\n- **review id**{COLON}`b-2`\r\n"})
    shown = await panel(root)
    assert shown.expand
    assert [tuple(each.values()) for each in shown["items"][:4]] == [
        ("函数", "复习", b, ""),
        ("Alpha", "redo it - slowly", a, ""),
        ("Bare (review)", "", "", ""),
        (f"c — {a} — redo", "", "", "its file has the ID a"),
    ]
    entries = (await look(owner)).data["queue"]
    assert [each["stale"] for each in entries] == [False] * 2 + [True] * 4
    causes = ("names no record", "has the ID a", "is missing", "not a plain path")
    assert ([each["id"] for each in entries[:2]], len(shown["items"])) == (["b-2", "a"], 6)
    for cause, entry in zip(causes, entries[2:], strict=True):
        assert cause in entry["reason"]


async def test_the_panels_revision_follows_only_the_queue_and_the_choice(root):
    put(root, {f"{REVIEWS}/a.md": "ID: `a`"})
    listed, revisions = f"## 接下来\n- a — {REVIEWS}/a.md — redo\n", []
    for text in (
        listed,
        f"Other\n{listed}",
        f"{listed}Panel: expand",
        listed.replace("redo", "go"),
    ):
        put(root, {"dashboard.md": text})
        revisions.append((await panel(root)).revision)
    assert revisions[0] == revisions[1] and len(set(revisions)) == 3


async def test_outside_a_learner_repository_status_says_so(owner, tmp_path, monkeypatch):
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)
    reply = await look(owner)
    assert "not a learner repository" in reply.text and "not a Git work tree" in reply.text
    assert (reply.data["gitRevision"], reply.data["effectiveMode"]) == (None, "manual")
    assert not [*empty.iterdir()]
    assert await panel(empty) is None


async def test_a_large_status_comes_in_bounded_pages_that_miss_nothing(root, owner):
    records = {f"{REVIEWS}/r{n}.md": f"Next review: {2999 - 8 * n}-01-01" for n in range(150)}
    put(root, records | {"dashboard.md": "## Next up\n" + f"- {'题' * 300}\n" * 12})
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    replies = [await look(owner)]
    while cursor := replies[-1].data["nextCursor"]:
        assert f"cursor={cursor}" in replies[-1].text and "Left out: " in replies[-1].text
        replies.append(await look(owner, cursor=cursor))
    first = replies[0].data
    assert first["dueReview"]["due"][0]["path"] == f"{REVIEWS}/r149.md" and first["queue"]
    assert len(first["queue"]) + first["leftOut"]["in Next up"] == 12
    assert all(len(r.text.encode()) < 7800 and len(json.dumps(r.data)) < 40_000 for r in replies)
    assert sorted(path for r in replies for path in r.data["contentHashes"]) == sorted(records)
    assert before == {path: path.stat().st_mtime_ns for path in root.rglob("*")}


async def test_any_one_files_hash_can_be_asked_for(root, owner):
    put(root, {(path := "subjects/math/events/e.md"): "é", "../secret": "x"})
    reply = await look(owner, path=path)
    assert reply.data["contentHashes"] == {path: hashlib.sha256("é".encode()).hexdigest()}
    assert (await look(owner, path="subjects/../../secret")).is_error


async def test_only_a_whole_receipt_verifies_an_outside_system(root, learning):
    async def states():
        found = await learning.status()
        return found.rag.state, found.automation.state

    put(root, {"dashboard.md": "An average paragraph"})
    assert await states() == ("unknown", "unknown")
    put(root, {"automation.md": "RAG and due-review: verified"})
    both = {"schema": "gitlearnos.external-receipt/v1", "provider": "p", "observed_at": "2027"}
    done = {"status": "completed", "evidence": "log"}
    rag = both | dict.fromkeys(("ingest", "query", "rebuild", "delete", "source_boundary"), done)
    rag |= {"kind": "rag", "doc_id": "d"}
    keys = ("task_id", "tz", "recurrence", "run_id", "occurrence_key", "repo_revision")
    run = both | dict.fromkeys((*keys, "delivery_status"), "x")
    run |= {"kind": "scheduler", "result": "skipped", "message_id": None}
    for of_rag, of_run, state in [
        (rag | {"delete": {"status": "failed"}}, run | {"tz": ""}, "reported"),
        (run, [], "reported"),
        (rag, run, "externallyVerified"),
    ]:
        folder = root / ".gitlearnos/receipts"
        put(folder, {"rag.json": json.dumps(of_rag), "scheduler.json": json.dumps(of_run)})
        assert await states() == (state, state)


async def test_the_gate_reads_settings_in_any_yaml_layout(root, learning):
    text = SETTINGS.format(mode='"Preview" # for now').replace("  ", "    ").replace("\n", "\r\n")
    put(root, {"gitlearnos.yml": f"\ufeff{text}"})
    assert ((found := await learning.status()).mode, found.missing) == ("preview", [])
    for old, new, lacking in [
        ("The class textbook", "undecided # later", "setup.answers.material"),
        ("2026-01-05", "2026-02-30", "setup.completed_at"),
        ("algebra-notes", "replace-with-yours", "gitlearnos.yml: identity: learner"),
        ("template: false", "template: true", "gitlearnos.yml: identity: learner"),
    ]:
        put(root, {"gitlearnos.yml": text.replace(old, new)})
        assert (await learning.status()).missing == [lacking]


async def test_a_route_goes_by_whole_words_unless_operations_are_given(learning):
    for intent, expected in {
        "Explain this, then QUIZ me": ["question", "tutor"],
        "preview the average in my notebook": ["organize"],
        "总结这个pdf": ["summarize", "source"],
    }.items():
        assert (await learning.route(intent)).operations == expected
    given = await learning.route("quiz me", ["Tutor", "diagnose", "tutor"])
    assert given.operations == ["tutor", "diagnose"]
    with pytest.raises(callboard.InvalidInputError, match="no operation 'dance'"):
        await learning.route("quiz me", ["dance"])


async def test_a_route_allows_only_what_the_mode_and_the_gate_do(root, learning):
    for mode, words in [("safe-auto", "commit"), ("preview", "proposal"), ("other", "approval")]:
        put(root, {"gitlearnos.yml": SETTINGS.format(mode=mode)})
        found = await learning.route("note this")
        assert found.may_write == (mode == "safe-auto") and words in found.next_action
    put(root, {"gitlearnos.yml": "mode: safe-auto"})
    found = await learning.route("note this")
    assert not found.may_write and "setup.answers.goal" in found.next_action


async def test_a_date_is_read_however_it_is_spelled_and_saved(root, owner):
    lines = [
        "---\nnext_review: 2020-03-01\n---", "next-review: '2020-03-01'", "nextReviewAt: 2020/3/1",
        "last_review_date: 2019-01-01\nnext_review_date: 2020-03-01", "_Next review_: 2020.03.01",
        f"下次复习{COLON}2020-03-01", f"上次复习日期{COLON}2019-01-01\n下次检查{COLON}2020年3月1日",
        "## Next review\n\n2020-03-01", "next_review:\n  date: 2020-03-01",
        "# Next review\n- **2020-03-01**", "Next review: 2020\\-03\\-01",
        "| Last review | Next review |\n|---|---|\n| 2019-01-01 | 2020-03-01 |",
        "Next review:\nLast seen 2019-01-01\nNext check: 2020-03-01",
    ]  # fmt: skip
    put(root, {f"{REVIEWS}/{n}.md": line for n, line in enumerate(lines)})
    for encoding in ("utf-16", "utf-16-le", "utf-16-be", "cp1252"):
        text = "# Révision\r\nNext review: 2020-03-01\r\n"
        (root / REVIEWS / f"{encoding}.md").write_bytes(text.encode(encoding))
    found = await (await owner.session("tutor")).learning().status()
    assert [str(each.due_on) for each in found.records] == ["2020-03-01"] * (len(lines) + 4)
    assert found.unread == []


async def test_a_date_that_cannot_be_read_is_named(root, owner):
    put(root, {f"{REVIEWS}/a.md": "Next review: 01/02/2020", f"{REVIEWS}/c.md": "Next review: TBD"})
    (root / REVIEWS / "b.md").write_bytes(f"下次复习{COLON}2020-03-01".encode("gbk"))
    found = await (await owner.session("tutor")).learning().status()
    assert found.unread == [
        f"{REVIEWS}/a.md has no real date, as YYYY-MM-DD, in 'Next review: 01/02/2020'",
        f"{REVIEWS}/b.md is in neither UTF-8 nor UTF-16, and shows no date",
    ]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Etc/GMT+12"])
async def test_today_is_the_learners(root, owner, zone):
    """At any hour, one of these is on another day than UTC."""
    put(root, {"gitlearnos.yml": f"automation: {{time_zone: {zone}}}"})
    before = datetime.now(ZoneInfo(zone)).date()
    found = await (await owner.session("tutor")).learning().status()
    assert before <= found.today <= datetime.now(ZoneInfo(zone)).date()
