import itertools
import re

import pytest

import callboard
from callboard.models import ScriptedModel

STATUSES = ["pending", "active", "blocked", "done", "cancelled"]


@pytest.fixture
async def me():
    async with callboard.open_runtime(None) as runtime:
        yield await runtime.session("me")


@pytest.fixture
def do(me):
    async def do(verb, **arguments):
        reply = await me.call(f"todo_{verb}", arguments)
        assert len(reply.text.encode()) < 8000
        assert "bytes left out" not in reply.text
        return reply

    return do


def having(*statuses, title="t"):
    return [{"title": title, "status": status} for status in statuses]


async def statuses(session):
    return [todo.status for todo in (await session.todos()).todos]


async def test_any_status_may_follow_any_and_one_is_active(do, me):
    await do("create", todos=having("active", "active"))
    assert await statuses(me) == ["pending", "active"]
    for status in itertools.chain(*itertools.product(STATUSES, repeat=2)):
        await do("update", id="todo-1", status=status)
        assert (await statuses(me))[0] == status
    assert (await statuses(me))[1] == "pending"


async def test_a_batch_is_made_whole_or_not_at_all(do, me):
    assert "todos.1" in (await do("create", todos=[{"title": "a"}, {"title": " \x07"}])).text
    assert (await do("create", todos=having("pending") * 101)).is_error
    assert await statuses(me) == []
    assert not (await do("create", todos=[{"title": "a", "note": None, "status": None}])).is_error


async def test_text_is_one_line_within_its_cap_and_empty_text_clears(do):
    await do("create", todos=[{"title": "a\n \x1b b", "note": "n" * 301, "active_form": "é" * 201}])
    (todo,) = (await do("update", id="todo-1", evidence="e" * 501)).data["todos"]
    fields = ("title", "active_form", "note", "evidence")
    assert [todo[k] for k in fields] == ["a b", "é" * 200 + "…", "n" * 300 + "…", "e" * 500 + "…"]
    (todo,) = (await do("update", id="todo-1", **dict.fromkeys(fields, ""))).data["todos"]
    assert [todo[k] for k in fields] == ["a b", "a b", "", ""]


async def test_activate_next_does_both_or_neither(do, me):
    await do("create", todos=having("active", "pending", "done"))
    for status, following in [("pending", 2), (None, 2), ("done", 1), ("done", 3), ("done", 9)]:
        reply = await do("update", id="todo-1", status=status, activate_next=f"todo-{following}")
        assert reply.is_error
        assert await statuses(me) == ["active", "pending", "done"]
    await do("update", id="todo-1", status="blocked", activate_next="todo-2")
    assert await statuses(me) == ["blocked", "active", "done"]
    assert not (await do("update", id="todo-1", note="x", activate_next="")).is_error


async def test_advice_comes_with_a_change_and_does_not_stop_it(do):
    await do("create", todos=having("active", "pending", "cancelled"))
    reply = await do("update", id="todo-1", status="done")
    assert re.search(r"no evidence.*\nNothing is active.*todo-2.*\n1/2 done$", reply.text)
    assert (await do("update", id="todo-2", status="done", evidence="ran")).data["notes"] == []


async def test_archives_are_browsed_and_restored(do, me):
    assert "nothing to archive" in (await do("archive")).text
    await do("create", todos=having("done", "active", *["blocked"] * 6))
    await do("archive", keep_open=True, label="l" * 81)
    assert re.search(r"todo-6 \(t\) and 2 more", (await do("archive")).text)
    assert await me.card() == ""
    assert f"1: 1 todo {'l' * 80}…" in (await do("list", archived=True, generation=0)).text
    assert "todo-1 [done]" in (await do("list", archived=True, generation=1)).text
    assert "are: 1, 2" in (await do("list", generation=3)).text
    assert "todo-9" in (await do("create", todos=having("active"))).text
    await do("archive", restore=2)
    assert await statuses(me) == ["active", "pending", *["blocked"] * 6]
    assert (await do("archive", restore=2)).is_error


async def test_the_oldest_of_51_archives_is_dropped_with_a_notice(do, me):
    for _ in range(51):
        await do("create", todos=having("done"))
        reply = await do("archive")
    assert "Dropped the oldest archive, 1" in reply.text
    assert [each.generation for each in (await me.todos()).archives] == list(range(2, 52))


async def test_no_archive_with_unfinished_todos_is_dropped(do, me):
    for status in ["pending"] * 50 + ["done"] * 2:
        await do("create", todos=having(status))
        assert not (await do("archive")).is_error
    await do("create", todos=having("pending"))
    assert "restore=1" in (await do("archive")).text
    assert len((await me.todos()).archives) == 52
    assert await statuses(me) == ["pending"]


async def test_a_cut_is_told(do):
    assert "was cut" not in (await do("create", todos=having("pending", title="t" * 200))).text
    assert "300 characters was cut" in (await do("update", id="todo-1", note="n" * 301)).text


async def test_a_full_board_is_paged_and_its_card_keeps_the_active_todo(do, me):
    for _ in range(5):
        made = await do("create", todos=having("blocked", title="😀" * 200) * 100)
        assert made.text.count("todo-") == 100
    assert "todo_archive" in (await do("create", todos=having("pending"))).text
    await do("update", id="todo-500", status="active")
    card = await me.card()
    assert len(card.encode()) < 3600
    assert "todo-500 [active]" in card
    assert f"and {500 - card.count('- todo-')} more" in card
    listed, cursor = [], [0]
    while cursor:
        text = (await do("list", cursor=int(cursor[0]))).text
        listed += re.findall(r"todo-(\d+)", text)
        cursor = re.findall(r"cursor=(\d+)", text)
    assert listed == [str(n) for n in range(1, 501)]
    await do("archive")
    assert "todo_list" in (await do("archive", restore=1)).text


async def test_the_card_has_twenty_open_todos_and_counts_the_rest(do, me):
    await do("create", todos=having("done", "cancelled", *["pending"] * 25))
    await do("update", id="todo-27", status="blocked", evidence="e" * 200)
    card = await me.card()
    assert f"(1/26 done, 1 blocked; 1 cancelled):\n- todo-27 [blocked] t ({'e' * 119}…)" in card
    assert card.count("- todo-") == 20


async def test_pins_and_todos_last_and_reach_the_model_verbatim(store):
    pin = "  Never\ttouch\n<prod> & `main` ✓ "
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        for _ in range(2):
            assert (await session.call("pin", {"text": pin})).data["pins"] == [pin]
        assert "4,000 bytes" in (await session.call("pin", {"text": "x" * 4000})).text
        await session.call("todo_create", {"todos": having("done", "active")})
        await session.call("todo_archive")
        await session.call("todo_archive", {"restore": 1})
        board = await session.todos()
    async with callboard.open_runtime(store) as runtime:
        session, model = await runtime.session("test"), ScriptedModel(lambda prompt: "ok")
        assert await session.todos() == board
        await session.ask(callboard.Agent(model), "go")
        assert pin in model.last_prompt.card
        assert not any(pin in message.text for message in await session.transcript())
        assert await session.pin(pin, remove=True) == []
        assert await (await runtime.session("other")).card() == ""
