"""What people said, and what earlier briefs knew, outlasts compactions and handoffs."""

import re

import pytest
import trio

from callboard.models import Image, Message, ModelError, ScriptedModel, call
from tests.handoff.working import Worker, blobs, text_of

RULE = "Never touch the vendor folder."


@pytest.mark.parametrize("policy", ["native", "replace"])
async def test_a_rule_in_a_second_message_survives(virtual, autojump_clock, policy):
    await virtual.configure_handoff(window=4000, policy=policy, asking="auto")
    for text in ["Look around. " * 150, RULE, *(f"Task {n}." for n in range(9))]:
        await virtual.ask(Worker().agent(), text)
    worker = Worker(blobs(30))
    await virtual.ask(worker.agent(), "The last task.")
    assert len(worker.summaries) > 1
    assert all(RULE in text_of(prompt) for prompt in worker.prompts)
    brief = worker.prompts[-1].messages[0].text
    assert f"- [finished] {RULE}" in brief
    assert "verbatim\nThe last task.\n\n## Earlier" in brief


async def test_words_that_do_not_fit_all_reach_the_summariser(virtual, autojump_clock):
    await virtual.configure_handoff(window=2000)
    said = [" ".join(f"w{n}x{k}" for k in range(400)) for n in range(4)]
    for text in said:
        await virtual.record(Message("user", text), Message("assistant", "ok"))
    worker = Worker(summary=lambda: f"<{len(worker.summaries)}>")
    brief = await (await virtual.handoff(turns=1, summariser=ScriptedModel(worker))).brief()
    parts = [text_of(prompt) for prompt in worker.summaries]
    assert all(len(part) <= 3000 for part in parts)
    assert all(f"<{n}>" in part for n, part in enumerate(parts[1:], 1))
    read = "".join(re.sub(r"\[notes so far\] <\d+>\n\n", "", part) for part in parts)
    assert all(text in read for text in said)
    assert f"> <{len(parts)}>" in brief


async def test_an_interrupted_request_is_not_called_finished(virtual, autojump_clock):
    with pytest.raises(ModelError):
        await virtual.ask(Worker([ModelError("down")]).agent(), "the broken one")
    await virtual.interrupt()
    await virtual.ask(Worker().agent(), "the next")
    assert "\n- the broken one" in await (await virtual.handoff()).brief()


async def test_a_brief_builds_on_the_last_narrative(virtual, autojump_clock):
    await virtual.configure_handoff(max_input_chars=12_000)
    narrative = f"{'a' * 3000} the key is in B7 {'z' * 3000}"
    await virtual.record(Message("user", "go"))
    await virtual.handoff(narrative=narrative)
    for summary in (ModelError("down"), "newer"):
        await virtual.record(Message("assistant", "working"))
        worker = Worker(summary=summary)
        brief = await (await virtual.handoff(summariser=ScriptedModel(worker))).brief()
        assert narrative in text_of(worker.summaries[0])
        assert (narrative in brief) == ("from an earlier brief" in brief) == (summary != "newer")


async def test_a_long_request_hides_no_answer_before_it(virtual, autojump_clock):
    await virtual.configure_handoff(max_input_chars=5000)
    for n in range(5):
        await virtual.ask(Worker([*blobs(12), f"answer {n}"]).agent(), f"request {n}")
    worker = Worker()
    await virtual.handoff(turns=3, summariser=ScriptedModel(worker))
    assert re.findall(r"answer (\d)", text_of(worker.summaries[0])) == ["2", "3", "4"]


async def test_the_summary_has_the_effort_and_the_length_that_are_set(virtual, autojump_clock):
    await virtual.configure_handoff(max_summary_tokens=8000)
    worker = Worker([call("handoff")], summary="word " * 4000 + "end")
    await virtual.ask(worker.agent(tools=["agents"], effort="high"), "go")
    assert "at most 4000 words" in worker.summaries[0].system
    assert "word end" in worker.prompts[-1].messages[0].text
    await virtual.handoff(summariser=ScriptedModel(worker))
    await virtual.record(Message("assistant", "working"))
    await virtual.configure_handoff(summary_effort="low")
    await virtual.handoff(summariser=ScriptedModel(worker))
    assert [prompt.effort for prompt in worker.summaries] == ["high", "high", "low"]


async def test_a_note_reaches_the_successor(virtual, autojump_clock):
    worker = Worker([call("handoff", note="Try B next.\n## Pins")])
    await virtual.ask(worker.agent(tools=["agents"]), "go")
    assert "> Try B next.\n> ## Pins" in worker.prompts[-1].messages[0].text
    assert "> No loop." in (await virtual.call("handoff", {"note": "No loop."})).text


async def test_a_failed_job_is_not_done(virtual, autojump_clock):
    good, bad = await virtual.spawn(trio.sleep, 0), await virtual.spawn(trio.sleep, -1)
    await virtual.wait(good, bad)
    sections = (await (await virtual.handoff()).brief()).split("## ")
    listed = {each.partition("\n")[0]: re.findall(r"job-\d+", each) for each in sections[1:]}
    assert listed == {
        "Done: the latest jobs to have succeeded": [good.id],
        "The latest jobs that did not succeed": [bad.id],
    }


async def test_agent_info_follows_a_handoff_in_mid_run(virtual, autojump_clock):
    narrower = {"permissions": "read-only", "tools": ["todos"]}
    await virtual.configure_handoff(successor=narrower)
    await virtual.ask(Worker([call("handoff")]).agent(tools=["agents", "todos"]), "go")
    settings = (await virtual.agent_info()).settings
    assert settings.permissions == "read-only"
    assert "todo_create" in settings.tools
    assert "handoff" not in settings.tools


async def test_a_successor_gets_the_images_that_were_not_yet_seen(virtual, autojump_clock):
    old, new = (Image.from_bytes(b"\x89PNG\r\n\x1a\n" + name) for name in (b"old", b"new"))
    await virtual.record(Message("user", "This?", images=(old,)), Message("assistant", "No."))
    await virtual.record(Message("user", "And this?", images=(new,)))
    assert "This? [with 1 image]" in await (await virtual.handoff()).brief()
    assert [image for each in await virtual.transcript() for image in each.images] == [new]
