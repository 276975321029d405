import os
import signal
import sys
from pathlib import Path

import pytest
import trio

import callboard
from tests.support import is_alive, lines_of, run_script, soon

GATED = "until [ -e gate ]; do sleep 0.02; done"
SECRET = "correct-horse-battery"


async def output_of(session, command, **options):
    job = await session.run(command, **options)
    await job.result()
    return await job.output()


def facts(info):
    return info.status, info.exit_code, info.signal


async def test_a_string_goes_to_the_shell(session):
    assert await output_of(session, "echo $((6 * 7)) | tr 4 5") == "52\n"


async def test_a_list_reaches_the_program_word_for_word(session):
    argv = ["printf", "[%s]", "a b", "$HOME", "", "*", "žluť", Path("some/path")]
    assert await output_of(session, argv) == "[a b][$HOME][][*][žluť][some/path]"


async def test_a_command_runs_where_its_caller_is_unless_told(session, tmp_path, monkeypatch):
    (tmp_path / "a b").mkdir()
    assert await output_of(session, ["pwd"]) == f"{tmp_path}\n"
    assert await output_of(session, ["printenv", "PWD"], cwd="a b") == f"{tmp_path}/a b\n"
    monkeypatch.chdir("a b")
    assert await output_of(session, ["pwd"]) == f"{tmp_path}/a b\n"


async def test_a_program_is_found_by_the_commands_own_path_and_directory(session, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/greet").write_text("#!/bin/sh\necho hello\n")
    (tmp_path / "bin/greet").chmod(0o700)
    assert await output_of(session, ["greet"], env={"PATH": tmp_path / "bin"}) == "hello\n"
    assert await output_of(session, ["./greet"], cwd="bin") == "hello\n"
    assert (await (await session.run(["greet"])).wait()).status == "failed"


async def test_env_changes_what_the_caller_has_at_the_start(session, monkeypatch):
    show = 'echo "${KEPT-unset} ${CHANGED-unset} ${DROPPED-unset}"'
    assert await output_of(session, show) == "unset unset unset\n"
    for name in ("KEPT", "CHANGED", "DROPPED"):
        monkeypatch.setenv(name, "old")
    changes = {"CHANGED": "a=b", "DROPPED": None}
    assert await output_of(session, show, env=changes) == "old a=b unset\n"
    assert await output_of(session, show) == "old old old\n"


async def test_an_inherited_value_need_not_be_text(session, monkeypatch):
    monkeypatch.setitem(os.environb, b"LATIN", b"caf\xe9\n\xff")
    job = await session.run(["printenv", "LATIN"])
    await job.result()
    assert await job.raw_output() == b"caf\xe9\n\xff\n"


async def test_environment_values_are_stored_only_in_a_private_file(session, store, monkeypatch):
    monkeypatch.setenv("INHERITED", SECRET)
    for command in ("true", ["no-such-program"]):
        job = await session.run(command, env={"GIVEN": SECRET}, key=str(command))
        assert SECRET not in repr(await job.wait())
    files = [path for path in store.rglob("*") if path.is_file() and "journal" not in path.name]
    [holder] = [path for path in files if SECRET.encode() in path.read_bytes()]
    assert holder.stat().st_mode & 0o777 == 0o600
    # Closing a database file in its owner's process would drop SQLite's locks on it.
    search = await trio.run_process(["grep", "-q", SECRET, *store.glob("journal*")], check=False)
    assert search.returncode == 1


@pytest.mark.parametrize(
    "env", [{"PIN": 80486}, {"PIN": "80486\0"}, {"PIN=80486": ""}, {"PIN": "80486\ud800"}]
)
async def test_a_refused_environment_is_not_quoted(session, env):
    with pytest.raises(callboard.InvalidInputError, match="env") as refusal:
        await session.run("true", env=env)
    assert "80486" not in str(refusal.value)


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("  ", {}, "empty"),
        ([], {}, "empty"),
        ("echo \0", {}, "NUL"),
        ("true", {"timeout": -1}, "timeout: "),
        ("true", {"backoff": -1}, "backoff: "),
        ("true", {"after": 5}, "not a job"),
        ("true", {"timeout_s": 1}, "'timeout_s' is not an option"),
        ("true", {"lasting": True}, "'lasting' is not an option"),
    ],
)
async def test_what_cannot_be_run_is_refused_and_not_stored(session, command, options, cause):
    with pytest.raises(callboard.InvalidInputError, match=cause):
        await session.run(command, **options)
    assert await session.jobs() == []


async def test_a_label_stands_in_for_the_command(session):
    plain = await (await session.run("exit 0")).wait()
    named = await (await session.run("exit 0", label="build")).wait()
    assert (plain.label, named.label, named.command) == ("exit 0", "build", "exit 0")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("exit 0", ("succeeded", 0, None)),
        ("exit 143", ("failed", 143, None)),
        ("kill -TERM $$", ("failed", None, signal.SIGTERM)),
        ("kill -KILL 0", ("failed", None, signal.SIGKILL)),
    ],
)
async def test_an_exit_code_and_a_signal_are_separate_facts(session, command, expected):
    assert facts(await (await session.run(command)).wait()) == expected


async def test_a_time_out_is_neither_a_failure_nor_a_cancel(session):
    info = await (await session.run(["sleep", "600"], timeout=0.05)).wait()
    assert facts(info) == ("timed_out", None, signal.SIGTERM)
    assert info.reason == "timed out after 0.05 s"


