import time
from base64 import b64decode
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from tests.client.feed.peers import Site, daemon


def seqs(events):
    return [event["seq"] for event in events]


def churn(peer, count):
    """Ask for events, one a request, and do not wait for them."""
    return [peer.send("pool.set", name="churn", size=size) for size in range(count)]


def test_a_snapshot_taken_under_load_is_followed_by_every_later_event(site, peer):
    with ExitStack() as stack:
        watchers = []
        for _ in range(6):
            asked = churn(peer, 150)
            watchers.append(stack.enter_context(site.peer("")))
        snapshots = [watcher.news()["snapshot"] for watcher in watchers]
        peer.reply(asked[-1])
        peer.call("pool.set", name="churn", size=1000)
        last = peer.seq()
        with site.peer("after=0") as historian:
            sizes = {event["seq"]: event.get("size") for event in historian.events_to(last)}
        for watcher, snapshot in zip(watchers, snapshots, strict=True):
            assert seqs(watcher.events_to(last)) == list(range(snapshot["seq"] + 1, last + 1))
            shown = next((pool["size"] for pool in snapshot["pools"]), None)
            assert shown == sizes[snapshot["seq"]]


def test_after_gives_the_history_and_then_what_is_live(site, peer):
    peer.finish("true")
    with site.peer("after=3") as watcher:
        peer.finish("true")
        assert seqs(watcher.events_to(last := peer.seq())) == list(range(4, last + 1))


def test_nothing_of_an_old_subscription_follows_the_reply_that_replaces_it(site, peer):
    with site.peer("after=0") as watcher:
        asked = {}
        for turn in range(300):
            peer.send("pool.set", name="churn", size=turn)
            kind = ("pool", "lineage")[turn % 2]
            asked[watcher.send("feed.watch", after=0, only={"type": [kind]})] = kind
        watcher.reply(max(asked))
        kind = ""
        for frame in watcher.frames:
            kind = asked.get(frame.get("id"), kind)
            assert all(event["type"].startswith(kind) for event in frame.get("events", ()))


def test_a_client_behind_the_pruned_history_or_ahead_of_the_store_must_reload(site, peer):
    peer.finish("true")
    peer.call("store.prune")
    for after, why in [(0, "pruned"), (10**6, "no event")]:
        assert peer.refusal("store.events", after=after)["code"] == "reload"
        with site.peer(f"after={after}") as watcher:
            assert why in watcher.news()["reload"]["reason"]
            watcher.call("feed.watch")
            snapshot = watcher.news()["snapshot"]
            peer.call("pool.set", name="p", size=after)
            assert snapshot["jobs"] == []
            assert seqs(watcher.news()["events"]) == [snapshot["seq"] + 1]


def test_filters_pick_by_session_job_and_type(site, peer):
    names = ["a", "a/child", "ab"]
    for name in names:
        peer.call("session.open", session=name)
    a, child, ab = [peer.finish("true", session=name) for name in names]

    def seen(query):
        with site.peer(f"after=0&{query}") as watcher:
            return [(event["id"], event["type"]) for event in watcher.news()["events"]]

    assert seen("session=a&type=job.ended") == [(a, "job.ended"), (child, "job.ended")]
    assert seen(f"job={ab}") == [(ab, f"job.{step}") for step in ("queued", "started", "ended")]
    assert seen(f"job={a},{ab}&type=job.queued") == [(a, "job.queued"), (ab, "job.queued")]
    assert [type for _, type in seen("session=ab&type=lineage&type=session")] == [
        "lineage.created",
        "session.opened",
    ]


def test_a_bad_address_is_named_and_the_connection_lives(site):
    with site.peer("after=soon") as watcher:
        assert "after" in watcher.reply(None)["error"]["message"]
        assert watcher.call("pool.list") == []


def test_a_very_large_event_keeps_its_place_and_loses_its_body(site, peer):
    with site.peer(f"after={peer.seq()}", max_size=1 << 20) as watcher:
        id = peer.call("signal.send", session="test", name="n", payload=f'"{"é" * 900_000}"')
        [event] = watcher.news()["events"]
        assert event.pop("at") > 0
        assert event == {"seq": peer.seq(), "id": id, "type": "signal.sent", "truncated": True}


def test_output_is_followed_on_a_cursor_of_the_clients_own(peer):
    job = peer.run("echo one; until [ -e gate ]; do sleep 0.01; done; printf 'two\\377'")
    first = peer.call("job.output", job=job, wait=True)
    assert (first["text"], first["done"]) == ("one\n", False)
    Path("gate").touch()
    peer.call("job.get", jobs=[job], settled=True)
    rest = peer.call("job.output", job=job, cursor=first["cursor"], raw=True)
    assert b"".join(b64decode(chunk["data"]) for chunk in rest["chunks"]) == b"two\xff"
    assert rest["done"] and peer.call("job.output", job=job)["text"].startswith("one\ntwo")


def test_watching_writes_nothing(site, peer):
    job = peer.finish("echo hi")
    wait = peer.call("wait.create", session="test", condition={"targets": [job]})
    before = peer.seq()
    with site.peer("after=0") as watcher:
        watcher.events_to(before)
        for op in ("feed.watch", "store.snapshot", "job.list", "wait.list", "group.list"):
            watcher.call(op)
        watcher.call("job.output", job=job)
        assert watcher.call("wait.await", wait=wait, resume=False)["status"] == "ready"
    assert peer.seq() == before


@pytest.mark.slow
def test_a_stalled_client_costs_little_is_closed_with_a_reason_and_resumes(store):
    with daemon(store) as process, ExitStack() as stack:
        site, memory = Site.of(store), psutil.Process(process.pid).memory_info

        def stall():
            return stack.enter_context(site.peer("after=0", max_queue=1, close_timeout=0))

        peer, stalled = stack.enter_context(site.peer("after=0")), stall()
        peer.call("session.open", session="test")
        peer.call("pool.set", name="held", size=0)
        started = peer.call(
            "job.run", session="test", commands=["true"] * 50_000, batch=True, pool="held"
        )
        peer.call("job.cancel", ids=[started["group"]])
        everything = list(range(1, (last := peer.seq()) + 1))
        assert last > 100_000 and seqs(peer.events_to(last)) == everything

        # Any sign of life would end the stall, so the limit of 10 s has to be waited out.
        overdue, before = time.monotonic() + 12, memory().rss
        others = [stall() for _ in range(4)]
        time.sleep(overdue - time.monotonic())
        assert memory().rss - before < 20 << 20
        for other in others:
            other.websocket.close_socket()

        events = []
        with pytest.raises(ConnectionClosed) as closed:
            while True:
                events += stalled.news()["events"]
        assert closed.value.rcvd.code == 4008 and "after=" in closed.value.rcvd.reason
        with site.peer(f"after={events[-1]['seq']}") as resumed:
            assert seqs(events + resumed.events_to(last)) == everything
