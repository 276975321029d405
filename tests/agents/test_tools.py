import json
import random
import re
from pathlib import Path

import pydantic
import pytest
import trio

import callboard
from callboard.models import ScriptedModel, call
from tests.support import GATE

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
async def me(owner):
    return await owner.session("me")


async def ok(session, tool, **arguments):
    reply = await session.call(tool, arguments)
    assert not reply.is_error, reply.text
    assert len(reply.text.encode()) < 8000
    assert "bytes left out" not in reply.text
    return reply


async def finished(session, command):
    (id,) = (await ok(session, "job_start", commands=[command])).data["jobs"]
    await session.wait(id)
    return id


async def pages(session, tool, **arguments):
    replies = [await ok(session, tool, **arguments)]
    while cursor := re.search(r"call with cursor=(\d+)]$", replies[-1].text):
        replies.append(await ok(session, tool, **arguments | {"cursor": int(cursor[1])}))
    return replies


async def test_jobs_are_started_waited_for_and_read(session):
    started = await ok(session, "job_start", commands=["echo fine", "echo broke; exit 3"], key="k")
    good, bad = started.data["jobs"]
    assert all(id in started.text for id in (good, bad, started.data["group"]))
    assert (await ok(session, "wait_create", ids=[started.data["group"]])).parks
    assert "broke" in await session.next_wake()
    output = await ok(session, "job_output", job_id=bad)
    assert (output.data["exit_code"], output.data["output"]) == (3, "broke\n")
    failed = await ok(session, "job_list", status="failed")
    assert [job["id"] for job in failed.data["jobs"]] == [bad]
    again = await ok(session, "job_start", commands=["echo fine", "echo broke; exit 3"], key="k")
    assert again.data["jobs"] == [good, bad]


async def test_calling_a_wait_off_leaves_its_job_until_that_is_cancelled(me):
    (job,) = (await ok(me, "job_start", commands="sleep 60")).data["jobs"]
    try:
        wait = (await ok(me, "wait_create", ids=job, timeout_s=0)).data["wait"]
        assert f"{wait} waiting: all of 1; pending {job}" in (await ok(me, "wait_list")).text
        assert "job_cancel" in (await me.call("wait_cancel", {"ids": [wait, job]})).text
        assert "wait_cancel" in (await me.call("job_cancel", {"ids": [wait]})).text
        assert (await ok(me, "wait_cancel")).data["waits"] == [wait]
    finally:
        assert (await ok(me, "job_cancel", ids=[job])).data["cancelled"] == [job]


async def test_every_action_on_a_group(virtual, autojump_clock):
    quick, slow = [(await virtual.spawn(trio.sleep, seconds)).id for seconds in (5, 500)]
    id = (await ok(virtual, "job_group", action="create", label="a", job_ids=[slow])).data["group"]

    async def act(action, **arguments):
        return await ok(virtual, "job_group", action=action, group_id=id, **arguments)

    assert sum((await act("add", job_ids=[quick])).data["counts"].values()) == 2
    await act("rename", label="both")
    assert f"{id} both" in (await act("list")).text
    await act("wait", mode="any")
    assert quick in await virtual.next_wake()
    assert (await act("remove", job_ids=[quick])).text.endswith("1 running")
    await act("delete")
    assert (await ok(virtual, "job_group", action="list")).data["groups"] == []


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("job_begin", {}, "The tools are: job_start"),
        ("job_start", '{"commands": ["ls"', "one JSON object"),
        ("job_start", "[]", "must be a JSON object"),
        ("job_start", {"command": "ls"}, "It takes (commands, key?"),
        ("job_start", {"commands": None}, "commands: Field required"),
        ("job_start", '{"commands": ["\\ud800"]}', "not valid JSON"),
        ("job_output", {"job_id": "7"}, "job_list"),
        ("job_group", {"action": "add"}, "needs group_id and job_ids"),
        ("wait_create", {"ids": ["timer:soon"]}, "timer:60"),
        ("wait_create", {"ids": ["timer:1"], "mode": "some"}, "'any'"),
    ],
)
async def test_an_error_says_how_to_correct_the_call(
    virtual, autojump_clock, tool, arguments, advice
):
    reply = await virtual.call(tool, arguments)
    assert reply.is_error
    assert advice in reply.text


