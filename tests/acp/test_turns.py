"""An outside agent's turns, as messages and usage, wherever a model's name goes."""

import pytest
from pydantic import BaseModel

import callboard
from callboard.models import ModelError, ScriptedModel, call
from tests.acp.scripted import Scripted, agent_for, shell
from tests.agents.scripting import asking, assert_well_formed, until
from tests.support import is_alive, soon


def began(id, **fields):
    return {"update": {"sessionUpdate": "tool_call", "toolCallId": id, "title": id, **fields}}


def ended(id):
    fields = {"toolCallId": id, "status": "completed", "rawOutput": f"{id} is done"}
    return {"update": {"sessionUpdate": "tool_call_update", **fields}}


async def test_a_turn_is_recorded_with_its_calls_and_usage(session, tmp_path):
    steps = ["Looking.", shell("ls", output="a.py"), {"used": 900, "cost": 0.25}, "One file."]
    outside, seen = Scripted(tmp_path, steps), []
    agent = callboard.Agent(outside.name, "Be brief.", observe=seen.append)
    assert await session.ask(agent, "Count.") == "One file."
    asked, call, result, answer = await session.transcript()
    assert (asked.text, call.text, result.text) == ("Count.", "Looking.", "a.py")
    assert (call.calls[0].arguments, answer.text) == ('{"command": "ls"}', "One file.")
    assert "".join(each.text for each in seen if each.kind == "text") == "Looking.One file."
    info = await session.agent_info()
    assert (info.tree_usage.total, info.tree_cost) == (900, 0.25)
    assert await session.jobs() == []

    await session.ask(agent, "Thanks.")
    first, second = outside.prompts
    assert "Be brief." in first
    assert (second, len(outside.pids)) == ("Thanks.", 1)


async def test_a_wait_ends_the_turn_and_its_results_come_in_one_prompt(session, tmp_path):
    start = {"mcp": "job_start", "input": {"commands": ["echo built"], "wait_s": 600}, "ask": True}
    outside = Scripted(tmp_path, [start, "Waiting."], ["Built."])
    assert await session.ask(agent_for(outside), "Build.") == "Built."
    assert "End your turn" in outside.results[0]
    _, woken = outside.prompts
    assert "built" in woken
    assert "Build." not in woken
    assert [job.command for job in await session.jobs()] == ["echo built"]


async def test_mail_wakes_it(own_session, tmp_path):
    outside = Scripted(tmp_path, [{"mcp": "wait_create", "input": {"ids": ["mail:any"]}}])
    async with asking(own_session, agent_for(outside)) as end:
        await until(own_session, "waiting")
        await own_session.send("Wake up.")
    assert (end.answer, len(outside.prompts)) == ("Done.", 2)
    assert "Wake up." in outside.prompts[1]


async def test_it_has_the_users_functions_and_gives_a_typed_answer(own_session, tmp_path):
    class Total(BaseModel):
        total: int

    async def double(number: int) -> int:
        """Twice a number."""
        return 2 * number

    calls = [{"mcp": "double", "input": {"number": n}} for n in (21, "many")]
    outside = Scripted(tmp_path, [*calls, "It is 42."], ['{"total": 42}'])
    agent = agent_for(outside, tools=[double, "files"])
    assert await own_session.ask(agent, "Double 21.", output=Total) == Total(total=42)
    assert outside.tools == ["double"]
    assert outside.results[0] == "42"
    assert "number" in outside.results[1]


async def test_calls_that_overlap_each_get_their_own_result(own_session, tmp_path):
    running = [began(id, status="in_progress") for id in "abc"]
    outside = Scripted(tmp_path, [*running, ended("b"), ended("a"), ended("a")])
    assert await own_session.ask(agent_for(outside), "Go.") == ""
    assert_well_formed(messages := await own_session.transcript())
    a, b, c = (each.text for each in messages if each.role == "tool")
    assert (a, b) == ("a is done", "b is done")
    assert c.startswith("Outcome unknown")


async def test_what_is_no_message_is_passed_over(own_session, tmp_path):
    lines = [
        "Welcome!",
        "[1, 2]",
        "[" * 100_000,
        '{"id": [], "result": 1}',
        '{"method": "session/update", "params": {"update": 7}}',
        '{"id": "x", "method": "fs/read_text_file"}',
    ]
    odd = [
        {"sessionUpdate": "usage_update", "used": -5, "cost": "free"},
        {"sessionUpdate": "tool_call", "toolCallId": 3, "status": "failed", "content": [1, {}]},
        {"sessionUpdate": "not_yet_invented"},
    ]
    steps = [*({"raw": line} for line in lines), *({"update": each} for each in odd), "Fine \ud83d"]
    outside = Scripted(tmp_path, steps)
    assert await own_session.ask(agent_for(outside), "Go.") == "Fine ?"
    (reply,) = await soon(lambda: outside.received(None))
    assert (reply["id"], reply["error"]["code"]) == ("x", -32601)


