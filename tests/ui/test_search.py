"""Searching the store and a job's output, and where a hit leads."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import GATE, cli_json
from tests.ui.looking import button, output, region, summary, visit

LINES = "seq -f 'line %04.0f of the log' 1 3000"
IS_IN_SIGHT = """(log, text) => {
  const texts = document.createTreeWalker(log, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const at = texts.currentNode.data.indexOf(text), range = new Range();
    if (at < 0) continue;
    range.setStart(texts.currentNode, at);
    range.setEnd(texts.currentNode, at + text.length);
    const [line, box] = [range.getBoundingClientRect(), log.getBoundingClientRect()];
    return line.top >= box.top && line.bottom <= box.bottom;
  }
}"""


def expect_marked(page, text, *around):
    mark = output(page).locator("mark")
    expect(mark).to_have_text(text)
    expect(mark).to_be_in_viewport()
    for each in around:
        assert output(page).evaluate(IS_IN_SIGHT, each), each


def test_a_hit_opens_its_attempt_at_its_line(page, rt):
    command = f"[ -e once ] && echo again && exit; touch once; {LINES}; exit 1"
    rt.session("ci").run(command, retries=1, backoff=0).wait()
    visit(page, rt, "search:LINE 0700")
    page.locator(".hit a").click()
    expect_marked(page, "line 0700", "line 0695", "line 0705")
    expect(page.get_by_role("heading", name="Output of attempt 1 (failed)")).to_be_visible()
    page.reload()
    expect_marked(page, "line 0700", "line 0695", "line 0705")
    button(page, "2 succeeded").click()
    expect(output(page)).to_have_text("again")


def test_a_match_inside_a_job_opens_at_that_very_line(page, rt):
    job = rt.session("ci").run(LINES)
    visit(page, rt, job.id)
    page.get_by_label("Search the output").fill("3 of")
    page.get_by_label("Matching lines").get_by_text("line 0373 of the log").click()
    expect_marked(page, "3 of", "line 0368", "line 0378")
    before = output(page).locator("mark").evaluate("(mark) => mark.previousSibling.data")
    assert before.endswith("line 037")


@pytest.mark.parametrize(
    "before",
    [
        r"yes '😀 é' | head -900; printf '\033[31m'",
        "head -c 16381 /dev/zero | tr '\\0' x",  # The match lies across two pieces of one line.
        "seq 9000 | tr '\\n' '\\r'",
        "seq 400000",
    ],
    ids=["colour and wide characters", "a huge line", "a progress bar", "capped"],
)
def test_the_mark_is_on_the_match_whatever_comes_before(page, rt, before):
    command = rf"{before}; printf 'nee%s\n' dle; seq 3000"
    rt.session("ci").run(command, max_output=200_000).wait()
    visit(page, rt, "search:needle")
    page.locator(".hit a").click()
    expect_marked(page, "needle")


def test_a_hit_in_an_earlier_error_shows_that_traceback(page, rt):
    def flaky():
        if not Path("once").exists():
            Path("once").touch()
            raise ValueError("a passing trouble")

    rt.session("ci").spawn(flaky, retries=1, backoff=0).wait()
    visit(page, rt, "search:passing trouble")
    page.locator(".hit a").click()
    expect(region(page, "Traceback of attempt 1 (failed)")).to_contain_text("a passing trouble")


def test_a_search_of_live_output_finds_later_lines(page, rt):
    then = "until [ -e end ]; do sleep 0.05; done; echo ' and on'"
    job = rt.session("ci").run(f"echo hit 1; {GATE}; seq 1000; printf 'hit 2'; {then}")
    visit(page, rt, job.id)
    page.get_by_label("Search the output").fill("hit")
    note, found = page.locator(".output [role=status]"), page.locator(".match")
    expect(note).to_have_text("6 B; 1 matching line so far")
    Path("go").touch()
    expect(found).to_have_text(["hit 1", "hit 2"])
    expect(note).to_have_text("3.9 kB; 2 matching lines so far")
    Path("end").touch()
    expect(note).to_have_text("3.9 kB; 2 matching lines")
    expect(found).to_have_text(["hit 1", "hit 2 and on"])


async def fail(n):
    raise ValueError("bad magic")


def test_the_count_is_of_all_hits_and_an_old_search_says_so(page, rt):
    session = rt.session("ci")
    session.map(fail, range(1200)).wait()
    for n in range(60):
        session.create_group(f"bad magic {n}")
    visit(page, rt, "search:bad magic")
    expect(summary(page)).to_have_text("1,260 found; these are the first 50")
    button(page, "Show more").click()
    expect(page.locator(".hit")).to_have_count(100)
    session.spawn(fail, 0).wait()
    expect(summary(page)).to_contain_text("has changed since")
    button(page, "Search again").click()
    expect(summary(page)).to_have_text("1,261 found; these are the first 50")


def test_tasks_are_found_on_the_page_and_in_the_shell(page, rt, store):
    rt.session("dev").create_task("Port", "Port it.", items=["Write the lexer"])
    rt.create_task("The lexer", "Other.")
    rt.create_task("Unrelated", "Nothing.")
    damaged = Path(rt.create_task("Broken", "Mend the lexer.").info().folder)
    (damaged / "meta.md").write_bytes(b"\xff")

    def found(*options):
        hits = cli_json("search", "LEXER", "--store", store, *options)
        return [(hit["id"], hit["where"]) for hit in hits]

    port = ("task:port", "state.md")
    assert found() == [("task:broken", "goal.md"), port, ("task:the-lexer", "name")]
    assert found("--session", "dev") == [port]
    visit(page, rt, "search:lexer")
    expect(summary(page)).to_have_text("3 found")
    page.locator(".hit", has_text="Write the lexer").get_by_role("link").click()
    expect(region(page, "Checklist")).to_contain_text("Write the lexer")


def test_a_hit_in_a_task_opens_its_document_at_the_match(page, rt):
    folder = Path(rt.create_task("Port", "Port it.").info().folder)
    lines = [f"😀 note {n}: a/<b> {n}." for n in range(3000)]
    (folder / "notes.md").write_text("\n".join(lines))
    visit(page, rt, "search:A/<B> 700.")
    page.locator(".hit a").click()
    mark = region(page, "Documents").locator("mark")
    expect(mark).to_have_text("a/<b> 700.")
    expect(mark).to_be_in_viewport()
    page.reload()
    expect(button(page, "notes")).to_have_attribute("aria-pressed", "true")
    expect(mark).to_be_in_viewport()
