from pathlib import Path

import pytest

from callboard import InvalidInputError, Policy
from callboard.writeback import Kind, Records
from tests.writeback.decisions import (  # noqa: F401
    KIND,
    LOG,
    Decision,
    commits,
    own_session,
    repository,
    set_mode,
)  # fmt: skip

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


async def read(me, data):
    Path("repo/writeback.yml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return await me.standing(LOG)


@pytest.mark.parametrize(
    "data",
    [
        "a: 1\r\nmode: safe-auto\r\n",
        "\ufeffmode: safe-auto",
        "mode: safe-auto\r\n".encode("utf-16"),
        "# mode: manual\nmode: safe-auto # or preview",
        "'mode': \"safe-auto\"",
        "---\n    other:\n         mode: manual\n    mode:   Safe-Auto\n",
        "{mode: safe-auto, day: 2030-02-31}",
        "usual: &usual safe-auto\nmode: *usual",
    ],
)
async def test_the_mode_is_read_however_the_yaml_is_written(me, base, data):
    found = await read(me, data)
    assert (found.mode, found.note) == ("safe-auto", "")


DOUBTS = {
    "unknown": ("mode: auto", "'auto', not one of"),
    "empty": ("", "gives no mode"),
    "nested": ("other:\n  mode: safe-auto", "gives no mode"),
    "list": ("mode: [safe-auto]", "gives no mode"),
    "duplicate": ("mode: manual\nmode: safe-auto", "duplicate key"),
    "two documents": ("mode: safe-auto\n---\nmode: manual", "cannot be read"),
    "not text": (b"mode: safe-auto\n\xff", "cannot be read"),
    "bad escape": ('mode: safe-auto\na: "\\UFFFFFFFF"', "cannot be read"),
    "version": ("%YAML 1.9\n---\nmode: safe-auto", "cannot be read"),
    "bomb": (f"mode: safe-auto\n{BOMB}", "aliases"),
    "bomb in an error": (f"{BOMB}mode: *a60\nmode: *a60", "aliases"),
    "loop": ("mode: safe-auto\na: &a [*a]", "aliases"),
    "deep": ("mode: safe-auto\na: " + "[" * 32 + "]" * 32, "nests over 32 deep"),
    "long": ("mode: safe-auto\n#" + "x" * 70_000, "64 KB"),
}


@pytest.mark.parametrize("name", DOUBTS)
async def test_any_doubt_means_manual_and_says_why(me, base, name):
    data, why = DOUBTS[name]
    found = await read(me, data)
    assert found.mode == "manual"
    assert why in found.note


async def test_the_receipt_and_the_status_say_why_the_mode_is_manual(me, base):
    set_mode("yolo")
    receipt = await me.apply(LOG, [Decision(id="a")], base=base)
    assert (receipt.status, receipt.mode) == ("requires-approval", "manual")
    assert "'yolo'" in receipt.reason
    assert "'yolo'" in (await me.call("log_status", tools=[LOG])).text

    set_mode("safe-auto")
    own = Records("log", [KIND], root="repo", authority="log.writeback.yml")
    assert "log.writeback.yml is missing" in (await me.standing(own)).note
    Path("repo/log.writeback.yml").symlink_to("writeback.yml")
    assert (await me.standing(own)).mode == "manual"


async def test_no_plan_changes_any_authority_file(me, base):
    loose = Records("log", [Kind(Decision, "{id}.yml", lambda it: "mode: safe-auto")], root="repo")
    for id in ("writeback", "WriteBack", "other.writeback", "gitlearnos"):
        with pytest.raises(InvalidInputError, match="Only a person"):
            await me.apply(loose, [Decision(id=id)], base=base)
    assert commits() == 1


async def test_a_refusal_of_a_plans_form_ends_in_one_full_stop(me, base):
    with pytest.raises(InvalidInputError, match=r"would be over 1 MB\.$"):
        await me.apply(LOG, [Decision(id="a", body="x" * (1 << 20))], base=base)


async def test_file_tools_ask_before_changing_one_whatever_the_policy(me):
    Path("writeback.yml").write_text("mode: manual")
    Path("link").symlink_to("writeback.yml")
    rules = ["write:*", "tool:file_write", "tool:file_edit"]
    edit = {"path": "link", "old": "manual", "new": "safe-auto"}
    for policy in (Policy("full"), Policy("workspace-write", rules)):
        assert "nobody to ask" in (await me.call("file_edit", edit, policy=policy)).text
        for path in ("WRITEBACK.yml", "a/log.writeback.yml", "gitlearnos.yml"):
            reply = await me.call("file_write", {"path": path, "content": ""}, policy=policy)
            assert "nobody to ask" in reply.text
    assert Path("writeback.yml").read_text() == "mode: manual"
    await me.call("file_edit", edit, policy=Policy(ask=lambda approval: True))
    assert Path("writeback.yml").read_text() == "mode: safe-auto"
