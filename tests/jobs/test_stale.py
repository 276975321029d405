"""A broken-off run resumes by itself only if nothing has changed."""

import asyncio
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import trio

import callboard
from callboard import StaleError
from callboard.models import ScriptedModel
from tests import warm
from tests.support import CALLBOARD, GATE, cli, cli_json, eventually, lines_of, script


class BrokenOffError(Exception):
    pass


@pytest.fixture(autouse=True)
def project(_own_folder, tmp_path, monkeypatch):
    """What is beside it, such as `../go`, is not under the working directory."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def track(**files):
    for name, text in files.items():
        Path(name).write_text(text)
    Path(".gitignore").write_text("ignored*\n")
    git("init")
    git("add", ".")


def broken_off(body, **options):
    """Run `body(session)` in a block that ends by an exception. Returns what it returned."""
    with suppress(BrokenOffError), callboard.sync.open_runtime(".callboard", **options) as rt:
        value = body(rt.session("test"))
        raise BrokenOffError
    return value


def command(text="true", **options):
    def body(session):
        job = session.run(text, key="step", **options)
        job.wait()
        return job.id

    return body


def read_number(path):
    return int(Path(path).read_text())


def test_a_resume_says_in_one_line_what_it_reuses(capsys):
    def body(session):
        return [session.spawn(abs, n, key=f"k{n}").result() for n in range(3)]

    broken_off(body)
    assert capsys.readouterr().err == ""
    broken_off(body)
    (line,) = capsys.readouterr().err.splitlines()
    assert "Resuming run-1" in line
    assert "s ago" in line
    assert "3 succeeded" in line


@pytest.mark.parametrize("folder", [".", ".."])
@pytest.mark.parametrize(("resume", "expected"), [("keep", [1, 200]), ("redo", [100, 200])])
def test_a_map_over_changed_files_stops_until_it_is_told(folder, resume, expected):
    paths = [Path(folder, "a.txt"), Path(folder, "b.txt")]

    def body(session):
        group = session.map(read_number, paths, key="read")
        return group.results() if session.wait(group).ok else None

    for path, text in zip(paths, ["1", "oops"], strict=True):
        path.write_text(text)
    assert broken_off(body) is None
    for path, text in zip(paths, ["100", "200"], strict=True):
        path.write_text(text)
    for _ in range(2):
        with pytest.raises(StaleError, match=r"a\.txt.*CALLBOARD_RESUME=keep.*=redo"):
            broken_off(body)
    assert broken_off(body, resume=resume) == expected
    assert broken_off(body) == expected  # The answer stands for the next run too.


def test_the_readme_s_ten_lines_stop_and_name_the_broken_file(launch):
    readme = Path(__file__).parents[2].joinpath("README.md").read_text()
    Path("ten.py").write_text(readme.split("```python\n")[1].split("```")[0])
    Path("tests").mkdir()
    Path("tests/test_a.py").write_text("import calc\ndef test(): assert calc.TWO == 2")
    Path("tests/test_b.py").write_text(f"import os\ndef test(): os.system('cd ..; {GATE}')")
    Path("calc.py").write_text("TWO = 2")
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    first = launch([sys.executable, "ten.py"], env=env)
    eventually(lambda: "succeeded" in cli("ps").stdout)
    first.send_signal(2)
    first.wait()
    Path("calc.py").write_text("TWO = 2 + 1")
    Path("../go").touch()

    refused = warm.run([sys.executable, "ten.py"], env=env)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "has changed: the file calc.py." in refused.stderr
    redone = warm.run([sys.executable, "ten.py"], env=env | {"CALLBOARD_RESUME": "redo"})
    assert (redone.returncode, "1 failed" in redone.stdout) == (1, True)


SOURCE = """
RATE, calls = 2, 0
def scale(n): return n * RATE
def make(offset):
    def work(n, base=10):
        global calls
        calls += 1
        return scale(n) + offset + base
    return work
