"""The page's views, where they meet the supervisor, the fold and the journal."""

from collections import Counter

import pytest
import trio

import callboard
from callboard.features import FEATURES
from callboard.jobs.state import Job
from callboard.kernel.actor import RestartBudget
from callboard.kernel.events import Entity
from callboard.kernel.owner import open_owner
from callboard.kernel.previews import preview
from callboard.kernel.store import Store
from callboard.page.crashes import view_crash
from callboard.page.nodes import skim
from callboard.sessions.view.overview import get_overview
from callboard.waits.ops import await_wait
from callboard.waits.state import Wait
from tests.page.test_views import concerns, fail, give
from tests.support import soon


async def test_an_actor_that_stays_down_comes_before_one_that_was_restarted(autojump_clock):
    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner:
            (await owner.core()).supervisor.start("toy", fail, budget=RestartBudget(1))
            await trio.sleep(60)
            seen = await owner.call(get_overview())
            assert concerns(seen) == [("crash-2", "error"), ("crash-1", "warning")]
            assert "bad magic" in (await owner.call(view_crash(id="crash-2"))).traceback


@pytest.mark.parametrize("stored", ['{"$callboard":[]}', '{"$callboard":["a",1,2]}'])
def test_a_value_that_a_client_made_up_is_shown_as_stored(stored):
    assert preview(stored) == stored


async def test_a_large_stored_wait_is_skimmed_and_never_stale(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        group = await session.map(give, range(1500))
        wait = await session.create_wait([f"job-{n + 1}" for n in range(1500)], detach=True)
        await soon(lambda: has_status(wait, "ready"))
    with Store.own(store) as held:
        async with open_owner(held, FEATURES) as owner:
            core = await owner.core()
            seen = skim(core, Entity, [wait.id, "job-7", "wait-9", group.id])
            assert [each.id for each in seen] == [wait.id, "job-7", group.id]
            assert (seen[0].status, seen[0].ok) == ("ready", True) and len(seen[0].settled) < 1500
            assert len(core.entities.get(Wait, wait.id).settled) == 1500
            await owner.call(await_wait(wait=wait.id))
            assert skim(core, Wait, [wait.id])[0].status == "resumed"


async def has_status(wait, status):
    return (await wait.info()).status == status


async def test_counts_of_stored_jobs_are_exact_for_a_range_and_for_a_scattering(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await session.wait([await session.spawn(give if n % 3 else fail, n) for n in range(9)])
    with Store.own(store) as held:
        async with open_owner(held, FEATURES) as owner:
            core = await owner.core()
            assert core.count(Job) == {"failed": 3, "succeeded": 6}
            for numbers in ([], [1], [2, 3, 4], [1, 5, 7], [9, 10]):
                statuses = ["failed" if n % 3 == 1 else "succeeded" for n in numbers if n < 10]
                assert core.entities.count(Job, [f"job-{n}" for n in numbers]) == Counter(statuses)
