import json
import subprocess
import sys
from base64 import b64encode

import pytest

from tests.client.feed.peers import Site, daemon

SIGNAL = {"session": "test", "name": "go"}


def never(peer):
    return peer.call("wait.create", session="test", condition={"targets": ["signal:never"]})


def test_a_bad_frame_gets_an_error_that_names_it_and_the_connection_lives(peer):
    for frame, id, named in [
        ("{", None, "not valid JSON"),
        (b"\xff", None, "not valid JSON"),
        ("[" * 100_000, None, "not valid JSON"),
        ("[]", None, "JSON object"),
        ('{"op": "job.list"}', None, "id"),
        ('{"id": -1, "op": "job.list"}', None, "id"),
        ('{"id": true, "op": "job.list"}', None, "id"),
        ('{"cancel": []}', None, "cancel"),
        ('{"id": "a"}', "a", "op"),
        ('{"id": "a", "op": "job.fly"}', "a", "'job.fly'"),
        ('{"id": "a", "op": "job.list", "args": []}', "a", "args"),
        ('{"id": "a", "op": "job.list", "once": "x"}', "a", "once"),
        ('{"id": "a", "op": "job.list", "args": {"limit": 0}}', "a", "limit"),
        ('{"id": "a", "op": "job.list", "args": {"self": 1}}', "a", "self"),
    ]:
        peer.websocket.send(frame)
        reply = peer.receive()
        assert (reply["id"], reply["error"]["code"]) == (id, "invalid_input"), reply
        assert named in reply["error"]["message"]
    assert peer.call("job.list") == []


def test_a_refusal_has_the_code_of_its_kind(peer):
    peer.call("pool.set", name="held", size=0)
    job = peer.run("true", key="k", pool="held")
    other = peer.refusal("job.run", session="test", commands=["true 2"], key="k")
    assert other["code"] == "key_conflict"
    assert peer.refusal("job.get", jobs=["job-99"])["code"] == "not_found"
    assert peer.refusal("job.retry", ids=[job])["code"] == "error"
    assert peer.refusal("job.retry", ids=["nonsense"])["code"] == "not_found"
    peer.call("job.cancel", ids=[job])


def test_a_reported_result_must_be_json(peer):
    end = {"job": "job-1", "attempt": 1, "status": "succeeded", "result": "{"}
    assert "not JSON" in peer.refusal("run.report", run="run-1", ends=[end])["message"]


def test_cancelling_ends_the_request_and_leaves_what_it_waited_for(peer):
    id = peer.send("wait.await", wait=(wait := never(peer)))
    peer.websocket.send(json.dumps({"id": id, "op": "pool.list"}))
    assert "in use" in peer.reply(id)["error"]["message"]
    for cancel in ("unknown", id, id):
        peer.websocket.send(json.dumps({"cancel": cancel}))
    assert peer.reply(id)["error"]["code"] == "cancelled"
    assert peer.call("wait.get", wait=wait)["status"] == "waiting"


@pytest.mark.slow
def test_requests_past_the_limit_are_refused_until_others_end(site, peer):
    wait = never(peer)
    asked = [peer.send("wait.await", wait=wait, resume=False) for _ in range(10_000)]
    assert "10,000 requests in flight" in peer.refusal("pool.list")["message"]
    with site.peer() as other:
        other.call("wait.cancel", wait=wait)
    assert sorted(peer.receive()["id"] for _ in asked) == asked
    assert peer.call("pool.list") == []


def test_a_resent_request_takes_effect_once(site, peer):
    before = peer.seq()
    together = [peer.send("signal.send", once="the-token", **SIGNAL) for _ in range(20)]
    replies = {peer.reply(id)["result"] for id in together}
    replies.add(peer.call("signal.send", once="the-token", **SIGNAL))
    with site.peer() as other:
        replies.add(other.call("signal.send", once="the-token", **SIGNAL))
    assert (len(replies), peer.seq()) == (1, before + 1)
    reused = peer.refusal("pool.set", once="the-token", name="p", size=1)
    assert "already used, for another signal.send" in reused["message"]
    assert peer.call("signal.send", once="another-token", **SIGNAL) not in replies


def test_a_resent_write_reaches_the_command_once(peer):
    job = peer.run("cat", stdin=True)
    for _ in range(2):
        peer.call("job.write", once="the-token", job=job, data=b64encode(b"hi?>>~\n").decode())
    peer.call("job.write", job=job)
    peer.call("job.get", jobs=[job], settled=True)
    assert peer.call("job.output", job=job)["text"] == "hi?>>~\n"


def test_a_request_resent_to_the_successor_of_a_killed_owner_takes_effect_once(store):
    replies = []
    for _ in range(2):
        with daemon(store), Site.of(store).peer() as peer:
            peer.call("session.open", session="test")
            replies.append((peer.call("signal.send", once="the-token", **SIGNAL), peer.seq()))
    assert replies[0] == replies[1]


def test_a_resent_pruning_gets_its_first_reply_and_takes_nothing_newer(peer):
    peer.call("wait.cancel", wait=never(peer))
    first = peer.call("store.prune", once="the-token")
    peer.call("wait.cancel", wait=(newer := never(peer)))
    assert peer.call("store.prune", once="the-token") == first
    assert peer.call("wait.get", wait=newer)["status"] == "cancelled"


def test_a_resent_save_of_a_task_makes_one_version(peer):
    peer.call("task.create", task="port", goal="Port it")
    saving = {"once": "the-token", "task": "port", "round": {"summary": "Begun"}}
    together = [peer.send("task.save", **saving) for _ in range(3)]
    replies = [peer.reply(id)["result"] for id in together]
    versions = peer.call("task.versions", task="port")
    assert replies == [peer.call("task.save", **saving)] * 3
    assert peer.call("task.versions", task="port") == versions
    assert len(versions) == 2


def test_a_module_that_cannot_be_imported_fails_only_what_needs_it(store):
    program = """
import sys, callboard.sync
sys.modules["callboard.agents.goals.view"] = sys.modules["callboard.client.feed.snapshot"] = None
with callboard.sync.open_runtime(sys.argv[1]):
    print("open", flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, store], **pipes) as owner:
        assert owner.stdout.readline() == "open\n"
        with Site.of(store).peer("") as peer:
            assert "feed.snapshot" in peer.reply(None)["error"]["message"]
            assert "cannot load that operation" in peer.refusal("page.overview")["message"]
            assert peer.call("session.list") == []
