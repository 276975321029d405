"""Queues from the command line and from a model's tools."""

import os
import subprocess
from pathlib import Path

import pytest

import callboard
import callboard.sync
from callboard.models import call
from tests.agents.scripting import agent_of, texts, turn
from tests.client.feed.peers import Site
from tests.mcp.talking import talking
from tests.queues import servers
from tests.support import CALLBOARD, GATE, cli, cli_json, eventually

temporal, queue, start_worker = servers.temporal, servers.queue, servers.start_worker


def attention():
    with Site.of(Path(".callboard")).peer() as peer:
        overview = peer.call("page.overview")
    return [each["reason"] for each in overview["attention"] if each["key"].startswith("troubled")]


def job_start_in(schemas):
    return next(each for each in schemas if each["name"] == "job_start")["input_schema"]


def test_a_run_says_that_no_worker_serves_it_and_is_resumed_when_one_does(
    temporal, queue, start_worker, launch
):
    line = ["run", "--queue", queue, f"echo >> ledger; echo early; {GATE}; echo late", "exit 3"]
    first = launch([CALLBOARD, *line], stderr=subprocess.PIPE)
    assert f"Queue {queue} is held up: no worker" in first.stderr.readline()
    assert f"waiting for a worker of queue {queue} (no worker" in cli("ps").stdout
    assert attention() == ["2 queued, and held up: no worker is serving it"]

    worker = start_worker(queue, "-j", "2")
    eventually(lambda: cli("logs", "job-1").stdout == "early\n")
    first.kill()
    first.wait()
    Path("go").touch()
    again = cli(*line)
    assert (again.returncode, again.stdout) == (1, "early\nlate\n"), again.stderr
    assert f"on {worker.name}: exit 3" in again.stderr
    assert Path("ledger").read_text() == "\n"

    places = [(job["queue"], job["worker"], job["exit_code"]) for job in cli_json("ps")]
    assert places == [(queue, worker.name, 0), (queue, worker.name, 3)]
    header, row, _ = (each.split() for each in cli("ps").stdout.splitlines())
    assert (header[5:7], row[5:7]) == (["QUEUE", "WORKER"], [queue, worker.name])


def test_a_remote_function_is_retried_from_the_command_line(temporal, queue, start_worker, store):
    start_worker(queue, "--module", "os")
    with callboard.sync.open_runtime(store) as runtime:
        job = runtime.session("test").spawn(os.makedirs, "taken/inner", queue=queue)
        job.wait()
        Path("taken/inner").rmdir()
        assert cli("retry", job.id, "--store", store).returncode == 0
        job.wait()
        assert (job.info().status, job.info().attempt) == ("succeeded", 2)
        assert Path("taken/inner").is_dir()

        (detached,) = cli_json("run", "--detach", "--queue", queue, "exit 4", "--store", store)
        job = runtime.job(detached["id"])
        job.wait()
        assert (job.info().queue, job.info().exit_code) == (queue, 4)


async def test_a_host_that_allows_no_queue_offers_none_and_refuses_one(owner):
    session, arguments = await owner.session("test"), {"commands": ["true"], "queue": "gpu"}
    assert "queue" not in job_start_in(callboard.tool_schemas("anthropic"))["properties"]
    offered = job_start_in(callboard.tool_schemas("anthropic", queues=["cpu"]))
    assert offered["properties"]["queue"]["enum"] == ["cpu"]
    assert (await session.call("job_start", arguments)).is_error
    reply = await session.call("job_start", arguments, queues=["cpu"])
    assert reply.is_error and "may use are cpu" in reply.text
    assert await owner.jobs() == []
    with pytest.raises(callboard.InvalidInputError, match="not a queue's name"):
        agent_of([], queues=["two words"])


async def test_a_rule_for_a_local_command_does_not_cover_it_on_a_queue(owner):
    session, asked = await owner.session("test"), []
    options = {"queues": ["gpu"], "policy": callboard.Policy(allow=["true"], ask=asked.append)}
    assert not (await session.call("job_start", {"commands": ["true"]}, **options)).is_error
    reply = await session.call("job_start", {"commands": ["true"], "queue": "gpu"}, **options)
    assert "not approved" in reply.text
    assert [each.summary for each in asked] == [
        "Run on a worker of queue gpu, in its own folder:\n$ true"
    ]


async def test_a_subagent_inherits_its_parents_queues_and_hears_of_its_jobs(
    temporal, queue, start_worker, owner
):
    def script(prompt):
        if prompt.session == "test":
            steps = [call("subagent_start", prompt="help", name="kid")]
            return [*steps, call("wait_create", ids=["job-1"]), "ok"][turn(prompt)]
        (schema,) = (each for each in prompt.tools if each.name == "job_start")
        (offered,) = schema.parameters["properties"]["queue"]["enum"]
        steps = [call("job_start", commands=["echo broken; exit 2"], queue=offered)]
        return [*steps, call("wait_create", ids=["job-2"]), "seen"][turn(prompt)]

    worker = start_worker(queue)
    assert await (await owner.session("test")).ask(agent_of(script, queues=[queue]), "go") == "ok"
    (job,) = (each for each in await owner.jobs() if each.queue)
    assert (job.session, job.worker, job.exit_code) == ("test/kid", worker.name, 2)
    news = texts(await (await owner.session("test/kid")).transcript(), sender="runtime")
    assert "broken" in news[0]


async def test_an_installed_server_offers_the_queues_that_it_was_given():
    snippet = cli_json("install", "other", "--queue", "gpu", "--queue", "cpu")
    words = snippet["mcpServers"]["callboard"]["args"]
    async with talking(*words[words.index("mcp") + 1 :]) as talk:
        tools = {each.name: each for each in (await talk.client.list_tools()).tools}
    assert tools["job_start"].input_schema["properties"]["queue"]["enum"] == ["gpu", "cpu"]
