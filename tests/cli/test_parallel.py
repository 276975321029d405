"""`callboard run` with input, beside GNU parallel."""

import json
import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

from tests import warm
from tests.support import CALLBOARD, GATE, cli, cli_json, eventually, installed, lines_of

CPUS = os.cpu_count()
NAMES = [
    *(b"plain.txt", b"two  words.tar.gz", b"it's", b'say "hi"', b"line\nbreak.x", b"ends\n"),
    *(
        b"-n",
        b"--help",
        b"caf\xe9/\xff\\.bin",
        "é/日本.語".encode(),
        b"a.b/c",
        b".rc",
        b"a//b/",
        b"/",
    ),
    *(b"$(touch ran)", b"`touch ran`", b"';touch ran;'", b'";touch ran;"', b"*", b"~", b"\\"),
    *(b"x\nEOF\ntouch ran\n", b"EOF", b"\ttab", b"{} {#}", b"2", b"a=b", b"#", b"\x01\x7f\r"),
]
LISTED = b"".join(name + b"\0" for name in NAMES)
TAGS = [name.rstrip(b"\r") for name in NAMES]
"""GNU parallel puts a tag after a CR too, even in the middle of a CRLF."""


def output_of(*argv, input=b"", **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with warm.start(argv, **pipes, **options) as process:
        out, err = process.communicate(input, timeout=90)
    assert process.returncode == 0, err
    return out


def parallel(*arguments, **options):
    env = {**os.environ, "PARALLEL_HOME": os.getcwd(), "PARALLEL_SHELL": "/bin/bash"}
    return output_of(installed("parallel"), *arguments, env=env, **options)


@pytest.mark.parametrize(
    ("arguments", "input"),
    [
        (["-0", "-k", r"printf '%s\0' {} {.} {/} {//} {/.} {#} x{}y"], LISTED),
        (["-k0", "--tag", r"printf '1\n%s\n\nno end'"], b"\0".join(TAGS)),
        (["-k0", "--lb", "--tag", r"printf '<%s>\n'", ":::", *map(os.fsdecode, TAGS)], b""),
        (["-kj2", "echo", "-n", "{2}", "{1.}", "{}", ":::", "a.b", "c d", "::::", "-"], b"1\n2"),
        (["-k", "-I", "@", "echo {} @ {.}"], b" a.b \n#c\n"),
        (["-k", "--dry-run", "gzip {} > {/.}.gz"], b"a/b.c\nd e\nit's here\n"),
        (["-k", "--tag", ":::", "echo a", "echo b"], b""),
        (["echo {}"], b""),
    ],
    ids=["parts", "tags", "words", "sources", "-I", "dry", "commands", "empty"],
)
def test_it_prints_what_gnu_parallel_prints(arguments, input):
    ours = output_of(CALLBOARD, "run", *arguments, input=input)
    assert ours == parallel(*arguments, input=input)
    assert not Path("ran").exists()


PLACES = [
    r"printf '%s\0' {}",
    r"printf '%s\0' '{}'",
    r'x=; printf "%s\0" "$x{}"',
    r"x=; printf '%s\0' $x{}>&1 # {}",
    r"""x="$(case a in a) printf %s. "{}";; esac)"; printf '%s\0' "${x%.}" """,
    "x=$(cat <<-EOF\n\t{}\n\t.\n\tEOF\n); printf '%s\\0' \"${x%??}\"",
    r"""sh -c 'printf "%s\0" {}'""",
    r"""env bash -o pipefail -ec "printf '%s\0' '{}'" """,
    r"""sh -c 'sh -c "printf \"%s\\0\" \"{}\""'""",
    r"""sh -c 'printf "%s\0" "$1"' sh {} | sed -n p""",
    r"""sh -c 'printf "%s\0" "$2"' sh -c {}""",
]


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_name_stays_text_wherever_it_stands(shell):
    names = [*NAMES, b""]
    listed = LISTED + b"\0"
    commands = output_of(CALLBOARD, "run", "-0", "--dry-run", "\n".join(PLACES), input=listed)
    printed = output_of(shell, input=commands)
    assert printed.split(b"\0")[:-1] == [name for name in names for _ in PLACES]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("command", "name", "reason"),
    [
        ("echo `echo {}`", "a b", "backquotes"),
        ("echo $(( {} + 1 ))", "a[$(touch ran)]", "arithmetic"),
        ("[[ 1 && {} -eq 7 ]] && echo 7", "a[$(touch ran)]", "arithmetic"),
        ("echo ${unset:-{}}", "a b", "inside ${...}"),
        ("eval echo {}", "a;b", "eval reads"),
        ("timeout 9 python3 -c 'print({})'", "a b", "python3 reads"),
        ("awk -v a={} 'BEGIN { print {} }'", "a b", "awk reads"),
        ('sh -c "cd $PWD; echo {}"', "a b", "has expansions"),
        ("echo echo {} | sh", "a;b", "sh may read"),
        ("sh <<EOF\necho {}\nEOF", "a;b", "sh may read"),
        ("cat <<'EOF'\n{}\nEOF", "EOF", "here-document"),
        ("cat <<EOF\n$(echo {})\nEOF", "a\nEOF\nb", "here-document"),
        ("echo $[ {} ]", "a b", "cannot follow"),
    ],
)
def test_where_a_name_would_be_code_only_a_plain_one_is_taken(command, name, reason):
    refused = cli("run", command, ":::", "7", name)
    assert refused.returncode == 2
    assert "Input 2" in refused.stderr and reason in refused.stderr
    assert not Path(".callboard").exists()
    filled = cli("run", "--dry-run", command, ":::", "7").stdout
    assert output_of("bash", "-c", filled).strip() in (b"7", b"8")


