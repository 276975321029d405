"""A real browser, and a real runtime for it to look at: `page.goto(rt.url)`."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import callboard.sync
from tests.support import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)

# Each window would load pages for its own address bar, at twice the cost of ours.
UNSEEN = """WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup PreloadTopChromeWebUI
InitialWebUI WebUIReloadButton SpareRendererForSitePerProcess"""
# Chromium heeds only the last such flag, so it must repeat Playwright's, which keep it offline.
PLAYWRIGHTS = """
AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync
DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay MediaRouter
NetworkTimeServiceQuerying OptimizationHints PaintHolding ThirdPartyStoragePartitioning Translate"""
FLAG = "--disable-features=" + ",".join(UNSEEN.split() + PLAYWRIGHTS.split())


# While Playwright is open, this thread has a running asyncio loop, and `asyncio.run` refuses to
# start. A wider scope would keep it open under the tests of other folders.
@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The page's tests need `chromium` on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[FLAG])


@pytest.fixture
def rt(store):
    with callboard.sync.open_runtime(store) as runtime:
        yield runtime


@pytest.fixture
def errors():
    """What the browser complained of. A test that expects a complaint takes it out."""
    return []


@pytest.fixture
def page(browser, errors, request):
    """A browser tab with empty storage. Any console error or uncaught exception fails the test."""
    if "rt" in request.fixturenames:
        request.getfixturevalue("rt")  # It must outlast the tab, which would try to reconnect.
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.on("console", lambda said: said.type == "error" and errors.append(said.text))
        context.on("weberror", lambda raised: errors.append(raised.error.stack))
        context.set_default_timeout(PATIENCE_S * 1000)
        yield context.new_page()
    assert errors == []
