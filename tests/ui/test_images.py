"""The transcript shows images."""

import base64

from playwright.sync_api import expect

import callboard
from callboard.models import Image, ScriptedModel, call
from tests.ui.looking import in_explorer, region, visit

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def test_those_of_a_person_and_of_a_tool_are_drawn(page, rt):
    def plot() -> Image:
        return Image.from_bytes(PIXEL)

    agent = callboard.Agent(ScriptedModel([call("plot"), "Seen."]), tools=[plot])
    rt.session("lead").ask(agent, "Look.", images=[PIXEL])
    visit(page, rt)
    in_explorer(page, "agent:lead").click()
    pictures = region(page, "Transcript").get_by_role("button", name="Image 1 of 1")
    expect(pictures).to_have_count(2)
    for picture in pictures.all():
        picture.scroll_into_view_if_needed()
        expect(picture.locator("img")).to_have_js_property("naturalWidth", 1)
    pictures.first.click()
    expect(pictures.first).to_have_attribute("aria-pressed", "true")
