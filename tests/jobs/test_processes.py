"""The tests that take `session` alone also run on a queue, from tests/queues/test_jobs.py."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import callboard
from tests import warm
from tests.agents.scripting import agent_of
from tests.jobs import elsewhere
from tests.jobs.elsewhere import Placed, Point
from tests.support import eventually, is_alive, lines_of, soon

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()

ROOT = str(Path(__file__).parents[2])


@pytest.fixture
async def session(owner):
    return Placed(await owner.session("test"), process=True)


async def result_of(session, *call, **options):
    return await (await session.spawn(*call, **options)).result()


def run_program(text, *, path="script.py", argv=None):
    Path(path).write_text(text)
    done = warm.run([sys.executable, *(argv or [Path(path).resolve()])])
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_worker_imports_neither_trio_nor_the_owners_code():
    program = """
import callboard.sync
with callboard.sync.open_runtime() as runtime:
    job = runtime.session().spawn(eval, "list(__import__('sys').modules)", process=True)
    print(*job.result())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert not {b"trio", b"callboard.kernel.core"} & set(done.stdout.split())


@pytest.mark.slow
async def test_a_worker_has_its_loop_before_the_time_of_any_function_starts(session):
    """A plain function may return a coroutine, as a decorator's wrapper does."""
    job = await session.spawn(eval, "'trio' in __import__('sys').modules", process=True, timeout=60)
    assert await job.result()


def test_a_default_timeout_for_sockets_does_not_reach_a_workers_own():
    program = """
import socket, callboard.sync
socket.setdefaulttimeout(600)
with callboard.sync.open_runtime() as runtime:
    session = runtime.session()
    check = "__import__('os').getpid()"
    print(len({session.spawn(eval, check, process=True).result() for _ in range(5)}))
"""
    assert run_program(program) == "1\n"


async def test_values_and_failures_come_back_as_from_a_local_function(session):
    tags = frozenset({b"\xff", (1, 2)})
    assert await result_of(session, partial(elsewhere.moved, by=2), Point(1, tags)) == Point(
        3, tags
    )
    assert await result_of(session, elsewhere.loop_name) == "trio"
    assert await result_of(session, elsewhere.text_of, 1_200_000) == "ž" * 1_200_000
    with pytest.raises(callboard.JobError, match="ZeroDivisionError") as caught:
        await result_of(session, elsewhere.six_over, 0)
    assert "return 6 // number" in caught.value.info.error.traceback
    assert "child.py" not in caught.value.info.error.traceback
    with pytest.raises(callboard.JobError, match=r"builtins\.object cannot be stored"):
        await result_of(session, elsewhere.unstorable)


async def test_output_is_live_complete_and_each_job_s_own(session, tmp_path):
    job = await session.spawn(elsewhere.report, tmp_path / "go")
    await session.wait(job.printed("out"), job.printed("err"))

    async def progress():
        return (await job.info()).progress

    assert (await soon(progress)).message == "begun"
    assert await job.output(stream="stderr") == "err\n"
    Path("go").touch()
    assert (await job.wait()).progress.done == 4
    for word in ("first", "second"):
        job = await session.spawn(elsewhere.print_in_every_way, word)
        await job.result()
        assert await job.output(stream="stdout") == f"print {word}\nbuffer\nchild\nunfinished"
        assert await job.output(stream="stderr") == f"log {word}\n"
    job = await session.spawn(elsewhere.count_to, 50_000, max_output=4096)
    info, kept = await job.wait(), await job.raw_output()
    assert info.output_bytes == sum(len(f"{n}\n") for n in range(1, 50_001))
    assert kept.startswith(b"1\n2\n")
    assert kept.endswith(b"\n50000\n")
    assert len(kept) <= 4096


async def test_a_cancel_and_a_time_out_end_the_process_and_its_children(session, tmp_path):
    job = await session.spawn(elsewhere.hang, tmp_path / "pids")
    await session.wait(job.printed("hanging"))
    await job.cancel()
    assert (await job.info()).status == "cancelled"
    assert [is_alive(pid) for pid in lines_of("pids")] == [False, False]
    job = await session.spawn(elsewhere.hang, tmp_path / "more", timeout=0.3)
    info = await job.wait()
    assert (info.status, info.reason) == ("timed_out", "timed out after 0.3 s")
    assert not any(map(is_alive, lines_of("more")))


async def test_a_process_that_dies_fails_its_job_with_the_cause(session):
    for code, cause in ((0, "exit code 0"), (-signal.SIGKILL.value, "signal 9")):
        job = await session.spawn(elsewhere.die, code)
        info = await job.wait()
        assert (info.status, info.error.type) == ("failed", "ProcessDied")
        assert cause in info.reason
        assert await job.output() == "last words\n"


async def test_retries_keys_and_dependencies_work_as_for_any_function(session, tmp_path):
    ledger = tmp_path / "ledger"
    job = await session.spawn(elsewhere.note, ledger, 2, retries=1, backoff=0, key="k")
    info = await job.wait()
    assert (info.reason, info.earlier_attempts[0].reason) == ("OSError: try 2", "OSError: try 1")
    await job.retry()
    assert await result_of(session, elsewhere.note, ledger, after=job) == 4
    assert await result_of(session, elsewhere.note, ledger, 2, key="k") == 3
    assert await result_of(session, elsewhere.note, ledger, 0, key="k") == 5


