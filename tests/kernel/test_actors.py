"""The kernel on its own, with a toy feature."""

import pytest
import trio
import trio.testing
from attrs import define, frozen

from callboard import CallboardError
from callboard.kernel.actor import RestartBudget
from callboard.kernel.core import Core
from callboard.kernel.events import Crash, Entity, Event, Listing
from callboard.kernel.feature import Feature
from callboard.kernel.mailbox import Mailbox
from callboard.kernel.manifest import KERNEL
from callboard.kernel.operations import operation
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store


@frozen
class Noted(Event):
    tag = "note.made"


@define
class Note(Entity):
    kind = "note"
    events = (Noted,)

    @classmethod
    def create(cls, event, seq, at):
        return cls(event.id)

    def listing(self):
        return Listing(True, "made")


@operation("note.make")
def make_note(core: Core, *, bug: bool = False) -> str:
    id = core.emit(Noted(core.entities.new_id(Note))).id
    core.after_commit(lambda: acted.append((id, id in core.journal.live())))
    assert not bug
    return id


acted = []
FEATURES = (KERNEL, Feature((Note,), (make_note,)))


@pytest.fixture
async def owner():
    acted.clear()
    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner:
            yield owner


async def test_effects_and_replies_come_after_their_commit(owner):
    assert await owner.call(make_note()) == "note-1"
    assert acted == [("note-1", True)]


async def test_operations_at_once_share_a_commit(store):
    with Store.own(store) as held:
        async with open_owner(held, FEATURES) as owner, trio.open_nursery() as nursery:
            before = (store / "journal.db-wal").stat().st_size
            for _ in range(500):
                nursery.start_soon(owner.call, make_note())
            await trio.testing.wait_all_tasks_blocked(0.05)
            await (await owner.core()).committed()
            pages = ((store / "journal.db-wal").stat().st_size - before) / 4096
        assert len(held.journal.live()) == 500
    assert pages < 100  # A commit each would write at least a page each.


async def test_a_bug_halfway_through_a_step_saves_none_of_it(owner):
    with pytest.raises(AssertionError):
        await owner.call(make_note(bug=True))
    assert await owner.call(make_note()) == "note-1"
    assert acted == [("note-1", True)]


async def test_a_crashing_actor_is_restarted_within_its_budget_and_its_sibling_goes_on(
    owner, autojump_clock
):
    core, ticks, given_up = await owner.core(), [], []

    async def crasher():
        raise OSError("on purpose")

    async def sibling():
        while True:
            await trio.sleep(1)
            ticks.append(1)

    core.supervisor.start("a", crasher, budget=RestartBudget(2), on_give_up=given_up.append)
    core.supervisor.start("b", sibling)
    await trio.sleep(10.5)
    crashes = list(core.entities.scan(Crash, core.journal.select("crash")[::-1]))
    assert [crash.event.gave_up for crash in crashes] == [False, False, True]
    assert "OSError: on purpose" in crashes[0].event.traceback
    assert (len(given_up), len(ticks)) == (1, 10)


async def test_crashes_far_apart_never_use_up_the_budget(owner, autojump_clock):
    starts = []

    async def crasher():
        starts.append(1)
        await trio.sleep(100)
        raise OSError

    (await owner.core()).supervisor.start("a", crasher, budget=RestartBudget(1, within_s=60))
    await trio.sleep(1050)
    assert len(starts) == 11


async def test_a_full_mailbox_refuses_and_keeps_what_it_has():
    mailbox = Mailbox("The actor", capacity=2)
    mailbox.send(1)
    mailbox.send(2)
    with pytest.raises(CallboardError, match="The actor is 2 messages behind"):
        mailbox.send(3)
    assert await mailbox.receive() == [1, 2]
