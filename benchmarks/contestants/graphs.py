"""One run of a scripted agent. Each turn is a model's reply and its one tool call."""

import os
import statistics
import time
from itertools import pairwise
from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

TIMED_TURNS = 20
"""The last so many. Their median is the figure."""

os.environ["LANGSMITH_TRACING"] = "false"


def look_up(number: int) -> str:
    """Say something about a number."""
    return f"Fact {number}: " + "so it goes. " * 15


def run(saver, turns: int) -> dict[str, float]:
    times = []

    def model(state):
        times.append((time.perf_counter(), time.process_time()))
        number = len(times)
        call = {"name": "look_up", "args": {"number": number}, "id": f"call-{number}"}
        return {"messages": [AIMessage("Looking.", tool_calls=[call] if number <= turns else [])]}

    builder = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode([look_up]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    graph = builder.add_edge("tools", "model").compile(checkpointer=saver)
    config = {"configurable": {"thread_id": "one"}, "recursion_limit": 3 * turns}
    graph.invoke({"messages": ["Go."]}, config, durability="sync")
    assert len(graph.get_state(config).values["messages"]) == 2 * turns + 2
    last = list(pairwise(times))[-TIMED_TURNS:]
    return {
        "turn_ms": 1000 * statistics.median(end[0] - start[0] for start, end in last),
        "cpu_ms": 1000 * statistics.median(end[1] - start[1] for start, end in last),
    }


def with_size(figures: dict[str, float]) -> dict[str, float]:
    return figures | {"bytes": sum(it.stat().st_size for it in Path().rglob("*") if it.is_file())}


def ours(turns: int) -> dict[str, float]:
    import callboard
    from callboard.integrations.langgraph import CallboardSaver

    with callboard.sync.open_runtime("store") as rt:
        figures = run(CallboardSaver(rt.session("bench")), turns)
    return with_size(figures)


def sqlite(turns: int) -> dict[str, float]:
    from langgraph.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string("checkpoints.db") as saver:
        figures = run(saver, turns)
    return with_size(figures)
