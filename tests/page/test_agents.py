"""What the page's operations say about agents."""

import pytest
import trio
import trio.testing

import callboard
from callboard.models import KeyRefusedError, Message, ScriptedModel, call
from tests import feed
from tests.agents.scripting import asking
from tests.support import soon


async def concerns(ask, **arguments):
    return (await ask("page.overview", **arguments)).attention


async def thinking(prompt):
    if len(prompt.messages) == 1 and "/" not in prompt.session:
        return call("subagent_start", prompt="dig", name="scout")
    return await trio.sleep_forever()


async def test_a_quiet_subagent_is_no_concern_until_nothing_runs_its_tree(
    virtual, ask, autojump_clock
):
    agent = callboard.Agent(ScriptedModel(thinking), tools=["agents"])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(virtual.ask, agent, "go")
        await trio.sleep(3600)
        assert await concerns(ask) == []
        assert (await ask("page.job", id="job-1")).agent == f"{virtual.name}/scout"
        graph = (await ask("page.overview")).graph
        assert graph.edges == [[f"agent:{virtual.name}", "job-1"]]
        nursery.cancel_scope.cancel()
    (concern,) = await concerns(ask)
    assert (concern.node.id, concern.node.status) == (f"agent:{virtual.name}", "unattended")
    assert await concerns(ask, dismissed=[concern.key]) == []


async def test_the_subagents_of_a_fan_out_are_listed_and_never_silent(virtual, ask, autojump_clock):
    group = await virtual.ask_each(callboard.Agent(ScriptedModel(thinking)), ["a", "b"])
    await trio.sleep(3600)
    assert await concerns(ask) == []
    view = await ask("page.agent", session=virtual.name)
    assert [each.node.detail for each in view.subagents] == ["thinking"] * 2
    assert (await ask("page.job", id="job-2")).agent == view.subagents[1].reach.session
    await group.cancel()


async def test_an_agent_whose_key_is_refused_needs_a_person(virtual, ask, autojump_clock):
    with pytest.raises(callboard.CallboardError):
        await virtual.ask(callboard.Agent(ScriptedModel([KeyRefusedError("bad key")])), "go")
    (concern,) = await concerns(ask)
    assert (concern.severity, concern.node.status) == ("error", "needs_person")
    assert "bad key" in concern.reason


async def test_since_counts_messages_and_approvals(virtual, ask, autojump_clock):
    await virtual.record(Message("user", "seen"))
    seq = (await ask("page.overview")).seq
    model = ScriptedModel([call("job_start", commands=["true"]), "refused"])
    await virtual.ask(callboard.Agent(model, policy=callboard.Policy(ask=lambda _: False)), "go")
    since = {(c.kind, c.status): c.count for c in (await ask("page.overview", since=seq)).since}
    assert (since["message", "added"], since["approval", "denied"]) == (4, 1)


async def test_a_search_pages_through_jobs_and_messages_newest_first(virtual, ask, autojump_clock):
    for _ in range(2):
        await virtual.record(Message("user", "a Needle"), Message("assistant", "hay"))
        await trio.sleep(1)
        await virtual.spawn(trio.sleep, 0, label="needle")
        await trio.sleep(1)
    found, page = [], None
    while page is None or page.before:
        page = await ask("store.search", text="needle", limit=1, before=page and page.before)
        found += [hit.node.id for hit in page.hits]
    transcript = f"agent:{virtual.name}//{virtual.id}"
    assert found == ["job-2", f"{transcript}/2", "job-1", f"{transcript}/0"]


async def test_a_long_result_is_cut_named_and_can_be_read_whole(virtual, ask, autojump_clock):
    text = "é" * 450_000
    asking = Message("assistant", "", (callboard.models.ToolCall("c", "fetch"),))
    await virtual.record(asking, Message("tool", text, call_id="c"))
    (said,) = (await ask("page.transcript", session=virtual.name, limit=1)).messages
    (passage,) = said.passages
    assert (passage.title, passage.more_chars) == ("Result of fetch", 448_000)
    whole, offset = "", 0
    while offset is not None:
        piece = await ask("page.passage", session=virtual.name, position=1, offset=offset)
        whole, offset = whole + piece.text, piece.next
    assert whole == text
    with pytest.raises(feed.RefusedError, match="no message at position 2"):
        await ask("page.passage", session=virtual.name, position=2)


async def test_a_retired_transcript_is_read_only_through_its_own_lineage(
    virtual, virtual_runtime, ask, autojump_clock
):
    old = virtual.id
    await virtual.record(Message("user", "before"))
    await virtual.handoff()
    assert (await ask("page.passage", session=virtual.name, id=old, position=0)).text == "before"
    assert (await ask("page.transcript", session=virtual.name)).messages[0].speaker == "Handoff"
    other = await virtual_runtime.session("other")
    with pytest.raises(feed.RefusedError, match="not one of the sessions of other"):
        await ask("page.transcript", session=other.name, id=old)


async def test_a_context_in_danger_needs_attention_only_while_its_agent_works(
    virtual, ask, autojump_clock
):
    seen = []

    async def script(prompt):
        seen.extend(await concerns(ask))
        return "done"

    await virtual.configure_handoff(max_bytes=1024)
    await virtual.ask(callboard.Agent(ScriptedModel(script)), "x" * 2000)
    assert [(each.severity, each.node.status) for each in seen] == [("warning", "danger")]
    assert await concerns(ask) == []


async def test_an_agent_that_repeats_a_failure_asks_for_a_person(virtual, ask, autojump_clock):
    def script(prompt):
        return "stopped" if prompt.messages[-1].text == "stop" else call("no_such_tool")

    async with trio.open_nursery() as page:  # It counts as open for a moment after it has gone.
        page.start_soon(ask, "page.attend")
        await trio.testing.wait_all_tasks_blocked()
        await soon(lambda: ask("approval.page_is_open"))
        page.cancel_scope.cancel()
    async with asking(virtual, callboard.Agent(ScriptedModel(script))) as end:
        await trio.sleep(3600)
        (concern,) = await concerns(ask)
        assert concern.node.status == "needs_person"
        assert "no_such_tool" in concern.node.detail
        await ask("mail.send", to=virtual.name, text="stop", lane="queue")
    assert end.answer == "stopped"
    assert await concerns(ask) == []