@pytest.mark.parametrize("seed", [1])
async def test_random_arguments_never_raise_or_stop_the_runtime(session, seed):
    rng = random.Random(seed)
    job = await finished(session, "echo x")
    await ok(session, "todo_create", todos=[{"title": "a"}, {"title": "b"}])
    await ok(session, "job_group", action="create", label="g", job_ids=[job])
    words = [
        job,
        job,
        "group-1",
        "wait-1",
        "todo-1",
        "todo-2",
        "job-" + "9" * 30,
        "",
        " ",
        "(",
        "\0",
    ]
    words += ["\ud800", "é" * 5000, "timer:0", "output:", f"output:{job}:(", "signal:", "a/b", "."]
    numbers = [0, 1, 2, -1, 2**31, 2**63, 10**30, 0.5, float("nan"), float("inf")]

    def value(schema, name=""):
        if name == "commands":
            return rng.choice([["true"], [""], ["\0"], [], 3])
        if rng.random() < 0.07:
            return rng.choice([None, [], {}, [None], True, *numbers, *words])
        match schema:
            case {"enum": options}:
                return rng.choice(options)
            case {"type": "object", "properties": fields}:
                chosen = [
                    k for k in fields if k in schema.get("required", ()) or rng.random() < 0.3
                ]
                return {k: value(fields[k], k) for k in chosen}
            case {"type": "array"}:
                return [value(schema["items"]) for _ in range(rng.randint(1, 2))]
        kinds = {"string": words, "boolean": [True, False]}
        return rng.choice(kinds.get(schema["type"], numbers))

    schemas = callboard.tool_schemas("anthropic", ["jobs", "todos", "files"])
    succeeded = set()
    for schema in schemas * 40:
        arguments = json.dumps(value(schema["input_schema"]))
        reply = await session.call(schema["name"], arguments)
        assert 0 < len(reply.text.encode()) < 8000, arguments
        succeeded |= set() if reply.is_error else {schema["name"]}
    assert len(succeeded) > len(schemas) // 2
    assert (
        "alive"
        in (await ok(session, "job_output", job_id=await finished(session, "echo alive"))).text
    )


async def test_cursors_reach_all_of_a_long_output(me):
    text = "".join(f"{n} ✓\n" for n in range(3000)) + "é" * 20_000 + "\nend\n"
    Path("text").write_text(text)
    job = await finished(me, "cat text")
    assert "".join(r.data["output"] for r in await pages(me, "job_output", job_id=job)) == text
    found = await pages(me, "job_output", job_id=job, grep="[1-5] ✓")
    assert "".join(r.data["output"] for r in found).count("\n") == 1500
    assert "start is left out" in (await ok(me, "job_output", job_id=job, tail=5)).text


async def test_cursors_reach_all_of_a_result_and_of_each_list(virtual, autojump_clock):
    async def numbers(count):
        return list(range(count))

    job = await virtual.spawn(numbers, 5000)
    await virtual.wait(job)
    replies = await pages(virtual, "job_output", job_id=job.id)
    assert json.loads("".join(r.data["output"] for r in replies)) == list(range(5000))
    await (await virtual.map(numbers, [0] * 600)).results()
    listed = [j["id"] for r in await pages(virtual, "job_list") for j in r.data["jobs"]]
    assert len(listed) == len(set(listed)) == 601
    for n in range(70):
        await ok(virtual, "job_group", action="create", label="語" * 60)
        await ok(virtual, "wait_create", ids=[f"signal:{n}{'語' * 100}"])
    groups = "".join(r.text for r in await pages(virtual, "job_group", action="list"))
    assert groups.count(": empty") == 70
    assert "".join(r.text for r in await pages(virtual, "wait_list")).count(" waiting:") == 70


async def test_only_the_models_own_reading_moves_its_cursor(me, owner):
    (id,) = (await ok(me, "job_start", commands=f"echo one; {GATE}; echo two")).data["jobs"]
    job = await owner.job(id)
    try:
        await me.wait(job.printed("one"))
        assert await job.output() == "one\n"
        for look in ({"grep": "o"}, {"tail": 1}, {"cursor": 10**9}):
            await ok(me, "job_output", job_id=id, **look)
        assert (await ok(me, "job_output", job_id=id)).data["output"] == "one\n"
    finally:
        Path("go").touch()
    await me.wait(job)
    assert (await ok(me, "job_output", job_id=id)).data["output"] == "two\n"
    assert "cursor=0" in (await ok(me, "job_output", job_id=id)).text
    assert await job.output() == "one\ntwo\n"


async def test_the_model_sees_the_final_frame_and_the_real_errors(me):
    frames = "".join(
        f"\x1b[2A\r\x1b[32ma {n} ✓\x1b[0m\x1b[K\n\rb {n}\x1b[K\n" for n in range(10_000)
    )
    Path("raw").write_bytes(b"a\nb\n" + frames.encode() + b"error: \xff bad\n" * 2000)
    first = await ok(me, "job_output", job_id=await finished(me, "cat raw"))
    assert first.data["output"].startswith("a 9999 ✓\nb 9999\nerror: \ufffd bad\n")


