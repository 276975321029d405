"""The wheel, installed in an environment of its own outside the checkout."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import eventually, lines_of

ROOT = Path(__file__).parents[1]
SCRIPT, AGENT = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
SHARD = """
import os, time

def test_shard():
    with open("ledger", "a") as ledger:
        ledger.write("{n}\\n")
    while {n} > 0 and not os.path.exists("gate"):
        time.sleep(0.02)
    assert {n} != 2
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment's bin folder. It borrows our dependencies, but not our editable install."""
    home = tmp_path_factory.mktemp("installed")
    pip, python = (sys.executable, "-m", "pip", "--quiet"), home / "env/bin/python"
    output_of(*pip, "wheel", "--no-deps", "--wheel-dir", home, ROOT)
    venv.create(home / "env", symlinks=True)
    output_of(*pip, "--python", python, "install", "--no-deps", "--no-index", *home.glob("*.whl"))
    (packages,) = home.glob("env/lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = output_of(python, "-I", "-c", "import callboard; print(callboard.__file__)")
    assert Path(where.strip()).resolve().is_relative_to(home.resolve())
    assert (packages / "callboard/py.typed").exists()
    return python.parent


def kill_halfway_and_run_again(installed, command):
    """One shard has finished, four are running and one is queued when it dies."""
    Path("tests").mkdir()
    for n in range(6):
        Path(f"tests/test_{n}.py").write_text(SHARD.format(n=n))
    env = {"PATH": f"{installed}:{os.defpath}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with subprocess.Popen(command, env=env) as first:
        try:
            eventually(lambda: len(lines_of("ledger")) == 5)
        finally:
            first.kill()
            Path("gate").touch()
    again = subprocess.run(command, env=env, capture_output=True, text=True, timeout=90)
    assert again.returncode == 1, again.stderr
    assert sorted(lines_of("ledger")) == list("012345")
    jobs = json.loads(output_of(installed / "callboard", "ps", "--json"))
    assert [job["exit_code"] for job in jobs] == [0, 0, 1, 0, 0, 0]
    assert (again.stdout.count("1 passed"), again.stdout.count("1 failed")) == (5, 1)


def test_the_script_runs_each_shard_once_through_kill_9(installed):
    shards = [f"python -m pytest tests/test_{n}.py" for n in range(6)]
    kill_halfway_and_run_again(installed, [installed / "callboard", "run", "-j", "4", *shards])


def test_the_readme_example_runs_each_shard_once_through_kill_9(installed):
    Path("example.py").write_text(SCRIPT)
    kill_halfway_and_run_again(installed, [installed / "python", "example.py"])


def test_the_readme_s_agent_answers_and_its_model_call_is_a_saved_step(installed):
    Path("example.py").write_text(AGENT)
    assert output_of(installed / "python", "example.py") == "success (no tool calls)\n"
    assert "fixer" in output_of(installed / "callboard", "logs", "job-1")


def test_the_wheel_serves_every_file_of_the_page(installed):
    url = json.loads(output_of(installed / "callboard", "ui", "--json"))["url"]
    ui = ROOT / "ui"
    files = {f"/{path.relative_to(ui)}": path for path in ui.rglob("*") if path.is_file()}
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        for address, path in {"/": ui / "index.html", **files}.items():
            connection.request("GET", address)
            response = connection.getresponse()
            assert (response.status, response.read()) == (200, path.read_bytes()), address
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
