"""A lead and three members finish a board of tickets that depend on each other.

Kill it at any moment and run it again: it goes on from where it was. To start afresh, delete the
folder .callboard. The model is scripted, so it needs no key; for a real one, pass its name to
`Agent`.
"""

import re

import trio

import callboard
from callboard.models import Prompt, ScriptedModel, ToolCall, call

TEAM, REQUEST = "shop", "Build the shop with a team of three."
MEMBERS = ["ann", "bob", "cat"]
NEEDS = {
    "Design the schema": [],
    "Build the catalogue": ["Design the schema"],
    "Build the basket": ["Design the schema"],
    "Build the login": ["Design the schema"],
    "Build the checkout": ["Build the basket", "Build the login"],
    "Write the manual": ["Build the catalogue", "Build the login"],
    "Release": ["Build the checkout", "Write the manual"],
}


async def work_on(subject: str) -> str:
    """Do the work of one ticket."""
    await trio.sleep(0.1)
    return f"Finished: {subject}"


def lead(prompt: Prompt) -> str | ToolCall:
    if f"Team {TEAM}:" not in prompt.card:
        return call("team", action="create", name=TEAM)
    if prompt.messages[-1].is_error:  # A kill cut a call short, so see whether it made its ticket.
        return call("ticket", action="list")
    seen = "\n".join(message.text for message in prompt.messages)
    ids = {subject: id for id, subject in re.findall(r"(ticket-\d+) \[.*\] (.+)", seen)}
    for subject, needs in NEEDS.items():
        if subject not in ids:
            blocked_by = [ids[need] for need in needs]
            return call("ticket", action="create", subject=subject, blocked_by=blocked_by)
    for member in MEMBERS:
        if not re.search(rf"you are lead, with .*\b{member}\b", prompt.card):
            return call("team", action="start", member=member, text="Work through the board.")
    if " 0 tickets are left" in prompt.card:
        return "The board is finished."
    return call("wait_create", ids=[f"board:{TEAM}"])


def member(prompt: Prompt) -> str | ToolCall:
    """The card says what it holds, so neither a restart nor a handoff loses its place."""
    last = prompt.messages[-1].text
    if held := re.search(r"You hold (ticket-\d+): (.+)", prompt.card):
        id, subject = held.groups()
        if last == f"Finished: {subject}":
            return call("ticket", action="complete", ticket_id=id, result=last)
        return call("work_on", subject=subject)
    if last.startswith("No ticket is ready"):
        return "I have nothing to do for now."
    return call("ticket", action="claim")


def reply(prompt: Prompt) -> str | ToolCall:
    if prompt.purpose == "summary":
        return "Working through the board."
    return lead(prompt) if prompt.session == "lead" else member(prompt)


TOOLS = ["team", "wait_create", callboard.tool(work_on, repeatable=True)]


async def main() -> None:
    async with callboard.open_runtime() as rt:
        session = await rt.session("lead")
        print(await session.ask(callboard.Agent(ScriptedModel(reply), tools=TOOLS), REQUEST))
        for ticket in await (await rt.team(TEAM)).tickets():
            print(f"{ticket.holder}: {ticket.subject}")


if __name__ == "__main__":
    trio.run(main)
