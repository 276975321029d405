"""Which shell reads a command, and what a pipeline's status means."""

import json
import sys
from pathlib import Path

import pytest
import trio

import callboard
from tests.support import cli, eventually, lines_of

# Each of these succeeds, and prints what it would in a bash with no options.
SOUND = [
    "yes | head -1",
    "yes | head -1 && echo then",
    "yes | cat |& head -1 || echo else",
    "if yes | grep -q y; then echo found; else echo missed; fi",
    "! yes | grep -q y; echo $?",
    "set -e; first=$(yes | head -1); yes | head -1; echo \"$first $(yes '|)' | head -1)\"",
    "while echo again; do :; done | head -1",
    "for word in a done; do yes $word | head -1 || exit 9; done",
    "set a; for x do yes | head -1; done; for ((i = 0; i < 1; i++)) do yes | head -1; done",
    "if (true) then yes | head -1; fi; if [[ a ]] then { yes | head -1; } fi",
    "f() { yes | head -1; }; function g { yes |\n head -1; }; f && g",
    "case b in a|b) yes | head -1 ;; (c) echo c ;; esac",
    "cat <<'END' | head -1 # it's | no pipe\na | b '\nEND\nyes 2>&1 | head -1",
    "false; echo $? | cat; true | false; echo ${PIPESTATUS[@]} | cat",
    "echo $((1 | 2)) ${x:-a|b} 'a|b' \\| $'\\'|' `echo c | cat` | cat; ((x = 4 | 1)); echo $x",
    "[[ b =~ ^(a|b)$ || -z '' ]] && (yes | head -1) && { yes | head -1; }",
    "a=(1 '|' 2); echo ${a[@]} >| out; cat <(yes | head -1) out | cat",
    "sleep 60 | cat & jobs -p | wc -l; kill %1",
    "f() { yes | head -1; }; export -f f; bash -c f 2>&1",
    "a[1|2]=5; echo ${a[3]}",
    "declare -A m=([a|b]=1); echo ${!m[@]}",
    "cat <<END\na\\\nEND\nb | c\nEND",
    "echo $(case a in a) echo x ;; esac | cat)",
    "shopt -s extglob\necho @(no|such) | cat",
]
FAILING = {
    "false | tail": 1,
    "(exit 3) | cat && echo never": 3,
    "yes | (head -1 >/dev/null; exit 4) | cat": 4,
    "yes | head -1 >/dev/null && (exit 5) | cat": 5,
    "set -e; f() { false; echo never; }; f | cat; echo never": 1,
    "no-such-program 2>/dev/null | cat": 127,
    "sh -c 'kill -9 $$' | cat": 137,
    "echo 'unclosed | cat": 2,
}


async def started_by_a_model(owner, commands):
    reply = await (await owner.session()).call("job_start", {"commands": commands})
    return [await owner.job(id) for id in reply.data["jobs"]]


async def test_a_stage_that_only_met_a_closed_pipe_has_not_failed(owner):
    for command, job in zip(SOUND, await started_by_a_model(owner, SOUND), strict=True):
        info = await job.wait()
        plain = await trio.run_process(["bash", "-c", command], capture_stdout=True)
        assert (info.exit_code, await job.output(stream="stdout")) == (0, plain.stdout.decode()), (
            command
        )
        assert info.command == command


async def test_a_failed_stage_fails_a_models_pipeline(owner):
    for command, job in zip(FAILING, await started_by_a_model(owner, [*FAILING]), strict=True):
        assert (await job.wait()).exit_code == FAILING[command], command
        assert await job.output(stream="stdout") == "", command


async def test_a_model_has_bash_and_is_told_so_and_a_retry_keeps_it(owner):
    [job] = await started_by_a_model(owner, ["(sleep 0.2; echo built; exit 3) &> log | cat"])
    for _ in range(2):
        assert ((await job.wait()).exit_code, lines_of("log")) == (3, ["built"])
        await job.retry()
    assert "For bash" in json.dumps(callboard.tool_schemas("openai"))


async def test_a_model_is_told_that_what_it_left_running_was_ended(owner):
    [job] = await started_by_a_model(owner, ["sleep 600 &"])
    session = await owner.session()
    await session.call("wait_create", {"ids": [job.id]})
    assert "left running ends with it" in await session.next_wake()
    assert "left running" in (await session.call("job_output", {"job_id": job.id})).text


def test_the_command_line_has_bash_as_a_person_knows_it():
    done = cli("run", "false | echo {a,b}")
    assert (done.returncode, done.stdout) == (0, "a b\n")


def test_a_schedule_from_the_command_line_has_bash():
    assert cli("schedule", "add", "--after", "0s", "--command", "echo {a,b} > out").returncode == 0
    assert eventually(lambda: lines_of("out")) == ["a b"]


async def test_a_python_string_goes_to_sh_unless_it_names_a_shell(session):
    for options, name in [({}, "sh"), ({"shell": "bash"}, "bash"), ({"shell": "auto"}, "bash")]:
        job = await session.run("echo $0", **options)
        await job.result()
        assert Path((await job.output()).strip()).name == name
    missing = await (await session.run("true", shell="no-such-shell")).wait()
    assert "no-such-shell" in missing.reason
    with pytest.raises(callboard.InvalidInputError, match="string"):
        await session.run(["true"], shell="bash")


async def test_a_key_does_not_find_what_another_shell_ran(session):
    first = await session.run("true", key="k")
    await first.wait()
    assert await session.run("true", key="k", shell="bash") != first


OUTLASTS_ITS_READER = "import time\nfor n in range(4): print(n); time.sleep(0.05)"


@pytest.mark.parametrize(
    ("program", "code"),
    [
        (OUTLASTS_ITS_READER, 0),
        ("while True: print(0)", 0),
        (f"{OUTLASTS_ITS_READER}\nexit(3)", 3),
        ("print(0); exit(3)", 3),
    ],
)
async def test_python_does_not_fail_for_a_closed_pipe_but_does_for_its_own_reasons(
    owner, program, code
):
    Path("x.py").write_text(program)
    commands = [
        f"{before}{sys.executable} x.py {pipe} head -1"
        for before, pipe in [("", "|"), ("set -e; A=1 ", "2>&1 |"), ("", "|&")]
    ]
    for job in await started_by_a_model(owner, commands):
        assert ((await job.wait()).exit_code, await job.output(stream="stdout")) == (code, "0\n")
