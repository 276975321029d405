"""`CallboardSaver` as a checkpointer, outside any workflow."""

import asyncio
import operator
import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

import orjson
import pytest
import trio
from langchain_core.messages import AIMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import END, START, MessagesState, StateGraph

import callboard
from callboard.integrations.langgraph import CallboardSaver

THREAD = {"configurable": {"thread_id": "chat"}, "recursion_limit": 10_000}


@pytest.fixture
def rt():
    with callboard.sync.open_runtime("store") as runtime:
        yield runtime


@pytest.fixture
def saver(rt):
    return CallboardSaver(rt.session("graphs"))


def talker(saver, until=0):
    def reply(state):
        return {"messages": [AIMessage(f"reply {len(state['messages'])} " + "x" * 200)]}

    builder = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
    builder.add_conditional_edges(
        "reply", lambda it: "reply" if len(it["messages"]) < until else END
    )
    return builder.compile(checkpointer=saver)


def say(graph, text, config=THREAD):
    return [each.content[:7] for each in graph.invoke({"messages": [text]}, config)["messages"]]


def stored():
    """Every value in the journal, as bytes, and the size of its threads' events."""
    with closing(sqlite3.connect("store/journal.db")) as journal:
        bodies = [b for (b,) in journal.execute("SELECT body FROM events WHERE stream LIKE 'thr%'")]
    pieces = [it for body in bodies for it in orjson.loads(body).get("pieces", {}).values()]
    return b"".join(b64decode(it.rpartition(":")[2]) for it in pieces), sum(map(len, bodies))


@pytest.mark.parametrize("link", ["owner", "attached", "sync"])
def test_it_passes_the_whole_conformance_suite(link):
    async def check(session):
        @checkpointer_test(name="CallboardSaver")
        async def registered():
            yield CallboardSaver(session)

        return await validate(registered)

    async def on_asyncio():
        async with callboard.aio.open_runtime("store") as owner:
            if link == "owner":
                return await check(await owner.session("graphs"))
            async with callboard.aio.connect("store") as attached:
                return await check(await attached.session("graphs"))

    if link == "sync":
        with callboard.sync.open_runtime("store") as runtime:
            report = asyncio.run(check(runtime.session("graphs")))
    else:
        report = asyncio.run(on_asyncio())
    results = report.results.values()
    assert [failure for each in results for failure in each.failures] == []
    assert len(results) >= 8
    assert all(each.detected and each.passed for each in results)


def test_blocking_calls_work_on_the_programs_own_loop():
    async def main():
        async with callboard.aio.open_runtime("store") as runtime:
            graph = talker(CallboardSaver(await runtime.session("graphs")))
            await graph.ainvoke({"messages": ["one"]}, THREAD)
            assert say(graph, "two") == ["one", "reply 1", "two", "reply 3"]
            assert len(list(graph.get_state_history(THREAD))) == 6
        with pytest.raises(callboard.CallboardError, match="closed"):
            graph.get_state(THREAD)

    asyncio.run(main())


async def test_a_trio_program_runs_its_graph_in_a_thread(session):
    graph = talker(CallboardSaver(session))
    with pytest.raises(callboard.CallboardError, match="to_thread"):
        say(graph, "one")
    assert await trio.to_thread.run_sync(say, graph, "one") == ["one", "reply 1"]


def test_each_message_is_stored_once_and_a_long_run_grows_linearly(saver):
    say(talker(saver, until=100), "go")
    _, short = stored()
    assert len(say(talker(saver, until=1000), "go on")) == 1000
    values, long = stored()
    assert values.count(b"reply 7 ") == 1
    assert long < 10.5 * short


@pytest.mark.parametrize("length", [1, 50])
def test_a_message_that_is_changed_in_place_is_saved_anew(saver, length):
    def edit(state):
        first = state["messages"][0]
        first.additional_kwargs.setdefault("edits", []).append("again")
        return {"messages": [first]}

    builder = StateGraph(MessagesState).add_sequence([("a", edit), ("b", edit)])
    graph = builder.add_edge(START, "a").compile(checkpointer=saver)
    graph.invoke({"messages": ["hello"] * length}, THREAD, durability="sync")
    history = [each.values["messages"] for each in graph.get_state_history(THREAD)][:3]
    assert [len(it[0].additional_kwargs.get("edits", [])) for it in history] == [2, 1, 0]