async def test_a_cancelled_command_that_exits_cleanly_is_still_cancelled(session):
    job = await session.run(f"trap 'echo tidied; exit 0' TERM; echo ready; {GATED}")
    await session.wait(job.printed("ready"))
    await job.cancel()
    assert facts(await job.info()) == ("cancelled", 0, None)
    assert "tidied" in await job.output()


async def test_a_cancel_after_the_end_changes_nothing(session):
    job = await session.run("exit 3")
    await job.wait()
    await job.cancel()
    assert facts(await job.info()) == ("failed", 3, None)


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        (["no-such-program"], {}, "program 'no-such-program': No such file"),
        (["echo hello"], {}, "pass a string to use the shell"),
        (["/dev/null"], {}, "Permission denied"),
        ("true", {"cwd": "nowhere"}, "nowhere': No such file"),
    ],
)
async def test_a_command_that_cannot_start_fails_alone(session, command, options, cause):
    other = await session.run(GATED)
    with pytest.raises(callboard.JobError, match=cause) as failure:
        await (await session.run(command, **options)).result()
    assert facts(failure.value.info) == ("failed", None, None)
    Path("gate").touch()
    await other.result()


async def test_stdin_is_at_its_end_and_there_is_no_terminal(session):
    assert await output_of(session, ["cat"]) == ""
    job = await session.run(["cat", "/dev/tty"])
    assert (await job.wait()).status == "failed"
    assert "/dev/tty" in await job.output(stream="stderr")


async def test_stdin_takes_more_than_a_pipe_holds(session):
    data = bytes(range(256)) * 4096
    job = await session.run(["cat"], stdin=True)
    await job.write(data)
    assert (await job.info()).silent_s is not None
    await job.close_stdin()
    await job.result()
    await job.close_stdin()
    assert await job.raw_output() == data
    with pytest.raises(callboard.CallboardError, match="has ended or closed its stdin"):
        await job.write("late")


async def test_a_write_that_is_never_read_fails_when_the_command_ends(session):
    job = await session.run(["head", "-c", "1"], stdin=True)
    with pytest.raises(callboard.CallboardError, match="not all was written"):
        await job.write(bytes(2 << 20))


async def test_a_command_has_only_the_three_standard_descriptors(session):
    await session.run(["cat"], stdin=True)
    probe = "import os; print([n for n in range(256) if os.path.exists(f'/dev/fd/{n}')])"
    assert await output_of(session, [sys.executable, "-S", "-c", probe]) == "[0, 1, 2]\n"


def test_no_signal_is_ignored_or_blocked_whatever_the_caller_does():
    done = run_script(
        """
        for number in NUMBERS:
            info = await (await session.run(f"kill -{number} $$")).wait()
            assert info.signal == number, (number, info)
        """,
        prelude="""
        import signal
        NAMES = "HUP INT PIPE TERM USR1 USR2 ALRM".split()
        NUMBERS = [getattr(signal, f"SIG{name}").value for name in NAMES]
        for number in (*NUMBERS, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, (*NUMBERS, signal.SIGCHLD))
        """,
    )
    assert done.returncode == 0, done.stderr


async def test_what_a_command_leaves_running_is_ended_and_listed(session):
    job = await session.run("sleep 600 & echo $!")
    info = await job.wait()
    assert info.ok
    assert [process.pid for process in info.leftovers] == [int(await job.output())]
    assert not is_alive(info.leftovers[0].pid)


async def test_kept_children_run_on_and_can_still_print(session):
    job = await session.run(f"({GATED}; echo late; echo ok > done) & echo $!", keep_children=True)
    info = await job.wait()
    child = int(await job.output())
    assert info.ok
    assert child in [process.pid for process in info.leftovers]
    Path("gate").touch()
    await soon(lambda: lines_of("done") == ["ok"] and not is_alive(child))


async def test_a_cancel_does_not_keep_children(session):
    job = await session.run("sleep 600 & echo $! > pid; wait", keep_children=True)
    [child] = await soon(lambda: lines_of("pid"))
    await job.cancel()
    assert not is_alive(child)


@pytest.mark.parametrize("name", ["deep" * 40, os.fsdecode(b"caf\xe9")], ids=["long", "not-text"])
async def test_any_folder_can_be_a_store(name):
    if sys.platform != "linux" and not name.isascii():
        pytest.skip("this file system takes only UTF-8 names")
    async with callboard.open_runtime(name) as runtime:
        assert await output_of(await runtime.session(), "echo here") == "here\n"


async def test_commands_take_real_time_under_a_virtual_clock(virtual, autojump_clock):
    await trio.sleep(3600)
    job = await virtual.run("sleep 0.1; echo done", timeout=60)
    info = await job.wait()
    assert (info.status, await job.output()) == ("succeeded", "done\n")
    assert info.ended_at >= info.started_at
    sleeper = await virtual.run(["sleep", "600"])
    await sleeper.cancel()
    assert (await sleeper.info()).status == "cancelled"


async def test_a_command_has_its_callers_umask_not_the_keepers(session):
    await (await session.run("true")).wait()
    before = os.umask(0o027)
    try:
        job = await session.run("umask")
    finally:
        os.umask(before)
    await job.wait()
    assert await job.output() == "0027\n"


async def test_surroundings_that_no_program_could_start_in_are_refused(owner):
    session = await owner.session()
    for command, options, cause in [
        ("true", {"env": {"A": "x" * (4 << 20)}}, "env: names and values"),
        ("true", {"cwd": "/" + "x" * 4096}, "cwd: .*4096"),
        (["true", *[""] * (1 << 20)], {}, "at most 1,048,576"),
    ]:
        with pytest.raises(callboard.InvalidInputError, match=cause):
            await session.run(command, **options)
