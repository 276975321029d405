"""The token, the connection, users' text, and what looking leaves behind."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import GATE, cli, cli_json, kill_daemon
from tests.ui.looking import button, fill_store, output, summary, visit

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def test_the_page_says_it_lost_the_runtime_and_reconnects_by_itself(page, errors, launch):
    url = cli_json("ui")["url"]
    assert cli("run", "--detach", f"echo before; {GATE}; echo after").returncode == 0
    page.goto(f"{url}&view=job-1")
    expect(output(page)).to_have_text("before")
    page.evaluate("window.sameDocument = true")

    kill_daemon()
    expect(page.locator("#notice")).to_contain_text("Connection lost")
    expect(page.locator("#notice")).to_contain_text("callboard ui")
    Path("go").touch()
    assert cli_json("ui")["url"] == url
    expect(output(page)).to_have_text("before after")
    expect(summary(page)).to_contain_text("succeeded")
    expect(page.locator("#notice")).to_be_empty()
    assert page.evaluate("window.sameDocument")
    page.close()
    errors[:] = [each for each in errors if "net::ERR_" not in each]


@pytest.mark.parametrize(("fragment", "why"), [("", "no token"), ("#token=wrong", "not the one")])
def test_without_the_right_token_there_is_advice_and_no_data(page, rt, fragment, why):
    rt.session("private").run("echo private").wait()
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    page.goto(rt.url.partition("#")[0] + fragment)
    expect(page.get_by_role("alert")).to_contain_text(why)
    expect(page.get_by_role("alert")).to_contain_text("callboard ui")
    assert "private" not in page.content() and not sockets
    page.goto(rt.url)
    expect(page.locator("#explorer")).to_contain_text("private")


def test_markup_and_escapes_stay_text_in_every_view(page, rt):
    policy = page.goto(rt.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "script-src 'self';" in policy
    assert "unsafe" not in policy
    link = "\x1b]8;;javascript:void(0)\x07click\x1b]8;;\x07\x1b[2J"
    for view in [*fill_store(rt, MARKUP + link), MARKUP]:
        visit(page, rt, view)
        panel = page.get_by_role("tabpanel")
        expect(panel).to_contain_text("<img src=x onerror=")
        if view == "job-1":
            expect(output(page)).to_have_text(f"{MARKUP}click")
        assert page.locator("img, [onerror], b:text-is('bold'), a:not([href^='#'])").count() == 0


def test_looking_writes_no_event_asks_nobody_else_and_stores_no_data(page, rt, store):
    views = fill_store(rt, "private words")
    unread = rt.session("ci").create_wait("job-1")
    before, asked = rt.snapshot().seq, []
    page.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda socket: asked.append(socket.url))
    visit(page, rt)
    button(page, "Dismiss job-1").click()
    for view in [unread.id, *reversed(views), "settings"]:
        visit(page, rt, view)

    assert rt.snapshot().seq == before
    assert unread.info().status == "ready"
    assert {url.split("/")[2] for url in asked} == {rt.url.split("/")[2]}
    kept = page.evaluate("({ ...localStorage, ...sessionStorage })")
    assert set(kept) == {f"{name} {store}" for name in ("layout", "dismissed", "seen")}
    assert kept[f"seen {store}"] == str(before)
    assert "private words" not in str(kept) and rt.url.partition("token=")[2] not in str(kept)
    assert page.context.cookies() == [] and page.evaluate("indexedDB.databases()") == []


def test_the_files_total_under_260_kb():
    files = [each for each in (Path(__file__).parents[2] / "ui").rglob("*") if each.is_file()]
    assert 0 < sum(each.stat().st_size for each in files) < 260_000
