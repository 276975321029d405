"""With only the base packages, a feature that lacks its extra says what to run."""

import json
import os
import re
import shlex
import subprocess
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import callboard
from tests.support import CALLBOARD

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
EXTRAS = {
    name: requirements
    for name, requirements in PROJECT["optional-dependencies"].items()
    if name not in ("all", "dev", "bench")
}


def brought_by(requirements):
    names = set()
    for each in map(Requirement, requirements):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            names |= {canonicalize_name(each.name), *brought_by(metadata.requires(each.name) or [])}
    return names


@pytest.fixture
def bare(tmp_path):
    """The Python of an environment that has pip, Callboard and its base packages."""
    venv.create(home := tmp_path / "my env", symlinks=True)
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "callboard").symlink_to(Path(callboard.__file__).parent)
    for found in map(metadata.distribution, brought_by([*PROJECT["dependencies"], "pip"])):
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(found.locate_file(top))
    return str(home / "bin/python")


def run(*argv):
    env = {"PATH": os.defpath, "HOME": os.getcwd(), "TEMPORAL_ADDRESS": ""}
    return subprocess.run(
        argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90
    )


def advised(text):
    return shlex.split(re.search(r"Run: (.*)", text)[1])


def test_the_base_is_small_and_all_has_every_extra():
    assert len({"callboard", *brought_by(PROJECT["dependencies"])}) <= 28
    (everything,) = PROJECT["optional-dependencies"]["all"]
    assert Requirement(everything).extras == set(EXTRAS)


def test_from_python_the_rest_works_and_each_lack_gives_its_command(bare):
    Path("learner").mkdir()
    Path("learner/gitlearnos.yml").write_text("mode: manual\n")
    subprocess.run(["git", "init", "-q", "learner"], check=True)
    program = """
import json, callboard, callboard.models as models
with callboard.sync.open_runtime("store") as rt:
    session = rt.session("test")
    assert session.run("true").wait().ok
    rt.create_task("Port", "Port it")
    session.schedule(command="true", every=3600)
    session.schedule(command="true", cron="0 0 * * *", zone="UTC")
    assert session.learning("learner").status().mode == "manual"
    assert session.ask(callboard.Agent(models.ScriptedModel(["Done."])), "Go") == "Done."
    for extra, use in {
        "anthropic": lambda: models.AnthropicModel("name"),
        "openai": lambda: callboard.Agent("name"),
        "temporal": lambda: session.run("true", queue="build"),
        "pydantic-ai": lambda: __import__("callboard.integrations.pydantic_ai"),
        "langgraph": lambda: __import__("callboard.integrations.langgraph"),
        "openai-agents": lambda: __import__("callboard.integrations.openai_agents"),
    }.items():
        try:
            use()
        except callboard.CallboardError as error:
            print(json.dumps([extra, str(error)]))
"""
    done = run(bare, "-c", program)
    assert done.returncode == 0, done.stderr
    said = dict(map(json.loads, done.stdout.splitlines()))
    assert set(said) == set(EXTRAS) - {"mcp", "terminal", "otel"}
    for extra, message in said.items():
        assert f"[{extra}]" in message
        assert advised(message) == [bare, "-m", "pip", "install", *EXTRAS[extra]]


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("agent Go --model anthropic:name", "anthropic"),
        ("mcp", "mcp"),
        ("install codex", "mcp"),
        ("worker --queue build", "temporal"),
    ],
)
def test_a_command_gives_one_line_and_writes_nothing(bare, command, extra):
    done = run(bare, "-m", "callboard", *command.split())
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert advised(line) == [bare, "-m", "pip", "install", *EXTRAS[extra]]
    assert os.listdir() == ["my env"]


def test_doctor_notes_what_is_missing_or_too_old_and_a_set_up_can_be_removed(bare):
    (packages,) = Path("my env").glob("lib/python*/site-packages")
    (packages / "pip").unlink()
    (old := packages / "mcp-1.30.0.dist-info").mkdir()
    (old / "METADATA").write_text("Name: mcp\nVersion: 1.30.0\n")
    done = run(bare, "-m", "callboard", "doctor", "--json")
    notes = [each for each in json.loads(done.stdout)["checks"] if each["check"] == "extras"]
    assert done.returncode == 0
    assert "mcp 1.30.0 is too old" in done.stdout
    assert len(notes) == len(EXTRAS)
    for extra, requirements in EXTRAS.items():
        (note,) = (each for each in notes if f"[{extra}] extra" in str(each))
        command = advised(note["mend"])
        assert command[command.index("--python") + 1] == bare
        assert command[-len(requirements) :] == requirements

    assert run(CALLBOARD, "install", "codex").returncode == 0
    assert "Removed" in run(bare, "-m", "callboard", "install", "codex", "--remove").stdout
