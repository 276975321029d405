"""A reader follows docs/tutorial.md: its very commands in one shell, and its clicks on the page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import cli, cli_json, eventually
from tests.ui.looking import button, region, summary

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
PROGRAMS = dict(re.findall(r"Save this as `(.*?)`.*?```py\n(.*?)```", TUTORIAL, re.S))


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.S)


def untimed(text):
    """The lines of some output, without their padding and durations."""
    return [" ".join(re.sub(r"[\d.]+s\b", "", line).split()) for line in text.splitlines()]


class Reader:
    """Types each block of commands in turn, but for the first, which installs Callboard."""

    def __init__(self, shell, screen):
        self.shell, self.screen = shell, screen
        self.commands, self.outputs = blocks("sh")[1:], blocks("text")

    def types(self, beginning):
        """Returns what the terminal showed until the prompt came back."""
        block = self.commands.pop(0)
        assert block.startswith(beginning)
        before = len(self.screen.read_text())
        print(f"{block}echo PROMPT", file=self.shell.stdin, flush=True)
        eventually(lambda: "PROMPT\n" in self.screen.read_text()[before:])
        return self.screen.read_text()[before:]

    def compares(self, shown):
        promised = [line for line in untimed(self.outputs.pop(0)) if line not in ("", "...")]
        assert [line for line in untimed(shown) if line in promised] == promised, shown


@pytest.fixture
def reader(launch, tmp_path_factory):
    screen = tmp_path_factory.mktemp("terminal") / "screen"
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "BROWSER": "true"}
    with screen.open("w") as out:
        shell = launch(["bash"], stdin=subprocess.PIPE, stdout=out, stderr=out, env=env)
    yield Reader(shell, screen)
    shell.communicate("kill -9 $(jobs -p)\n")
    for session in ("build", "release"):
        cli("cancel", "--session", session)


def statuses(session):
    return [job["status"] for job in cli_json("ps", "--session", session)]


@pytest.mark.timeout(300)
def test_the_tutorial_goes_as_it_says(reader, page):
    page.goto(re.search(r"http://\S+", reader.types("callboard ui"))[0])
    reader.types("callboard run")
    reader.compares(reader.types("callboard ps"))

    Path("build.py").write_text(PROGRAMS["build.py"])
    reader.types("python build.py &")
    eventually(lambda: Path("built.txt").exists() and statuses("build").count("succeeded") >= 2)
    reader.types("kill -9")
    assert "running" in statuses("build")
    resumed = reader.types("python build.py")
    assert "Resuming" in resumed
    reader.compares(resumed)

    Path("agent.py").write_text(PROGRAMS["agent.py"])
    reader.types("python agent.py &")
    button(region(page, "Needs attention"), "Allow").click()
    page.locator("#explorer").get_by_role("link", name="release").first.click()
    transcript = region(page, "Transcript")
    expect(transcript).to_contain_text("signal:ship")

    reader.compares(reader.types("kill -9"))
    expect(summary(page)).to_contain_text("unattended")
    reader.types("python agent.py &")
    expect(summary(page)).not_to_contain_text("unattended")

    reader.compares(reader.types("callboard handoff"))
    expect(transcript).to_contain_text("Handoff brief for release")
    page.get_by_role("link", name="Chain").click()
    expect(region(page, "Sessions").get_by_role("link")).to_have_count(2)

    reader.compares(reader.types("callboard signal"))
    assert statuses("release") == ["cancelled"]
    assert (reader.commands, reader.outputs) == ([], [])
