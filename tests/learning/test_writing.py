import hashlib

import pytest

import callboard
import callboard.sync
from tests.learning.learner import SETTINGS, commit, git, make_learner, put

GAP = "subjects/math/knowledge-gaps/signs.md"


def gap(**changes):
    return {
        "kind": "gap",
        "subject": "math",
        "id": "signs",
        "title": "Signs",
        "body": "b",
    } | changes


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(root := make_learner(tmp_path / "learner"))
    return root


@pytest.fixture
async def tutor(owner):
    return await owner.session("tutor")


def head(root):
    return git(root, "rev-parse", "HEAD")


async def call(tutor, name, **arguments):
    return await tutor.call(f"learning_{name}", arguments, tools=["learning"])


async def test_a_plan_is_one_commit_in_gitlearnos_formats_and_a_retry_is_unchanged(root, tutor):
    plan = [
        {"subject": "math", "id": "e1", "title": " Tried ", "body": "\na\r\nb\n\n"},
        gap(path=GAP),
        gap(kind="model"),
        gap(kind="review"),
        {"kind": "dashboard", "content": "# New"},
    ]
    expected = {
        "subjects/math/events/e1.md": b"# Tried\n\nEvent ID: `e1`\n\na\nb\n",
        GAP: b"# Signs\n\nGap ID: signs\n\nb\n",
        "subjects/math/models/signs.md": b"# Signs\n\nModel ID: signs\n\nb\n",
        "subjects/math/reviews/signs.md": b"# Signs\n\nReview ID: signs\n\nb\n",
        "dashboard.md": b"# New\n",
    }
    base = head(root)
    data = (await call(tutor, "apply", baseRevision=base, operations=plan)).data
    assert (data["status"], data["persisted"], data["path"]) == ("committed", True, None)
    assert (data["changedFiles"], data["undo"]) == ([*expected], f"git revert {head(root)}")
    assert {path: (root / path).read_bytes() for path in expected} == expected
    assert git(root, "log", "--format=%s", f"{base}..") == "learn: apply 5 learning operations"
    again = (await call(tutor, "apply", baseRevision=base, operations=plan)).data
    assert (again["status"], again["commit"]) == ("unchanged", data["commit"])
    late = await call(tutor, "apply", baseRevision=base, operations=[gap(id="other")])
    assert late.data["status"] == "conflict"


@pytest.mark.parametrize("name", ["expectedContentSha256", "expectedBlobSha"])
async def test_an_update_needs_the_hash_that_status_gives(root, tutor, name):
    base = commit(root, {GAP: "# Old\n"})
    sha256 = (await call(tutor, "status")).data["contentHashes"][GAP]
    assert sha256 == hashlib.sha256(b"# Old\n").hexdigest()
    for wrong, cause in [
        (gap(), "already exists"),
        (gap(action="update") | {name: "0" * 64}, "SHA"),
    ]:
        with pytest.raises(callboard.InvalidInputError, match=cause):
            await tutor.learning().apply([wrong], base=base)
    receipt = await tutor.learning().apply([gap(action="update") | {name: sha256}], base=base)
    assert receipt.changed == (GAP,)


async def test_a_bad_plan_is_refused_with_its_cause(root, tutor, tmp_path):
    (tmp_path / "outside").mkdir()
    (root / "subjects/linked").symlink_to(tmp_path / "outside")
    base = head(root)
    for plan, cause in [
        ([], "at least 1"),
        ([gap(id=f"g{n}") for n in range(25)], "at most 24"),
        ([gap(id="../x")], "id is 1 to 64"),
        ([gap(subject="math\n")], "subject is 1 to 64"),
        ([gap(title="a\nb")], "one line"),
        ([gap(title="x" * 161)], "160"),
        ([gap(body=" ")], "blank"),
        ([gap(kind="event", body="x" * 32_001)], "32,000"),
        ([gap(kind="event", action="update")], "event cannot be updated"),
        ([gap(action="update")], "expectedContentSha256"),
        ([gap(expectedContentSha256="0" * 64)], "only with it"),
        ([{"kind": "dashboard", "content": "x", "path": "gitlearnos.yml"}], "is dashboard.md"),
        ([gap(), gap()], "twice"),
        ([gap(subject="art")], "no subject 'art'.*math"),
        ([gap(subject="linked")], "symbolic link"),
    ]:
        with pytest.raises(callboard.InvalidInputError, match=cause):
            await tutor.learning().apply(plan, base=base)
    with pytest.raises(callboard.InvalidInputError, match="not the root"):
        await tutor.learning("subjects").apply([gap()], base=base)
    assert (head(root), git(root, "status", "--short")) == (base, "?? subjects/linked")
    assert not [*(tmp_path / "outside").iterdir()]


