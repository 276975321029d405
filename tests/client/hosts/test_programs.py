"""Real programs on each host, under real signals."""

import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from callboard import sync
from tests import warm
from tests.support import eventually, is_alive, lines_of

EXAMPLES = Path(__file__).parents[3] / "examples"
HOSTS = pytest.mark.parametrize("host", ["aio", "sync"])
PRELUDE = """
import asyncio, atexit, os, signal, sys, time, warnings
warnings.simplefilter("error")
import callboard
signal.signal(signal.SIGINT, signal.default_int_handler)
if HOST == "aio":  # asyncio misses a Ctrl-C that comes just as it sleeps, until it is woken.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)
def note(text):
    with open("notes", "a") as notes:
        print(text, file=notes)
"""


@pytest.fixture
def start():
    """Runs the body of `main`, written for asyncio. For `sync`, the awaits are taken out."""
    started, sources = [], {}

    def start(host, body, *arguments, run="asyncio.run(main())"):
        main = f"async def main():\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        if host == "sync":
            main = main.replace("await ", "").replace("async ", "").replace("asyncio.", "time.")
        source = f"HOST = {host!r}{PRELUDE}host = callboard.{host}\n{main}"
        source += "main()" if host == "sync" else run
        sources.setdefault(source, Path(f"program{len(sources)}.py")).write_text(source)
        program = sources[source]
        command = [sys.executable, program, *arguments]
        started.append(warm.start(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def assert_interrupted(process):
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT, stderr
    assert stderr.endswith("\nKeyboardInterrupt\n"), stderr
    assert not any(word in stderr for word in ("Group", "Warning", "never", "closed")), stderr


def assert_succeeded(process):
    assert process.communicate(timeout=60)[1] == "" and process.returncode == 0


def assert_resumed(process):
    (line,) = process.communicate(timeout=60)[1].splitlines()
    assert line.startswith("callboard: Resuming run-1") and process.returncode == 0


BUILD = """
    async with host.open_runtime("store", resume="keep") as rt:
        session = await rt.session()
        await (await session.spawn(note, "first", key="first")).result()
        gated = "echo $$ >> pids; while [ ! -e go ]; do sleep 0.02; done"
        await (await session.run(gated, key="second", timeout=60)).result()
"""


@HOSTS
def test_ctrl_c_in_a_call_ends_the_jobs_and_the_next_run_reuses_what_succeeded(host, start):
    process = start(host, BUILD)
    (pid,) = eventually(lambda: lines_of("pids"))
    process.send_signal(signal.SIGINT)
    assert_interrupted(process)
    assert not is_alive(pid)
    Path("go").touch()
    assert_resumed(start(host, BUILD))
    assert lines_of("notes") == ["first"] and len(lines_of("pids")) == 2


@HOSTS
def test_after_kill_9_the_next_run_joins_the_command(host, start):
    process = start(host, BUILD)
    (pid,) = eventually(lambda: lines_of("pids"))
    process.kill()
    process.wait()
    assert is_alive(pid)
    Path("go").touch()
    assert_resumed(start(host, BUILD))
    assert lines_of("notes") == ["first"] and lines_of("pids") == [pid]


@pytest.mark.parametrize(
    ("host", "run"),
    [
        ("sync", ""),
        ("aio", "asyncio.run(main())"),
        # Here Python's own handler is in place, and raises inside the job.
        ("aio", "asyncio.new_event_loop().run_until_complete(main())"),
    ],
)
def test_ctrl_c_while_a_jobs_code_runs_reaches_a_host_that_is_in_no_call(host, run, start, store):
    body = """
        async def work():
            os.kill(os.getpid(), signal.SIGINT)
            while not callboard.current_job().cancelled:
                await asyncio.sleep(0.01)
        async with host.open_runtime("store") as rt:
            await (await rt.session()).spawn(work)
            await asyncio.sleep(600)
    """
    process = start(host, body, run=run)
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT and "Group" not in stderr, stderr
    with sync.open_runtime(store) as rt:
        assert [job.status for job in rt.jobs()] == ["cancelled"]


@HOSTS
def test_ctrl_c_ends_an_open_that_is_waiting_for_the_owner(host, start, store):
    body = """
        import threading
        def tell():
            while not any(thread.name == "callboard" for thread in threading.enumerate()):
                time.sleep(0.001)
            note("opening")
        threading.Thread(target=tell, daemon=True).start()
        async with host.open_runtime("store"):
            note("opened")
    """
    with sync.open_runtime(store):
        (store / "endpoint.json").rename("hidden")
        process = start(host, body)
        eventually(lambda: lines_of("notes"))
        process.send_signal(signal.SIGINT)
        assert_interrupted(process)
        Path("hidden").rename(store / "endpoint.json")
    assert lines_of("notes") == ["opening"]


@HOSTS
def test_the_hosts_signal_handlers_and_wakeup_descriptor_are_untouched(host, start):
    body = """
        _, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        def handlers():
            return [signal.getsignal(number) for number in signal.valid_signals()]
        before = handlers()
        async with host.open_runtime("store") as rt:
            await (await (await rt.session()).run("true")).result()
            assert handlers() == before and signal.set_wakeup_fd(writer) == writer
        assert handlers() == before and signal.set_wakeup_fd(-1) == writer
    """
    assert_succeeded(start(host, body))


def test_asyncio_hears_a_signal_in_the_middle_of_a_fan_out(start):
    body = """
        heard = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.set)
        async def work(n):
            if n == 0:
                time.sleep(0.2)  # A busy loop lets wake-ups pile up in its pipe.
                os.kill(os.getpid(), signal.SIGUSR1)
        async with host.open_runtime(None) as rt:
            await (await (await rt.session()).map(work, range(3000), limit=3000)).results()
            await asyncio.wait_for(heard.wait(), 30)
    """
    assert_succeeded(start("aio", body))


@pytest.mark.parametrize(
    ("name", "said"),
    [("from_asyncio", "['ALPHA', 'BETA', 'GAMMA']\n"), ("from_sync", "25 primes below 100\n")],
)
def test_the_example_runs(name, said):
    command = [sys.executable, "-W", "error", EXAMPLES / f"{name}.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert done.stdout.endswith(said) and done.stderr == ""
