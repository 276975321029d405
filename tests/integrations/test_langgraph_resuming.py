"""A graph in a workflow, which is replayed after a restart or a kill."""

import asyncio
import operator
import signal
import sys
from itertools import pairwise
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

import callboard
from callboard.integrations.langgraph import CallboardSaver
from tests.support import lines_of
from tests.workflows.watching import until_receiving

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict):
    log: Annotated[list, operator.add]


def chain(ran, *nodes, **options):
    """A node is a function, a graph, or a name for one that logs itself."""

    def logs(name):
        return lambda _: ran.append(name) or {"log": [name]}

    named = [(it, logs(it)) if isinstance(it, str) else (f"n{n}", it) for n, it in enumerate(nodes)]
    builder = StateGraph(State).add_sequence(named).add_edge(START, named[0][0])
    return builder.compile(**{"checkpointer": CallboardSaver()} | options)


def asks(*questions):
    return lambda _: {"log": [f"{each}={interrupt(each)}" for each in questions]}


def through_restarts(function, *signals, between=lambda session: None):
    """Restart the program as the workflow waits for each of these signals, and send it."""
    workflow = callboard.workflow(function)

    async def run(sent, awaited):
        async with callboard.aio.open_runtime("store", workflows=[workflow]) as rt:
            session = await rt.session("shop")
            job = await session.start(workflow, key="only")
            if sent:
                await job.signal(sent, sent.upper())
            if awaited is None:
                return await job.result()
            await until_receiving(job, awaited)
            return between(session)

    async def main():
        return [await run(*names) for names in pairwise([None, *signals, None])][-1]

    return asyncio.run(main())


def test_each_run_and_each_look_gives_at_a_replay_what_it_gave_at_first():
    ran, seen = [], []
    graph = chain(ran, "a", "b")

    async def twice(flow):
        empty = (await graph.aget_state(THREAD)).values
        first = await graph.ainvoke({"log": ["1"]}, THREAD)
        await graph.aupdate_state(THREAD, {"log": ["edit"]})
        look = graph.get_state(THREAD).values
        seen.append((empty, first, look))
        await flow.receive("x")
        await graph.ainvoke({"log": ["2"]}, THREAD)
        await flow.receive("y")
        return (await graph.aget_state(THREAD)).values, len(list(graph.get_state_history(THREAD)))

    state, checkpoints = through_restarts(twice, "x", "y")
    assert state == {"log": ["1", "a", "b", "edit", "2", "a", "b"]}
    assert (ran, checkpoints) == (["a", "b", "a", "b"], 9)
    assert seen == [({}, {"log": ["1", "a", "b"]}, {"log": ["1", "a", "b", "edit"]})] * 3


def test_a_replay_does_not_undo_what_others_have_added_to_the_thread():
    graph = chain([], "a")

    async def once(flow):
        result = await graph.ainvoke({"log": ["mine"]}, THREAD)
        await flow.receive("x")
        return result["log"], (await graph.aget_state(THREAD)).values["log"]

    def add(session):
        saver = CallboardSaver(session)
        chain([], "a", checkpointer=saver).invoke({"log": ["theirs"]}, THREAD)
        with pytest.raises(callboard.CallboardError, match="job-1 would need it"):
            saver.delete_thread("t")

    assert through_restarts(once, "x", between=add) == (["mine", "a"], ["mine", "a", "theirs", "a"])


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("nested", [False, True])
def test_each_answer_reaches_only_its_own_question(nested, by_id):
    ran = []
    nodes = ["a", asks("p"), "b", asks("q", "r"), "c"]
    graph = chain(ran, chain(ran, *nodes, checkpointer=None)) if nested else chain(ran, *nodes)

    def interview(flow):
        result = graph.invoke({"log": []}, THREAD)
        while questions := result.get("__interrupt__"):
            answer = flow.receive(questions[0].value)
            resume = {questions[0].id: answer} if by_id else answer
            result = graph.invoke(Command(resume=resume), THREAD)
        flow.receive("end")
        return result["log"]

    assert through_restarts(interview, "p", "q", "r", "end") == ["a", "p=P", "b", "q=Q", "r=R", "c"]
    assert ran == ["a", "b", "c"]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("stop", [{"interrupt_before": ["b"]}, {"interrupt_after": ["a"]}])
def test_a_replay_stops_at_the_breakpoint_again(stop, nested):
    ran = []
    inner = chain(ran, "a", "b", checkpointer=None, **stop)
    graph = chain(ran, inner) if nested else chain(ran, "a", "b", **stop)

    async def gated(flow):
        await graph.ainvoke({"log": []}, THREAD)
        await flow.receive("x")
        await flow.receive("y")
        ran.append("approved")
        return (await graph.ainvoke(None, THREAD))["log"]

    assert through_restarts(gated, "x", "y") == ["a", "b"]
    assert ran == ["a", "approved", "b"]


