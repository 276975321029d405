"""Photographs every view of the page, wide and narrow, light and dark, to look them over.

    python -m scripts.screenshots FOLDER [WORD ...]    # contact sheets; WORDs choose among views
    python -m scripts.screenshots --manual docs/page.png

It needs the `dev` extra, Git and `chromium`. Models and outside agents are scripted.
"""

import argparse
import base64
import html
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

import callboard.sync
from scripts.scenery import checkout, everything, release

SIZES = {"wide": (1280, 860), "narrow": (375, 860)}
SHEETS = {"wide": (3, 3), "narrow": (7, 2)}
"""Columns and rows."""
_SETTLE_MS = 350
_SHEET_STYLE = """
body { display: grid; gap: 8px; margin: 8px; background: #888; font: 20px sans-serif }
figure { margin: 0 }
figcaption { overflow: hidden; width: 0; min-width: 100%; white-space: nowrap }"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=lambda text: Path(text).resolve())
    parser.add_argument("words", nargs="*")
    parser.add_argument("--manual", action="store_true", help="Make the manual's one picture.")
    asked = parser.parse_args()
    with _stage() as (runtime, browser):
        if asked.manual:
            release(runtime)
            _for_the_manual(browser, runtime.url, asked.target)
            return
        with everything(runtime) as views:
            chosen = [view for view in views if any(word in view for word in asked.words or [""])]
            asked.target.mkdir(parents=True, exist_ok=True)
            for size in SIZES:
                for theme, shots in _photograph(browser, runtime.url, size, chosen).items():
                    _join(browser, shots, SHEETS[size], asked.target / f"{size}-{theme}")


@contextmanager
def _stage() -> Iterator[tuple[callboard.sync.Runtime, Browser]]:
    if not (chromium := shutil.which("chromium")):
        sys.exit("This needs `chromium` on PATH.")
    with tempfile.TemporaryDirectory() as parent:
        (project := Path(parent, "release")).mkdir()
        with (
            chdir(project),
            callboard.sync.open_runtime(project / ".callboard", workflows=[checkout]) as runtime,
            sync_playwright() as playwright,
        ):
            try:
                yield runtime, playwright.chromium.launch(executable_path=chromium)
            finally:
                for each in runtime.sessions():
                    runtime.session(each.name).cancel()


def _show(page: Page, url: str, view: str) -> None:
    page.goto(f"{url}&{urlencode({'view': view})}")
    page.locator(".focused .panel").locator("h1, .empty").first.wait_for(state="attached")
    page.wait_for_timeout(_SETTLE_MS)


def _photograph(
    browser: Browser, url: str, size: str, views: Sequence[str]
) -> dict[str, dict[str, bytes]]:
    """For each theme, pictures by caption. A long view has one for each of its first screens."""
    width, height = SIZES[size]
    page = browser.new_page(viewport={"width": width, "height": height})
    page.on("pageerror", lambda error: print(error, file=sys.stderr))
    shots: dict[str, dict[str, bytes]] = {"light": {}, "dark": {}}
    for view in views:
        _show(page, url, view)
        panel = page.locator(".focused .panel")
        if panel.evaluate("panel => panel.scrollWidth > panel.clientWidth"):
            print(f"{view} overflows a {size} window.", file=sys.stderr)
        screens = panel.evaluate(
            "panel => Math.round(panel.scrollHeight / panel.clientHeight + .25)"
        )
        for screen in range(min(screens, 3)):
            panel.evaluate("(panel, n) => panel.scrollTop = n * panel.clientHeight", screen)
            for theme in ("light", "dark"):
                page.emulate_media(color_scheme=theme)
                shots[theme][view + ", further down" * screen] = page.screenshot()
    page.close()
    return shots


def _join(browser: Browser, shots: dict[str, bytes], grid: tuple[int, int], stem: Path) -> None:
    columns, rows = grid
    figures = [
        f"<figure><figcaption>{html.escape(caption)}</figcaption>"
        f"<img src='data:image/png;base64,{base64.b64encode(picture).decode()}'></figure>"
        for caption, picture in shots.items()
    ]
    style = f"{_SHEET_STYLE} body {{ grid-template-columns: repeat({columns}, max-content) }}"
    page = browser.new_page()
    for number, start in enumerate(range(0, len(figures), columns * rows), 1):
        page.set_content(f"<style>{style}</style>{''.join(figures[start:][: columns * rows])}")
        page.screenshot(path=(path := f"{stem}-{number}.png"), full_page=True)
        print(path)
    page.close()


def _for_the_manual(browser: Browser, url: str, target: Path) -> None:
    page = browser.new_page(viewport={"width": 1600, "height": 800})
    _show(page, url, "overview")
    page.locator("#explorer a[data-open='group-1']").click(modifiers=["Shift"])
    page.get_by_role("region", name="Timeline").wait_for()
    page.mouse.move(0, 0)
    page.wait_for_timeout(_SETTLE_MS)
    page.screenshot(path=target)


if __name__ == "__main__":
    main()
