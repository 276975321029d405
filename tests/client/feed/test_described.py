"""The schema, the manual and the examples say what the feed does."""

import json
import os
import re
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from tests.client.feed.peers import ROOT

SCHEMA = json.loads((ROOT / "docs/feed.schema.json").read_text())
MANUAL = (ROOT / "docs/feed.md").read_text()
FRAMES = Draft202012Validator(SCHEMA)


def test_the_published_schema_and_list_of_operations_are_what_make_docs_writes(tmp_path):
    Draft202012Validator.check_schema(SCHEMA)
    subprocess.run([sys.executable, "-m", "callboard.client.feed.schema", tmp_path], check=True)
    for name in ("feed.schema.json", "operations.md"):
        assert (tmp_path / name).read_text() == (ROOT / "docs" / name).read_text(), (
            "run `make docs`"
        )


def test_the_manual_lists_every_operation_and_its_frames_are_valid():
    listed = (ROOT / "docs/operations.md").read_text()
    assert set(re.findall(r"^\| `(\w+\.\w+)` \|", listed, re.M)) == set(SCHEMA["x-operations"])
    frames = "".join(re.findall(r"```json\n(.*?)```", MANUAL, re.S)).splitlines()
    assert frames
    for frame in frames:
        FRAMES.validate(json.loads(frame))


def test_real_frames_fit_the_schema(site, peer):
    def call(op, **args):
        result = peer.call(op, **args)
        for part, value in [("args", args), ("result", result)]:
            described = {**SCHEMA["x-operations"][op][part], "$defs": SCHEMA["$defs"]}
            Draft202012Validator(described).validate(value)
        return result

    call("feed.watch", after=0)
    call("pool.set", name="p", size=1)
    started = call("job.run", session="test", commands=["echo hi", ["false"]], batch=True, pool="p")
    jobs, group = started["jobs"], started["group"]
    condition = {"targets": [group, {"targets": ["signal:go", "timer:900"], "mode": "any"}]}
    wait = call("wait.create", session="test", condition=condition)
    call("signal.send", session="test", name="go", payload=f'"{"x" * 70_000}"')
    call("wait.await", wait=wait)
    call("job.retry", ids=[group])
    call("job.results", jobs=jobs)
    call("job.output", job=jobs[0], raw=True)
    call("group.edit", group=group, label="new", remove=jobs[:1])
    call("group.next_settled", group=group)
    for op in ("feed.hello", "session.list", "job.list", "group.list", "wait.list", "pool.list"):
        call(op)
    run = call("run.open", program="test", pid=os.getpid())
    for id in (jobs[0], group, wait, run):
        call(f"page.{id.partition('-')[0]}", id=id)
    for op in ("page.tick", "page.explorer", "page.rows"):
        call(op)
    call("page.overview", since=0)
    call("page.session", session="test")
    call("page.output", job=jobs[0], attempt=1)
    call("page.search_output", job=jobs[0], attempt=1, text="hi")
    call("page.save_settings", revision=0, preferences={"hidden": ["graph"]})
    call("store.search", text="hi")
    call("feed.stay", seconds=1)
    peer.events_to(call("store.snapshot")["seq"])
    call("feed.watch")
    call("store.prune")
    call("feed.watch", after=0)
    peer.take(lambda frame: "reload" in frame)
    peer.refusal("job.fly")

    kinds = {"events", "snapshot", "reload", "result", "error"}
    assert kinds <= {key for frame in peer.frames for key in frame}
    for frame in peer.frames:
        FRAMES.validate(frame)
    assert not FRAMES.is_valid({"events": [{"seq": 1, "type": "job.flew", "at": 0}], "seq": 1})


@pytest.mark.parametrize("name", ["watch_events", "watch_websocket"])
def test_an_example_watcher_follows_a_job(store, peer, name):
    peer.finish("true")
    command = [sys.executable, ROOT / f"examples/{name}.py", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stdout.readline() == "1 jobs so far\n"
            peer.run("false")
            assert [watcher.stdout.readline().split() for _ in range(3)] == [
                ["job-2", "job.queued"],
                ["job-2", "job.started"],
                ["job-2", "job.ended", "failed"],
            ]
        finally:
            watcher.kill()
