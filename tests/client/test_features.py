"""Features that load on first need."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import callboard
from callboard.agents.goals.state import DEFAULT_ROUNDS
from callboard.client.client import open_client
from callboard.features import FEATURES, operations
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store
from callboard.sessions.events import LineageCancelled
from callboard.teams.state import DEFAULT_MEMBERS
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
CLI = REPORT + "from callboard.cli import main; main()"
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
    light = (".feature", ".handles", "._generated")
    return {name.split(".")[1] for name in leaves if not name.endswith(light)}


def imported_by(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return packages_in(subprocess.check_output(command, text=True, timeout=60))


@pytest.mark.parametrize("feature", FEATURES, ids=lambda feature: feature.name)
def test_a_manifest_names_the_kinds_that_it_stores(feature):
    assert [*feature.kinds] == [entity.kind for entity in feature.loaded.entities]


def test_a_feature_needs_only_those_before_it():
    for place, feature in enumerate(FEATURES):
        assert {*feature.needs, feature.extends} <= {None, *(f.name for f in FEATURES[:place])}


def test_every_declared_operation_is_served_once():
    sources = (path.read_text() for path in Path(callboard.__file__).parent.rglob("*.py"))
    declared = re.findall(r'^@operation\(\s*"([\w.]+)"', "".join(sources), re.MULTILINE)
    served = [each.request.op for each in operations()]
    assert len(served) == len({*served})
    assert {*declared} - {*served} == set()


@pytest.mark.parametrize("order", [("tasks", "agents"), ("agents", "tasks")])
async def test_reactions_run_in_the_order_of_the_list_whichever_loaded_first(order):
    heard = []
    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner, open_client(owner) as client:
            core = await owner.core()
            for name in order:

                def reaction(event, name=name):
                    heard.append(name)

                reaction.__module__ = f"callboard.{name}.service"
                core.subscribe(LineageCancelled, reaction)
            await (await callboard.Runtime(client).session()).cancel()
    assert heard == ["agents", "tasks"]


def test_the_handles_default_to_what_the_operations_do():
    def default(method, name):
        return inspect.signature(method).parameters[name].default

    assert default(callboard.Session.set_goal, "max_rounds") == DEFAULT_ROUNDS
    assert default(callboard.Session.create_team, "limit") == DEFAULT_MEMBERS


def test_a_bare_fan_out_imports_only_what_jobs_need():
    assert imported_by(REPORT + FAN_OUT) <= BARE


def test_callboard_run_and_its_daemon_import_only_what_jobs_need(launch, tmp_path):
    assert imported_by(CLI, "run", "true") <= BARE
    daemon = launch([sys.executable, "-c", CLI, "serve"])
    eventually((tmp_path / ".callboard/endpoint.json").exists)
    assert imported_by(CLI, "run", "true") <= BARE
    daemon.terminate()
    assert packages_in(daemon.communicate(timeout=60)[0]) <= BARE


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