def test_a_node_can_use_the_flow_in_a_loop():
    calls = []

    def draw():
        calls.append(len(calls))
        return calls[-1]

    async def turn(state):
        flow = callboard.current_flow()
        number = await flow.step(draw)
        return {"log": [number, await flow.receive(f"m{number}")]}

    builder = StateGraph(State).add_node(turn).add_edge(START, "turn")
    builder.add_conditional_edges("turn", lambda it: "turn" if len(it["log"]) < 6 else END)
    graph = builder.compile(checkpointer=CallboardSaver())

    async def looping(flow):
        return (await graph.ainvoke({"log": []}, THREAD))["log"]

    assert through_restarts(looping, "m0", "m1", "m2") == [0, "M0", 1, "M1", 2, "M2"]


@pytest.mark.parametrize("start", ["fails", [Send("fails", {})]])
@pytest.mark.parametrize("stop", [{}, {"interrupt_before": ["b"]}])
def test_after_a_handled_error_a_replay_repeats_nothing_and_keeps_the_breakpoint(stop, start):
    ran = []

    def fails(_):
        ran.append("fails")
        raise ValueError

    def mends(_):
        ran.append("mends")
        return Command(update={"log": ["mended"]}, goto="b")

    builder = StateGraph(State).add_node(fails, error_handler=mends)
    builder.add_conditional_edges(START, lambda _: start)
    builder.add_node("b", lambda _: ran.append("b") or {"log": ["b"]})
    graph = builder.compile(checkpointer=CallboardSaver(), **stop)

    async def handled(flow):
        first = await graph.ainvoke({"log": []}, THREAD)
        await flow.receive("x")
        return first["log"], (await graph.ainvoke(None, THREAD))["log"]

    first = ["mended"] if stop else ["mended", "b"]
    assert through_restarts(handled, "x") == (first, ["mended", "b"])
    assert ran == ["fails", "mends", "b"]


def test_the_functional_api_resumes():
    ran = []

    @task
    def double(number):
        ran.append(number)
        return 2 * number

    @entrypoint(checkpointer=CallboardSaver())
    def main(number):
        return [double(number).result(), interrupt("p"), double(number + 1).result()]

    def functional(flow):
        main.invoke(1, THREAD)
        result = main.invoke(Command(resume=flow.receive("p")), THREAD)
        flow.receive("end")
        return result

    assert through_restarts(functional, "p", "end") == [2, "P", 4]
    assert ran == [1, 2]


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda it: it.invoke(Command(update={"log": ["x"]}), THREAD), "update_state"),
        (lambda it: it.invoke({"log": []}, THREAD, durability="exit"), "Leave `durability` out"),
        (lambda it: it.checkpointer.delete_thread("t"), "Make the call a step"),
    ],
)
def test_what_a_replay_would_get_wrong_is_refused_at_once(mistake, advice):
    ran = []

    def wrong(flow):
        mistake(chain(ran, "a"))

    with pytest.raises(callboard.JobError, match=advice):
        through_restarts(wrong)
    assert ran == []


PROGRAM = """
import asyncio, operator, os, sys
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph
import callboard
from callboard.integrations.langgraph import CallboardSaver

class State(TypedDict):
    log: Annotated[list, operator.add]

def node(name):
    def run(state):
        if not os.path.exists(f"killed-{name}"):
            open(f"killed-{name}", "w").close()
            os.kill(os.getpid(), 9)
        with open("ledger", "a") as ledger:
            print(name, file=ledger)
        return {"log": [name]}
    async def on_the_loop(state):
        return run(state)
    return name, on_the_loop if sys.argv[1] == "async" else run

inner = StateGraph(State).add_sequence([node("b"), node("c")]).add_edge(START, "b").compile()
outer = StateGraph(State).add_sequence([node("a"), ("inner", inner), node("d")])
outer.add_edge(START, "a")
call = {"log": ["input"]}, {"configurable": {"thread_id": "t"}}

async def on_a_loop(flow):
    return await outer.compile(checkpointer=CallboardSaver(flow.session)).ainvoke(*call)

def in_a_thread(flow):
    return outer.compile(checkpointer=CallboardSaver(flow.session)).invoke(*call)

async def main(run):
    async with callboard.aio.open_runtime("store", workflows=[run], serve=False) as rt:
        job = await (await rt.session("shop")).start(run, key="only")
        print(*(await job.result())["log"])

asyncio.run(main(callboard.workflow(on_a_loop if sys.argv[1] == "async" else in_a_thread)))
"""


@pytest.mark.parametrize("kind", ["async", "sync"])
def test_a_graph_that_is_killed_as_each_node_starts_repeats_none(launch, kind):
    Path("program.py").write_text(PROGRAM)
    argv = [sys.executable, str(Path("program.py").resolve()), kind]
    assert [launch(argv, imports=["langgraph.graph"]).wait(60) for _ in "abcd"] == [
        -signal.SIGKILL
    ] * 4
    # A subgraph hands back the whole of its log, which begins with what it was given.
    assert (
        launch(argv, imports=["langgraph.graph"]).communicate(timeout=60)[0]
        == "input a input a b c d\n"
    )
    assert lines_of("ledger") == ["a", "b", "c", "d"]
