"""The page in Chromium, against a runtime in another process."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness import ROOT, Row, contest

STORED, LIVE_ROWS, FAN_OUT, LOG_BYTES = 100_000, 10_000, 50_000, 100_000_000
MOST_NODES = 10_000

# Prints the address, then runs each line of its input, and prints how long that took.
HOST = """
import ast, sys, time, trio, callboard

async def check(n):
    if n % 100 == 99:
        raise ValueError(n)

async def main():
    async with callboard.open_runtime(sys.argv[1]) as rt:
        session = await rt.session("bench")
        print(rt.url, flush=True)
        while line := await trio.to_thread.run_sync(sys.stdin.readline):
            code, started = compile(line, "", "eval", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), time.time()
            await eval(code, globals() | {"session": session})
            print(time.time() - started, flush=True)

trio.run(main)
"""
# Each frame scrolls on, and every sixtieth leaps: by the slider, or else by the scroll bar.
SCROLL = """async (selector) => {
  const box = document.querySelector(selector), slider = document.querySelector("[type=range]");
  const texts = new Set();
  let longest_ms = 0, nodes = 0;
  new PerformanceObserver((tasks) => {
    for (const task of tasks.getEntries()) longest_ms = Math.max(longest_ms, task.duration);
  }).observe({ type: "longtask" });
  for (let frame = 1; frame <= 480; frame++) {
    const share = (frame * 0.0103) % 1;
    if (frame % 60) box.scrollTop += frame % 120 < 60 ? 400 : -400;
    else if (!slider) box.scrollTop = share * box.scrollHeight;
    else {
      slider.value = 1000 * share;
      slider.dispatchEvent(new Event("input"));
    }
    await new Promise(requestAnimationFrame);
    nodes = Math.max(nodes, document.getElementsByTagName("*").length);
    texts.add(box.firstChild.textContent.slice(0, 80));
  }
  return { longest_ms, nodes, places: texts.size };
}"""


class Host:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._orders, self._replies = process.stdin, process.stdout
        self.url = self._replies.readline().strip()

    def do(self, expression: str) -> float:
        print(expression, file=self._orders, flush=True)
        return float(self._replies.readline())

    def fan_out(self, jobs: int) -> float:
        return self.do(f"await (await session.map(check, range({jobs}))).wait()")


@contextmanager
def hosted(store: Path | None = None) -> Iterator[Host]:
    with tempfile.TemporaryDirectory() as folder:
        argv = [sys.executable, "-c", HOST, str(store or "store")]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, cwd=folder, stdin=pipe, stdout=pipe, text=True) as process:
            yield Host(process)


def measure() -> Iterator[Row]:
    size = sum(path.stat().st_size for path in (ROOT / "ui").rglob("*") if path.is_file())
    yield Row("The page's files", "not compressed", f"{size / 1e3:.0f} KB", "260 KB", size < 260e3)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield first_view(browser)
        yield live_rows(browser)
        yield long_log(browser)
        yield watched_fan_out(browser)


def first_view(browser: Browser) -> Row:
    def load(store: Path | None, usable: str) -> dict[str, float]:
        with hosted(store) as host, browser.new_page() as page:
            page.goto(host.url, wait_until="commit")
            shown = "(usable) => document.querySelector(usable) && performance.now()"
            return {"ms": page.wait_for_function(shown, arg=usable).json_value()}

    with tempfile.TemporaryDirectory() as folder:
        with hosted(Path(folder, "store")) as host:
            host.fan_out(STORED)
        full = partial(load, Path(folder, "store"), f'#panes [data-open="job-{STORED}"]')
        found = contest({"full": full, "empty": partial(load, None, ".welcome")})
    full_ms, empty_ms = found["full"]["ms"], found["empty"]["ms"]
    return Row(
        f"First view of {STORED:,} jobs, from a runtime just started",
        f"{full_ms:.0f} ms; an empty store {empty_ms:.0f} ms",
        f"{full_ms / empty_ms:.1f}x the time",
        "2x",
        full_ms <= 2 * empty_ms,
    )


def live_rows(browser: Browser) -> Row:
    with hosted() as host, browser.new_page() as page:
        host.do(f"await session.map(trio.sleep, [1] * {LIVE_ROWS}, limit=50)")
        page.goto(f"{host.url}&view=jobs")
        page.wait_for_selector(".scroller [data-open]")
        return scroll(page, ".scroller", f"Scrolling {LIVE_ROWS:,} live rows")


def long_log(browser: Browser) -> Row:
    line = "\033[32mok\033[0m compiled src/module_%.0f.c with no warnings"
    command = f"seq -f '{line}' 1 inf | head -c {LOG_BYTES}"
    with hosted() as host, browser.new_page() as page:
        host.do(f"await (await session.run({command!r}, max_output={2 * LOG_BYTES})).result()")
        page.goto(f"{host.url}&view=job-1")
        page.wait_for_selector(".log .green")
        return scroll(page, ".log", f"Scrolling a {LOG_BYTES / 1e6:.0f} MB log in colour")


def scroll(page: Page, selector: str, work: str) -> Row:
    found = page.evaluate(SCROLL, selector)
    assert found["places"] > 8, "the scrolling loaded nothing"
    longest_ms = found["longest_ms"]  # The browser reports only tasks over 50 ms.
    return Row(
        work,
        f"at most {found['nodes']:,} elements",
        f"longest task {longest_ms:.0f} ms" if longest_ms else "no task over 50 ms",
        f"100 ms, {MOST_NODES:,} elements",
        longest_ms <= 100 and found["nodes"] <= MOST_NODES,
    )


def watched_fan_out(browser: Browser) -> Row:
    def run(watched: bool) -> dict[str, float]:
        with hosted() as host, browser.new_page() as page:
            if watched:
                page.goto(host.url)
                page.wait_for_selector(".welcome")
            return {"seconds": host.fan_out(FAN_OUT)}

    found = contest({watched: partial(run, watched) for watched in (False, True)}, rounds=3)
    share = found[False]["seconds"] / found[True]["seconds"]
    rate = f"{FAN_OUT / found[True]['seconds']:,.0f} jobs/s"
    return Row("Fan-out with the page open", rate, f"{share:.0%} of unwatched", "70%", share >= 0.7)