async def test_a_model_reaches_only_its_own_lineage_and_descendants(
    virtual_runtime, autojump_clock
):
    me, twin, child = [await virtual_runtime.session(name) for name in ("me", "me2", "me/child")]
    theirs, mine, below = [await each.spawn(trio.sleep, 999) for each in (twin, me, child)]
    made = await ok(twin, "job_group", action="create", label="g", job_ids=[theirs.id])
    group, wait = made.data["group"], (await ok(twin, "wait_create", ids=[theirs.id])).data["wait"]
    for tool, arguments in [
        ("job_output", {"job_id": theirs.id}),
        ("wait_cancel", {"ids": [wait]}),
        ("job_group", {"action": "create", "label": "x", "job_ids": [theirs.id]}),
        *(("job_group", {"action": each, "group_id": group}) for each in ("delete", "wait")),
        *(("job_cancel", {"ids": [mine.id, id]}) for id in (theirs.id, group)),
        *(
            ("wait_create", {"ids": [id]})
            for id in (theirs.id, group, wait, f"output:{theirs.id}:x", f"{theirs.id}:")
        ),
    ]:
        assert (await me.call(tool, arguments)).is_error, (tool, arguments)
    assert (await child.call("job_cancel", {"ids": [mine.id]})).is_error
    assert [job["id"] for job in (await ok(me, "job_list")).data["jobs"]] == [below.id, mine.id]
    assert (await ok(me, "job_cancel", ids=[below.id])).data["cancelled"] == [below.id]
    assert not any([(await job.info()).settled for job in (theirs, mine)])


async def test_a_providers_key_reaches_neither_a_job_nor_the_journal(me, store, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("HEADER", f"Bearer {KEY}")
    monkeypatch.setenv("PLAIN", "inherited")
    job = await finished(me, 'echo "$OPENAI_API_KEY,$HEADER,$PLAIN"')
    assert (await ok(me, "job_output", job_id=job)).data["output"] == ",,inherited\n"
    assert "key" in (await me.call("job_start", {"commands": [f"echo {KEY}"]})).text
    assert (await me.call("todo_create", {"todos": [{"title": KEY}]})).is_error
    Path("keys").write_text(KEY * 400)
    model = ScriptedModel([call("file_read", path="keys"), call("pin", text=KEY), "done"])
    await me.ask(callboard.Agent(model, tools=["files", "todos"]), "go")
    for file in filter(Path.is_file, store.rglob("*")):
        assert KEY[8:].encode() not in file.read_bytes(), file


def test_the_largest_default_schemas_stay_small():
    """GPT-2's tokenizer takes 4.2 of these characters a token. The benchmark counts with it."""
    tools = callboard.tool_schemas("openai", ["jobs", "todos", "agents", "files", "context"])
    assert len(json.dumps(tools, separators=(",", ":"))) < 2500 * 4.2


def test_schemas_are_flat_and_alike_in_both_shapes():
    sets = ["jobs", "todos", "agents", "files"]
    shapes = [callboard.tool_schemas(shape, sets) for shape in ("openai", "anthropic")]
    for openai, anthropic in zip(*shapes, strict=True):
        schema = anthropic["input_schema"]
        assert openai["type"] == "function"
        assert (openai["function"]["name"], openai["function"]["parameters"]) == (
            anthropic["name"],
            schema,
        )
        assert anthropic["description"]
        assert schema["type"] == "object"
        assert set(schema.get("required", ())) <= set(schema["properties"])
        assert not re.search(r'"(\$ref|\$defs|anyOf|oneOf|allOf|null)"', json.dumps(schema))
        for field in schema["properties"].values():
            assert field["type"] in ("string", "integer", "number", "boolean", "array")
            assert ("items" in field) == (field["type"] == "array")


class Point(pydantic.BaseModel):
    x: int


async def test_typed_functions_are_tools(me):
    def plot(point: Point, schema: str, depth: int | None = 5, size: int = pydantic.Field(3)):
        """Plot it."""
        return [point.x, schema, depth, size]

    async def fail(text: str):
        raise RuntimeError(text)

    (schema,) = callboard.tool_schemas("anthropic", [plot])
    assert (schema["description"], schema["input_schema"]["required"]) == (
        "Plot it.",
        ["point", "schema"],
    )
    calls = [
        call("plot", point={"x": "1"}, schema="s", depth=None, size=None),
        call("plot", point={}),
        call("fail", text="no luck" * 9000),
    ]
    await me.ask(callboard.Agent(ScriptedModel([*calls, "done"]), tools=[plot, fail]), "go")
    good, wrong, raised = [m for m in await me.transcript() if m.role == "tool"]
    assert json.loads(good.text) == [1, "s", None, 3]
    assert "It takes (point, schema, depth?, size?)" in wrong.text
    assert raised.is_error
    assert "RuntimeError: no luck" in raised.text
    assert len(raised.text) < 8000


def test_a_function_without_types_is_refused():
    with pytest.raises(callboard.InvalidInputError, match="'x' needs a name and a type"):
        callboard.tool(lambda x: x, name="untyped")
