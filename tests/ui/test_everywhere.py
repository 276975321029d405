"""What holds of every view: its ids are links that lead somewhere, and it fits a narrow pane."""

from contextlib import chdir

import pytest
from playwright.sync_api import expect

import callboard.sync
from scripts.scenery import checkout, everything
from tests.ui.looking import button, visit

# Output, code, documents and a search's excerpts are shown as they were written.
BARE_IDS = r"""(view) => {
  const kinds = "job|group|wait|run|pool|team|ticket|mail|goal|schedule|plan|approval|session";
  const id = new RegExp(`(?<![\\w/-])(${kinds})-\\d+(?![\\w/-])`);
  const verbatim = "a, button, summary, pre.log, pre.diff, .hit pre, [aria-label=Documents]";
  return [...view.querySelectorAll("*")]
    .filter((each) => !each.closest(verbatim))
    .flatMap((each) => [...each.childNodes].filter((node) => id.test(node.data ?? "")))
    .map((node) => node.data);
}"""
TARGETS = "(view) => [...view.querySelectorAll('[data-open]')].map((link) => link.dataset.open)"
# A text is squeezed if it has lost its end, or is wrapped, in the room of a few letters.
SQUEEZED = """(panel) => {
  const texts = [...panel.querySelectorAll("h1, a, .label, .words, label > span, select, dd")];
  const squeezed = texts.filter((each) => {
    const isRoomy = getComputedStyle(each).display === "inline" || each.clientWidth >= 70;
    if (!each.checkVisibility() || each.matches(".unseen") || isRoomy) return false;
    const range = document.createRange();
    range.selectNodeContents(each);
    const isWrapped = range.getBoundingClientRect().height > 30;
    return isWrapped || each.scrollWidth > each.clientWidth + 1;
  });
  const overflow = panel.scrollWidth > panel.clientWidth ? ["It overflows."] : [];
  return [...overflow, ...squeezed.map((each) => each.textContent)];
}"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    project = tmp_path_factory.mktemp("scene")
    with (
        chdir(project),
        callboard.sync.open_runtime(project / "store", workflows=[checkout]) as runtime,
    ):
        try:
            with everything(runtime) as views:
                yield runtime, [view for view in views if view != "job-9999"]
        finally:
            for each in runtime.sessions():
                runtime.session(each.name).cancel()


def test_every_id_is_a_link_and_every_kind_of_link_leads_to_a_view(page, scene):
    runtime, views = scene
    bare, kinds = {}, {}
    for address in views:
        visit(page, runtime, address)
        bare[address] = page.locator(".view").evaluate(BARE_IDS)
        for target in page.locator(".view").evaluate(TARGETS):
            kinds.setdefault(target.replace(":", "-").partition("-")[0], target)
    assert {address: found for address, found in bare.items() if found} == {}
    assert {"approval", "transcript", "ticket"} <= kinds.keys()
    for target in kinds.values():
        visit(page, runtime, target)
        expect(page.locator(".focused h1")).to_be_attached()


def test_no_view_squeezes_a_name_or_overflows_in_a_narrow_pane(page, scene):
    runtime, views = scene
    faults = {}
    for address in views:
        visit(page, runtime, address)
        for width in (375, 270):  # A phone, and one of four panes on a laptop.
            page.set_viewport_size({"width": width, "height": 800})
            faults[address, width] = page.locator(".panel").evaluate(SQUEEZED)
    assert {where: found for where, found in faults.items() if found} == {}


def test_each_pane_can_be_reached_on_a_phone(page, rt):
    visit(page, rt)
    page.locator("#settings").click(modifiers=["Shift"])
    expect(button(page, "Pane 2 of 2")).to_be_hidden()
    page.set_viewport_size({"width": 375, "height": 700})
    button(page, "Pane 2 of 2").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    button(page, "Pane 1 of 2").click()
    expect(page.get_by_role("heading", name="Settings")).to_be_visible()
