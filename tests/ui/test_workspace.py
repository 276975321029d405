"""Tabs, panes, keys and settings."""

import pytest
from playwright.sync_api import expect

from tests.ui.looking import button, fill_store, in_explorer, output, region, visit


@pytest.fixture
def three_jobs(page, rt):
    session = rt.session("ci")
    session.wait(*(session.run(f"echo {word}") for word in ("one", "two", "three")))
    visit(page, rt)


def expect_panes(page, *panes):
    expect(page.locator(".pane")).to_have_count(len(panes))
    for number, tabs in enumerate(panes, 1):
        expect(region(page, f"Pane {number}").get_by_role("tab")).to_have_text(tabs)


def test_tabs_open_split_move_close_reopen_and_survive_a_reload(page, three_jobs):
    in_explorer(page, "job-1").click()
    button(page, "Open job-2 to the side").click()
    in_explorer(page, "job-3").click()
    expect_panes(page, ["Overview", "job-1"], ["job-2", "job-3"])
    in_explorer(page, "job-1").click()
    expect(page.locator(".focused [aria-selected=true]")).to_have_text("job-1")

    button(region(page, "Pane 2"), "Split down").click()
    button(region(page, "Pane 1"), "Split right").click()
    expect_panes(page, ["Overview"], ["job-1"], ["job-2"], ["job-3"])
    page.keyboard.press("s")
    page.reload()
    expect_panes(page, ["Overview"], ["job-1"], ["job-2"], ["job-3"])
    expect(output(page)).to_have_text(["one", "two", "three"])
    upper, lower = (region(page, f"Pane {n}").bounding_box() for n in (3, 4))
    assert upper["x"] == lower["x"] and upper["y"] < lower["y"]

    button(region(page, "Pane 3"), "Move to the next pane").click()
    expect_panes(page, ["Overview"], ["job-1"], ["job-3", "job-2"])
    button(page, "Close job-1").click()
    expect_panes(page, ["Overview"], ["job-3", "job-2"])
    button(region(page, "Pane 1"), "Reopen closed tab").click()
    expect_panes(page, ["Overview", "job-1"], ["job-3", "job-2"])


def test_the_keyboard_alone_opens_and_arranges_views(page, three_jobs):
    press, active = page.keyboard.press, page.locator(".focused [aria-selected=true]")
    target = in_explorer(page, "job-1")
    expect(target).to_be_visible()
    for _ in range(60):
        press("Tab")
        if target.evaluate("link => link === document.activeElement"):
            break
    press("Enter")
    expect(output(page)).to_have_text("one")
    for key, title in [("[", "Overview"), ("ArrowRight", "job-1"), ("x", "Overview")]:
        press(key)
        expect(active).to_have_text(title)
        expect(active).to_be_focused()
    page.keyboard.type("ud")
    expect_panes(page, ["Overview"], ["job-1"])
    page.keyboard.type("pm")
    expect_panes(page, ["job-1", "Overview"])
    press("e")
    expect(target).to_be_hidden()
    page.keyboard.type("/xsd")
    expect(page.get_by_label("Search the store")).to_have_value("xsd")
    expect_panes(page, ["job-1", "Overview"])


def test_every_control_has_a_name_and_no_view_overflows_a_phone(page, rt):
    controls = {"button", "link", "tab", "checkbox", "radio", "combobox", "searchbox", "slider"}
    devtools = page.context.new_cdp_session(page)
    for view in [*fill_store(rt), "settings"]:
        page.set_viewport_size({"width": 1360, "height": 900})
        visit(page, rt, view)
        expect(in_explorer(page, "job-1")).to_be_visible()
        tree = devtools.send("Accessibility.getFullAXTree")["nodes"]
        found = [node for node in tree if node.get("role", {}).get("value") in controls]
        assert found and all(node["name"]["value"].strip() for node in found), view
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.get_by_role("tabpanel").evaluate("e => e.scrollWidth <= e.clientWidth"), view


def test_on_a_phone_the_explorer_folds_away(page, three_jobs):
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#explorer")).to_be_hidden()
    button(page, "Explorer").click()
    in_explorer(page, "job-2").click()
    expect(page.locator("#explorer")).to_be_hidden()
    expect(output(page)).to_have_text("two")


def test_settings_are_kept_by_the_runtime_and_take_effect(page, rt, three_jobs):
    in_explorer(page, "job-1").click()
    page.get_by_role("link", name="Settings").click()
    for label in ("Recent activity", "Show finished rows", "Restore tabs", "Follow output"):
        page.get_by_label(label).click()
    page.get_by_label("Dark").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    expect(in_explorer(page, "job-1")).to_have_count(0)

    page.reload()
    expect_panes(page, ["Overview", "Settings"])
    page.keyboard.press("o")
    expect(region(page, "How it connects")).to_be_visible()
    expect(region(page, "Recent activity")).to_have_count(0)
    page.evaluate("localStorage.clear()")
    visit(page, rt, "job-1")
    page.reload()
    expect(page.get_by_label("Follow")).not_to_be_checked()


def test_settings_changed_elsewhere_are_not_overwritten(page, rt):

    def withhold_news(socket):
        server = socket.connect_to_server()

        def forward(message):
            if "page.tick" not in message or '"after":null' in message:
                server.send(message)

        socket.on_message(forward)

    page.route_web_socket("**/feed*", withhold_news)
    visit(page, rt, "settings")
    other = page.context.new_page()
    visit(other, rt, "settings")
    other.get_by_label("Dark").click()
    expect(other.locator("html")).to_have_css("color-scheme", "dark")

    page.get_by_label("Graph").click()
    expect(page.locator(".problem")).to_contain_text("changed elsewhere")
    expect(page.get_by_label("Graph")).to_be_checked()
    page.reload()
    expect(page.get_by_label("Dark")).to_be_checked()
    expect(page.get_by_label("Graph")).to_be_checked()