def test_an_earlier_checkpoint_can_be_forked(saver):
    graph = talker(saver)
    say(graph, "one")
    earlier = graph.get_state(THREAD).config
    say(graph, "two")
    assert say(graph, "other", earlier) == ["one", "reply 1", "other", "reply 3"]


def test_deleted_data_leaves_the_files(saver):
    graph, other = talker(saver), {"configurable": {"thread_id": "other"}}
    say(graph, "private " * 100_000)
    say(graph, "public", other)
    saver.delete_thread("chat")
    assert b"private" not in stored()[0]
    assert sum(each.stat().st_size for each in Path("store").glob("journal*")) < 300_000
    assert say(graph, "public", other) == ["public", "reply 1", "public", "reply 3"]
    assert say(graph, "anew") == ["anew", "reply 1"]


def test_deleting_a_run_deletes_the_values_that_only_it_had(saver):
    graph = talker(saver)
    say(graph, "kept", THREAD | {"metadata": {"run_id": "first"}})
    say(graph, "dropped", THREAD | {"metadata": {"run_id": "second"}})
    saver.delete_for_runs(["second"])
    assert b"dropped" not in stored()[0]
    assert say(graph, "dropped") == ["kept", "reply 1", "dropped", "reply 3"]


def test_a_thread_that_another_program_deletes_during_a_run_is_saved_whole(saver):
    def delete(state):
        with callboard.sync.connect("store") as other:
            CallboardSaver(other.session("graphs")).delete_thread("chat")
        return {"messages": ["after"]}

    builder = StateGraph(MessagesState).add_node(delete).add_edge(START, "delete")
    graph = builder.compile(checkpointer=saver)
    graph.invoke({"messages": ["before"]}, THREAD, durability="sync")
    assert [it.content for it in graph.get_state(THREAD).values["messages"]] == ["before", "after"]


def test_pruning_keeps_what_a_delta_channel_is_rebuilt_from(saver):
    def extend(items, writes):
        return [*(items or []), *(item for write in writes for item in write)]

    class State(TypedDict):
        items: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]
        count: Annotated[int, operator.add]

    builder = StateGraph(State).add_node("add", lambda it: {"items": [it["count"]]})
    graph = builder.add_edge(START, "add").compile(checkpointer=saver)
    for run in range(7):
        graph.invoke({"count": 1}, THREAD | {"metadata": {"run_id": str(run)}})
    with pytest.raises(callboard.CallboardError, match="DeltaChannel"):
        saver.delete_for_runs(["4"])
    saver.prune(["chat"])
    assert 1 < len(list(saver.list(THREAD))) < 21
    assert graph.get_state(THREAD).values["items"] == [1, 2, 3, 4, 5, 6, 7]


def test_a_thread_is_in_a_backup_and_is_pruned_only_with_everything(rt, saver):
    say(talker(saver), "one")
    assert "thread" not in rt.prune().removed
    callboard.copies.backup("store", "copy")
    with callboard.sync.open_runtime("copy") as copy:
        assert len(say(talker(CallboardSaver(copy.session("graphs"))), "two")) == 4
    assert rt.prune(everything=True).removed["thread"] == 1
    assert saver.get_tuple(THREAD) is None


def test_sessions_do_not_share_threads(rt, saver):
    say(talker(saver), "one")
    assert list(CallboardSaver(rt.session("other")).list(None)) == []


def test_a_providers_key_is_not_stored(saver, monkeypatch):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    graph = talker(saver)
    say(graph, f"use {key} now", {"configurable": {"thread_id": "chat", "credential": key}})
    assert key.encode() not in stored()[0]
    text = graph.get_state(THREAD).values["messages"][0].content
    assert text.startswith("use [redacted]")
    assert text.endswith(" now")


def test_mistakes_are_named(rt, saver):
    with pytest.raises(callboard.InvalidInputError, match="takes a session, not a Runtime"):
        CallboardSaver(rt)
    with pytest.raises(callboard.CallboardError, match=r"CallboardSaver\(session\)"):
        say(talker(CallboardSaver()), "one")
    with pytest.raises(callboard.InvalidInputError, match="thread_id"):
        saver.get_tuple({"configurable": {}})
    with pytest.raises(callboard.InvalidInputError, match="is a list"):
        saver.prune("chat")
    with pytest.raises(callboard.InvalidInputError, match="keep_latest"):
        saver.prune(["chat"], strategy="oldest")
    with pytest.raises(callboard.InvalidInputError, match="Keep large data in files"):
        say(talker(saver), "x" * (25 << 20))
