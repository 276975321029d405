import json
import socket
import stat
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import trio
from websockets.exceptions import ConnectionClosed

import callboard
from callboard.sync import open_runtime
from tests.client.feed.peers import Site, daemon


def site_at(url):
    return Site(urlsplit(url).port, url.partition("#token=")[2])


def test_the_endpoint_is_private_and_there_only_while_the_owner_is(store):
    with open_runtime(store) as runtime:
        site = Site.of(store)
        assert stat.S_IMODE((store / "endpoint.json").stat().st_mode) == 0o600
        assert runtime.url == f"http://127.0.0.1:{site.port}/#token={site.token}"
        assert site.works()
    assert not (store / "endpoint.json").exists()


def test_the_next_owner_has_the_same_address(store):
    with open_runtime(store) as runtime:
        url = runtime.url
        assert Site.of(store).works()
    with open_runtime(store) as runtime:
        assert runtime.url == url


def test_a_port_that_was_taken_meanwhile_gives_a_new_port_and_token(store):
    with open_runtime(store):
        old = Site.of(store)
    with socket.create_server(("127.0.0.1", old.port)), open_runtime(store):
        new = Site.of(store)
        assert new.port != old.port and new.token != old.token and new.works()


def test_asking_for_a_taken_port_says_so_and_leaves_the_store_free(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = pytest.raises(callboard.CallboardError, match=f"{port}: another program has it")
        with refused, open_runtime(store, port=port):
            pass
        with open_runtime(store):
            assert Site.of(store).works()


@pytest.mark.parametrize("text", ["", "[1]", json.dumps({"port": -1, "token": "weak"})])
def test_a_damaged_endpoint_is_replaced(store, text):
    store.mkdir()
    (store / "endpoint.json").write_text(text)
    with open_runtime(store):
        assert Site.of(store).token != "weak" and Site.of(store).works()


def test_an_endpoint_that_cannot_be_read_is_named(store):
    (store / "endpoint.json").mkdir(parents=True)
    with pytest.raises(callboard.StoreError, match=r"endpoint\.json"), open_runtime(store):
        pass


def test_without_serving_there_is_no_endpoint(store):
    with open_runtime(store, serve=False) as runtime:
        assert runtime.url is None and not (store / "endpoint.json").exists()


def test_a_store_in_memory_serves_on_request():
    with open_runtime(None, serve=True) as runtime, site_at(runtime.url).peer("after=0") as peer:
        runtime.session("ram")
        assert peer.events_to(1)[0]["type"] == "lineage.created"
        assert peer.call("feed.hello")["store"] is None


async def test_a_store_on_disk_opens_serves_and_closes_under_a_virtual_clock(store, autojump_clock):
    async with callboard.open_runtime(store) as runtime:
        assert await (await (await runtime.session("test")).spawn(trio.sleep, 60)).result() is None
        assert await trio.to_thread.run_sync(Site.of(store).works)
    assert not (store / "endpoint.json").exists()


def test_clients_are_told_when_a_program_leaves(store):
    with ExitStack() as later:
        with open_runtime(store):
            peer = later.enter_context(Site.of(store).peer())
            assert "inside a program" in peer.refusal("feed.shutdown")["message"]
        with pytest.raises(ConnectionClosed) as closed:
            peer.receive()
    assert closed.value.rcvd.code == 1001


def test_clients_are_told_when_a_daemon_is_shut_down(store):
    with daemon(store) as process, Site.of(store).peer() as peer:
        peer.call("feed.shutdown")
        with pytest.raises(ConnectionClosed) as closed:
            peer.receive()
        assert (closed.value.rcvd.code, process.wait(30)) == (4000, 0)
