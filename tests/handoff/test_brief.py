import re
from pathlib import Path

import pytest
import trio

from callboard.models import Message, ModelError, ScriptedModel, call
from tests.handoff.working import Worker, logged, text_of


async def follow(session, hint):
    """All the pages of a call that a brief names."""
    name, arguments = re.fullmatch(r"(\w+)\((.*)\)", hint).groups()
    pages = []
    while True:
        given = dict(re.findall(r'(\w+)[= ]"?((?<=")[^"]*|\d+)', arguments))
        reply = await session.call(name, given)
        assert not reply.is_error, reply.text
        pages.append(reply.text)
        if not (more := re.search(rf"call {name} with (.*)\]$", reply.text)):
            return "\n".join(pages)
        arguments = more[1]


async def test_todos_survive_ten_handoffs_and_the_brief_does_not_grow(virtual, autojump_clock):
    todos = [{"title": f"item {n} {'.' * 90}"} for n in range(43)]
    await virtual.call("todo_create", {"todos": todos})
    await virtual.call("todo_update", {"id": "todo-2", "status": "active"})
    before, sizes = await virtual.todos(), []
    for _ in range(10):
        await virtual.record(Message("assistant", "working"))
        head = await virtual.handoff(summariser=ScriptedModel([]))
        sizes.append(len(await head.brief()))
    assert await virtual.todos() == before
    assert max(sizes) - min(sizes) <= 2  # The ids get a digit more.
    worker = Worker()
    await virtual.ask(worker.agent(card=False))
    assert all(todo["title"] in text_of(worker.prompts[0]) for todo in todos)


async def test_what_does_not_fit_is_counted_with_a_call_that_lists_it(virtual, autojump_clock):
    await virtual.call("todo_create", {"todos": [{"title": f"item {n}"} for n in range(30)]})
    await (await virtual.map(trio.sleep, [0] * 25)).results()
    await virtual.map(trio.sleep, [1e6] * 35)
    writes = [call("file_write", path=f"f{n}.txt", content="c" * 400) for n in range(40)]
    await virtual.ask(Worker([writes]).agent(tools=["files"]), "go")
    for n in range(20):
        await virtual.call("wait_create", {"ids": [f"signal:s{n}"]})
    await virtual.configure_handoff(window=2000)
    brief = await (await virtual.handoff()).brief()
    for heading, pattern, total in [
        ("Next steps", r"item \d+", 30),
        ("Live jobs", r"job-\d+ \[?running", 35),
        ("Done", r"job-\d+ \[?succeeded", 25),
        ("Open waits", r"signal:s\d+", 20),
        ("Files", r"f\d+\.txt", 40),
    ]:
        section = brief.partition(f"## {heading}")[2].partition("\n\n")[0]
        more, hint = re.search(r"and (\d+) more: (.*)", section).groups()
        assert len(re.findall(pattern, section)) + int(more) == total
        assert len({*re.findall(pattern, await follow(virtual, hint))}) == total


async def test_the_goal_is_the_request_and_not_a_remark(virtual, autojump_clock):
    await virtual.ask(Worker().agent(), "the first")
    await virtual.send("a note beforehand", lane="quiet")
    worker = Worker([call("handoff")])
    await virtual.ask(worker.agent(tools=["agents"]), "the  second\n\tverbatim")
    brief = worker.prompts[-1].messages[0].text
    assert "verbatim\nthe  second\n\tverbatim\n\n## Earlier requests\n" in brief
    assert "\n- [finished] the first\n- a note beforehand" in brief
    assert "It has been answered" in await (await virtual.handoff()).brief()


async def test_in_your_own_loop_the_goal_is_the_latest_request(virtual, autojump_clock):
    await virtual.configure_handoff(window=1000)
    for n in range(40):
        await virtual.record(Message("assistant", "ready"), Message("user", f"request {n}"))
    brief = await (await virtual.handoff()).brief()
    assert "verbatim\nrequest 39" in brief
    more, hint = re.search(r"to you: (\d+)\. See (.*)\.", brief).groups()
    assert brief.count("- [finished] request") + int(more) == 39
    assert len({*re.findall(r"request \d+", await follow(virtual, hint))}) == 40


@pytest.mark.parametrize("summary", [" ", ModelError("down"), KeyError(1), trio.sleep_forever])
async def test_without_a_summary_the_facts_make_the_brief(virtual, autojump_clock, summary):
    worker = Worker([call("handoff")], summary=summary)
    assert await virtual.ask(worker.agent(tools=["agents"]), "the goal") == "done"
    brief = worker.prompts[-1].messages[0].text
    assert "the goal" in brief
    assert "Narrative" not in brief
    assert (await logged(virtual))[-2:] == ["failed", "moved"]


async def test_the_summariser_reads_only_so_much(virtual, autojump_clock):
    for n in range(6):
        steps = [Message("assistant", f"step {n};" + "x" * 99)] * 5
        await virtual.record(Message("user", f"request {n}"), *steps)
    await virtual.configure_handoff(max_input_chars=2000)
    other, worker = await virtual.child("other"), Worker()
    await other.record(*await virtual.transcript())
    await virtual.handoff(turns=2, summariser=ScriptedModel(worker))
    await other.handoff(turns="all", summariser=ScriptedModel(worker))
    two, everything = map(text_of, worker.summaries)
    assert re.findall(r"step (\d+)", two) == ["4"] * 5 + ["5"] * 5
    assert re.findall(r"request (\d+)", two) == list("012345")
    assert len(two) < len(everything) <= 2000


async def test_a_brief_is_saved_and_a_bad_folder_stops_nothing(owner, tmp_path):
    session = await owner.session("../odd name")
    await session.configure_handoff(folder="briefs")
    head = await session.handoff(narrative="so far")
    path = Path((await session.chain()).links[0].path)
    assert (path.parent, path.read_text()) == (tmp_path / "briefs", f"{await head.brief()}\n")
    await session.configure_handoff(folder="taken/below")
    Path("taken").touch()
    assert await (await session.handoff()).brief()
    assert "no file was saved" in (await session.chain()).log[-1].reason


async def test_the_brief_names_the_goal_the_ticket_held_and_the_schedules(virtual, autojump_clock):
    await virtual.set_goal("make it green")
    await virtual.schedule(prompt="look again", every=3600)
    team = await virtual.create_team("crew")
    await team.claim(await team.add("mend the parser"))
    brief = await (await virtual.handoff()).brief()
    assert "make it green" in brief
    assert "You hold ticket-1: mend the parser" in brief
    assert "schedule-1 [active] look again" in brief
