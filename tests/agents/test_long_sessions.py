import callboard
from callboard.models import Message, ScriptedModel


def listening(prompts):
    return callboard.Agent(ScriptedModel(lambda p: prompts.append(p.messages) or "Yes."), tools=[])


async def test_an_ask_reads_only_what_is_new(session):
    agent = listening(prompts := [])
    for number in range(3):
        await session.ask(agent, f"Question {number}")
    await session.record(Message("user", "Aside"), Message("assistant", "Noted."))
    await session.ask(agent, "Last")
    assert list(prompts[-1]) == (await session.transcript())[:-1]
    assert prompts[-1][0] is prompts[1][0]


async def test_a_pruned_transcript_is_not_remembered(runtime, session):
    agent = listening(prompts := [])
    for number in range(3):
        await session.ask(agent, f"Question {number}")
    await runtime.prune(everything=True)
    await session.ask(agent, "Afresh")
    await session.ask(agent, "Again")
    assert [message.text for message in prompts[-1]] == ["Afresh", "Yes.", "Again"]
