"""Whatever is done to a runtime, the fold of its journal equals its live state."""

import random
from contextlib import suppress

import pytest
import trio

import callboard
from callboard.client.client import open_client
from callboard.client.runtime import Runtime
from callboard.features import FEATURES
from callboard.kernel.entities import Entities
from callboard.kernel.events import Entity
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store


async def work(plan):
    seconds, fails = plan
    callboard.current_job().progress(1, 2)
    await trio.sleep(seconds)
    if fails:
        raise ValueError(seconds)
    return {"slept": (seconds,)}


class Monkey:
    def __init__(self, runtime, seed):
        self.runtime, self.random = runtime, random.Random(seed)
        self.jobs, self.groups, self.waits = [], [], []

    def maybe(self, *choices):
        return self.random.choice([None, *choices])

    def plan(self):
        return self.random.choice([0, 1, 5, 50]), self.random.random() < 0.3

    def targets(self):
        leaves = [callboard.timer(7), callboard.signal("go"), *self.jobs[-8:], *self.groups[-2:]]
        return self.random.sample(leaves + self.waits[-2:], 2)

    def options(self):
        return {
            "key": self.maybe(None, "a", "b"),
            "pool": self.maybe("pool"),
            "timeout": self.maybe(3),
            "retries": self.random.randrange(3),
            "after": self.maybe(None, None, self.targets()),
        }

    async def act(self):
        pick = self.random.choice
        session = await self.runtime.session(pick(["a", "a/b", "c"]))
        match self.random.randrange(14):
            case 0 | 1 | 2:
                self.jobs.append(await session.spawn(work, self.plan(), **self.options()))
            case 3:
                plans = [self.plan() for _ in range(self.random.randrange(5))]
                self.groups.append(await session.map(work, plans, limit=2, **self.options()))
            case 4 | 5:
                targets = [*self.targets(), callboard.any_of(*self.targets())]
                options = {"timeout": self.maybe(9), "fail_fast": pick([True, False])}
                wait = await session.create_wait(targets, mode=pick(["any", "all"]), **options)
                self.waits.append(wait)
            case 6 if self.jobs:
                await pick([pick(self.jobs).cancel, pick(self.jobs).retry])()
            case 7 if self.groups and self.jobs:
                group = pick(self.groups)
                await pick([group.add, group.remove])(pick(self.jobs))
            case 8 if self.groups:
                group = pick(self.groups)
                await pick([group.cancel, group.delete, lambda: group.rename("new")])()
            case 9 if self.waits:
                with trio.move_on_after(2):
                    await pick([pick(self.waits).cancel, pick(self.waits).outcome])()
            case 10:
                await session.signal("go", self.plan())
            case 11:
                await self.runtime.pool("pool", self.random.randrange(4))
            case 12 if self.random.random() < 0.3:
                await pick([session.cancel, self.runtime.prune])()
            case _:
                await trio.sleep(pick([0.5, 4]))


def check(core):
    journal = core.journal
    replayed = Entities(journal, list(core.entities.kinds.values()))
    for kind in core.entities.kinds:
        ids = journal.select(kind)
        entities = list(core.entities.all(Entity, ids))
        assert entities == list(replayed.all(Entity, ids))
        for status in {entity.listing().status for entity in entities}:
            listed = set(journal.select(kind, statuses=[status])) - set(journal.live())
            listings = ((entity.id, entity.listing()) for entity in entities)
            assert listed == {
                id for id, each in listings if each.status == status and not each.live
            }
    assert set(journal.live()) == {entity.id for entity in core.entities.live(Entity)}


@pytest.mark.parametrize("seed", range(20))
async def test_the_fold_of_the_journal_equals_live_state(seed, autojump_clock):
    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner:
            core = await owner.core()
            for run in range(3):
                with suppress(ZeroDivisionError):
                    async with open_client(owner) as client:
                        monkey = Monkey(Runtime(client), seed * 10 + run)
                        for step in range(100):
                            with suppress(callboard.CallboardError):
                                await monkey.act()
                            if step % 20 == 0:
                                await trio.sleep(0.01)
                                check(core)
                        if run == 0:
                            raise ZeroDivisionError
                check(core)
                assert {entity.kind for entity in core.entities.live(Entity)} <= {"pool", "signal"}
            assert core.failure is None
            assert core.journal.select("crash") == []
