"""Workflows from a shell, beside a program that has registered them."""

import json
from contextlib import contextmanager

import pytest

import callboard
import callboard.sync
from tests.support import CALLBOARD, cli, cli_json, eventually

pytestmark = pytest.mark.slow


@contextmanager
def serving(*workflows):
    with callboard.sync.open_runtime(".callboard", workflows=workflows) as rt:
        yield rt


@callboard.workflow
def echo(flow, *args, **keywords):
    return [list(args), keywords]


def charge(item):
    return f"paid for {item}"


@callboard.workflow
def order(flow, item):
    return [flow.step(charge, item), flow.receive("approved")]


def until_waiting(id="job-1"):
    eventually(lambda: cli_json("workflow", "show", id)["receiving"])


def refusal(*arguments):
    done = cli(*arguments)
    assert done.returncode == 2, done
    return done.stderr


def test_arguments_are_json_or_else_words():
    words = ["A-1", "7", '"7"', "-2.5", "true", '{"a": [1]}', "007", "NaN", "12e45678", "", "é"]
    meant = ["A-1", 7, "7", -2.5, True, {"a": [1]}, "007", "NaN", "12e45678", "", "é"]
    with serving(echo) as rt:
        job = cli_json("workflow", "start", "echo", *words, "-k", "to=a=b", "-k", "n=[1]", "--wait")
        assert job["result"] == [meant, {"to": "a=b", "n": [1]}]
        id = cli("workflow", "start", "echo", str(10**30 + 1)).stdout.strip()
        assert rt.job(id).result() == [[10**30 + 1], {}]

        assert "begins as JSON" in refusal("workflow", "start", "echo", "{'a': 1}")
        assert "NAME=VALUE" in refusal("workflow", "start", "echo", "-k", "a")
        assert "twice" in refusal("workflow", "start", "echo", "-k", "a=1", "-k", "a=2")
        assert "--wiat" in refusal("workflow", "start", "echo", "--wiat")
        assert len(rt.jobs()) == 2


def test_one_that_nobody_has_registered_says_so_and_runs_once_somebody_has():
    started = cli("workflow", "start", "echo", "A", "--key", "a", "--session", "shop")
    assert started.stdout == "job-1\n"
    why = "a process that has registered the workflow 'echo'"
    assert why in started.stderr and why in cli("ps").stdout and why in cli("workflow").stdout
    waited = cli("wait", "job-1", "--timeout", "0.01")
    assert waited.returncode == 1 and why in waited.stderr

    with serving(echo):
        again = cli("workflow", "start", "echo", "A", "--key", "a", "--session", "shop", "--wait")
        assert json.loads(again.stdout) == [["A"], {}] and "The key names job-1" in again.stderr
        assert "'a'" in refusal("workflow", "start", "echo", "B", "--key", "a", "--session", "shop")


def test_it_is_shown_signalled_followed_exported_and_pruned(launch):
    with serving(order):
        cli("workflow", "start", "order", "\x1b[2Jtea")
        until_waiting()
    with serving(order):
        eventually(lambda: "waiting for the message 'approved'" in cli("ps").stdout)
        shown = cli("workflow", "show", "job-1").stdout
        assert "the message 'approved'" in shown and "paid for" in shown and "\x1b" not in shown
        assert [row["state"] for row in cli_json("workflow", "show", "job-1")["rows"]] == [
            "succeeded",
            "waiting",
            "event",
        ]
        assert "after a pause" in cli("workflow", "show", "job-1", "--notable").stdout

        follower = launch([CALLBOARD, "logs", "-f", "job-1"])
        assert "charge" in follower.stdout.readline()
        assert "not JSON" in refusal("signal", "approved", "yes", "--job", "job-1")
        assert cli("signal", "approved", '"yes"', "--job", "job-1").returncode == 0
        assert 'receive approved -> "yes"' in follower.stdout.read() and follower.wait() == 0
        assert cli("wait", "job-1").stdout.startswith("job-1 succeeded")
        assert "has ended" in refusal("signal", "approved", "--job", "job-1")

        watcher = launch([CALLBOARD, "watch", "--after", "0"])
        line = next(line for line in watcher.stdout if "workflow.step" in line)
        assert line.endswith("job-1 workflow.step succeeded charge\n")

    assert cli("logs", "job-1", "--grep", "paid").stdout.count("\n") == 1
    assert cli_json("logs", "job-1", "-n", "1")["result"] == '"yes"'
    assert "no output" in refusal("logs", "job-1", "--raw")
    assert "paid for" in cli("export").stdout
    assert cli("prune", "--all").stdout.startswith("Removed 1 job")
    assert "paid for" not in cli("export").stdout
    assert "pruned" in refusal("workflow", "show", "job-1")