async def test_a_prompt_and_a_reply_may_be_longer_than_a_pipe(own_session, tmp_path):
    outside = Scripted(tmp_path, [{"mcp": "pin", "input": {"x": "z" * 70_000}}, "y" * 600_000])
    assert await own_session.ask(agent_for(outside), "x" * 400_000) == "y" * 600_000
    assert "x" * 400_000 in outside.prompts[0]


async def test_what_it_says_unprompted_is_no_part_of_its_next_answer(own_session, tmp_path):
    later = [{"stop": "end_turn"}, {"mcp": "todo_list"}, "By the way.", {"touch": "said"}]
    wait = {"mcp": "wait_create", "input": {"ids": ["mail:any"]}}
    outside = Scripted(tmp_path, [wait, *later], ["The answer."])
    async with asking(own_session, agent_for(outside)) as end:
        await soon((tmp_path / "said").exists)
        await own_session.send("Wake up.")
    assert end.answer == "The answer."
    assert "By the way." in [each.text for each in await own_session.transcript()]


async def test_steering_waits_for_its_tool_and_then_reaches_it(own_session, tmp_path):
    steps = [{"touch": "begun"}, shell("make", until="made", output="made"), {"until": "never"}]
    outside = Scripted(tmp_path, steps, ["Turned."])
    async with asking(own_session, agent_for(outside)) as end:
        await soon(lambda: has_call(own_session))
        await own_session.send("Turn left.", lane="steer")
        (tmp_path / "made").touch()
    assert end.answer == "Turned."
    assert "made" in [each.text for each in await own_session.transcript()]
    assert "Turn left." in outside.prompts[1]
    assert len(outside.pids) == 1


async def has_call(session):
    return any(each.calls for each in await session.transcript())


async def test_an_error_is_raised_and_the_prompt_is_given_again(own_session, tmp_path):
    outside = Scripted(tmp_path, ["Oops.", {"error": {"code": -32603, "message": "Overloaded"}}])
    with pytest.raises(ModelError, match="Overloaded"):
        await own_session.ask(agent_for(outside), "Count.")
    assert await own_session.ask(agent_for(outside)) == "Done."
    assert "Count." in outside.prompts[1]


async def test_an_answer_that_the_output_limit_cuts_is_joined(own_session, tmp_path):
    outside = Scripted(tmp_path, ["One, ", {"stop": "max_tokens"}], ["two."])
    assert await own_session.ask(agent_for(outside), "Count.") == "One, two."


async def test_it_takes_up_the_work_of_another_model(own_session, tmp_path):
    await own_session.ask(callboard.Agent(ScriptedModel(["The word is plum."])), "Pick a word.")
    outside = Scripted(tmp_path)
    await own_session.ask(agent_for(outside), "Repeat it.")
    (prompt,) = outside.prompts
    assert "The word is plum." in prompt
    assert prompt.endswith("Repeat it.")


async def test_ask_each_leaves_no_process(own_session, tmp_path):
    outside = Scripted(tmp_path, {"when": "pear", "steps": ["Green."]})
    answers = await own_session.ask_each(agent_for(outside), ["pear", "plum"])
    assert list(await answers.results()) == ["Green.", "Done."]
    await soon(lambda: not any(map(is_alive, outside.pids)))


async def test_it_can_be_a_subagent_and_have_one(own_session, tmp_path):
    start = {"mcp": "subagent_start", "input": {"prompt": "Dig."}}
    turns = [{"when": "Delegate", "steps": [start]}, {"when": "Dig", "steps": ["Gold."]}]
    outside = Scripted(tmp_path, *turns, {"when": "Gold", "steps": ["It found gold."]})
    lead = ScriptedModel(
        [call("subagent_start", prompt="Delegate.", model="cli"), "Wait.", "Good."]
    )
    agent = callboard.Agent(lead, tools=["agents"], models={"cli": outside.name})
    assert await own_session.ask(agent, "Go.") == "Good."
    assert any("It found gold." in each.text for each in await own_session.transcript())


async def test_a_goal_keeps_it_going(own_session, tmp_path):
    finish = {"mcp": "goal", "input": {"action": "complete", "reason": "All are ported."}}
    outside = Scripted(tmp_path, ["One is ported."], [finish, "All are."])
    await own_session.set_goal("Port every module.")
    assert await own_session.ask(agent_for(outside, tools=["goal"])) == "All are."
    assert len(outside.prompts) == 2


async def test_a_schedule_prompts_it(own_session, tmp_path):
    wait = {"mcp": "wait_create", "input": {"ids": ["mail:any"]}}
    outside = Scripted(tmp_path, [wait], {"when": "Water the plants", "steps": ["Watered."]})
    async with asking(own_session, agent_for(outside)) as end:
        await until(own_session, "waiting")
        await own_session.schedule(prompt="Water the plants.", after=0.01)
    assert end.answer == "Watered."


@callboard.workflow
async def review(flow, model: str):
    return await flow.ask(callboard.Agent(model, policy=callboard.Policy("full")), "Review it.")


async def test_a_workflow_can_ask_it(store, tmp_path):
    async with callboard.open_runtime(store, workflows=[review]) as runtime:
        session = await runtime.session("test")
        job = await session.start(review, Scripted(tmp_path, ["It is sound."]).name)
        assert await job.result() == "It is sound."
