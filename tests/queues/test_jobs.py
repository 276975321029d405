"""What is promised of local jobs, run on a queue, and what only a queue has."""

import os
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

import callboard
from tests import warm
from tests.jobs import elsewhere, test_commands, test_dependencies, test_processes, test_retries
from tests.jobs.elsewhere import Placed
from tests.queues.servers import ROOT
from tests.support import CALLBOARD, GATE, is_alive, lines_of

SHARED = {
    test_commands: """
        a_string_goes_to_the_shell
        a_list_reaches_the_program_word_for_word
        a_refused_environment_is_not_quoted
        what_cannot_be_run_is_refused_and_not_stored
        a_label_stands_in_for_the_command
        an_exit_code_and_a_signal_are_separate_facts
        a_time_out_is_neither_a_failure_nor_a_cancel
        a_cancelled_command_that_exits_cleanly_is_still_cancelled
        a_cancel_after_the_end_changes_nothing
        a_command_that_cannot_start_fails_alone
        stdin_is_at_its_end_and_there_is_no_terminal
        what_a_command_leaves_running_is_ended_and_listed
        kept_children_run_on_and_can_still_print
        a_cancel_does_not_keep_children
    """,
    test_dependencies: """
        a_dependency_that_settled_earlier_counts
        any_leaf_can_be_a_dependency
        a_dependant_can_be_retried_after_its_dependency
    """,
    test_retries: "each_attempt_of_a_command_has_its_own_output",
    test_processes: """
        values_and_failures_come_back_as_from_a_local_function
        output_is_live_complete_and_each_job_s_own
        a_cancel_and_a_time_out_end_the_process_and_its_children
        a_process_that_dies_fails_its_job_with_the_cause
        retries_keys_and_dependencies_work_as_for_any_function
        what_another_process_cannot_call_is_refused_and_not_saved
    """,
}
for module, names in SHARED.items():
    globals().update({f"test_{name}": getattr(module, f"test_{name}") for name in names.split()})


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    """Gives a function that starts it on first use, when the server is known, and its queue."""
    folder, queues = tmp_path_factory.mktemp("worker"), []

    def start():
        if not queues:
            queue = f"shared-{os.urandom(4).hex()}"
            argv = [CALLBOARD, "worker", "--queue", queue, "--store", folder / "store", "-j", "2"]
            argv += ["--module", elsewhere.__name__]
            env = {**os.environ, "PYTHONPATH": str(ROOT), "WORKER_ONLY": "its own"}
            worker = warm.start(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            queues.append(queue)
        return queues[0]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def served(temporal, one_worker):
    return one_worker()


@pytest.fixture
async def session(served, owner, tmp_path):
    return Placed(await owner.session("test"), {"cwd": tmp_path}, queue=served)


async def test_only_the_variables_that_env_names_are_sent(session, monkeypatch):
    monkeypatch.setenv("PRIVATE", "secret")
    show = 'echo "${PRIVATE-unset} ${GIVEN-unset} ${WORKER_ONLY-unset}"'
    for env, seen in (
        ({"GIVEN": "a=b"}, "unset a=b its own\n"),
        ({"WORKER_ONLY": None}, "unset unset unset\n"),
    ):
        assert await test_commands.output_of(session, show, env=env) == seen


async def test_each_call_in_a_batch_is_a_job_with_its_own_end(session):
    group = await session.map(elsewhere.six_over, [1, 0, 2, 3, 0], batch=3)
    results = await group.results(return_exceptions=True)
    assert [results[place] for place in (0, 2, 3)] == [6, 3, 2]
    assert [results[place].info.error.type for place in (1, 4)] == ["ZeroDivisionError"] * 2
    outputs = [await job.output() for job in await group.jobs()]
    assert outputs == [f"dividing by {number}\n" for number in (1, 0, 2, 3, 0)]


async def test_one_call_of_a_batch_can_be_cancelled_and_retried_alone(session, tmp_path):
    group = await session.map(elsewhere.until, [tmp_path / "a", tmp_path / "b"], batch=2)
    first, second = await group.jobs()
    await first.cancel()
    Path("b").touch()
    await second.result()
    assert (await first.info()).status == "cancelled"
    Path("a").touch()
    await first.retry()
    await first.result()
    assert (await second.info()).attempt == 1


async def test_a_limit_and_a_pool_hold_also_for_a_batch(owner, session, tmp_path):
    await owner.pool("one", 1)
    work = partial(elsewhere.alone, tmp_path / "taken")
    for options in ({"limit": 1}, {"pool": "one", "batch": 3}):
        assert await (await session.map(work, range(3), **options)).results() == [None] * 3


async def test_a_race_ends_the_loser_s_whole_tree(session):
    async with session.group("race", mode="any") as race:
        loser = await race.run("sleep 600 & echo $! > pid; echo ready; wait")
        await session.wait(loser.printed("ready"))
        winner = await race.run("true")
    assert race.winner == winner
    assert (await loser.info()).status == "cancelled"
    assert [is_alive(pid) for pid in lines_of("pid")] == [False]


async def test_capped_output_is_the_same_as_here(session):
    there = await session.run("seq 400000", max_output=1 << 16)
    here = await session.inner.run("seq 400000", max_output=1 << 16)
    assert (await there.wait()).output_bytes == (await here.wait()).output_bytes
    text = await there.output()
    assert text.startswith("1\n2\n")
    assert text.endswith("\n400000\n")
    assert text == await here.output()


async def test_only_a_detached_command_outlives_its_block(served, owner, store, tmp_path):
    async with callboard.connect(store) as attached:
        session = Placed(await attached.session(), queue=served, cwd=tmp_path)
        jobs = [await session.run(f"echo ready; {GATE}", detach=each) for each in (True, False)]
        await session.wait(job.printed("ready") for job in jobs)
    Path("go").touch()
    ends = [await (await owner.job(job.id)).wait() for job in jobs]
    assert [info.status for info in ends] == ["succeeded", "cancelled"]


async def test_a_function_that_the_worker_does_not_offer_fails_with_those_that_it_does(session):
    info = await (await session.spawn(os.getpid)).wait()
    assert info.status == "failed"
    assert "does not offer posix:getpid" in info.reason
    assert elsewhere.__name__ in info.reason


async def test_a_worker_runs_a_command_in_the_shell_that_was_meant(
    temporal, owner, queue, start_worker
):
    start_worker(queue)
    session, commands = await owner.session(), ["yes | head -1 && echo {a,b}", "false | cat"]
    reply = await session.call("job_start", {"commands": commands, "queue": queue}, queues=[queue])
    sound, failing = [await owner.job(id) for id in reply.data["jobs"]]
    assert [(await job.wait()).exit_code for job in (sound, failing)] == [0, 1]
    assert await sound.output() == "y\na b\n"


async def test_a_key_that_was_sent_leaves_both_stores(
    temporal, owner, queue, start_worker, tmp_path
):
    start_worker(queue)
    key = "sk-sent-0123456789abcdef"
    job = await (await owner.session()).run(
        "echo ${#GROQ_API_KEY}", queue=queue, env={"GROQ_API_KEY": key}
    )
    for _ in range(2):
        await job.result()
        assert await job.output() == f"{len(key)}\n"
        assert not any(key.encode() in each.read_bytes() for each in tmp_path.rglob("job-env/*"))
        await job.retry()
