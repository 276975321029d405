"""Spans under the caller's trace. Each test is a program, since a process has one tracer."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests import warm
from tests.queues import servers
from tests.support import CALLBOARD, GATE, cli, lines_of, script

temporal, queue, start_worker = servers.temporal, servers.queue, servers.start_worker

TRACER = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

exporter = ConsoleSpanExporter(
    out=open("spans", "a"), formatter=lambda span: span.to_json(indent=None) + "\\n"
)
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(exporter))
within = trace.get_tracer("test").start_as_current_span
"""


def traced(body, prelude="", *, killed=False):
    done = warm.run(script(body, prelude=TRACER + textwrap.dedent(prelude)))
    assert (done.returncode, done.stderr) == (-9 if killed else 0, "")


def spans(name):
    return [span for span in map(json.loads, lines_of("spans")) if span["name"] == name]


def are_under(parent, children):
    ids = parent["context"]
    found = {(each["context"]["trace_id"], each["parent_id"]) for each in children}
    return found == {(ids["trace_id"], ids["span_id"])}


def test_each_attempt_is_a_span_under_its_caller_with_no_arguments():
    traced(
        """
        with within("request"):
            flaky = await session.spawn(charge, "card-4242", retries=1, backoff=0, key="card-4242")
            command = await session.run("echo $TRACEPARENT > seen; exit 3 # card-4242")
            await session.run("sleep 600", label="card-4242")
        await session.wait(flaky, command)
        """,
        """
        def charge(card):
            with within("bank"):
                pass
            if callboard.current_job().attempt == 1:
                raise ValueError(card)
        """,
    )
    (request,), attempts, commands = spans("request"), spans("function charge"), spans("command")
    assert are_under(request, attempts + commands)
    assert all(are_under(a, [b]) for a, b in zip(attempts, spans("bank"), strict=True))
    assert [each["status"]["status_code"] for each in attempts] == ["ERROR", "UNSET"]
    assert attempts[0]["attributes"] == {
        "callboard.job.id": "job-1",
        "callboard.job.attempt": 1,
        "callboard.job.status": "failed",
        "callboard.session": "test",
        "error.type": "ValueError",
    }
    ends = [each["attributes"] for each in commands]
    assert [each["callboard.job.status"] for each in ends] == ["failed", "cancelled"]
    assert ends[0]["process.exit.code"] == 3
    ids = [request["context"][part].removeprefix("0x") for part in ("trace_id", "span_id")]
    assert lines_of("seen")[0].split("-")[1:3] == ids
    assert "card-4242" not in Path("spans").read_text()


def test_calls_of_start_soon_with_no_parent_span_share_one_start():
    traced(
        """
        async with session.group("many") as group:
            for number in range(5):
                group.start_soon(abs, number)
            with within("request"):
                group.start_soon(hex, 5)
        """
    )
    (start,), (request,) = spans("start"), spans("request")
    assert len(spans("function abs")) == 5
    assert are_under(start, spans("function abs"))
    assert are_under(request, spans("function hex"))


@pytest.mark.slow
def test_an_untraced_programs_command_does_not_join_the_trace_of_an_earlier_one():
    traced(f"await session.run({GATE!r}, detach=True)")
    untraced = """await (await session.run('echo "[$TRACEPARENT]" > seen; touch go')).wait()"""
    warm.run(script(untraced))
    assert lines_of("seen") == ["[]"]


@pytest.mark.slow
def test_jobs_stay_in_their_trace_through_a_kill():
    traced(
        f"""
        with within("request"):
            first = await session.run({GATE!r}, detach=True)
            await session.run("echo $TRACEPARENT > seen", after=first, detach=True)
            await session.spawn(trio.sleep, 600)
        crash()
        """,
        killed=True,
    )
    Path("go").touch()
    traced("await session.wait('job-2')")
    (request,), commands, (lost,) = spans("request"), spans("command"), spans("function sleep")
    assert len(commands) == 2
    assert are_under(request, [*commands, lost])
    assert lost["attributes"]["error.type"] == "lost"
    assert request["context"]["trace_id"].removeprefix("0x") in lines_of("seen")[0]


@pytest.mark.slow
def test_an_owner_with_no_tracer_leaves_the_spans_to_its_client(launch):
    launch([CALLBOARD, "serve", "--store", "store"]).stdout.readline()
    traced("await (await session.run('false', retries=1, backoff=0)).wait()")
    (root,), attempts = spans("start"), spans("command")
    assert len(attempts) == 2
    assert are_under(root, attempts)


@pytest.mark.slow
def test_a_command_on_a_queue_joins_the_trace(temporal, queue, start_worker):
    start_worker(queue)
    traced(f"await (await session.run('echo $TRACEPARENT > seen', queue={queue!r})).wait()")
    (command,) = spans("command")
    assert command["attributes"]["callboard.queue"] == queue
    assert command["context"]["trace_id"].removeprefix("0x") in lines_of("seen")[0]