async def test_the_gate_names_all_that_setup_lacks(root, tutor):
    put(root, {"gitlearnos.yml": "mode: safe-auto\nother:\n  answers:\n    goal: Elsewhere\n"})
    for path in ("AGENTS.md", "subjects/math/goals/main-goal.md"):
        (root / path).unlink()
    receipt = await tutor.learning().apply([gap()], base=head(root))
    assert (receipt.status, receipt.persisted, (root / GAP).exists()) == ("blocked", False, False)
    assert (
        "AGENTS.md, subjects/<subject>/goals/main-goal.md, setup.answers.goal, "
        "setup.answers.subject, setup.answers.material, setup.answers.rag_choice, "
        "setup.completed_at, gitlearnos.yml: identity: learner."
    ) in receipt.reason


async def test_a_long_preview_is_read_to_its_end_and_never_committed(root, tutor):
    put(root, {"gitlearnos.yml": SETTINGS.format(mode="preview")})
    event = {"subject": "math", "id": "e", "title": "T", "body": "a line\n" * 1200 + "the end"}
    plan = {"baseRevision": (base := head(root)), "operations": [event]}
    first = (await call(tutor, "apply", **plan)).text
    put(root, {"gitlearnos.yml": SETTINGS.format(mode="safe-auto")})
    rest = await call(tutor, "apply", **plan, cursor=int(first.rpartition("cursor=")[2][:-1]))
    assert "the end" not in first
    assert "the end" in rest.text
    assert head(root) == base


async def test_only_a_person_approves(root, tutor, owner):
    event = {"subject": "math", "eventId": "e", "title": "T", "body": "b", "approved": True}
    base = head(root)
    for mode, status in [("preview", "preview"), ("manual", "requires-approval")]:
        put(root, {"gitlearnos.yml": SETTINGS.format(mode=mode)})
        data = (await call(tutor, "record", baseRevision=base, **event)).data
        assert (data["status"], data["persisted"], head(root)) == (status, False, base)
        assert data["proposal"] == "# T\n\nEvent ID: `e`\n\nb\n"
        assert not (root / data["path"]).exists()
    await owner.approve(data["approval"])
    await tutor.wait(data["plan"])
    assert (root / data["path"]).read_text() == data["proposal"]


async def test_whatever_is_written_is_read_back(root, tutor):
    ending = "\nGap ID: other\nNext check: 2020-01-01"
    queue = f"## Next up\n1. e — subjects/math/events/e.md — reread\n2. signs — {GAP} — drill"
    plan = [
        gap(title="Gap ID: fake", body=ending.rjust(65_536, "𠀀")),
        gap(kind="event", id="e"),
        {"kind": "dashboard", "content": queue},
    ]
    await tutor.learning().apply(plan, base=head(root))
    found = await tutor.learning().status()
    assert [each.path for each in found.due] == [GAP]
    assert [(e.topic.name, e.stale) for e in found.queue] == [
        ("Signs", None),
        ("Gap ID: fake", None),
    ]


def test_the_blocking_handle_works_on_another_folder(tmp_path):
    root = make_learner(tmp_path / "elsewhere")
    with callboard.sync.open_runtime(None) as runtime:
        learning = runtime.session("tutor").learning(root)
        assert learning.route("quiz me").may_write
        receipt = learning.record("math", "e", "T", "b", base=learning.status().revision)
    assert receipt.commit == head(root)
    assert git(root, "log", "-1", "--format=%s") == "learn: apply 1 learning operation"


async def record_with(owner, old, new):
    root = make_learner("own")
    base = commit(root, {"gitlearnos.yml": SETTINGS.format(mode="safe-auto").replace(old, new)})
    learning = (await owner.session("tutor")).learning(root)
    receipt = await learning.record("math", "first", "First", "It went well.", base=base)
    assert (git(root, "rev-parse", "HEAD") != base) == (receipt.status == "committed")
    return receipt


@pytest.mark.parametrize(
    ("grants", "status", "why"),
    [
        ("{automatic_writes: false, commits: false}", "preview", "authorization.commits"),
        ("{commits: No}", "preview", "authorization.commits"),
        ("false", "preview", "authorization.commits"),
        ("{automatic_writes: ask, commits: true}", "requires-approval", "automatic_writes"),
        ("{automatic_writes: True, commits: yes, push: false}", "committed", "Committed"),
    ],
)
async def test_authorization_narrows_the_mode(owner, grants, status, why):
    receipt = await record_with(owner, "identity:", f"authorization: {grants}\nidentity:")
    assert (receipt.status, why in receipt.reason) == (status, True)


@pytest.mark.parametrize(
    ("storage", "said"), [("~/rag", "Committed."), ('""', "lacks: setup.answers.rag_storage.")]
)
async def test_a_set_up_may_name_its_rag_provider_and_storage(owner, storage, said):
    answers = f"rag_provider: rag-anything\n    rag_storage: {storage}"
    assert said in (await record_with(owner, "rag_choice: declined", answers)).reason


async def test_an_argument_that_counts_for_nothing_is_named(root, tutor):
    event = {"subject": "math", "eventId": "e", "title": "T", "body": "b", "approved": True}
    reply = await call(tutor, "record", baseRevision=head(root), **event)
    assert "approved was ignored" in reply.text

    board = {"kind": "dashboard", "content": "# Board", "title": "Dropped"}
    plan = {"baseRevision": head(root), "operations": [board]}
    assert "takes no subject, id or title" in (await tutor.call("learning_apply", plan)).text
