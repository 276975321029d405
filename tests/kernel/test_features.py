"""The list of features, as the kernel reads it."""

import re
from pathlib import Path

import pytest

import callboard
from callboard.client.client import open_client
from callboard.client.feed import protocol
from callboard.features import FEATURES, operations
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store
from callboard.sessions.events import LineageCancelled


@pytest.mark.parametrize("feature", FEATURES, ids=lambda feature: feature.name)
def test_a_manifest_names_the_kinds_that_it_stores(feature):
    assert [*feature.kinds] == [entity.kind for entity in feature.loaded.entities]


def test_a_feature_needs_only_those_before_it():
    for place, feature in enumerate(FEATURES):
        assert {*feature.needs, feature.extends} <= {None, *(f.name for f in FEATURES[:place])}


def test_every_declared_operation_is_served_once():
    sources = (path.read_text() for path in Path(callboard.__file__).parent.rglob("*.py"))
    declared = re.findall(r'^@operation\(\s*"([\w.]+)"', "".join(sources), re.MULTILINE)
    served = [*(each.name for each in operations()), *protocol.OPERATIONS]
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