@pytest.mark.slow
def test_model_calls_follow_the_conventions_and_have_no_text():
    traced(
        """
        agent = callboard.Agent(Talker(), tools=["jobs"], policy=callboard.Policy("full"))
        with within("request"):
            await session.ask(agent, "private prompt")
        """,
        """
        from callboard.models import *

        class Talker(Model):
            name, calls = "talker-1", 0

            async def complete(self, prompt, stream):
                self.calls += 1
                if self.calls == 1:
                    raise TransientModelError("private error")
                start = ToolCall("1", "job_start", '{"commands": ["echo private"], "wait_s": 30}')
                calls = (start,) if self.calls == 2 else ()
                return Completion(Message("assistant", "private", calls), Usage(100, 7, 60))
        """,
    )
    (request,), (failed, calling, last) = spans("request"), spans("chat talker-1")
    assert are_under(request, [failed, calling, last, *spans("command")])
    assert spans("command")
    assert failed["attributes"]["error.type"] == "TransientModelError"
    assert calling["attributes"]["gen_ai.response.finish_reasons"] == ["tool_call"]
    assert last["kind"] == "SpanKind.CLIENT"
    assert last["attributes"] == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "Talker",
        "gen_ai.request.model": "talker-1",
        "gen_ai.request.max_tokens": 8192,
        "gen_ai.conversation.id": "test",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.cache_read.input_tokens": 60,
        "gen_ai.usage.cache_creation.input_tokens": 0,
    }
    assert "private" not in Path("spans").read_text()


@pytest.mark.slow
def test_a_providers_span_names_its_server_and_no_secret():
    traced(
        """
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/v1"
            model = callboard.models.OpenAIModel("small", base_url=url, api_key="hunter2-key")
            async with trio.open_nursery() as nursery:
                nursery.start_soon(session.ask, callboard.Agent(model), "Go")
                while not os.path.getsize("spans"):
                    await trio.sleep(0.05)
                nursery.cancel_scope.cancel()
        """,
        "import socket, callboard.models",
    )
    said = spans("chat small")[0]["attributes"]
    assert (said["gen_ai.provider.name"], said["server.address"]) == ("openai", "127.0.0.1")
    assert "hunter2" not in Path("spans").read_text()


ORDER = """
import asyncio, os, sys, trio, callboard, callboard.models

def charge(card):
    with within("bank"):
        return card

async def ship():
    if not os.path.exists("died"):
        open("died", "w")
        os.kill(os.getpid(), 9)

@callboard.workflow
def pack(flow):
    flow.step(str, 1, name="wrap", timeout=60)

@callboard.workflow
async def order(flow, card):
    await flow.step(charge, card)
    await (await flow.start(pack)).result()
    await flow.step(ship)
    await (await flow.run("true")).wait()
    await (await flow.spawn(abs, 1)).wait()
    await flow.ask(callboard.Agent(callboard.models.ScriptedModel(["Done."])), card)

async def main(host):
    async with host.open_runtime("store", workflows=[order, pack]) as rt:
        with within("request"):
            job = await (await rt.session()).start(order, "card-4242", key="order")
        await job.result()

asyncio.run(main(callboard.aio)) if sys.argv[1] == "asyncio" else trio.run(main, callboard)
"""


@pytest.mark.slow
@pytest.mark.parametrize("host", ["trio", "asyncio"])
def test_a_workflow_stays_in_its_trace_and_a_replay_makes_no_span(host):
    Path("shop.py").write_text(TRACER + ORDER)
    for code in (-9, 0):
        done = warm.run([sys.executable, "shop.py", host])
        assert (done.returncode, done.stderr) == (code, "")
    start, request = spans("start order")[0], spans("request")[0]
    names = ["step charge", "start pack", "step ship", "command", "function abs", "workflow order"]
    found = [spans(name) for name in [*names, "chat scripted"]]
    assert [len(each) for each in found] == [1] * 7
    assert are_under(request, [start])
    assert are_under(start, [span for (span,) in found])
    assert are_under(spans("step charge")[0], spans("bank"))
    assert are_under(spans("start pack")[0], spans("step wrap"))
    assert spans("step ship")[0]["attributes"]["callboard.step.may_have_run"]
    assert "card-4242" not in Path("spans").read_text()


@pytest.mark.parametrize("prelude", ["", "import opentelemetry.trace"])
def test_a_program_with_no_tracer_imports_and_stores_nothing(prelude):
    body = """
        before = set(sys.modules)
        await session.wait(await session.spawn(str, 1), await session.run("true"))
        assert not [name for name in set(sys.modules) - before if "opentelemetry" in name]
        print("opentelemetry" in sys.modules)
    """
    done = subprocess.run(script(body, prelude=prelude), capture_output=True, text=True)
    assert done.stdout == f"{bool(prelude)}\n", done.stderr
    assert '"trace"' not in cli("export", "--store", "store").stdout