work = make(5)
"""


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("+ offset", "- offset", "the code of work"),
        ("n * RATE", "n + RATE", "the code of scale"),
        ("= 2,", "= 3,", "the value of RATE"),
        ("make(5)", "make(6)", "the value of offset"),
        ("base=10", "base=11", "the value of base"),
        ("2, 0\n", "2, 7  # Only state, lines and comments differ.\n\n", None),
    ],
)
def test_a_function_s_code_and_constants_count(old, new, named):
    def run(source):
        exec(source, space := {"__name__": "program"})
        return broken_off(lambda s: (job := s.spawn(space["work"], 1, key="k"), job.wait())[0].id)

    first = run(SOURCE)
    if named is None:
        assert run(SOURCE.replace(old, new)) == first
    else:
        with pytest.raises(StaleError, match=f"changed: {named}\\."):
            run(SOURCE.replace(old, new))


def test_the_script_s_arguments_count():
    argv = script("await (await session.run('true', key='k')).wait(); crash()")
    warm.run([*argv, "staging"])
    assert "changed: the script's arguments." in warm.run([*argv, "prod"]).stderr


def test_the_environment_counts_but_for_secrets_and_what_each_start_sets(monkeypatch):
    names = (
        "TERM TMUX_PANE SSH_TTY SHLVL OLDPWD INVOCATION_ID HOSTNAME GITHUB_RUN_ID CI_JOB_ID "
        "XDG_SESSION_ID KUBERNETES_PORT GITHUB_TOKEN DB_PASSWORD"
    )
    monkeypatch.setenv("TARGET", "staging-cluster")
    first = broken_off(lambda s: (job := s.spawn(abs, 1, key="k"), job.wait())[0].id)
    for name in names.split():
        monkeypatch.setenv(name, "another-value-12345")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{os.environ['PATH']}")
    assert broken_off(lambda s: s.spawn(abs, 1, key="k").id) == first

    monkeypatch.setenv("TARGET", "production-cluster")
    with pytest.raises(StaleError, match=r"changed: the variable TARGET\.") as refusal:
        broken_off(lambda s: s.spawn(abs, 1, key="k"))
    stored = b"".join(p.read_bytes() for p in Path(".callboard").rglob("*") if p.is_file())
    assert b"-cluster" not in stored + str(refusal.value).encode()


@pytest.mark.parametrize(
    ("job", "change", "named"),
    [
        ("echo 2 > tracked", "true", "the file tracked"),
        ("rm tracked", "true", "the file tracked"),
        ("echo 2 > output", "true", None),
        ("echo 2 > output", "echo 3 > output", "the file output"),
        ("echo 2 > output", "rm output", r"the folder \."),
        ("true", "echo 2 > new; touch -d 2001-01-01 new", "the file new"),
        ("true", "echo 2 > ignored; git status", None),
        ("true", "mkdir __pycache__; touch __pycache__/a.pyc", None),
        ("test -e ignored || true", "echo 2 > ignored", "the file ignored"),
        ("true --data=../data", "echo 2 > ../data", "the file /.*/data"),
    ],
)
def test_which_files_count(job, change, named):
    track(tracked="1")
    first = broken_off(command(f"sleep 0.02; {job}"))
    subprocess.run(change, shell=True, check=True, capture_output=True)
    if named is None:
        assert broken_off(command(f"sleep 0.02; {job}")) == first
    else:
        with pytest.raises(StaleError, match=f"changed: {named}\\. "):
            broken_off(command(f"sleep 0.02; {job}"))


@pytest.mark.slow
def test_reaching_the_search_s_bound_counts_as_a_change():
    for folder in range(101):
        os.mkdir(f"d{folder}")
        Path(f"d{folder}/file").touch()
        for link in range(1000):
            os.link(f"d{folder}/file", f"d{folder}/{link}")
    broken_off(command())
    with pytest.raises(StaleError, match="more than 100,000"):
        broken_off(command())


KILLED = """
    await (await session.spawn(abs, 1, key="first")).wait()
    await (await session.spawn(work, key="second")).wait()
"""
WORK = """
    def work():
        time.sleep(0.05)
        open("output", "w").close()
        crash()