def test_retry_goes_on_from_the_failed_step_or_from_one_that_is_named():
    ledger = []

    def pay():
        ledger.append("pay")

    def ship():
        ledger.append("ship")
        if ledger.count("ship") == 1:
            raise ValueError("no van")

    @callboard.workflow
    def deliver(flow):
        flow.step(pay)
        flow.step(ship)

    with serving(deliver):
        failed = cli("workflow", "start", "deliver", "--wait")
        assert (failed.returncode, failed.stdout) == (1, "") and "no van" in failed.stderr
        shown = cli("workflow", "show", "job-1").stdout
        assert "ship  (ValueError: no van)" in shown and "--go-on" not in shown
        assert cli("retry", "job-1").returncode == cli("wait", "job-1").returncode == 0
        assert ledger == ["pay", "ship", "ship"]

        assert "no step" in refusal("retry", "job-1", "--step", "refund")
        assert cli("retry", "job-1", "--step", "pay").returncode == 0
        assert cli("wait", "job-1").returncode == 0 and ledger[3:] == ["pay", "ship"]
        rows = cli_json("workflow", "show", "job-1")["rows"]
        assert [row["forgotten"] for row in rows] == [True] * 3 + [False] * 3


def test_a_stopped_workflow_is_told_to_go_on():
    with serving(order):
        cli("workflow", "start", "order", "tea")
        until_waiting()
    with serving():  # It may have parked, and then only its message has it replayed.
        assert cli("signal", "approved", "1", "--job", "job-1").returncode == 0

    @callboard.workflow(name="order")
    def edited(flow, item):
        return [flow.step(charge, item, name="bill"), flow.receive("approved")]

    with serving(edited) as rt:
        assert cli("wait", "job-1").returncode == 1
        shown = cli("workflow", "show", "job-1").stdout
        assert "'bill'" in shown and "callboard retry job-1 --go-on" in shown
        assert "unfinished" in shown and "Waiting for" not in shown
        assert cli("retry", "job-1", "--go-on").returncode == 0
        assert rt.job("job-1").result() == ["paid for tea", 1]


def test_the_list_has_only_workflows_and_can_be_narrowed():
    with serving(order, echo) as rt:
        rt.session("a").run("true").wait()
        assert cli("workflow", "list").stdout == "No workflows.\n"
        rt.session("a").start(echo).wait()
        rt.session("b").start(order, "tea", key="order-7")

        def listed(*flags):
            return [job["id"] for job in cli_json("workflow", "list", *flags)]

        assert listed() == ["job-2", "job-3"]
        assert listed("--name", "echo") == listed("--status", "succeeded") == ["job-2"]
        assert listed("--session", "b") == listed("-n", "1") == ["job-3"]
        assert listed("--key", "order-7") == [hit["id"] for hit in cli_json("search", "order-7")]
        assert cli("cancel", "job-3").stdout.startswith("job-3 cancelled")
        assert "not a workflow" in refusal("workflow", "show", "job-1")
        assert "not a workflow" in refusal("retry", "job-1", "--go-on")


def test_show_has_every_step_of_a_long_workflow_or_the_last_ones():
    @callboard.workflow
    def count(flow):
        for number in range(450):
            flow.step(str, number)

    with serving(count) as rt:
        rt.session("a").start(count).result()

    def results(*flags):
        rows = cli_json("workflow", "show", "job-1", *flags)["rows"]
        return [int(json.loads(row["step"]["result"])) for row in rows]

    assert results() == results("-n", "999") == list(range(450))
    assert results("-n", "210") == list(range(240, 450))


def test_a_schedule_starts_one():
    with serving(echo) as rt:
        added = cli_json("schedule", "add", "--after", "0", "--workflow", "echo", "A", "-k", "n=2")
        assert (added["workflow"], added["arguments"]) == ("echo", '"A", n=2')
        assert rt.job(eventually(rt.jobs)[0].id).result() == [["A"], {"n": 2}]
    assert "Only a workflow" in refusal("schedule", "add", "--after", "9", "--command", "ls", "A")


def test_a_sleep_that_ends_with_no_program_running_waits_for_one():
    @callboard.workflow
    def nap(flow):
        flow.sleep(4)

    with callboard.sync.open_runtime(".callboard", workflows=[nap], serve=False) as rt:
        job = rt.session("a").start(nap)
        eventually(lambda: (info := job.info()).settled or "timer" in (info.waiting_for or ""))
    eventually(lambda: job_waits_for_a_process_or_has_ended(*cli_json("ps")))


def job_waits_for_a_process_or_has_ended(job):
    """On a slow machine, the sleep may end before the workflow has parked."""
    return job["status"] == "succeeded" or "has registered" in job["waiting_for"]
