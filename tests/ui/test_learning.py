"""Plans, approved on the page, and the learner's queue."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

import callboard
from callboard.models import ScriptedModel, call
from tests.learning.learner import git, make_learner, put
from tests.support import PATIENCE_S
from tests.test_examples import EXAMPLES
from tests.ui.looking import button, region, summary, visit

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def root(tmp_path):
    return make_learner(tmp_path / "learner", "manual")


def record(kind, id):
    return {"kind": kind, "subject": "math", "id": id, "title": MARKUP, "body": f"About {id}."}


def dashboard(directive, verb):
    path = "subjects/math/knowledge-gaps/signs.md"
    return f"# Dashboard\n\n## Next up\n\nPanel: {directive}\n\n1. signs — {path} — {verb}\n"


def test_a_tutors_plan_is_committed_only_once_it_is_allowed_on_the_page(page, rt, root):
    base = git(root, "rev-parse", "HEAD")
    board = {"kind": "dashboard", "content": dashboard("expand", "drill")}
    operations = [record("gap", "signs"), record("review", "week-1"), board]
    script = [
        call("learning_status"),
        call("learning_apply", baseRevision=base, operations=operations),
        call("wait_create", ids=["plan-1"]),
        "Saved.",
    ]
    tutor = callboard.Agent(ScriptedModel(script), tools=["learning", "wait_create"], cwd=root)
    session, queue = rt.session("tutor"), region(page, "Learning queue")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(session.ask, tutor, "What is due?")
        try:
            visit(page, rt)
            expect(page.locator(".row[data-open='wait-1']")).to_contain_text("waiting")
            button(page, "Show all to allow").click()
            expect(page.locator(".approval pre")).to_contain_text(f"+ # {MARKUP}")
            expect(page.locator(".approval pre")).to_contain_text("— drill")
            expect(queue).to_be_hidden()
            assert git(root, "rev-parse", "HEAD") == base and not git(root, "status", "--short")
            assert not answer.done()
            button(page, "Allow").click()
            assert answer.result(PATIENCE_S) == "Saved."
        finally:
            session.cancel()
    assert git(root, "rev-parse", "HEAD~") == base
    expect(queue.get_by_role("listitem")).to_have_text([f"{MARKUP} (drill)"])
    expect(region(page, "Recent activity").locator("[data-open='plan-1']")).to_contain_text(
        "committed"
    )
    visit(page, rt, "wait-1")
    region(page, "Leaves").get_by_role("link", name="plan-1").click()
    expect(region(page, "To undo it")).to_contain_text(f"revert {git(root, 'rev-parse', 'HEAD')}")
    changed = git(root, "diff", "--name-only", base).split()
    assert sorted(region(page, "Changed files").locator("li").all_inner_texts()) == changed
    assert len(changed) == 3
    expect(region(page, "Proposal")).to_contain_text("About week-1.")
    expect(page.locator("img")).to_have_count(0)


def test_a_scripts_plan_can_be_denied_from_its_session(page, rt, root):
    base, gap = git(root, "rev-parse", "HEAD"), record("gap", "signs")
    gap["body"] = "x" * 10_000 + "the end"
    rt.session("script").learning(root).apply([gap], base=base)
    visit(page, rt)
    expect(page.locator(".approval")).to_contain_text("scriptasks to commit this plan")
    visit(page, rt, "session:script")
    region(page, "Plans").get_by_role("link").click()
    button(region(page, "Approval"), "Deny").click()
    expect(summary(page)).to_contain_text("denied")
    expect(region(page, "Proposal")).not_to_contain_text("the end")
    region(page, "Proposal").get_by_role("button").click()
    expect(region(page, "Proposal")).to_contain_text("the end")
    assert git(root, "rev-parse", "HEAD") == base and not git(root, "status", "--short")


def test_the_agents_choice_applies_once_and_then_the_learners_toggle_wins(page, rt, store):
    root = make_learner(store.parent)
    put(root, {"subjects/math/knowledge-gaps/signs.md": "# Signs\n\nGap ID: signs\n"})
    (board := root / "dashboard.md").write_text(dashboard("expand", "drill"))
    queue, before = region(page, "Learning queue"), rt.snapshot().seq
    toggle = queue.get_by_role("button")
    page.clock.install()
    visit(page, rt)
    expect(queue.get_by_role("listitem")).to_have_text(["Signs (drill)"])
    expect(queue).not_to_contain_text("Sample")
    toggle.click()
    page.reload()
    expect(toggle).to_have_attribute("aria-expanded", "false")
    (root / ".callboard-sample").touch()  # It shows that the refresh has been drawn.
    page.clock.fast_forward(30_000)
    expect(queue).to_contain_text("Sample data")
    expect(toggle).to_have_attribute("aria-expanded", "false")
    board.write_text(dashboard("expand", "recall") + "2. Fractions (review)\n")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(queue.get_by_role("listitem")).to_have_text(["Signs (recall)", "Fractions (review)"])
    board.write_text("# Dashboard\n")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(queue).to_be_hidden()
    assert rt.snapshot().seq == before


def test_the_example_shows_a_queue_that_is_flagged_as_a_sample(launch, page, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    example = launch([sys.executable, EXAMPLES / "learning_panel.py"])
    page.goto(example.stdout.readline())
    expect(region(page, "Learning queue")).to_contain_text("Sample data")
    expect(region(page, "Learning queue").get_by_role("listitem")).to_have_count(3)
