"""Features that load on first need."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest

import callboard
from tests.support import eventually

BARE = {
    "actors",
    "cli",
    "client",
    "features",
    "jobs",
    "keeper",
    "kernel",
    "sessions",
    "sync",
    "waits",
}
REPORT = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps([*sys.modules])))
"""
CLI = REPORT + "import runpy; runpy.run_module('callboard')"
FAN_OUT = """
from callboard import sync
with sync.open_runtime() as rt:
    session = rt.session()
    assert session.wait(session.map(abs, [-1, -2]), session.run("true")).ok
    rt.prune()
"""


def packages_in(output):
    modules = json.loads(output.splitlines()[-1])
    ours = [name for name in modules if name.startswith("callboard.")]
    # Every program reads the manifests and the handles, and so the packages that hold them.
    leaves = (name for name in ours if not any(each.startswith(f"{name}.") for each in ours))
    light = {"feature", "handles", "_generated"}
    return {name.split(".")[1] for name in leaves if light.isdisjoint(name.split(".")[2:])}


def imported_by(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return packages_in(subprocess.check_output(command, text=True, timeout=60))


def test_the_handles_default_to_what_the_operations_do():
    def default(method, name):
        return inspect.signature(method).parameters[name].default

    def on_the_wire(op, name):
        arguments = schema["x-operations"][op]["args"]["$ref"].rpartition("/")[2]
        return schema["$defs"][arguments]["properties"][name]["default"]

    schema = json.loads((Path(__file__).parents[2] / "docs/feed.schema.json").read_text())
    assert default(callboard.Session.set_goal, "max_rounds") == on_the_wire(
        "goal.set", "max_rounds"
    )
    assert default(callboard.Session.create_team, "limit") == on_the_wire("team.create", "limit")


def test_a_bare_fan_out_imports_only_what_jobs_need():
    assert imported_by(REPORT + FAN_OUT) <= BARE


def test_callboard_run_and_its_daemon_import_only_what_jobs_need(launch, tmp_path):
    assert imported_by(CLI, "run", "true") <= BARE
    daemon = launch([sys.executable, "-c", CLI, "serve"])
    eventually((tmp_path / ".callboard/endpoint.json").exists)
    assert imported_by(CLI, "run", "true") <= BARE
    daemon.terminate()
    assert packages_in(daemon.communicate(timeout=60)[0]) <= BARE


def test_calling_a_tool_imports_none_of_the_later_features_tools():
    program = """
from callboard import sync
with sync.open_runtime(serve=False) as rt:
    assert not rt.session().call("todo_list").is_error
"""
    assert imported_by(REPORT + program).isdisjoint({"learning", "tasks", "writeback"})


async def test_a_wait_for_mail_comes_back_in_a_store_that_has_had_none(store):
    async with callboard.open_runtime(store, serve=False) as runtime:
        waiting = await (await runtime.session()).create_wait("mail:any", detach=True)
    async with callboard.open_runtime(store, serve=False) as runtime:
        await (await runtime.session()).send("Hello.")
        assert (await (await runtime.wait(waiting.id)).info()).ok


async def test_what_a_deferred_feature_stored_is_looked_after_before_anyone_asks_for_it(store):
    async with callboard.open_runtime(store, serve=False) as runtime:
        await (await runtime.session()).schedule(prompt="Wake up.", after=3600)
    async with callboard.open_runtime(store, serve=False) as runtime:
        await (await runtime.session()).cancel()
        assert await runtime.schedules() == []


async def test_a_wrong_leaf_is_told_of_the_kinds_that_are_not_loaded_yet(owner):
    with pytest.raises(callboard.NotFoundError, match=r"mail:.*ticket-N"):
        await (await owner.session()).wait("nonsense-1")