@pytest.mark.parametrize(
    ("command", "is_code"),
    [
        ("make >& {}.log", True),
        ("make &> {}.log 2>&1", False),
        ("sed -Ei 's/a/{}/' list", True),
        ("sed -E -n 's/a/{}/p' list", True),
        ("sed -e s/a/b/ -E {}", False),
        ("perl -0ne 'print {}'", True),
        ("perl -pe'print {}'", True),
        ("node -p '{}'", True),
        ("php -r 'echo {};'", True),
        ("poetry run python -c 'print({})'", True),
        ("ruby -r ./setup.rb -e 'p {}'", True),
        (r"find . -exec sh -c : \; -exec sh -c 'eval {}' \;", True),
        ("python -u train.py -c {}", False),
        ("read -r {} < list", True),
        ("read -r line < {}", False),
        ("export {}=1", True),
        ("export NAME={}", False),
        ("printf -v {} %s 1", True),
        ("printf -v name %s {}", False),
        ("[ -v {} ]", True),
        ("[ -f {} ]", False),
        ("env -S 'gzip {}'", True),
        ("env A=1 gzip {}", False),
        ("sqlite3 -csv db \"select '{}'\"", True),
        ("sqlite3 -csv {} .tables", False),
    ],
)
def test_code_is_told_from_the_arguments_beside_it(command, is_code):
    tried = cli("run", "--dry-run", command, ":::", "a b")
    assert (tried.returncode, "might not stay text" in tried.stderr) == (2 * is_code, is_code)


def test_a_list_from_windows_gives_the_same_names():
    Path("list").write_bytes("\ufeffé a\r\n\r\n \r\n\ufeff\r\n\ufeff#b".encode())
    with open("list") as listed:
        line = [CALLBOARD, "run", "-k", "echo [{}]"]
        assert subprocess.check_output(line, stdin=listed, text=True) == "[é a]\n[#b]\n"