async def test_what_another_process_cannot_call_is_refused_and_not_saved(session):
    def inner():
        pass

    for function in (lambda: 1, inner, Point(1).method, partial(inner), [].copy):
        with pytest.raises(callboard.InvalidInputError, match="cannot be imported"):
            await session.spawn(function)
    with pytest.raises(callboard.InvalidInputError, match="object cannot be stored"):
        await session.map(elsewhere.same, [1, object()])
    with pytest.raises(callboard.InvalidInputError, match=r"`batch` is for map\(\)"):
        await session.spawn(elsewhere.same, 1, batch=2)
    assert await session.jobs() == []


async def test_workers_use_every_core_are_reused_and_end_with_the_block(owner, store):
    Path("met").mkdir()
    async with callboard.connect(store) as attached:
        session, work = await attached.session(), partial(elsewhere.meet, "met", CORES)
        pids = await (await session.map(work, range(CORES * 5), process=True)).results()
        assert len(set(pids) - {os.getpid()}) == CORES
        job = await session.spawn(elsewhere.hang, "pids", process=True)
        await session.wait(job.printed("hanging"))
    assert not any(map(is_alive, [*pids, *lines_of("pids")]))


async def test_a_call_has_the_folder_and_environment_of_its_start(session, tmp_path, monkeypatch):
    monkeypatch.setenv("FLAVOUR", "lime")
    early = await session.spawn(elsewhere.surroundings, after=callboard.signal("go"))
    assert await result_of(session, elsewhere.surroundings) == (str(tmp_path), "lime")
    monkeypatch.setenv("FLAVOUR", "plum")
    monkeypatch.chdir(tmp_path.parent)
    await session.signal("go")
    assert await early.result() == (str(tmp_path), "lime")
    assert await result_of(session, elsewhere.surroundings) == (str(tmp_path.parent), "plum")


async def test_a_process_takes_real_time_under_a_virtual_clock(virtual, autojump_clock):
    assert await result_of(virtual, elsewhere.same, 7, process=True, timeout=60) == 7
    job = await virtual.spawn(elsewhere.until, "never", process=True, timeout=0.05)
    assert (await job.wait()).status == "timed_out"


def test_workers_die_with_their_parent_and_a_key_resumes_the_rest(keeping):
    program = f"""
import os, sys
sys.path.append({ROOT!r})
import callboard
from tests.jobs import elsewhere
if __name__ == "__main__":
    with callboard.sync.open_runtime() as rt:
        session = rt.session()
        session.spawn(elsewhere.note, "ledger", key="k", process=True).result()
        if not os.path.exists("pids"):
            session.wait(session.spawn(elsewhere.hang, "pids", process=True).printed("hanging"))
            os._exit(0)
"""
    run_program(program)
    pids = lines_of("pids")
    assert len(pids) == 2
    eventually(lambda: not any(map(is_alive, pids)))
    run_program(program)
    assert lines_of("ledger") == ["x"]


@pytest.mark.parametrize(
    ("path", "argv"), [("my.own-script.py", None), ("package/__main__.py", ["-m", "package"])]
)
def test_the_classes_of_an_asyncio_main_program_go_both_ways(path, argv):
    Path("package").mkdir()
    program = """
import asyncio, copy, dataclasses, callboard
@dataclasses.dataclass
class Box:
    size: int
async def grow(box):
    await asyncio.sleep(0.001)
    return Box(box.size + isinstance(box, Box))
async def main():
    async with callboard.aio.open_runtime(None) as rt:
        session = await rt.session()
        for function, size in ((copy.copy, 1), (grow, 2)):
            assert await (await session.spawn(function, Box(1), process=True)).result() == Box(size)
if __name__ == "__main__":
    asyncio.run(main())
"""
    run_program(program, path=path, argv=argv)


def test_a_script_with_no_main_guard_is_told_so():
    said = run_program("""
import callboard
def work():
    pass
with callboard.sync.open_runtime(None) as rt:
    print(rt.session().spawn(work, process=True).wait().reason)
""")
    assert 'Put that under `if __name__ == "__main__":`' in said


async def test_subagents_stay_in_this_process(virtual, autojump_clock):
    for name, value in {"queue": "q", "process": True, "batch": 2}.items():
        with pytest.raises(callboard.InvalidInputError, match=f"takes no {name}="):
            await virtual.ask_each(agent_of(["1"]), ["a"], **{name: value})
    assert await virtual.jobs() == []


async def test_a_key_does_not_give_one_agent_s_answers_for_another_s(virtual, autojump_clock):
    async def answers(reply, output, **settings):
        agent = agent_of(lambda _: reply, **settings)
        return await (await virtual.ask_each(agent, ["a"], output=output, key="k")).results()

    assert await answers("one", str) == ["one"]
    assert await answers("two", str, max_steps=5) == ["one"]
    assert await answers("three", str, instructions="Be brief.") == ["three"]
    assert await answers('{"x": 4}', dict[str, int], instructions="Be brief.") == [{"x": 4}]
