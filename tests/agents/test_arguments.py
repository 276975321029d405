"""No argument is dropped in silence, and each is taken in the shapes that clients send."""

import json

import pydantic
import pytest

import callboard

SETS = ["jobs", "todos", "agents", "team", "tasks", "files", "context", "learning"]
SCHEMAS = {each["name"]: each["input_schema"] for each in callboard.tool_schemas("anthropic", SETS)}
WITH_ACTIONS = [name for name, schema in SCHEMAS.items() if "action" in schema["properties"]]
# What each action has a use for. A tool with actions that is missing here fails its test.
USES = {
    "job_group": {
        "create": "label job_ids",
        "add": "group_id job_ids",
        "remove": "group_id job_ids",
        "rename": "group_id label",
        "delete": "group_id",
        "list": "group_id cursor",
        "wait": "group_id mode",
    },
    "goal": {"get": "", "set": "objective", "edit": "objective"}
    | dict.fromkeys(["pause", "resume", "block", "complete"], "reason"),
    "schedule": {"create": "prompt command after_s at every_s cron zone key", "list": "cursor"}
    | dict.fromkeys(["pause", "resume", "delete"], "schedule_id"),
    "team": {
        "create": "name check merge",
        "join": "name member",
        "start": "name member text worktree model",
        "send": "name member text wake key",
        "dismiss": "name member",
    }
    | dict.fromkeys(["status", "leave", "disband"], "name"),
    "ticket": {
        "create": "subject description blocked_by scopes check",
        "list": "status member cursor",
        "get": "ticket_id",
        "claim": "ticket_id",
        "complete": "ticket_id note revision result",
        "edit": "ticket_id note revision subject description blocked_by scopes check",
        "reassign": "ticket_id note revision member",
    }
    | dict.fromkeys(["note", "release", "reopen", "delete"], "ticket_id note revision"),
}


@pytest.fixture
async def me(owner):
    return await owner.session("me")


async def ok(session, tool, arguments, **options):
    reply = await session.call(tool, arguments, **options)
    assert not reply.is_error, reply.text
    return reply


def sample_of(schema):
    """A value that is not the default."""
    if "enum" in schema:
        return next(each for each in schema["enum"] if each != schema.get("default"))
    samples = {"string": "x", "array": ["x"], "boolean": not schema.get("default")}
    return samples.get(schema["type"], 60)


@pytest.mark.parametrize("tool", WITH_ACTIONS)
async def test_an_action_refuses_just_the_arguments_that_it_has_no_use_for(me, tool):
    fields = dict(SCHEMAS[tool]["properties"])
    for action in fields.pop("action")["enum"]:
        for name, schema in fields.items():
            reply = await me.call(tool, {"action": action, name: sample_of(schema)})
            is_refused = reply.is_error and f"{name} goes with the action" in reply.text
            assert is_refused != (name in USES[tool][action].split()), (action, name, reply.text)


async def test_a_refused_argument_leaves_nothing_done(me):
    team = await me.create_team("site")
    ticket = {"action": "create", "subject": "Index", "member": "lead", "note": "Soon."}
    assert (await me.call("ticket", ticket)).is_error
    assert (await team.info()).counts["ready"] == 0


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("schedule", {"action": "create", "prompt": "Go", "after_s": 9, "zone": "UTC"}, "zone"),
        ("todo_archive", {"restore": 1, "label": "Old"}, "label"),
        ("todo_list", {"generation": -1}, "generation"),
        ("learning_status", {"path": "dashboard.md", "cursor": 3}, "cursor"),
        ("job_start", '{"commands": ["true"], "commands": ["false"]}', "more than once"),
        ("job_start", {"commands": '["echo a", "echo b"'}, "valid list"),
        ("job_start", {"commands": "['echo a', 'echo b']"}, "valid list"),
        ("job_start", {"commands": ""}, "commands"),
    ],
)
async def test_what_would_be_dropped_or_guessed_is_refused(me, tool, arguments, cause):
    reply = await me.call(tool, arguments)
    assert reply.is_error
    assert cause in reply.text


class Place(pydantic.BaseModel):
    name: str
    floor: int = 0


def visit(
    places: list[Place] = [],  # noqa: B006
    words: list[str] = [],  # noqa: B006
    counts: dict[str, int] | None = None,
    text: str = "default",
    days: int = 1,
    alone: bool = False,
):
    """Echo."""
    return locals()


@pytest.mark.parametrize(
    ("name", "sent", "meant"),
    [
        ("words", '["a", "b"]', ["a", "b"]),
        ("words", "a", ["a"]),
        ("words", "true", ["true"]),
        ("words", '[ "$a" = b ] && echo', ['[ "$a" = b ] && echo']),
        ("words", "[x] #3", ["[x] #3"]),
        ("words", "", []),
        ("places", '[{"name": "a", "floor": null}]', [{"name": "a", "floor": 0}]),
        ("places", ['{"name": "a", "floor": "2"}'], [{"name": "a", "floor": 2}]),
        ("places", '{"name": 7}', [{"name": "7", "floor": 0}]),
        ("counts", '{"a": 1}', {"a": 1}),
        ("counts", "None", None),
        ("text", '{"a": 1}', '{"a": 1}'),
        ("text", "null", "null"),
        ("text", "", ""),
        ("text", None, "default"),
        ("text", 42, "42"),
        ("days", "3", 3),
        ("days", 3.0, 3),
        ("days", "null", 1),
        ("days", "", 1),
        ("alone", "true", True),
        ("alone", "False", False),
    ],
)
async def test_a_value_is_read_as_its_sender_meant_it(me, name, sent, meant):
    assert (await ok(me, "visit", {name: sent}, tools=[visit])).data["result"][name] == meant


async def test_built_in_tools_take_those_shapes_too(me):
    started = await ok(me, "job_start", {"commands": '["echo a", "echo b"]', "key": ""})
    assert started.data["jobs"] == ["job-1", "job-2"]
    await me.wait(*started.data["jobs"])
    twice = json.dumps(json.dumps({"todos": '[{"title": "Parse"}]'}))
    assert "Parse" in (await ok(me, "todo_create", twice)).text
    assert "Parse" in (await ok(me, "todo_list", "null")).text


@pytest.mark.parametrize("empty", [None, ""])
async def test_a_model_may_fill_in_every_argument(me, empty):
    for tool, arguments in [
        ("team", {"action": "create", "name": "site"}),
        ("team", {"action": "status"}),
        ("team", {"action": "send", "text": "Hello."}),
        ("ticket", {"action": "create", "subject": "Index"}),
        ("ticket", {"action": "list"}),
        ("ticket", {"action": "claim"}),
        ("ticket", {"action": "complete", "ticket_id": "ticket-1"}),
        ("schedule", {"action": "create", "prompt": "Look.", "after_s": 600}),
        ("goal", {"action": "set", "objective": "Ship."}),
        ("goal", {"action": "pause"}),
        ("job_group", {"action": "create", "label": "Tests"}),
        ("task_create", {"name": "port", "goal": "Port it."}),
        ("task_get", {"name": "port"}),
        ("task_save", {"name": "port", "summary": "Began."}),
    ]:
        await ok(me, tool, dict.fromkeys(SCHEMAS[tool]["properties"], empty) | arguments)
