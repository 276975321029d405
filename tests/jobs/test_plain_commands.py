"""A plain command may be started without bash. Nothing that it does or sees may tell."""

import os
from pathlib import Path

import pytest

BASH = "/bin/bash"
WARM_UP = ["sleep 0"] * 12
"""The first few commands in a setting always get their shell."""
COMMANDS = [
    "env -u CALLBOARD_JOB",
    "  basename  -a 'a b'c '' x=1 'é $HOME *' ",
    "echo --version",
    "'pwd' --version",
    "exit 3",
    "A=1 printenv A",
    "no-such-program 1",
    "''",
    "./named",
    "named",
    "./bare",
    "./locked",
    "./orphan",
    "./killed",
    "/tmp",
    "'%1'",
    "-z",
    "+z",
    "basename" + " a" * 70_000,
    "grep -E '^Sig(Blk|Ign)' /proc/self/status",
]
PROGRAMS = {
    "named": '#!/bin/sh\necho "$0"\n',
    "bare": "echo read by $BASH\n",
    "orphan": "#!/no/such/interpreter\n",
    "killed": "#!/bin/sh\nkill $$\n",
    "%1": "#!/bin/sh\necho not a job\n",
    "-z": "#!/bin/sh\necho not an option\n",
    "+z": "#!/bin/sh\necho not an option\n",
    "A=1": "#!/bin/sh\necho not an assignment\n",
}

pytestmark = pytest.mark.skipif(not os.path.exists(BASH), reason="needs /bin/bash")


async def outcomes(session, commands, **options):
    group = await session.run_all(commands, limit=1, **options)
    found = []
    for job in await group.jobs():
        info = await job.wait()
        lines = (await job.output(stream="stdout") + await job.output(stream="stderr")).splitlines()
        found.append((info.exit_code, info.signal, lines))
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    "env",
    [
        {},
        {"SHLVL": None, "PS1": "$", "IFS": "x", "OLDPWD": "/gone"},
        {"PATH": None},
        {"PATH": ".:/usr/bin:/bin"},
        {"LC_ALL": "no_such_locale"},
        {"BASH_ENV": "./bare"},
        {"BASH_FUNC_basename%%": "() { echo a function; }"},
        {"SHELLOPTS": "xtrace"},
    ],
    ids=" ".join,
)
async def test_a_plain_command_behaves_as_in_bash(session, env):
    for name, text in PROGRAMS.items():
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    Path("locked").write_text(PROGRAMS["named"])
    env = {"PATH": f"{Path.cwd()}/:/usr/bin:/bin", **env}
    plain = await outcomes(session, [*WARM_UP, *COMMANDS], shell=BASH, env=env)
    in_bash = [[BASH, "--noprofile", "--norc", "-c", each] for each in COMMANDS]
    assert plain[len(WARM_UP) :] == await outcomes(session, in_bash, env=env)


@pytest.mark.skipif(not os.path.exists("/proc/self/stat"), reason="needs /proc")
async def test_plain_commands_come_to_be_started_without_bash(session):
    """A process's count of page faults goes on through an exec, so it shows what came before."""
    *_, (_, _, [direct]) = found = await outcomes(session, ["cat /proc/self/stat"] * 12, shell=BASH)
    (_, _, [through_bash]) = found[0]
    assert int(direct.split()[9]) < int(through_bash.split()[9]) - 50


async def test_a_plain_command_knows_its_own_job(session):
    found = await outcomes(session, ["printenv CALLBOARD_JOB"] * 12, shell=BASH)
    assert [lines for _, _, lines in found] == [[f"job-{n}"] for n in range(1, 13)]


@pytest.mark.slow
async def test_a_plain_command_gets_oldpwd_only_while_that_folder_exists(session):
    (before := Path("before").absolute()).mkdir()
    commands = [*WARM_UP, "printenv OLDPWD", "rmdir before", "printenv OLDPWD"]
    *_, gone = await outcomes(session, commands, shell=BASH, env={"OLDPWD": str(before)})
    in_bash = [[BASH, "-c", "printenv OLDPWD"]]
    assert [gone] == await outcomes(session, in_bash, env={"OLDPWD": str(before)})


@pytest.mark.slow
async def test_a_variable_that_bash_computes_is_not_repeated(session):
    commands = [*WARM_UP, *["printenv EPOCHREALTIME"] * 2]
    *_, first, second = await outcomes(session, commands, shell=BASH, env={"EPOCHREALTIME": "0"})
    assert first != second or first == (0, None, ["0"])  # Before version 5 it is any variable.


@pytest.mark.slow
async def test_a_program_that_an_earlier_command_made_is_found_first(session):
    Path("made").write_text("#!/bin/sh\necho made\n")
    commands = [*WARM_UP, "basename a", "cp made basename", "basename a"]
    commands += ["chmod +x basename", "basename a"]
    env = {"PATH": f"{Path.cwd()}:/usr/bin:/bin"}
    found = await outcomes(session, commands, shell=BASH, env=env)
    assert [lines for _, _, lines in found[len(WARM_UP) :: 2]] == [["a"], ["a"], ["made"]]
