"""The output viewer and the list of jobs, which hold only a part of what they show."""

import re
from pathlib import Path

from playwright.sync_api import expect

import callboard.sync
from tests.support import GATE

LOG = "pre[aria-label=Output]"
AT_THE_END = "(log) => log.scrollHeight - log.scrollTop - log.clientHeight < 2"
# Scrolls a frame at a time until `goal` is held, and gives each different text that it saw.
TRAVEL = """async (log, [step, goal]) => {
  const texts = [], deadline = performance.now() + 30_000;
  while (performance.now() < deadline) {
    const blocks = [...log.children].map((each) => each.textContent.replace(/(.)$/, "$1\\n"));
    const text = blocks.join("");
    if (text !== texts.at(-1)) texts.push(text);
    if (new RegExp(goal).test(text)) return texts;
    log.scrollTop += step;
    await new Promise(requestAnimationFrame);
  }
  throw new Error(`never came to ${goal}`);
}"""
TOP_LINE = """(log) => {
  const { left, top } = log.getBoundingClientRect();
  const { startContainer, startOffset } = document.caretRangeFromPoint(left + 16, top + 20);
  return startContainer.data.slice(startOffset).match(/\\d{6}/)[0];
}"""


def numbered(first, last):
    return f"seq -f 'line %06.0f {'.' * 50}' {first} {last}"


def show(page, rt, command, **options):
    job = rt.session("test").run(command, label="the job", **options)
    page.goto(f"{rt.url}&view={job.id}")
    return job, page.locator(LOG)


def until(log, condition):
    log.page.wait_for_function(condition, arg=log.element_handle())


def numbers(text):
    return [int(number) for number in re.findall(r"^line (\d{6}) \.{50}$", text, re.M)]


def test_following_shows_colour_and_progress_and_keeps_to_the_end(page, rt):
    progress = r"printf '\033[31m<b>red</b>\033[0m\n10%%\r20%%'"
    job, log = show(page, rt, f"{progress}; {GATE}; printf '\\r100%%\\n'; {numbered(1, 5000)}")
    expect(log).to_have_text("<b>red</b>\n20%")
    expect(log.locator(".red")).to_have_text("<b>red</b>")
    Path("go").touch()
    job.result()
    expect(log).to_contain_text("line 005000")
    until(log, AT_THE_END)
    page.set_viewport_size({"width": 1000, "height": 600})
    until(log, AT_THE_END)
    expect(page.get_by_label("Follow")).to_be_checked()
    assert log.evaluate(TRAVEL, [-9000, "red"])[-1].startswith("<b>red</b>\n100%\nline 000001")


def test_scrolling_up_stops_following_and_keeps_the_place(page, rt):
    _, log = show(page, rt, f"{numbered(1, 3000)}; {GATE}; {numbered(3001, 6000)}")
    expect(log).to_contain_text("line 003000")
    log.evaluate("(log) => { log.scrollTop -= 300 }")
    expect(page.get_by_label("Follow")).not_to_be_checked()
    place = log.evaluate(TOP_LINE)
    Path("go").touch()
    expect(log).to_contain_text("line 003001")
    assert log.evaluate(TOP_LINE) == place
    page.get_by_label("Follow").check()
    expect(log).to_contain_text("line 006000")
    until(log, AT_THE_END)


def test_a_long_log_loses_and_repeats_no_line_either_way(page, rt):
    _, log = show(page, rt, numbered(1, 6000))
    expect(log).to_contain_text("line 006000")
    for step, goal in [(-3000, "line 000001"), (3000, "line 006000")]:
        seen = set()
        for text in log.evaluate(TRAVEL, [step, goal]):
            held = numbers(text)
            assert held == list(range(held[0], held[0] + text.count("\n")))
            assert len(held) < 1500
            seen.update(held)
        assert len(seen) == 6000

    page.get_by_label("Position in the output").fill("333")
    expect(log).to_contain_text("line 001990")
    text = log.evaluate(TRAVEL, [3000, "line 002300"])[-1]
    assert len(numbers(text)) == text.count("\n"), "a line was cut in two"


def test_the_gap_of_a_capped_log_is_crossed_either_way(page, rt):
    job, log = show(page, rt, numbered(1, 50_000), max_output=200_000)
    expect(log).to_contain_text("line 050000")
    kept = set(numbers(job.output()))
    for step, goal in [(-3000, "line 000001"), (3000, "line 050000")]:
        texts = log.evaluate(TRAVEL, [step, goal])
        assert {number for text in texts for number in numbers(text)} == kept
        assert max(text.count("bytes dropped") for text in texts) == 1


def test_one_huge_line_is_held_in_part(page, rt):
    _, log = show(page, rt, "printf start; head -c 3000000 /dev/zero | tr '\\0' x; printf end")
    expect(log).to_contain_text("xend")
    page.get_by_label("Position in the output").fill("0")
    expect(log).to_contain_text("startx")
    assert len(log.text_content()) < 100_000


def test_each_attempt_has_its_own_output_and_search(page, rt):
    command = f"[ -e once ] && echo again && exit; touch once; {numbered(1, 40_000)}; exit 1"
    _, log = show(page, rt, command, retries=1, backoff=0)
    expect(log).to_have_text("again")
    page.get_by_role("button", name="1 failed").click()
    expect(log).to_contain_text("line 040000")
    search, matches = page.get_by_label("Search the output"), page.get_by_label("Matching lines")
    search.fill("LINE")
    expect(page.get_by_text("the first 500 matching lines")).to_be_visible()
    search.fill("9999 .")
    expect(matches.get_by_role("link")).to_contain_text([f"0{n}9999" for n in range(4)])
    expect(matches.get_by_role("link")).to_have_count(4)
    search.fill("")
    expect(log).to_be_visible()
    until(log, AT_THE_END)


def test_output_goes_on_after_the_runtime_restarts(page, store, errors):
    with callboard.sync.open_runtime(store) as rt:
        _, log = show(page, rt, f"echo one; {GATE}; echo two", detach=True)
        expect(log).to_have_text("one")
    Path("go").touch()
    with callboard.sync.open_runtime(store):
        expect(log).to_have_text("one\ntwo")
        page.close()
    errors[:] = [each for each in errors if not re.search("net::ERR_|WebSocket", each)]


async def check(n):
    assert n % 1000 != 999


def test_ten_thousand_rows_scroll_and_filter_with_few_in_the_page(page, rt):
    rt.session("test").map(check, range(10_000)).wait()
    page.goto(f"{rt.url}&view=jobs")
    scroller = page.locator(".scroller")
    expect(scroller.locator("[data-open=job-10000]")).to_be_in_viewport()
    for share, job in [(0.5, "job-4995"), (1, "job-1")]:
        scroller.evaluate("(box, share) => { box.scrollTop = share * box.scrollHeight }", share)
        expect(scroller.locator(f"[data-open={job}]")).to_be_in_viewport()
        assert scroller.locator("[data-open]").count() < 100
    page.get_by_label("Show only").select_option("failed")
    expect(scroller.locator("[data-open]")).to_have_count(10)
    expect(scroller.locator("[data-open=job-1000]")).to_be_in_viewport()
