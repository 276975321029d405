"""`callboard run`, from start to finish."""

import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import CALLBOARD, cli, cli_json, lines_of


def test_stdout_holds_only_what_the_jobs_wrote():
    done = cli("run", "-j", 1, "echo one; echo oops >&2", r"printf 'two\033[0m'")
    assert (done.returncode, done.stdout) == (0, "one\ntwo\x1b[0m")
    assert "\noops\n" in done.stderr
    assert "2 jobs: 2 succeeded" in done.stderr


def test_a_failure_shows_its_tail_and_the_others_go_on():
    done = cli("run", "-q", "seq 30; exit 3", "no-such-program", "touch went-on")
    assert (done.returncode, done.stdout) == (1, "")
    assert "job-1 failed (exit code 3)" in done.stderr
    assert re.findall(r"^    (\d+)$", done.stderr, re.M) == [str(n) for n in range(21, 31)]
    assert "not found" in done.stderr
    assert Path("went-on").exists()


def test_identical_lines_are_separate_jobs_and_a_finished_run_starts_afresh():
    for total in (3, 6):
        assert cli("run", input="echo x >> ledger; false\n" * 3).returncode == 1
        assert len(lines_of("ledger")) == total


def test_a_key_reuses_its_jobs_until_they_are_pruned():
    command = ("run", "--key", "k", "echo x | tee -a ledger")
    cli(*command)
    again = cli(*command)
    assert (again.stdout, lines_of("ledger")) == ("x\n", ["x"])
    assert "1 from an earlier run" in again.stderr
    cli("prune")
    cli(*command)
    assert lines_of("ledger") == ["x", "x"]


def test_a_race_prints_only_the_winner_and_cancels_the_rest():
    slow = "echo half; touch begun; sleep 600"
    quick = "until [ -e begun ]; do sleep 0.01; done; echo whole"
    done = cli("run", "--any", slow, quick)
    assert (done.returncode, done.stdout) == (0, "whole\n")
    assert [job["status"] for job in cli_json("ps")] == ["cancelled", "succeeded"]


def test_a_race_that_nobody_wins_fails():
    done = cli("run", "--any", "echo why; exit 1", "exit 2")
    assert (done.returncode, done.stdout) == (1, "")
    assert "    why" in done.stderr


def test_time_outs_and_retries_show_in_json():
    (slow,) = cli_json("run", "--timeout", 0.1, "sleep 600")
    assert slow["status"] == "timed_out"
    (flaky,) = cli_json("run", "--retries", 1, "test -e tried || ! touch tried")
    assert (flaky["exit_code"], flaky["attempt"]) == (0, 2)


def test_output_is_never_interleaved():
    def taking_turns(me, other):
        turn = f"echo {me}$n; touch {me}$n; until [ -e {other}$n ]; do sleep 0.01; done"
        return f"for n in 1 2 3; do {turn}; done"

    done = cli("run", "-j", 2, taking_turns("a", "b"), taking_turns("b", "a"))
    assert "".join(done.stdout.split()) in ("a1a2a3b1b2b3", "b1b2b3a1a2a3")


def test_short_and_long_outputs_of_many_jobs_are_printed_whole_and_in_turn():
    sizes = [*range(70), 8191, 8192, 8193, 100_000, 3]
    commands = [f"printf '%{size}s' ''; echo {size} >&2" for size in sizes]
    commands[-4] = "printf '%8192s' ''"
    for _ in range(2):  # The second time, all are reported at once.
        done = cli("run", "-j", 1, "--key", "k", *commands)
        assert done.stdout == " " * sum(sizes)
        assert re.findall(r"^\d+$", done.stderr, re.M) == [str(n) for n in sizes if n != 8192]


def test_a_pipe_that_gets_only_a_part_of_the_output_fails_the_run():
    done = cli("run", "--max-output", 1024, "seq 10000")
    assert done.stdout.startswith("1\n") and done.stdout.endswith("\n10000\n")
    assert done.returncode == 2 and "Raise --max-output" in done.stderr
    for view in ((), ("--raw",), ("--grep", "5000")):
        read = cli("logs", "job-1", *view)
        assert read.returncode == 2 and "Raise --max-output" in read.stderr
    assert cli("logs", "job-1", "--tail", 1).returncode == 0
    assert cli("run", "--quiet", "--max-output", 1024, "seq 10000").returncode == 0


def test_a_file_gets_every_byte_of_a_long_output(launch):
    Path("given").write_bytes(given := os.urandom(20_000_000))
    for argv in (["run", "-j", "1", "cat given", "true"], ["logs", "--raw", "job-1"]):
        with open("got", "wb") as got:
            assert launch([CALLBOARD, *argv], stdout=got.fileno()).wait() == 0
        assert Path("got").read_bytes() == given


def test_a_pipe_that_does_not_block_gets_every_byte(launch):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    process = launch([CALLBOARD, "run", "head -c 3000000 /dev/zero"], stdout=writing)
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert len(pipe.read()) == 3_000_000
    assert process.wait() == 0


def test_a_file_from_windows_runs_like_a_clean_one():
    Path("jobs").write_bytes("\ufeffecho é\r\n\r\n  # no\r\n \t\r\necho '#b' # c".encode())
    assert cli("run", "-j", 1, "-f", "jobs").stdout == "é\n#b\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("touch ran".encode("utf-16"), "Save it as UTF-8"),
        (b"touch ran\necho \\\n  more", "Line 2 of jobs ends with a backslash"),
        (b"# touch ran\n", "no commands"),
    ],
)
def test_a_bad_file_runs_nothing(content, cause):
    Path("jobs").write_bytes(content)
    done = cli("run", "-f", "jobs")
    assert done.returncode == 2
    assert cause in done.stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-j", 10**7, "--timeout", -1], r"--timeout: .*--jobs: "),
        (["--key", "", " "], r"--key: .*Command 1: the command is empty"),
        (["-f", "missing"], "Cannot read missing"),
        (["--store", "/dev/null/store"], "Cannot use the store"),
        ([os.fsdecode(b"echo \xff")], "is not UTF-8"),
        (["--", "ls", "-l"], "quote a command"),
    ],
)
def test_bad_arguments_are_refused_in_the_users_words(arguments, cause):
    done = cli("run", *arguments, "touch ran")
    assert done.returncode == 2
    assert re.match(f"callboard: .*{cause}", done.stderr)
    assert not Path("ran").exists()


def test_a_reader_that_leaves_after_the_last_job_leaves_a_finished_run():
    line = f"'{CALLBOARD}' run 'echo x >> ledger; seq 200000' | head -n 1"
    for total in (1, 2):
        done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=90)
        assert (done.stdout, len(lines_of("ledger"))) == ("1\n", total)
        assert "Error" not in done.stderr


def test_a_terminal_gets_a_bar_with_time_left_and_no_escape_of_a_job():
    ours, theirs = pty.openpty()
    loud = "sleep 0.5; printf '\x1b]0;title\x07\x1b[31mred'; exit 1"
    held = "until [ -e gate ]; do sleep 0.01; done"
    command = [CALLBOARD, "run", "-j", "1", loud, held, *["true"] * 30]
    shown, env = b"", {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # Linux ends it with EIO.
            while data := screen.read(4096):
                shown += data
                if b" 1/32 " in shown:
                    Path("gate").touch()
    assert process.returncode == 1
    assert re.search(rb" 1/32 +\S+, about \S+ left +1 failed", shown)
    assert b"\x1b[2Kred\r\n" in shown or b"\nred\r\n" in shown
    assert b"\x1b]" not in shown and b"\x1b[31m" not in shown