"""


@pytest.mark.parametrize("daemon", [False, True])
def test_a_killed_run_s_own_output_and_logs_do_not_count_but_a_later_edit_does(daemon):
    line = shlex.join(script(KILLED, prelude=WORK, store=".callboard"))
    if daemon:
        assert cli("run", "--detach", "true").returncode == 0

    def run(redirection):
        subprocess.run(f"exec {line} {redirection}", shell=True, check=False, capture_output=True)

    run("> first.log 2>&1")
    run("2>&1 | tee second.log")
    assert "Resuming" in Path("second.log").read_text()
    eventually(lambda: len(list(Path(".callboard").glob("*.died"))) == 2)
    trio.run(trio.sleep, 0.02)  # A tick of the clock that stamps files.
    Path("output").write_text("edited")
    run("> third.log 2>&1")
    assert "has changed: the file output." in Path("third.log").read_text()


def test_what_a_resumed_run_writes_does_not_stop_its_later_keys():
    def body(session):
        session.run("sleep 0.02; date > output; false", key="redone").wait()
        return command("cat output")(session)

    assert broken_off(body) == broken_off(body)


def test_nothing_is_refused_unless_it_would_be_reused():
    failed = broken_off(command("false"))
    Path("new").touch()
    assert broken_off(command("false")) != failed


@pytest.mark.parametrize("ending", ["raise", "pass"])
def test_a_refusal_part_way_leaves_the_old_run_as_it_was(launch, ending):
    body = f"""
        gate = await session.run("cd ..; {GATE}", key="gate")
        failed = await session.run("false", key="failed")
        await failed.wait()
        try:
            last = await session.spawn(work, key="last")
        except callboard.StaleError:
            print("refused")
            {ending}
        else:
            await last.wait()
            print(gate.id, (await gate.info()).status, failed.id, last.id)
            crash()
    """
    prelude = "N = sys.stdin.read()\ndef work(): return N"
    argv = script(body, prelude=prelude)
    first = warm.run(argv, "1").stdout
    assert "running" in first
    assert [warm.run(argv, "2").stdout for _ in range(2)] == ["refused\n"] * 2
    assert warm.run(argv, "1").stdout == first


@pytest.mark.parametrize("host", [callboard, callboard.aio, callboard.sync])
def test_every_way_in_refuses_an_unknown_answer(host, monkeypatch):
    async def enter(opened):
        async with opened:
            pass

    def open_with(function, **options):
        opened = function(".callboard", **options)
        if host is callboard.sync:
            opened.__enter__()
        elif host is callboard.aio:
            asyncio.run(enter(opened))
        else:
            trio.run(enter, opened)

    with pytest.raises(callboard.InvalidInputError, match="'keep' or 'redo', not True"):
        open_with(host.connect, resume=True)
    monkeypatch.setenv("CALLBOARD_RESUME", "yes")
    with pytest.raises(callboard.InvalidInputError, match="CALLBOARD_RESUME is 'keep' or"):
        open_with(host.open_runtime)


COMMANDS = ("echo ran >> ran", f"echo began >> began; cd ..; {GATE}")


@pytest.fixture
def killed(launch):
    track(source="1")
    process = launch([CALLBOARD, "run", *COMMANDS])
    eventually(lambda: lines_of("began") and "succeeded" in cli("ps").stdout)
    process.kill()
    process.wait()
    Path("source").write_text("2")


def test_the_command_line_exits_2_and_offers_its_flags(killed):
    refused = cli("run", *COMMANDS)
    assert refused.returncode == 2
    assert all(part in refused.stderr for part in ("the file source", "--resume", "--fresh"))
    assert cli("run", "--resume", "--fresh", *COMMANDS).returncode == 2
    Path("../go").touch()
    assert cli("run", "--resume", "-j", "3", *COMMANDS).returncode == 0
    assert (lines_of("ran"), lines_of("began")) == (["ran"], ["began"])


def test_on_a_terminal_it_asks_and_redo_ends_the_old_commands(killed):
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal, open(theirs) as tty:
        terminal.write(b"what\nredo\n")
        with subprocess.Popen([CALLBOARD, "run", *COMMANDS], stdin=tty, stderr=tty) as process:
            try:
                eventually(lambda: len(lines_of("began")) == 2)
            finally:
                Path("../go").touch()
        assert b"the file source" in terminal.read(4096)
    assert (process.returncode, lines_of("ran")) == (0, ["ran", "ran"])
    assert sorted(job["status"] for job in cli_json("ps")) == ["cancelled", *["succeeded"] * 3]


def test_a_lasting_key_is_reused_whatever_changed_and_gives_its_age():
    assert "ago" not in cli("run", "--key", "once", "echo ran >> ran").stderr
    Path("new").touch()
    for detach in ([], ["--detach"]):
        again = cli("run", "--key", "once", *detach, "echo ran >> ran")
        assert (again.returncode, lines_of("ran")) == (0, ["ran"])
        assert "reused 1 job, started" in again.stderr
        assert "s ago" in again.stderr
    assert "another key" in cli("run", "--key", "once", "--fresh", "true").stderr


def test_a_tool_s_key_is_reused_whatever_changed_and_gives_its_age():
    def body(session):
        return session.call("job_start", {"commands": ["true"], "key": "once"})

    first = broken_off(body)
    Path("new").touch()
    again = broken_off(body)
    assert (again.data["jobs"], "ago" in first.text) == (first.data["jobs"], False)
    assert re.search(r"reused job-1, started \d+ s ago", again.text)


def test_agents_go_on_whatever_changed():
    agent = callboard.Agent(ScriptedModel(["an answer"]))

    def body(session):
        return session.ask_each(agent, ["a question"], key="k").results()

    assert broken_off(body) == ["an answer"]
    Path("new").touch()
    assert (broken_off(body), agent.model.calls) == (["an answer"], 1)


def test_a_file_behind_a_link_to_a_folder_counts():
    Path("../library").mkdir()
    Path("../library/code.py").write_text("1")
    Path("../library/loop").symlink_to(".")
    Path("library").symlink_to("../library")
    assert broken_off(command()) == broken_off(command())
    Path("../library/code.py").write_text("2")
    with pytest.raises(StaleError, match=r"library/code\.py"):
        broken_off(command())


@pytest.mark.parametrize("name", ["data/ignored.csv", "data/2024/ignored.csv"])
def test_an_ignored_file_counts_in_a_folder_that_the_arguments_name(name):
    Path("data/2024").mkdir(parents=True)
    Path("data/ignored_packages").mkdir()
    Path(name).write_text("1")
    track(**{"data/README": ""})
    first = broken_off(command("ls data"))
    Path("data/ignored_packages/index.js").write_text("")
    assert broken_off(command("ls data")) == first
    Path(name).write_text("2")
    with pytest.raises(StaleError, match=name):
        broken_off(command("ls data"))


def test_a_module_of_the_users_counts_wherever_it_lies():
    Path("../rates.py").write_text("RATE = 1")
    Path("../bill.py").write_text(
        "import sys, callboard.sync, rates\n"
        "with callboard.sync.open_runtime('.callboard') as rt:\n"
        "    print(rt.session('s').spawn(lambda: rates.RATE, key='rate').result())\n"
        "    sys.exit(1)\n"
    )

    def run():
        return subprocess.run(
            [sys.executable, "../bill.py"], capture_output=True, text=True, check=False
        )

    assert run().stdout == run().stdout == "1\n"
    Path("../rates.py").write_text("RATE = 20")
    refused = run()
    assert refused.stdout == ""
    assert re.search(r"has changed: the file \S+/rates\.py", refused.stderr)


async def cut_off_order(charges, *, resume=None, charging=True, prune=False):
    """The block finishes while the function is live."""
    reached = trio.Event()

    async def order():
        if charging:
            charge = await session.spawn(abs, 1, key="charge")
            await charge.result()
            charges.add(charge.id)
        reached.set()
        await trio.sleep_forever()

    async with callboard.open_runtime(".callboard", resume=resume) as runtime:
        if prune:
            await runtime.prune()
        session = await runtime.session("test")
        await session.spawn(order, key="order")
        await reached.wait()


@pytest.mark.parametrize("prune", [False, True])
async def test_what_a_cut_off_function_kept_is_checked_for_changes(prune):
    charges = set()
    await cut_off_order(charges)
    await cut_off_order(charges, prune=prune)
    await trio.sleep(0.02)  # The clock that stamps files is coarse.
    Path("prices.txt").write_text("2")
    for _ in range(2):
        with pytest.raises(StaleError, match=r"prices\.txt"):
            await cut_off_order(charges, prune=prune)
    await cut_off_order(charges, resume="keep")
    await cut_off_order(charges)
    assert len(charges) == 1


async def test_a_cut_off_function_that_kept_nothing_starts_without_a_word(capsys):
    await cut_off_order(set(), charging=False)
    await trio.sleep(0.02)
    Path("prices.txt").write_text("2")
    await cut_off_order(set(), charging=False)
    assert capsys.readouterr().err == ""


def test_removing_a_named_file_outside_the_working_directory_counts():
    Path("../inputs").mkdir()
    Path("../inputs/a.csv").write_text("1")
    body = command("cat ../inputs/a.csv")
    assert broken_off(body) == broken_off(body)
    Path("../inputs/a.csv").unlink()
    with pytest.raises(StaleError, match=r"the folder \S+/inputs"):
        broken_off(body)
