"""An outside agent, as the terminal and the example show it."""

import subprocess
from pathlib import Path

from tests.acp.scripted import Scripted, agent_for
from tests.support import CALLBOARD, cli, cli_json, eventually
from tests.test_examples import example

DIFF = {"type": "diff", "path": "/lexer.py", "oldText": "old\n", "newText": "new \x1b[2J\n"}
EDIT = {"tool": "Edit", "kind": "edit", "content": [DIFF]}
LIMIT = {"error": {"code": -32003, "message": "You have hit your limit."}}


def test_the_terminal_shows_its_words_calls_diffs_fill_and_cost():
    fill = {"used": 50_000, "size": 100_000, "cost": 0.5}
    agent = Scripted(Path.cwd(), [fill, "Porting.", EDIT, {"until": "seen"}, "Ported."])
    command = [CALLBOARD, "agent", "Port it.", "--model", agent.name]
    with open("progress", "w") as progress:
        running = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=progress, text=True)
    try:
        eventually(lambda: "Context: 50% of 100,000 tokens, cost 0.5000" in shown())
    finally:
        Path("seen").touch()
        answer, _ = running.communicate()
    assert answer == "Ported.\n"
    for line in ("Porting.", "-> edit", "Edited /lexer.py", "-old", "+new \\x1b[2J"):
        assert line in shown()


def test_the_terminal_shows_a_reply_that_turns_out_not_to_be_the_answer():
    done = {"mcp": "goal", "input": {"action": "complete", "reason": "green"}}
    agent = Scripted(Path.cwd(), ["Half done."], [done, "Ported."])
    cli("goal", "set", "Port it.", "--session", "port")
    command = [CALLBOARD, "agent", "--session", "port", "--model", agent.name]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert ended.stdout == "Ported.\n" and "Ported." not in ended.stderr
    assert "Half done.\n<- Round 2" in ended.stderr


async def test_an_observer_gets_its_words_and_its_calls_in_order(own_session, tmp_path):
    outside, seen = Scripted(tmp_path, ["One", EDIT, "Two", EDIT, "End"]), []
    await own_session.ask(agent_for(outside, observe=seen.append), "Go.")
    order = "".join(f"<{each.message.role}>" if each.message else each.text for each in seen)
    assert order.endswith("One<assistant><tool>Two<assistant><tool>End<assistant>")


def shown():
    return Path("progress").read_text()


def test_a_limit_outlasts_the_program_that_met_it_until_a_person_lifts_it():
    first, second = Scripted(Path.cwd(), [LIMIT], ["From the first."]), Scripted(Path.cwd())
    options = ["--model", first.name, "--fallback", second.name]
    for prompt in ("one", "two"):
        assert cli_json("agent", prompt, *options)["answer"] == "Done."
    assert len(first.prompts) == 1

    (limit,) = cli_json("usage-limit")
    assert limit["account"] == first.name and "You have hit your limit." in limit["reason"]
    cli("usage-limit", "lift", first.name)
    assert cli_json("agent", "three", *options)["answer"] == "From the first."


def test_the_example_hands_off_and_falls_back():
    first = Scripted(Path.cwd(), [EDIT, LIMIT])
    done = example("outside_agent", "Port it.", first.name, Scripted(Path.cwd()).name)
    lines = done.stdout.splitlines()
    assert lines[0] == "Edited /lexer.py", done.stderr
    assert "takes over" in lines[1] and lines[2] == "Done."
