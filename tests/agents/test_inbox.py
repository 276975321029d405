from callboard.models import call
from tests.agents.scripting import agent_of, texts, turn


async def test_a_call_takes_unread_mail_once_and_then_shows_it_as_read(session):
    assert (await session.call("inbox")).text == "No unread messages."
    id = await session.send("Mind the gap.")
    assert (await session.call("inbox")).text == f"[{id}] From a person:\nMind the gap."
    assert await session.next_wake() is None
    again = (await session.call("inbox")).text
    assert again.startswith("No unread messages.")
    assert "Mind the gap." in again


async def test_a_busy_agent_gets_its_queued_mail_as_the_persons_own_message(session):
    async def script(prompt):
        if turn(prompt) == 0:
            await session.send("Mind the gap.")
        return [call("todo_list"), call("inbox"), prompt.messages[-1].text][turn(prompt)]

    assert await session.ask(agent_of(script), "go") == "Mind the gap."
    assert texts(await session.transcript()) == ["go", "Mind the gap."]