@pytest.mark.parametrize(
    ("arguments", "input", "cause"),
    [
        (["touch {}"], "a\0b\0", "add -0"),
        (["touch {}"], "a\n" * 250_001, "at most 250,000"),
        (["touch {}", "ls {}"], "a\n", "one command"),
        (["touch {%}", ":::", "a"], "", "{%} is not supported"),
        (["touch", ":::", "a", ":::+", "b"], "", ":::+ is not supported"),
        (["touch", "::::", "missing"], "", "Cannot read missing"),
        (["-j", "many", "touch a"], "", "--jobs takes"),
        (["--halt", "now,fail=3", "touch a"], "", "--halt takes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_runs_nothing(arguments, input, cause):
    done = cli("run", *arguments, input=input)
    assert (done.returncode, os.listdir()) == (2, [])
    assert cause in done.stderr


def test_a_command_with_no_input_keeps_its_braces():
    Path("a").touch()
    finding = "find a -exec echo ${unset:-found} {} +"
    assert cli("run", finding).stdout == "found a\n"
    assert cli("run", "echo '{}'").stdout == "{}\n"
    assert cli("run", "echo ${#} \\{}", input="unread\n").stdout == "0 {}\n"
    assert cli("run", input="echo {}\n").stdout == "{}\n"
    ours, theirs = pty.openpty()
    with open(ours), open(theirs):
        for stdin in (subprocess.DEVNULL, theirs):
            assert subprocess.check_output([CALLBOARD, "run", "echo {}"], stdin=stdin) == b"{}\n"


@pytest.mark.parametrize(
    "commands",
    [
        ["find . -exec wc {} +"],
        [r"find . -execdir mv {} {}.old \; -o -exec rm '{}' ';'"],
        ["ls | xargs -P 2 -I{} sh -c 'echo {}; rm {}'"],
        ["ls | parallel gzip {.}"],
        ["fd -e jpg -x convert {} {.}.png"],
        ["make all", "curl -d '{}' localhost"],
    ],
)
def test_braces_that_cannot_be_ours_leave_the_input_of_a_loop_alone(commands):
    assert cli_json("run", "--dry-run", *commands, input="the loop's next line\n") == commands


@pytest.mark.parametrize(
    "command",
    [
        "callboard logs {}",
        "cmake --build . --parallel {}",
        "cat list | xargs grep -i {}",
        "cat list | xargs -I @ cp @ {}",
        r"find . -exec true \; && echo {}",
    ],
)
def test_a_placeholder_beside_such_a_program_is_filled(command):
    assert cli_json("run", "--dry-run", command, input="a\n") == [command.replace("{}", "a")]


def test_a_command_given_word_by_word_is_not_run_without_its_input():
    line = [CALLBOARD, "run", "touch", "-c", "{}"]
    done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, os.listdir()) == (2, [])
    assert "no input for {}" in done.stderr


def test_input_that_nothing_asks_for_is_mentioned_and_left():
    reading, writing = os.pipe()
    os.write(writing, b"a\n")
    with open(reading) as pipe:
        os.close(writing)
        line = [CALLBOARD, "run", "--dry-run", "gzip"]
        done = subprocess.run(line, stdin=pipe, capture_output=True, text=True, check=True)
        assert (done.stdout, pipe.read()) == ("gzip\n", "a\n")
    assert "stdin is not read" in done.stderr


@pytest.mark.parametrize(
    ("jobs", "limit"),
    [("0", None), ("+0", CPUS), ("-1", max(1, CPUS - 1)), ("200%", 2 * CPUS), ("1%", 1)],
)
def test_the_limit_may_be_none_or_relative_to_the_cpus(jobs, limit):
    assert cli("run", "-j", jobs, "true").returncode == 0
    events = map(json.loads, cli("export").stdout.splitlines())
    (queued,) = [event for event in events if event["type"] == "job.queued"]
    assert queued["terms"].get("limit") == limit


def test_a_silent_pipe_is_mentioned_and_still_read_to_its_end(launch):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = launch([CALLBOARD, "run", "echo got {}"], **pipes)
    said = "".join(process.stderr.readline() for _ in range(3))
    assert "silent" in said and "< /dev/null" in said and ":::: -" in said
    assert not Path(".callboard").exists()
    assert process.communicate("late\n", timeout=60)[0] == "got late\n"


def test_100_000_inputs_are_filled():
    done = cli("run", "--dry-run", "echo {#} {}", input="a b\n" * 100_000)
    assert done.stdout.endswith("echo 99999 'a b'\necho 100000 'a b'\n")


def test_keep_order_holds_back_a_job_that_ends_early(launch):
    command = f"if [ {{}} = a ]; then {GATE}; fi; echo {{}}"
    process = launch([CALLBOARD, "run", "-k", "-j", "2", command, ":::", "a", "b"])
    eventually(lambda: "succeeded" in cli("ps").stdout)
    Path("go").touch()
    assert process.communicate(timeout=60)[0] == "a\nb\n"


def test_a_lone_command_is_live_but_a_pipe_gets_no_failed_attempt(launch):
    process = launch([CALLBOARD, "run", f"printf early; {GATE}; echo ' late'"])
    assert process.stdout.read(5) == "early"
    Path("go").touch()
    assert process.stdout.read() == " late\n"
    assert cli("run", "--retries", 1, "echo try; test -e tried || ! touch tried").stdout == "try\n"


def test_line_buffer_prints_whole_lines_of_running_jobs(launch):
    command = f"printf '1\\nhalf'; {GATE}; echo ' of' {{}}"
    process = launch([CALLBOARD, "run", "--lb", "--tag", "-j", "2", command, ":::", "a", "b"])
    assert {process.stdout.readline() for _ in "ab"} == {"a\t1\n", "b\t1\n"}
    Path("go").touch()
    assert sorted(process.stdout) == ["a\thalf of a\n", "b\thalf of b\n"]


def test_a_terminal_gets_live_lines_and_no_escape_of_a_name(launch):
    ours, theirs = pty.openpty()
    line = [CALLBOARD, "run", "--tag", f"echo early; {GATE} # {{}}", ":::", "\x1b]0;x\x07"]
    process, shown = launch(line, stdout=theirs), b""
    with open(ours, "rb", buffering=0) as screen, open(theirs):
        while b"\n" not in shown and select.select([screen], [], [], 60)[0]:
            shown += screen.read(4096)
        Path("go").touch()
        assert (process.wait(60), shown) == (0, b"\\x1b]0;x\\x07\tearly\r\n")


@pytest.mark.parametrize("halt", [["--halt", "now,fail=1"], ["--halt=soon,fail=1"], ["--halt"]])
def test_nothing_starts_after_the_failure_that_halts(halt):
    names = [str(number) for number in range(1, 300)]
    done = cli("run", "-j", 1, *halt, "echo {} >> ledger; [ {} != 2 ]", ":::", *names)
    assert (done.returncode, lines_of("ledger")) == (1, ["1", "2"])
    assert "297 cancelled" in done.stderr and len(done.stderr.splitlines()) < 10


@pytest.mark.parametrize(("when", "status"), [("now", "cancelled"), ("soon", "succeeded")])
def test_halting_soon_lets_running_jobs_finish_even_with_no_client(when, status, launch):
    cli("run", "--detach", "-j", 2, "--halt", f"{when},fail=1", GATE, "false", "touch ran")
    cli("wait", "job-3")
    if when == "soon":
        Path("go").touch()
    cli("wait", "group-1")
    assert [job["status"] for job in cli_json("ps")] == [status, "failed", "cancelled"]


@pytest.mark.parametrize(("options", "ran"), [([], "abc"), (["--halt", "soon,fail=1"], "ab")])
def test_a_killed_run_is_continued_from_the_same_input(options, ran, launch):
    command = f"echo {{}} | tee -a ledger; [ {{}} != a ] && {GATE}"
    line = ["-j", "1", "-k", "--tag", command]
    process = launch([CALLBOARD, "run", *line, ":::", *"abc"])
    eventually(lambda: lines_of("ledger") == ["a", "b"])
    process.kill()
    process.wait()
    Path("go").touch()
    done = cli("run", "--resume", *options, *line, input="a\nb\nc\n")
    assert (done.returncode, lines_of("ledger")) == (1, [*ran])
    assert done.stdout == "".join(f"{name}\t{name}\n" for name in ran)
