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
]
PROGRAMS = {
    "named": '#!/bin/sh\necho "$0"\n',
    "bare": "echo read by $BASH\n",
    "orphan": "#!/no/such/interpreter\n",
    "killed": "#!/bin/sh\nkill $$\n",
    "%1": "#!/bin/sh\necho not a job\n",
    "A=1": "#!/bin/sh\necho not an assignment\n",
}

pytestmark = pytest.mark.skipif(not os.path.exists(BASH), reason="needs /bin/bash")


async def outcomes(session, commands, **options):
    group = await session.run_all(commands, limit=1, **options)
    found = []
    for job in await group.jobs():
        info, lines = await job.wait(), (await job.output()).splitlines()
        found.append((info.exit_code, info.signal, sorted(lines)))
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
